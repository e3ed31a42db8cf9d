# Build the lexicons, the training sets with their features, and the language models.
for language in $host $foreign; do
  # However rare a foreign phone is, it keeps its name: what to do about that is the experiment.
  rare=0 native=''
  if [ "$language" = "$host" ]; then rare=-1; fi
  if has "$language" "$native_languages"; then native=$data/native_$language; fi
  utils/prepare_lang.py --language "$language" --lexicon "$(setting lexicon "$language")" \
    --phone-set "$(setting phone_set "$language")" --min-phone-count "$rare" \
    --data "$data/train_$language" --data "$data/test_$language" --data "$native" \
    --words "${cinema:+$(existing "$cinema/words_$language.txt")}" "$lang/$language"
done
each_in "$lang/{}" "$host $foreign"
utils/merge_langs.py --tag-phones true --tags "$host $foreign" "${items[@]}" "$lang/separate"
steps/merge_phones.py "$lang/separate" "$lang/merged"
if [ -n "$same" ]; then steps/merge_phones.py --same "$same" "$lang/separate" "$lang/merged_same"; fi

# join_sets NAME SET...: joins sets named TYPE_LANGUAGE, with that language's tag on every word.
join_sets() {
  local set tags='' inputs=()
  for set in "${@:2}"; do tags+=" ${set#*_}" inputs+=("$data/$set"); done
  utils/combine_data.py --tags "$tags" "${inputs[@]}" "$data/$1"
  if [ -n "$left_out" ]; then local/leave_out_words.py --words "$left_out" "$data/$1" "$data/$1_unseen"; fi
}
each_in "train_{}" "$foreign" && foreign_sets=("${items[@]}")
join_sets both "train_$host" "${foreign_sets[@]}"
join_sets foreign "${foreign_sets[@]}"
if [ -n "$native_languages" ]; then
  each_in "native_{}" "$native_languages"
  join_sets both_native "train_$host" "${foreign_sets[@]}" "${items[@]}"
  join_sets foreign_native "${foreign_sets[@]}" "${items[@]}"
fi
steps/make_mfcc.py "${sets_with_features[@]}"

steps/train_lm.py --order 4 --vocabulary "$lang/separate" "$data/both" "$work/lm/4gram.arpa"
if [ -n "$states" ]; then steps/train_state_lms.py --language "$host" "$states" "$work/lm/dialogue"; fi
