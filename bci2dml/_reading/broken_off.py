"""An experiment's runs that broke off, whose whole trials count all the same."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import mne
import numpy as np

from .events import match_events
from .marks import UNFINISHED

FEWEST_IN_RUN = 5  # trials of each class, for a fold and for a session's score


class TooShortError(ValueError):
    """A session broke off before it could be scored."""


def count_if_broken_off(
    recording: Any, found: Mapping[str, np.ndarray], cues: Mapping[str, str]
) -> Counter[str] | None:
    """Return the trials of each class in a run that broke off; None for any other."""
    if not isinstance(recording, mne.io.BaseRaw) or not any(
        name.endswith(UNFINISHED) for name in recording.annotations.description
    ):
        return None
    counts = Counter(dict.fromkeys(cues.values(), 0))
    for cue, label in cues.items():
        counts[label] += sum(len(found[name]) for name in match_events(cue, found))
    return counts if cues else None


def join_short_runs(
    runs: Sequence[str], broken_off: Mapping[str, Counter[str]]
) -> dict[str, str]:
    """Return the run that each short one counts as: the one before, or the next."""
    short = [name for name, n in broken_off.items() if min(n.values()) < FEWEST_IN_RUN]
    long = [name for name in runs if name not in short]
    if short and not long:
        total: Counter[str] = Counter()
        for counts in broken_off.values():
            total.update(counts)
        if min(total.values()) < FEWEST_IN_RUN:
            raise TooShortError(
                f"The session broke off after {total.total()} trials, and a score "
                f"needs {FEWEST_IN_RUN} of each class."
            )
    joined, latest = {}, (long or runs)[0]
    for name in runs:
        joined[name] = latest = name if name in long else latest
    return joined
