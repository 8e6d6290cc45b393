"""FIR kernels on components' signals."""

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from .quality import variance


def convolve(
    sources: np.ndarray, kernels: np.ndarray, centre: bool = False
) -> np.ndarray:
    """Filter each component by its kernel, with no delay.

    ``centre`` first removes the offset of signals that had no band-pass.
    """
    if centre:
        sources = sources - sources.mean(axis=2, keepdims=True)
    n_times, half = sources.shape[2], kernels.shape[1] // 2
    n_fft = next_fast_len(n_times + 2 * half, real=True)
    whole = irfft(rfft(sources, n_fft) * rfft(kernels, n_fft), n_fft)
    return whole[..., half : half + n_times]


def log_variance(signals: np.ndarray) -> np.ndarray:
    """Return that of each trial's components, (n_trials, n_components)."""
    return np.log(variance(signals).clip(1e-30))
