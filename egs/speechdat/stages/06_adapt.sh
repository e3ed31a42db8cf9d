# Adapt the ported model without transcripts and with a few minutes of them, and train from scratch on the same.
take_subset() { # MINUTES
  utils/subset_data.py --minutes "$1" "$data/${target}_train" "$data/${target}_$1min"
  steps/make_mfcc.py --rate "$rate" "$data/${target}_$1min"
}

train_from_scratch() { # SET: the baseline is speaker-adapted too.
  prepare_lang "$target" --data "$data/$1" "$lang/$1"
  train_triphones "$data/$1" "$lang/$1" "$1_tri" "$target"
  steps/align.py "$exp/$1_tri" "$data/$1" "$ali/$1_tri"
  steps/train_sat.py --tune false "$data/$1" "$lang/$1" "$ali/$1_tri" "$exp/$1_scratch"
  decode_system "$1_scratch" "$target"
}

for target in $targets; do
  if [ "$multilingual" = false ] || ! has_speech "$target"; then continue; fi
  ported=$exp/${target}_multi_mixtures
  if [ "$untranscribed_minutes" != 0 ]; then
    take_subset "$untranscribed_minutes"
    steps/adapt_ported.py --transcripts false "$ported" "$data/${target}_${untranscribed_minutes}min" \
      "$exp/${target}_untranscribed"
    meanwhile decode_system "${target}_untranscribed" "$target"
  fi
  for minutes in $transcribed_minutes; do
    name=${target}_${minutes}min
    take_subset "$minutes"
    meanwhile train_from_scratch "$name"
    steps/adapt.py "$ported" "$data/$name" "$exp/${name}_adapted"
    steps/adapt_ported.py "$ported" "$data/$name" "$exp/${name}_specialised"
    for system in adapted specialised; do meanwhile decode_system "${name}_$system" "$target"; done
  done
done

# A pretrained model is one more source: as it is, and adapted on the same minutes.
for target in ${ready:+$targets}; do
  pronunciation_flags=(--language "$target" --lexicon "$(get_lexicon "$target")" --phone-set "$(setting phone_set "$target")")
  decode_tests "$ready" "${target}_$(ready_name)" "$target" "${pronunciation_flags[@]}"
  if ! has_speech "$target"; then continue; fi
  for minutes in $transcribed_minutes; do
    system=${target}_${minutes}min_$(ready_name)
    take_subset "$minutes"
    xenophone port "${pronunciation_flags[@]}" --data "$data/${target}_${minutes}min" "$ready" "$exp/$system"
    decode_tests "$exp/$system" "$system" "$target"
  done
done
