"""Finds and scores every decode directory of a work directory.

    system, test_set         from the directories' names, with any +VARIANT
    words, sub, del, ins     the reference words, and the substitutions, deletions and insertions
    wer, wer_low, wer_high   the error rate in %, and its 95 % interval
    sentences, ser, missing  the utterances, the % with any error, and the number with no hypothesis
    unit, speech             word or phone; real or synthetic
    cer                      the character error rate in %, in which spaces count
    oov                      the % of the reference words that are out of the recogniser's vocabulary
    trained_on_*             whether a pretrained model trained on the test's language, and on its speakers

An undefined value is empty. A name that a spreadsheet would take for a formula gets a leading apostrophe.
"""

import csv
import io
import logging
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from xenophone.arrays import Ints
from xenophone.corpora.datadir import scan_data_dir
from xenophone.files.atomic import write_text
from xenophone.files.errors import InputError, format_located_message
from xenophone.files.text import read_lines, read_text
from xenophone.reporting.sections import Cell, Table
from xenophone.reporting.training_overlap import TrainingOverlap, format_overlap_symbols
from xenophone.scoring.error_rates import (
    ErrorCounts,
    SymbolAlignment,
    compute_edit_rate,
    normalise_scored_words,
    sum_error_counts,
)
from xenophone.scoring.files import score_files
from xenophone.scoring.significance import compute_bootstrap_interval, count_errors_by_position, estimate_error_rate

logger = logging.getLogger(__name__)


@dataclass(eq=False)
class ScoredDecode:
    """The scores of one system on one test set.

    The docstring of `pivot` promises system, test_set, wer, interval, counts and synthetic to recipes.
    """

    system: str  # the name of its directory under exp
    test_set: str  # as in the decode directory's name, with any +variant
    data_directory: Path  # contains the references
    decode_directory: Path  # contains the hypotheses
    lang_directory: Path | None  # converts the references to phones, if the hypotheses are phones
    synthetic: bool  # whether the speech is generated
    counts: ErrorCounts  # summed over the utterances
    utterance_ids: list[str]  # in the order of the following arrays
    error_counts: Ints  # (utterance_count,)
    word_counts: Ints  # (utterance_count,) reference words
    position_errors: Ints  # errors at each reference word and in each gap, for the matched-pairs test
    cer: float | None  # the character error rate in %; None without reference characters
    character_count: int  # of the references; 0 if the hypotheses are phones
    oov_percent: float | None  # of the reference words; None if the vocabulary is unknown
    has_closed_vocabulary: bool  # whether every word of the vocabulary occurs in the references

    @property
    def wer(self) -> float | None:
        """The error rate in %, or None if there are no reference words."""
        return self.counts.rate

    @property
    def label(self) -> str:
        """The system, and the variant if there is one."""
        return " +".join([self.system, *self.test_set.split("+")[1:]])

    @property
    def speech_type(self) -> str:
        """The value of the speech column in results.csv: "synthetic" or "real"."""
        return "synthetic" if self.synthetic else "real"

    @cached_property
    def interval(self) -> tuple[float, float] | None:
        """The 95 % bootstrap interval of wer, or None if it is undefined."""
        return compute_bootstrap_interval(self.error_counts, self.word_counts)

    @cached_property
    def speakers(self) -> set[str]:
        """The speakers of the test set."""
        return {utterance.speaker for utterance in scan_data_dir(self.data_directory).utterances}

    @cached_property
    def training_overlap(self) -> TrainingOverlap:
        """The overlap between the model's training sets and the test set."""
        return TrainingOverlap.from_directories(self.decode_directory, self.data_directory)


def _get_natural_sort_key(path: Path) -> list[list[str | int]]:
    """Return a key that sorts by test set, then by system, with snr5 before snr10."""
    names = (re.split(r"(\d+)", name) for name in (path.name, path.parent.name))
    return [[int(token) if index % 2 else token for index, token in enumerate(tokens)] for tokens in names]


def collect_results(work: Path, synthetic: bool = False, systems: Sequence[str] = ()) -> list[ScoredDecode]:
    """Score each exp/SYSTEM/decode_SET[+VARIANT] against data/SET. The variant `phones` is scored in phones.

    Args:
        work: The work directory.
        synthetic: Whether to label every result as synthetic, and not only those of synthetic data directories.
        systems: The systems to score, in order; by default, all.

    Returns:
        A result for each decode directory whose test set has transcripts. `pivot` lists a result's attributes.

    Raises:
        InputError: If a decode directory has no data directory.
    """
    decode_directories = sorted((text.parent for text in work.glob("exp/*/decode_*/text")), key=_get_natural_sort_key)
    if (superseded_path := work / "log/superseded.txt").is_file():  # a recipe's outputs from earlier settings
        superseded = {work / line for _, line in read_lines(superseded_path, compose=False)}
        decode_directories = [
            decode_directory for decode_directory in decode_directories if decode_directory not in superseded
        ]
    if systems:
        decode_directories = [
            decode_directory
            for system in dict.fromkeys(systems)
            for decode_directory in decode_directories
            if decode_directory.parent.name == system
        ]
    results = []
    for decode_directory in decode_directories:
        name = decode_directory.name.removeprefix("decode_")
        data_name, *variants = name.split("+")
        data_directory = work / "data" / data_name
        if not data_directory.is_dir():
            message = f"there is no {data_directory} to score it against. Name it decode_SET or decode_SET+VARIANT."
            raise InputError(format_located_message(decode_directory, None, message))
        if not (data_directory / "text").exists():
            logger.warning("%s is not scored: %s has no transcripts.", decode_directory, data_directory)
            continue
        lang_directory = decode_directory.parent if "phones" in variants else None
        scores = score_files(data_directory, decode_directory, lang_directory)
        reference_words = [word for score in scores.values() for word, _ in score.alignment if word]
        lines = [] if lang_directory else [_join_aligned_words(score.alignment) for score in scores.values()]
        character_count = sum(len(line) for line, _ in lines)
        vocabulary = None if lang_directory else _read_vocabulary(decode_directory)
        results.append(
            ScoredDecode(
                system=decode_directory.parent.name,
                test_set=name,
                data_directory=data_directory,
                decode_directory=decode_directory,
                lang_directory=lang_directory,
                synthetic=synthetic or (data_directory / "synthetic").exists(),
                counts=sum_error_counts(scores.values()),
                utterance_ids=list(scores),
                error_counts=np.array([score.counts.errors for score in scores.values()]),
                word_counts=np.array([score.counts.words for score in scores.values()]),
                position_errors=count_errors_by_position(score.alignment for score in scores.values()),
                cer=compute_edit_rate(lines) if character_count else None,
                character_count=character_count,
                oov_percent=100 * sum(word not in vocabulary for word in reference_words) / len(reference_words)
                if vocabulary and reference_words
                else None,
                has_closed_vocabulary=bool(vocabulary and vocabulary.issubset(reference_words)),
            )
        )
    return results


def _read_vocabulary(decode: Path) -> set[str] | None:
    path = decode / "vocabulary.txt"
    return set(normalise_scored_words(read_text(path).split())) if path.is_file() else None


def _join_aligned_words(alignment: SymbolAlignment) -> list[str]:
    """Return the reference and the hypothesis as text. A space between words counts as a character."""
    return [" ".join(pair[side] or "" for pair in alignment if pair[side]) for side in (0, 1)]


def format_pooled_cell(results: Sequence[ScoredDecode]) -> str:
    """Format the pooled error rate of results.

    Args:
        results: One or more results.

    Returns:
        The rate in % with its 95 % interval, and the symbols of any overlap with a pretrained model's training sets.
    """
    error_counts, word_counts = (
        np.concatenate([r.error_counts for r in results]),
        np.concatenate([r.word_counts for r in results]),
    )
    symbols = format_overlap_symbols([result.training_overlap for result in results])
    return f"{estimate_error_rate(error_counts, word_counts).format_cell()} {symbols}".strip()


def describe_test_sets(results: Sequence[ScoredDecode]) -> str:
    """Describe the test sets of results.

    Args:
        results: One or more results, of any systems.

    Returns:
        A sentence on the sets' size, the out-of-vocabulary rate, and whether the vocabulary was closed.
    """
    distinct_results = {result.data_directory: result for result in results}.values()
    counts, speaker_count = (
        sum((r.counts for r in distinct_results), ErrorCounts()),
        len({name for r in distinct_results for name in r.speakers}),
    )
    text = f"{counts.words} {'phones' if results[0].lang_directory else 'words'} in {counts.sentences} utterances"
    text += f" by {speaker_count} speaker{'s' * (speaker_count > 1)}" * bool(speaker_count)
    if oov_percents := [result.oov_percent for result in results if result.oov_percent is not None]:
        oov_range = dict.fromkeys(f"{percent:.1f}" for percent in (min(oov_percents), max(oov_percents)))
        text += f", {'–'.join(oov_range)} % unknown"
    if any(closed_flags := [result.has_closed_vocabulary for result in results]):
        text += f", with {'the' if all(closed_flags) else 'some'} systems restricted to the words of the test set"
    return f"{text}."


def pivot(
    title: str,
    results: Sequence[ScoredDecode],
    row: Callable[[ScoredDecode], str] = lambda result: result.system,
    column: Callable[[ScoredDecode], str] = lambda result: result.test_set,
    corner: str = "System",
    note: str = "",
    intervals: bool = False,
    characters: bool = False,
) -> Table:
    """Tabulate error rates in the order of `results`, pooled where several fall in one cell.

    Args:
        title: The table's title.
        results: Results of `collect_results`. Each has system, test_set, wer, interval, counts and synthetic.
        row: Returns the row label of a result.
        column: Returns the column heading of a result.
        corner: The heading of the column of row labels.
        note: Text to show with the table.
        intervals: Whether each cell is text with its 95 % interval, and the note describes each test set.
        characters: Whether each column is followed by its character error rate.

    Returns:
        A table of error rates in %. The table, or else each such column, is labelled if its speech is synthetic.
    """
    import pandas as pd

    all_synthetic = all(result.synthetic for result in results)
    labels = [(row(r), column(r) + " (synthetic)" * (r.synthetic and not all_synthetic), r) for r in results]
    frame = pd.DataFrame(labels, columns=["row", "column", "result"])
    pools = frame.groupby(["row", "column"])["result"].agg(list)
    tests = frame.groupby("column", sort=False)["result"].agg(list)

    def build_cells(pool: list[ScoredDecode]) -> list[Cell]:
        rate = format_pooled_cell(pool) if intervals and pool else sum((r.counts for r in pool), ErrorCounts()).rate
        character_count = sum(r.character_count for r in pool)
        return [
            rate,
            sum((r.cer or 0) * r.character_count for r in pool) / character_count if character_count else None,
        ][: 1 + characters]

    rows = [
        [name, *(cell for test in tests.index for cell in build_cells(pools.get((name, test), [])))]
        for name in frame["row"].unique()
    ]
    notes = [note, "CER counts wrong characters." * characters]
    if intervals:
        notes.append("In brackets are 95 % intervals, from resampling utterances.")
        described = tests[~tests.map(lambda pool: frozenset(r.data_directory for r in pool)).duplicated()]
        notes += (f"{test}: {describe_test_sets(pool)}" for test, pool in described.items())
    headings = [heading for test in tests.index for heading in [test, "CER"][: 1 + characters]]
    return Table(title, [corner, *headings], rows, note=" ".join(filter(None, notes)), synthetic=all_synthetic)


def _format_csv_cell(cell: Cell) -> Cell:
    """Round a float, and escape text that a spreadsheet would evaluate as a formula."""
    if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{cell}"
    return f"{cell:.2f}" if isinstance(cell, float) else cell


def write_csv(path: Path, rows: Iterable[Sequence[Cell]]) -> None:
    """Write a CSV file. Floats get two decimals, and text that starts like a formula gets an apostrophe.

    Args:
        path: The output file.
        rows: The rows, including any header.
    """
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_format_csv_cell, row) for row in rows)
    write_text(path, text.getvalue())


def write_results_csv(path: Path, results: Iterable[ScoredDecode]) -> None:
    """Write results.csv, with the columns that this module's docstring lists.

    Args:
        path: The output file.
        results: One for each row.
    """
    header = "system,test_set,words,sub,del,ins,wer,wer_low,wer_high,sentences,ser,missing,unit,speech,cer,oov,"
    header += "trained_on_language,trained_on_speakers"
    rows: list[Sequence[Cell]] = [header.split(",")]
    for result in results:
        counts = result.counts
        rows.append(
            [
                *(result.system, result.test_set),
                *(counts.words, counts.substitutions, counts.deletions, counts.insertions),
                *(counts.rate, *(result.interval or (None, None))),
                *(counts.sentences, counts.sentence_rate, counts.missing),
                *("phone" if result.lang_directory else "word", result.speech_type, result.cer, result.oov_percent),
                *(
                    "yes" if names else None
                    for names in (result.training_overlap.languages, result.training_overlap.speakers)
                ),
            ]
        )
    write_csv(path, rows)
