#!/usr/bin/env bash
# Runs the tests, installing what they need. Arguments go to pytest.
#
# Example: tests/run.sh tests/search -x
set -e
# shellcheck source=utils/environment.sh
. "$(dirname "$0")/../utils/environment.sh"
use_environment "[test]" pytest xdist distributed torch transformers pyfakefs
PATH=$(dirname "$(command -v "$python")"):$PATH
cd "$checkout"
exec "$python" -m pytest "$@"
