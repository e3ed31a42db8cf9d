# Export the large system as one quantised file, and the robust ones for streams.
digits=(--grammar "$grammars/open.jsgf" --one-language true)
streams=''
if uses_method robust; then streams="robust joined"; fi
if uses_method taught; then streams+=" taught"; fi

for fold in $held_out; do
  train_without "$fold"
  if [ "$brief" = false ]; then steps/export_model.py "${digits[@]}" "$exp/large" "$exported/quantised.xen"; fi
  for system in $streams; do
    steps/export_model.py "${digits[@]}" --reject "$reject" "$exp/$system" "$exported/$system.xen"
  done
done
