"""Windows' Fourier coefficients and cross-spectra, in single precision."""

import math

import numpy as np
from scipy.fft import rfft

from .matrix import batches
from .whitening import equal_power_weights


def usual_size(windows: np.ndarray) -> float:
    """Return a unit in which a signal's squares suit single precision.

    It is a power of 2, so that dividing by it rounds nothing.
    """
    some = windows[..., :: max(windows.shape[2] // 8, 1)]
    return math.ldexp(1.0, math.frexp(abs(np.diff(some)).max())[1])


def fourier_coefficients(
    windows: np.ndarray, n_fft: int, bins: slice, unit: float
) -> np.ndarray:
    """Return some coefficients of each window less its mean, in a ``unit``."""
    n_times = windows.shape[2]
    spectra = np.empty((*windows.shape[:2], bins.stop - bins.start), np.complex64)
    for batch in batches(len(windows), 8 * windows[0].size):
        means = np.vecdot(windows[batch], np.full(n_times, 1 / n_times))[..., None]
        centred = np.empty(windows[batch].shape, np.float32)
        np.subtract(windows[batch], means, out=centred)
        np.multiply(rfft(centred, n_fft)[..., bins], 1 / unit, out=spectra[batch])
    return spectra


def cross_spectra(spectra: np.ndarray, powers: np.ndarray) -> np.ndarray:
    """Return the real mean, (n_bins, m, m), in which all trials count alike."""
    roots = np.sqrt(equal_power_weights(powers.astype(float))).astype(np.float32)
    # Bins first, and real and imaginary parts as twice the trials.
    parts = np.ascontiguousarray(spectra.T).view(np.float32)
    parts *= roots.repeat(2)
    return parts @ parts.swapaxes(1, 2)
