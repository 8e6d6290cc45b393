"""Labels that keep their names, since codes are only how one file numbers them."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils.multiclass import type_of_target

from .._warnings import warn
from .channels import list_names


class Events(NamedTuple):
    """Each trial's event in its own Epochs. An unnamed event's name is its code."""

    names: np.ndarray
    codes: np.ndarray


@dataclass(frozen=True, eq=False)
class Classes:
    """What the classes are called, and which events stand for them."""

    labels: np.ndarray  # sorted; what predict returns
    names: Sequence[str]
    # Event names to indices into labels. None if there were no Epochs to say.
    events: Mapping[str, int] | None = None
    are_event_codes: bool = False

    def aliases(self, index: int) -> list[str]:
        """Return a class's own name, then those of its events."""
        events = [name for name, i in (self.events or {}).items() if i == index]
        return [self.names[index], *events]

    @property
    def display_names(self) -> list[str]:
        """The names for figures: the event names if the labels are event codes."""
        index = -1 if self.are_event_codes else 0
        return [
            self.aliases(code)[index] if name.isdigit() else name
            for code, name in enumerate(self.names)
        ]

    def find(self, name: str) -> int:
        """Return the index of the class with this name or event, or else -1."""
        aliases = [self.aliases(index) for index in range(len(self.names))]
        if name.lstrip("-").isdigit():  # a code, which names nothing by itself
            aliases = [names[1:] for names in aliases]
        for spell in (str, class_key):
            found = [i for i, a in enumerate(aliases) if spell(name) in map(spell, a)]
            if len(found) == 1:
                return found[0]
        return -1

    def select(self, indices: np.ndarray) -> Self:
        """Return some of the classes."""
        places = {int(index): place for place, index in enumerate(indices)}
        events = self.events and {
            name: places[index]
            for name, index in self.events.items()
            if index in places
        }
        names = [self.names[index] for index in indices]
        return replace(self, labels=self.labels[indices], names=names, events=events)


@dataclass(frozen=True, eq=False)
class Labels:
    """Each trial's class, counted from 0, with its person or day and its weight."""

    classes: Classes
    codes: np.ndarray
    groups: np.ndarray  # counted from 0, in the order in which they first occur
    weights: np.ndarray

    @property
    def values(self) -> np.ndarray:
        """Each trial's label."""
        return self.classes.labels[self.codes]

    def select(self, trials: np.ndarray) -> Self:
        """Return some trials' labels, of which there must be two classes or more."""
        present, codes = np.unique(self.codes[trials], return_inverse=True)
        old = self.classes
        if len(present) < 2:
            found = f"only one class, {old.labels[present[0]]}" if len(codes) else ""
            raise ValueError(
                "Decoding needs at least two classes, and there is "
                f"{found or 'no trial'}."
            )
        return type(self)(
            old.select(present), codes, self.groups[trials], self.weights[trials]
        )


def class_key(name: str) -> str:
    """Return what the spellings of a class share: ``left``, ``Left Hand``."""
    text = unicodedata.normalize("NFKC", name).casefold()
    bare = re.sub(r"[\s_-]+", "", text) if re.search(r"[^\W\d]", text) else text
    bare = re.sub(r"^both(hand|fist)s?$", "bothhands", bare)
    return re.sub(r"^(left|right)(hands?|fists?)?$", r"\1_hand", bare)


def is_respelt(name: str, other: str) -> bool:
    """Tell whether two words differ at most in case and spacing, as typed ones do."""
    first, second = (
        re.sub(r"[\s_]+", " ", n).strip().casefold() for n in (name, other)
    )
    # A single letter may be a key, where the case counts.
    return name == other or (first == second and len(first) > 1)


def first_trials(codes: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of the earliest trials, taking the classes in turn."""
    ranks = np.empty(len(codes), int)
    for code in np.unique(codes):
        ranks[codes == code] = np.arange(np.sum(codes == code))
    return np.sort(np.argsort(ranks, kind="stable")[:count])


def spread_over_classes(codes: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of about so many trials, evenly through each class."""
    if count >= len(codes):
        return np.arange(len(codes))
    order = np.argsort(codes, kind="stable")
    spread = order[np.linspace(0, len(codes) - 1, count).round().astype(int)]
    return np.union1d(spread, first_trials(codes, len(np.unique(codes))))


def name_labels(
    values: np.ndarray | None, events: Events | None
) -> tuple[Classes, np.ndarray]:
    """Return the classes of the given labels, or of the events, and their codes."""
    if events is None:
        if values is None:
            raise ValueError(
                "An array carries no labels, so this requires y to be passed: one "
                "label for each trial."
            )
        labels, codes = np.unique(values, return_inverse=True)
        return Classes(labels, [str(label) for label in labels.tolist()]), codes

    numbers, named = _number_events(events)
    # y may be the files' own codes, which need not agree between the files.
    are_codes = values is None or _are_codes(values, events)
    given = numbers if values is None or are_codes else values
    labels, codes = np.unique(given, return_inverse=True)
    known = labels.tolist()
    pairs = set(zip(numbers.tolist(), codes.tolist(), strict=True))
    if len(pairs) == len(named):  # each event has one label
        meanings = {named[number]: code for number, code in sorted(pairs)}
    else:  # such as the codes, shuffled
        meanings = {name: known.index(n) for n, name in named.items() if n in known}
        meanings = meanings if set(named) == set(known) else {}
    names = [named[label] if values is None else str(label) for label in known]
    return Classes(labels, names, meanings, are_codes), codes


def _are_codes(values: np.ndarray, events: Events) -> bool:
    return values.dtype.kind in "iu" and np.array_equal(values, events.codes)


def _number_events(events: Events) -> tuple[np.ndarray, dict[int, str]]:
    """Give each event name one code: its first, unless another name has taken it."""
    trials = list(zip(events.names.tolist(), events.codes.tolist(), strict=True))
    pairs = sorted(dict.fromkeys(trials), key=lambda pair: pair[0] == str(pair[1]))
    named: dict[int, str] = {}
    numbers = {}
    for name, code in pairs:
        same = [n for n, other in named.items() if is_respelt(other, name)] or [
            n for n, other in named.items() if n == code and _alike(name, other, code)
        ]
        if not same and code in named:
            same = [max(*named, events.codes.max()) + 1]
            if sum(named[code] == other for other, _ in pairs) == 1:
                warn(
                    f"The code {code} is {named[code]!r} in some Epochs and {name!r} "
                    "in others, so these are two classes. If they are one, give them "
                    "one name in event_id."
                )
        numbers[name, code] = number = int(same[0]) if same else code
        named.setdefault(number, name)
    return np.array([numbers[trial] for trial in trials], events.codes.dtype), named


def _alike(name: str, other: str, code: int) -> bool:
    return name == str(code) or class_key(name) == class_key(other)


def true_codes(
    classes: Classes, values: np.ndarray | None, events: Events | None
) -> np.ndarray:
    """Return each new trial's index into ``classes``, or -1 for another class."""
    known = classes.labels.tolist()
    # Codes stand for their events unless they can be the labels that the user chose.
    are_codes = classes.are_event_codes or classes.labels.dtype.kind == "U"
    if values is None or (
        events is not None and are_codes and _are_codes(values, events)
    ):
        if events is None:
            raise ValueError("An array carries no labels, so this requires y.")
        values = events.codes
        found = {name: classes.find(name) for name in set(events.names.tolist())}
        if max(found.values()) >= 0:
            if strangers := sorted(name for name, i in found.items() if i < 0):
                raise ValueError(
                    f"The decoder knows no class {list_names(strangers)}, so those "
                    "trials cannot be scored. Select the others, or pass y."
                )
            return np.array([found[name] for name in events.names.tolist()])
        _require_same_codes(classes, events)
    places = {
        value: known.index(value) if value in known else classes.find(str(value))
        for value in set(values.tolist())
    }
    if max(places.values()) < 0:
        raise ValueError(
            f"None of the labels ({list_names(sorted(places))}) is one of the "
            f"decoder's classes ({list_names(classes.names)}). Give those of training."
        )
    return np.array([places[value] for value in values.tolist()])


def _require_same_codes(classes: Classes, events: Events) -> None:
    """Let codes stand in for names only where they can be the decoder's labels."""
    seen = f"The events are {list_names(sorted(set(events.names.tolist())))}"
    trained = list_names(classes.events or classes.names)
    coded = classes.events is None or classes.are_event_codes
    if not coded or not set(events.codes.tolist()) <= set(classes.labels.tolist()):
        raise ValueError(
            f"{seen}, but the decoder's classes are {trained}. Pass y, with the "
            "labels of training."
        )
    has_names = any(not name.isdigit() for name in classes.events or ())
    if has_names and (events.names != events.codes.astype(str)).any():
        raise ValueError(
            f"{seen}, but the decoder's classes are {trained}. Say which is which: "
            "give them the same names in event_id, or pass y with names."
        )


def require_same_numbering(
    classes: Classes, events: Events | None, order_only: bool
) -> None:
    """Refuse Epochs whose codes would be compared with predictions in other ones.

    Scores that are only ranked need no more than codes in the same order.
    """
    if events is None or not classes.are_event_codes:
        return
    pairs = set(zip(*(part.tolist() for part in events), strict=True))
    known = sorted((c, i, name) for name, c in pairs if (i := classes.find(name)) >= 0)
    others = [(c, i, name) for c, i, name in known if classes.labels[i] != c]
    indices = [index for _, index, _ in known]
    is_taken = any(code in classes.labels for code, _, _ in others)
    if others and not (order_only and indices == sorted(indices) and not is_taken):
        code, index, name = others[0]
        raise ValueError(
            f"These Epochs number {name!r} {code}, and training numbered it "
            f"{classes.labels[index]}, so a score by codes would be wrong. Cut them "
            "with training's event_id, fit with the classes' names as y, or use the "
            "decoder's score(), which matches names."
        )


def require_mixed(classes: Classes, events: Events | None) -> None:
    """Refuse to align to trials that their events show to be of a single class."""
    names = set() if events is None else set(events.names.tolist())
    found = {classes.find(name) for name in names}
    # MNE calls the events "1" where it is given none.
    if len(found) == 1 and found != {-1} and names != {"1"}:
        raise ValueError(
            f"All trials are {list_names(sorted(names))}, and aligning to one class "
            "would remove what sets it apart. Give trials of all classes."
        )


def read_column(name: str, given: Any, kept: np.ndarray) -> np.ndarray:
    """Return a value for each ``kept`` trial, given for those or for all."""
    values = np.array(given)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise ValueError(
            f"{name} must hold one label for each trial, got shape {values.shape}. For "
            "an events array pass events[:, 2]; for one-hot labels, y.argmax(axis=1)."
        )
    if len(values) not in (len(kept), kept.sum()):
        raise ValueError(
            f"{name} has the wrong length: {len(values)} labels for {kept.sum()} "
            f"trials. If Epochs dropped some trials, pass {name}[epochs.selection] or "
            f"leave {name} out."
        )
    if values.dtype.kind not in "iub":
        import pandas as pd

        # As objects, because NumPy turns a NaN among strings into the text "nan".
        if len(missing := np.flatnonzero(pd.isna(np.array(given, dtype=object)))):
            raise ValueError(
                f"{name} has no label (NaN or None) for trials {list_names(missing)}. "
                "Label them or drop them."
            )
        if values.dtype.kind in "OS":
            values = np.array(
                values.tolist(), str if values.dtype.kind == "S" else None
            )
    return values[kept] if len(values) == len(kept) else values


def read_y(y: Any, kept: np.ndarray) -> np.ndarray | None:
    """Return the labels that were given, if any, for the trials that are ``kept``."""
    if y is None:
        return None
    values = read_column("y", y, kept)
    if values.dtype.kind == "f" and type_of_target(values) == "continuous":
        raise ValueError(
            "y holds continuous values, not classes. Give whole numbers or names."
        )
    return values


def read_groups(groups: Any, kept: np.ndarray) -> np.ndarray:
    """Return each trial's group, counted from 0 in the order of first occurrence."""
    if groups is None:
        return np.zeros(kept.sum(), int)
    values = read_column("groups", groups, kept)
    _, first, codes = np.unique(values, return_index=True, return_inverse=True)
    return first.argsort().argsort()[codes]


def read_weights(weights: Any, kept: np.ndarray) -> np.ndarray:
    """Return each trial's weight."""
    if weights is None:
        return np.ones(kept.sum())
    values = read_column("sample_weight", weights, kept).astype(float)
    if not (np.isfinite(values).all() and values.min() >= 0 < values.max()):
        raise ValueError("sample_weight must be finite, not negative and not all zero.")
    return values
