# Read each language's corpora into a training set and tests.
read_language() {
  if is_generated "$1"; then
    local/generate_corpus.py --format speechdat --language "$1" --speakers "$speakers" \
      --test-speakers "$test_speakers" --rich-words "$vocabulary" "$work/corpora/$1"
  fi
  build_corpus_flags "$1"
  local/prepare_evaluation_sets.py "${items[@]}" --language "$1" --encoding "$(setting encoding "$1")" \
    --corpora "$corpora" --allow-commands "$allow_commands" --max-speakers "$(setting max_speakers "$1")" \
    --minutes "$(setting minutes "$1")" --test-percent "$test_percent" --test-minutes "$test_minutes" \
    --tests "$tests" --kinds "$test_kinds" --loops "$loops" --rate "$rate" "$work"
}

for language in $languages; do meanwhile read_language "$language"; done
