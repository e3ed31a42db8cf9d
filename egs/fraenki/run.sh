#!/usr/bin/env bash
# Foreign words in a native recogniser: by default, English film titles in German requests.
#
# Example: egs/fraenki/run.sh --config conf/open.conf --corpora ~/corpora
# shellcheck source=utils/recipe.sh
. "$(dirname "$0")/../../utils/recipe.sh"
