# Prepare each set, and pronounce its words.
if [ -z "$train" ]; then die "train is empty. Name some sets, as in --train \"de fr\"."; fi
for name in $train $test $timing_train; do
  language=$(get_language "$name") corpus=$(setting corpus "$name")
  if [ -z "$corpus$commonvoice" ]; then
    local/generate_corpus.py --language "$language" --speakers "$speakers" --utterances "$utterances" \
      --vocabulary "$vocabulary" --variability 0.5 --snr-range 20,35 "$data/$name"
  else
    local/prepare_corpus.py --language "$language" --part "$(setting part "$name")" \
      --minutes "$(setting minutes "$name")" "${corpus:-$commonvoice/$name}" "$data/$name"
  fi
  utils/prepare_lang.py --language "$language" --lexicon "$(setting lexicon "$name")" --min-phone-count 0 \
    --data "$data/$name" "$lang/$name"
done
