# What the stages share. Trained systems go to $trained, and get the application's words on their way to $exp.
trained=$work/trained

# The directory of the invented titles, if they are invented.
cinema=
if [ "$titles" = synthetic ]; then cinema=$work/cinema titles=$work/cinema/titles.txt; fi

# The foreign languages whose own speakers are trained on too.
native_languages=
for language in $foreign; do
  if has native "$methods" && [ -n "$(setting native "$language")" ]; then native_languages+=" $language"; fi
done

# The suffixes of the systems trained on all the speech, and of those that are not trained on the words of $left_out.
conditions=("" ${left_out:+_unseen})

# The sets of phones for both languages, each a directory under $lang.
same=$(setting same_symbol "$host")
phone_sets="separate merged${same:+ merged_same}"

# The first set decides the sample rate, so it is the one that holds all the training speech.
sets_with_features=()
for suffix in "${conditions[@]}"; do
  for native in ${native_languages:+_native} ""; do sets_with_features+=("$data"/{both,foreign}"$native$suffix"); done
done
each_in "$data/test_{}" "$host $foreign" && sets_with_features+=("$data/train_$host" "${items[@]}")
each_in "$data/{}" "$tests" && sets_with_features+=("${items[@]}")

# build_rule_flags FAMILY SUFFIX: sets $items to a --rules flag for each foreign language that has such a file.
build_rule_flags() {
  local language file
  items=()
  for language in $foreign; do
    file=$(setting "$1" "$language")
    items+=(--rules "${file:-$(existing "$root/conf/rules/$host-$language$2")}")
  done
}

# train_system MODEL DATA LANG ALI SYSTEM: one system with either acoustic model.
train_system() {
  local size=(--tie none --tune false --iterations "$iterations" --gaussians "$gaussians" --variance-floor "$variance_floor")
  case $1-$mixtures in
    semi-*) steps/train_semicontinuous.py --codebook "$codebook" "${@:2:3}" "$trained/$5" ;;
    *-tri) steps/train_tri.py "${size[@]}" "${@:2:3}" "$trained/$5" ;;
    *-lda_mllt) steps/train_lda_mllt.py "${size[@]}" "${@:2:3}" "$trained/$5" ;;
    *-sat) steps/train_sat.py "${size[@]}" "${@:2:3}" "$trained/$5" ;;
  esac
}

# decode_test_sets MODEL: decodes the application's test sets.
decode_test_sets() {
  local set
  for set in $tests; do steps/decode.py --reject 0 "$1" "$data/$set" "$1/decode_$set"; done
}

# evaluate_system SYSTEM: gives a trained system the application's language model and titles, and tests it.
evaluate_system() {
  steps/set_classes.py --lm "${states:+$work/lm/dialogue/mixture.arpa}" --classes "$word_classes" \
    --override "$override" --members "$titles" "$trained/$1" "$exp/$1"
  meanwhile decode_test_sets "$exp/$1"
}

# decode_corpus_tests SYSTEM: decodes each corpus's test split with the 4-gram.
decode_corpus_tests() {
  local language
  for language in $host $foreign; do
    steps/decode.py --lm "$work/lm/4gram.arpa" "$exp/$1" "$data/test_$language" "$exp/$1/decode_test_$language"
  done
}
