"""What is kept of a trial to know it again, and from which no signal can be rebuilt.

In each band, the cap's complex amplitudes z(t) are compared with themselves a moment
later. The phase of z(t)ᴴ C⁻¹ z(t + lag), with C the trial's covariance, is the same
under any reference, unit, filter, sampling rate and order or names of the channels. The
sum over channels loses their signals, and the phase loses their size.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Self

import numpy as np
from scipy.fft import ifft, rfft
from scipy.linalg.blas import strsm

LONGEST = 4  # seconds of a trial
RATE = 16  # moments in a second
_LAGS = (2, 4, 6)  # moments
# Hz. Each band reaches to its neighbours' centres, so together they cover mu and beta.
_CENTRES, _SPACING = np.array([7, 12, 17, 22, 27]), 5
_N_PHASES = 15  # with 0 for "none", a phase takes four bits
_EMPTY = 0.01  # of the strongest band's power, or of the mean over a band's moments
_TAPER = 0.1  # seconds at each end
_N_DIGESTED = 32  # steps between samples
_FEWEST_DIGESTED = 16  # with fewer numbers in a trial, equal ones may be a coincidence
_BATCH_SAMPLES = 2**17


@dataclass(frozen=True, eq=False)
class Fingerprints:
    """The fingerprints of one recording's trials. Each depends on its trial alone."""

    phases: np.ndarray  # (n_trials, n_lags × n_bands, n_moments)
    digests: np.ndarray  # (n_trials,); equal for exact copies, or 0 if it has none

    def __len__(self) -> int:
        return len(self.digests)

    def select(self, trials: np.ndarray) -> Self:
        """Return those of some trials."""
        return type(self)(self.phases[trials], self.digests[trials])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Put several in one, as long as the longest."""
        length = max(part.phases.shape[2] for part in parts)
        phases = [
            np.pad(p.phases, [(0, 0), (0, 0), (0, length - p.phases.shape[2])])
            for p in parts
        ]
        return cls(np.concatenate(phases), np.concatenate([p.digests for p in parts]))

    def directions(self) -> np.ndarray:
        """Return the phases' cosines and then their sines, along the second axis."""
        angles = 2 * np.pi * np.arange(_N_PHASES) / _N_PHASES
        tables = (np.r_[0, wave(angles)].astype("f4") for wave in (np.cos, np.sin))
        return np.concatenate([table[self.phases] for table in tables], axis=1)


def take_fingerprints(
    data: np.ndarray, channels: np.ndarray, sfreq: float | None
) -> Fingerprints:
    """Return the fingerprints of (n_trials, n_channels, n_times), on some channels.

    With no ``sfreq`` the trials are no signals, and get only digests.
    """
    n_moments = int(data.shape[2] / sfreq * RATE) if sfreq else 0
    phases = np.zeros((len(data), len(_LAGS), len(_CENTRES), n_moments), np.uint8)
    if sfreq and n_moments > _LAGS[0]:
        is_all = np.array_equal(channels, np.arange(data.shape[1]))  # and so no copy
        step = max(_BATCH_SAMPLES // data[0].size, 1)
        for first in range(0, len(data), step):
            some = data[first : first + step, slice(None) if is_all else channels]
            z = _amplitudes(some, sfreq)[..., :n_moments]
            _compare_moments(z, phases[first : first + step])
    shape = len(data), len(_LAGS) * len(_CENTRES), n_moments
    return Fingerprints(phases.reshape(shape), _digest(data, channels))


def _digest(data: np.ndarray, channels: np.ndarray) -> np.ndarray:
    """Hash a few of each trial's steps between samples, in units of the largest."""
    places = np.arange(_N_DIGESTED)
    rows = channels[places * len(channels) // _N_DIGESTED]
    times = 1 + places * 13 % _N_DIGESTED * (data.shape[2] - 1) // _N_DIGESTED
    steps = data[:, rows, times % data.shape[2]] - data[:, rows, times - 1].astype(
        float
    )
    steps = np.nan_to_num(steps, posinf=0, neginf=0)
    rounded = (steps / abs(steps).max(axis=1, keepdims=True).clip(1e-300)).astype("<f2")
    hashes = b"".join(blake2b(row.tobytes(), digest_size=8).digest() for row in rounded)
    is_telling = 2 * np.count_nonzero(rounded, axis=1) > _N_DIGESTED
    is_telling &= len(channels) * data.shape[2] >= _FEWEST_DIGESTED
    return np.frombuffer(hashes, "<u8") * is_telling


def _amplitudes(trials: np.ndarray, sfreq: float) -> np.ndarray:
    """Return whitened amplitudes, (n_trials, n_channels, n_bands, n_moments)."""
    # Whole seconds put the bands and the moments on one grid at every sampling rate.
    n_steps = trials.shape[2] - 1
    seconds = math.ceil(n_steps / sfreq)
    # Steps between samples, so that offsets and drift do not leak into the bands.
    steps = np.zeros((*trials.shape[:2], max(round(seconds * sfreq), n_steps)), "f4")
    np.subtract(trials[..., 1:], trials[..., :-1], steps[..., :n_steps], dtype=float)
    size = max(round(_TAPER * sfreq), 1)
    ramp = np.sin(np.pi / 2 * (np.arange(size) + 0.5) / size).astype("f4") ** 2
    steps[..., :size] *= ramp
    steps[..., n_steps - size : n_steps] *= ramp[::-1]

    spectra = rfft(steps)[..., : (_CENTRES[-1] + _SPACING) * seconds]
    spectra = np.nan_to_num(spectra, posinf=0, neginf=0)
    spectra /= abs(spectra.real).max(axis=(1, 2), keepdims=True).clip(1e-30)
    if spectra.shape[1] > 1:
        spectra -= spectra.mean(axis=1, keepdims=True)
    return ifft(_whiten(_split(spectra, seconds)), seconds * RATE)


def _split(spectra: np.ndarray, seconds: int) -> np.ndarray:
    """Return each band's coefficients at one level, or zeros if it was filtered out."""
    offsets = np.arange(1 - _SPACING * seconds, _SPACING * seconds)
    bins = _CENTRES[:, None] * seconds + offsets
    gains = np.cos(np.pi / 2 * offsets / (_SPACING * seconds)).astype("f4")
    bands = spectra.take(bins, axis=2, mode="clip")
    bands *= gains * (bins < spectra.shape[2])
    levels = _middle(np.vecdot(bands, bands).real.mT)
    is_full = levels > _EMPTY * levels.max(axis=1, keepdims=True)
    bands *= (is_full / np.sqrt(levels).clip(1e-15))[:, None, :, None]
    return bands


def _whiten(bands: np.ndarray) -> np.ndarray:
    """Level the sources that exceed a typical channel, such as a loud electrode."""
    rows = bands.view("f4").reshape(*bands.shape[:2], -1)
    covariances = (rows @ rows.mT).astype(float)
    variances = covariances.diagonal(axis1=1, axis2=2)
    # Between pairs of channels, which the reference does not reach.
    gaps = variances[:, None] + variances[..., None] - 2 * covariances
    ridge = _middle(_middle(gaps)) / 2 + 1e-5 * variances.max(axis=1) + 1e-30
    roots = np.linalg.cholesky(
        covariances + ridge[:, None, None] * np.eye(len(rows[0]))
    )
    for root, trial in zip(roots.astype("f4"), rows, strict=True):
        # BLAS takes the transposes, which spares it a copy.
        trial[:] = strsm(1, root.T, trial.T, side=1).T
    return bands


def _middle(values: np.ndarray) -> np.ndarray:
    return np.sort(values)[..., values.shape[-1] // 2]


def _compare_moments(z: np.ndarray, phases: np.ndarray) -> None:
    """Fill in the phases, (n_trials, n_lags, n_bands, n_moments)."""
    z = np.ascontiguousarray(np.moveaxis(z, 1, 3))
    power = np.vecdot(z, z).real
    sizes = np.sqrt(power).clip(1e-15)
    is_full = power > _EMPTY * _middle(power)[..., None]
    for row, lag in enumerate(lag for lag in _LAGS if lag < z.shape[2]):
        products = np.vecdot(z[:, :, :-lag], z[:, :, lag:])
        # No spike then outweighs the rest, and no steady rhythm or hum counts.
        products /= sizes[..., :-lag] * sizes[..., lag:]
        products -= products.mean(axis=2, keepdims=True)
        steps = np.rint(np.angle(products) * (_N_PHASES / (2 * np.pi))).astype(np.int8)
        both = is_full[..., :-lag] & is_full[..., lag:]
        phases[:, row, :, :-lag] = (steps % _N_PHASES + 1) * both
