"""The log of the steps that a stage called, so that a rerun can check them all without starting any.

While a stage runs, its shell appends a line to the call log for each step that it starts and for each other command. A
step that has outputs appends a second line. If the lines pair up, the steps' records cover all that the stage did.
"""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from xenophone.files.atomic import write_text
from xenophone.rebuild.build import StepBuild

CALL_LOG_VARIABLE = "XENOPHONE_TRAIL"


def append_to_call_log(build: StepBuild) -> None:
    """Append a step's call to the call log, if a recipe has set CALL_LOG_VARIABLE.

    Args:
        build: The step's call.
    """
    if call_log_path := os.environ.get(CALL_LOG_VARIABLE):
        with open(call_log_path, "a", encoding="ascii") as file:
            file.write(f"{json.dumps(build.call)}\n")  # one write, since steps may run concurrently


@dataclass
class StageRecord:
    """The stored record of a stage's last run."""

    key: str = ""  # digest of the settings and scripts; empty if the stage must always run
    calls: list[Any] = field(default_factory=list)  # the StepBuild.call of each step
    cumulative_outputs: list[str] = field(default_factory=list)  # the outputs of this run and of earlier ones

    @classmethod
    def load(cls, path: Path) -> StageRecord:
        """Load a record.

        Args:
            path: The record file.

        Returns:
            The record, which is empty if path is unreadable or invalid.
        """
        with suppress(OSError, ValueError, TypeError):
            values = {**json.loads(path.read_bytes())}
            return cls(cumulative_outputs=values.pop("made", []), **values)
        return cls()

    @property
    def outputs(self) -> set[str]:
        """The output paths of the steps of the last run."""
        return {output for call in self.calls for output in call["outputs"]}

    def is_up_to_date(self, key: str, stat_cache: dict[Any, Any]) -> bool:
        """Return whether the stage's key is unchanged and every step that it called is up to date.

        Args:
            key: The current digest of the settings and scripts.
            stat_cache: File information from earlier checks, which is valid until a stage runs.
        """
        return key == self.key and all(StepBuild(**call, stat_cache=stat_cache).is_up_to_date() for call in self.calls)

    def update(self, path: Path, call_log_path: Path, key: str) -> None:
        """Update the record from the call log of a finished run, and save it.

        Args:
            path: The record file.
            call_log_path: The call log.
            key: The digest of the settings and scripts. It is stored only if the stage ran nothing but steps with
                outputs.
        """
        lines = call_log_path.read_text("ascii").splitlines()
        self.calls = [json.loads(line) for line in lines if line.endswith("}")]
        self.key = key if lines.count("step") == len(self.calls) == len(lines) / 2 else ""
        self.cumulative_outputs = sorted({*self.cumulative_outputs, *self.outputs})
        write_text(path, json.dumps({"key": self.key, "calls": self.calls, "made": self.cumulative_outputs}))
