#!/usr/bin/env bash
# Train one model on many languages, and test it on others. With no settings, a small one on generated speech.
#
# Example: egs/world/run.sh --commonvoice ~/corpora/commonvoice --train "de fr es tr" --test sl
# shellcheck source=utils/recipe.sh
. "$(dirname "$0")/../../utils/recipe.sh"
