"""Figures of the scores, and of the checks on them."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import confusion_matrix

from .._drawing.style import GREY, INK, PALE, SMALL, finish, label, make_axes, plain
from .._evaluation.chance import TOO_FEW
from .._evaluation.comparison import Comparison
from .._evaluation.controls import BEFORE_CUE
from .._evaluation.trust import Trust, chance_limit, require_comparison

# Blue and orange mean classes, so scores have a hue of their own.
_DARK, _LIGHT = "#8E86B8", "#C9C6DD"


def plot_scores(
    comparison: Comparison, *, axes: Any = None, show: bool = True
) -> Figure:
    """Draw each method's accuracy, and Decoder's confusion matrix.

    Parameters
    ----------
    comparison : Comparison
        From :func:`bci2dml.compare`.
    axes : list of matplotlib.axes.Axes or None
        Two. None makes a figure.
    show : bool
        Show the figure, if there is a screen.

    Returns
    -------
    matplotlib.figure.Figure
        Bars are means and dots are folds. Accuracies that may be luck are shaded.
    """
    require_comparison(comparison)
    scores = comparison.scores
    height = max(2.9, 0.9 + 0.4 * scores["method"].nunique())
    figure, (left, right) = make_axes(axes, (1, 2), (8.2, height), width_ratios=[3, 2])
    methods = scores.groupby("method", sort=False)["accuracy"]
    _draw_scores(left, {str(name): folds.to_numpy() for name, folds in methods})
    _shade_chance(left, comparison.chance_level)
    label(left, "Held-out accuracy", "Accuracy")

    counts = confusion_matrix(
        comparison.labels,
        comparison.predictions["Decoder"],
        labels=list(comparison.class_names),
    )
    rates = counts / counts.sum(axis=1, keepdims=True)
    right.imshow(rates, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts):
        ink = "white" if rates[row, column] > 0.55 else INK
        right.text(column, row, str(count), color=ink, ha="center", va="center")
    names = [plain(name, 12) for name in comparison.class_names.values()]
    slant: dict[str, Any] = {"rotation": 35, "ha": "right"} if len(names) > 2 else {}
    right.set_xticks(range(len(names)), names, **slant)
    right.set_yticks(range(len(names)), names)
    label(right, "Decoder's confusions", "Predicted", "True")
    right.spines[:].set_visible(False)
    right.tick_params(length=0)
    return finish(figure, show)


def plot_trust(trust: Trust, *, axes: Any = None, show: bool = True) -> Figure:
    """Draw the permutation test, the controls, the stability and the objective.

    Parameters
    ----------
    trust : Trust
        From :func:`check_trust`.
    axes : list of matplotlib.axes.Axes or None
        Four, or two for a decoder with ``rank=0``. None makes a figure.
    show : bool
        Show the figure, if there is a screen.

    Returns
    -------
    matplotlib.figure.Figure
        Scores that 95% of the shuffles stay within are shaded.
    """
    n_rows = 2 if len(trust.objective) else 1
    figure, (null, controls, *learned) = make_axes(
        axes, (n_rows, 2), (8.2, 2.8 * n_rows)
    )
    null.hist(trust.null_scores, 40, range=(0, 1), color=GREY, rwidth=0.9)
    null.axvline(trust.score, color=INK, linewidth=2)
    null.annotate(
        f"true labels\np = {trust.p_value:.2g}" if trust.testable else TOO_FEW,
        (trust.score, 0.97),
        (-5 if trust.score > 0.5 else 5, 0),
        xycoords=null.get_xaxis_transform(),
        textcoords="offset points",
        ha="right" if trust.score > 0.5 else "left",
        va="top",
        fontsize=SMALL,
    )
    null.set(xlim=(0, 1.02), ylim=(0, 1.3 * null.get_ylim()[1]))
    null.locator_params(axis="y", integer=True, nbins=5)
    label(null, f"{len(trust.null_scores)} shuffles of the labels", "ROC-AUC", "Count")

    scores = {"all channels": np.array([trust.score])}
    for name, row in trust.controls.iterrows():
        count = "" if name == BEFORE_CUE else f" ({row.n_channels:.0f})"
        scores[f"{name}{count}"] = np.array([row.roc_auc])
    _draw_scores(controls, scores)
    _shade_chance(controls, chance_limit(trust))
    label(controls, "Controls", "ROC-AUC")

    if learned:
        _draw_learning(trust, *learned)
    return finish(figure, show)


def _draw_learning(trust: Trust, stability: Axes, objective: Axes) -> None:
    shown = trust.stability[:8]
    numbers = np.arange(1, len(shown) + 1)
    stability.bar(numbers, np.median(shown, axis=1), color=_LIGHT)
    spread = np.linspace(-0.2, 0.2, shown.shape[1])
    stability.scatter(numbers[:, None] + spread, shown, 9, color=INK, clip_on=False)
    stability.set(xticks=numbers, ylim=(0, 1.02))
    label(stability, "Patterns across folds", "Component", "Correlation with match")

    objective.plot(trust.objective, "o:", color=GREY, markersize=4, mfc="white")
    objective.plot(trust.objective[: trust.n_rounds + 1], "o-", color=INK, markersize=5)
    objective.annotate(
        "Decoder stops here",
        (trust.n_rounds, trust.objective[trust.n_rounds]),
        (6, 6),
        ha="left" if 2 * trust.n_rounds < len(trust.objective) else "right",
        textcoords="offset points",
        fontsize=SMALL,
    )
    objective.set_xticks(range(len(trust.objective)))
    label(objective, "Objective", "Rounds of learning", "Loss and penalty")


def _draw_scores(ax: Axes, scores: dict[str, np.ndarray]) -> None:
    """Draw a bar for each mean, the first one dark, and a dot for each fold."""
    for place, folds in enumerate(scores.values()):
        ax.barh(place, folds.mean(), 0.65, color=_LIGHT if place else _DARK)
        if len(folds) > 1:
            heights = place + np.linspace(-0.2, 0.2, len(folds))
            ax.scatter(folds, heights, 9, color=INK, zorder=3, clip_on=False)
        ax.text(1.04, place, f"{folds.mean():.2f}", va="center", fontsize=SMALL)
    ax.set_yticks(range(len(scores)), [plain(name, 26) for name in scores])
    ax.set(xlim=(0, 1.02), ylim=(len(scores) - 0.5, -0.9))


def _shade_chance(ax: Axes, limit: float) -> None:
    ax.axvspan(0, limit, color=PALE, linewidth=0, zorder=0)
    ax.axvline(limit, color=INK, linewidth=0.8, linestyle="--")
    ax.text(limit - 0.015, -0.62, "may be luck", ha="right", va="center", size=SMALL)
