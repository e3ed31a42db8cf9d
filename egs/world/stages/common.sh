# What the stages share.

# get_language SET
get_language() {
  local language
  language=$(setting language "$1")
  echo "${language:-$1}"
}

# describe_sets SETS: prints each one's corpus and language, for the report.
describe_sets() {
  local name corpus note=
  for name in $1; do
    corpus=$(setting corpus "$name")
    if [ -n "$corpus" ]; then corpus=$(names "$corpus"); else corpus=${commonvoice:+Common Voice}; fi
    note+="${note:+; }${corpus:-synthetic speech} ($(get_language "$name"))"
  done
  printf '%s\n' "$note"
}
