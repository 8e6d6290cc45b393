"""The signal as it arrives: checked, filtered forward, and kept for a few seconds."""

from typing import Any

import mne
import numpy as np
from scipy.signal import sosfilt, sosfilt_zi

from .._signal.bandpass import BandpassWindow, require_rate
from .._signal.channels import find_channels, require_channels
from .._signal.faults import too_many

# Seconds. A loss this short is bridged by the last value, and costs no window.
_BRIDGED = 0.02


class Feed:
    """The latest ``size`` samples of a fitted window's channels, filtered and not."""

    def __init__(self, window: BandpassWindow, size: int) -> None:
        self._window, self._size = window, size
        self._buffer = np.empty((2, len(window.picks_), 2 * size))
        self._last = np.zeros((len(window.picks_), 1))
        self.restart()

    def restart(self) -> None:
        """Forget the signal."""
        self._filter_state: np.ndarray | None = None
        self._end = 0
        # For each channel, the samples since it last lacked one.
        self.whole_for = np.full(len(self._last), np.inf)
        self._lost_for = np.zeros((len(self._last), 1), int)  # samples, until now

    def latest(self, n_samples: int, *, raw: bool = False) -> np.ndarray:
        """Return a view of that many samples, or of all if there are fewer."""
        return self._buffer[int(raw), :, max(self._end - n_samples, 0) : self._end]

    def read(self, chunk: Any, *, gaps: bool) -> np.ndarray:
        """Return a chunk's channels, with NaN for those that a Raw lacks.

        ``gaps`` says whether other samples may be NaN or infinite.
        """
        window = self._window
        if isinstance(chunk, mne.io.BaseRaw):
            rows = self._find_rows(chunk.info)
            present = rows >= 0
            signal = np.full((len(rows), chunk.n_times), np.nan)
            signal[present] = chunk.get_data(rows[present])
        else:
            signal = np.asarray(chunk, dtype=float)
            counts = sorted({window.input_shape_[0], len(window.picks_)})
            if signal.ndim != 2 or len(signal) not in counts:
                raise ValueError(
                    "A chunk must have shape (n_channels, n_samples), with "
                    f"{' or '.join(map(str, counts))} channels; got {signal.shape}."
                )
            if len(signal) == window.input_shape_[0]:
                signal = signal[window.picks_]
            present = np.ones(len(signal), bool)
        if not gaps and (broken := present & ~np.isfinite(signal).all(axis=1)).any():
            raise ValueError(
                "The chunk has a NaN or infinite sample in channel "
                f"{(window.ch_names_ or window.picks_)[broken.argmax()]}. Repair or "
                "skip it."
            )
        return window._scale(signal)

    def _find_rows(self, info: mne.Info) -> np.ndarray:
        names = self._window.ch_names_
        if names is None or self._window.sfreq_ is None:
            raise ValueError(
                "The decoder was fitted on arrays, so it cannot match channels by "
                "name. Push raw.get_data(), laid out as in training."
            )
        require_rate(self._window, info["sfreq"])
        rows = find_channels(names, info)
        return require_channels(names, info) if too_many(rows < 0) else rows

    def append(self, signal: np.ndarray) -> None:
        """Filter and keep what :meth:`read` gave."""
        if not (n_samples := signal.shape[1]):
            return
        self.whole_for += n_samples
        lost_for = np.zeros((len(signal), 1), int)
        if not np.isfinite(signal).all():
            if self._filter_state is None:  # there is no earlier value to hold
                self._lost_for[:] = self._size
            signal, lost_for = _hold(signal, self._last, self._lost_for)
            too_long = lost_for > _most_bridged(self._window.sfreq_)
            broken = too_long.any(axis=1)
            self.whole_for[broken] = too_long[broken, ::-1].argmax(axis=1)
        self._lost_for = lost_for[:, -1:]
        self._last = signal[:, -1:].copy()
        filtered, size = signal, self._size
        if (sos := self._window.sos_) is not None:
            if self._filter_state is None:
                self._filter_state = sosfilt_zi(sos)[:, None] * signal[:, :1]
            filtered, self._filter_state = sosfilt(sos, signal, zi=self._filter_state)
        count, end = min(n_samples, size), self._end
        if end + count > 2 * size:
            self._buffer[..., :size], end = self._buffer[..., end - size : end], size
        self._buffer[..., end : end + count] = filtered[:, -count:], signal[:, -count:]
        self._end = end + count


def _most_bridged(sfreq: float | None) -> int:
    return max(round(_BRIDGED * (sfreq or 0)), 1)


def _hold(
    signal: np.ndarray, last: np.ndarray, lost_for: np.ndarray | int
) -> tuple[np.ndarray, np.ndarray]:
    """Fill lost samples, and count at each sample how many in a row were lost.

    Holding the last value keeps the filter from ringing.
    """
    numbers = np.arange(1, signal.shape[1] + 1)
    known = np.maximum.accumulate(np.isfinite(signal) * numbers, axis=1)
    held = np.take_along_axis(np.hstack([last, signal]), known, axis=1)
    return held, numbers - known + np.where(known, 0, lost_for)


def bridge_short_gaps(
    signal: np.ndarray, sfreq: float, last: np.ndarray | None = None
) -> np.ndarray:
    """Return a signal whose short losses are filled, as a stream fills them."""
    first = signal[np.arange(len(signal)), np.isfinite(signal).argmax(axis=1), None]
    held, lost_for = _hold(signal, first if last is None else last, 0)
    return np.where(lost_for > _most_bridged(sfreq), np.nan, held)
