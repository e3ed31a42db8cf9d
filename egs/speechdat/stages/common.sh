# What the stages share: each language's corpora, lexicon and tests, and the paper's way of training.
maps_dir=$work/maps ali=$work/ali
languages="$sources $targets"

has_speech() { [ -n "$(setting train "$1")" ]; }
is_generated() { [ "$(setting train "$1")" = synthetic ]; }

for language in $sources; do
  has_speech "$language" || die "The source $language has no corpus. Set train_$language."
  if has "$language" "$targets"; then die "$language is both a source and a target. Take it out of one list."; fi
done

map_choices=one test_kinds='' loops=''
if [ "$weighted" = true ]; then map_choices+=" weighted"; fi
for test in $tests; do
  kinds=$(setting kinds "$test") kinds=${kinds:-$test}
  test_kinds+=" ${kinds//[, ]/+}"
  if [ "$(setting grammar "$test")" = loop ]; then loops+=" $test"; fi
done

# build_corpus_flags LANGUAGE: sets $items to the flags that name its corpora and say how they are split.
build_corpus_flags() {
  train_and_test "$1"
  if is_generated "$1"; then items=(--prompts true --train "$work/corpora/$1" "${items[@]:2}"); fi
  if has "$1" "$targets"; then
    items+=(--confusion-percent "$confusion_percent")
  else
    items+=(--hold-out "$(setting hold_out "$1")")
  fi
}

# get_lexicon LANGUAGE: prints the lexicon that the conf gives, or else the database's own, if there is one.
get_lexicon() { if [ -n "$(setting lexicon "$1")" ]; then setting lexicon "$1"; else existing "$lang/$1.tbl"; fi; }

has_no_words() { [ -z "$(setting words "$1")$(get_lexicon "$1")" ]; }

# port_model TARGET [OPTION]... MODEL LANG MAP PORTED: the common words of wordfreq may not be passed on in a model.
port_model() {
  local keep=true
  if has_no_words "$1"; then keep=false; fi
  steps/port_model.py --keep-guesses "$keep" "${@:2}"
}

# prepare_lang LANGUAGE [OPTION]... LANG
prepare_lang() {
  local encoding=
  if [ "$(get_lexicon "$1")" != "$lang/$1.tbl" ]; then encoding=$(setting encoding "$1"); fi
  utils/prepare_lang.py --language "$1" --lexicon "$(get_lexicon "$1")" --encoding "${encoding:-utf-8}" \
    --phone-set "$(setting phone_set "$1")" --fold "$(setting fold "$1")" "${@:2}"
}

# train_triphones DATA LANG NAME LANGUAGE: the paper's training, the same for every language.
train_triphones() {
  steps/train_mono.py --tune false "$1" "$2" "$exp/$3_mono"
  steps/align.py "$exp/$3_mono" "$1" "$ali/$3_mono"
  steps/train_tri.py --tune false --cross-word false --state-gaussians "$state_gaussians" \
    --classes "$(setting classes "$4")" "$1" "$2" "$ali/$3_mono" "$exp/$3"
}

# decode_system SYSTEM LANGUAGE: decodes the language's tests. All systems that the recipe trains get the same weights.
decode_system() { decode_tests "$exp/$1" "$@" --beam "$beam" --lm-weight 7 --word-penalty 0.5 --own-penalty false; }

# decode_tests MODEL SYSTEM LANGUAGE [OPTION]...: each test has its own list or loop.
decode_tests() {
  local grammar test session noises
  for grammar in "$work/grammars/$3"/*.{words,loop}; do
    if [ ! -f "$grammar" ]; then continue; fi
    test=${grammar##*/} test=${test%.*} session=$data/$3_test noises=false
    case $test in *_test) session='' ;; esac
    if [ -f "$data/$test/utt2kind" ]; then noises=true; fi # SpeechDat's transcripts train the noise model
    steps/decode.py "--${grammar##*.}" "$grammar" --session "$session" --noises "$noises" --reject 0 "${@:4}" \
      "$1" "$data/$test" "$exp/$2/decode_$test"
  done
}
