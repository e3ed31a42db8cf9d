#!/usr/bin/env bash
# Port the acoustic models of source languages to a target language, as in the COST 278 MASPER study, and beyond it.
#
# Example: egs/speechdat/run.sh --config conf/open.conf --corpora ~/corpora
# shellcheck source=utils/recipe.sh
. "$(dirname "$0")/../../utils/recipe.sh"
