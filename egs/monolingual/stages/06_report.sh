# Score, and write results.csv, RESULTS.md and report.html.
sections=$work/sections
if [ -n "$published" ]; then
  sections=$work/published
  local/compare_published.py --systems "$systems $(ready_name)" "$published" "$work"
fi
report --title "$title${language:+ ($language)}" --sections "$(existing "$sections")" --systems "$systems $(ready_name)" \
  --note "Trained on $(names "${train[@]}"), tested on $(names "${test[@]}").$(ready_note)"
