"""Runs a recipe as users do, and reads its results."""

import csv
import os
import subprocess
import sys
from pathlib import Path

from xenophone.files.resources import ROOT


def build_environment():
    return os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}


def run_command(command, status=0, **options):
    process = subprocess.run(
        command, env=build_environment(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8", **options
    )
    assert process.returncode == status and "Traceback" not in process.stdout, process.stdout
    return process.stdout


def run_recipe(name, work, *flags, status=0):
    return run_command([ROOT / "egs" / name / "run.sh", "--work", work, *flags], status)


def assert_up_to_date(name, work, *flags):
    output = run_recipe(name, work, *flags)
    assert output.count("== Stage") == output.count("\nStage ") > 0, output


def read_error_rates(work):
    with (work / "results.csv").open(encoding="utf-8") as file:
        return {(row["system"], row["test_set"]): float(row["wer"]) for row in csv.DictReader(file)}
