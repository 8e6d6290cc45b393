"""The filters' trial matrix: a window's Fourier coefficients, in whitened channels."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.fft import rfftfreq

from .._filter_learner.bands import band_powers, levels
from . import tiles
from .fourier import cross_spectra, fourier_coefficients, usual_size
from .matrix import TrialMatrix, require_room
from .whitening import channel_nearness, equal_power_weights, whitener

_N_BUMPS = 12  # without a sampling rate; as many as 8 to 30 Hz has
_MOST_BUMPS = 64
_REACH = 18  # neighbours; see channel_nearness
# Of the band's width, without a sampling rate; as at 8 to 30 Hz.
_CYCLES_PER_STEP = 2.75


class WhitenedSpectrum(TrialMatrix):
    """Each trial's Fourier coefficients, real and imaginary, in whitened channels.

    Parameters
    ----------
    band : (float, float) or None
        In cycles per sample. None takes the band that the training trials occupy.
    spacing : float or None
        Between the bumps that V is made of, in cycles per sample. Infinity gives one
        flat bump, and None divides the band by 11.
    width : float
        A bump's standard deviation, in spacings.
    shrinkage : float or None
        The whitening's, as a share of a typical channel's variance.
    any_gain : bool
        Divide each trial by its own level, so that the gain has no effect. From 15
        channels on, also discard the channel mean, and with it the reference.
    step : float or None
        The samples in which power is measured. None takes them from the band.
    onset : float or None
        The window's start in seconds from the cue, if that is known.
    """

    def __init__(
        self,
        *,
        band: tiles.Band | None = None,
        spacing: float | None = None,
        width: float = 0.6,
        shrinkage: float | None = None,
        any_gain: bool = True,
        step: float | None = None,
        onset: float | None = None,
    ) -> None:
        self.band = band
        self.spacing = spacing
        self.width = width
        self.shrinkage = shrinkage
        self.any_gain = any_gain
        self.step = step
        self.onset = onset

    @property
    def n_steps(self) -> int:
        """The equal steps of the window in which power is measured."""
        if self._grid.n_fft > self.input_shape_[1]:
            return 1
        step = self.step or _CYCLES_PER_STEP / np.ptp(self.band_)
        return max(round(self._grid.n_fft / step), 1)

    @property
    def variance_per_power(self) -> float:
        """The factor from a sum of squared Fourier coefficients to a variance."""
        return 2 / (self._grid.n_fft * self.input_shape_[1])

    def bumps(self, frequencies: np.ndarray | None = None) -> np.ndarray:
        """Return V's atoms, as squared gains at some frequencies or at the columns."""
        if frequencies is None:
            return self._grid.profiles.repeat(2, axis=1)
        return _bumps(self.band_, self.n_bumps_, self.width, frequencies)

    @property
    def _grid(self) -> "_Grid":
        return _make_grid(self.input_shape_[1], *self.band_, self.n_bumps_, self.width)

    def _fit_matrices(self, trials: np.ndarray) -> np.ndarray:
        self.band_ = tiles.read_band(self.band, trials)
        count = np.ptp(self.band_) / self.spacing + 1 if self.spacing else _N_BUMPS
        self.n_bumps_ = min(round(count), _MOST_BUMPS)
        return self._align(trials)

    def _align(self, trials: np.ndarray) -> np.ndarray:
        """Step 2: whiten by the mean covariance, and divide by each trial's level."""
        (n_fft, bins, profiles), m = self._grid, trials.shape[1]
        require_room(trials, 2 * m * len(profiles.T))
        unit = usual_size(trials)
        spectra = fourier_coefficients(trials, n_fft, bins, unit)

        powers = band_powers(spectra, profiles).astype(float)
        totals = band_powers(spectra, np.ones_like(profiles[:1]))[:, 0].astype(float)
        # Halving the spectrum's slope keeps the alpha peak from deciding alone.
        self.flattening_ = (equal_power_weights(totals) @ powers) ** -0.5
        self.flattening_ /= self.flattening_.mean()
        by_bin = cross_spectra(spectra, powers @ self.flattening_)
        self.covariances_ = unit**2 * np.tensordot(profiles, by_bin, 1)
        mean = np.tensordot(self.flattening_, self.covariances_, 1)
        self.whiteners_ = whitener(mean, self.shrinkage, any_reference=self.any_gain)[
            None
        ]
        self.nearness_ = channel_nearness(mean, _REACH)
        if all(np.array_equal(spectra[0], other) for other in spectra):
            raise ValueError("All trials are the same, so there is nothing to learn.")
        # Power is a distance from the zero matrix, which must stay where it is.
        self.mean_, self.scales_ = np.zeros((m, 1, 2 * len(profiles.T))), np.ones(1)
        return self._whiten(spectra, unit)

    def _matrices(self, trials: np.ndarray) -> np.ndarray:
        n_fft, bins, _ = self._grid
        unit = usual_size(trials)
        return self._whiten(fourier_coefficients(trials, n_fft, bins, unit), unit)

    def _whiten(self, spectra: np.ndarray, unit: float) -> np.ndarray:
        weights = self.whiteners_[0]
        weights = weights / weights.max() if self.any_gain else weights * unit
        white = weights.astype(np.float32) @ spectra.view(np.float32)
        if self.any_gain:
            powers = band_powers(white.view(np.complex64), self._grid.profiles)
            white /= np.sqrt(levels(powers))[:, None, None]
        return white


class _Grid(NamedTuple):
    n_fft: int
    bins: slice
    profiles: np.ndarray  # the bands' squared gains, (n_bumps, n_bins)


@lru_cache(maxsize=16)
def _make_grid(
    n_times: int, low: float, high: float, n_bumps: int, width: float
) -> _Grid:
    # A short window is padded, so that no bump falls between two bins.
    n_fft = max(n_times, math.ceil(max(n_bumps, 4) / (high - low) - 1e-6))
    bins = tiles.find_bins(n_fft, (low, high))
    return _Grid(
        n_fft, bins, _bumps((low, high), n_bumps, width, rfftfreq(n_fft)[bins])
    )


def _bumps(
    band: tiles.Band, count: int, width: float, frequencies: np.ndarray
) -> np.ndarray:
    if count == 1:
        return np.ones((1, len(frequencies)))
    centres, spacing = np.linspace(*band, count, retstep=True)
    return np.exp(-(((frequencies - centres[:, None]) / (width * spacing)) ** 2) / 2)
