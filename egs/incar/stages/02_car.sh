# Join digits into strings, add the noise of each driving condition, and divide the speakers among the folds.
each_as --noise "${noise[@]}" && noises=("${items[@]}")
simulate_driving() { steps/simulate_conditions.py --conditions "$conditions" "${noises[@]}" "$@"; }

# prepare_training_set TYPE LANGUAGE: makes TYPE_LANGUAGE from corpus_TYPE_LANGUAGE, by way of the directories in $sources.
prepare_training_set() {
  sources=("$data/corpus_$1_$2")
  if [ -n "$speeds" ]; then
    steps/perturb_speed.py --factors "1 $speeds" "${sources[0]}" "$data/speeds_$1_$2"
    sources=("$data/speeds_$1_$2")
  fi
  if [ "$join_train" != 0 ]; then
    steps/join_words.py --copies "$join_train" "${sources[0]}" "$data/joined_$1_$2"
    sources+=("$data/joined_$1_$2")
  fi
  simulate_driving "$2" --training true "${sources[@]}" "$data/$1_$2"
}

# divide_speakers TRAININGS SIDE SET: gives each training its speakers of one side, train or test.
divide_speakers() {
  if [ "$rotates" = false ]; then return; fi
  for fold in $1; do
    local/take_folds.py --held-out "$fold" --side "$2" "$work/folds.txt" "$data/$3" "$work/without/$fold/data/$3"
  done
}

for language in $languages; do
  prepare_training_set train "$language"
  divide_speakers "$held_out $trials" train "train_$language"
  if uses_method quiet; then
    simulate_driving "$language" --training true --conditions "${conditions%% *}" "${sources[@]}" "$data/quiet_$language"
    divide_speakers "$held_out" train "quiet_$language"
  fi
  if uses_method taught; then
    prepare_training_set taught "$language"
    divide_speakers "$held_out" train "taught_$language"
  fi
  for task in isolated digits commands; do
    if ! has_task $task "$language"; then continue; fi
    source=$data/tasks_$language/$task
    if [ $task = digits ] && [ "$join_test" != 0 ] && has_task isolated "$language"; then
      source=$data/joined_test_$language
      steps/join_words.py --copies "$join_test" --min-words 4 --max-words 6 "$data/tasks_$language/isolated" "$source"
    fi
    simulate_driving "$language" "$source" "$data/${task}_$language"
    divide_speakers "$held_out" test "${task}_$language"
  done
  divide_speakers "$trials" test "digits_$language"
done
