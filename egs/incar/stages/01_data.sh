# Prepare or generate each language's speech, sort the test speech into tasks, and let the teacher label.

# generate_set SPLIT SPEAKERS NAME UTTERANCES [OPTION]...: generates one set without noise, and adds it to $generated.
generate_set() {
  local output=$data/synthetic_$language/$1_$3
  local/generate_corpus.py --language "$language" --noise "" --part "$1" --speakers "$2" --name "$3" \
    --utterances "$4" "${@:5}" "$output"
  generated+=("$output")
}

generate_training_set() {
  local generated=()
  generate_set train "$speakers" digits "$utterances" --prompts digits
  generate_set train "$speakers" sentences $(((utterances + 2) / 3))
  if [ -n "$commands" ]; then generate_set train "$speakers" radio $((2 * utterances / 3 + 1)) --grammar "$commands"; fi
  utils/combine_data.py "${generated[@]}" "$data/corpus_train_$language"
}

generate_test_set() {
  local generated=()
  generate_set test "$test_speakers" digits 2 --prompts digits --min-words 4 --max-words 6
  if [ -n "$commands" ]; then generate_set test "$test_speakers" radio 2 --grammar "$commands"; fi
  utils/combine_data.py "${generated[@]}" "$data/corpus_test_$language"
}

# read_corpora FAMILY SET [OPTION]...: the corpora of the setting FAMILY_* become corpus_SET_*.
read_corpora() {
  setting_items "$1" "$language"
  local/prepare_corpus.py --language "$language" --corpora "$corpora" --format "$format" --channel "$channel" \
    --allow-commands "$allow_commands" --split "$split" "${@:3}" "${items[@]}" "$data/corpus_$2_$language"
}

for language in $languages; do
  commands=$(setting commands "$language") training_corpora=$(setting train "$language")
  test_corpora=$(setting test "$language") train_part=train test_part=test test_family=train split=true
  if [ -n "$test_corpora" ]; then test_family=test split=false; fi
  if [ -n "$dev_speakers" ]; then test_family=train test_part=train; fi
  if [ "$rotates" = true ]; then
    if [ "$training_corpora" = synthetic ] || [ -n "$test_corpora$dev_speakers" ]; then
      die "Folds are dealt from recorded corpora. Set train_*, and leave test_* and dev_speakers empty."
    fi
    train_part='' test_part=''
  fi

  if [ "$training_corpora" = synthetic ]; then
    generate_training_set
  else
    read_corpora train train --part "$train_part" --exclude-speakers "$dev_speakers" --minutes "$minutes"
  fi
  if [ "$training_corpora$test_corpora" = synthetic ]; then
    generate_test_set
  else
    read_corpora "$test_family" test --part "$test_part" --speakers "$dev_speakers" --kinds "$test_kinds"
  fi
  longest_command=4
  if [ -n "$commands" ]; then longest_command=60; fi
  local/sort_tasks.py --digits "$(setting digits "$language")" --max-words "$longest_command" \
    "$data/corpus_test_$language" "$data/tasks_$language"
  has_task digits "$language" ||
    die "The $language test speech has no digit strings. Check digits_$language, or join single digits: --join-test 1."

  if uses_method taught; then
    # The teacher knows the lexicon's words and how common the training words are, but not what any recording says.
    speech=$data/corpus_train_$language labels=$work/labels/$language lexicon=$(setting lexicon "$language")
    vocabulary=${lexicon:+$lang/teacher_$language}
    if [ -n "$lexicon" ]; then
      utils/prepare_lang.py --language "$language" --lexicon "$lexicon" --min-phone-count 0 "$vocabulary"
    fi
    steps/train_lm.py --order 1 --vocabulary "$vocabulary" "$speech" "$labels.arpa"
    steps/recognise.py --language "$language" --lexicon "$lexicon" --lm "$labels.arpa" "$ready" "$speech" "$labels"
    local/relabel.py --share "$label_share" "$labels" "$speech" "$data/corpus_taught_$language"
  fi
done
if [ "$rotates" = true ]; then
  each_in "$data/corpus_test_{}" "$languages"
  local/deal_speakers.py --folds "$folds" "${items[@]}" "$work/folds.txt"
fi
