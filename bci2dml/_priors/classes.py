"""Which of a prior's classes each of a recording's is."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from .._signal.channels import list_names
from .._signal.labels import Classes, class_key

# Tasks that cannot be a misspelt hand, and so may stand in for one.
_OTHER_TASKS = re.compile(
    r"(both|left|right)?(feet|foot|legs?)|tongue|rest|(both)?(hands|fists)"
)


_BOTH_HANDS = re.compile(r"(both)?(hands|fists)")
_HANDS, _REST = ("left_hand", "right_hand"), "rest"


def mix_classes(
    ours: Classes, theirs: Classes, optional: Collection[str] = ()
) -> np.ndarray:
    """Return each of our classes as a mean of a prior's, (n_ours, n_theirs).

    Both hands are the mean of the two. Another task that the prior lacks leaves the
    hand areas at rest, and so is taken for rest, or else for the mean of our other
    classes.
    """
    keys = [class_key(name) for name in theirs.names]
    hands = np.isin(keys, _HANDS) / 2
    are_hands = [
        hands.sum() == 1 and any(_BOTH_HANDS.fullmatch(class_key(n)) for n in names)
        for names in _names(ours)
    ]
    if any(are_hands) and all(any(map(is_other_task, names)) for names in _names(ours)):
        found = np.array([_find(names, _names(theirs)) for names in _names(ours)])
    else:
        found = match_classes(ours, theirs, optional)
    mixing = np.eye(len(keys))[found]
    is_new = found < 0
    mixing[is_new & are_hands] = hands
    others = is_new & ~np.array(are_hands)
    mixing[others] = (
        np.equal(keys, _REST) if _REST in keys else mixing[~others].mean(axis=0)
    )
    return mixing


def find_unseen(ours: Classes, theirs: Classes, mixing: np.ndarray) -> tuple[int, ...]:
    """Return which of our classes only have a stand-in among a prior's."""
    return tuple(
        index
        for index, (names, row) in enumerate(zip(_names(ours), mixing, strict=True))
        if row.max() < 1
        or (
            class_key(theirs.names[row.argmax()]) == _REST
            and names
            and _REST not in map(class_key, names)
        )
    )


def stand_ins(classes: Classes, prior: Any) -> list[str]:
    """Return the name by which a prior can be asked for each class, without labels."""
    mixing = mix_classes(classes, prior._classes, prior._optional)
    names = [prior.class_names[row.argmax()] for row in mixing]
    for index in find_unseen(classes, prior._classes, mixing):
        names[index] = next(filter(is_other_task, classes.aliases(index)), names[index])
    prior._choose_classes(names)  # refuses those that it cannot tell apart
    return names


def is_other_task(name: str) -> bool:
    """Tell whether a name is that of a task other than one hand."""
    return bool(_OTHER_TASKS.fullmatch(class_key(name)))


def choose_classes(names: Sequence[str], theirs: Classes) -> tuple[Classes, np.ndarray]:
    """Return the named classes that a prior is to tell apart, and their mixing."""
    found = [
        theirs.names.index(n) if n in theirs.names else theirs.find(n) for n in names
    ]
    if min(found, default=0) >= 0 and len(set(found)) == len(names) > 1:
        chosen = np.unique(found)
        return theirs.select(chosen), np.eye(len(theirs.names))[chosen]
    spelt = sorted(
        {n if i < 0 else theirs.names[i] for n, i in zip(names, found, strict=True)}
    )
    new = [n for n, i in zip(names, found, strict=True) if i < 0]
    if len(spelt) < max(len(names), 2) or not all(map(is_other_task, new)):
        raise ValueError(
            "classes must name two or more of the prior's "
            f"({list_names(theirs.names)}), each once; got {list_names(names)}. A "
            "prior of the hands and rest also takes feet and both_hands."
        )
    ours = Classes(np.array(spelt), spelt)
    mixing = mix_classes(ours, theirs, theirs.names)
    if np.linalg.matrix_rank(mixing) < len(spelt):
        raise ValueError(
            f"Without labels, a prior of {list_names(theirs.names)} cannot tell "
            f"{list_names(spelt)} apart. Use labels, as Decoder+prior does, or fewer "
            "classes."
        )
    return ours, mixing


def match_classes(
    ours: Classes,
    theirs: Classes,
    optional: Collection[str] = (),
    who: str = "these trials",
    other: str = "the prior",
) -> np.ndarray:
    """Return the index in ``theirs`` of each of our classes, or -1 for a new one."""
    labels = theirs.labels.tolist()
    by_label = np.array(
        [labels.index(v) if v in labels else -1 for v in ours.labels.tolist()]
    )
    # Numbers that the user chose on both sides say more than the events behind them.
    chosen = not (ours.are_event_codes and theirs.are_event_codes)
    numbered = not any(map(_is_name, [*ours.names, *theirs.names]))
    if chosen and numbered and by_label.min() >= 0:
        return by_label

    own_names, their_names = _names(ours), _names(theirs)
    found = np.array([_find(names, their_names) for names in own_names])
    are_named = any(own_names) and any(their_names)
    if found.max() < 0 and by_label.min() >= 0 and not are_named:
        return by_label

    matched = found[found >= 0]
    unused = {n for i, n in enumerate(theirs.names) if i not in matched} - set(optional)
    strangers = [
        names
        for names, index in zip(own_names, found, strict=True)
        if index < 0 and not any(map(is_other_task, names))
    ]
    if not len(matched) or len(set(matched)) < len(matched) or (strangers and unused):
        raise ValueError(
            f"{_contrast(ours, theirs, who, other)}. Say which is which by giving them "
            "the same names: in event_id, in y, or on the command line as --events "
            "EVENT=CLASS; in MOABB, with mne_labels=True. With the motor prior, a task "
            "of either hand is both_hands."
        )
    return found


def _is_name(text: str) -> bool:
    return bool(re.search(r"[^\W\d]", text))


def _names(classes: Classes) -> list[list[str]]:
    """Return each class's name or, if that is only a number, its events' names."""
    return [
        [name] if _is_name(name) else list(filter(_is_name, classes.aliases(index)))
        for index, name in enumerate(classes.names)
    ]


def _find(names: list[str], among: list[list[str]]) -> int:
    for spell in (str, class_key):
        spelt = set(map(spell, names))
        found = [i for i, other in enumerate(among) if spelt & set(map(spell, other))]
        if len(found) == 1:
            return found[0]
    return -1


def _contrast(ours: Classes, theirs: Classes, who: str, other: str) -> str:
    listed = [
        list_names(
            repr(label)
            if names in ([], [str(label)])
            else f"{label!r} ({list_names(names)})"
            for label, names in zip(
                classes.labels.tolist(), _names(classes), strict=True
            )
        )
        for classes in (ours, theirs)
    ]
    return f"The classes of {who} are {listed[0]}, but those of {other} are {listed[1]}"
