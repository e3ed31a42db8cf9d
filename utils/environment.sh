# shellcheck shell=bash
# Finds a Python that runs this checkout, or creates .venv with pip, from whichever index pip is set to use.

checkout=$(CDPATH='' cd -P "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# runs_checkout PYTHON [MODULE]...: does it import xenophone from here, and have the modules?
runs_checkout() {
  local candidate=$1
  shift
  "$candidate" -P -c '
import importlib.util, sys
from xenophone.files.resources import ROOT
sys.exit(not (ROOT.samefile(sys.argv[1]) and all(map(importlib.util.find_spec, sys.argv[2:]))))
' "$checkout" numba "$@" 2>/dev/null
}

# has_required_version PYTHON: is it the version that .python-version names?
has_required_version() {
  "$1" -c 'import sys; sys.exit("%d.%d" % sys.version_info[:2] != sys.argv[1])' "$(<"$checkout/.python-version")" 2>/dev/null
}

# create_venv DIRECTORY: replaces any virtual environment there by one of the required version, with pip.
create_venv() {
  local candidate version
  version=$(<"$checkout/.python-version")
  for candidate in python3 "python$version" python; do
    if has_required_version "$candidate"; then
      "$candidate" -m venv --clear "$1" && return
      echo "Could not create $1. Check that the directory is writable; on Debian, install python$version-venv." >&2
      return 1
    fi
  done
  if command -v uv >/dev/null; then
    uv venv --quiet --seed --clear --python "$version" "$1"
    return
  fi
  echo "xenophone needs Python $version: install it, or install uv (https://docs.astral.sh/uv/), which fetches it." >&2
  return 1
}

# use_venv EXTRAS [MODULE]...: sets $python to that of .venv, and installs there if needed. EXTRAS is "" or like "[test]".
use_venv() {
  local extras=$1 venv=$checkout/.venv
  shift
  python=$venv/bin/python
  # The copy of pyproject.toml is made last, so an interrupted or outdated installation is repeated.
  cmp -s "$checkout/pyproject.toml" "$venv/installed.toml" && runs_checkout "$python" "$@" && return
  echo "Installing xenophone and its dependencies into $venv" >&2
  has_required_version "$python" || create_venv "$venv" || exit 1
  "$python" -m pip --version >/dev/null 2>&1 || "$python" -m ensurepip >/dev/null
  if ! "$python" -m pip install --quiet --disable-pip-version-check --editable "$checkout$extras" >&2; then
    echo "The installation failed. Check that pip can reach its package index, then repeat the command." >&2
    exit 1
  fi
  cp "$checkout/pyproject.toml" "$venv/installed.toml"
}

# use_environment EXTRAS [MODULE]...: sets $python to python3 if that runs this checkout, and otherwise as use_venv does.
use_environment() {
  python=python3
  runs_checkout "$python" "${@:2}" || use_venv "$@"
}
