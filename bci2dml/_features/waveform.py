"""The trial matrix for phase-locked signals: the waveform itself."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._learner.base import check_count
from .kind import Kind
from .matrix import TrialMatrix
from .tiles import Band
from .whitening import typical_covariance, whitener

# A channel is scaled down in trials where it is louder than this times its median.
_LOUDEST = 1.5
_ENOUGH_RATE = 250  # Hz; V has a row for each sample, and no evoked wave needs more


class WhitenedWaveform(TrialMatrix):
    """Whiten each trial's waveform across channels, and damp its artefacts.

    For P300 and readiness potentials. The matrix is channels × samples, so V is a
    filter over samples.

    Parameters
    ----------
    decimate : int
        Average this many samples into one.

    Attributes
    ----------
    limits_ : ndarray of shape (n_channels,)
        The root-mean-square amplitude, in the input's units, above which a channel
        is scaled down.
    covariances_, whiteners_ : ndarray of shape (1, n_channels, n_channels)
        The typical covariance, and its shrunk inverse square root.
    """

    def __init__(self, *, decimate: int = 1) -> None:
        self.decimate = decimate

    @property
    def _block_width(self) -> int:
        return -(-self.input_shape_[1] // self.decimate)

    def _fit_whitening(self, trials: np.ndarray) -> None:
        check_count("decimate", self.decimate)
        trials = self._average(trials)
        # An electrode's standing offset is neither signal nor an artefact.
        self.offsets_ = np.median(trials.mean(axis=2), axis=0)
        amplitudes = _amplitudes(trials - self.offsets_[:, None])
        self.limits_ = _LOUDEST * np.median(amplitudes, axis=0)
        mean = typical_covariance(self._damp(trials))
        self.covariances_, self.whiteners_ = mean[None], whitener(mean)[None]

    def _blocks(self, trials: np.ndarray) -> Iterator[np.ndarray]:
        yield self.whiteners_ @ self._damp(self._average(trials))

    def _average(self, trials: np.ndarray) -> np.ndarray:
        if self.decimate == 1:
            return trials
        firsts = np.arange(0, trials.shape[2], self.decimate)
        return np.add.reduceat(trials, firsts, axis=2) / np.diff(
            [*firsts, trials.shape[2]]
        )

    def _damp(self, trials: np.ndarray) -> np.ndarray:
        trials = trials - self.offsets_[:, None]
        amplitudes = _amplitudes(trials)
        loud = amplitudes > self.limits_
        gains = np.divide(self.limits_, amplitudes, np.ones(loud.shape), where=loud)
        return trials * gains[..., None]


def _amplitudes(trials: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("tcs,tcs->tc", trials, trials) / trials.shape[2])


@dataclass(frozen=True)
class Waveform(Kind):
    """The whitened waveform, for which V is a metric over samples."""

    name = "waveform"
    matrix_type = WhitenedWaveform
    measures_power = False
    span = (0.0, 1.0)  # an evoked response is over by then

    def make_matrix(self, band: Band | None, window: Any) -> TrialMatrix:
        """Return the unfitted step, which keeps four samples of the fastest cycle."""
        step = (window.sfreq_ or 0) / _ENOUGH_RATE
        if band is not None:
            step = min(step, 1 / (4 * band[1]))
        return WhitenedWaveform(decimate=max(int(step), 1))

    def lengthen(self, stretches: Iterable[np.ndarray]) -> np.ndarray:
        """Refuse, since a wave is tied to its time."""
        raise ValueError(
            "A waveform is locked to the cue, so it cannot be learned from other "
            "times. Leave train_window out."
        )
