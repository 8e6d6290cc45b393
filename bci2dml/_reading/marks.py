"""What a recording says about its own breaks, bad stretches and rejected trials."""

import re
from collections.abc import Collection, Mapping

import mne
import numpy as np

from .._signal.channels import list_names
from .._warnings import LeftOutWarning, warn
from .triggers import find_resumptions

BREAK, PAUSE = "BAD_boundary", "BAD_pause"
UNFINISHED = "BAD_unfinished_run"  # at the start of an experiment's run that broke off
# As EEGLAB (by name or number), MNE, BrainVision and GDF mark a break in the signal.
_BREAK = re.compile(
    r"-99(\.0)?|32766|(.*[\W_])?"
    r"(boundary|discontinuity|new[\W_]segment|dc[\W_]correction"
    # Other makers say in words that the recording stopped or began.
    r"|{what}[\W_]*{did}|{did}[\W_]*(of[\W_])?{what})([\W_].*)?".format(
        what=r"(rec|record(ing)?|acq(uisition)?|saving|amp(lifier)?|eeg)",
        did=r"((re)?start|stop|pause|resume|end|begin|(dis|re)connect)(s|p?e?d|ion)?",
    ),
    re.IGNORECASE,
)
_NOT_A_CUE = re.compile(r"(bad|edge)[\W_]", re.IGNORECASE)

# GDF's event codes, which Graz recordings keep when converted to other formats.
_TRIAL_START, _REJECTED = "768", "1023"
_GRAZ_CODES = {_TRIAL_START, "769", "770", "771", "772", "783"}
_GRAZ_ARTEFACTS = [str(code) for code in range(0x101, 0x10A)]


def is_cue(name: str) -> bool:
    """Tell whether an annotation may be a cue, and marks no break or bad stretch."""
    return not (_BREAK.fullmatch(name) or _NOT_A_CUE.match(name))


def find_breaks(raw: mne.io.BaseRaw) -> np.ndarray:
    """Return the samples, numbered as events are, of each cut or pause."""
    marks = raw.annotations
    breaks = [bool(_BREAK.fullmatch(name)) for name in marks.description]
    return np.r_[marks.onset[breaks] * raw.info["sfreq"], find_resumptions(raw)]


def find_bad_stretches(
    raw: mne.io.BaseRaw, cues: Collection[str] = ()
) -> list[tuple[float, float, str]]:
    """Return the start, the end and the name of each stretch that no trial may touch.

    Samples are numbered as events are, and a break is a stretch of no length.
    Annotations in ``cues`` are trials, even if named "bad".
    """
    marks, sfreq = raw.annotations, raw.info["sfreq"]
    graz = not _GRAZ_CODES.isdisjoint(marks.description)
    stretches = [(sample, sample, BREAK) for sample in find_breaks(raw)]
    for onset, duration, name in zip(
        marks.onset, marks.duration, map(str, marks.description), strict=True
    ):
        artefact = graz and name in _GRAZ_ARTEFACTS
        if name not in cues and (artefact or name.lower().startswith("bad")):
            label = f"marked as an artefact ({name})" if artefact else name
            stretches.append((onset * sfreq, (onset + duration) * sfreq, label))
    return stretches


def find_rejected(
    found: Mapping[str, np.ndarray], cues: Collection[str], samples: np.ndarray
) -> np.ndarray:
    """Return a mask of the cues' ``samples`` whose trial GDF's event 1023 rejects."""
    if _REJECTED not in found or _REJECTED in cues or _GRAZ_CODES.isdisjoint(found):
        return np.zeros(len(samples), dtype=bool)
    flags, starts = found[_REJECTED], found.get(_TRIAL_START)
    if starts is None:  # the flag comes at the start of its trial
        return np.isin(np.arange(len(samples)), np.searchsorted(samples, flags))
    return np.isin(
        starts.searchsorted(samples, "right"), starts.searchsorted(flags, "right")
    )


def annotate_by_clock(
    raw: mne.io.BaseRaw, clock: np.ndarray, marks: mne.Annotations, pause: float
) -> None:
    """Put ``marks`` on the samples that were taken at their times.

    ``clock`` has each sample's time in seconds, on the clock of ``marks``. A step in
    it of more than ``pause`` seconds is annotated as a pause.
    """
    if (np.diff(clock) < -pause).any():
        raise ValueError(
            "The recording's clock runs backwards, so its cues cannot be placed. "
            "Export each part of it as a file of its own."
        )
    clock, samples = np.maximum.accumulate(clock), np.arange(len(clock))
    starts = np.interp(marks.onset, clock, samples).round().astype(int)
    stops = np.interp(marks.onset + marks.duration, clock, samples).round()
    names = np.array(list(marks.description), dtype=str)
    lost = np.abs(clock[starts] - marks.onset) > pause
    lost &= np.array([is_cue(name) for name in names], dtype=bool)
    if lost.any():
        warn(
            f"Left out {lost.sum()} of {len(names)} events, at which no signal was "
            f"recorded: {list_names(np.unique(names[lost]))}.",
            LeftOutWarning,
        )
    sfreq = raw.info["sfreq"]
    placed = mne.Annotations(starts / sfreq, (stops - starts) / sfreq, names)[~lost]
    placed.append((np.flatnonzero(np.diff(clock) > pause) + 1) / sfreq, 0, PAUSE)
    raw.set_annotations(placed)
