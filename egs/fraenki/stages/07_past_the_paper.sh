# Past the paper: pronunciation variants, native speech of the foreign languages, and soft sharing.
if [ -n "$ready" ]; then
  # No rules: a model that can score any phone keeps each word's own pronunciation.
  system=$(ready_name)
  xenophone port --language "$host" --lexicon "$(setting lexicon "$host")" --phone-set "$(setting phone_set "$host")" \
    --words "$titles" "$ready" "$trained/${system}_host"
  steps/add_foreign_words.py "$trained/${system}_host" "$lang/separate" "$trained/$system"
  evaluate_system "$system"
fi

if ! has mixtures "$models"; then return; fi
build_rule_flags variants .variants.txt && rules=("${items[@]}")
build_rule_flags rules .txt && rules+=("${items[@]}")

add_variants() { # SYSTEM [OPTION]...: the host's model with variants, and no retraining.
  steps/add_foreign_words.py "${rules[@]}" "${@:2}" "$trained/mixtures_host" "$lang/separate" "$trained/$1"
  evaluate_system "$1"
}

train_soft_sharing() { # SYSTEM SET: every foreign phone gets a model, which starts from its neighbour's in the host's model.
  steps/share_softly.py "$trained/mixtures_host" "$data/$2" "$lang/separate" "$trained/$1"
  evaluate_system "$1"
}

if has variants "$methods"; then add_variants mixtures_variants; fi
for suffix in "${conditions[@]}"; do
  if has variants "$methods"; then
    add_variants "mixtures_variants_weighted$suffix" --data "$data/foreign$suffix"
    add_variants "mixtures_variants_pruned$suffix" --data "$data/foreign$suffix" --prune 0.2
  fi
  if [ -n "$native_languages" ]; then
    speech=both_native$suffix
    steps/align.py "$trained/mono_merged$suffix" "$data/$speech" "$work/ali/$speech"
    train_system mixtures "$data/$speech" "$lang/merged" "$work/ali/$speech" "mixtures_merged_native$suffix"
    evaluate_system "mixtures_merged_native$suffix"
  fi
  if has soft "$methods"; then
    train_soft_sharing "mixtures_soft$suffix" "foreign$suffix"
    if [ -n "$native_languages" ]; then train_soft_sharing "mixtures_soft_native$suffix" "foreign_native$suffix"; fi
  fi
done
if has soft "$methods"; then decode_corpus_tests mixtures_soft; fi
