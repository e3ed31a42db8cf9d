"""The command line of every step: options, then inputs, then outputs."""

import argparse
import dataclasses
import gc
import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from xenophone.commands import arguments
from xenophone.commands.console import configure_logging, exit_on_user_errors
from xenophone.files.assignments import format_setting_value
from xenophone.files.errors import InputError, format_located_message
from xenophone.files.paths import expand_wildcards
from xenophone.rebuild.build import StepBuild
from xenophone.rebuild.call_log import append_to_call_log
from xenophone.rebuild.shared import guard_shared_directory

logger = logging.getLogger(__name__)

EntryLister = Callable[[argparse.Namespace], Iterable[str]]

# Inputs of these names are models, and so accept the name world.
MODEL_INPUTS = ("model", "models", "source", "--model", "--features-of", "--teacher")

# Shards already run in parallel, so BLAS gets one thread. It reads these variables when numpy is first imported.
# After that they must not be set: they would have no effect, and the worker pool relies on their values.
if "numpy" not in sys.modules:
    for _library in ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "VECLIB_MAXIMUM"):
        os.environ[f"{_library}_THREADS"] = "1"


class Step:
    """The command line of a step script, with its options, inputs and outputs.

    Declare them with the methods below, then do the work inside `with step.run() as args:`. The work is skipped if the
    outputs are up to date. Every step also gets --nj, --cluster and --force.
    """

    def __init__(self, doc: str | None, program: str | None = None) -> None:
        """Create a command line with no arguments yet.

        Args:
            doc: The help text, usually the script's `__doc__`.
            program: The program name in usage and error messages; by default, the script's file name.
        """
        self.parser = arguments.CommandParser(doc, program)
        self.name = program.replace(" ", "_") if program else Path(sys.argv[0]).stem
        self._script = "" if program else os.path.realpath(sys.argv[0])  # two recipes may have scripts of one name
        self._settings: dict[str, tuple[Any, dict[str, str]]] = {}
        self._options: list[str] = []
        self._inputs: list[str] = []
        self._outputs: list[str] = []
        self._shared_output = ""
        self._directory: tuple[str, EntryLister, EntryLister] | None = None

    def option(
        self, name: str, default: Any, help: str, choices: Sequence[Any] = (), minimum: float | None = None
    ) -> None:
        """Declare an option that takes a value.

        Args:
            name: The flag, such as "--beam". A name without leading dashes is positional.
            default: The default value, which also determines the type.
            help: The description for --help.
            choices: The allowed values; empty allows any.
            minimum: The smallest allowed number, or None.
        """
        self._options.append(self._add_value(name, default, help, choices, minimum))

    def switch(self, name: str, help: str) -> None:
        """Declare a boolean flag that takes no value.

        Args:
            name: The flag, such as "--json".
            help: The description for --help.
        """
        self._options.append(self.parser.add_argument(name, action="store_true", help=help).dest)

    def settings(self, name: str, kind: Any, without: Sequence[str] = (), prefix: str = "") -> None:
        """Declare one flag for each `option` field of a settings dataclass.

        Args:
            name: The attribute of the parsed arguments that receives the dataclass instance.
            kind: The dataclass, or an instance whose values are the defaults.
            without: The names of fields that get no flag.
            prefix: Text to put before each field's name in its flag.
        """
        defaults = kind() if isinstance(kind, type) else kind
        destinations = {}
        for field in dataclasses.fields(defaults):
            if "help" in field.metadata and field.name not in without:
                flag = f"--{prefix}{field.name}".replace("_", "-")
                self.option(flag, getattr(defaults, field.name), **field.metadata)
                destinations[field.name] = self._options[-1]
        self._settings[name] = defaults, destinations

    def input(self, name: str, help: str, many: bool = False) -> None:
        """Declare an input path, whose content determines whether the outputs are up to date.

        Args:
            name: A flag for an optional input, or a name without leading dashes for a positional one.
            help: The description for --help.
            many: Accept a list of paths. A flag is then repeated for each path.
        """
        self._inputs.append(self._add_path(name, help, many, name in MODEL_INPUTS))

    def output(self, name: str, help: str) -> None:
        """Declare a file or directory that the step writes.

        Args:
            name: A flag or a positional name. The name of a declared input makes that input an output too.
            help: The description for --help.
        """
        if name in self._inputs:
            self._outputs.append(name)
        else:
            self._outputs.append(self._add_path(name, help, False))

    def shared_output(self, name: str, help: str) -> None:
        """Declare an output directory that several runs add to and that users edit.

        The work is never skipped, and nothing is deleted automatically. Within `run`, `self.shared.assign_name` gives
        each recording a file name that no other recording has, and `self.shared.remove_stale(name)` deletes a file
        unless the user has edited it.

        Args:
            name: A flag or a positional name.
            help: The description for --help.
        """
        self._shared_output = self._add_path(name, help, False)

    def folder(
        self, name: str, help: str, reads: EntryLister = lambda _: (), writes: EntryLister = lambda _: ()
    ) -> None:
        """Declare a directory of which some entries are inputs and others are outputs.

        Args:
            name: A flag or a positional name.
            help: The description for --help.
            reads: Maps the parsed arguments to the relative paths that are inputs if they exist.
            writes: Maps the parsed arguments to the relative paths that are outputs. The first must always be written.
        """
        self._directory = self._add_path(name, help, False), reads, writes

    def resolve(self, args: argparse.Namespace) -> None:
        """Convert names to paths before the inputs are checked. This is a hook for subclasses, and does nothing here.

        Args:
            args: The parsed arguments, to be modified in place.
        """

    def paths(self, args: argparse.Namespace) -> tuple[list[Path], list[Path]]:
        """List the step's input and output paths.

        Args:
            args: The parsed arguments.

        Returns:
            The input paths and the output paths.

        Raises:
            InputError: If the directory declared with `folder` has inputs and does not exist.
        """
        inputs, outputs = _get_paths(args, self._inputs), _get_paths(args, self._outputs)
        if self._directory:
            name, reads, writes = self._directory
            if reads(args) and not getattr(args, name).is_dir():
                raise InputError(
                    format_located_message(getattr(args, name), None, "No such directory. Check the path.")
                )
            inputs += filter(Path.exists, (getattr(args, name) / entry for entry in reads(args)))
            outputs += (getattr(args, name) / entry for entry in writes(args))
        return inputs, outputs

    @contextmanager
    def run(self, words: Sequence[str] | None = None) -> Iterator[argparse.Namespace]:
        """Parse the command line, and run the body of the `with` block unless the outputs are up to date.

        Args:
            words: The command-line arguments; by default, `sys.argv[1:]`.

        Yields:
            The parsed arguments.

        Raises:
            SystemExit: With status 0 if the outputs are up to date, or with a message on an error that the user can
                fix, such as an InputError in the block.
        """
        configure_logging()
        with exit_on_user_errors(self.parser.prog), ExitStack() as stack:
            args = self._parse_arguments(sys.argv[1:] if words is None else words)
            self.resolve(args)
            for path in _get_paths(args, self._inputs):
                if not path.exists():
                    raise InputError(format_located_message(path, None, "No such file or directory. Check the path."))
            if args.cluster != "local":  # workers start in other directories
                for name in [*self._inputs, *self._outputs, *(self._directory or ())[:1]]:
                    if paths := [path.absolute() for path in _get_paths(args, [name])]:
                        setattr(args, name, paths if isinstance(getattr(args, name), list) else paths[0])
            inputs, outputs = self.paths(args)
            recipe_pid = os.environ.get("XENOPHONE_RECIPE_PID")
            if outputs:
                build = self._create_build(args, inputs, outputs)
                if not args.force:
                    append_to_call_log(build)
                self._exit_if_up_to_date(build, args)
                stack.enter_context(build.acquire_outputs())
                self._exit_if_up_to_date(build, args)  # the run that held the lock may have built the outputs
                # A recipe's work directory follows from its settings, and a copy would appear in its reports.
                stack.enter_context(build.record_run(args.cluster != "local", make_backups=not recipe_pid))
            if self._shared_output and (shared_directory := getattr(args, self._shared_output)):
                self.shared = stack.enter_context(guard_shared_directory(shared_directory, self.name, inputs))
            from xenophone.parallel.pool import configure

            configure(args.nj, args.cluster)
            if recipe_pid:
                threading.Thread(target=_exit_with_process, args=(int(recipe_pid),), daemon=True).start()
            yield args
            if outputs:
                _validate_edited_models(build)
        gc.freeze()  # Collecting numba's objects at exit takes longer than many steps.

    def _create_build(self, args: argparse.Namespace, inputs: list[Path], outputs: list[Path]) -> StepBuild:
        options = [(name, getattr(args, name)) for name in self._options]
        path_counts = [(name, len(_get_paths(args, [name]))) for name in self._inputs + self._outputs]
        return StepBuild(
            self.name,
            repr((options, path_counts, self._script)),
            inputs,
            outputs,
            bool({*self._inputs} & {*self._outputs}),
        )

    def _exit_if_up_to_date(self, build: StepBuild, args: argparse.Namespace) -> None:
        if not args.force and build.is_up_to_date():
            with suppress(InputError):  # running again merges the edits into a consistent model
                _validate_edited_models(build)
                logger.info("%s: %s is up to date.", self.parser.prog, build.declared_paths[1][0])
                sys.exit(0)

    def _parse_arguments(self, argv: Sequence[str]) -> argparse.Namespace:
        job_count, cluster = os.environ.get("XENOPHONE_NJ", "0"), os.environ.get("XENOPHONE_CLUSTER", "local")
        self._add_value("--nj", 0, "the number of parallel jobs; 0 uses every core", (), 0)
        self._add_value("--cluster", "local", "local, a Dask scheduler's address, or a cluster file", (), None)
        self.parser.set_defaults(nj=job_count, cluster=cluster)
        self.parser.add_argument("--force", action="store_true", help="rebuild even what is up to date")
        args = self.parser.parse_arguments(argv)
        for name, value in vars(args).items():
            if name in self._inputs and isinstance(value, list):
                setattr(
                    args,
                    name,
                    [Path(file) for path in _get_paths(args, [name]) for file in expand_wildcards(str(path))],
                )
        for name, (defaults, destinations) in self._settings.items():
            values = {field: getattr(args, destination) for field, destination in destinations.items()}
            setattr(args, name, dataclasses.replace(defaults, **values))
        return args

    def _add_value(self, name: str, default: Any, help: str, choices: Sequence[Any], minimum: float | None) -> str:
        """Add a typed argument to the parser, and return its attribute name."""
        notes = [f"one of: {format_setting_value(choices)}"] if choices else []
        keywords: dict[str, Any] = {}
        if name.startswith("-"):
            notes.append(f"default: {format_setting_value(default) or 'none'}")
            metavars = {bool: "true|false", int: "N", float: "X"}
            keywords = {"default": default, "metavar": metavars.get(type(default))}
        help_text = f"{help} ({'; '.join(notes)})" if notes else help
        parse_text = arguments.build_value_parser(default, choices, minimum)
        return self.parser.add_argument(name, type=parse_text, help=help_text.replace("%", "%%"), **keywords).dest

    def _add_path(self, name: str, help: str, many: bool, is_model: bool = False) -> str:
        """Add a path argument to the parser, and return its attribute name."""
        keywords: dict[str, Any]
        if name.startswith("-"):
            keywords = {"type": arguments.parse_optional_path, "metavar": "PATH"}
            keywords |= {"action": "append", "default": []} if many else {"action": arguments.SinglePathAction}
        else:
            keywords = {"type": arguments.parse_path, "metavar": name.upper(), "nargs": "+" if many else None}
        if is_model:
            keywords["type"] = arguments.build_model_path_parser(keywords["type"])
            help = f"{help}; world names the pretrained model"
        return self.parser.add_argument(name, help=help.replace("%", "%%"), **keywords).dest


def _validate_edited_models(build: StepBuild) -> None:
    """Raise InputError if an output is a model that has a file edited by the user and does not load."""
    for directory in build.declared_paths[1] if build.outputs.edited_files else ():
        if (directory / "acoustic.npz").is_file():
            from xenophone.acoustic.model_directory import Model

            Model.load(directory)


def _exit_with_process(pid: int) -> None:
    """Exit as soon as the process `pid` has ended, so that a step does not outlive its killed recipe."""
    with suppress(ProcessLookupError):
        while True:
            os.kill(pid, 0)
            time.sleep(0.2)
    os._exit(1)


def _get_paths(args: argparse.Namespace, names: Sequence[str]) -> list[Path]:
    values = [getattr(args, name) for name in names]
    return [path for value in values for path in (value if isinstance(value, list) else [value]) if path]
