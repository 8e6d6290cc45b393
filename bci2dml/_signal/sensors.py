"""Telling by their signals which channels record no EEG, and each type's scale."""

from collections.abc import Sequence
from itertools import islice

import mne
import numpy as np
from scipy.fft import rfft, rfftfreq

from .._warnings import LeftOutWarning, warn
from .channels import list_names
from .names import is_electrode
from .trials import TrialArray

_N_TRIALS = 12  # are read
_MOST_CODES = 32  # of a trigger channel
_EDGES = np.arange(3.0, 44, 4)  # Hz; of bands from the slow rhythms to below the mains
# Muscle has at least this share of its slow power at 40 Hz, and so many times the share
# that the cap's median channel has.
_FLAT, _TIMES_THE_CAP = 0.7, 5.0
# The scalp spreads each source over many electrodes. In a cap whose channels correlate
# this well with a quarter of the others, one that stays under the second is not on it.
_SPREAD, _ALONE = 0.3, 0.12
_FEWEST_TO_COMPARE = 4  # channels
_FEWEST_SAMPLES = 16  # of any window that could be decoded

STEPS, MUSCLE, APART = (
    "it steps or counts",
    "it behaves as muscle",
    "it is off the scalp",
)
_EVIDENCE = {
    STEPS: "it steps between a few values or counts upward, as a stim channel or a "
    "clock does and EEG does not.",
    MUSCLE: "its power does not fall with frequency as that of the other channels "
    "does, so it seems to record muscle. To use it, give it in picks.",
    APART: "it shares no signal with the other channels and has no rhythm, so it "
    "seems not to lie on the scalp. To use it, give it in picks.",
}


def sample_trials(parts: list[TrialArray], channels: np.ndarray) -> np.ndarray:
    """Return some channels of the first few trials, (n_channels, n_trials, n_times)."""
    first = parts[0]
    names = first.info and first.info["ch_names"]
    trials = (
        trial[channels]
        for part in parts
        if part.data.shape[1:] == first.data.shape[1:]
        and (part.info and part.info["ch_names"]) == names
        for trial in part.data
    )
    return np.stack(list(islice(trials, _N_TRIALS)), axis=1).astype(float, copy=False)


def find_doubtful(info: mne.Info | None, channels: np.ndarray) -> np.ndarray:
    """Return which channels pass for EEG with no electrode's name to show it."""
    if info is None:
        return np.ones(len(channels), bool)
    names, types = info["ch_names"], info.get_channel_types()
    return np.array(
        [types[i] == "eeg" and not is_electrode(names[i]) for i in channels]
    )


def judge_channels(
    sampled: np.ndarray, sfreq: float | None, doubtful: np.ndarray
) -> np.ndarray:
    """Return why each channel is no EEG, or "" if it may be.

    Only the ``doubtful`` ones, which have no electrode's name and which nobody picked,
    must also behave as the scalp does.
    """
    causes = np.full(len(sampled), "", object)
    if not (steps := find_steppers(sampled)).all():
        causes[steps] = STEPS
    judged = np.isfinite(spans := np.ptp(sampled, axis=(1, 2))) & (spans > 0) & ~steps
    if (doubtful & judged).any() and judged.sum() > 2 and sfreq:
        causes[judged] = np.where(
            doubtful[judged], _behaviour(sampled[judged], sfreq), ""
        )
    return causes


def warn_of_sensors(causes: np.ndarray, names: Sequence[object]) -> None:
    """Name the channels that were left out for their signals."""
    for cause, evidence in _EVIDENCE.items():
        if found := [n for n, own in zip(names, causes, strict=True) if own == cause]:
            warn(f"Left out channel {list_names(found)}: {evidence}", LeftOutWarning)


def find_steppers(sampled: np.ndarray) -> np.ndarray:
    """Return the channels that step between levels, or count; they may hold labels."""
    steps = np.diff(sampled)
    repeats = (steps == 0).mean(axis=(1, 2))
    # A counter or a clock nearly always rises, as only strong drift makes EEG do.
    found = ((steps >= 0).mean(axis=(1, 2)) > 0.95) & (repeats < 0.99)
    for row in np.flatnonzero(found):
        found[row] = (
            np.median(abs(np.diff(steps[row]))) <= 1e-3 * abs(steps[row]).mean()
            or (steps[row] >= 0).all()
        )
    for row in np.flatnonzero((repeats > 0.9) & ~found):
        found[row] = 1 < len(np.unique(sampled[row])) <= _MOST_CODES
    return found


def _behaviour(sampled: np.ndarray, sfreq: float) -> np.ndarray:
    n_channels, _, n_times = sampled.shape
    places = np.searchsorted(rfftfreq(n_times, 1 / sfreq), _EDGES)
    if not np.diff(places).all():  # too short, or too slow, to have these bands
        return np.full(n_channels, "")
    centred = sampled - sampled.mean(axis=2, keepdims=True)
    spectra = rfft(centred * np.hanning(n_times))[..., places[0] : places[-1]]
    starts = places[:-1] - places[0]
    sums = np.add.reduceat(np.square(abs(spectra)), starts, axis=2)
    powers = np.median(sums, axis=1).clip(1e-300) / np.diff(places)

    tilts = powers[:, -2:].sum(axis=1) / powers[:, :2].sum(axis=1)
    is_muscle = tilts > max(_FLAT, _TIMES_THE_CAP * np.median(tilts))

    # An electrode on the scalp may lie over a muscle, and still shares the rhythms.
    slow = _likeness(spectra[..., : starts[3]])
    is_muscle &= slow[:, ~is_muscle].max(axis=1) < _SPREAD

    likeness = _likeness(spectra)
    shared = np.quantile(np.sort(likeness)[:, :-1], 0.75, axis=1)
    is_apart = (shared < _ALONE) & (np.median(shared) > _SPREAD)
    relative = powers / np.median(powers, axis=0)
    has_rhythm = relative[:, 1:-3].max(axis=1) > 2 * relative[:, [0, -1]].max(axis=1)
    is_apart &= ~has_rhythm & (n_channels >= _FEWEST_TO_COMPARE)
    return np.select([is_muscle, is_apart], [MUSCLE, APART], "")


def _likeness(spectra: np.ndarray) -> np.ndarray:
    """Return the channels' absolute correlations, in which no trial counts more."""
    spectra = spectra / np.linalg.norm(spectra, axis=2, keepdims=True).clip(1e-300)
    rows = np.ascontiguousarray(spectra).view(float).reshape(len(spectra), -1)
    return abs(rows @ rows.T) / spectra.shape[1]


def require_axes(sampled: np.ndarray) -> None:
    """Refuse an array, (n_channels, n_trials, n_times), whose channels are its times.

    Along time a signal is smooth and about equally strong; channels differ in strength.
    """
    n_channels, n_trials, n_times = sampled.shape
    if not (1 < n_times < n_channels and n_trials > 1 and np.isfinite(sampled).all()):
        return
    varying = sampled - sampled.mean(axis=1, keepdims=True)
    varying -= varying.mean(axis=0)
    down, along = (np.square(np.diff(varying, axis=axis)) for axis in (0, 2))
    is_smooth = 0 < down.mean() < np.square(varying).mean()
    if not (is_smooth or n_channels > 8 * n_times):  # mains hum is not smooth
        return
    spreads = [
        np.log(steps.mean(axis=(1, axis)) + 1e-300).std()
        for steps, axis in ((np.sqrt(down), 2), (np.sqrt(along), 0))
    ]
    if n_times < _FEWEST_SAMPLES or spreads[1] > spreads[0]:
        raise ValueError(
            f"The array seems to hold (n_trials, n_times, n_channels): it has "
            f"{n_channels} channels of {n_times} samples, and its channels behave as "
            "moments do. The axes must be (n_trials, n_channels, n_times): give "
            "X.swapaxes(1, 2), or mne.EpochsArray."
        )


def match_scales(sampled: np.ndarray, types: np.ndarray) -> np.ndarray | None:
    """Return powers of ten that bring each type near the first; None if all are."""
    if len(set(types)) < 2:
        return None
    sizes = np.median(np.nan_to_num(np.diff(sampled).std(axis=2)), axis=1)
    usual = {kind: np.median(sizes[types == kind]) for kind in set(types)}
    first = next((usual[kind] for kind in types if usual[kind]), 1.0)
    orders = np.trunc(np.log10([first / (usual[kind] or first) for kind in types]))
    return 10**orders if orders.any() else None
