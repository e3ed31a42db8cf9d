"""The tables and figures that a recipe adds to its report. Everything in them is plain text, never markup.

A recipe writes them to WORK/sections/NAME.json, and the report shows them in the order of those names.
"""

import csv
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, replace
from pathlib import Path
from typing import Any

from xenophone.files.atomic import write_text
from xenophone.files.errors import InputError, format_located_message
from xenophone.files.text import read_text
from xenophone.rebuild.guard import guard_output

Cell = str | int | float | None
_MAX_SHADED_COLUMNS = 16  # a larger heat map is a figure
_MAX_SHADED_ROWS = 60  # a larger heat map is a figure
_MAX_LISTED_POINTS = 30  # a curve with more x values has no table


@dataclass
class Section:
    """The base class of a report's sections. All fields but the title are keyword-only."""

    title: str  # the heading
    _: KW_ONLY
    note: str = ""  # text to show with the section
    synthetic: bool = False  # whether the figures come from generated speech
    detail: bool = False  # whether the section is for report.html only


@dataclass
class Text(Section):
    """A section of plain text."""

    text: str  # paragraphs, separated by blank lines


@dataclass
class Table(Section):
    """A table of text and numbers. A cell of None or NaN is shown as a dash."""

    columns: Sequence[str]  # the headings
    rows: Sequence[Sequence[Cell]]  # each with one cell per column
    decimals: int = 1  # decimal places of floats

    def __post_init__(self) -> None:
        """Raise ValueError unless every row has one cell per column."""
        if any(len(row) != len(self.columns) for row in self.rows):
            raise ValueError(f"each row of {self.title} needs {len(self.columns)} cells")

    def shown(self, cell: Cell) -> str:
        """Format a cell.

        Args:
            cell: Text, a number or None.

        Returns:
            The text that the report shows.
        """
        if isinstance(cell, float):
            return "–" if math.isnan(cell) else f"{cell:.{self.decimals}f}"
        return "–" if cell is None else str(cell)

    def is_numeric(self, column: int) -> bool:
        """Check whether a column is numeric, and so aligned on the right.

        Args:
            column: A 0-based index.

        Returns:
            Whether every cell starts like a number. It is False for the first column.
        """
        return column > 0 and all(self.shown(row[column])[:1] in "0123456789+-−–<." for row in self.rows)


@dataclass
class HeatMap(Section):
    """A matrix, shown as shaded numbers, or as a figure beyond 60 rows or 16 columns."""

    rows: Sequence[str]  # the name of each row
    columns: Sequence[str]  # the name of each column
    values: Sequence[Sequence[float | None]]  # shape (rows, columns); None for a missing value
    row_label: str = ""  # the title of the vertical axis
    column_label: str = ""  # the title of the horizontal axis
    decimals: int = 1  # decimal places of the values

    def __post_init__(self) -> None:
        """Convert the values to floats, and raise ValueError if their shape is wrong."""
        self.values = [[math.nan if value is None else float(value) for value in row] for row in self.values]
        if [len(row) for row in self.values] != [len(self.columns)] * len(self.rows):
            raise ValueError(f"{self.title} needs {len(self.rows)} rows of {len(self.columns)} values")

    def as_table(self) -> Table | None:
        """Return the values as a table, or None beyond 60 rows or 16 columns."""
        if len(self.columns) > _MAX_SHADED_COLUMNS or len(self.rows) > _MAX_SHADED_ROWS:
            return None
        labels = [
            f"{self.row_label} ↓" * bool(self.row_label),
            f"{self.column_label} →" * bool(self.column_label),
        ]
        rows: list[list[Cell]] = [[name, *values] for name, values in zip(self.rows, self.values, strict=True)]
        return Table(self.title, [" ".join(labels).strip(), *self.columns], rows, self.decimals)


@dataclass
class Curve(Section):
    """A line chart with one line for each name."""

    x_label: str  # the title of the horizontal axis
    y_label: str  # the title of the vertical axis
    lines: Mapping[str, Sequence[tuple[float | str, float | None]]]  # the (x, y) points of each name
    log_x: bool = False  # whether the horizontal axis is logarithmic
    decimals: int = 1  # decimal places of the y values in the table

    def __post_init__(self) -> None:
        """Convert the y values to floats, with NaN for None."""
        self.lines = {
            name: [(x, math.nan if y is None else float(y)) for x, y in points] for name, points in self.lines.items()
        }

    def as_table(self) -> Table | None:
        """Return the points as a table with a row for each x value, or None beyond 30 rows."""
        xs = list(dict.fromkeys(x for points in self.lines.values() for x, _ in points))
        if len(xs) > _MAX_LISTED_POINTS:
            return None
        xs = xs if any(isinstance(x, str) for x in xs) else sorted(xs)
        lines = [dict(points) for points in self.lines.values()]
        rows = [[x if isinstance(x, str) else f"{x:g}", *(line.get(x) for line in lines)] for x in xs]
        return Table(self.title, [self.x_label, *self.lines], rows, self.decimals)


@dataclass
class Comparison(Section):
    """A measured table beside a published one."""

    measured_table: Table  # stored as "ours"
    published_table: Table  # stored as "published"


_SECTION_CLASSES: dict[str, Any] = {cls.__name__: cls for cls in (Text, Table, HeatMap, Curve, Comparison)}
# The JSON key of each field of Comparison that is a table. Every other field is stored under its name.
_TABLE_KEYS = {"measured_table": "ours", "published_table": "published"}


def read_published_table(path: Path) -> Table:
    """Read a table of published results.

    Args:
        path: A TSV file with a header row. Its first `#` line is the title, and any others are the note.

    Returns:
        The table, whose cells are text, or None where they are empty.

    Raises:
        InputError: If the file has fewer than two columns, or a row is longer than the header.
    """
    comments: list[str] = []
    rows: list[list[Cell]] = []
    columns: list[str] = []
    lines = (f"{line.rstrip()}\n" for line in read_text(path).split("\n"))
    for line_number, fields in enumerate(csv.reader(lines, delimiter="\t"), 1):
        cells = [" ".join(field.split()) for field in fields]
        if cells and cells[0].startswith("#"):
            comments.append(" ".join(cells).strip("# "))
        elif any(cells) and not columns:
            columns = cells
        elif any(cells):
            if len(cells) > len(columns):
                message = f"{len(cells)} cells under {len(columns)} headings. Start a title line with #."
                raise InputError(format_located_message(path, line_number, message))
            rows.append([cell or None for cell in cells + [""] * (len(columns) - len(cells))])
    if len(columns) < 2:
        raise InputError(
            format_located_message(path, None, "no table. Write a header row and rows, with tabs between cells.")
        )
    return Table(comments[0] if comments else "Published", columns, rows, note=" ".join(comments[1:]))


def beside_published(title: str, ours: Table, path: Path, note: str = "") -> Comparison:
    """Build a section that shows a measured table beside a published one.

    Args:
        title: The section's title.
        ours: The measured table.
        path: A TSV file with a header row. Its first `#` line is its title, and any others are its note.
        note: Text to show with the section.

    Returns:
        The section.

    Raises:
        InputError: If the file is unreadable or is not such a table.
    """
    return Comparison(title, ours, read_published_table(path), note=note)


def write_sections(path: Path, main: Iterable[Section], details: Iterable[Section] = ()) -> None:
    """Write report sections as JSON. Their values may be NumPy numbers and arrays.

    Args:
        path: The output file, WORK/sections/NAME.json.
        main: The sections for both RESULTS.md and report.html.
        details: The sections for report.html only.
    """
    sections = [*main, *(replace(section, detail=True) for section in details)]
    entries = [
        {
            "kind": type(section).__name__,
            **{_TABLE_KEYS.get(name, name): value for name, value in asdict(section).items()},
        }
        for section in sections
    ]
    with guard_output(path):
        write_text(path, json.dumps(entries, ensure_ascii=False, indent=1, default=lambda array: array.tolist()) + "\n")


def _build_section(kind: str, **fields: Any) -> Section:
    """Build a section from a JSON object, whose key "kind" names its class."""
    tables = {name: Table(**fields.pop(key)) for name, key in _TABLE_KEYS.items() if key in fields}
    return _SECTION_CLASSES[kind](**fields | tables)


def read_sections(path: Path) -> list[Section]:
    """Read a file that write_sections wrote.

    Args:
        path: The JSON file.

    Returns:
        The sections, in order.

    Raises:
        InputError: If the file is unreadable or is not a list of sections.
    """
    try:
        return [_build_section(**entry) for entry in json.loads(read_text(path))]
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        message = f"not a list of report sections ({error}). Rerun the stage that wrote it, or remove it."
        raise InputError(format_located_message(path, getattr(error, "lineno", None), message)) from None
