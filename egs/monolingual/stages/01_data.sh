# Prepare the training and test sets.
spelling=
if [ -n "$lexicon$letters" ]; then
  # The transcripts keep what these tell apart, such as ka: and ka.
  spelling=$work/spelling
  utils/prepare_lang.py "${pronunciation_flags[@]}" --min-phone-count 0 "$spelling"
fi
local/prepare_sets.py "${training_corpora[@]}" "${test_corpora[@]}" --corpora "$corpora" --format "$format" \
  --language "$language" --encoding "$encoding" --tier "$tier" --allow-commands "$allow_commands" \
  --test-percent "$test_percent" --minutes "$minutes" --lang "$spelling" \
  --speakers "$speakers" --test-speakers "$test_speakers" --utterances "$utterances" --vocabulary "$vocabulary" "$data"
