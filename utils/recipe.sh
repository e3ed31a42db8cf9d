# shellcheck shell=bash
# Sourced by egs/NAME/run.sh: finds or makes the environment, then runs the recipe's stages.
set -e
# shellcheck source=utils/environment.sh
. "$(dirname "${BASH_SOURCE[0]}")/environment.sh"
use_environment ""
exec "$python" -P -X utf8 -m xenophone.commands.recipe "$0" "$@"
