"""The report sections of a foreign-word experiment, after Stemmer, Nöth and Niemann (2001)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from xenophone.corpora.datadir import read_data_dir, read_transcripts
from xenophone.corpora.synthetic import is_synthetic
from xenophone.files.errors import InputError, format_located_message
from xenophone.files.text import read_rows
from xenophone.foreign.classes import CLASSES_DIRECTORY
from xenophone.foreign.members import find_member, index_members_by_reading, read_members
from xenophone.foreign.merging import build_threshold_map, read_distances
from xenophone.language.arpa import read_arpa
from xenophone.language.classes import find_member_files
from xenophone.language.lexicon.lang import Lang
from xenophone.phonetics.symbols import get_language_tag, set_language_tag, strip_language_tag
from xenophone.reporting.foreign_words import ErrorBreakdown, compute_error_breakdown
from xenophone.reporting.results import ScoredDecode, collect_results, pivot
from xenophone.reporting.sections import Cell, Curve, Section, Table, beside_published, write_sections
from xenophone.reporting.training_overlap import format_overlap_symbols
from xenophone.scoring.error_rates import normalise_scored_words

LABEL_TYPES = ("model", "paper", "method", "pretrained")
UNSEEN_SUFFIX = "_unseen"  # of a system that trained without the held-out words
HOST_ONLY_SUFFIXES = ("_mapping", "_variants")  # of the systems that train on no foreign speech


@dataclass
class ForeignWordReport:
    """Builds the sections from a work directory with the layout that steps/tabulate_foreign_words.py describes."""

    work_directory: Path  # the recipe's work directory
    labels_path: Path  # lines of a type from LABEL_TYPES, a name and a label
    published_directory: Path  # table1.tsv to table3.tsv, figure1.tsv and perplexity.tsv
    models: Sequence[str]  # the acoustic model types, which prefix the systems' names
    tests: Sequence[str]  # the names of the application's test sets
    thresholds: Sequence[str]  # as in the names of the directories under sweep/MODEL
    held_out_words: Sequence[str]  # the words that the UNSEEN_SUFFIX systems did not train on
    same_symbols: Sequence[str]  # the phones that the method merged_same merges
    dialogue_directory: Path | None  # contains mixture.arpa and states/*.arpa

    def __post_init__(self) -> None:
        """Read the labels, results, lang directory, word classes and phone distances."""
        self.labels = _read_labels(self.labels_path, " and ".join(self.same_symbols))
        self.system_labels = {
            f"{model}_{method}": f"{model}: {label}"
            for method, label in (self.labels["paper"] | self.labels["method"]).items()
            for model in self.models
        } | self.labels["pretrained"]
        self.results = self._collect_labelled_results()
        self.systems = list(dict.fromkeys(result.system for result in self.results))
        self.lang = Lang.load(self.work_directory / "lang/separate")
        member_paths = find_member_files(self.work_directory / "exp" / self.systems[0] / CLASSES_DIRECTORY)
        self.classes = {
            name: index_members_by_reading(read_members(path, self.lang, {})) for name, path in member_paths.items()
        }
        self.distances = {m: read_distances(self.work_directory / "distances" / f"{m}.json") for m in self.models}
        self.corpus_tests = [f"test_{tag}" for tag in self.lang.languages]
        data_root = self.work_directory / "data"
        self.is_synthetic = any(is_synthetic(data_root / name) for name in (*self.tests, *self.corpus_tests))
        self._read_utterances = cache(lambda name: read_data_dir(data_root / name))
        self._breakdowns: dict[Path, ErrorBreakdown] = {}

    def write_sections(self, output_path: Path) -> None:
        """Write the overview table and the detailed sections.

        Args:
            output_path: The JSON file of report sections.
        """
        conditions = sorted({False, bool(self.held_out_words)})
        note = "The vocabulary includes the test splits' words, though the 4-gram was trained without them."
        corpus_title = "Table 2: WER on the corpora's test splits, with the 4-gram"
        details = [
            self._build_method_table("Table 3: WER on the application", self.tests, "table3"),
            *(self._build_language_table(test, is_unseen) for is_unseen in conditions for test in self.tests),
            *self._build_threshold_sections(),
            self._build_method_table(corpus_title, self.corpus_tests, "table2", note),
            self._build_perplexity_table(),
            *map(self._build_distance_table, self.models),
        ]
        write_sections(output_path, [self._build_overview()], details)

    def _collect_labelled_results(self) -> list[ScoredDecode]:
        order = {system: index for index, system in enumerate(self.system_labels)}
        results = [
            result
            for result in collect_results(self.work_directory)
            if result.test_set in self.tests and result.system.removesuffix(UNSEEN_SUFFIX) in order
        ]
        if not results:
            message = "no system that it names has decoded a test. Check --models and --tests."
            raise InputError(format_located_message(self.labels_path, None, message))
        return sorted(
            results, key=lambda r: (r.system.endswith(UNSEEN_SUFFIX), order[r.system.removesuffix(UNSEEN_SUFFIX)])
        )

    def _score_decode(self, system: str, test: str, parent: str = "exp") -> ErrorBreakdown:
        path = self.work_directory / parent / system / f"decode_{test}/text"
        if path not in self._breakdowns:
            utterances, held_out_words = self._read_utterances(test), normalise_scored_words(self.held_out_words)
            hypotheses, titles = read_transcripts(path), self.classes["title"]
            self._breakdowns[path] = compute_error_breakdown(utterances, hypotheses, self.lang, titles, held_out_words)
        return self._breakdowns[path]

    def _build_comparison(
        self, title: str, columns: list[str], rows: list[list[Cell]], name: str, note: str
    ) -> Section:
        table = Table("Ours", columns, rows, synthetic=self.is_synthetic)
        return beside_published(title, table, self.published_directory / f"{name}.tsv", note)

    def _build_overview(self) -> Table:
        def get_row(result: ScoredDecode) -> str:
            return self.system_labels[result.system.removesuffix(UNSEEN_SUFFIX)]

        def get_column(result: ScoredDecode) -> str:
            suffix = f", untrained on {' '.join(self.held_out_words)}"
            return result.test_set + suffix * result.system.endswith(UNSEEN_SUFFIX)

        note = f"{len(set(self.classes['title'].values()))} titles were in the vocabulary."
        note += "".join(f" {m.title()}: {self.labels['model'][m]}." for m in self.models if m in self.labels["model"])
        return pivot("Word errors in %", self.results, get_row, get_column, note=note, intervals=True, characters=True)

    def _build_method_table(self, title: str, tests: Sequence[str], name: str, note: str = "") -> Section:
        pairs = [(model, test) for model in self.models for test in tests]
        rows: list[list[Cell]] = [
            [label, *(self._score_decode(f"{model}_{method}", test).compute_error_rate("all") for model, test in pairs)]
            for method, label in self.labels["paper"].items()
            if self.same_symbols or method != "merged_same"
        ]
        return self._build_comparison(
            title, ["Method", *(f"{test}, {model}" for model, test in pairs)], rows, name, note
        )

    def _build_language_table(self, test: str, is_unseen: bool) -> Section:
        common_suffixes = (*HOST_ONLY_SUFFIXES, *self.labels["pretrained"])  # these belong in both tables
        systems = [s for s in self.systems if s.endswith(UNSEEN_SUFFIX) == is_unseen or s.endswith(common_suffixes)]
        totals = self._score_decode(systems[0], test).totals
        headings = {"all": "WER", "foreign": "foreign WER", "native": "native WER"}
        headings |= {"singled_out": "left-out WER"} if is_unseen else {}
        headings = {group: heading for group, heading in headings.items() if totals[group]}
        rows: list[list[Cell]] = []
        for system in systems:
            breakdown = self._score_decode(system, test)
            title_accuracy = (
                None if (error_rate := breakdown.compute_error_rate("members")) is None else 100 - error_rate
            )
            symbols = format_overlap_symbols(
                [r.training_overlap for r in self.results if (r.system, r.test_set) == (system, test)]
            )
            rows.append([f"{system} {symbols}".strip(), *map(breakdown.compute_error_rate, headings), title_accuracy])
        title = f"Foreign and native words: {test}"
        title += f", without {' '.join(self.held_out_words)} in training" * is_unseen
        note = (
            f"In %, of {totals['foreign']:,} foreign words, {totals['native']:,} native words and "
            f"{totals['members']:,} titles. An insertion counts against the word before it."
        )
        columns = ["System", *headings.values(), "titles right"]
        return Table(title, columns, rows, note=note, synthetic=self.is_synthetic)

    def _build_threshold_sections(self) -> Iterator[Section]:
        thresholds = sorted(self.thresholds, key=float)
        pairs = [(model, test) for model in self.models for test in self.tests]
        lines = {
            f"{test}, {model}": [
                (float(threshold), self._score_decode(f"{model}/{threshold}", test, "sweep").compute_error_rate("all"))
                for threshold in thresholds
            ]
            for model, test in pairs
        }
        merge_counts = "; ".join(
            f"{model} " + ", ".join(str(len(build_threshold_map(distances, float(t)).replacements)) for t in thresholds)
            for model, distances in self.distances.items()
        )
        note = f"Phones merged at each threshold: {merge_counts}. A phone missing from the speech has distance 0."
        title = "Figure 1: data-driven merging"
        yield Curve(title, "threshold", "WER %", lines, note=note, synthetic=self.is_synthetic)
        rows: list[list[Cell]] = [
            [
                "nothing merged",
                *(self._score_decode(f"{model}_separate", test).compute_error_rate("all") for model, test in pairs),
            ],
            ["best", *(min((rate or 0.0 for _, rate in line), default=None) for line in lines.values())],
        ]
        note = "As in the paper, the best threshold is picked on the test set, which favours the method."
        yield self._build_comparison("Figure 1: the best threshold", ["Threshold", *lines], rows, "figure1", note)

    def _replace_class_members(self, words: list[str]) -> list[str]:
        for name in sorted(self.classes, key=lambda name: name != "title"):
            while span := find_member(words, self.classes[name]):
                words[span] = [f"${name}"]
        return words

    def _build_perplexity_table(self) -> Section:
        ngram, rows = read_arpa(self.work_directory / "lm/4gram.arpa"), list[list[Cell]]()
        for tag, test in zip(self.lang.languages, self.corpus_tests, strict=True):
            sentences = [
                [w if get_language_tag(w) else set_language_tag(w, tag) for w in u.words or ()]
                for u in self._read_utterances(test)
            ]
            rows.append(["4-gram", test, ngram.perplexity(sentences)])
        dialogue = self.dialogue_directory
        paths = [dialogue / "mixture.arpa", *sorted(dialogue.glob("states/*.arpa"))] if dialogue else []
        for test in self.tests:
            sentences = [
                self._replace_class_members(normalise_scored_words(u.words or ())) for u in self._read_utterances(test)
            ]
            rows += [[f"bigram: {path.stem}", test, read_arpa(path).perplexity(sentences)] for path in paths]
        note = "A class member counts as one word, without the cost of choosing it. Unknown words are left out."
        return self._build_comparison(
            "Perplexities", ["Language model", "Test set", "Perplexity"], rows, "perplexity", note
        )

    def _format_phone(self, phone: str) -> str:
        languages = list(self.lang.languages)
        return strip_language_tag(phone) if len(languages) == 2 or get_language_tag(phone) == languages[0] else phone

    def _build_distance_table(self, model: str) -> Section:
        distances, rows = self.distances[model], list[list[Cell]]()
        for phone, count in zip(distances.phones, distances.counts, strict=True):
            if count:
                nearest = distances.rank_candidates(phone)[:3]
                cells = [f"{' '.join(map(self._format_phone, phones))} {distance:.2f}" for phones, distance in nearest]
                rows.append([self._format_phone(phone), int(count), *cells])
        note = f"Natural logarithms, over the {distances.total_phone_count:,} phones of the non-native training speech."
        columns = ["Phone", "Count", "1st", "2nd", "3rd"]
        return self._build_comparison(f"Table 1: nearest host models, {model}", columns, rows, "table1", note)


def _read_labels(path: Path, same_symbols: str) -> dict[str, dict[str, str]]:
    """Return the labels by type and name, with same_symbols substituted for {same}."""
    labels: dict[str, dict[str, str]] = {label_type: {} for label_type in LABEL_TYPES}
    for line_number, fields in read_rows(path):
        if len(fields) < 3 or fields[0] not in labels:
            message = f"expected a type ({', '.join(LABEL_TYPES)}), a name and a label. Correct the line."
            raise InputError(format_located_message(path, line_number, message))
        labels[fields[0]][fields[1]] = " ".join(fields[2:]).replace("{same}", same_symbols)
    return labels
