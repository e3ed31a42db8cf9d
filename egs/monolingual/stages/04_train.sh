# Train monophones, then each system from the alignments of the one before.
words=(--lm "$ngram" --grammar "$grammar" --encoding "$words_encoding")
tree=(--leaves "$leaves" --gaussians "$gaussians" --cross-word "$cross_word" --classes "$classes")

steps/train_mono.py "${words[@]}" "$training" "$lang" "$exp/mono"
if is_requested tri lda sat; then
  steps/align.py "$exp/mono" "$training" "$ali/mono"
  steps/train_tri.py "${words[@]}" "${tree[@]}" "$training" "$lang" "$ali/mono" "$exp/tri"
fi
if is_requested lda sat; then
  steps/align.py "$exp/tri" "$training" "$ali/tri"
  steps/train_lda_mllt.py "${words[@]}" "${tree[@]}" "$training" "$lang" "$ali/tri" "$exp/lda"
fi
if is_requested sat; then
  steps/align.py "$exp/lda" "$training" "$ali/lda"
  steps/train_sat.py "${words[@]}" "${tree[@]}" "$training" "$lang" "$ali/lda" "$exp/sat"
fi
