# Train and test each language's own triphones: the sources, and the targets' references.
train_monolingual() {
  prepare_lang "$1" --data "$data/$1_train" "$lang/$1"
  train_triphones "$data/$1_train" "$lang/$1" "$1" "$1"
  decode_system "$1" "$1"
}

for language in $languages; do
  if has_speech "$language"; then meanwhile train_monolingual "$language"; fi
done
