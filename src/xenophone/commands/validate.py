"""The validation report on data directories and their lexicon."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from xenophone.corpora.validation import ValidationReport, validate_data_dirs
from xenophone.files.atomic import write_lines
from xenophone.files.errors import MAX_LISTED_PROBLEMS, InputError, quote_text

_MAX_PRINTED_PROBLEMS = 200  # errors, and as many warnings, in the printed report
_MAX_PRINTED_WITH_REPORT_FILE = 20  # if a file has the full report and there are no errors


def run_validation(
    data_directory: Path,
    test_directories: Sequence[Path],
    lang_directory: Path | None,
    check_audio: bool,
    check_features: bool,
    strict: bool,
    report_path: Path | None,
) -> None:
    """Validate data directories and print the report.

    Args:
        data_directory: The training data.
        test_directories: Test sets to validate with it.
        lang_directory: If given, words without a pronunciation in it are reported.
        check_audio: Also validate the audio files.
        check_features: Also validate the stored features.
        strict: Treat warnings as errors.
        report_path: If given, the full report is also written to this file.

    Raises:
        InputError: If the report has errors or, with `strict`, warnings.
    """
    report = validate_data_dirs(data_directory, test_directories, check_audio, check_features)
    if lang_directory:
        try:
            report.warnings[:0] = _find_coverage_problems(lang_directory, data_directory, report)
        except InputError as error:
            report.errors += str(error).splitlines()
    limit = _MAX_PRINTED_WITH_REPORT_FILE if report_path and not report.errors else _MAX_PRINTED_PROBLEMS
    print("\n".join(report.format_lines(limit)))
    if report_path:
        write_lines(report_path, report.format_lines())
    if report.errors or (strict and report.warnings):
        raise InputError("Correct the problems in the report above, then repeat the command.")


def _find_coverage_problems(lang_directory: Path, data_directory: Path, report: ValidationReport) -> list[str]:
    from xenophone.language.lexicon.coverage import find_coverage_problems
    from xenophone.language.lexicon.lang import Lang

    lang, problems = Lang.load(lang_directory), []
    for directory, transcripts in report.transcripts.items():
        if directory == data_directory:
            problems += find_coverage_problems(lang, transcripts) if transcripts else []
            continue
        counts = Counter(chain.from_iterable(transcripts.values()))
        pronunciations = lang.pronounce(counts)
        if oov_words := [
            f"{quote_text(word)} ({count})" for word, count in counts.most_common() if word not in pronunciations
        ]:
            problems.append(
                f"{len(oov_words)} words of {directory} have no pronunciation and cannot be recognised: "
                f"{', '.join(oov_words[:MAX_LISTED_PROBLEMS])}. Add them to the lexicon."
            )
    return problems
