"""The benchmark's figures."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .._evaluation.chance import LEVEL

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "os^Dv"


def plot_scores(subjects: pd.DataFrame, chance: float) -> Figure:
    """Draw each subject's accuracy and the mean, a panel for each dataset."""
    figure, panels = _panels(subjects, width=3.2, height=3.8)
    names = list(subjects["pipeline"].unique())
    for axes, rows in panels:
        grid = 100 * rows.pivot(index="subject", columns="pipeline", values="accuracy")
        grid, places = grid.reindex(columns=names), np.arange(len(names))
        offsets = np.linspace(-0.25, 0.25, len(grid) + 2)[1:-1]
        dots = axes.scatter(
            grid, places + offsets[:, None], s=14, c=_COLOURS[1], alpha=0.5
        )
        means = axes.scatter(grid.mean(), places, s=200, c=_COLOURS[0], marker="|")
        line = axes.axvline(100 * chance, color="0.6", linestyle=":")
        axes.set(xlabel="Accuracy (%)", yticks=places, yticklabels=names)
        axes.set(xlim=(None, 102), ylim=(len(names) - 0.5, -0.5))
    figure.legend(
        [dots, means, line],
        ["subject", "mean", "chance"],
        loc="outside lower center",
        ncols=3,
        frameon=False,
    )
    return figure


def plot_curves(curves: pd.DataFrame) -> Figure:
    """Draw test error against the share of trials used for training."""
    figure, panels = _panels(curves, width=3.6, height=3.6)
    names = list(curves["pipeline"].unique())
    handles: dict[str, Any] = {}
    for axes, rows in panels:
        for name, curve in rows.sort_values("ratio").groupby("pipeline"):
            style = names.index(name)
            handles[name] = axes.errorbar(
                100 * curve["ratio"],
                curve["error_percent"],
                curve["sd_percent"],
                color=_COLOURS[style % len(_COLOURS)],
                marker=_MARKERS[style % len(_MARKERS)],
                markersize=4,
                linewidth=1.2,
                elinewidth=0.6,
            )
        axes.set(xlabel="Training trials (%)")
    figure.supylabel("Test error (%), mean and SD over the splits", size="medium")
    figure.legend(
        [handles[name] for name in names],
        names,
        loc="outside right center",
        frameon=False,
    )
    return figure


def plot_statistics(statistics: pd.DataFrame, names: list[str]) -> Figure:
    """Draw the effect size of each row's pipeline over each column's."""
    figure, panels = _panels(statistics, width=4.6, height=5.2)
    for axes, rows in panels:
        effect, p = (
            rows.pivot(index="pipe1", columns="pipe2", values=column)
            .reindex(index=names, columns=names)
            .to_numpy()
            for column in ("smd", "p")
        )
        image = axes.imshow(np.clip(effect, -2, 2), cmap="RdBu", vmin=-2, vmax=2)
        winners, losers = np.nonzero(p < LEVEL)
        axes.scatter(losers, winners, s=60, c="w", marker="*", edgecolors="k")
        axes.set_xticks(range(len(names)), names, rotation=45, ha="right")
        axes.set_yticks(range(len(names)), names)
    figure.colorbar(
        image,
        ax=[axes for axes, _ in panels],
        shrink=0.7,
        extend="both",
        label="Row less column (standardised difference)",
    )
    figure.supxlabel(f"Stars: one-sided p < {LEVEL}, uncorrected", size="medium")
    return figure


def _panels(
    table: pd.DataFrame, *, width: float, height: float
) -> tuple[Figure, list[tuple[Axes, pd.DataFrame]]]:
    groups = list(table.groupby("dataset", sort=False))
    figure = Figure((2 + width * len(groups), height), dpi=150, layout="constrained")
    row = figure.subplots(1, len(groups), sharey=True, squeeze=False)[0]
    for axes, (dataset, _) in zip(row, groups, strict=True):
        axes.set_title(dataset)
        axes.spines[["top", "right"]].set_visible(False)
    return figure, [(axes, rows) for axes, (_, rows) in zip(row, groups, strict=True)]
