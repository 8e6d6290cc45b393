"""Everything that a prediction depends on, as one value."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._features.kind import Expected, Kind, Samples
from .._features.spectra import ClassSpectra
from .._signal.bandpass import AUTO, BandpassWindow, channel_names
from .._signal.electrodes import Electrodes
from .._signal.faults import (
    Faults,
    describe_loudness,
    find_decoded,
    join_faults,
    require_some_signal,
    warn_of_faults,
)
from .._signal.fingerprints import Fingerprints
from .._signal.labels import Classes
from .._signal.preprocessing import Preprocessing
from .._signal.quality import FEWEST_FOR_GAIN
from .._signal.trials import read_covariances
from .readout import Readout

_SAMPLES_PER_CYCLE = 2.6  # of the band's upper edge

NO_READOUT = Readout(np.empty((0, 0)), 1.0, np.empty(0))
NO_CLASSES = Classes(np.empty(0, int), ())


def enough_samples(window: BandpassWindow | None, matrix: Any) -> int:
    """Return the step between the samples that show all of a filtered window."""
    if not (getattr(matrix, "any_gain", False) and window and window.h_freq):
        return 1
    return max(int((window.sfreq_ or 0) / (_SAMPLES_PER_CYCLE * window.h_freq)), 1)


@dataclass(frozen=True, eq=False, kw_only=True)
class Fitted:
    """A fitted model's steps, in the order in which a trial meets them.

    It stands for a decoder, for filters, for a user's pipeline, for a prior's pooled
    model and for each refit. Each has the steps that apply to it.
    """

    kind: Kind
    window: BandpassWindow | None = None  # None for covariances
    electrodes: Electrodes | None = None  # the same
    preprocessing: Preprocessing | None = None  # also None in files before format 5
    matrix: Any  # the kind's
    metric: Any  # a TDBML, or BoostedFilters
    readout: Readout = NO_READOUT
    classes: Classes = NO_CLASSES
    # What it needs to be another recording's prior.
    spectra: ClassSpectra | None = None
    n_trials: int = 0
    n_recordings: int = 1
    # For a prior's start: the classes that are new to it, and its class means.
    unseen_classes: tuple[int, ...] = ()
    expected: Expected | None = None
    n_unlabelled: int = 0  # the trials that placed the boundary, if none had a label
    # Of the recordings that it learned from; those of its spectra come first.
    fingerprints: tuple[Fingerprints, ...] = ()
    reading: dict[str, Any] | None = None  # what the user said of the training files
    control: dict[str, Any] | None = None  # how a stream turns scores into commands

    @property
    def has_readout(self) -> bool:
        """Whether it gives scores, and not only features."""
        return bool(len(self.readout.weights))

    @property
    def sfreq(self) -> float | None:
        """The sampling rate in Hz, if the model knows it."""
        return None if self.window is None else self.window.sfreq_

    @property
    def any_gain(self) -> bool:
        """Whether the whole cap's gain is of no account."""
        return getattr(self.matrix, "any_gain", False)

    def transform(self, X: Any) -> np.ndarray:
        """Return the features of new trials, (n_trials, n_features)."""
        return self.features(self.windows(X))

    def windows(self, X: Any) -> np.ndarray:
        """Filter and cut new trials, and work around their faults with a warning."""
        if self.window is None:
            return read_covariances(X)
        return np.concatenate([signals for signals, _ in self.signals(X)])

    def signals(self, X: Any, margin: int = 0) -> Iterator[tuple[np.ndarray, slice]]:
        """Yield the same in batches, with a margin, and the window's place in them."""
        assert self.window is not None and self.electrodes is not None
        window, trials = self.window, self.window._read(X)
        is_complete = np.ones(len(trials), bool)
        if self.kind.measures_power and window.tmax == AUTO:
            is_complete = window._find_complete(trials)
        if not is_complete.any() and len(trials) >= FEWEST_FOR_GAIN:
            raise ValueError(
                "Every trial ends before the middle of the window, which lasts until "
                f"{window.times_[-1]:.2f} s. Give longer trials, or fit with tmax set "
                "to their end."
            )
        found, loudness, profiles, start = [], [], [], 0
        for batch in window._batches(trials, margin):
            signals, faults = self.screen(
                batch.signals, batch.absent, batch.raw, batch.inside
            )
            signals[~is_complete[start : (start := start + len(signals))]] = 0
            found.append(faults)
            if (is_decoded := find_decoded(signals)).any() and self.preprocessing:
                decoded = signals[is_decoded][..., batch.inside]
                profiles.append(Preprocessing.measure(decoded, window, batch.info))
            if not self.any_gain:
                loudness.append(self.electrodes.loudness(signals[..., batch.inside]))
            yield signals, batch.inside
        if self.preprocessing:
            any_reference = self.electrodes.reference_free or self.electrodes.is_average
            self.preprocessing.require_same(profiles, any_reference)
        require_some_signal(faults := join_faults(found))
        if loudness and (message := describe_loudness(np.concatenate(loudness))):
            raise ValueError(message)
        warn_of_faults(faults, channel_names(self.window))

    def screen(
        self,
        signals: np.ndarray,
        absent: np.ndarray | None = None,
        raw: np.ndarray | None = None,
        inside: slice = slice(None),
    ) -> tuple[np.ndarray, Faults]:
        """Return filtered signals with their faults repaired, and those faults.

        ``absent``, of shape (n_channels,) or (n_trials, n_channels), marks channels
        that are known to be missing or bad. Their rows may hold any finite numbers.
        ``raw`` is the same windows unfiltered. Only it shows clipping, hum, and stalls
        that are shorter than the filter's ringing.
        """
        assert self.electrodes is not None
        return self.electrodes.screen(
            signals,
            absent,
            raw,
            for_power=self.kind.measures_power,
            any_gain=self.any_gain,
            every=enough_samples(self.window, self.matrix),
            second=(self.any_gain and self.sfreq) or np.inf,
            inside=inside,
        )

    def matrices(self, windows: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the trial matrices, a few at a time."""
        return self.matrix._in_batches(windows, screened=self.electrodes is not None)

    def features(self, windows: np.ndarray) -> np.ndarray:
        """Return the features, (n_trials, n_features); 0 for a blank window."""
        batches = map(self.metric._project, self.matrices(windows))
        return self._zero_blanks(np.concatenate(list(batches)), windows)

    def scores(
        self, windows: np.ndarray, matrices: np.ndarray | None = None
    ) -> np.ndarray:
        """Return uncalibrated scores, (n_trials, n_classes); 0 for a blank window.

        ``matrices`` are the windows' own, if they have been made already.
        """
        batches = self.matrices(windows) if matrices is None else [matrices]
        scores = [self.readout.scores(self.metric._project(X)) for X in batches]
        return self._zero_blanks(np.concatenate(scores), windows)

    def sample_scores(self, samples: Samples) -> np.ndarray:
        """Return the scores of aligned trials, which average 0 in each group."""
        features = self.kind.design(self.metric, samples.decoded, samples.groups)
        return np.asarray(features @ self.readout.weights.T, float)

    def _zero_blanks(self, rows: np.ndarray, windows: np.ndarray) -> np.ndarray:
        """Clear the rows of windows in which screening found nothing to decode."""
        if self.electrodes is not None:
            rows[~find_decoded(windows)] = 0
        return rows
