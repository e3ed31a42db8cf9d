"""The tables and figures of egs/speechdat, from the directories that its stages name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import starmap
from pathlib import Path
from typing import Any

import numpy as np

from xenophone.corpora.datadir import read_transcripts
from xenophone.reporting.measurements import measure_speech_minutes, measure_symbol_agreement, read_lang
from xenophone.reporting.results import collect_results, pivot
from xenophone.reporting.sections import Curve, HeatMap, Section, Table, beside_published
from xenophone.scoring.error_rates import ErrorCounts

type Cell = str | float | None

SNR_EDGES = (10, 20, 30, 40, 50, 60)
METHODS = {"ipa": "The paper's IPA map", "confusion": "The paper's confusion map"}
MAX_SOURCE_ROWS = 4  # with more sources, the main table has only the best
MAPS = {
    "multi_ipa": "Multilingual, a phone for a phone",
    "multi_sequences": "Multilingual, sequences",
    "multi_alternatives": "Multilingual, weighted alternatives",
    "multi_mixtures": "Multilingual, state-level mixtures",
    "world": "world, as it is",
    "ready": "The pretrained model",
}
CURVES = {"specialised": "ported, MAP, specialised", "adapted": "ported, MLLR and MAP", "scratch": "from scratch"}
# xenophone port keeps the unadapted model unless some of those minutes, held out, shows a gain.
CURVES |= {"world": "world, adapted if port sees a gain", "ready": "the pretrained model, adapted if port sees a gain"}


@dataclass
class Study:
    work: Path
    sources: Sequence[str]
    targets: Sequence[str]
    minutes: Sequence[str]
    untranscribed: str

    def build_main_sections(self) -> Iterator[Section]:
        yield self.build_system_table()

    def build_detail_sections(self, published: Path) -> Iterator[Section]:
        yield from self.build_curves()
        papers = {
            "snr": ("Signal-to-noise ratios", self.build_snr_table()),
            "phones": ("Phone sets and same-symbol pairs", self.build_phone_set_table()),
            "monolingual": ("Monolingual recognition", self.build_monolingual_table()),
            "ipa": ("Ported by the IPA chart", self.build_porting_table("ipa")),
            "confusion": ("Ported by confusions", self.build_porting_table("confusion")),
        }
        for name, (title, table) in papers.items():
            yield beside_published(title, table, published / f"{name}.tsv")
        yield from self.build_heat_maps()

    @cached_property
    def results(self) -> dict[tuple[str, str], Any]:
        return {(result.system, result.test_set): result for result in collect_results(self.work)}

    @cached_property
    def tests(self) -> dict[str, list[str]]:
        return {
            language: (self.work / "grammars" / language / "tests").read_text(encoding="utf-8").split()
            for language in (*self.sources, *self.targets)
        }

    @cached_property
    def columns(self) -> list[tuple[str, str]]:
        return [(target, test) for target in self.targets for test in self.tests[target]]

    @cached_property
    def synthetic(self) -> bool:
        return any(result.synthetic for result in self.results.values())

    def compute_error_rate(self, system: str, *tests: str) -> float | None:
        """Return the word error rate in %, pooled over the tests."""
        matches = [self.results[system, test].counts for test in tests if (system, test) in self.results]
        return sum(matches, ErrorCounts()).rate

    def compute_target_rates(self, name: str) -> list[float | None]:
        """Return the word error rate of each target's system of this name, on each of its tests."""
        return [self.compute_error_rate(f"{target}_{name}", test) for target, test in self.columns]

    def format_heading(self, target: str, test: str) -> str:
        return _format_test_name(test) + f" ({target})" * (len(self.targets) > 1 or test == f"{target}_test")

    def build_porting_table(self, method: str) -> Table:
        rows = {source: self.compute_target_rates(f"{source}_{method}") for source in self.sources}
        rows |= {
            f"{source}, weighted": self.compute_target_rates(f"{source}_{method}_weighted") for source in self.sources
        }
        lines: list[list[Cell]] = [[name, *row] for name, row in rows.items() if any(c is not None for c in row)]
        return Table(
            "Measured", ["Source", *starmap(self.format_heading, self.columns)], lines, synthetic=self.synthetic
        )

    def measure_minutes(self, target: str, requested: str) -> float:
        """Return the minutes of an adaptation set, since the corpus may be shorter than requested."""
        if not (directory := self.work / "data" / f"{target}_{requested}min").is_dir():
            return float(requested)
        return round(measure_speech_minutes(directory), 1)

    def format_minutes(self, requested: str, system: str) -> str:
        used = {system for system, _ in self.results}
        targets = [target for target in self.targets if f"{target}_{system}" in used]
        return " and ".join(f"{self.measure_minutes(target, requested):g}" for target in targets)

    def list_rows(self) -> Iterator[tuple[str, list[str]]]:
        """Yield each row's label, and its system or those that it is the best of."""
        for method, title in METHODS.items():
            for suffix, label in ("", title), ("_weighted", f"{title}, weighted"):
                names = [f"_{source}_{method}{suffix}" for source in self.sources]
                if len(names) > (1 if suffix else MAX_SOURCE_ROWS):
                    yield f"{label}, best source for each test", names
                else:
                    yield from ((f"{label}, from {s}", [name]) for s, name in zip(self.sources, names, strict=True))
        yield from ((title, [f"_{name}"]) for name, title in MAPS.items())
        amount = self.format_minutes(self.untranscribed, "untranscribed")
        yield f"Mixtures, adapted on {amount} min without transcripts", ["_untranscribed"]
        for requested in self.minutes:
            for name in "specialised", "scratch", "world", "ready":
                system = f"{requested}min_{name}"
                yield f"{self.format_minutes(requested, system)} min with transcripts: {CURVES[name]}", [f"_{system}"]
        yield "The target's own triphones", [""]

    def build_system_table(self) -> Table:
        cells: dict[tuple[str, str], Any] = {}  # a short corpus gives several amounts the same row
        for label, names in self.list_rows():
            for target, test in self.columns:
                if matches := [self.results[key] for name in names if (key := (target + name, test)) in self.results]:
                    cells[label, test] = min(matches, key=lambda result: result.counts.errors)
        labels = {result: label for (label, _), result in cells.items()}
        headings = {test: self.format_heading(target, test) for target, test in self.columns}
        grammars = [next((self.work / "grammars" / target).glob(f"{test}.*")) for target, test in self.columns]
        descriptions = {".loop": "a loop over {} words", ".words": "a list of {}"}
        sizes = ", ".join(
            f"{headings[path.stem]} is {descriptions[path.suffix].format(len(path.read_bytes().splitlines()))}"
            for path in grammars
        )
        note = f"Each grammar was built from the test's own words: {sizes}."
        return pivot(
            "Word errors in %",
            list(labels),
            labels.__getitem__,
            lambda result: headings[result.test_set],
            note=note,
            intervals=True,
            characters=True,
        )

    def build_curves(self) -> Iterator[Curve]:
        """Yield a curve for each test, or one for all the tests of a SpeechDat database."""
        for target in self.targets:
            tests = self.tests[target]
            for group in [[test] for test in tests] if tests[0].endswith("_test") else [tests]:
                lines = {
                    title: [
                        (self.measure_minutes(target, m), self.compute_error_rate(f"{target}_{m}min_{name}", *group))
                        for m in self.minutes
                    ]
                    for name, title in CURVES.items()
                }
                if lines := {name: line for name, line in lines.items() if any(y is not None for _, y in line)}:
                    title = f"Transcribed minutes, {target}: {' '.join(map(_format_test_name, group))}"
                    yield Curve(title, "minutes", "WER %", lines, log_x=True, synthetic=self.synthetic)

    def build_snr_table(self) -> Table:
        rows: list[list[Cell]] = []
        for split, label in ("train", "TRN"), ("test", "TST"):
            for language, tests in self.tests.items():
                names = [f"{language}_train"] if split == "train" else [f"{language}_test", *tests]
                files = [path for name in names if (path := self.work / "data" / name / "utt2snr").is_file()]
                if values := [float(snr) for path in files for (snr,) in read_transcripts(path).values()]:
                    counts = np.bincount(np.digitize(values, SNR_EDGES), minlength=len(SNR_EDGES) + 1)
                    rows.append([f"{language.upper()}-{label}", *(100 * counts / len(values)).tolist()])
        bands = ["0-10 dB", *(f"{edge}-{edge + 10}" for edge in SNR_EDGES[:-1]), "60-"]
        return Table("Measured", ["Set", *bands], rows, note="In % of the utterances.", synthetic=self.synthetic)

    def build_phone_set_table(self) -> Table:
        rows: list[list[Cell]] = []
        for target in self.targets:
            for source in self.sources:
                maps = (self.work / "maps" / f"{target}_{source}_{method}.tsv" for method in METHODS)
                percentages = [100 * measure_symbol_agreement(path) if path.is_file() else None for path in maps]
                rows.append([source, target, len(read_lang(self.work / "lang" / source)[0]), *percentages])
        return Table("Measured", ["Source", "Target", "Phones", "IPA %", "Confusion %"], rows, synthetic=self.synthetic)

    def build_monolingual_table(self) -> Table:
        cells = {
            language: {
                _format_test_name(test): self.compute_error_rate(language, test)
                for test in tests
                if (language, test) in self.results
            }
            for language, tests in self.tests.items()
        }
        columns = list(dict.fromkeys(name for row in cells.values() for name in row))
        rows: list[list[Cell]] = [[language, *map(row.get, columns)] for language, row in cells.items() if row]
        return Table("Measured", ["Language", *columns], rows, synthetic=self.synthetic)

    def build_heat_maps(self) -> Iterator[HeatMap]:
        for target in self.targets:
            for source in self.sources:
                if (path := self.work / "maps" / f"{target}_{source}_confusion.counts.tsv").is_file():
                    (_, *source_phones), *lines = (
                        line.split() for line in path.read_text(encoding="utf-8").splitlines()
                    )
                    counts = np.array([row[1:] for row in lines], float)
                    percentages = 100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
                    title, target_phones = (
                        f"What {source} recognises in {target}, in % of each phone",
                        [row[0] for row in lines],
                    )
                    yield HeatMap(
                        title,
                        target_phones,
                        source_phones,
                        percentages.tolist(),
                        target,
                        source,
                        0,
                        synthetic=self.synthetic,
                    )


def _format_test_name(test: str) -> str:
    name = test.partition("_")[2]
    return "held out" if name == "test" else name.removesuffix("_test")
