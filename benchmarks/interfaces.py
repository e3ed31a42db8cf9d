#!/usr/bin/env python3
"""Time every feature through every interface, on one second, on many short files and on one long recording.

Times are of whole processes, from recordings to results, so a step's include preparing the data directory. A dash marks
an interface without the feature. Cells that would take minutes get a fraction of the input, which they state. Cells in
WORK are not measured again. Training ends at triphones, or after 20 updates of a head. The recipes that take
world also run their mixtures. It fails if ten times the input takes over eleven times as long.

CORPORA holds heidelberg-digits, kerstin, and commonvoice with de and nl.

Example: benchmarks/interfaces.py --features transcribe,align --models world ~/corpora bench
"""

import os
import shutil
import sys
from argparse import Namespace
from itertools import product
from pathlib import Path
from typing import NamedTuple

from interface_inputs import write_long_recording, write_short_recordings
from measure import (
    MARKER_FILE,
    Command,
    Recorder,
    build_command,
    call_in_subprocess,
    format_markdown_table,
    read_measurements,
    reset_directory,
)

from xenophone.commands.step import Step
from xenophone.corpora.datadir import read_data_dir
from xenophone.files.atomic import write_lines, write_text
from xenophone.files.errors import InputError
from xenophone.parallel.pool import get_job_count

FEATURES = ("transcribe", "align", "port", "search", "stream", "train")
MODELS = ("mixtures", "world")
INTERFACES = ("recipe", "step", "command", "library")
INPUTS = ("second", "files", "long")
MAX_GROWTH_FACTOR = 11  # in time, for ten times the input

# Everything runs in WORK, where `in` leads to the cell's input and `out` is emptied before it.
RECIPE = "egs/monolingual/run.sh --language {0} --rate 16000 --systems sat --train data/{0} --work {0} --lm lm.arpa"
PREPARE, MFCC = "local/prepare_corpus.py --language de in/corpus out/data", "steps/make_mfcc.py out/data"
LANG = "utils/prepare_lang.py --language de --data out/data out/lang"
STUDY = "egs/speechdat/run.sh --work out/study --sources nl --targets de --train-nl data/nl --train-de in/corpus"
FEW_UPDATES = "--updates 20 --batch-frames 768"
TRANSCRIBE_ARGUMENTS = {"mixtures": "de/exp/sat", "world": "--language de --lm lm.arpa world"}
MODEL_ARGUMENTS = {"mixtures": "de/exp/sat", "world": "--language de world"}
SOURCE_MODELS = {"mixtures": "nl/exp/sat", "world": "world"}
LIBRARY_START = """import pathlib, soundfile, xenophone
model, files = xenophone.load({!r}), sorted(pathlib.Path("in/untimed").rglob("*.wav"))
"""
LIBRARY = {
    "transcribe": "{decoding}.transcribe_each(files)",
    "align": "{pronouncing}.align_each((file, file.with_suffix('.txt').read_text('utf-8')) for file in files)",
    "port": "model.port('de', data='in/corpus').save('out/ported')",
    "search": "{pronouncing}.search('words.txt', files)",
    "stream": """stream = {decoding}.stream(16000)
for file in files:
    for chunk in soundfile.blocks(file, 1600, dtype="float32"): stream.feed(chunk)
    stream.close()""",
}


class BenchmarkCase(NamedTuple):
    """One cell of the table: a value from each of FEATURES, MODELS, INTERFACES and INPUTS."""

    feature: str
    model: str
    interface: str
    input: str

    @property
    def input_fraction(self) -> float:
        """The fraction of the input that is used, so that the table takes at most a quarter of an hour."""
        return min(1, self._file_fraction * (3 if self.input == "long" else 1))

    @property
    def _file_fraction(self) -> float:
        if self.model == "world" and self.feature != "align":  # which needs no encoder
            uses_all_files = (self.feature, self.interface) == ("transcribe", "command")
            return 1 if uses_all_files else 0.01 if self.feature in ("port", "train", "stream") else 0.05
        if self.feature == "stream" or (self.feature, self.interface) == ("port", "recipe"):
            return 0.05
        return 0.2 if self.feature == "port" or self.interface in ("recipe", "library") else 1

    def build_commands(self) -> list[Command]:
        """Return the commands to measure, or none if the interface does not offer the feature for this input."""
        feature, model, interface, _ = self
        if self.input == "second" and (feature == "train" or (feature, interface) == ("port", "recipe")):
            return []  # nothing can be trained on it
        if interface == "library":
            return [build_command("python -c", build_library_program(feature, model))] if feature in LIBRARY else []
        if (feature, interface) == ("stream", "command"):
            piped = ["sh", "-c", 'cat in/corpus/*.wav in/corpus/*/*.wav 2>/dev/null | "$@"', "sh"]
            return (
                []
                if self.input == "files"
                else [piped + build_command(f"xenophone transcribe {TRANSCRIBE_ARGUMENTS[model]} -")]
            )
        return [build_command(line) for line in build_command_lines(model).get((feature, interface), ())]


def build_library_program(feature: str, model: str) -> str:
    """Return the Python program that runs feature on model through the library."""
    pronouncing_expression = "model.speaking('de')" if model == "world" else "model"
    decoding_expression = pronouncing_expression + ".listening_for(lm='lm.arpa')" * (model == "world")
    preamble = LIBRARY_START.format((SOURCE_MODELS if feature == "port" else MODEL_ARGUMENTS)[model].split()[-1])
    return preamble + LIBRARY[feature].format(pronouncing=pronouncing_expression, decoding=decoding_expression)


def build_command_lines(model: str) -> dict[tuple[str, str], list[str]]:
    """Return the command lines for model, by feature and interface."""
    pretrained_flag = " --ready world" * (model == "world")
    shared = {
        ("transcribe", "recipe"): [f"{RECIPE.format('de')} --test in/corpus{pretrained_flag}"],
        ("transcribe", "step"): [PREPARE, f"steps/decode.py {TRANSCRIBE_ARGUMENTS[model]} out/data out/decode"],
        ("transcribe", "command"): [f"xenophone transcribe {TRANSCRIBE_ARGUMENTS[model]} in/untimed"],
        ("align", "command"): [f"xenophone align {MODEL_ARGUMENTS[model]} in/untimed out/aligned"],
        ("port", "recipe"): [f"{STUDY} --multilingual false --transcribed-minutes 1000{pretrained_flag}"],
        ("port", "command"): [f"xenophone port --language de --data in/corpus {SOURCE_MODELS[model]} out/ported"],
        ("search", "command"): [f"xenophone search --words words.txt {MODEL_ARGUMENTS[model]} in/untimed"],
    }
    if model == "world":
        return shared | {
            ("align", "step"): [PREPARE, LANG, "steps/align.py --lang out/lang world out/data out/ali"],
            ("port", "step"): [
                PREPARE,
                "xenophone port --language de --words words.txt world out/ported",
                "steps/adapt_ported.py out/ported out/data out/adapted",
            ],
            ("train", "recipe"): [
                "egs/world/run.sh --work out/world --stop-stage 3 --train de --test de --corpus-de in/corpus "
                f"--copies-de 0 --encoder openai/whisper-small --layers 8 {FEW_UPDATES}"
            ],
            ("train", "step"): [
                PREPARE,
                LANG,
                "steps/encode.py out/data out/encoded",
                f"steps/train_head.py {FEW_UPDATES} --data out/data --lang out/lang --encoded out/encoded out/head",
            ],
        }
    return shared | {
        ("align", "step"): [PREPARE, "steps/align.py de/exp/sat out/data out/ali"],
        ("port", "step"): [
            PREPARE,
            LANG,
            "steps/map_phones.py nl/exp/sat out/lang out/map.tsv",
            "steps/port_model.py nl/exp/sat out/lang out/map.tsv out/ported",
            "steps/adapt_ported.py out/ported out/data out/adapted",
        ],
        ("train", "recipe"): [
            "egs/monolingual/run.sh --work out/recipe --stop-stage 4 --systems tri --language de --train in/corpus"
        ],
        ("train", "step"): [
            PREPARE,
            LANG,
            MFCC,
            "steps/train_mono.py out/data out/lang out/mono",
            "steps/align.py out/mono out/data out/ali",
            "steps/train_tri.py out/data out/lang out/ali out/tri",
        ],
    }


class InterfaceBenchmark:
    """Measures the cells of the table, and reuses the measurements stored in the work directory."""

    def __init__(self, args: Namespace) -> None:
        """Open or create the work directory that args names."""
        self.args, self.work_directory = args, args.work.absolute()
        if not (self.work_directory / MARKER_FILE).exists():
            reset_directory(self.work_directory)
        environment = os.environ | {
            "XENOPHONE_NJ": str(get_job_count()),
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",  # so that recipes use this Python
        }
        self.recorder = Recorder(
            self.work_directory, environment, read_measurements(self.work_directory.with_suffix(".json"))
        )
        self.failures: list[str] = []

    def prepare_models(self) -> None:
        """Build the two mixture models, an n-gram of all the inputs' text, and twenty words to search for."""
        sets = {"digits": "heidelberg-de", "sentences": "kerstin", "de": "commonvoice/de", "nl": "commonvoice/nl"}
        read = "local/prepare_corpus.py --language {} {} data/{} --corpora"
        corpora = self.args.corpora.absolute()
        self.recorder.run_stage(
            "prepare",
            *(build_command(read.format("nl" if n == "nl" else "de", path, n), corpora) for n, path in sets.items()),
            build_command("utils/combine_data.py data/digits data/sentences data/both"),
            build_command("steps/train_lm.py --order 2 data/both lm.arpa"),
            *(
                build_command(f"{RECIPE.format(a)} --test data/{b} --stop-stage 4")
                for a, b in (("de", "nl"), ("nl", "de"))
            ),
        )
        digits, sentences = (
            dict.fromkeys(word for u in read_data_dir(self.work_directory / "data" / name) for word in u.words or ())
            for name in ("digits", "sentences")
        )
        write_lines(self.work_directory / "words.txt", [*digits, *[word for word in sentences if len(word) > 7][:10]])

    def compute_input_size(self, cell: BenchmarkCase, scale: float = 1) -> float:
        """Return scale times the input size of cell, in files or, for the long recording, in minutes."""
        fraction = scale if self.args.whole else scale * cell.input_fraction
        if cell.input == "long":
            return max(0.09, round(self.args.minutes * fraction, 3))  # a few sentences
        return 1 if cell.input == "second" else max(2, round(self.args.files * fraction))

    def prepare_input(self, cell: BenchmarkCase, size: float) -> None:
        """Link `in` to the input of cell at size, generating it if necessary, and delete earlier outputs."""
        if not (directory := self.work_directory / "inputs" / f"{cell.input}-{size:g}").joinpath("untimed").exists():
            write, name = (
                (write_long_recording, "sentences") if cell.input == "long" else (write_short_recordings, "digits")
            )
            call_in_subprocess(write, directory, read_data_dir(self.work_directory / "data" / name), size)
        (self.work_directory / "in").unlink(missing_ok=True)
        (self.work_directory / "in").symlink_to(directory)
        for output_name in ("out", "de/data/test", "de/exp/sat/decode_test", "de/exp/world"):
            shutil.rmtree(self.work_directory / output_name, ignore_errors=True)

    def measure_seconds(self, cell: BenchmarkCase, scale: float = 1) -> float | None:
        """Return the wall-clock time of cell at scale times its input, or None if it fails."""
        size, stages = self.compute_input_size(cell, scale), self.recorder.stages
        if (name := f"{' '.join(cell)} {size:g}") not in stages and name not in self.failures:
            try:
                for _ in range(1 + (cell.input == "second")):  # the first compiles what the feature needs
                    self.prepare_input(cell, size)
                    self.recorder.run_stage(name, *cell.build_commands())
            except InputError as error:
                print(error, file=sys.stderr)
                self.failures.append(name)
                stages.pop(name, None)
        return stages[name].seconds if name in stages else None

    def measure_cell(self, cell: BenchmarkCase) -> str:
        """Return the text of cell: its seconds, with the input size if that was reduced."""
        if not cell.build_commands():
            return "-"
        if (seconds := self.measure_seconds(cell)) is None:
            return "failed"
        size_note = f" ({self.compute_input_size(cell):g} {'min' if cell.input == 'long' else 'files'})"
        return f"{seconds:.1f}" + size_note * (
            cell.input_fraction < 1 and not self.args.whole and cell.input != "second"
        )

    def measure_growth(self, cell: BenchmarkCase) -> str:
        """Return the ratio of the times of cell on its input and on a tenth. Too large a ratio is a failure."""
        if self.compute_input_size(cell) < 9.9 * self.compute_input_size(cell, 0.1):
            return ""  # too small to have a tenth
        full_seconds, tenth_seconds = self.measure_seconds(cell), self.measure_seconds(cell, 0.1)
        if full_seconds is None or tenth_seconds is None:
            return "failed"
        if full_seconds > MAX_GROWTH_FACTOR * tenth_seconds:
            self.failures.append(f"{' '.join(cell)}, which grows faster than its input")
        return f"{full_seconds / tenth_seconds:.1f}"


def run_benchmark(args: Namespace) -> None:
    """Print the table that args selects, and raise InputError if a cell fails or grows faster than its input."""
    benchmark, rows = InterfaceBenchmark(args), []
    if args.again:
        selected_prefixes = tuple(
            " ".join(key) for key in product(args.features, args.models, args.interfaces, args.inputs)
        )
        benchmark.recorder.stages = {
            k: v for k, v in benchmark.recorder.stages.items() if not k.startswith(selected_prefixes)
        }
    if "prepare" not in benchmark.recorder.stages:
        benchmark.prepare_models()
    large_inputs = [name for name in args.inputs if name != "second"]
    for feature, model, interface in product(args.features, args.models, args.interfaces):
        entries = [benchmark.measure_cell(BenchmarkCase(feature, model, interface, name)) for name in args.inputs]
        checks_growth = args.growth == "all" or interface == {"stream": "library", "train": "step"}.get(
            feature, "command"
        )
        cells = [BenchmarkCase(feature, model, interface, name) for name in large_inputs]
        growth = [benchmark.measure_growth(cell) if checks_growth and cell.build_commands() else "" for cell in cells]
        rows.append([feature, model, interface, *entries, *growth])
    titles = {"second": "One second", "files": f"{args.files:,} files", "long": f"{args.minutes:g} minutes"}
    header = [
        *(f"{titles[name]}, s" for name in args.inputs),
        *(f"{titles[name]} over a tenth" for name in large_inputs),
    ]
    text = format_markdown_table(
        f"Every interface, {get_job_count()} jobs", ["Feature", "Model", "Interface", *header], rows
    )
    write_text(benchmark.work_directory / "interfaces.md", text)
    print(f"{text}\nLoad average: {os.getloadavg()[0]:.1f}.")
    if benchmark.failures:
        raise InputError("These failed: " + "; ".join(benchmark.failures))


if __name__ == "__main__":
    step = Step(__doc__)
    for name, all_of in {"features": FEATURES, "models": MODELS, "interfaces": INTERFACES, "inputs": INPUTS}.items():
        step.option(f"--{name}", all_of, "the cells to measure", all_of)
    step.option("--files", 10_000, "short files", minimum=1)
    step.option("--minutes", 30.0, "of the long recording", minimum=0)
    step.switch("--whole", "give every cell all of the input, which takes hours")
    step.switch("--small", "100 files and one minute, which only shows that the benchmark runs")
    step.option("--growth", "one", "the interfaces of a feature that also get a tenth of the input", ("one", "all"))
    step.switch("--again", "measure the selected cells even if WORK holds them")
    step.input("corpora", "the directory that holds the corpora")
    step.parser.add_argument("work", type=Path, help="a directory for inputs, models and measurements; it takes 1 GB")
    with step.run() as args:
        if args.small:
            args.files, args.minutes = 100, 1.0
        run_benchmark(args)
