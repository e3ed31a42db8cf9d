"""Finds every problem of a data directory before slow work starts. It repairs nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from xenophone.corpora.datadir import SKIPPED_FILE, Utterance, scan_data_dir
from xenophone.files.audio import AudioError, check_audio
from xenophone.files.text import read_lines
from xenophone.parallel.pool import map_shards

_UTTERANCES_PER_TASK = 200


@dataclass
class ValidationReport:
    """The results of validating data directories."""

    summary: list[str] = field(default_factory=list)  # a line on the size of each directory
    errors: list[str] = field(default_factory=list)  # problems that would stop a later step
    warnings: list[str] = field(default_factory=list)  # problems that can change the meaning of results
    transcripts: dict[Path, dict[str, tuple[str, ...]]] = field(default_factory=dict)  # by directory and id

    def format_lines(self, max_message_count: int | None = None) -> list[str]:
        """Format the report.

        Args:
            max_message_count: How many errors, and how many warnings, to list; by default, all.

        Returns:
            The summary, the errors, the warnings and a line of totals.
        """
        lines = list(self.summary)
        for label, problems in ("error", self.errors), ("warning", self.warnings):
            lines += [f"{label}: {problem}" for problem in problems[:max_message_count]]
            if max_message_count is not None and len(problems) > max_message_count:
                lines.append(f"and {len(problems) - max_message_count} more {label}s.")
        return [*lines, f"Errors: {len(self.errors)}. Warnings: {len(self.warnings)}."]


def validate_data_dirs(
    data_directory: Path, test_directories: Sequence[Path] = (), checks_audio: bool = True, checks_features: bool = True
) -> ValidationReport:
    """Validate data directories, and check that the test sets are disjoint from the training set.

    Args:
        data_directory: The training set.
        test_directories: Test sets, which should have no speaker or recording in common with data_directory.
        checks_audio: Whether to check that each recording is readable.
        checks_features: Whether to check that an existing feats.scp lists every readable utterance.

    Returns:
        The report. Problems in the directories are listed there, and not raised.
    """
    report = ValidationReport()
    train_utterances = _check_data_dir(data_directory, checks_audio, checks_features, report)
    speakers, sources = {u.speaker for u in train_utterances}, {u.audio for u in train_utterances}
    overlaps = []
    for test_directory in test_directories:
        test_utterances = _check_data_dir(test_directory, checks_audio, checks_features, report)
        if common_speakers := sorted(speakers & {u.speaker for u in test_utterances}):
            overlaps.append(
                f"{data_directory} and {test_directory} share speakers, so error rates will be too low "
                f"for unseen speakers: {' '.join(common_speakers)}. Split by speaker with --part."
            )
        if repeated_ids := [u.id for u in test_utterances if u.audio in sources]:
            overlaps.append(
                f"{len(repeated_ids)} recordings of {test_directory} are also in {data_directory}, "
                f"such as {repeated_ids[0]}."
            )
    report.warnings[:0] = overlaps
    return report


def _check_data_dir(
    data_directory: Path, checks_audio: bool, checks_features: bool, report: ValidationReport
) -> list[Utterance]:
    utterances, malformed, unpaired, unusable = scan_data_dir(data_directory)
    report.errors += malformed + unpaired + ([] if utterances else unusable)
    if not utterances or any("--allow-commands" in problem for problem in malformed):
        return []
    report.warnings += [f"left out of {data_directory}: {line}" for line in unusable]
    report.errors += _check_feature_coverage(data_directory, utterances) if checks_features else []
    if utterances[0].words is None:
        report.warnings.append(f"{data_directory} has no transcripts: it can be decoded, but not trained on or scored.")
    report.transcripts[data_directory] = {u.id: u.words for u in utterances if u.words is not None}
    summary = f"{data_directory}: {len(utterances)} utterances, {len({u.speaker for u in utterances})} speakers"
    if checks_audio:
        batches = [
            utterances[start : start + _UTTERANCES_PER_TASK]
            for start in range(0, len(utterances), _UTTERANCES_PER_TASK)
        ]
        results = [result for batch in map_shards(_check_recordings, batches, "Checking audio") for result in batch]
        report.warnings += [result for result in results if isinstance(result, str)]
        if readable := [result for result in results if not isinstance(result, str)]:
            rates = " and ".join(map(str, sorted({rate for rate, _ in readable})))
            summary += f", {sum(seconds for _, seconds in readable) / 60:.1f} minutes at {rates} Hz"
        else:
            report.errors.append(f"{data_directory}: none of its recordings can be read. Check the paths in wav.scp.")
    if (data_directory / SKIPPED_FILE).exists():
        report.warnings += [
            f"left out of {data_directory}: {line}" for _, line in read_lines(data_directory / SKIPPED_FILE)
        ]
    report.summary.append(f"{summary}.")
    return utterances


def _check_feature_coverage(data_directory: Path, utterances: Sequence[Utterance]) -> list[str]:
    """Return an error message if feats.scp omits an utterance whose recording is readable."""
    if not (scp := data_directory / "feats.scp").is_file():
        return []
    listed_ids = {line.split()[0] for _, line in read_lines(scp)}
    unlisted = [u for u in utterances if u.id not in listed_ids]
    missing_ids = [
        u.id for u, result in zip(unlisted, _check_recordings(unlisted), strict=True) if not isinstance(result, str)
    ]
    problem = (
        f"{scp} is missing {len(missing_ids)} of {len(utterances)} utterances, such as {' '.join(missing_ids[:3])}"
    )
    return [f"{problem}. Run steps/make_mfcc.py again, or delete the file."] if missing_ids else []


def _check_recordings(utterances: Sequence[Utterance]) -> list[tuple[int, float] | str]:
    """Return the sample rate in Hz and the duration in seconds of each utterance, or else its error message."""
    results: list[tuple[int, float] | str] = []
    for utterance in utterances:
        try:
            results.append(check_audio(utterance.audio))
        except AudioError as error:
            results.append(f"{utterance.id} is unreadable (skipped in training, deletions in scoring): {error}")
    return results
