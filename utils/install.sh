#!/usr/bin/env bash
# Installs this checkout into .venv, with the Python that .python-version names.
#
# Example: utils/install.sh && . .venv/bin/activate
set -e
# shellcheck source=utils/environment.sh
. "$(dirname "$0")/environment.sh"
use_venv ""
