"""Finding the events that a user names among those that a file has."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatch
from itertools import takewhile
from pathlib import Path
from typing import Any

import mne
import numpy as np

from .._signal.channels import list_names
from .._signal.labels import class_key, is_respelt
from .._warnings import LeftOutWarning, warn
from .marks import is_cue
from .triggers import find_triggers

FOR_FILES = "\0"  # between a pattern of files and an event; no name holds it
_DECISION = "decision"  # before the class, in the markers that our own commands send
_UNWIRED = 0xFF00  # what inputs that are not wired add to a trigger's code


def list_events(recording: mne.io.BaseRaw | mne.BaseEpochs) -> dict[str, np.ndarray]:
    """Return the samples of each event, from annotations and from trigger channels.

    Samples are numbered as in MNE, from ``first_samp``. For Epochs, whose samples may
    repeat, the trials' indices stand in for them. A trigger is named by its code, or
    as ``channel/code`` where the code alone would be ambiguous.
    """
    if isinstance(recording, mne.BaseEpochs):
        return _by_name(event_names(recording), np.arange(len(recording.events)))
    marks = recording.annotations
    samples = np.round(marks.onset * recording.info["sfreq"]).astype(int)
    found = {n: s for n, s in _by_name(marks.description, samples).items() if is_cue(n)}
    triggers = find_triggers(recording)
    for channel, events in triggers.items():
        for code in np.unique(events[:, 2]):
            name, samples = str(code), events[events[:, 2] == code, 0]
            if name in found and len(found[name]) == len(samples):
                continue  # the annotations were made from this channel
            ambiguous = name in found or len(triggers) > 1
            found[f"{channel}/{name}" if ambiguous else name] = samples
    return found


def _by_name(names: Iterable[str], samples: np.ndarray) -> dict[str, np.ndarray]:
    found: dict[str, list[int]] = {}
    for name, sample in zip(names, samples, strict=True):
        found.setdefault(compose(name), []).append(sample)
    return {name: np.array(found[name]) for name in sorted(found)}


def compose(name: str) -> str:
    """Return a name with its accents composed, since systems differ in that."""
    return unicodedata.normalize("NFC", str(name))


def events_for(classes: Mapping[str, str], file: str) -> dict[str, str]:
    """Return the events that hold in a file: those given for it, or else the others.

    An event for some files only has their pattern before it, and ``FOR_FILES`` between.
    """
    split = [(*key.rpartition(FOR_FILES)[::2], name) for key, name in classes.items()]
    own = {
        event: name
        for pattern, event, name in split
        if pattern and (pattern == file or fnmatch(Path(file).name, pattern))
    }
    return own or {event: name for pattern, event, name in split if not pattern}


def flatten_events(events: Mapping[Any, Any]) -> dict[str, str]:
    """Return events' classes, of which some may be in a dict for a pattern of files."""
    flat: dict[Any, Any] = {}
    for key, value in events.items():
        if isinstance(value, Mapping):
            flat |= {
                f"{key}{FOR_FILES}{compose(e)}": compose(n) for e, n in value.items()
            }
        else:
            flat[compose(key)] = compose(value)
    return flat


def event_names(epochs: mne.BaseEpochs) -> list[str]:
    """Return the name of each trial's event."""
    names = {code: name for name, code in epochs.event_id.items()}
    return [names[code] for code in epochs.events[:, 2]]


def match_events(wanted: str, available: Collection[str]) -> list[str]:
    """Return the names that ``wanted`` means: itself, or else those it is short for.

    ``S1`` and ``1`` stand for BrainVision's ``Stimulus/S  1``, and as in MNE ``left``
    stands for ``left/imagined`` and ``left/executed``.
    """
    if compose(wanted) in available:
        return [name for name in available if is_respelt(name, compose(wanted))]
    if wanted.isdecimal() and 0 < int(wanted) - _UNWIRED < 256:
        return match_events(str(int(wanted) - _UNWIRED), available)
    longer = [name for name in available if _is_short_for(wanted, name)]
    return longer or [n for n in available if class_key(n) == class_key(wanted)]


def _tags(name: str) -> list[str]:
    # Without commas and equals signs, which separate the items of --events.
    return re.sub(r"[\s,=]+|(?<=\d)\.0$", "", compose(name)).casefold().split("/")


def _is_short_for(wanted: str, name: str) -> bool:
    tags = _tags(name)
    number = re.sub(r"^(stimulus/)?s(?=\d+$)", "", "/".join(tags))
    return set(_tags(wanted)) <= {*tags, number}


def describe_events(events: Mapping[str, np.ndarray]) -> str:
    """List a file's events with their counts, for a message."""
    counted = (f"{name!r} ({len(samples)})" for name, samples in events.items())
    return list_names(counted, limit=60) or "no events"


def choose_events(
    classes: Collection[str], found: Mapping[str, np.ndarray], run: str
) -> dict[str, list[str]]:
    """Return the events that each name in ``classes`` means; refuse if unclear."""
    named = {compose(wanted) for wanted in classes}
    chosen = {
        wanted: match_events(
            wanted, [n for n in found if n == compose(wanted) or n not in named]
        )
        for wanted in classes
    }
    chosen = {
        wanted: _one_kind(wanted, names, found) for wanted, names in chosen.items()
    }
    used = {name for names in chosen.values() for name in names}
    for wanted, names in chosen.items():
        alike = {
            name: samples
            for name, samples in found.items()
            if name not in used and names and _resembles(wanted, name)
        }
        if alike:
            warn(
                f"{run}: Left out events that resemble {wanted!r}: "
                f"{describe_events(alike)}. Name them too if they are cues.",
                LeftOutWarning,
            )
    return chosen


def _one_kind(
    wanted: str, names: list[str], found: Mapping[str, np.ndarray]
) -> list[str]:
    """Return the cues among events such as ``cue/left`` and ``decision/left``.

    What follows a name divides its class, as in MNE. What stands before it is the kind
    of event or its stream, and only one kind marks the trials.
    """
    own = _tags(wanted)[0]
    kinds = {
        name: tuple(takewhile(lambda tag: tag not in (own, "stimulus"), tags[:-1]))
        for name, tags in zip(names, map(_tags, names), strict=True)
    }
    for is_better in (
        lambda kind: _DECISION not in kind,
        lambda kind: not kind or "cue" in kind,
    ):
        kinds = {name: kind for name, kind in kinds.items() if is_better(kind)} or kinds
    if len(set(kinds.values())) > 1:
        raise ValueError(
            f"{wanted!r} may mean any of "
            f"{describe_events({n: found[n] for n in kinds})}. Give the full name of "
            f"each that is a cue, with its class, as in {next(iter(kinds))}={wanted}."
        )
    return list(kinds)


def _resembles(wanted: str, name: str) -> bool:
    # A button that is down during a cue adds its own bits above the cue's byte.
    overlaid = name.isdecimal() and str(int(name) % 256) == wanted
    plain = (
        re.sub(r"[^\w/]|_", "", unicodedata.normalize("NFKC", n))
        for n in (wanted, name)
    )
    return overlaid or _is_short_for(wanted, name) or _is_short_for(*plain)


def label_events(
    found: Mapping[str, np.ndarray], codes: Iterable[tuple[str, int]]
) -> np.ndarray:
    """Return an MNE events array, given pairs of an event and its class's code."""
    rows = [(sample, 0, code) for name, code in codes for sample in found[name]]
    events = np.unique(np.array(rows, dtype=int).reshape(-1, 3), axis=0)
    clashes = events[1:, 0][np.diff(events[:, 0]) == 0]
    if len(clashes):
        raise ValueError(
            f"Events of two classes fall on sample {clashes[0]}. Name only events that "
            f"mark different trials; there are {describe_events(found)}."
        )
    return events
