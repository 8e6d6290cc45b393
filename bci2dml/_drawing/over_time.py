"""The figure of scores over time."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .style import (
    GREY,
    INK,
    MEDIUM,
    PALE,
    SMALL,
    colour,
    finish,
    label,
    legend,
    make_axes,
)

_TITLES = {"accuracy": "Accuracy", "roc_auc": "ROC-AUC"}


def plot_over_time(
    scores: Any,
    *,
    score: str = "accuracy",
    axes: Any = None,
    show: bool = True,
) -> Figure:
    """Draw the score at each time, and of training at one time and testing at another.

    Parameters
    ----------
    scores : TimeScores or dict of str to TimeScores
        From :func:`bci2dml.decode_over_time`. A dict draws several methods' means
        together, with the first one's level of luck.
    score : {"accuracy", "roc_auc"}
        Which to draw. ROC-AUC suits a rare class.
    axes : list of matplotlib.axes.Axes or None
        One, or two if ``generalize`` was on. None makes a figure.
    show : bool
        Show the figure, if there is a screen.

    Returns
    -------
    matplotlib.figure.Figure
        Thin lines are folds. Scores that may be luck at one time or another are
        shaded, and those above have a filled dot.
    """
    named = dict(scores) if isinstance(scores, Mapping) else {"": scores}
    if not named or not all(hasattr(each, "roc_auc_level") for each in named.values()):
        raise TypeError(
            "Expected what bci2dml.decode_over_time(epochs) returns, got "
            f"{type(scores).__name__}."
        )
    if score not in _TITLES:
        raise ValueError(f"score must be one of {list(_TITLES)}, got {score!r}.")
    scores = next(iter(named.values()))
    matrix = getattr(scores, f"{score}_matrix") if len(named) == 1 else None
    count = 1 if matrix is None else 2
    figure, panels = make_axes(axes, (1, count), (2.6 + 2.8 * count, 3.4))
    _draw_courses(panels[0], named, score)
    if matrix is not None:
        means = matrix.mean(axis=0)
        lowest = min(0.5, np.quantile(means, 0.1))
        mesh = panels[1].pcolormesh(
            scores.times, scores.times, means, cmap="Purples", vmin=lowest, vmax=1
        )
        panels[1].axline((scores.times[0],) * 2, slope=1, color=GREY, linewidth=0.6)
        panels[1].set_aspect("equal")
        label(panels[1], "Across time", "Test time (s)", "Training time (s)")
        bar = figure.colorbar(mesh, ax=panels[1], shrink=0.8)
        bar.set_label(_TITLES[score], fontsize=MEDIUM)
        bar.ax.tick_params(labelsize=SMALL)
    return finish(figure, show)


def _draw_courses(ax: Axes, named: dict[str, Any], score: str) -> None:
    lines, lowest = [], 1.0
    for code, scores in reversed([*enumerate(named.values())]):  # the first on top
        folds, tint = getattr(scores, score), colour(code) if len(named) > 1 else INK
        if len(named) == 1:
            ax.plot(scores.times, folds.T, color=GREY, linewidth=0.6, alpha=0.6)
        means, lowest = folds.mean(axis=0), min(lowest, folds.min())
        style: dict[str, Any] = {"color": tint, "ms": 4, "clip_on": False}
        lines += ax.plot(scores.times, means, "o-", mfc="white", **style)
        level = scores.corrected_level if score == "accuracy" else scores.roc_auc_level
        ax.plot(scores.times[means > level], means[means > level], "o", **style)
    if len(named) > 1:
        legend(ax, lines[::-1], list(named), loc="upper left")
    ax.axhspan(0, level, color=PALE, linewidth=0, zorder=0)
    ax.axhline(level, color=INK, linewidth=0.8, linestyle="--")
    ax.text(0.98, 0.03, "may be luck", ha="right", size=SMALL, transform=ax.transAxes)
    if scores.times[0] < 0 < scores.times[-1]:
        ax.axvline(0, color=GREY, linewidth=0.8)
    ax.set_ylim(np.clip(lowest - 0.15, 0, 0.35), 1.02)
    label(
        ax,
        f"In windows of {scores.length:g} s",
        "Middle of the window (s from the cue)",
        _TITLES[score],
    )
