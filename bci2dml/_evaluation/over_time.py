"""When the information appears: a decoder's window, slid through the trials."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from tqdm.auto import tqdm

from .._fitting.learning import Fold
from .._fitting.mending import warn_of_channels
from .._fitting.windows import Windows
from .._learner.base import check_positive
from .._priors.overlap import recordings_in
from .._signal.bandpass import AUDIBLE_RINGING, PAPER_SPAN, BandpassWindow
from .._signal.butterworth import design_filter, settling_samples
from .._signal.trials import read_trials
from .._signal.window_settings import widest_times, with_times
from .._warnings import warn
from .methods import (
    DECODER,
    Method,
    choose_methods,
    epochs_steps,
    safe_for,
)
from .refits import Refits, refits_in, screen
from .scoring import Examples, HeldOut, Split, score_splits, warn_once
from .session import make_session

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STEPS_PER_WINDOW = 4


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TimeScores:
    """What :func:`decode_over_time` found. Print it for a table, or call ``plot``.

    Attributes
    ----------
    times : ndarray of shape (n_times,)
        The middle of each window, in seconds from the cue.
    length : float
        The windows' length in seconds.
    accuracy, roc_auc : ndarray of shape (n_folds, n_times)
        The held-out scores of training and testing at the same time.
    accuracy_matrix, roc_auc_matrix : ndarray of shape (n_folds, n_times, n_times)
        The same for each training time (rows) and test time (columns). None without
        ``generalize``.
    chance_level : float
        The mean accuracy that luck exceeds at most 5% of the time, at any one time.
    corrected_level : float
        The one that it exceeds at most 5% of the time anywhere along ``times``.
    roc_auc_level : float
        The same as ``corrected_level`` for the ROC-AUC, which suits a rare class.
    warnings : tuple of str
        What in the order of the trials raised these levels.
    """

    times: np.ndarray
    length: float
    accuracy: np.ndarray
    roc_auc: np.ndarray
    accuracy_matrix: np.ndarray | None
    roc_auc_matrix: np.ndarray | None
    chance_level: float
    corrected_level: float
    roc_auc_level: float
    warnings: tuple[str, ...]

    @property
    def mean_scores(self) -> pd.DataFrame:
        """The folds' mean ``accuracy`` and ``roc_auc`` at each time.

        ``above_chance`` says whether the accuracy exceeds ``corrected_level``.
        """
        accuracy = self.accuracy.mean(axis=0)
        columns = {
            "accuracy": accuracy,
            "roc_auc": self.roc_auc.mean(axis=0),
            "above_chance": accuracy > self.corrected_level,
        }
        return pd.DataFrame(columns, pd.Index(self.times, name="time"))

    def plot(self, **kwargs: Any) -> "Figure":
        """Draw the scores; see :func:`bci2dml.viz.plot_over_time`."""
        from .._drawing.over_time import plot_over_time

        return plot_over_time(self, **kwargs)

    def __repr__(self) -> str:
        return "\n".join(
            [
                f"Windows of {self.length:g} s, in {len(self.accuracy)} folds",
                self.mean_scores.reset_index().round(3).to_string(index=False),
                f"Chance level: accuracy {self.chance_level:.3f} at one time, and "
                f"{self.corrected_level:.3f} over all {len(self.times)} (ROC-AUC "
                f"{self.roc_auc_level:.3f}).",
                *self.warnings,
            ]
        )


def decode_over_time(
    epochs: Any,
    y: Any = None,
    *,
    decoder: Any = None,
    length: float | None = None,
    step: float | None = None,
    tmin: float | None = None,
    tmax: float | None = None,
    generalize: bool = False,
    runs: Any = None,
    progress: bool = True,
) -> TimeScores:
    """Cross-validate a decoder at each time, and optionally test it at the others.

    It takes the place of MNE's ``SlidingEstimator`` and ``GeneralizingEstimator``. The
    folds, the checks and the chance level are those of :func:`compare`. The band-pass
    spreads a response a little both ways in time, unless the decoder is ``causal``.

    Parameters
    ----------
    epochs : mne.Epochs or list of mne.Epochs
        The trials, unfiltered. A list holds one Epochs for each run.
    y : array-like of shape (n_trials,) or None
        The labels. None takes the events.
    decoder : Decoder, classifier, str or None
        What to fit; it is not changed. None means ``Decoder()``, whose ``train_window``
        is never used. Any other classifier, or a name such as ``"CSP+LDA"``, gets the
        trials as one of ``methods`` does in :func:`compare`: without a band of its own,
        as windows filtered at 8 to 30 Hz, (n_trials, n_channels, n_times).
    length : float or None
        The windows' length in seconds. None takes that of the decoder's window, or 1 s
        if that is "auto".
    step : float or None
        The time in seconds from one window to the next. None is a quarter of a window.
    tmin, tmax : float or None
        The stretch that the windows cover, in seconds from the cue. None goes as near
        to the trials' end as the filter's ringing allows.
    generalize : bool
        Also test each time's decoder at every other time.
    runs : array-like of shape (n_trials,) or None
        Each trial's run. None takes ``epochs.metadata["run"]`` if there is one.
    progress : bool
        Show a progress bar.

    Returns
    -------
    TimeScores
        The scores and their chance levels.

    Examples
    --------
    >>> from bci2dml import decode_over_time, simulate_motor_imagery
    >>> epochs = simulate_motor_imagery(n_trials=30, n_runs=2, span=(1, 3), depth=0.9)
    >>> found = decode_over_time(epochs, tmin=-0.5, tmax=2.5, step=2, progress=False)
    >>> found.mean_scores["above_chance"].to_dict()
    {0.0: False, 2.0: True}
    """
    session = make_session(epochs, y, runs)
    chosen = safe_for(_choose(decoder), recordings_in(epochs))
    recipe = chosen.pop(DECODER).estimator._recipe()
    recipe = replace(recipe, window=with_times(recipe.window, PAPER_SPAN))
    own = length is None
    if length is not None:
        length = check_positive("length", length)
    elif recipe.window.tmin is None or recipe.window.tmax is None:
        raise ValueError("The decoder has no window to slide. Give length in seconds.")
    else:
        length = float(np.diff(widest_times(recipe.window))[0])
    step = length / _STEPS_PER_WINDOW if step is None else check_positive("step", step)
    start, stop = _choose_stretch(session.epochs, recipe.window, tmin, tmax, step)
    if not stop - start >= length - 1e-9:
        raise ValueError(
            f"A window of {length:g} s does not fit between {start:g} and {stop:g} s. "
            "Give a shorter length, or change tmin and tmax."
        )
    # A prior may belong to the decoder's own window, which then says how to use it.
    if not (own and recipe.prior is not None):
        first = clone(recipe.window).set_params(tmin=start, tmax=start + length)
        recipe = replace(recipe, window=first)

    trials = read_trials(session.epochs)
    with warn_once({}):
        windows = replace(recipe, train_window=(start, stop)).cut(trials)
        window, stretch = windows.window, windows.longer
        assert window is not None and window.sfreq_ is not None and stretch is not None
        whole = clone(window).set_params(tmin=start, tmax=stop).fit(trials)
        raw = whole._unfiltered(trials)[windows.usable]
    refits = refits_in(session, recipe, replace(windows, longer=None))

    size, rate = len(window.times_), window.sfreq_
    offsets = np.arange(0, stretch.shape[2] - size + 0.5, max(step * rate, 1))
    slides = [
        replace(
            refits.windows, data=stretch[..., i : i + size], raw=raw[..., i : i + size]
        )
        for i in offsets.round().astype(int)
    ]
    scores = np.empty(
        (2, len(refits.folds), len(slides), len(slides) if generalize else 1)
    )
    failing = np.zeros(windows.data.shape[:2], bool)
    score = partial(_score_decoder, refits, slides, failing)
    if chosen:
        usable = session.select(windows.usable).epochs
        times = start + offsets.round() / rate, length
        score = partial(_score_other, chosen, refits, slides, usable, times, {})
    steps = list(product(enumerate(refits.folds), range(len(slides))))
    for (number, fold), time in tqdm(
        steps, "Decoding over time", unit="fit", leave=False, disable=not progress
    ):
        results = score(fold, time, range(len(slides)) if generalize else [time])
        scores[:, number, time] = np.transpose(
            [(r.accuracy, r.roc_auc) for r in results]
        )
    warn_of_channels(failing, window, windows.usable)

    layout, n_times = refits.layout, len(slides)
    same = scores.diagonal(axis1=2, axis2=3).copy() if generalize else scores[..., 0]
    return TimeScores(
        times=(start + length / 2 + offsets / rate).round(9) + 0.0,
        length=float(length),
        accuracy=same[0],
        roc_auc=same[1],
        accuracy_matrix=scores[0] if generalize else None,
        roc_auc_matrix=scores[1] if generalize else None,
        chance_level=layout.chance_level(),
        corrected_level=layout.chance_level(n_times),
        roc_auc_level=layout.roc_auc_level(refits.labels.codes, n_times),
        warnings=layout.warnings,
    )


def _score_decoder(
    refits: Refits,
    slides: list[Windows],
    failing: np.ndarray,
    fold: Fold,
    time: int,
    tested: Iterable[int],
) -> list[HeldOut]:
    """Fit at one time and test at some; mark the channels that are ``failing``."""
    at_time, test = replace(refits, windows=slides[time]), fold[1]
    (refit,) = at_time.fit(fold, refits.labellings(), calibrated=True)
    assert refit.held_out is not None and refit.held_out.faults is not None
    failing[test] |= refit.held_out.faults.failing
    return [
        refit.score(
            None if at == time else screen(refit.model, slides[at].select(test))
        )
        for at in tested
    ]


def _score_other(
    chosen: dict[str, Method],
    refits: Refits,
    slides: list[Windows],
    epochs: Any,
    times: tuple[np.ndarray, float],
    seen: dict[str, Warning],
    fold: Fold,
    time: int,
    tested: Iterable[int],
) -> list[HeldOut]:
    """Do the same for any other method, given the windows' starts and length."""
    ((name, method),), (starts, length) = chosen.items(), times
    # Steps that cut their own windows keep the first, and the trials move past it.
    method = method._replace(estimator=clone(method.estimator, safe=False))
    for step in epochs_steps(method.estimator):
        step.set_params(tmin=starts[0], tmax=starts[0] + length)

    def examples(rows: np.ndarray, at: int) -> Examples:
        trials, labels = None, refits.labels
        if method.takes == "epochs":
            trials = epochs[rows].shift_time(starts[0] - starts[at])
        windows = slides[at].window, slides[at].data[rows]
        return Examples(trials, labels.classes, labels.codes[rows], *windows)

    split = Split(examples(fold[0], time), [examples(fold[1], at) for at in tested])
    ((_, results),) = score_splits({name: method}, [split], seen)
    return results


def _choose(decoder: Any) -> dict[str, Method]:
    """Return the Decoder that sets the band and the folds, and any other method."""
    if isinstance(decoder, str):
        return choose_methods(None, [decoder])
    chosen = choose_methods(decoder, [])
    own = chosen[DECODER].estimator
    if own.matrix == "covariance":
        raise TypeError(f"decoder must take signals, not covariances; got {decoder!r}.")
    if own.train_window is not None:
        warn("train_window is not used: each time is trained on its own window.")
    return chosen


def _choose_stretch(
    epochs: Any, window: BandpassWindow, tmin: Any, tmax: Any, step: float
) -> tuple[float, float]:
    """Fill in the ends that were not given, starting on a multiple of ``step``."""
    rate, margin = epochs.info["sfreq"], 0.0
    first = epochs.times[0] - (window.cue or 0)
    duration = len(epochs.times) / rate
    if window.l_freq is not None or window.h_freq is not None:
        sos = design_filter(window.l_freq, window.h_freq, window.order, rate)
        margin = settling_samples(sos, AUDIBLE_RINGING) / rate
    if margin > duration / 4:  # it would leave too little; the filter then warns
        margin = 0.0
    if tmin is None:
        rounded = math.ceil((first + margin) / step - 1e-9) * step
        tmin = rounded if step <= duration / 8 else first + margin
    if tmax is None:
        tmax = first + duration if window.causal else first + duration - margin
    return tmin, tmax
