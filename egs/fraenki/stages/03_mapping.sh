# Knowledge-based mapping: train on the host language alone, and rewrite the foreign words by rule.
steps/train_mono.py --tune false "$data/train_$host" "$lang/$host" "$trained/mono_host"
steps/align.py "$trained/mono_host" "$data/train_$host" "$work/ali/host"
for model in $models; do
  train_system "$model" "$data/train_$host" "$lang/$host" "$work/ali/host" "${model}_host"
  build_rule_flags rules .txt
  steps/add_foreign_words.py "${items[@]}" "$trained/${model}_host" "$lang/separate" "$trained/${model}_mapping"
  evaluate_system "${model}_mapping"
done
