# Prepare the host's speech, the foreign speech and the test sets.

# prepare_set TYPE FAMILY MEMBER SET [OPTION]...: the corpora of the setting FAMILY_MEMBER become data/SET, through the
# telephone line if their type is to take it. The caller sets $generation and $reading to the options for each source.
prepare_set() {
  local output=$data/$4
  if has "$1" "$telephone"; then output=$data/$4_wideband; fi
  setting_items "$2" "$3"
  if [ "${items[*]}" = synthetic ]; then
    local/generate_corpus.py --language "$host" --name "$4" --utterances "$utterances" "${generation[@]}" "${@:5}" \
      "$output"
  else
    local/prepare_corpus.py --corpora "$corpora" --allow-commands "$allow_commands" "${reading[@]}" "${@:5}" \
      "${items[@]}" "$output"
  fi
  if has "$1" "$telephone"; then steps/simulate_channel.py --telephone true "$output" "$data/$4"; fi
}

generation=(--telephone true --speakers "$speakers") reading=(--language "$host" --minutes "$minutes")
prepare_set host train "$host" "train_$host" --part train
generation=(--telephone true --speakers "$foreign_speakers") reading=(--language "$host" --minutes "$test_minutes")
prepare_set host train "$host" "test_$host" --part test

# The foreign languages by the host's speakers, and by their own.
for language in $foreign; do
  generation=(--seed 1 --speakers "$foreign_speakers" --text-language "$language" --keep-tags false)
  reading=(--language "$language")
  prepare_set foreign train "$language" "train_$language" --part train
  reading+=(--minutes "$test_minutes")
  prepare_set foreign train "$language" "test_$language" --part test
done
for language in $native_languages; do
  generation=(--language "$language" --speakers $((3 * foreign_speakers))) reading=(--language "$language")
  prepare_set native native "$language" "native_$language" --part train
done

if [ -n "$cinema" ]; then local/invent_titles.py --count "$title_count" --host "$host" "$title_grammar" "$cinema"; fi
generation=(--seed 2 --telephone true --speakers "$test_speakers" --text "$work/requests.txt")
# Without dialogue text, a recording may be in any language, and keeps that of its corpus. Equal speaker names are one
# person: a recogniser that got each language as a separate speaker could learn the language from adaptation.
reading=(--language "${states:+$host}" --split false --same-speakers true)
for set in $tests; do
  if [ "$(setting test "$set")" = synthetic ]; then
    if [ -z "$cinema" ]; then die "Synthetic requests need synthetic titles. Name a corpus as test_$set."; fi
    utils/fill_templates.py --count $((test_speakers * utterances)) --classes "$word_classes" \
      --members "$cinema/foreign.txt" "$request_text" "$work/requests.txt"
  fi
  prepare_set tests test "$set" "$set" --part test
done
