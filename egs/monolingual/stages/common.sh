# What the stages share: the corpora of each set, the words to recognise, and the systems to train.
ali=$work/ali
training=$data/train${speeds:+_speeds}

if [ ${#test[@]} = 0 ]; then test=("${train[@]}"); fi
if [ "${train[*]}" = synthetic ]; then language=${language:-en}; fi
each_as --train "${train[@]}" && training_corpora=("${items[@]}")
each_as --test "${test[@]}" && test_corpora=("${items[@]}")

pronunciation_flags=(--language "$language" --lexicon "$lexicon" --lexicon-format "$lexicon_format" --letters "$letters"
  --phone-set "$phone_set" --g2p "$g2p" --encoding "${lexicon_encoding:-utf-8}")

ngram=$lm words_encoding=${lexicon_encoding:-utf-8}
if [ -z "$lm$grammar" ]; then ngram=$work/lm.arpa words_encoding=utf-8; fi

if [ -z "$systems" ]; then die "systems is empty. Name some of: mono tri lda sat."; fi
if [ -z "$language$lexicon$letters" ]; then die "Give --language CODE, such as de or en-us, or else --lexicon FILE."; fi
if [ -n "$lm" ] && [ -n "$grammar" ]; then die "lm and grammar exclude each other. Empty one, as in --lm \"\"."; fi
for file in "$lexicon" "$letters" "$lm" "$grammar" "$fold" "$classes"; do
  if [ -n "$file" ] && [ ! -f "$file" ]; then die "$file: no such file. Check the path."; fi
done

# is_requested SYSTEM...: is one of these to be scored?
is_requested() {
  local system
  for system in "$@"; do
    if has "$system" "$systems"; then return 0; fi
  done
  return 1
}
