# Recognise the test set, with the n-gram or grammar that each model holds.
for system in $systems; do
  steps/decode.py --beam "$beam" --reject 0 "$exp/$system" "$data/test" "$exp/$system/decode_test"
done
if [ -n "$ready" ]; then
  steps/decode.py --language "$language" --lexicon "$lexicon" --lexicon-format "$lexicon_format" --letters "$letters" \
    --phone-set "$phone_set" --lm "$ngram" --grammar "$grammar" --encoding "$words_encoding" --reject 0 \
    "$ready" "$data/test" "$exp/$(ready_name)/decode_test"
fi
