"""The components' own signals, as MNE's objects."""

from typing import Any

import mne
import numpy as np

from .._fitting.mending import warn_of_channels
from .._fitting.model import Fitted
from .._signal.bandpass import BandpassWindow, find_enough_channels, require_rate
from .._signal.butterworth import filter_window
from .._signal.kernels import convolve
from .._signal.trials import load_epochs, require_finite


def apply_filters(
    model: Fitted, filters: np.ndarray, kernels: np.ndarray, names: list[str], inst: Any
) -> mne.io.RawArray | mne.EpochsArray:
    """Pass a Raw or Epochs through the band-pass, spatial filters and kernels."""
    if not isinstance(inst, mne.io.BaseRaw | mne.BaseEpochs):
        raise TypeError(f"apply takes a Raw or Epochs, got {type(inst).__name__}.")
    window = model.window
    assert window is not None
    require_rate(window, inst.info["sfreq"])
    channels = _find_channels(window, inst.info)
    info = mne.create_info(names, inst.info["sfreq"], "misc")
    info.set_meas_date(inst.info["meas_date"])
    inst = inst if isinstance(inst, mne.io.BaseRaw) else load_epochs(inst)
    sources = _sources(model, filters, inst, channels)
    signals = convolve(sources, kernels, centre=window.sos_ is None)
    if isinstance(inst, mne.BaseEpochs):
        return mne.EpochsArray(
            signals,
            info,
            inst.events,
            inst.tmin,
            inst.event_id,
            on_missing="ignore",
            metadata=inst.metadata,
            verbose="error",
        )
    raw = mne.io.RawArray(signals[0], info, inst.first_samp, verbose="error")
    notes = inst.annotations.copy()
    if notes.orig_time is None:  # MNE then counts from the first sample
        notes.onset -= inst.first_time
    notes.ch_names.fill(())
    return raw.set_annotations(notes, emit_warning=False)


def _find_channels(window: BandpassWindow, info: mne.Info) -> np.ndarray:
    if window.ch_names_ is not None:
        return find_enough_channels(window.ch_names_, info)
    if info["nchan"] != window.input_shape_[0]:
        raise ValueError(
            f"The filters were fitted on an array of {window.input_shape_[0]} "
            f"channels, and this has {info['nchan']}. Pick the same, in that order."
        )
    return window.picks_


def _sources(
    model: Fitted, filters: np.ndarray, inst: Any, channels: np.ndarray
) -> np.ndarray:
    """Return the spatial filters' outputs, band-passed."""
    window, electrodes, absent = model.window, model.electrodes, channels < 0
    assert window is not None and electrodes is not None
    data = np.array(inst.get_data(channels[~absent]), ndmin=3, copy=None)
    names = [inst.ch_names[channel] for channel in channels[~absent]]
    require_finite(data, np.arange(len(names)), names, 0)
    warn_of_channels(np.tile(absent, (len(data), 1)), window, np.arange(len(data)))
    # All the filters are linear, and the spatial one leaves the least to do.
    scaling = window._scale(np.eye(len(absent)))[~absent][:, ~absent]
    sources = filters @ electrodes.regression(absent) @ scaling @ data
    if window.sos_ is None:
        return sources
    rows, whole = np.arange(len(filters)), slice(0, data.shape[2])
    return filter_window(sources, rows, whole, window.sos_, False)
