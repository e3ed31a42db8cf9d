# Recognise the test sets, each with a loop over its own words.
for name in $test; do
  utils/list_words.py --data "$data/$name" "$work/words/$name.txt"
  steps/decode.py --language "$(get_language "$name")" --lexicon "$(setting lexicon "$name")" \
    --loop "$work/words/$name.txt" "$exp/world" "$data/$name" "$exp/world/decode_$name"
done
