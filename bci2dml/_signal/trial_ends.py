"""The time at which each trial ends: at the next cue, or with its annotation."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import mne
import numpy as np

SHORTEST_TASK = 0.5  # seconds
LONGEST_TASK = 4.0  # seconds
# The description of the annotations that this package writes to keep trials' ends.
_TRIAL = "bci2dml trial"
_DURATION_TOLERANCE = 0.25  # seconds, within which annotations have the same length
# If this fraction of the overlapping trials is followed by the same class, the trials
# are sliding windows or blocks, and the next event is not the start of another task.
_MIN_REPEAT_FRACTION = 0.75
_MIN_OVERLAP_CORRELATION = 0.9


def find_ends(
    parts: Sequence[mne.BaseEpochs], min_constant_duration: float = np.inf
) -> list[np.ndarray]:
    """Return each part's trial ends, in seconds from its events; infinite if unknown.

    ``parts`` may hold one trial each, as scikit-learn splits Epochs. Annotations that
    all have one length end no trial, unless it is at least ``min_constant_duration``.
    """
    timings = [_read_annotations(part, min_constant_duration) for part in parts]
    durations, gaps, is_repeat = map(np.concatenate, zip(*timings, strict=True))
    trials = [
        (sample / _get_event_rate(part), code, part.info["sfreq"], signal)
        for part in parts
        if part.preload
        for (sample, _, code), signal in zip(
            part.events.tolist(), part.get_data(copy=False), strict=True
        )
    ]
    for index, (trial, following) in enumerate(pairwise(trials)):
        (_, code, sfreq, signal), gap = trial, following[0] - trial[0]
        if SHORTEST_TASK <= gap < gaps[index] and _is_overlapping(
            signal, following[3], round(gap * sfreq)
        ):
            gaps[index], is_repeat[index] = gap, code == following[1]
    repeats = is_repeat[gaps < LONGEST_TASK]
    if not len(repeats) or repeats.mean() < _MIN_REPEAT_FRACTION:
        durations = np.minimum(durations, gaps)
    return np.split(durations, np.cumsum([len(part.events) for part in parts])[:-1])


def select_window_end(ends: np.ndarray, start: float) -> float:
    """Return the value of ``ends`` that maximises window length × covering trials."""
    ends = np.sort(ends)
    return float(ends[np.argmax((ends - start) * np.arange(len(ends), 0, -1))])


def annotate_ends(epochs: mne.BaseEpochs, ends: np.ndarray) -> mne.BaseEpochs:
    """Replace the annotations of ``epochs``, so that ``find_ends`` returns ``ends``."""
    known = np.isfinite(ends)
    onsets = epochs.events[known, 0] / _get_event_rate(epochs)
    annotations = mne.Annotations(onsets, ends[known], _TRIAL, epochs.info["meas_date"])
    return epochs.set_annotations(annotations, verbose="error")


def _get_event_rate(epochs: mne.BaseEpochs) -> float:
    # Events keep counting the recording's samples after the Epochs are resampled.
    return float(np.ravel(epochs._raw_sfreq)[0])  # noqa: SLF001


def _read_annotations(
    epochs: mne.BaseEpochs, min_constant_duration: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each trial's duration, time to the next cue, and if that cue repeats it.

    The result for a trial depends on the recording's annotations, which every subset
    of ``epochs`` keeps.
    """
    count, annotations = len(epochs.events), epochs.annotations
    durations, gaps = np.full((2, count), np.inf)
    is_repeat = np.zeros(count, bool)
    if not annotations:
        return durations, gaps, is_repeat
    rate, onsets = _get_event_rate(epochs), annotations.onset
    times, texts = epochs.events[:, 0] / rate, annotations.description
    cues = _match_cues(epochs, times, 1.01 / rate)
    trials = np.flatnonzero(cues >= 0)
    cues, is_cue = cues[trials], np.zeros(len(onsets), bool)
    used = set(texts[cues].tolist())
    for text in used:
        lengths = annotations.duration[texts == text]
        is_constant = np.ptp(np.quantile(lengths, [0.2, 0.8])) <= _DURATION_TOLERANCE
        typical = np.median(lengths)
        is_display = is_constant and typical < min_constant_duration and text != _TRIAL
        limit = typical - _DURATION_TOLERANCE if is_display else np.inf
        own = np.where(texts[cues] == text, annotations.duration[cues], 0)
        is_ended = (own > 0) & (own < limit)
        durations[trials[is_ended]] = own[is_ended]
    for text in used | set(epochs.event_id) if used & set(epochs.event_id) else used:
        is_cue |= (texts == text) & (text != _TRIAL)
    candidates = np.flatnonzero(is_cue)
    earliest = times[trials] + max(epochs.tmin, 0) + SHORTEST_TASK
    following = np.searchsorted(onsets[candidates], earliest - 1e-6)
    has_next = following < len(candidates)
    trials, following = trials[has_next], candidates[following[has_next]]
    gaps[trials] = onsets[following] - times[trials]
    is_repeat[trials] = texts[following] == texts[cues[has_next]]
    return durations, gaps, is_repeat


def _match_cues(
    epochs: mne.BaseEpochs, times: np.ndarray, tolerance: float
) -> np.ndarray:
    """Return the index of the annotation at each of ``times``, or -1.

    Of several, it is the one named in ``event_id``, or else the one that coincides with
    the most events of that class, and then the longest.
    """
    annotations, codes = epochs.annotations, epochs.events[:, 2].tolist()
    texts = annotations.description
    # MNE keeps annotations in the order of their onsets.
    spans = np.searchsorted(annotations.onset, [times - tolerance, times + tolerance])
    matches = [
        [i for i in range(*span) if not texts[i].lower().startswith("bad")]
        for span in spans.T
    ]
    pairs = list(zip(codes, matches, strict=True))
    hits = Counter((code, texts[i]) for code, indices in pairs for i in indices)
    return np.array(
        [
            max(
                indices,
                key=lambda i: (
                    texts[i] in epochs.event_id,
                    hits[code, texts[i]],
                    annotations.duration[i],
                ),
                default=-1,
            )
            for code, indices in pairs
        ],
        int,
    )


def _is_overlapping(signal: np.ndarray, later: np.ndarray, shift: int) -> bool:
    """Return True if ``later`` repeats the samples of ``signal`` from ``shift`` on.

    The events alone do not show that, since those of an EpochsArray are arbitrary.
    """
    if signal.shape != later.shape or not 0 < shift < signal.shape[1] - 8:
        return False
    tail, head = np.diff(signal[:, shift:]), np.diff(later[:, :-shift])
    norms = np.linalg.norm(tail, axis=1) * np.linalg.norm(head, axis=1)
    varying = norms > 0
    correlations = np.sum(tail * head, axis=1)[varying] / norms[varying]
    return bool(varying.any() and np.median(correlations) > _MIN_OVERLAP_CORRELATION)
