# Train the head.
sets=()
for name in $train; do
  sets+=(--data "$data/$name" --lang "$lang/$name" --encoded "$work/encoded/$name")
done
steps/train_head.py --width "$width" --inner "$inner" --blocks "$blocks" --updates "$updates" \
  --batch-frames "$batch_frames" --dropout "$dropout" --masking "$masking" "${sets[@]}" "$exp/head"
