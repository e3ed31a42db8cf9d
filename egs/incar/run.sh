#!/usr/bin/env bash
# One small bilingual model for digits and commands in the car, against a monolingual one for each language.
#
# Example: egs/incar/run.sh --config conf/open.conf --corpora ~/corpora --work work/open
# shellcheck source=utils/recipe.sh
. "$(dirname "$0")/../../utils/recipe.sh"
