"""Runs the stages of a benchmark one at a time, and stores their time, memory and error rate as JSON."""

import json
import multiprocessing
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import psutil

from xenophone.corpora.datadir import read_data_dir
from xenophone.files.atomic import write_text
from xenophone.files.audio import read_rate_and_duration
from xenophone.files.errors import InputError
from xenophone.files.resources import ROOT

MEMORY_SAMPLE_SECONDS = 0.25
MARKER_FILE = ".benchmark"
Command = Sequence[object]


@dataclass
class Measurement:
    """The cost and the result of one stage. The field names are keys of the JSON file.

    Attributes:
        seconds: Wall-clock time.
        cpu_seconds: User and system time.
        peak_mib: Peak resident memory of the process tree.
        load: The machine's load average over the stage's last minute.
        wer: Word error rate in %, if the stage prints one.
    """

    seconds: float = 0.0
    cpu_seconds: float = 0.0
    peak_mib: float = 0.0
    load: float = 0.0
    wer: float | None = None


@dataclass
class Recorder:
    """Measures stages, and writes the measurements to a JSON file beside directory.

    Attributes:
        directory: Working directory of the commands.
        environment: Their environment variables.
        stages: The measurements so far, by stage name.
        selected_stages: If not empty, only these stages are measured.
        server: The process that does the work, if the commands only send it requests.
        inherited_descriptors: File descriptors that the commands need.
    """

    directory: Path
    environment: dict[str, str]
    stages: dict[str, Measurement] = field(default_factory=dict)
    selected_stages: Sequence[str] = ()
    server: psutil.Process | None = None
    inherited_descriptors: Sequence[int] = ()

    def run_stage(self, stage: str, *commands: Command) -> None:
        """Run commands in order, and record their total as one stage.

        Args:
            stage: Name of the stage.
            *commands: Argument lists. The last %WER line that they print gives the stage's error rate.

        Raises:
            InputError: If a command fails.
        """
        if self.selected_stages and stage not in self.selected_stages:
            return
        result = self.stages[stage] = Measurement()
        write_text(log_path := self.get_log_path(stage), "")
        for command in commands:
            self._run_command([str(word) for word in command], log_path, result)
        rates = re.findall(r"^%WER ([\d.]+)", log_path.read_text(errors="replace"), re.MULTILINE)
        result.wer = float(rates[-1]) if rates else None
        result.load = os.getloadavg()[0]
        rows = {name: asdict(value) for name, value in self.stages.items()}
        write_text(self.directory.with_suffix(".json"), json.dumps(rows, indent=1))
        print(f"{self.directory}: {stage} took {result.seconds:.1f} s", file=sys.stderr)

    def get_log_path(self, stage: str) -> Path:
        """Return the path of the file that receives the output of stage."""
        return self.directory / "log" / f"{stage}.log"

    def _get_server_cpu_seconds(self) -> float:
        return sum(self.server.cpu_times()[:4]) if self.server else 0.0

    def _run_command(self, arguments: list[str], log_path: Path, result: Measurement) -> None:
        finished, initial_server_seconds = threading.Event(), self._get_server_cpu_seconds()
        with log_path.open("ab") as output:
            start = time.perf_counter()
            process = subprocess.Popen(
                arguments,
                cwd=self.directory,
                env=self.environment,
                stdout=output,
                stderr=output,
                pass_fds=self.inherited_descriptors,
            )
            watcher = threading.Thread(target=_watch_memory, args=((self.server or process).pid, finished, result))
            watcher.start()
            try:
                _, status, usage = os.wait4(process.pid, 0)
                result.seconds += time.perf_counter() - start
            finally:
                finished.set()
                watcher.join()
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise InputError(f"{arguments[0]} failed. See {log_path}.")
        result.cpu_seconds += usage.ru_utime + usage.ru_stime + self._get_server_cpu_seconds() - initial_server_seconds
        result.peak_mib = max(result.peak_mib, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def _watch_memory(pid: int, finished: threading.Event, result: Measurement) -> None:
    """Sample the resident memory of a process and its descendants into result.peak_mib, until finished is set."""
    waits = chain([0.05], repeat(MEMORY_SAMPLE_SECONDS))  # a short stage needs a sample too
    while not finished.wait(next(waits)):
        total = 0
        with suppress(psutil.Error):
            root = psutil.Process(pid)
            for process in [root, *root.children(recursive=True)]:
                with suppress(psutil.Error):
                    total += process.memory_info().rss
        result.peak_mib = max(result.peak_mib, total / 2**20)


def read_measurements(path: Path) -> dict[str, Measurement]:
    """Return the measurements by stage name in a Recorder's JSON file, or none if path does not exist."""
    rows = json.loads(path.read_text()) if path.exists() else {}
    return {name: Measurement(**row) for name, row in rows.items()}


def reset_directory(directory: Path) -> Path:
    """Empty or create a directory that only the benchmark writes to.

    Args:
        directory: Must not exist, or must contain MARKER_FILE.

    Returns:
        directory.

    Raises:
        InputError: If directory exists and was not created by the benchmark.
    """
    if directory.exists():
        if not (directory / MARKER_FILE).exists():
            raise InputError(f"{directory} was not made by the benchmark. Name another work directory.")
        shutil.rmtree(directory)
    write_text(directory / MARKER_FILE, "")
    return directory


def build_command(line: str, *extra_arguments: object) -> list[object]:
    """Build the argument list of a command line, to be run with this Python.

    Args:
        line: A command line as the manual shows it, which is split at spaces.
        *extra_arguments: Appended without splitting.

    Returns:
        The argument list.
    """
    name, *words = line.split()
    programs: dict[str, list[object]] = {"python": [], "xenophone": ["-m", "xenophone.commands.main"]}
    program = [ROOT / name] if name.endswith(".sh") else [sys.executable, *programs.get(name, [ROOT / name])]
    return [*program, *words, *extra_arguments]


def call_in_subprocess(function: Callable[..., Any], *arguments: object) -> Any:
    """Return function(*arguments) from another process, since later commands inherit this process's peak memory."""
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply(function, arguments)


def compute_speech_seconds(data_directory: Path) -> float:
    """Return the total duration of the utterances in data_directory."""
    return sum(read_rate_and_duration(utterance.audio)[1] for utterance in read_data_dir(data_directory))


def format_markdown_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Return a Markdown section with title, and a table of header and rows."""
    return f"## {title}\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))
