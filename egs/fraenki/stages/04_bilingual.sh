# Train with the foreign speech: language-dependent phones, and phones merged by symbol.
for suffix in "${conditions[@]}"; do
  for phones in $phone_sets; do
    # Each set of phones has its own flat start, so language-dependent ones are never trained on the other language.
    start=$phones$suffix
    steps/train_mono.py --tie none --tune false "$data/both$suffix" "$lang/$phones" "$trained/mono_$start"
    steps/align.py "$trained/mono_$start" "$data/both$suffix" "$work/ali/$start"
    for model in $models; do
      train_system "$model" "$data/both$suffix" "$lang/$phones" "$work/ali/$start" "${model}_$start"
      evaluate_system "${model}_$start"
    done
  done
done
