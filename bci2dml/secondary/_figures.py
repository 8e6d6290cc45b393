"""One summary and one figure for any experiment: a panel for each dataset."""

from dataclasses import dataclass
from math import ceil
from pathlib import Path

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter

from .._files import atomic_path

_AXIS_LABELS = {
    "cpu_seconds": "Time to fit (CPU seconds)",
    "error": "Test error (%)",
    "max_iter": "Most rounds",
    "n_train": "Training images",
    "objective": "Objective (Eq. 10)",
    "rank": "Rank",
    "regularization": "λ",
    "relative_value": "Complexity / αβη²",
    "size": "Side of the matrix",
    "training_percent": "Training share (%)",
}
_MARKERS = "osD^vPX"
_PANELS_PER_ROW = 4


@dataclass(frozen=True, kw_only=True)
class Panels:
    """Which columns of an experiment's table go where.

    Attributes
    ----------
    x : str or None
        The column along the horizontal axis; None draws a bar for each line.
    line : str
        The column that names the lines.
    values : tuple of str
        The measured columns, each with its own panels.
    log : {"", "x", "y", "xy"}
        The logarithmic axes.
    level : str or None
        A line that does not depend on ``x``, drawn across the panel.
    """

    x: str | None
    line: str = "method"
    values: tuple[str, ...] = ("error",)
    log: str = ""
    level: str | None = None

    def summarise(self, table: pd.DataFrame) -> pd.DataFrame:
        """Give each value's mean and standard deviation over the splits."""
        keys = ["dataset", self.line, *([self.x] if self.x else [])]
        columns = {"splits": ("split", "size")}
        for value in self.values:
            columns |= {value: (value, "mean"), f"{value}_sd": (value, "std")}
        if "published" in table:
            columns["published"] = ("published", "first")
        return table.groupby(keys, sort=False).agg(**columns).reset_index()


def draw(summary: pd.DataFrame, layout: Panels) -> Figure:
    """Draw the means, with one standard deviation to either side."""
    panels = [
        (name, rows, value)
        for name, rows in summary.groupby("dataset", sort=False)
        for value in layout.values
    ]
    n_columns = min(len(panels), _PANELS_PER_ROW)
    n_rows = ceil(len(panels) / n_columns)
    size = (max(3.4 * n_columns, 5.5), 2.8 * n_rows + 0.6)
    figure = Figure(figsize=size, layout="constrained")
    lines = list(summary[layout.line].unique())
    legend: dict[str, Artist] = {}
    for position, (name, rows, value) in enumerate(panels, start=1):
        axes = figure.add_subplot(n_rows, n_columns, position)
        axes.set_title(str(name), parse_math=False)
        axes.spines[["top", "right"]].set_visible(False)
        if layout.x is None:
            _draw_bars(axes, rows, value)
        else:
            _draw_lines(axes, rows, value, layout, lines)
        handles, labels = axes.get_legend_handles_labels()
        legend.update(zip(labels, handles, strict=True))
    figure.legend(
        handles=legend.values(),
        labels=list(legend),
        loc="outside lower center",
        ncols=min(len(legend), max(2, 2 * n_columns - 1)),
        frameon=False,
    )
    return figure


def save_figure(summary: pd.DataFrame, layout: Panels, path: Path) -> None:
    """Draw a summary into a file, whole or not at all."""
    with atomic_path(path) as scratch:
        draw(summary, layout).savefig(scratch, dpi=130)


def _draw_bars(axes: Axes, rows: pd.DataFrame, value: str) -> None:
    methods = rows["method"].tolist()
    spread = rows[f"{value}_sd"].fillna(0)
    axes.barh(methods, rows[value], xerr=spread, color="#8fbbd9", label="Measured")
    axes.plot(rows["published"], methods, "D", color="C3", label="Published")
    axes.invert_yaxis()
    axes.set_xlim(left=0)
    axes.set_xlabel(_AXIS_LABELS[value])


def _draw_lines(
    axes: Axes, rows: pd.DataFrame, value: str, layout: Panels, lines: list[str]
) -> None:
    for line, points in rows.groupby(layout.line, sort=False):
        if line == layout.level:
            axes.axhline(points[value].mean(), color="k", linestyle="--", label=line)
            continue
        index = lines.index(str(line))
        axes.errorbar(
            points[layout.x],
            points[value],
            yerr=points[f"{value}_sd"].fillna(0),
            color=f"C{index}",
            marker=_MARKERS[index % len(_MARKERS)],
            markersize=4,
            elinewidth=0.7,
            label=line,
        )
    axes.set(xlabel=_AXIS_LABELS[str(layout.x)], ylabel=_AXIS_LABELS[value])
    axes.set(**{f"{axis}scale": "log" for axis in layout.log})
    if "x" not in layout.log:
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    elif rows[layout.x].max() < 10 * rows[layout.x].min():
        # Within one decade the default labels are missing or overlap.
        ticks = rows[layout.x].unique()
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.xaxis.set_minor_formatter(NullFormatter())
