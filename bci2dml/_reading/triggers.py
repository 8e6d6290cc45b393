"""Reading the cues in a trigger channel, as hardware writes them."""

import re

import mne
import numpy as np

_TRIGGER_NAME = re.compile(
    r"(eeg[\W_]*)?(sti(?![a-z])|stim|status|trig|trg|mark|mrk|event|label)", re.I
)
_SUM_CHANNELS = ("STI101", "STI 014")  # each holds the other stim channels as its bits
_LOW_BYTE, _HIGH_BYTE = 0x00FF, 0xFF00
_NEW_EPOCH = 1 << 16  # BioSemi raises this bit when it starts or resumes saving
_SETTLING_TIME = 0.001  # s; the lines of a port do not all switch at once
_IDLE_SHARE = 0.8
_TWO_TRIALS = 1.6  # times the shortest gap between two cues


def is_trigger_name(name: str) -> bool:
    """Tell whether a channel is named as recorders name their trigger channels."""
    return bool(_TRIGGER_NAME.match(name))


def find_triggers(raw: mne.io.BaseRaw) -> dict[str, np.ndarray]:
    """Return an MNE events array for each trigger channel that holds cues.

    Channels of the type stim come first. Where they hold none, those named like
    ``MARKER`` are read, since most formats give a channel no type.
    """
    types = dict(zip(raw.ch_names, raw.get_channel_types(), strict=True))
    stim = [name for name, kind in types.items() if kind == "stim"]
    summed = [name for name in _SUM_CHANNELS if name in stim][:1]
    named = [name for name in types if is_trigger_name(name) and name not in stim]
    for names in (summed, stim, named):
        found = {}
        for name in names:
            codes = _read_codes(raw, name)
            if name.lower() == "status":  # higher bits hold the amplifier's state
                codes &= _HIGH_BYTE | _LOW_BYTE
            # A channel that seldom holds its value is a signal, whatever its name.
            if name in stim or np.count_nonzero(np.diff(codes)) < len(codes) / 4:
                found[name] = find_cues(codes, raw.info["sfreq"])
                found[name][:, 0] += raw.first_samp
        if found := {name: events for name, events in found.items() if len(events)}:
            return found
    return {}


def _read_codes(raw: mne.io.BaseRaw, name: str) -> np.ndarray:
    values = np.nan_to_num(raw.get_data([raw.ch_names.index(name)], verbose="error")[0])
    if np.abs(values).max() < 0.5:  # stored as µV, and so scaled to volts
        values *= 1e6
    return np.round(values).astype(np.int64)


def find_cues(codes: np.ndarray, sfreq: float) -> np.ndarray:
    """Return the sample, the level before and the code of each cue in ``codes``.

    A cue is a step, up or down, to a level at which the port does not rest.
    """
    # Inputs that are not wired read as ones, on BioSemi and Neuroscan systems.
    if (codes >> 8 == _LOW_BYTE).all():
        codes = codes & _LOW_BYTE
    starts = np.flatnonzero(np.diff(codes, prepend=codes[0] + 1))
    lengths = np.diff(starts, append=len(codes))
    settled = ~_is_transition(codes[starts], lengths > max(1, _SETTLING_TIME * sfreq))
    starts, lengths = starts[settled], lengths[settled]
    levels = codes[starts]
    idle = np.isin(levels, _idle_levels(levels, lengths))
    before = np.r_[0, levels[:-1]]
    # A button on the upper inputs was let go while a cue was held on the lower ones.
    released = (levels > 0) & (before > _LOW_BYTE) & (levels == before & _LOW_BYTE)
    is_cue = ~idle & ~released
    # A level that was there from the start is a cue only as a pulse that ends.
    is_cue[0] &= idle[1:2].any()
    return np.c_[starts, before, levels][is_cue]


def _idle_levels(levels: np.ndarray, lengths: np.ndarray) -> list[int]:
    """Return 0, and the most held level if the port seems to rest there."""
    values, places = np.unique(levels, return_inverse=True)
    shares = np.bincount(places, lengths) / lengths.sum()
    held = values[shares.argmax()]
    rests = held == _LOW_BYTE or (held == levels[0] and shares.max() > _IDLE_SHARE)
    return [0, held] if rests else [0]


def _is_transition(levels: np.ndarray, lasting: np.ndarray) -> np.ndarray:
    """Mark the brief levels that lie on the way from one lasting level to another."""
    places = np.flatnonzero(lasting)
    if not len(places):
        return lasting
    following = np.searchsorted(places, np.arange(len(levels)))
    old = levels[places[np.maximum(following - 1, 0)]]
    new = levels[places[np.minimum(following, len(places) - 1)]]
    mix_of_bits = (levels ^ old) & (levels ^ new) == 0
    between = (np.minimum(old, new) < levels) & (levels < np.maximum(old, new))
    return ~lasting & (old != new) & (mix_of_bits | between)


def find_resumptions(raw: mne.io.BaseRaw) -> np.ndarray:
    """Return the samples at which a BioSemi recording goes on after a pause."""
    if "Status" not in raw.ch_names:
        return np.array([], dtype=int)
    codes = _read_codes(raw, "Status")
    flag = (codes & _NEW_EPOCH) * (np.abs(codes) > _HIGH_BYTE)  # not for a code of -1
    return np.flatnonzero(np.diff(flag) > 0) + 1 + raw.first_samp


def require_all_cues(raw: mne.io.BaseRaw, cues: np.ndarray) -> None:
    """Refuse trigger channels that may hide some of the cues at these samples."""
    for channel, events in find_triggers(raw).items():
        require_parted(channel, *events[np.isin(events[:, 0], cues)].T)


def require_parted(
    source: str, samples: np.ndarray, before: np.ndarray, codes: np.ndarray
) -> None:
    """Refuse cues that are each held until the next, if some may have repeated."""
    counts, gaps = np.unique(codes, return_counts=True)[1], np.diff(samples)
    if len(codes) < 3 or not np.array_equal(before[1:], codes[:-1]):
        return
    # A code in every second place, such as rest, keeps the others apart.
    is_parted = len(counts) > 2 and 2 * counts.max() >= len(codes) - 1
    if not is_parted and gaps.max() > _TWO_TRIALS * gaps.min():
        raise ValueError(
            f"{source} holds each cue until the next, so a cue that repeats the one "
            f"before leaves no mark, and only {len(codes)} trials show. Put 0 or a "
            "code for rest between the trials, or number a table's trials in a column "
            "called trial."
        )
