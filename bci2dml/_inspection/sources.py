"""The components' own signals: their spectra and their course through a trial."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from mne.time_frequency import psd_array_multitaper
from scipy.signal import detrend

from .._signal.bandpass import BandpassWindow
from .._signal.butterworth import filter_window
from .._signal.trials import read_trials
from .inspected import Inspected

_RESOLUTION = 3.0  # Hz


@dataclass(frozen=True, eq=False)
class Sources:
    """Whole trials through the spatial filters, with no band-pass."""

    signals: np.ndarray  # (n_trials, n_components, n_times)
    times: np.ndarray  # in seconds from the cue
    window: slice
    sfreq: float
    sos: np.ndarray | None

    def spectra(self) -> tuple[np.ndarray, np.ndarray]:
        """Return Hz, and each trial's power density within the window."""
        windows = detrend(self.signals[..., self.window])
        power, frequencies = psd_array_multitaper(
            windows,
            self.sfreq,
            bandwidth=max(_RESOLUTION, 3 * self.sfreq / windows.shape[2]),
            verbose="error",
        )
        power = power[..., 1:]
        return frequencies[1:], power.clip(1e-12 * power.max())

    def waveforms(self) -> np.ndarray:
        """Return the signals in the model's band."""
        if self.sos is None:
            return self.signals
        rows, whole = np.arange(self.signals.shape[1]), slice(0, len(self.times))
        return filter_window(self.signals, rows, whole, self.sos, causal=False)


def whole_trials(
    window: BandpassWindow | None, epochs: Any
) -> tuple[np.ndarray, np.ndarray, slice]:
    """Return a window's channels unfiltered, their times, and its place in those."""
    if window is None or window.sfreq_ is None:
        raise ValueError(
            "Spectra and time courses need signals with a sampling rate. Fit on "
            "mne.Epochs, or on arrays with sfreq."
        )
    parts = read_trials(epochs).arrays
    if len({(part.start, part.data.shape[2]) for part in parts}) > 1:
        raise ValueError("The Epochs differ in length. Crop them to the same times.")
    signals = []
    for part in parts:
        channels, inside = window._locate(part)
        is_all = np.array_equal(channels, np.arange(part.data.shape[1]))
        signals.append(window._scale(part.data if is_all else part.data[:, channels]))
    samples = np.arange(parts[0].data.shape[2]) - inside.start
    times = window.times_[0] + samples / window.sfreq_
    return signals[0] if len(parts) == 1 else np.concatenate(signals), times, inside


def extract_sources(inspected: Inspected, filters: np.ndarray, epochs: Any) -> Sources:
    """Apply spatial filters to whole trials."""
    window = inspected.model.window
    signals, times, inside = whole_trials(window, inspected.prepare(epochs))
    assert window is not None and window.sfreq_ is not None
    return Sources(filters @ signals, times, inside, window.sfreq_, window.sos_)
