#!/usr/bin/env bash
# Train, decode, align and score in one language. With no settings, on a small generated corpus.
#
# Example: egs/monolingual/run.sh --train ~/corpora/commonvoice/fr --language fr
# shellcheck source=utils/recipe.sh
. "$(dirname "$0")/../../utils/recipe.sh"
