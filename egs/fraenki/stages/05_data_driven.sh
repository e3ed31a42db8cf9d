# Data-driven merging: measure the entropy distances, and merge under each threshold.
for model in $models; do
  steps/phone_distances.py "$exp/${model}_separate" "$data/foreign" "$work/distances/$model.json"
  for threshold in $thresholds; do
    merged=$work/sweep/$model/$threshold
    steps/merge_phones.py --distances "$work/distances/$model.json" --threshold="$threshold" \
      "$exp/${model}_separate" "$merged"
    meanwhile decode_test_sets "$merged"
  done
done
