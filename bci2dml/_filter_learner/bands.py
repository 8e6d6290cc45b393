"""Step 4, make the band matrices: each trial's F, on which the filters are boosted."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.fft import fft, ifft, next_fast_len
from scipy.linalg.lapack import spotrf, strtri
from scipy.sparse.linalg import LinearOperator

# A band's covariance is scaled so that its eigenvalues average this. F bends above 1,
# so that usual changes count in full and a burst does not.
MEAN_EIGENVALUE = 0.5
_FAINT = 0.03  # a squared gain below which a frequency is not in a band
_MOST_FOR_GRAM = 600  # trials, so that time and memory stay linear in them
_BATCH_NUMBERS = 2**18  # a batch and its working copies stay in the cache


class Bands:
    """Holds what needs no labels, so that folds and shuffles share it.

    ``X``, (n_trials, m, n_columns), has the real and the imaginary part of each Fourier
    coefficient, of one window or of several side by side. ``profiles``, (n_bands,
    n_columns of a window), are the bands' squared gains. ``nearness``, (m, m), weighs
    the entries of every matrix.
    """

    def __init__(self, X: NDArray, profiles: NDArray, nearness: NDArray) -> None:
        self.profiles = profiles[:, ::2].astype(np.float32)
        self.nearness = nearness.astype(np.float32)
        self.matrices = np.ascontiguousarray(X, np.float32)
        self.spectra = as_spectra(self.matrices, profiles.shape[1])
        self._last: dict[bytes, BandMatrices] = {}

    @cached_property
    def scales(self) -> NDArray:
        """The factor on each band's power; in it a loud trial counts as any other."""
        powers = band_powers(self.spectra, self.profiles)
        typical = (powers / levels(powers)[:, None]).mean(axis=0)
        return MEAN_EIGENVALUE * self.spectra.shape[1] / typical.clip(1e-12)

    def split(self, spectra: NDArray) -> Iterator[NDArray]:
        """Yield some trials' coefficients in each band, free of each trial's level."""
        roots = levels(band_powers(spectra, self.profiles))[:, None, None, None] ** -0.5
        for profile, scale in zip(self.profiles, self.scales, strict=True):
            inside = np.flatnonzero(profile >= _FAINT * profile.max())
            bins = slice(inside[0], inside[-1] + 1)
            weighted = spectra[..., bins] * (roots * np.sqrt(scale * profile[bins]))
            yield weighted.reshape(*spectra.shape[:2], -1)

    def make_band_matrices(self, course: NDArray) -> "BandMatrices":
        """Return the matrices of the trials weighted over time, in equal steps."""
        if (key := course.tobytes()) not in self._last:
            if len(self._last) > 1:  # the first is the one that most fits start from
                self._last.popitem()
            self._last[key] = BandMatrices(self, course)
        return self._last[key]

    def powers(self, sources: NDArray) -> NDArray:
        """Return (n_trials, n_filters, n_bands), given ``filters @ matrices``."""
        profiles = np.tile(self.profiles.repeat(2, axis=1), self.spectra.shape[2])
        return (np.square(sources) @ profiles.T).astype(float)


class BandMatrices:
    """Fᵢ = −(I + Cᵢ)⁻¹ of each trial's covariance Cᵢ in each band.

    Like a logarithm, that lets no loud source decide, but it needs no eigenvectors.
    The matrices are centred over the trials, and only their upper halves are kept.
    """

    def __init__(self, bands: Bands, course: NDArray) -> None:
        (n_trials, m, *_), n_bands = bands.spectra.shape, len(bands.profiles)
        self.size, self._upper = m, np.ravel_multi_index(np.triu_indices(m), (m, m))
        # An entry off the diagonal stands for two.
        self._roots = np.sqrt(2 - np.eye(m, dtype=np.float32)).ravel()[self._upper]
        weights = self._roots * bands.nearness.ravel()[self._upper]
        halves = np.empty((n_trials, n_bands, len(self._upper)), np.float32)
        step = max(1, _BATCH_NUMBERS // max(bands.spectra[0].size, m * m))
        for first in range(0, n_trials, step):
            spectra = _weigh(bands.spectra[first : first + step], course)
            for band, signals in enumerate(bands.split(spectra)):
                whole = _squash(signals.view(np.float32)).reshape(len(spectra), -1)
                place = halves[first : first + step, band]
                np.multiply(whole.take(self._upper, axis=1), weights, out=place)
        self.rows = halves.reshape(n_trials, -1)
        self.rows -= np.full(n_trials, 1 / n_trials, np.float32) @ self.rows
        self.energies = np.vecdot(halves, halves).mean(axis=0, dtype=float)

    def gram(self, trials: NDArray) -> NDArray | LinearOperator:
        """Return some trials' inner products; as an operator, if there are many."""
        if len(self.rows) <= _MOST_FOR_GRAM:
            return self._gram[np.ix_(trials, trials)]

        def apply(duals: NDArray) -> NDArray:
            spread = np.zeros((len(self.rows), *duals.shape[1:]), np.float32)
            spread[trials] = duals
            return (self.rows @ (self.rows.T @ spread))[trials].astype(float)

        return LinearOperator((len(trials),) * 2, apply, matmat=apply, dtype=float)

    @cached_property
    def _gram(self) -> NDArray:
        return (self.rows @ self.rows.T).astype(float)

    def pack(self, matrices: NDArray) -> NDArray:
        """Lay (n, n_bands, m, m) out as ``rows`` are, which keeps inner products."""
        flat = matrices.reshape(*matrices.shape[:2], -1)
        return (flat[..., self._upper] * self._roots).reshape(len(matrices), -1)

    def unpack(self, rows: NDArray) -> NDArray:
        """Undo :meth:`pack`."""
        return self.unpack_entries(
            rows.reshape(*rows.shape[:-1], len(self.energies), -1)
        )

    def unpack_entries(self, entries: NDArray) -> NDArray:
        """Return symmetric matrices, (..., m, m), from packed (..., n_entries)."""
        return (entries / self._roots).take(self._places, axis=-1)

    @cached_property
    def _places(self) -> NDArray:
        places = np.zeros((self.size, self.size), int)
        places.flat[self._upper] = np.arange(len(self._upper))
        return np.maximum(places, places.T)


def as_spectra(X: NDArray, n_columns: int) -> NDArray:
    """Return real and imaginary parts as complex (n_trials, m, n_windows, n_bins)."""
    parts = np.ascontiguousarray(X).reshape(*X.shape[:2], -1, n_columns)
    return parts.view(np.result_type(X, np.complex64))


def band_powers(spectra: NDArray, profiles: NDArray) -> NDArray:
    """Return each trial's power over all rows, (n_trials, n_bands)."""
    parts = spectra.view(spectra.real.dtype).reshape(
        len(spectra), -1, 2 * len(profiles.T)
    )
    squares = np.einsum("trf,trf->tf", parts, parts)
    by_bin = squares[:, ::2] + squares[:, 1::2]
    # A matrix product would round a trial's powers differently in each size of batch.
    return np.einsum("tf,bf->tb", by_bin, profiles.astype(parts.dtype))


def levels(powers: NDArray) -> NDArray:
    """Return the geometric mean of powers over the bands, which are the last axis.

    That level follows the whole cap's gain, and hardly follows any one rhythm.
    """
    largest = powers.max(axis=-1, keepdims=True)
    # Logarithms of ratios round alike in any unit.
    ratios = np.divide(powers, largest, np.ones_like(powers), where=largest > 0)
    scale = np.where(largest > 0, largest, 1)[..., 0]
    return scale * np.exp(np.log(ratios + 1e-9).mean(axis=-1))


def _weigh(spectra: NDArray, course: NDArray) -> NDArray:
    """Return the coefficients of the signals times the root of a course."""
    if not np.ptp(course):
        return spectra
    n_bins = spectra.shape[3]
    size = next_fast_len(n_bins + 8)  # room for what the product spreads
    places = np.arange(size) / size * len(course) - 0.5
    roots = np.sqrt(np.interp(places, np.arange(len(course)), course))
    signals = ifft(spectra, size)
    signals *= roots.astype(np.float32)
    return np.ascontiguousarray(fft(signals, overwrite_x=True)[..., :n_bins])


def _squash(signals: NDArray) -> NDArray:
    """Return −(I + Z Zᵀ)⁻¹, up to a multiple of I, for each Z of a stack."""
    _, m, n_columns = signals.shape
    # With many channels a band has a low rank, and the smaller inverse does as well.
    is_tall = m > n_columns
    short = signals.swapaxes(1, 2) if is_tall else signals
    roots = short @ short.swapaxes(1, 2)
    roots += np.eye(len(roots[0]), dtype=np.float32)
    for matrix in roots:  # in place; each becomes the inverse of its Cholesky factor
        spotrf(matrix.T, overwrite_a=True)
        strtri(matrix.T, overwrite_c=True)
    if is_tall:
        factors = signals @ roots.swapaxes(1, 2)
        return factors @ factors.swapaxes(1, 2)
    return -(roots.swapaxes(1, 2) @ roots)
