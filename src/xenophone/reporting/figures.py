"""Curves and large heat maps as SVG, the same bytes on every run."""

import io
import warnings
from itertools import cycle
from typing import Any

from xenophone.reporting.sections import Curve, HeatMap, Section

_STYLE: Any = {
    "svg.fonttype": "none",  # the browser's fonts cover more of the IPA than matplotlib's
    "svg.hashsalt": "xenophone",
    "text.parse_math": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_MAX_TICK_COUNT = 150


def _draw_curve(figure: Any, curve: Curve) -> None:
    figure.set_size_inches(7.5, 3.8)
    axes = figure.subplots()
    lines = [
        axes.plot([x for x, _ in points], [y for _, y in points], marker=marker * (len(points) < 40))[0]
        for points, marker in zip(curve.lines.values(), cycle("os^Dv<>"))
    ]
    if curve.log_x:
        xs = sorted({x for points in curve.lines.values() for x, _ in points})
        # A plain log scale would drop the point at x = 0.
        smallest = min((x for x in xs if isinstance(x, int | float) and x > 0), default=1)
        axes.set_xscale(**{"value": "symlog", "linthresh": smallest} if 0 in xs else {"value": "log"})
        axes.xaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
        if len(xs) <= 12:
            axes.set_xticks(xs)
        axes.autoscale_view()
    axes.set(xlabel=curve.x_label, ylabel=curve.y_label)
    axes.grid(alpha=0.3)
    figure.legend(lines, list(curve.lines), loc="outside right upper", frameon=False)


def _draw_heat_map(figure: Any, heat_map: HeatMap) -> None:
    figure.set_size_inches(
        *(2.5 + 0.18 * min(len(names), _MAX_TICK_COUNT) for names in (heat_map.columns, heat_map.rows))
    )
    axes = figure.subplots()
    figure.colorbar(axes.imshow(heat_map.values, cmap="Blues", interpolation="none", aspect="auto"), shrink=0.6)
    for axis, names in (axes.xaxis, heat_map.columns), (axes.yaxis, heat_map.rows):
        step = 1 + len(names) // _MAX_TICK_COUNT
        axis.set_ticks(range(0, len(names), step), names[::step])
    axes.tick_params("x", labelrotation=90 if max(len(str(name)) for name in heat_map.columns) > 2 else 0)
    axes.set(xlabel=heat_map.column_label, ylabel=heat_map.row_label)


def render_svg(section: Section) -> str | None:
    """Draw a section that needs a figure.

    Args:
        section: Any section.

    Returns:
        The SVG text of a curve or of a heat map too large for a table, or else None.
    """
    is_large_map = isinstance(section, HeatMap) and not section.as_table() and section.rows and section.columns
    if not (is_large_map or isinstance(section, Curve)):
        return None
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context(_STYLE), warnings.catch_warnings(action="ignore", category=UserWarning):  # missing glyphs
        figure = Figure(layout="constrained")
        if isinstance(section, Curve):
            _draw_curve(figure, section)
        elif isinstance(section, HeatMap):
            _draw_heat_map(figure, section)
        svg = io.StringIO()
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return svg.getvalue()
