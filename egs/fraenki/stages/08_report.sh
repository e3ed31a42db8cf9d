# Write the paper's tables and figure beside the published ones, and the report.
steps/tabulate_foreign_words.py --models "$models" --tests "$tests" --thresholds="$thresholds" --left-out "$left_out" \
  --same "$same" --dialogue "${states:+$work/lm/dialogue}" conf/labels.txt conf/published "$work"
natives=
for language in $native_languages; do
  setting_items native "$language"
  natives+=" The native speech of $language is $(names "${items[@]}")."
done
report --title "$title" --note "$(speech_note "$host $foreign" "$tests")$natives$(ready_note)"
