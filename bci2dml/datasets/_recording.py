"""Turning a competition's arrays into MNE's Raw."""

import mne
import numpy as np

from ._checks import MismatchError

HEAD_RADIUS = 0.095  # metres
# Kept before a session's first cue and after its last, for epochs and filters.
_MARGIN_SECONDS = 15
# A channel's typical deviation lies far inside this range, in volts.
_PLAUSIBLE_SPREAD = (1e-7, 1e-2)


def spread(signal: np.ndarray) -> float:
    """Return the median channel's standard deviation, from a thinned signal."""
    thinned = np.nan_to_num(signal[:, :: max(1, signal.shape[1] // 5000)])
    return float(np.median(thinned.std(axis=1)))


def make_raw(
    signal: np.ndarray,
    info: mne.Info,
    onsets: np.ndarray,
    labels: np.ndarray,
    *,
    unit: float,
) -> mne.io.RawArray:
    """Cut out the stretch of a recording that holds some trials, and mark them.

    ``signal`` has shape (n_channels, n_samples), in multiples of ``unit`` volts.
    ``info`` has one more channel, for the marks. Samples keep their numbers.
    """
    n_samples, margin = signal.shape[1], round(_MARGIN_SECONDS * info["sfreq"])
    if onsets[0] < 1 or onsets[-1] >= n_samples or np.any(np.diff(onsets) < 2):
        raise MismatchError("the trials are out of order or outside the recording")
    start, stop = max(onsets[0] - margin, 0), min(onsets[-1] + margin, n_samples)
    data = np.zeros((len(signal) + 1, stop - start))
    np.multiply(signal[:, start:stop], unit, out=data[:-1])
    data[-1, onsets - start] = labels
    for channel in data[:-1]:
        _bridge_gaps(channel)
    low, high = _PLAUSIBLE_SPREAD
    if not low < (volts := spread(data[:-1])) < high:
        raise MismatchError(f"a typical amplitude of {volts:.2g} V cannot be EEG")
    return mne.io.RawArray(data, info, first_samp=start, verbose="error")


def describe_channels(
    positions: dict[str, np.ndarray], sfreq: float, n_eog: int = 0
) -> mne.Info:
    """Describe EEG channels at positions in head coordinates, EOG, and the marks."""
    names = [*positions, *(f"EOG{n + 1}" for n in range(n_eog)), "STI"]
    types = ["eeg"] * len(positions) + ["eog"] * n_eog + ["stim"]
    info = mne.create_info(names, sfreq, types)
    info["line_freq"] = 50.0
    montage = mne.channels.make_dig_montage(positions, coord_frame="head")
    return info.set_montage(montage, verbose="error")


def on_sphere(right: np.ndarray, front: np.ndarray) -> np.ndarray:
    """Place electrodes given by their arcs from the vertex, in head radii."""
    arc = np.hypot(right, front)
    shrink = np.sinc(arc / np.pi)
    return HEAD_RADIUS * np.column_stack([right * shrink, front * shrink, np.cos(arc)])


def _bridge_gaps(channel: np.ndarray) -> None:
    """Draw a line across NaN samples, which a filter would spread over the rest."""
    gaps = np.isnan(channel)
    if gaps.all():
        channel[:] = 0
    elif gaps.any():
        known = np.flatnonzero(~gaps)
        channel[gaps] = np.interp(np.flatnonzero(gaps), known, channel[known])
