# Make the paper's tables and the further ones, and write the report.
local/tables.py --sources "$sources" --targets "$targets" --minutes "$transcribed_minutes" \
  --untranscribed-minutes "$untranscribed_minutes" conf/published "$work"
report --title "$title" --note "$(speech_note "$languages")$(ready_note)"
