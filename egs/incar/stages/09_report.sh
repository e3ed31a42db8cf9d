# Write the paper's tables beside the published ones, results.csv, RESULTS.md and report.html.
steps/tabulate_alphabets.py --languages "$alphabet_languages" --further "$further_languages" \
  --published conf/published --note "The paper has 57, and 59 for the digits." \
  "$root/conf/alphabets/inventories.txt" "$lang/both" "$work/sections/20_alphabets.json"
systems=(--languages "$languages" --methods "$methods") trained=.
if [ "$rotates" = true ]; then trained=without/1; fi
local/main_table.py "${systems[@]}" --alphabet "$alphabet" --folds "$folds" --teacher "$ready" "$work"
local/error_tables.py "${systems[@]}" --brief "$brief" --trained "$trained" --published conf/published "$work"
report --title "$title" --note "$(speech_note "$languages")$(ready_note)"
