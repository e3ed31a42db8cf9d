# What the stages share: the languages' digits and test sets, and the paper's way of training.
grammars=$work/grammars
first=${languages%% *}
methods+=${ready:+ taught}
if [ "$first" = "$languages" ]; then die "languages is \"$languages\". Name at least two, such as \"de fr\"."; fi

# list_digits LANGUAGES: prints their digits, with tags.
list_digits() {
  local language digit
  for language in $1; do
    for digit in $(setting digits "$language"); do printf '%s ' "$digit@$language"; done
  done
}
all_digits=$(list_digits "$languages")

# has_task TASK LANGUAGE: is there a test set of isolated digits, digit strings or commands?
has_task() {
  [ -f "$work/data/tasks_$2/$1/text" ] || { [ "$1" = digits ] && [ "$join_test" != 0 ] && has_task isolated "$2"; }
}

uses_method() { has "$1" "$methods"; }

# A language's directories are named de in its full alphabet, and reduced_de in the reduced one. $common starts the names of
# those that align the speech for the bilingual systems, and $other of those for the other alphabet.
common=reduced_ other='' other_alphabet=detailed
if [ "$alphabet" = detailed ]; then common='' other=reduced_ other_alphabet=reduced; fi
needs_reduced_alphabet() { [ "$alphabet" = reduced ] || uses_method alphabets; }

# The folds that each training leaves out: one for a test, and two for a trial, which chooses between our systems.
rotates=true held_out='' trials='' trial='' fold=0
case $folds in
  0) rotates=false held_out=none ;;
  [3-9] | [1-9][0-9]) ;;
  *) die "folds is \"$folds\". Give 0, or from 3 to 99: one to test on, one to choose on and one to train on." ;;
esac
while [ "$fold" -lt "$folds" ]; do
  fold=$((fold + 1))
  if uses_method robust; then for earlier in $held_out; do trials+=" $earlier,$fold"; done; fi
  held_out+=" $fold"
done

# train_without FOLDS: makes $data, $ali, $exp and $exported name the directories of that training.
train_without() {
  local top=$work/without/$1
  if [ "$1" = none ]; then top=$work; fi
  data=$top/data ali=$top/ali exp=$top/exp exported=$top/export
}

# What all triphones have in common.
alike=(--leaves "$leaves" --gaussians "$gaussians" --iterations "$iterations" --cross-word false --tie none --tune false)

# train_triphones [OPTION]... DATA LANG ALI... MODEL: word-internal, k-means over equal fractions, then forward-backward.
train_triphones() { steps/train_tri.py "${alike[@]}" --growth kmeans --occupancy-power 0 --forward-backward 3 "$@"; }

# decode_set SYSTEM SET VARIANT [OPTION]...: each speaker is decoded by the system that was trained without them.
# Within a trial, only that trial's system is used.
decode_set() {
  local fold data ali exp exported model decodes=()
  for fold in ${trial:-$held_out}; do
    train_without "$fold"
    model=$exp/$1 decodes+=("$exp/$1/decode_$2$3")
    if [ "$1" = quantised ]; then model=$exported/quantised.xen; fi
    steps/decode.py "${@:4}" --reject 0 "$model" "$data/$2" "$exp/$1/decode_$2$3"
  done
  if [ ${#decodes[@]} != 1 ]; then local/pool_folds.py "${decodes[@]}" "$work/exp/$1/decode_$2$3"; fi
}

# decode_digits SYSTEM LANGUAGES TESTS WAYS: a test is TASK+GRAMMAR. A digit counts by its value, its tag.
decode_digits() {
  local language test task way how
  for language in $2; do
    for test in $3; do
      task=${test%+*}
      if ! has_task "$task" "$language"; then continue; fi
      for way in $4; do
        case $way in
          native) how=(--languages "$language") ;;
          mixed) how=(--one-language false) ;;
          one) how=(--one-language true) ;;
          short) how=(--languages "$2" --short-penalty "$short_penalty") ;;
          memory) how=(--one-language true --language-memory "$language_memory") ;;
        esac
        decode_set "$1" "${task}_$language" "+${test#*+}_$way" "${how[@]}" --tags true \
          --grammar "$grammars/${test#*+}_${task}_$language.jsgf"
      done
    done
  done
}
