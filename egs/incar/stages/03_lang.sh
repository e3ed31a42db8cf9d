# Build the lexicons in each language's own alphabet and in a common one, and the digit grammars.
# build_alphabet TYPE LANGUAGES [OPTION]... LANG... OUT
build_alphabet() {
  local separate=
  if [ "$digit_phones" = true ]; then separate=$(list_digits "$2"); fi
  utils/common_alphabet.py --alphabet "$1" --separate "$separate" --tags "${@:2}"
}

for language in $languages; do
  utils/prepare_lang.py --language "$language" --lexicon "$(setting lexicon "$language")" \
    --data "$data/corpus_train_$language" --grammar "$(setting commands "$language")" "$lang/plain_$language"
  build_alphabet detailed "$language" "$lang/plain_$language" "$lang/$language"
  if needs_reduced_alphabet; then build_alphabet reduced "$language" "$lang/plain_$language" "$lang/reduced_$language"; fi
  digit_flags=(--digits "$all_digits" --spoken "$language")
  local/digit_grammar.py "${digit_flags[@]}" "$grammars/open_digits_$language.jsgf"
  for task in isolated digits; do
    if has_task $task "$language"; then
      local/digit_grammar.py "${digit_flags[@]}" --lengths-of "$data/${task}_$language" \
        "$grammars/closed_${task}_$language.jsgf"
    fi
  done
done
local/digit_grammar.py --digits "$all_digits" "$grammars/open.jsgf"
each_in "$lang/plain_{}" "$languages"
build_alphabet "$alphabet" "$languages" "${items[@]}" "$lang/both"
if uses_method alphabets; then build_alphabet "$other_alphabet" "$languages" "${items[@]}" "$lang/$other_alphabet"; fi
if uses_method questions; then build_alphabet "$alphabet" "$languages" --tag-phones true "${items[@]}" "$lang/tagged"; fi
