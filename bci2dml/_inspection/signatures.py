"""Trials as the metric sees them, and why one was classified as it was."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._fitting.readout import Readout
from .._learner.base import check_count
from .components import get_components
from .inspected import read_model


def get_signatures(model: Any, epochs: Any) -> np.ndarray:
    """Compress each trial to L X Rᵀ, keeping the rows of the learned components.

    Parameters
    ----------
    model : Decoder, RTDBMLFilter, SpatioTemporalFilter or sklearn.pipeline.Pipeline
        Fitted.
    epochs : mne.Epochs or ndarray
        Trials as the model takes them.

    Returns
    -------
    ndarray of shape (n_trials, n_components, n_columns)
        Unitless. Row i belongs to pattern i. The columns are V's components; for a
        Decoder of power, they are the trial matrix's columns, weighted by V. Filters
        on the signal have one column: the log power, up to a constant.
    """
    inspected = read_model(model)
    return np.concatenate(
        [
            inspected.signatures(batch)
            for batch in inspected.matrices(inspected.windows(epochs))
        ]
    )


def score_rows(
    signatures: np.ndarray, codes: np.ndarray, training: np.ndarray
) -> np.ndarray:
    """Reduce each row of each signature to one number, (n_trials, n_components).

    It is the row's place along the direction in which the class means of the
    ``training`` trials differ most, in units of those trials' standard deviation.
    """
    rows = signatures - signatures[training].mean(axis=0)
    classes = np.unique(codes[training])
    means = np.stack([rows[training & (codes == c)].mean(axis=0) for c in classes], 1)
    directions = np.linalg.svd(means, full_matrices=False)[2][:, 0]
    directions *= np.sign(np.sum(directions * means[:, -1], axis=1, keepdims=True))
    scores = np.einsum("tkc,kc->tk", rows, directions)
    return scores / scores[training].std(axis=0).clip(1e-300)


@dataclass(frozen=True, eq=False, kw_only=True)
class Explanation:
    """Why a trial got its class. Made by :func:`explain_trial`.

    The evidence is a Decoder's log-odds of ``predicted`` against ``rival``. For any
    other model, it is how much nearer the nearest training trial is than the nearest
    of another class, in squared distance: the decision of 1-NN, whatever classifier
    a pipeline ends in.

    Attributes
    ----------
    predicted, rival : str
        The names of the winning class and of the runner-up.
    contributions : ndarray of shape (n_components,)
        Each component's part of the evidence; negative where it favours the rival.
    peaks : list of str
        The channel at which each component's pattern is largest.
    rest : float
        The part of all other directions, and of the classes' prior odds. With
        ``contributions`` it adds up to the evidence exactly.
    neighbors : ndarray of shape (n_neighbors,)
        The indices of the nearest training trials, the nearest first.
    distances : ndarray of shape (n_neighbors,)
        Their distances in the learned metric.
    neighbor_classes : list of str
        The names of their classes.
    class_names : list of str
        The names of all classes.
    """

    predicted: str
    rival: str
    contributions: np.ndarray
    peaks: list[str]
    rest: float
    neighbors: np.ndarray
    distances: np.ndarray
    neighbor_classes: list[str]
    class_names: list[str]


def explain_trial(
    model: Any, trial: Any, epochs: Any, y: Any = None, *, n_neighbors: int = 7
) -> Explanation:
    """Split one decision among the components, and find the trial's neighbours.

    Parameters
    ----------
    model : Decoder, RTDBMLFilter, SpatioTemporalFilter or sklearn.pipeline.Pipeline
        Fitted.
    trial : mne.Epochs or ndarray of shape (n_channels, n_times)
        One trial, such as ``test_epochs[3]``.
    epochs : mne.Epochs or ndarray
        The training trials, which a model does not keep.
    y : array-like of shape (n_trials,) or None
        Their labels. None takes the event codes.
    n_neighbors : int
        How many of the nearest training trials to list.

    Returns
    -------
    Explanation
        Draw it with :func:`plot_explanation`.
    """
    inspected = read_model(model)
    n_neighbors = check_count("n_neighbors", n_neighbors)
    one = inspected.windows(trial[None] if getattr(trial, "ndim", 3) == 2 else trial)
    if len(one) != 1:
        raise ValueError(
            f"trial must be one trial, and got {len(one)}. Pick one, as in epochs[3]."
        )
    codes, names = inspected.classes(epochs, y)
    windows = inspected.windows(epochs)
    own, others = next(inspected.project(one)), inspected.project(windows)
    by_row = np.concatenate([np.square(batch - own).sum(axis=2) for batch in others])
    order = by_row.sum(axis=1).argsort(kind="stable")
    if not inspected.model.has_readout:
        best, rival, rows = _split_margin(by_row[order], codes[order])
        offset = 0.0
    else:
        readout = inspected.model.readout
        weights = inspected.by_component(readout.weights)
        # Log powers are not centred, so they count from the training trials' mean.
        centre = np.zeros_like(own)
        if not inspected.model.kind.is_linear:
            centre = np.vstack([*inspected.project(windows)]).mean(axis=0)
        terms = (weights * (own - centre)).sum(axis=2)
        shifts = (weights * centre).sum(axis=(1, 2)) - readout.bias
        best, rival, rows, offset = _split_log_odds(readout, terms, shifts)
    count, nearest = len(inspected.learned.shares), order[:n_neighbors]
    return Explanation(
        predicted=names[best],
        rival=names[rival],
        contributions=rows[:count],
        peaks=get_components(model, epochs, y).peaks,
        rest=float(rows[count:].sum() + offset),
        neighbors=nearest,
        distances=np.sqrt(by_row[nearest].sum(axis=1)),
        neighbor_classes=[names[code] for code in codes[nearest]],
        class_names=names,
    )


def _split_margin(by_row: np.ndarray, codes: np.ndarray) -> tuple[int, int, np.ndarray]:
    """Take squared distances by row and the classes, the nearest trial first."""
    others = np.flatnonzero(codes != codes[0])
    if not len(others):
        raise ValueError("The training trials hold only one class. Give them all.")
    return codes[0], codes[others[0]], by_row[others[0]] - by_row[0]


def _split_log_odds(
    readout: Readout, by_row: np.ndarray, shifts: np.ndarray
) -> tuple[int, int, np.ndarray, float]:
    """Take each class's score by row, (n_classes, n_rows), and what is left of it."""
    logits, rest = readout.logits(by_row.sum(axis=1) + shifts), readout.logits(shifts)
    best, rival = np.argsort(-logits, kind="stable")[:2]
    rows = readout.slope * (by_row[best] - by_row[rival])
    return best, rival, rows, rest[best] - rest[rival]
