"""From checked trials to the filtered windows that a model learns from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import mne
import numpy as np
from sklearn.base import clone

from .._features.kind import Kind, Samples
from .._features.log_covariance import looks_like_covariances
from .._features.matrix import TrialMatrix
from .._features.tiles import Band
from .._signal.bandpass import BandpassWindow
from .._signal.labels import Classes
from .._signal.quality import find_usable_trials
from .._signal.trials import Trials, read_covariances, read_trials
from .model import Fitted


class Route(Protocol):
    """How a prior reaches one recording's channels, band and window."""

    def start(
        self,
        kind: Kind,
        windows: "Windows",
        samples: Samples,
        classes: Classes,
        mixing: np.ndarray | None = None,
    ) -> Fitted:
        """Return the prior as a model of these aligned windows and these classes."""


@dataclass(frozen=True, eq=False)
class Windows:
    """A recording's usable trials, filtered and cut."""

    window: BandpassWindow | None  # fitted; None for covariances
    matrix: TrialMatrix  # unfitted
    data: np.ndarray  # (n_usable, n_channels, n_times)
    usable: np.ndarray  # their indices among all trials
    raw: np.ndarray | None = None  # the same, unfiltered
    longer: np.ndarray | None = None  # the train_window, filtered
    route: Route | None = None  # None without a prior
    info: mne.Info | None = None  # of the first Epochs

    def select(self, trials: np.ndarray) -> Self:
        """Return some of the trials."""
        return replace(self._index(trials), usable=self.usable[trials])

    def pick(self, channels: np.ndarray) -> Self:
        """Return some of the channels, to which no prior and no ``window`` applies."""
        return replace(self._index(np.s_[:, channels]), route=None)

    def _index(self, index: Any) -> Self:
        raw, longer = (None if a is None else a[index] for a in (self.raw, self.longer))
        return replace(self, data=self.data[index], raw=raw, longer=longer)


def filter_and_window(
    kind: Kind,
    window: BandpassWindow,
    trials: Trials,
    train_window: Sequence[float] | None = None,
) -> Windows:
    """Fit a copy of ``window``, and leave out the trials that cannot be EEG."""
    if not kind.takes_signal:
        data = read_covariances(trials)
        return Windows(None, kind.make_matrix(None, None), data, np.arange(len(data)))
    if looks_like_covariances(trials.arrays[0].data):
        raise ValueError(
            "These trials are symmetric matrices, not signals. For precomputed "
            'covariances, use Decoder(matrix="covariance").'
        )
    window = clone(window)
    data = window.fit_transform(trials)
    # Rapid stimuli follow each other within any window, and one that slides has no end.
    must_last = kind.measures_power and train_window is None
    usable = find_decodable(window, data, trials, must_last)
    longer = None
    if train_window is not None:
        longer = _cut_stretch(window, trials, train_window)
        usable[usable] = find_usable_trials(
            longer[usable], window.ch_names_, np.flatnonzero(usable)
        )
    matrix = kind.make_matrix(_band(window), window)
    raw = window._unfiltered(trials)
    indices, info = np.arange(len(data)), trials.arrays[0].info
    windows = Windows(window, matrix, data, indices, raw, longer, info=info)
    return windows if usable.all() else windows.select(usable)


def find_decodable(
    window: BandpassWindow,
    data: np.ndarray,
    trials: Any,
    must_last: bool,
    names: np.ndarray | None = None,
) -> np.ndarray:
    """Return a mask of the trials whose windows, ``data``, can be EEG.

    ``must_last`` also leaves out those whose task ends too soon for the window.
    """
    usable = find_usable_trials(data, window.ch_names_, names)
    return usable & window._find_complete(read_trials(trials)) if must_last else usable


def _band(window: BandpassWindow) -> Band | None:
    """Return the band in cycles per sample, or None to take it from the signal."""
    if window.sfreq_ is None or window.l_freq is None or window.h_freq is None:
        return None
    return window.l_freq / window.sfreq_, window.h_freq / window.sfreq_


def _cut_stretch(window: BandpassWindow, trials: Trials, times: Any) -> np.ndarray:
    if np.shape(times) != (2,):
        raise ValueError(
            f"train_window must be (start, stop) in seconds, got {times!r}."
        )
    stretch = (
        clone(window).set_params(tmin=times[0], tmax=times[1]).fit_transform(trials)
    )
    if stretch.shape[2] < len(window.times_):
        raise ValueError(
            f"train_window={times!r} is shorter than the window from "
            f"tmin={window.tmin} to tmax={window.tmax}. Make it longer, or leave it "
            "out."
        )
    return stretch
