"""What channels' names say: which electrode each is, and which are electrodes at all.

Most formats give every channel the type EEG, whatever it records. No list could hold
all that is plugged into amplifiers, so only what is named as part of the cap counts.
"""

import re
import warnings
from collections import defaultdict
from functools import cache, lru_cache
from typing import NamedTuple

# Such as "EEG.C3", "RAW_C3", "C3-REF", "C3A2", "C3.." and "C3 (uV)".
_DECORATION = re.compile(
    r"^(eeg|raw)[\s_:.-]+(?=[a-z])|[\s_:-]+(ref\d?|le|ar|avg?|car|[am][12]|a1a2|eeg)$"
    r"|(?<=[a-z][\dz])[am][12]$"
    r"|[.\s]+$|^\s+"
)
_UNIT = re.compile(
    r"[\s_(\[/]+([munµμ]v|v(?=[)\]])|(?:micro|milli)?volts?)[)\]]?$", re.IGNORECASE
)
_OLD_NAMES = {"t3": "t7", "t4": "t8", "t5": "p7", "t6": "p8"}
PAIR = re.compile(r"\s*[-–:/_]\s*")  # between the two electrodes of a bipolar channel

# The 10-05 system's rows, with the older spellings of Berlin's and Neuroscan's caps.
_ELECTRODE = re.compile(
    r"(n|nfp|fp|afp|af|aff|faf|f|ffc|fft|fc|ft|fcc|cfc|ftt|t|ccp|ttp|cp|tp|cpp|pcp|tpp"
    r"|p|ppo|po|poo|opo|o|oi|i|cb)(z|([1-9]|1[0-2])h?)|c(z|[1-6]h?)|[am][12]"
    # Intermediate sites in the prefixed, postfixed and primed notations.
    r"|(it|p[fc])[z1-8]|([fctpo]|cb)[z1-8]([ap]|'{1,2})"
)
_EARS = frozenset({"a1", "a2", "m1", "m2"})
_NUMBERED = re.compile(r"(\D*?)[\W_]*(\d+)")
_COUNTING = re.compile(r"(eeg[\W_]*)?(ch|chan|channel|electrode)?")  # before a number
# BioSemi's caps begin with A1, and EGI's with E1.
_FIRST_LETTERS = ("a", "e")
# OpenBCI calls its electrodes so, and BioSemi its spare ones for eyes and muscles.
_SPARE = re.compile(r"exg[\W_]*(channel)?")
_OTHER_TYPE = re.compile(r"e[ocmk]g")
_FEWEST_IN_A_ROW = 3
_MOST_SPARE = 8  # numbered inputs for each named electrode


class CapNames(NamedTuple):
    """Which of some channels' names belong to the cap."""

    rows: tuple[int, ...]
    # Whether C3 is the electrode of that name, and not the third of a bundle C.
    are_sites: bool


def unit_in_name(name: str) -> str | None:
    """Return the unit that ends a name, as in ``C3 (uV)``."""
    return found[1] if (found := _UNIT.search(name)) else None


def bare_name(name: str) -> str:
    """Return a name in lower case, without what recorders add to it."""
    return _DECORATION.sub("", _UNIT.sub("", name).lower().rstrip(". "))


def channel_key(name: str) -> str:
    """Return what all spellings of an electrode share (``C3..``, ``EEG C3-REF``)."""
    bare = bare_name(name)
    return _OLD_NAMES.get(bare, bare)


@lru_cache(maxsize=4096)
def is_electrode(name: str) -> bool:
    """Tell whether a name is that of a site on the scalp, or of a pair of them."""
    # MNE numbers a name that occurs twice, as in T8-P8-1.
    ends = PAIR.split(channel_key(re.sub(r"-\d$", "", name)))
    return len(ends) <= 2 and all(_ELECTRODE.fullmatch(end) for end in ends)


@lru_cache(maxsize=64)
def read_cap(names: tuple[str, ...]) -> CapNames:
    """Find the cap among the channels that are typed as EEG.

    It is the named electrodes, or else the numbered ones, or else every channel that
    does not state another type.
    """
    series = _find_series(names)
    lettered = {row for stem, rows in series.items() if len(stem) == 1 for row in rows}
    electrodes = {row for row, name in enumerate(names) if is_electrode(name)}
    sites = {r for r in electrodes - lettered if channel_key(names[r]) not in _EARS}
    counted = {
        row
        for stem, rows in series.items()
        if _COUNTING.fullmatch(stem)
        for row in rows
    }
    if not series.keys().isdisjoint(_FIRST_LETTERS):
        counted |= lettered
    # A numbered net may name its reference, or a few sites amid the numbers, as Graz's
    # files do. Numbers that only follow the named electrodes are spare inputs.
    is_net = len(counted) >= _FEWEST_IN_A_ROW and (
        len(counted) > _MOST_SPARE * len(sites)
        or any(min(counted) < row < max(counted) for row in sites)
    )
    if len(sites) > bool(counted or lettered) and not is_net:
        return CapNames(tuple(sorted(electrodes)), True)
    counted = counted or {
        row for stem, rows in series.items() if _SPARE.fullmatch(stem) for row in rows
    }
    untyped = {
        r for r, name in enumerate(names) if not _OTHER_TYPE.search(name.lower())
    }
    rows = counted | sites if counted else untyped
    return CapNames(tuple(sorted(rows)), bool(sites) and not lettered)


@lru_cache(maxsize=64)
def extend_to_montage(names: tuple[str, ...], rows: tuple[int, ...]) -> list[int]:
    """Add to ``rows`` the other ``names`` of a built-in montage that has all of them.

    Fewer than three further names are no evidence: E1 and E2 are usually the EOG.
    """
    keys, extended = [bare_name(name) for name in names], set(rows)
    for montage in _read_montage_names() if len(rows) < len(names) else ():
        matches = {row for row, key in enumerate(keys) if key in montage}
        if matches.issuperset(rows) and len(matches) >= len(rows) + _FEWEST_IN_A_ROW:
            extended |= matches
    return sorted(extended)


@cache
def _read_montage_names() -> list[set[str]]:
    from mne.channels import get_builtin_montages, make_standard_montage  # slow import

    with warnings.catch_warnings(action="ignore"):  # some names are deprecated
        montages = map(make_standard_montage, get_builtin_montages())
        return [set(map(bare_name, montage.ch_names)) for montage in montages]


def _find_series(names: tuple[str, ...]) -> dict[str, list[int]]:
    """Return the channels that share a stem and only count, such as Ch1, Ch2, Ch3."""
    by_stem = defaultdict(list)
    for row, name in enumerate(names):
        if found := _NUMBERED.fullmatch(bare_name(name)):
            by_stem[found[1]].append(row)
    return {
        stem: rows
        for stem, rows in by_stem.items()
        if _COUNTING.fullmatch(stem)
        or (
            len(rows) >= _FEWEST_IN_A_ROW
            # One stray name, such as C7 on a whole cap, does not make a series.
            and 4 * sum(not is_electrode(names[row]) for row in rows) >= len(rows)
        )
    }
