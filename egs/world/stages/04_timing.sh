# Train the timing model, on the boundaries that monophones of all its languages find, and join it to the head.
sets=${timing_train:-$train} directories=() langs=()
for name in $sets; do
  directories+=("$data/$name") langs+=("$lang/$name")
done
utils/combine_data.py --tags "$sets" "${directories[@]}" "$data/timing"
utils/merge_langs.py --tags "$sets" "${langs[@]}" "$lang/timing"
steps/make_mfcc.py "$data/timing"
steps/train_mono.py --tune false --learn-pronunciations false --lm-order 1 "$data/timing" "$lang/timing" "$exp/mono"
steps/train_timing.py --updates "$timing_updates" "$exp/mono" "$data/timing" "$exp/timing"
if [ ${#non_speech[@]} = 0 ]; then
  steps/add_timing.py "$exp/head" "$exp/timing" "$exp/world"
else
  steps/add_timing.py "$exp/head" "$exp/timing" "$exp/timed"
  each_as --non-speech "${non_speech[@]}"
  for name in $train; do items+=(--data "$data/$name"); done
  steps/train_speech_detector.py "${items[@]}" "$exp/timed" "$exp/world"
fi
