"""Finding the trials that cannot be EEG, and the channels that are dead or doubled."""

from collections.abc import Sequence

import numpy as np

from .._warnings import LeftOutWarning, SignalWarning, warn
from .channels import list_names, list_trials

# Amplitudes relative to the median trial or channel. No brain state comes near them.
_ODD_TRIAL = 20.0
ODD_POWER = _ODD_TRIAL**2
FEWEST_FOR_GAIN = 4  # trials; fewer that are all odd may be artefacts
_FLAT_CHANNEL = 1e-4
_SAME_SIGNAL = 1 - 1e-9
_SAMPLES_FOR_DUPLICATES = 1000


def find_odd_powers(power: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return which of (n_parts, n_trials) are partly constant, and too loud."""
    typical = np.median(power[power > 0]) if power.any() else np.inf
    constant = power.min(axis=0) < typical / ODD_POWER
    return constant, power.mean(axis=0) > typical * ODD_POWER


def find_usable_trials(
    windows: np.ndarray,
    ch_names: Sequence[str] | None = None,
    trial_names: np.ndarray | None = None,
) -> np.ndarray:
    """Return a mask of the trials to train on, and warn of what is wrong.

    ``windows`` has shape (n_trials, n_channels, n_times). Trials that are constant,
    wholly or in part, or absurdly loud are False. Flat and duplicated channels are
    only named, since a regularised covariance copes with them.
    """
    # In quarters, to notice a signal that stops partway through the window.
    quarters = np.array_split(windows, 4 if windows.shape[2] >= 64 else 1, axis=2)
    variances = np.stack([variance(quarter) for quarter in quarters])
    power = variances.sum(axis=2)
    if not power.any():
        raise ValueError("Every trial is constant in the window: there is no signal.")
    constant, loud = find_odd_powers(power)
    for odd, fault in (
        (constant & ~loud, "constant or nearly so"),
        (loud, f"over {_ODD_TRIAL:g} times as loud as the median trial"),
    ):
        if odd.any():
            named = np.flatnonzero(odd) if trial_names is None else trial_names[odd]
            warn(
                f"Left out {list_trials(named)} (counting from 0): {fault}.",
                LeftOutWarning,
            )
    usable = ~(constant | loud)
    if not usable.any():
        raise ValueError("No trial is usable: each is partly constant or far too loud.")

    names = np.array(range(windows.shape[1]) if ch_names is None else ch_names)
    levels = np.median(variances.mean(axis=0)[usable], axis=0)
    flat = levels <= np.median(levels) * _FLAT_CHANNEL**2
    if flat.any():
        warn(
            f"Flat channels: {list_names(names[flat])}. Mark them in info['bads'] or "
            "leave them out with picks.",
            SignalWarning,
        )
    n_sampled = max(4, _SAMPLES_FOR_DUPLICATES // windows.shape[2])
    sampled = np.flatnonzero(usable)[:: max(1, int(usable.sum()) // n_sampled)]
    _warn_of_duplicates(windows[np.ix_(sampled, ~flat)], names[~flat])
    return usable


def require_usual_levels(powers: np.ndarray, typical: float) -> None:
    """Refuse new trials in other units than training's, and name single odd ones."""
    odd = (powers > typical * ODD_POWER) | (powers < typical / ODD_POWER)
    finding = f"over {_ODD_TRIAL:g} times louder or quieter than in training"
    if odd.all() and len(odd) >= FEWEST_FOR_GAIN:
        raise ValueError(
            f"Every trial is {finding}. Give them in training's units, such as volts "
            "after training in volts."
        )
    if odd.any():
        warn(
            f"Look for an artefact, a lost signal or other units in "
            f"{list_trials(np.flatnonzero(odd))} (counting from 0): {finding}.",
            SignalWarning,
        )


def variance(data: np.ndarray) -> np.ndarray:
    """Return the variance over time, without a copy of the data."""
    n_times = data.shape[2]
    squares = np.vecdot(data, data) / n_times
    variance = squares - (np.vecdot(data, np.ones(n_times)) / n_times) ** 2
    return np.where(variance > 1e-13 * squares, variance, 0.0)  # else only rounding


def _warn_of_duplicates(windows: np.ndarray, names: np.ndarray) -> None:
    signals = np.hstack(list(windows - windows.mean(axis=2, keepdims=True)))
    products = signals @ signals.T
    norms = np.sqrt(products.diagonal())
    pairs = np.argwhere(np.triu(products > _SAME_SIGNAL * np.outer(norms, norms), 1))
    if len(pairs):
        listed = list_names(f"{names[i]} and {names[j]}" for i, j in pairs)
        warn(
            f"Duplicated channels, which carry the same signal: {listed}. Mark one of "
            "each pair in info['bads'] or leave it out with picks.",
            SignalWarning,
        )
