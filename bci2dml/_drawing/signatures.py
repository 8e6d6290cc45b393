"""Figures of single trials in the learned metric."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from .._inspection.components import get_components
from .._inspection.inspected import read_model
from .._inspection.signatures import Explanation, get_signatures, score_rows
from .style import (
    GREY,
    INK,
    SMALL,
    colour,
    finish,
    label,
    legend,
    make_axes,
    marker,
    plain,
)

_MOST_BARS = 8


def plot_signatures(
    model: Any,
    epochs: Any,
    y: Any = None,
    *,
    held_out: Any = None,
    axes: Any = None,
    show: bool = True,
) -> Figure:
    """Draw each trial as a point, by its signature in the first two components.

    A component's row of :func:`get_signatures` becomes one number: its place along
    the direction in which the training classes differ most. Training trials always
    look well apart, so judge by the held-out ones, which are drawn filled.

    Parameters
    ----------
    model : Decoder, RTDBMLFilter, SpatioTemporalFilter or sklearn.pipeline.Pipeline
        Fitted.
    epochs : mne.Epochs or ndarray
        The training trials and any held-out ones.
    y : array-like of shape (n_trials,) or None
        Their labels. None takes the event codes.
    held_out : array-like or None
        The indices, or a mask, of the trials that the model was not fitted on.
    axes : matplotlib.axes.Axes or None
        None makes a figure.
    show : bool
        Show the figure, if there is a screen.

    Returns
    -------
    matplotlib.figure.Figure
        In units of the training trials' standard deviation. With a single
        component, the second axis is the trial's number.
    """
    codes, names = read_model(model).classes(epochs, y)
    training = _training_mask(held_out, codes)
    scores = score_rows(get_signatures(model, epochs)[:, :2], codes, training)
    two = scores.shape[1] == 2
    across, up = scores[:, 0], scores[:, 1] if two else np.arange(len(codes))
    figure, (ax,) = make_axes(axes, (1, 1), (5.8, 4.0))
    for code in np.unique(codes):
        for chosen, face, size in (
            (training, "none", 22),
            (~training, colour(code), 38),
        ):
            trials = chosen & (codes == code)
            ax.scatter(
                across[trials],
                up[trials],
                size,
                marker=marker(code),
                facecolors=face,
                edgecolors=colour(code) if face == "none" else "white",
                alpha=0.6 if face == "none" else 1,
                linewidths=0.8,
                zorder=2 if face == "none" else 3,
            )
    keys = [(names[c], marker(c), colour(c), colour(c)) for c in np.unique(codes)]
    keys.append(("training", "o", GREY, "none"))
    if not training.all():
        keys.append(("held out", "o", GREY, GREY))
    handles = [Line2D([], [], ls="", marker=m, color=c, mfc=f) for _, m, c, f in keys]
    outside = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if axes is None else {}
    legend(ax, handles, [key[0] for key in keys], **outside)
    peaks = enumerate(get_components(model, epochs, y).peaks[:2], start=1)
    titles = [f"Component {number} · {plain(peak)} (SD)" for number, peak in peaks]
    label(ax, "Signatures", titles[0], titles[1] if two else "Trial")
    return finish(figure, show)


def _training_mask(held_out: Any, codes: np.ndarray) -> np.ndarray:
    training = np.ones(len(codes), bool)
    if held_out is not None and np.size(held_out):
        try:
            training[np.asarray(held_out)] = False
        except IndexError as error:
            raise ValueError(
                f"held_out must be indices, or a mask, of the {len(codes)} trials "
                f"({error})."
            ) from error
    if len(np.unique(codes[training])) < 2:
        raise ValueError(
            "The axes come from training trials of two classes or more. Give them "
            "together with the held-out ones, and mark only those in held_out."
        )
    return training


def plot_explanation(
    explanation: Explanation, *, axes: Any = None, show: bool = True
) -> Figure:
    """Draw each component's part in one decision, and the nearest training trials.

    Parameters
    ----------
    explanation : Explanation
        From :func:`explain_trial`.
    axes : list of matplotlib.axes.Axes or None
        Two. None makes a figure.
    show : bool
        Show the figure, if there is a screen.

    Returns
    -------
    matplotlib.figure.Figure
        Components after the eighth are drawn with the rest.
    """
    figure, (left, right) = make_axes(axes, (1, 2), (8.2, 3.0), width_ratios=[3, 2])
    draw_contributions(left, explanation)
    names = explanation.class_names
    places = np.arange(len(explanation.neighbors))
    for place, name in enumerate(explanation.neighbor_classes):
        code = names.index(name)
        distance = explanation.distances[place]
        right.plot(distance, place, marker(code), color=colour(code))
    near = zip(explanation.neighbors, explanation.neighbor_classes, strict=True)
    right.set_yticks(places, [f"{i}: {plain(name, 18)}" for i, name in near])
    right.set_ylim(len(places) - 0.5, -0.5)
    right.grid(axis="y", linewidth=0.4)
    right.locator_params(axis="x", nbins=4)
    label(right, "Nearest training trials", "Distance")
    right.tick_params(axis="y", labelsize=SMALL, length=0)
    return finish(figure, show)


def draw_contributions(ax: Axes, explanation: Explanation) -> None:
    """Draw a bar for each component's part in a decision, and one for the rest."""
    names, shown = explanation.class_names, explanation.contributions[:_MOST_BARS]
    rest = explanation.rest + explanation.contributions[_MOST_BARS:].sum()
    values = np.r_[shown, rest]
    sides = [explanation.predicted, explanation.rival]
    colours = [colour(names.index(sides[int(value < 0)])) for value in values]
    ax.bar(range(len(values)), values, color=colours)
    peaks = enumerate(explanation.peaks[:_MOST_BARS], start=1)
    ticks = [f"{number}\n{plain(peak, 7)}" for number, peak in peaks]
    ax.set_xticks(range(len(values)), [*ticks, "rest"])
    ax.axhline(0, color=INK, linewidth=0.8)
    winner, rival = (plain(name, 18) for name in sides)
    label(ax, f"Why {winner} and not {rival}", "Component", "Evidence")
