# Decode each corpus's test split with the 4-gram.
for model in $models; do
  for method in mapping $phone_sets; do decode_corpus_tests "${model}_$method"; done
done
