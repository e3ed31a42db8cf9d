"""The process from which a recipe's steps are forked."""

import sys

import xenophone.commands.step  # noqa: F401 (limits BLAS to one thread, before numpy is loaded)
from xenophone.commands.main import run_script
from xenophone.recipe.warm import serve_requests

if __name__ == "__main__":
    serve_requests(int(sys.argv[1]), run_script)
