"""The band, times and channels that estimators share, before any trial is seen."""

from typing import Any

import numpy as np
from sklearn.base import clone

from .bandpass import AUTO, BAND_AND_WINDOW, BandpassWindow

# What every estimator and pipeline takes, to say which part of the signal it decodes.
WINDOW_SETTINGS = (*BAND_AND_WINDOW, "cue", "sfreq", "picks")


def window_settings(estimator: Any) -> dict[str, Any]:
    """Return an estimator's band, window and channels, for another to take."""
    return {name: getattr(estimator, name) for name in WINDOW_SETTINGS}


def window_of(estimator: Any) -> BandpassWindow:
    """Return the unfitted window that an estimator's own settings describe."""
    causal = getattr(estimator, "causal", False)
    return BandpassWindow(**window_settings(estimator), causal=causal)


def finite_band(window: BandpassWindow) -> tuple[float, float]:
    """Return a window's band in Hz; with no low-pass, the 40 Hz that hold rhythms."""
    low = window.l_freq or 0
    return low, window.h_freq or low + 40


def widest_times(window: BandpassWindow) -> tuple[Any, Any]:
    """Return an unfitted window's times, as they are in trials of any length."""
    return (
        window.span[0] if window.tmin == AUTO else window.tmin,
        window.span[1] if window.tmax == AUTO else window.tmax,
    )


def with_times(window: BandpassWindow, span: tuple[float, float]) -> BandpassWindow:
    """Return an unfitted copy in which "auto" has given way to fixed times."""
    tmin, tmax = widest_times(window := clone(window).set_params(span=span))
    return window.set_params(tmin=tmin, tmax=tmax)


def window_to_read(estimator: Any) -> BandpassWindow:
    """Return a window that holds all that an estimator reads, ``train_window`` too."""
    window, longer = estimator._recipe().window, estimator.train_window
    if longer is None or None in (times := widest_times(window)):
        return window
    both = [*times, *np.ravel(longer).tolist()]
    return window.set_params(tmin=min(both), tmax=max(both))


def round_window_edges(times: np.ndarray, sfreq: float) -> tuple[float, float]:
    """Return the interval [start, stop) of the samples at ``times``, to 1 ms."""
    return round(times[0], 3) + 0, round(times[-1] + 1 / sfreq, 3)  # + 0 turns -0 to 0
