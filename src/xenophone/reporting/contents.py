"""The contents that RESULTS.md and report.html have in common."""

from dataclasses import dataclass

from xenophone import __version__
from xenophone.reporting.analysis import SetAnalysis
from xenophone.reporting.results import ScoredDecode, pivot
from xenophone.reporting.sections import Section, Table
from xenophone.reporting.training_overlap import format_overlap_footnote

MAX_MARKDOWN_TEST_SETS = 4  # with more, RESULTS.md has no table for each
METHOD_NOTE = (
    "Intervals come from resampling utterances. p is from the matched-pairs test on error segments, not "
    "corrected for the number of comparisons; * means p < 0.05. Missing counts the utterances with no "
    "hypothesis, which are scored as deletions. CER counts wrong characters. Unknown is the percentage of the "
    "reference words that are out of the recogniser's vocabulary."
)


@dataclass
class ReportContents:
    """The input of the Markdown and HTML writers."""

    title: str  # the main heading
    note: str  # text under the title
    command: str  # the command line that repeats the run
    results: list[ScoredDecode]  # every scored decode
    set_analyses: list[SetAnalysis]  # one per test set
    sections: list[Section]  # the recipe's tables and figures

    @property
    def version(self) -> str:
        """The version of xenophone."""
        return __version__

    @property
    def warning(self) -> str:
        """The warning about synthetic speech, or "" if every result is on real speech."""
        synthetic = [result.synthetic for result in self.results]
        subject = "These results are" if all(synthetic) else "The results marked synthetic are"
        return f"{subject} on synthetic speech, and do not predict accuracy on real speech." * any(synthetic)

    @property
    def footnote(self) -> str:
        """The footnote on what a pretrained model trained on, or "" if no model has a training record."""
        return format_overlap_footnote([result.training_overlap for result in self.results])

    @property
    def overview(self) -> Table | None:
        """A table of all error rates, or None if there is one test set, over 12 columns, or mostly empty cells."""
        columns = {result.test_set for result in self.results}
        is_dense = 2 * len(self.results) >= len(columns) * len({result.system for result in self.results})
        if len(self.set_analyses) > 1 and len(columns) <= 12 and is_dense:
            return pivot(
                "Error rates in %",
                self.results,
                intervals=True,
                characters=len(self.set_analyses) > MAX_MARKDOWN_TEST_SETS,
            )
        return None
