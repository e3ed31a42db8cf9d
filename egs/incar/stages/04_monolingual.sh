# Compute features, train a system for each language, and align its speech with it.
# train_monolingual LANGUAGE NAME
train_monolingual() {
  local speech=("$data/train_$1" "$lang/$2")
  steps/train_mono.py --tie none --tune false "${speech[@]}" "$exp/flat_$2"
  steps/align.py "$exp/flat_$2" "${speech[0]}" "$ali/flat_$2"
  train_triphones "${speech[@]}" "$ali/flat_$2" "$exp/mono_$2"
  steps/align.py "$exp/mono_$2" "${speech[0]}" "$ali/$2"
}

for fold in $held_out $trials; do
  train_without "$fold"
  each_in "$data/train_{}" "$languages" && sets=("${items[@]}")
  utils/combine_data.py "${sets[@]}" "$data/train"
  if has "$fold" "$trials"; then
    # A trial has none of the paper's bilingual systems, and tests only the robust ones, on their front end.
    steps/make_mfcc.py --frontend "$frontend" --rate "$rate" --deciding ${#sets[@]} "${sets[@]}"
  else
    each_in "$data/digits_{}" "$languages"
    steps/make_mfcc.py --frontend "$frontend" --rate "$rate" "$data/train" "${sets[@]}" "${items[@]}"
  fi
  for language in $languages; do
    train_monolingual "$language" "$language"
    if needs_reduced_alphabet; then train_monolingual "$language" "reduced_$language"; fi
  done
done
