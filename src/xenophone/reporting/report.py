"""Writes a work directory's results.csv, RESULTS.md and report.html."""

import logging
import shlex
from collections.abc import Sequence
from pathlib import Path

from xenophone.files.errors import InputError, format_located_message
from xenophone.reporting.analysis import analyse_test_sets
from xenophone.reporting.contents import ReportContents
from xenophone.reporting.markdown import write_markdown
from xenophone.reporting.page import write_page
from xenophone.reporting.results import collect_results, write_results_csv
from xenophone.reporting.sections import read_sections
from xenophone.scoring.error_rates import format_error_summary

MAX_LOGGED_RESULTS = 8

logger = logging.getLogger(__name__)


def write_report(
    work_directory: Path,
    title: str = "Results",
    command: str = "",
    synthetic: bool = False,
    sections_directory: Path | None = None,
    includes_audio: bool = False,
    systems: Sequence[str] = (),
    note: str = "",
) -> None:
    """Score every decode directory, and write results.csv, RESULTS.md and report.html.

    Args:
        work_directory: Contains data/SET and exp/SYSTEM/decode_SET, and receives the report.
        title: The main heading.
        command: The command line that repeats the run; by default, `xenophone report` on work_directory.
        synthetic: Whether to label every result as synthetic.
        sections_directory: Contains the JSON files of report sections; by default, sections/ in work_directory.
        includes_audio: Whether report.html embeds the audio of the worst utterances.
        systems: The systems to report, in order; by default, all.
        note: Text under the title.

    Raises:
        InputError: If there is nothing to report, a decode directory has no data directory, or a section file is
            malformed.
    """
    results = collect_results(work_directory, synthetic, systems)
    files = sorted((sections_directory or work_directory / "sections").glob("[!.]*.json"))
    sections = [section for file in files for section in read_sections(file)]
    if not results and not sections:
        message = "nothing to report: there is no exp/SYSTEM/decode_SET/text to score. Decode a test set first."
        raise InputError(format_located_message(work_directory, None, message))
    command = command or shlex.join(["xenophone", "report", str(work_directory.absolute())])
    contents = ReportContents(title, note, command, results, analyse_test_sets(results), sections)
    write_results_csv(work_directory / "results.csv", results)
    write_markdown(work_directory / "RESULTS.md", contents)
    write_page(work_directory / "report.html", contents, includes_audio)
    for result in results if len(results) <= MAX_LOGGED_RESULTS else ():
        logger.info("%s: %s on %s", result.system, format_error_summary(result.counts)[0], result.test_set)
    logger.info("Wrote results.csv, RESULTS.md and report.html in %s.", work_directory)
