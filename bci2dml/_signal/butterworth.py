"""A Butterworth filter that does only the work that a window needs."""

from functools import lru_cache
from numbers import Integral

import numpy as np
from scipy.fft import dct, idct, next_fast_len
from scipy.signal import butter, sosfilt, sosfreqz

# Samples whose influence on the window has decayed below this are not filtered.
_NEGLIGIBLE = 1e-4
_FAINT = 0.02  # the same, before a window whose first moments count little
# Up to this many entries, a product with a matrix is quicker than the recursion.
_MOST_FOR_PRODUCT = 400_000


def design_filter(
    l_freq: float | None, h_freq: float | None, order: int, sfreq: float
) -> np.ndarray:
    """Return the second-order sections of a band-, high- or low-pass filter."""
    if not isinstance(order, Integral) or order < 1:
        raise ValueError(f"order must be a positive whole number, got {order!r}.")
    for name, edge in (("l_freq", l_freq), ("h_freq", h_freq)):
        if edge is not None and not edge > 0:
            raise ValueError(
                f"{name} must be above 0 Hz, got {edge:g}. Use None for no such edge."
            )
        if edge is not None and edge >= sfreq / 2:
            raise ValueError(
                f"{name}={edge:g} Hz is not below the Nyquist frequency, {sfreq / 2:g} "
                f"Hz, of trials sampled at {sfreq:g} Hz. Lower it."
            )
    return _butter(l_freq, h_freq, order, sfreq).copy()


@lru_cache(maxsize=32)
def _butter(
    l_freq: float | None, h_freq: float | None, order: int, sfreq: float
) -> np.ndarray:
    if l_freq is None:
        return butter(order, h_freq, "lowpass", fs=sfreq, output="sos")
    if h_freq is None:
        return butter(order, l_freq, "highpass", fs=sfreq, output="sos")
    if l_freq >= h_freq:
        raise ValueError(f"l_freq={l_freq:g} Hz must be below h_freq={h_freq:g} Hz.")
    return butter(order, (l_freq, h_freq), "bandpass", fs=sfreq, output="sos")


def settling_samples(sos: np.ndarray, level: float = _NEGLIGIBLE) -> int:
    """Return how many samples the slowest ringing takes to decay to ``level``."""
    return int(np.ceil(np.log(level) / np.log(_pole_radius(sos.tobytes()))))


@lru_cache(maxsize=32)
def _pole_radius(sos: bytes) -> float:
    denominators = np.frombuffer(sos).reshape(-1, 6)[:, 3:]
    return max(0.5, *(np.abs(np.roots(a)).max() for a in denominators))


def filter_window(
    data: np.ndarray, channels: np.ndarray, window: slice, sos: np.ndarray, causal: bool
) -> np.ndarray:
    """Return ``data[:, channels, window]`` as if whole trials had been filtered.

    The filter starts as though the signal had always been at its first value. It
    runs forward, and unless ``causal`` also backward, as in ``sosfiltfilt``.
    """
    margin = settling_samples(sos)
    first = max(window.start - margin, 0)
    last = window.stop if causal else min(window.stop + margin, data.shape[2])
    signal = np.ascontiguousarray(data[..., first:last].take(channels, axis=1), float)
    inside = window.start - first, window.stop - first
    if (last - first) * (window.stop - window.start) > _MOST_FOR_PRODUCT:
        return _filter(signal, inside, sos, causal)
    offset = signal[..., :1].copy()
    signal -= offset
    operator = _operator(last - first, inside, sos.tobytes(), causal)
    filtered = (signal.reshape(-1, last - first) @ operator).reshape(
        *signal.shape[:2], -1
    )
    return filtered + offset if _passes_offset(sos) else filtered


def filter_to_end(
    data: np.ndarray, channels: np.ndarray, window: slice, sos: np.ndarray
) -> np.ndarray:
    """Return ``data[:, channels, window]`` filtered with zero phase, reading no later.

    The signal is continued by its mirror image, so that the filter is a product with
    its cosine transform. For a whole trial that is several times quicker.
    """
    length = window.stop - window.start
    size = next_fast_len(length + settling_samples(sos, _FAINT), real=True)
    signal = data[..., max(window.stop - size, 0) : window.stop]
    if len(channels) < data.shape[1] or (np.diff(channels) != 1).any():
        signal = signal[:, channels]
    # Single precision holds EEG once an amplifier's offset is gone.
    offset, lacking = signal[..., :1].astype(float), size - signal.shape[2]
    centred = np.subtract(signal, offset, out=np.empty(signal.shape, np.float32))
    if lacking:
        centred = centred[..., mirrored_before(signal.shape[2], size)]
    cosines = dct(centred, overwrite_x=True)
    cosines *= _squared_gain(sos.tobytes(), size)
    filtered = idct(cosines, overwrite_x=True)[..., size - length :]
    return filtered + offset if _passes_offset(sos) else filtered


def mirrored(n_times: int, size: int) -> np.ndarray:
    """Return the indices that continue a signal to a size by its mirror image."""
    return np.pad(np.arange(n_times), (0, size - n_times), "symmetric")


def mirrored_before(n_times: int, size: int) -> np.ndarray:
    """Return the same with the mirror image before the signal's start."""
    return np.pad(np.arange(n_times), (size - n_times, 0), "symmetric")


@lru_cache(maxsize=16)
def _squared_gain(sos: bytes, size: int) -> np.ndarray:
    response = sosfreqz(np.frombuffer(sos).reshape(-1, 6), size)[1]
    return np.square(abs(response), dtype=np.float32)


@lru_cache(maxsize=16)
def _operator(
    n_times: int, inside: tuple[int, int], sos: bytes, causal: bool
) -> np.ndarray:
    """Return the filter and the crop as one matrix, (n_times, n_inside)."""
    sections = np.frombuffer(sos).reshape(-1, 6).copy()
    return np.ascontiguousarray(
        _filter(np.eye(n_times)[None], inside, sections, causal)[0]
    )


def _filter(
    signal: np.ndarray, inside: tuple[int, int], sos: np.ndarray, causal: bool
) -> np.ndarray:
    (start, stop), n_times, margin = inside, signal.shape[2], settling_samples(sos)
    if causal:
        return _run(sos, signal)[..., start:]

    # Where a trial ends within the margin, continue it by odd reflection.
    pad = min(3 * (2 * len(sos) + 1), n_times - 1)
    before = pad if start < margin else 0
    after = pad if n_times - stop < margin else 0
    if before or after:
        head = 2 * signal[..., :1] - signal[..., before:0:-1]
        tail = 2 * signal[..., -1:] - signal[..., -2 : -after - 2 : -1]
        signal = np.concatenate([head, signal, tail], axis=2)
    forward = _run(sos, signal)[..., before + start :]
    return _run(sos, forward[..., ::-1])[..., : start - stop - 1 : -1]


def _passes_offset(sos: np.ndarray) -> bool:
    # A Butterworth filter passes an offset whole or, with a zero at 0 Hz, not at all.
    return bool((sos[:, 1] > 0).all())


def _run(sos: np.ndarray, signal: np.ndarray) -> np.ndarray:
    """Filter from the steady state, which an offset of many millivolts needs."""
    offset = signal[..., :1]
    filtered = sosfilt(sos, signal - offset)
    return filtered + offset if _passes_offset(sos) else filtered
