"""Compares the systems that were decoded on one test set."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from xenophone.corpora.datadir import Utterance, scan_data_dir
from xenophone.reporting.results import ScoredDecode, describe_test_sets
from xenophone.reporting.sections import Cell, HeatMap, Table
from xenophone.reporting.training_overlap import format_overlap_symbols
from xenophone.scoring.error_rates import UtteranceScore
from xenophone.scoring.files import score_files
from xenophone.scoring.significance import SIGNIFICANCE_LEVEL, run_matched_pairs_test

MAX_COMPARED_SYSTEMS = 8
MAX_LISTED_SPEAKERS = 50
MAX_ALIGNED_SYSTEMS = 3


@dataclass
class WorstUtterance:
    """An utterance with many errors, and the best systems' scores on it."""

    id: str  # the utterance id
    utterance: Utterance | None  # None if its audio is missing from the data directory
    scores: dict[str, UtteranceScore]  # by system, best first


def _format_p_value(first: ScoredDecode, second: ScoredDecode) -> str:
    p = run_matched_pairs_test(first.position_errors, second.position_errors).p
    return ("<0.001" if p < 0.001 else f"{p:.3f}") + (" *" if p < SIGNIFICANCE_LEVEL else "")


class SetAnalysis:
    """The comparison of the systems that were decoded on one test set.

    Attributes:
        ranked_results: The results, sorted by error count.
        best_result: The first of those.
        unit: "words" or "phones".
        name: The test set's name in the report.
    """

    def __init__(self, results: Iterable[ScoredDecode]) -> None:
        """Rank one or more results that have the same references."""
        self.ranked_results = sorted(results, key=lambda result: result.counts.errors)
        self.best_result = self.ranked_results[0]
        self.unit = "phones" if self.best_result.lang_directory else "words"
        self.name = self.best_result.data_directory.name + (" (phones)" if self.best_result.lang_directory else "")

    @cached_property
    def _utterances(self) -> dict[str, Utterance]:
        return {utterance.id: utterance for utterance in scan_data_dir(self.best_result.data_directory)[0]}

    @cached_property
    def summary(self) -> Table:
        """A table of every system, best first, with a significance test against the best."""
        rows: list[list[Cell]] = [
            [
                f"{result.label} {format_overlap_symbols([result.training_overlap])}".strip(),
                result.wer,
                "{:.1f}–{:.1f}".format(*result.interval) if result.interval else None,
                *(result.counts.substitutions, result.counts.deletions, result.counts.insertions),
                *(result.counts.sentence_rate, result.cer, result.oov_percent),
                result.counts.missing,
                None if result is self.best_result else _format_p_value(result, self.best_result),
            ]
            for result in self.ranked_results
        ]
        rate_heading = "PER %" if self.best_result.lang_directory else "WER %"
        columns = ["System", rate_heading, "95 % interval", "Sub", "Del", "Ins", "SER %", "CER %", "Unknown %"]
        columns += ["Missing", "p against best"]
        return Table(
            self.name, columns, rows, note=describe_test_sets(self.ranked_results), synthetic=self.best_result.synthetic
        )

    def _describe_truncation(self, limit: int) -> str:
        return f" The best {limit} of {len(self.ranked_results)} systems." if len(self.ranked_results) > limit else ""

    def build_significance_table(self) -> Table | None:
        """Return the p-value of every pair of the best systems, or None for under three, which summary covers."""
        top_results = self.ranked_results[:MAX_COMPARED_SYSTEMS]
        if len(top_results) < 3:
            return None
        rows = [
            [better.label, *[""] * index, *(_format_p_value(better, worse) for worse in top_results[index + 1 :])]
            for index, better in enumerate(top_results[:-1])
        ]
        note = "p for the system of each row against that of each column." + self._describe_truncation(
            MAX_COMPARED_SYSTEMS
        )
        return Table("Significance", ["", *(result.label for result in top_results[1:])], rows, note=note)

    def build_speaker_heat_map(self) -> HeatMap | None:
        """Return the best systems' error rates by speaker, or None if the test set has no usable utterances."""
        if not self._utterances:
            return None
        utterance_speakers = [
            self._utterances[u].speaker if u in self._utterances else "?" for u in self.best_result.utterance_ids
        ]
        speakers, speaker_indices = np.unique(utterance_speakers, return_inverse=True)
        word_counts = np.bincount(speaker_indices, self.best_result.word_counts)
        top_results = self.ranked_results[:MAX_COMPARED_SYSTEMS]
        error_counts = np.array([np.bincount(speaker_indices, result.error_counts) for result in top_results])
        rates = 100 * error_counts / np.where(word_counts > 0, word_counts, np.nan)
        listed_indices = np.argsort(-rates[0], kind="stable")[:MAX_LISTED_SPEAKERS]
        note = "Error rate in %, hardest speaker first." + self._describe_truncation(MAX_COMPARED_SYSTEMS)
        note += f" The hardest {len(listed_indices)} of {len(speakers)} speakers." * (
            len(listed_indices) < len(speakers)
        )
        rows = [f"{speakers[index]} ({word_counts[index]:.0f} {self.unit})" for index in listed_indices]
        return HeatMap(
            "By speaker", rows, [result.label for result in top_results], rates.T[listed_indices].tolist(), note=note
        )

    def find_worst_utterances(self, count: int) -> list[WorstUtterance]:
        """Find the utterances on which the best system makes most errors. The next best systems break ties.

        Args:
            count: The maximum number of utterances.

        Returns:
            The utterances, worst first, without those that all these systems decode correctly.
        """
        top_results = self.ranked_results[:MAX_ALIGNED_SYSTEMS]
        total_errors = np.sum([result.error_counts for result in top_results], axis=0)
        utterance_ids = [
            self.best_result.utterance_ids[index]
            for index in np.lexsort((-total_errors, -self.best_result.error_counts))[:count]
            if total_errors[index]
        ]
        scores = {
            r.label: score_files(r.data_directory, r.decode_directory, r.lang_directory, utterance_ids)
            for r in top_results
            if utterance_ids
        }
        return [
            WorstUtterance(
                key, self._utterances.get(key), {label: system_scores[key] for label, system_scores in scores.items()}
            )
            for key in utterance_ids
        ]


def analyse_test_sets(results: Iterable[ScoredDecode]) -> list[SetAnalysis]:
    """Group results by test set. Variants decoded on the same data have the same references, and are one group.

    Args:
        results: The results of any systems and test sets.

    Returns:
        An analysis of each group.
    """
    groups: dict[tuple[str, str], list[ScoredDecode]] = {}
    for result in results:
        # Each model's lexicon converts the references to phones, so phone results are comparable only within a model.
        groups.setdefault((result.data_directory.name, str(result.lang_directory or "")), []).append(result)
    return [SetAnalysis(group) for group in groups.values()]
