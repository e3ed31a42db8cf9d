"""The pooled error rate of several decodes, and its ratio to a baseline's."""

from collections.abc import Iterable
from copy import copy
from functools import cached_property

import numpy as np

from xenophone.arrays import Ints
from xenophone.corpora.datadir import read_data_dir, read_transcripts
from xenophone.corpora.simulate.conditions import ORIGIN_FILE
from xenophone.reporting.results import ScoredDecode, describe_test_sets
from xenophone.scoring.error_rates import ErrorCounts
from xenophone.scoring.significance import estimate_error_rate, estimate_error_ratio

MIN_RESAMPLED_SPEAKERS = 5  # fewer give no useful interval


class ResultPool:
    """Results of `collect_results` that count as one test, such as one system's in several languages.

    Intervals resample speakers, or recordings if there are fewer than five speakers. A data directory's utt2origin
    names the speaker and recording of each noisy copy, and copies are resampled together.
    """

    def __init__(self, results: Iterable[ScoredDecode]) -> None:
        """Pool one or more results.

        Args:
            results: Results of `collect_results`.
        """
        self._results = list(results)

    @property
    def counts(self) -> ErrorCounts:
        """The sum of the results' counts."""
        return sum((result.counts for result in self._results), ErrorCounts())

    @property
    def character_error_rate(self) -> float | None:
        """The character errors in %, or None if there are no reference characters."""
        character_count = sum(result.character_count for result in self._results)
        return (
            sum((r.cer or 0) * r.character_count for r in self._results) / character_count if character_count else None
        )

    @property
    def errors_by_speaker(self) -> dict[str, int]:
        """The number of word errors of each speaker."""
        error_counts: dict[str, int] = {}
        for (speaker, _), error_count in zip(self._origins, self._errors.tolist(), strict=True):
            error_counts[speaker] = error_counts.get(speaker, 0) + error_count
        return error_counts

    def format_error_rate(self, decimals: int = 1) -> str:
        """Format the pooled word error rate.

        Args:
            decimals: The number of decimal places.

        Returns:
            The rate in % with its 95 % interval, as in 4.3 (3.1–5.6).
        """
        word_counts = np.concatenate([result.word_counts for result in self._results])
        return estimate_error_rate(self._errors, word_counts, self._resampling_units).format_cell(decimals)

    def format_error_ratio(self, baseline: ResultPool, decimals: int = 2) -> str:
        """Format the ratio of this pool's errors to a baseline's.

        Args:
            baseline: A pool of the same utterances, in the same order.
            decimals: The number of decimal places.

        Returns:
            The ratio with a paired 95 % interval, as in 0.50 (0.42–0.61).
        """
        return estimate_error_ratio(self._errors, baseline._errors, self._resampling_units).format_cell(decimals)

    def describe_test(self) -> str:
        """Return a sentence on the size of the test, its out-of-vocabulary rate, and the unit of resampling."""
        results = [copy(result) for result in self._results]
        for result in results:  # utt2spk counts a speaker once per condition
            result.speakers = {speaker for speaker, _ in self._origins}
        unit = "speakers" if self._resamples_speakers else "recordings"
        return f"{describe_test_sets(results).removesuffix('.')}; intervals resample {unit}."

    @cached_property
    def _errors(self) -> Ints:
        """The word errors of each utterance, shape (utterance_count,)."""
        return np.concatenate([result.error_counts for result in self._results])

    @cached_property
    def _origins(self) -> list[tuple[str, ...]]:
        """The speaker and the recording of each utterance."""
        tables = {
            directory: read_transcripts(directory / ORIGIN_FILE)
            if (directory / ORIGIN_FILE).is_file()
            else {u.id: (u.speaker, f"{directory.name}-{u.id}") for u in read_data_dir(directory)}
            for directory in {result.data_directory for result in self._results}
        }
        return [tables[result.data_directory][name] for result in self._results for name in result.utterance_ids]

    @property
    def _resamples_speakers(self) -> bool:
        return len({speaker for speaker, _ in self._origins}) >= MIN_RESAMPLED_SPEAKERS

    @property
    def _resampling_units(self) -> list[str]:
        column = 0 if self._resamples_speakers else 1
        return [origin[column] for origin in self._origins]
