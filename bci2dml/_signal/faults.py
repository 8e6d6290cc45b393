"""What can be wrong in a window, the faults that show alone, and the warning."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import binary_opening

from .._warnings import ElectrodeWarning, LeftOutWarning, SignalWarning, warn
from .channels import list_names, list_trials
from .quality import FEWEST_FOR_GAIN, ODD_POWER, variance

# A signal that holds its value for this share of a window has stalled or hit a rail.
# Rounding to an amplifier's steps repeats fewer samples than the least.
_HELD, _LEAST_HELD = 0.1, 8
_HUM = 20.0  # times the median channel's growth; muscle raises the band as well
# A channel's variance in one trial, beside its usual one and the other channels'.
_MIN_VARIANCE_RATIO, MAX_VARIANCE_RATIO = 0.01, 20.0

_OTHER_GAIN = 3.5  # times training's amplitude; no state of the brain changes it so
_SWAMPED = (
    f"over a third of the channels fail, or the signal is over {ODD_POWER**0.5:g} "
    "times louder or quieter than in training. Look for an artefact, another "
    "reference, or other units, such as µV after training in volts."
)


class Faults(NamedTuple):
    """What is wrong in each window."""

    failing: np.ndarray  # (n_trials, n_channels); absent ones too; worked around
    stalled: np.ndarray  # (n_trials,); the signal stops for part of the window or all
    swamped: np.ndarray  # (n_trials,); too many channels fail, or the level is absurd


def join_faults(parts: Iterable[Faults]) -> Faults:
    """Join the faults of batches of windows."""
    return Faults(*map(np.concatenate, zip(*parts, strict=True)))


def too_many(bad: np.ndarray, spare: int = 0) -> Any:
    """Tell whether over a third of the channels, on the last axis, are bad."""
    return 3 * (bad.sum(axis=-1) - spare) > bad.shape[-1]


def find_holds(
    raw: np.ndarray, absent: np.ndarray, second: float = np.inf
) -> tuple[np.ndarray, np.ndarray]:
    """Return the samples in which all channels stall, and the channels at a rail.

    A window counts as no longer than a ``second``, which is in samples.
    """
    least = max(round(_HELD * min(raw.shape[2], second)), _LEAST_HELD)
    repeats = np.zeros(raw.shape, bool)
    np.equal(raw[..., 1:], raw[..., :-1], out=repeats[..., 1:])
    if not repeats.any():
        return repeats[:, 0], np.zeros(absent.shape, bool)
    repeats[absent] = True
    held, railed = np.asarray(repeats.all(axis=1)), np.zeros(absent.shape, bool)
    if held.any():
        held = binary_opening(held, np.ones((1, least - 1), bool))
    rows = np.nonzero((repeats.sum(axis=2) >= least // 2) & ~absent)
    if len(rows[0]):
        some, live = raw[rows], ~held[rows[0]]
        ends = (some == some.max(1, keepdims=True)) | (
            some == some.min(1, keepdims=True)
        )
        railed[rows] = (ends & live).sum(axis=1) >= least
    return held, railed


def roughness(raw: np.ndarray) -> np.ndarray:
    """Return the power of the steps between samples, which high frequencies decide."""
    steps = np.diff(raw.astype(float, copy=False))
    return np.vecdot(steps, steps)


def find_hum(raw: np.ndarray, usual: np.ndarray, ratios: np.ndarray) -> np.ndarray:
    """Return the channels that gained far more power above the band than within it."""
    growth = roughness(raw) / usual
    middle = np.sort(growth, axis=1)[:, [raw.shape[1] // 2]]
    return growth > _HUM * middle * ratios.clip(1)


def find_silence(centred: np.ndarray, typical: float) -> np.ndarray:
    """Return the filtered windows of which a quarter has next to no signal."""
    n_trials, n_channels, n_times = centred.shape
    n_parts = 4 if n_times >= 64 else 1
    parts = centred[..., n_times % n_parts :].reshape(
        n_trials, n_channels * n_parts, -1
    )
    powers = variance(parts).reshape(n_trials, n_channels, n_parts).mean(axis=1)
    # A window that is quiet throughout, but alive, is in other units.
    return powers.min(axis=1) <= powers.max(axis=1).clip(max=typical) / ODD_POWER


def find_gross_faults(
    variances: np.ndarray, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    """Return a mask of the flat and high-amplitude channels, (n_trials, n_channels).

    ``low`` and ``high`` are the range of each channel's variance in good trials.
    """
    alive = low > 1e-8 * np.median(low, axis=-1, keepdims=True)
    ratios = np.divide(variances, low, np.ones(variances.shape), where=alive)
    gains = np.median(ratios, axis=1, keepdims=True)
    is_live = high > 1e-8 * np.median(high, axis=-1, keepdims=True)
    typical = np.where(alive, low, high)
    is_flat = is_live & (variances < _MIN_VARIANCE_RATIO * gains * typical)
    return is_flat | (alive & (ratios > MAX_VARIANCE_RATIO * gains))


def warn_of_faults(
    faults: Faults, names: Sequence[Any], trials: np.ndarray | None = None
) -> None:
    """Say what is wrong, and in which trials."""
    if not any(part.any() for part in faults):
        return
    numbers = np.arange(len(faults.stalled)) if trials is None else trials

    def where(mask: np.ndarray) -> str:
        if mask.all() and len(mask) > 1:
            return "every trial"
        return list_trials(numbers[mask], 8)

    faults = faults._replace(failing=faults.failing & ~faults.swamped[:, None])
    if len(channels := np.flatnonzero(faults.failing.any(axis=0))):
        channels = channels[np.argsort(-faults.failing.sum(0)[channels], kind="stable")]
        listed = list_names(
            f"{names[i]} ({where(faults.failing[:, i])})" for i in channels.tolist()
        )
        warn(
            f"Worked around missing, bad or failing channels: {listed}. Check those "
            "electrodes. Trials count from 0.",
            ElectrodeWarning,
        )
    sentences = []
    if faults.stalled.any():
        sentences.append(
            f"The signal stalls in {where(faults.stalled)}, so only the rest of the "
            "window was decoded, if that is over half of it."
        )
    if faults.swamped.any():
        sentences.append(
            f"Nothing could be decoded in {where(faults.swamped)}: {_SWAMPED}"
        )
    if sentences:
        warn(" ".join([*sentences, "Trials count from 0."]), SignalWarning)


def require_some_signal(faults: Faults) -> None:
    """Refuse trials of which none can be decoded, since any score would be false."""
    if faults.swamped.all() and len(faults.swamped) >= FEWEST_FOR_GAIN:
        raise ValueError(f"Nothing can be decoded in any trial: {_SWAMPED}")


def find_decoded(windows: np.ndarray) -> np.ndarray:
    """Return a mask of the checked ``windows`` to decode; rejected ones are zero."""
    return np.asarray(windows.any(axis=(1, 2)))


def require_decoded(is_decoded: np.ndarray) -> None:
    """Warn of the trials that a score omits, or raise ValueError if that is all."""
    if not is_decoded.any():
        raise ValueError(
            f"None of the {len(is_decoded)} trials could be decoded, so there is no "
            "score. The preceding warnings name the cause."
        )
    if not is_decoded.all():
        warn(
            f"The score omits {np.sum(~is_decoded)} of {len(is_decoded)} trials, which "
            "could not be decoded.",
            LeftOutWarning,
        )


def describe_loudness(loudness: np.ndarray) -> str:
    """Say if windows have another amplitude than training's throughout; else ""."""
    loudness = loudness[loudness > 0]  # blank windows have their own warning
    if len(loudness) < FEWEST_FOR_GAIN:
        return ""
    if 1 / _OTHER_GAIN <= (typical := np.median(loudness)) <= _OTHER_GAIN:
        return ""
    return (
        f"The whole cap is over {_OTHER_GAIN:g} times "
        f"{'louder' if typical > 1 else 'quieter'} than in training, which this kind "
        "of decoder does not allow for. Check the amplifier's gain, or align the "
        "decoder to this recording with adapt() or --adapt."
    )
