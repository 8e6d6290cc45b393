"""From one recording and its cues to the trials that a window needs."""

import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import mne
import numpy as np

from .._signal.bandpass import AUDIBLE_RINGING, AUTO, WHOLE_SPAN, BandpassWindow
from .._signal.butterworth import design_filter, mirrored, settling_samples
from .._signal.channels import eeg_rows, list_names, pick_channels
from .._signal.trial_ends import SHORTEST_TASK, annotate_ends, find_ends
from .._signal.trials import load_epochs
from .._signal.window_settings import widest_times
from .._warnings import warn
from .cut_trials import findings_of
from .events import choose_events, describe_events, label_events
from .formats import Recording
from .marks import find_bad_stretches, find_rejected
from .triggers import require_all_cues

# Seconds. Nobody has epoched a continuous file, so its cue annotations end the trials
# even if all have one length. Shorter ones only state how long the cue was displayed.
_MIN_TASK_ANNOTATION = 2.0


def number_classes(labels: Iterable[str]) -> dict[str, int]:
    """Return a code for each class, from 1, in the order of their names."""
    return {label: code for code, label in enumerate(sorted(set(labels)), start=1)}


def cut_trials(
    recording: Recording,
    found: Mapping[str, np.ndarray],
    classes: Mapping[str, str],
    window: BandpassWindow,
    name: str,
) -> mne.BaseEpochs:
    """Return a trial for each event in ``classes``, and warn of any that is lost."""
    codes = number_classes(classes.values())
    chosen = choose_events(classes, found, name)
    pairs = [(cue, codes[classes[key]]) for key in classes for cue in chosen[key]]
    events = label_events(found, pairs)
    if not len(events):
        lacking = f"There is no event {list_names(map(repr, classes))}. "
        raise ValueError(
            f"{lacking if classes else ''}The file has {describe_events(found)}. Name "
            "the cues with --events, as in --events T1=left,T2=right."
        )
    if isinstance(recording, mne.BaseEpochs):
        epochs = recording[events[:, 0]]
        epochs.events, epochs.event_id = events, codes
        return _place_cue(epochs, window)

    require_all_cues(recording, events[:, 0])
    tmin, tmax = _trial_span(window, recording.info["sfreq"])
    cut = partial(
        mne.Epochs,
        recording,
        event_id=codes,
        tmin=tmin,
        baseline=None,
        on_missing="ignore",
        reject_by_annotation=False,
        verbose="error",
    )
    judge = partial(_find_faults, recording, found, dict(pairs), events[:, 0], tmin)
    faults = judge(tmax)
    (ends,) = find_ends([cut(events=events, tmin=0, tmax=0)], _MIN_TASK_ANNOTATION)
    is_whole, stops = faults == "", np.full(len(events), tmax)
    if not is_whole.all():  # what comes after a task's end need not be there
        least = SHORTEST_TASK if window.tmax == AUTO else widest_times(window)[1]
        least += window.cue or 0
        last = np.maximum(ends, least) - 1 / recording.info["sfreq"]
        faults = judge(stops := np.where(is_whole, tmax, np.minimum(last, tmax)))
    epochs = None
    if (sound := np.flatnonzero(faults == "")).size:
        if is_whole[sound].all():
            epochs = load_epochs(cut(events=events[sound], tmax=tmax))
        else:
            epochs = _continue_trials(cut, events[sound], stops[sound], tmax)
        annotate_ends(epochs, ends[sound])
        if (lost := _find_lost_samples(epochs, window.picks)).any():
            faults[sound[lost]] = "with missing samples"
            epochs.drop(lost, verbose="error")
    if causes := Counter(filter(None, faults)):
        loss = (
            f"Left out {causes.total()} of {len(events)} trials, cut from "
            f"{tmin:g} to {tmax:g} s: "
            + list_names(f"{count} {cause}" for cause, count in causes.items())
        )
        if all(faults):
            raise ValueError(f"{loss}. Check the window and the BAD annotations.")
        warn(f"{name}: {loss}.")
    return epochs


def _place_cue(epochs: mne.BaseEpochs, window: BandpassWindow) -> mne.BaseEpochs:
    """Put an array's or a table's trials on the file's axis, if no cue is given."""
    found = findings_of(epochs)
    epochs.info["temp"] = None
    if found is None or window.cue is not None:
        return epochs
    if found.start is not None:
        return epochs.shift_time(found.start)
    length = len(epochs.times) / epochs.info["sfreq"]
    if {window.tmin, window.tmax} - {AUTO, None} or length > WHOLE_SPAN[1] + 0.02:
        raise ValueError(
            f"The trials last {length:.3g} s, and the file does not say when the cue "
            "comes. Give its time after their first sample, as in --cue 1."
        )
    return epochs


def _find_lost_samples(epochs: mne.BaseEpochs, picks: Any) -> np.ndarray:
    """Return a mask of the trials in which a channel that is used has no number."""
    rows = eeg_rows(epochs.info)
    with warnings.catch_warnings(action="ignore"), suppress(ValueError):
        rows = pick_channels(epochs.info, picks, epochs.info["bads"]).tolist()
    lost = np.isnan(epochs.get_data(copy=False).sum(axis=2))[:, rows]
    # A channel that is mostly missing is the one to leave out, and an error says so.
    return lost[:, lost.mean(axis=0) <= 0.5].any(axis=1)


def _continue_trials(
    cut: Callable[..., mne.Epochs], events: np.ndarray, stops: np.ndarray, tmax: float
) -> mne.BaseEpochs:
    """Return trials that are read until their ``stops``, and mirrored from there on."""
    whole = cut(events=events, tmax=tmax)
    data = np.empty((len(events), len(whole.ch_names), len(whole.times)))
    for stop in np.unique(stops):
        signals = cut(events=events[stops == stop], tmax=stop).get_data()
        data[stops == stop] = signals[..., mirrored(signals.shape[2], data.shape[2])]
    return mne.EpochsArray(
        data,
        whole.info,
        events,
        whole.tmin,
        whole.event_id,
        on_missing="ignore",
        verbose="error",
    )


def _find_faults(
    raw: mne.io.BaseRaw,
    found: Mapping[str, np.ndarray],
    cues: Collection[str],
    samples: np.ndarray,
    tmin: float,
    tmax: float | np.ndarray,
) -> np.ndarray:
    """Return why the trial at each of ``samples`` cannot be used, or "" if it can."""
    first, last = (samples + np.round(t * raw.info["sfreq"]) for t in (tmin, tmax))
    faults = np.full(len(samples), "", dtype=object)
    for start, stop, cause in find_bad_stretches(raw, cues):
        faults[(start < last + 0.99) & (stop > first + 0.01)] = cause
    faults[find_rejected(found, cues, samples)] = "rejected in the file (event 1023)"
    outside = (first < raw.first_samp) | (last > raw.last_samp)
    faults[outside] = "too near an end of the file"
    return faults


def _trial_span(window: BandpassWindow, sfreq: float) -> tuple[float, float]:
    """Return times that hold the window, the filter's margin and the cue's context."""
    margin = 0.5
    if window.l_freq is not None or window.h_freq is not None:
        sos = design_filter(window.l_freq, window.h_freq, window.order, sfreq)
        margin = max(margin, (settling_samples(sos, AUDIBLE_RINGING) + 1) / sfreq)
    if window.tmin is None or window.tmax is None:
        raise ValueError(
            "Trials cannot be cut from a continuous recording for a decoder that has "
            "no tmin or no tmax. Give a file of epochs."
        )
    cue = window.cue or 0
    tmin, tmax = widest_times(window)
    # From -1 to 4 s where the window allows: the report plots that time course.
    last = tmax if window.tmax == AUTO else tmax + margin
    return cue + min(-1, tmin - 2 * margin), cue + max(min(4, tmax + 2), last)
