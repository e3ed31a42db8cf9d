# Score, and write results.csv, RESULTS.md and report.html.
if [ -n "$test" ]; then
  report --title "$title" --systems world --note "Trained on $(describe_sets "$train"). Tested on $(describe_sets "$test")."
fi
for name in $test; do
  echo "$name: $(steps/score.py "$data/$name/text" "$exp/world/decode_$name/text" | sed -n 1p)"
done
