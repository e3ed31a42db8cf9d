# Build the lexicon and the n-gram, and validate everything.
# An estimated n-gram knows every word of the lexicon.
# The test transcripts are only checked and scored. They add no word to either.
utils/prepare_lang.py "${pronunciation_flags[@]}" --fold "$fold" --min-phone-count "$min_phone_count" \
  --data "$data/train" --lm "$lm" --grammar "$grammar" "$lang"
if [ -z "$lm$grammar" ]; then
  steps/train_lm.py --order "$lm_order" --vocabulary "${lexicon:+$lang}" "$data/train" "$ngram"
fi
# Any features are those of an earlier run, and the next stage renews them.
utils/validate_data_dir.py --features false --lang "$lang" --test "$data/test" \
  --report "$work/validation.txt" "$data/train"
