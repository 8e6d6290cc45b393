"""Bringing other sessions' or subjects' trials onto one recording's cap and rate."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import mne
import numpy as np
from sklearn.base import clone

from .._fitting.windows import find_decodable
from .._reading.runs import join_runs
from .._signal.bandpass import BandpassWindow
from .._signal.caps import Cap, map_cap
from .._signal.channels import list_names, match_channels
from .._signal.labels import spread_over_classes
from .._signal.trial_ends import annotate_ends, find_ends
from .._warnings import LeftOutWarning, warn
from .plan import StudyPlan

_ENOUGH_RATE = 160.0  # Hz, or four times the band's upper edge
_MARGIN_CYCLES = 8  # of the band's lower edge, for the filter to settle


@dataclass(frozen=True, eq=False)
class TrialSet:
    """A session's usable trials, cut down to what training on them needs."""

    subject: str
    epochs: mne.BaseEpochs
    cap: Cap


def usable_trials(
    window: BandpassWindow, epochs: mne.BaseEpochs, for_power: bool
) -> np.ndarray:
    """Fit the window, and return the indices of the trials that can be EEG."""
    with warnings.catch_warnings(action="ignore"):  # the session's own fit gives them
        windows = window.fit_transform(epochs)
        return np.flatnonzero(find_decodable(window, windows, epochs, for_power))


def make_trial_set(
    subject: str,
    epochs: mne.BaseEpochs,
    plan: StudyPlan,
    most: int | None = None,
    trim: bool = True,
) -> TrialSet:
    """Keep the decoder's channels, of all usable trials or of about ``most``."""
    window: Any = plan.window
    kept = usable_trials(window, epochs, plan.measures_power)
    codes = epochs.events[kept, 2]
    if min(np.sum(codes == code) for code in epochs.event_id.values()) < 2:
        raise ValueError("A class has fewer than two usable trials in a session.")
    if most is not None:
        kept = kept[spread_over_classes(codes, most)]
    epochs = epochs[kept].pick(window.picks_)
    # The user's pipeline may cut another window or band from the Epochs.
    if trim and not any(
        method.takes == "epochs" and not method.builtin
        for method in plan.methods.values()
    ):
        epochs = _trim(epochs, window, plan.decoder.train_window or ())
    return TrialSet(subject, epochs, Cap(window.ch_names_, window.positions_))


def _trim(epochs: mne.BaseEpochs, window: Any, stretch: Any) -> mne.BaseEpochs:
    """Drop the times and the frequencies that are far from the decoder's."""
    margin = max(_MARGIN_CYCLES / (window.l_freq or np.inf), 1)
    times = np.r_[window.times_, stretch] + (window.cue or 0)
    start, stop = min(times.min() - margin, 0), times.max() + margin
    epochs.crop(max(start, epochs.tmin), min(stop, epochs.tmax), verbose="error")
    enough = max(_ENOUGH_RATE, 4 * (window.h_freq or np.inf))
    return _at_rate(epochs, min(enough, epochs.info["sfreq"]))


def interpolate_cap(source: Cap, target: Cap) -> tuple[np.ndarray, np.ndarray]:
    """Return a mask of the target's channels that the source reaches, and weights."""
    reached = np.zeros(len(target.names), bool)
    weights = np.zeros((len(reached), len(source.names)))
    with suppress(ValueError):  # it reaches none by their places
        rows, mapping = map_cap(source, target, None)
        reached[rows], weights[rows] = True, mapping
    places = match_channels(target.names, source.names)
    placed = np.isfinite(source.positions[places]).all(axis=1)
    named = (places >= 0) & ~(placed & np.isfinite(target.positions).all(axis=1))
    reached[named], weights[named] = True, np.eye(len(source.names))[places[named]]
    return reached, weights


def pool_recordings(
    sources: Sequence[TrialSet],
    target: TrialSet,
    plan: StudyPlan,
    rate: float | None = None,
) -> tuple[mne.BaseEpochs, mne.BaseEpochs, StudyPlan]:
    """Return the sources' trials, the target's, and a plan for the channels they share.

    Each source is a run of the first. Sources are interpolated onto the target's cap,
    so that one person's bad channel, or small cap, does not cost everyone's.
    """
    reached, weights = zip(
        *(interpolate_cap(d.cap, target.cap) for d in sources), strict=True
    )
    usual = np.mean(reached, axis=0) >= 0.5
    useful = np.array([2 * each[usual].sum() > usual.sum() for each in reached])
    channels = np.flatnonzero(np.all(np.array(reached)[useful], axis=0) & usual)
    if not len(channels):
        raise ValueError(
            f"The channels ({list_names(target.cap.names)}) do not lie among those of "
            "the recordings to train on. Name them as in the 10-05 system, or give "
            "them positions with set_montage()."
        )
    if not useful.all() or len(channels) < len(usual):
        warn(
            f"The caps differ, so training across recordings used {useful.sum()} of "
            f"{len(sources)}, on {len(channels)} of {len(usual)} channels.",
            LeftOutWarning,
        )
    rate = rate or min(each.epochs.info["sfreq"] for each in (target, *sources))
    test = _at_rate(target.epochs.copy().pick(channels), rate)
    parts = {}
    for index in np.flatnonzero(useful).tolist():
        epochs = _at_rate(sources[index].epochs, rate)
        data = weights[index][channels] @ epochs.get_data(copy=False)
        part = mne.EpochsArray(
            data, test.info, epochs.events, epochs.tmin, epochs.event_id, proj=False
        )
        parts[str(index)] = annotate_ends(part, *find_ends([epochs]))
    decoder = clone(plan.decoder).set_params(picks=test.ch_names)
    return join_runs(parts), test, replace(plan, decoder=decoder)


def _at_rate(epochs: mne.BaseEpochs, rate: float) -> mne.BaseEpochs:
    if epochs.info["sfreq"] == rate:
        return epochs
    # Every recording gets a sample at time 0, whatever its rate and its first time.
    resampled = epochs.copy().resample(rate, verbose="error")
    return resampled.shift_time(round(epochs.tmin * rate) / rate, relative=False)
