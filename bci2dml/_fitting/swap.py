"""Noticing labels that contradict a prior, as when two cues' codes were exchanged."""

from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import stdtr
from scipy.stats import rankdata

from .model import Fitted

# The share of recordings with no effect at all that get the warning. Those with an
# effect get it more rarely still.
_FALSE_ALARMS = 0.01


def describe_swap(scores: np.ndarray, codes: np.ndarray, prior: Fitted) -> str:
    """Return a warning if a prior's scores run against the labels, and otherwise "".

    ``scores`` is (n_trials, n_classes), and no label went into it. Each pair of classes
    gets a one-sided t-test; those that the prior has come first.
    """
    names = prior.classes.names
    present = [code for code in range(len(names)) if np.sum(codes == code) > 1]
    known = [code for code in present if code not in prior.unseen_classes]
    pairs = list(combinations(known if len(known) > 1 else present, 2))
    for first, second in pairs:
        if contradicts(scores, codes, first, second, len(pairs)):
            return (
                f"The labels contradict the prior: trials of {names[first]} look like "
                f"{names[second]}, and the reverse. The classes or the hemispheres may "
                "be swapped. Check which event is which class, and that no left and "
                "right channels were exchanged."
            )
    return ""


def contradicts(
    scores: np.ndarray, codes: np.ndarray, first: int, second: int, n_tests: int = 1
) -> bool:
    """Tell whether scores favour the wrong one of two classes, beyond chance."""
    trials = np.isin(codes, [first, second])
    leads = scores[trials, first] - scores[trials, second]
    return bool(runs_against(leads, codes[trials] == first, n_tests))


def runs_against(leads: np.ndarray, is_first: np.ndarray, n_tests: int = 1) -> Any:
    """Tell the same from the first class's leads, for each row of ``is_first``."""
    if (freedom := len(leads) - 2) < 1 or not np.ptp(leads):
        return np.zeros(is_first.shape[:-1], bool)
    ranks = rankdata(leads)
    spreads = ranks.std() * is_first.std(axis=-1).clip(1e-12)
    r = is_first @ (ranks - ranks.mean()) / len(leads) / spreads
    t = r * np.sqrt(freedom / np.maximum(1 - r**2, 1e-3))
    return stdtr(freedom, t) < _FALSE_ALARMS / n_tests
