"""How well each electrode sits, from two seconds of signal and no decoder."""

from typing import Any

import mne
import numpy as np
from scipy.signal import welch

from .._signal.channels import eeg_rows
from .._signal.positions import HEAD_CENTRE, locate_channels

SECONDS = 2.0
# Root-mean-square volts. EEG has 2 to 30 µV at 8 to 30 Hz.
_FLAT, _LOUD = 0.3e-6, 60e-6
# Hum that the whole cap shares is filtered out, unless it is gross. At one electrode it
# shows poor contact.
_HUM, _GROSS_HUM = 30e-6, 200e-6
_APART = 4.0  # times the median electrode
_MAINS = (50, 60)  # Hz


def judge_contact(signal: np.ndarray, sfreq: float) -> list[str]:
    """Call each row of unfiltered volts sound, flat, noisy or humming."""
    is_lost = np.isnan(signal).mean(axis=1) > 0.5
    centred = signal - np.nanmedian(
        np.where(is_lost[:, None], 0, signal), 1, keepdims=True
    )
    size = min(round(sfreq), signal.shape[1])
    frequencies, density = welch(np.nan_to_num(centred), sfreq, nperseg=size)

    def amplitude(low: float, high: float) -> np.ndarray:
        inside = (frequencies >= low) & (frequencies <= high)
        return np.sqrt(density[:, inside].sum(axis=1) * sfreq / size)

    band = amplitude(8, 30)
    hum = np.max([amplitude(mains - 2, mains + 2) for mains in _MAINS], axis=0)
    is_flat = is_lost | (band < _FLAT)
    alive = ~is_flat | is_flat.all()
    usual = np.median([band[alive], hum[alive]], axis=1)
    faults = [
        is_flat,
        (hum > band) & (hum > np.clip(_APART * usual[1], _HUM, _GROSS_HUM)),
        band > min(_LOUD, _APART * usual[0]),
    ]
    return np.select(faults, ["flat", "humming", "noisy"], "sound").tolist()


def lay_out_cap(info: mne.Info) -> tuple[list[dict[str, Any]], bool]:
    """Return each electrode's name and place, seen from above, with the ears at ±1.

    Those with no known place stand in rows below the head. Also tell if any has one.
    """
    names, positions = locate_channels(info, np.array(eeg_rows(info), int))
    x, y, z = (positions - HEAD_CENTRE).T
    radii = np.arctan2(np.hypot(x, y), z) / (0.58 * np.pi)
    places = radii[:, None] * np.c_[x, y] / np.hypot(x, y).clip(1e-9)[:, None]
    unknown = np.flatnonzero(np.isnan(radii))
    row, column = np.divmod(np.arange(len(unknown)), 10)
    top = 1.0 if len(unknown) == len(names) else -1.3
    places[unknown] = np.c_[column / 4.5 - 1, top - 0.25 * row]
    return [
        {"name": name, "x": round(float(a), 3), "y": round(float(b), 3)}
        for name, (a, b) in zip(names, places, strict=True)
    ], len(unknown) < len(names)
