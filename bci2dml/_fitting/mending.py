"""Rebuilding the channels that fail in trials which a model learns from."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._signal.bandpass import BandpassWindow, channel_names
from .._signal.electrodes import Electrodes
from .._signal.faults import (
    Faults,
    find_gross_faults,
    too_many,
    warn_of_faults,
)
from .._signal.quality import find_usable_trials, variance
from .alignment import MIN_UNLABELED
from .windows import Windows


def find_failing(variances: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return where channels are flat or very loud, (n_trials, n_channels).

    Each is compared with the same class's trials, since what a channel does throughout
    a class may be the very thing to learn.
    """
    # A median would be a bad trial's in a class in which most are bad. Only the other
    # classes would then be interpolated, which would create a class difference.
    low, high = np.empty((2, *variances.shape))
    for code in np.unique(codes):
        mask = codes == code
        low[mask], high[mask] = np.quantile(variances[mask], [0.15, 0.85], axis=0)
    return find_gross_faults(variances, low, high)


def mend_windows(windows: Windows, failing: np.ndarray) -> Windows:
    """Rebuild the failing channels of each window from its other channels."""
    sound = ~failing.any(axis=1)
    if sound.all():
        return windows
    assert windows.window is not None
    bad = failing & ~too_many(failing)[:, None]
    electrodes = Electrodes.learn(
        windows.data[sound] if sound.sum() >= MIN_UNLABELED else windows.data
    )
    warn_of_channels(bad, windows.window, windows.usable)
    data, longer = _rebuild(electrodes, windows.data.copy(), bad, True), windows.longer
    if longer is not None:
        longer = _rebuild(electrodes, longer.copy(), bad, True)
    return replace(windows, data=data, longer=longer)


def mend_new_day(
    window: BandpassWindow, electrodes: Electrodes, X: Any, for_power: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the usable windows to adapt to, mended, and the same unfiltered.

    They may be in any units. Only gross faults count, since lesser changes are what
    alignment is for.
    """
    batches = [
        (b.signals, b.raw, np.tile(b.absent, (len(b.raw), 1)))
        for b in window._batches(X)
    ]
    data, raw, bad = map(np.concatenate, zip(*batches, strict=True))
    usual = electrodes.covariance.diagonal()
    variances = variance(data)
    if electrodes.finds_failing:
        expected = np.where(bad, 0, usual)
        bad |= find_gross_faults(variances, expected, expected)
    crowded = too_many(bad)
    if crowded.all():
        raise ValueError(
            "Over a third of the channels are missing, flat or far too loud in every "
            "trial. Leave them out, and use Decoder(prior=decoder).fit_unlabeled(X)."
        )
    bad[crowded] = False
    warn_of_channels(bad, window, np.arange(len(bad)))
    gain = np.sqrt(np.median(variances) / np.median(usual))
    scaled = replace(electrodes, offsets=gain * electrodes.offsets)
    data = _rebuild(scaled, data, bad, for_power)
    usable = find_usable_trials(data, window.ch_names_) & ~crowded
    return data[usable], raw[usable]


def warn_of_channels(
    bad: np.ndarray, window: BandpassWindow, trials: np.ndarray
) -> None:
    """Name the channels that are rebuilt in each of these trials."""
    none = np.zeros(len(bad), bool)
    warn_of_faults(Faults(bad, none, none), channel_names(window), trials)


def _rebuild(
    electrodes: Electrodes, signals: np.ndarray, bad: np.ndarray, for_power: bool
) -> np.ndarray:
    """Replace the bad channels in place."""
    for index in np.flatnonzero(bad.any(axis=1)):
        signals[index] = electrodes.replace(signals[index], bad[index], for_power)
    return signals
