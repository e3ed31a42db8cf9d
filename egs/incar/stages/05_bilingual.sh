# Train the bilingual system from the monolingual alignments, at their size and half as large again.
for fold in $held_out; do
  train_without "$fold"
  each_in "$ali/$common{}" "$languages"
  train_triphones "$data/train" "$lang/both" "${items[@]}" "$exp/both"
  if [ "$brief" = false ] || uses_method bic; then
    train_triphones --gaussians $((gaussians * 3 / 2)) "$data/train" "$lang/both" "${items[@]}" "$exp/large"
  fi
done
