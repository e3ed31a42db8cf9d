# Run the encoder over the training sets and their changed copies.
for name in $train; do
  steps/encode.py --encoder "$encoder" --layers "$layers" --copies "$(setting copies "$name")" \
    "$data/$name" "$work/encoded/$name"
done
