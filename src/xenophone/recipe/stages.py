"""Runs a recipe's stages in bash, in a locked work directory, with a log for each."""

import logging
import os
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, chdir
from pathlib import Path
from typing import Any, NamedTuple

from xenophone.files.atomic import write_bytes, write_lines
from xenophone.files.errors import InputError
from xenophone.files.overlap import is_path_within
from xenophone.files.resources import ROOT
from xenophone.files.text import read_lines
from xenophone.parallel.batch import KEYS_VARIABLE, is_scheduler_address, start_batch_cluster
from xenophone.parallel.progress import TERMINAL_VARIABLE
from xenophone.rebuild.call_log import CALL_LOG_VARIABLE, StageRecord
from xenophone.rebuild.contents import list_visible_files
from xenophone.rebuild.dependencies import list_conf_files
from xenophone.rebuild.digests import DigestCache, compute_stat_signature, compute_text_digest
from xenophone.rebuild.record import RECORD_DIRECTORY_NAME
from xenophone.recipe.settings import EXECUTION_SETTINGS, PATH_LIST_TYPES, RecipeSettings, SettingValues
from xenophone.recipe.warm import start_fork_server

LOCK_TIMEOUT_SECONDS = 1.5  # long enough for a killed run to end
WORK_SUBDIRECTORIES = ("data", "exp", "lang", "log")
SCRIPT_DIRECTORIES = ("steps", "utils", "local")

logger = logging.getLogger(__name__)


class Stage(NamedTuple):
    """One script in a recipe's stages/ directory, with the number from its file name and its title."""

    number: int
    script: Path
    title: str


def list_stages(recipe_directory: Path) -> list[Stage]:
    """List a recipe's stages.

    Args:
        recipe_directory: The recipe.

    Returns:
        The stages in order of number. A stage's title is its first line of comment.
    """
    stages = []
    for script in (recipe_directory / "stages").glob("[0-9]*_*.sh"):
        comments = (line[2:] for _, line in read_lines(script) if line[:2] == "# " and "shellcheck" not in line)
        if (number := script.name.partition("_")[0]).isdecimal():
            stages.append(Stage(int(number), script, next(comments, script.stem)))
    return sorted(stages)


def run_stages(recipe_directory: Path, settings: RecipeSettings, rerun_command: str) -> None:
    """Run the stages from the setting stage to stop_stage, skipping those that are up to date.

    Args:
        recipe_directory: The recipe.
        settings: Its settings, with confs and flags applied.
        rerun_command: The shell command that repeats this run. Stages get it as $command, for the report.

    Raises:
        InputError: If a setting is invalid, the work directory is locked or overlaps an input, or a stage fails.
    """
    values = settings.resolve_values() | {"command": rerun_command}
    first_number = _parse_integer_setting(values, "stage", 0)
    last_number = _parse_integer_setting(values, "stop_stage", sys.maxsize)
    stages = [stage for stage in list_stages(recipe_directory) if first_number <= stage.number <= last_number]
    if not stages:
        raise InputError("no stage lies between --stage and --stop-stage. --help lists the stages.")
    if not values["work"]:
        raise InputError("the setting work is empty. Name a directory with --work.")
    work_directory = Path(str(values["work"]))
    _validate_work_directory(work_directory, settings)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack:
        _lock_work_directory(work_directory, stack)
        stack.enter_context(chdir(recipe_directory))
        stage_key, check_cache, runner = _compute_stage_key(recipe_directory, settings, values), dict[Any, Any](), None
        for stage in stages:
            logger.info("== Stage %d: %s", stage.number, stage.title)
            if not runner and StageRecord.load(_get_record_path(work_directory, stage)).is_up_to_date(
                stage_key, check_cache
            ):
                logger.info("Stage %d is up to date.", stage.number)
                continue
            runner = runner or _StageRunner(
                recipe_directory, work_directory, values, settings.declared["cluster"].base_directory, stack
            )
            runner.run_stage(stage, stage_key)
    logger.info("Finished in %s", work_directory)


class _StageRunner:
    """The resources for running stages: the settings as a shell script, the fork server, and the cluster's jobs."""

    def __init__(
        self,
        recipe_directory: Path,
        work_directory: Path,
        values: SettingValues,
        cluster_directory: Path,
        stack: ExitStack,
    ) -> None:
        self.recipe_directory, self.work_directory = recipe_directory, work_directory
        self.preamble_path = work_directory / RECORD_DIRECTORY_NAME / "settings.sh"
        self.call_log_path = work_directory / RECORD_DIRECTORY_NAME / "trail"
        self.environment = os.environ | {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)]),
            "PYTHONUTF8": "1",
            "XENOPHONE_CALL": str(Path(__file__).with_name("call.py")),
            "XENOPHONE_NJ": str(_parse_integer_setting(values, "nj", 0)),
            "XENOPHONE_PYTHON": sys.executable,
            "XENOPHONE_RECIPE_PID": str(os.getpid()),
            TERMINAL_VARIABLE: os.ttyname(2) if os.isatty(2) else "",
            CALL_LOG_VARIABLE: str(self.call_log_path),
        }
        cluster = str(values["cluster"]) or "local"
        if (cluster_directory / cluster).is_file():
            cluster = str(cluster_directory / cluster)
        if cluster != "local" and not is_scheduler_address(cluster):
            cluster, self.environment[KEYS_VARIABLE] = stack.enter_context(
                start_batch_cluster(cluster, work_directory / "log")
            )
        self.environment["XENOPHONE_CLUSTER"] = cluster
        self.inherited_descriptors = stack.enter_context(start_fork_server(self.environment))
        write_bytes(
            self.preamble_path,
            os.fsencode("".join(_iter_preamble_lines(recipe_directory, work_directory, values | {"cluster": cluster}))),
        )

    def run_stage(self, stage: Stage, stage_key: str) -> None:
        """Run a stage and record its step calls under `stage_key`. Raise InputError if it fails."""
        self._write_superseded_outputs()
        self.call_log_path.write_bytes(b"")
        log_path = self.work_directory / "log" / f"{stage.script.stem}.log"
        record_path = _get_record_path(self.work_directory, stage)
        status = 1
        try:
            status = self._run_logged_command(
                ["bash", ROOT / "utils/stage.sh", self.preamble_path, stage.script], log_path
            )
        finally:
            StageRecord.load(record_path).update(record_path, self.call_log_path, "" if status else stage_key)
        if status:
            raise InputError(f"stage {stage.number} failed. Its log is {log_path}. Repeat the command to resume.")

    def _write_superseded_outputs(self) -> None:
        """List the outputs of earlier settings that no stage makes now. They are not deleted, but not reported."""
        records = [
            StageRecord.load(_get_record_path(self.work_directory, stage))
            for stage in list_stages(self.recipe_directory)
        ]
        superseded_paths = {path for record in records for path in record.cumulative_outputs}.difference(
            *(r.outputs for r in records)
        )
        write_lines(
            self.work_directory / "log/superseded.txt",
            sorted(os.path.relpath(p, self.work_directory.resolve()) for p in superseded_paths),
        )

    def _run_logged_command(self, command: Sequence[str | Path], log_path: Path) -> int:
        """Run a command and return its status. All output goes to the log, and all but echoed commands to stderr."""
        clear_bar = b"\r\x1b[K" if self.environment[TERMINAL_VARIABLE] else b""
        with log_path.open("ab", buffering=0) as file:
            file.write(time.strftime("# %Y-%m-%d %H:%M:%S\n").encode())
            process = subprocess.Popen(
                command,
                env=self.environment,
                pass_fds=self.inherited_descriptors,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
            try:
                for line in process.stdout or ():
                    if not line.startswith(b"+ "):
                        sys.stderr.buffer.write(clear_bar + line)
                        sys.stderr.flush()
                    file.write(line)
                return process.wait()
            finally:
                process.kill()


def _parse_integer_setting(values: SettingValues, name: str, default: int) -> int:
    text = str(values[name])
    if text and not text.isdecimal():
        raise InputError(f"{name} must be a whole number, not {text}.")
    return int(text) if text else default


def _get_record_path(work_directory: Path, stage: Stage) -> Path:
    return work_directory / RECORD_DIRECTORY_NAME / "stages" / f"{stage.script.stem}.json"


def _validate_work_directory(work_directory: Path, settings: RecipeSettings) -> None:
    """Raise InputError if the run would write inside an input, or an input lies where the run writes."""
    for name, path in settings.iter_paths():
        if settings.declared[name].value_type in PATH_LIST_TYPES and is_path_within(work_directory, path):
            raise InputError(f"the work directory is inside {path}, which {name} names. Give another with --work.")
        for directory in (work_directory / subdirectory for subdirectory in WORK_SUBDIRECTORIES):
            if path.exists() and is_path_within(path, directory):
                raise InputError(f"the run writes to {directory}, but {name} names {path}. Give another --work.")


def _lock_work_directory(work_directory: Path, stack: ExitStack) -> None:
    """Lock the work directory until `stack` closes. The lock is released if the process dies, so is never stale."""
    from filelock import FileLock, Timeout

    try:
        stack.enter_context(FileLock(work_directory / RECORD_DIRECTORY_NAME / "lock", LOCK_TIMEOUT_SECONDS))
    except Timeout:
        raise InputError(f"another run is using {work_directory}. Wait for it, or give --work.") from None
    except OSError as error:
        raise InputError(
            f"cannot write in {work_directory}: {error.strerror}. Name another directory with --work."
        ) from None


def _compute_stage_key(recipe_directory: Path, settings: RecipeSettings, values: SettingValues) -> str:
    """Digest everything that a stage's shell can depend on. A directory's signature changes when a file is added."""
    recipe_files = [
        file
        for directory in ("conf", "stages", *SCRIPT_DIRECTORIES)
        for file, _ in list_visible_files(str(recipe_directory / directory))
    ]
    script_digests = DigestCache().get_combined_digest(
        [*recipe_files, *list_conf_files(), str(ROOT / "utils/stage.sh")]
    )
    path_signatures = [
        path.is_dir() and path.stat().st_mtime_ns or compute_stat_signature(str(path))
        for _, path in settings.iter_paths()
    ]
    return compute_text_digest(
        repr((script_digests, path_signatures, [item for item in values.items() if item[0] not in EXECUTION_SETTINGS]))
    )


def _iter_preamble_lines(recipe_directory: Path, work_directory: Path, values: SettingValues) -> Iterator[str]:
    """Yield each setting as a shell variable and each script as a function. A recipe's scripts take precedence."""
    directories = {"recipe": recipe_directory, "root": ROOT} | {
        name: work_directory / name for name in WORK_SUBDIRECTORIES
    }
    for name, value in (values | {name: str(directory) for name, directory in directories.items()}).items():
        text = shlex.quote(value) if isinstance(value, str) else f"({shlex.join(value)})"
        yield f"{name.replace('*', '_default')}={text}\n"
    main_script = Path(__file__).parent.parent / "commands/main.py"
    yield f'xenophone() {{ run_step xenophone {shlex.quote(str(main_script))} "$@"; }}\n'
    for base_directory in (ROOT, recipe_directory):
        for script in sorted(base_directory.glob("*/[!_]*.py")):
            name = f"{script.parent.name}/{script.name}"
            if script.parent.name in SCRIPT_DIRECTORIES and shlex.quote(name) == name:
                yield f'{name}() {{ run_step {name} {shlex.quote(str(script))} "$@"; }}\n'
