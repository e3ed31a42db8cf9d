# shellcheck shell=bash
# Runs one stage for the recipe runner: bash stage.sh SETTINGS STAGE
set -e -o pipefail
# Before bash 4.4, an empty array counts as unset.
if [ $((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1])) -ge 404 ]; then set -u; fi

# die MESSAGE: stops the recipe.
die() {
  printf '%s\n' "$*" >&2
  exit 1
}

# run_step NAME SCRIPT [ARGUMENT]...: what a call such as steps/align.py does.
run_step() {
  printf '+ %s\n' "$1$(printf ' %q' "${@:3}")" >&3
  echo step >>"$XENOPHONE_TRAIL"
  if [ -n "${XENOPHONE_WARM:-}" ]; then
    "$XENOPHONE_PYTHON" -S -P "$XENOPHONE_CALL" "${@:2}"
  else
    "$XENOPHONE_PYTHON" "${@:2}"
  fi
}

# note_command: sees each command of a stage. One that does more than call steps makes the stage run every time.
note_command() {
  case ${BASH_SOURCE[1]:-} in "${BASH_SOURCE[0]}" | "$settings_script") return 0 ;; esac
  local word=${BASH_COMMAND%% *} assignment='^[a-z_0-9]+\+?='
  # shellcheck disable=SC2016
  case $word in
    '[' | '[[' | for | case | local | return | continue | break | true | false | : | '"${background[@]}"') word=run_step ;;
    echo | printf) if [ "$BASH_SUBSHELL" != 0 ]; then word=run_step; fi ;;
    *) if [[ $word =~ $assignment ]]; then word=run_step; fi ;;
  esac
  if [[ $BASH_COMMAND == *[\<\>]* ]] || ! declare -F -- "$word" >/dev/null; then echo other >>"$XENOPHONE_TRAIL"; fi
}

# setting_items FAMILY LANGUAGE: sets the array $items to corpus_de, say, or else to corpus_*.
setting_items() {
  local variable
  variable=$1_$(printf '%s' "$2" | LC_ALL=C tr 'A-Z-' 'a-z_')
  declare -p "$variable" >/dev/null 2>&1 || variable=$1__default
  variable="${variable}[@]"
  items=("${!variable}")
}

# setting FAMILY LANGUAGE: prints that value.
setting() {
  local items
  setting_items "$1" "$2"
  printf '%s\n' "${items[*]}"
}

# each_as FLAG [VALUE]...: sets the array $items to FLAG VALUE FLAG VALUE...
each_as() {
  local value
  items=()
  for value in "${@:2}"; do items+=("$1" "$value"); done
}

# each_in PATTERN LIST: sets the array $items to the pattern with each word of the list in place of its last {}.
each_in() {
  local word
  items=()
  for word in $2; do items+=("${1%\{\}*}$word${1##*\{\}}"); done
}

# train_and_test LANGUAGE: sets the array $items to a --train or --test flag for each corpus of train_* and test_*.
train_and_test() {
  local flags
  setting_items train "$1" && each_as --train "${items[@]}" && flags=("${items[@]}")
  setting_items test "$1" && each_as --test "${items[@]}" && items=("${flags[@]}" "${items[@]}")
}

# names CORPUS...: prints their names, without this machine's directories.
names() {
  local corpus short=
  for corpus in "$@"; do
    if [ "${corpus#"${corpora:-//}"/}" = "$corpus" ]; then corpus=${corpus##*/}; fi
    short+=${short:+, }${corpus#"${corpora:-//}"/}
  done
  printf '%s\n' "$short"
}

# speech_note LANGUAGES [TESTS]: prints what train_* and test_* name, for the report.
speech_note() {
  local member items trained='' tested=''
  for member in $1; do
    setting_items train "$member" && trained+="${items[0]:+${trained:+; }$(names "${items[@]}") ($member)}"
  done
  for member in ${2:-$1}; do
    setting_items test "$member" && tested+="${items[0]:+${tested:+; }$(names "${items[@]}") ($member)}"
  done
  printf '%s\n' "Trained on $trained. Tested on ${tested:-held-out splits of these}."
}

# ready_name: prints what the system of the setting ready is called, if there is one. ready_note: what to know about it.
ready_name() { case ${ready:-} in world) echo world ;; ?*) echo ready ;; esac; }
ready_note() {
  if [ "$(ready_name)" = ready ] && [ ! -f "$ready/trained_on.tsv" ]; then
    echo " The system ready does not record its training speech, which may hold these languages or speakers."
  fi
}

# report [OPTION]...: writes the work directory's report, with the command that repeats the run.
# shellcheck disable=SC2154
report() { steps/report.py --command "$command" --audio "$report_audio" "$@" "$work"; }

# meanwhile COMMAND...: lets the stage go on while this runs, beside one other at most. Nothing in the stage may need
# its result. Small steps leave most cores idle.
meanwhile() {
  local background=("$@")
  declare -F -- "$1" >/dev/null || echo other >>"$XENOPHONE_TRAIL"
  if [ "$XENOPHONE_NJ" = 1 ]; then
    "${background[@]}"
    return
  fi
  if [ -n "$older_job" ]; then wait "$older_job"; fi
  "${background[@]}" &
  older_job=$newer_job newer_job=$!
}

# has WORD LIST: whether the list holds the word.
has() { case " $2 " in *" $1 "*) ;; *) return 1 ;; esac; }

# existing PATH: prints it if it is there.
existing() { if [ -e "$1" ]; then printf '%s\n' "$1"; fi; }

# Commands are echoed here, so that they reach the log when a stage redirects its output.
exec 3>&2
settings_script=$1 older_job='' newer_job=''
# shellcheck source=/dev/null
. "$1"
set -T
trap note_command DEBUG
if [ -f stages/common.sh ]; then
  # shellcheck source=/dev/null
  . stages/common.sh
fi
# shellcheck source=/dev/null
. "$2"
for job in $older_job $newer_job; do wait "$job"; done
