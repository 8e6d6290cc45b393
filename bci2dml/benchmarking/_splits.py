"""How each evaluation divides the trials; ``places`` has each one's session and run."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from moabb.evaluations.splitters import CrossSubjectSplitter, WithinSessionSplitter
from sklearn.model_selection import StratifiedShuffleSplit

from .._evaluation.chance import lay_out
from .._fitting.learning import Fold
from .._signal.labels import first_trials
from .._warnings import DesignWarning, warn
from ..datasets._competition import TEST, TRAIN

_SEED = 42  # moabb.benchmark's, so that the folds are the same as there
_REPEATS = 10


def fixed_split(y: np.ndarray, places: pd.DataFrame) -> list[Fold]:
    """Train on the training session and test on the test session."""
    sessions = places["session"]
    if set(sessions) != {TRAIN, TEST}:
        raise ValueError(
            f"a fixed split needs the sessions {TRAIN} and {TEST}, and there are "
            f"{', '.join(np.unique(sessions))}; choose another evaluation"
        )
    return [(np.flatnonzero(sessions == TRAIN), np.flatnonzero(sessions == TEST))]


def within_session(y: np.ndarray, places: pd.DataFrame) -> list[Fold]:
    """Give each session the folds that ``compare`` and ``study`` would."""
    folds = []
    for rows in places.groupby("session").indices.values():
        runs = places["run"].to_numpy()[rows]
        layout = lay_out(y[rows], runs if len(set(runs)) > 1 else None)
        for message in layout.warnings:
            warn(message, DesignWarning)
        folds += [(rows[train], rows[test]) for train, test in layout.folds.values()]
    return folds


def learning_curve(y: np.ndarray, places: pd.DataFrame, ratio: float) -> list[Fold]:
    """Keep the first ``ratio`` of the training trials in each of those folds."""
    return [
        (train[first_trials(y[train], _count(y[train], ratio))], test)
        for train, test in within_session(y, places)
    ]


def shuffled_folds(y: np.ndarray, places: pd.DataFrame) -> list[Fold]:
    """Give MOABB's five shuffled folds of each session."""
    splitter = WithinSessionSplitter(random_state=_SEED)
    return list(splitter.split(y, places.assign(subject=0)))


def random_splits(y: np.ndarray, places: pd.DataFrame, ratio: float) -> list[Fold]:
    """Draw ten stratified splits of the pooled trials, ``ratio`` for training."""
    _count(y, ratio, n_tested=len(np.unique(y)))
    splitter = StratifiedShuffleSplit(_REPEATS, train_size=ratio, random_state=_SEED)
    # In the order of recording, which Decoder's inner folds rely on.
    return [(np.sort(train), np.sort(test)) for train, test in splitter.split(y, y)]


def leave_out(
    y: np.ndarray, owners: np.ndarray, places: pd.DataFrame, share: float
) -> Iterator[tuple[Fold, np.ndarray]]:
    """Leave out each subject or session in turn, with its trials for calibration.

    Those are the first ``share`` of each session, and are not tested unless that is 1.
    """
    if len(set(owners)) < 2:
        raise ValueError("there is only one session; choose another evaluation")
    splitter = CrossSubjectSplitter(calibration_size=share)
    for train, *calibration, test in splitter.split(y, places.assign(subject=owners)):
        yield (train, test), calibration[0] if calibration else test[:0]


def _count(y: np.ndarray, ratio: float, n_tested: int = 0) -> int:
    """Return how many of these trials train, if that leaves enough of each class."""
    n_train = int(ratio * len(y))
    if n_train < 2 * len(np.unique(y)) or len(y) - n_train < n_tested:
        raise ValueError(
            f"{n_train} of {len(y)} trials for training leaves too few of a class on "
            "one side; choose a ratio nearer to 0.5"
        )
    return n_train
