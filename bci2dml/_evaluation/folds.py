"""Folds whose scores can be trusted, and the scoring of one fold."""

from typing import Any

import numpy as np
from scipy.stats import binom, rankdata
from sklearn.model_selection import StratifiedKFold

from .._fitting.learning import Fold

_N_FOLDS = 5
_SMALLEST_FOLD = 4  # trials; fewer can be ranked in too few ways
_MIN_TRAINING_TRIALS = 2  # of each class


def make_folds(names: np.ndarray, runs: np.ndarray | None) -> dict[str, Fold]:
    """Return named (train, test) indices for trials whose classes are ``names``.

    Each run is left out in turn. Without runs each class is cut into contiguous
    blocks: neighbouring trials are alike, so shuffling would flatter the score.
    """
    classes, counts = np.unique(names, return_counts=True)
    if counts.min() <= _MIN_TRAINING_TRIALS:
        raise ValueError(
            f"Class {classes[counts.argmin()]} has only {counts.min()} usable "
            f"trial(s), and cross-validation needs {_MIN_TRAINING_TRIALS + 1}. Add "
            "trials or leave the class out."
        )
    if runs is None:
        splits = StratifiedKFold(min(_N_FOLDS, counts.min())).split(names, names)
        return {str(number): fold for number, fold in enumerate(splits, start=1)}

    folds = {}
    for run in dict.fromkeys(runs):
        train, test = np.flatnonzero(runs != run), np.flatnonzero(runs == run)
        if len(set(names[test])) < 2:
            raise ValueError(
                f"Run {run} has only one class, {names[test[0]]}, so a score would "
                "measure the run and not the class. Leave that run out."
            )
        for name in classes:
            if (names[train] == name).sum() < _MIN_TRAINING_TRIALS:
                raise ValueError(
                    f"Without run {run}, class {name} has too few trials to train on. "
                    "Add runs that have it, or leave the class out."
                )
        folds[str(run)] = train, test
    return folds


def cut_stretches(codes: np.ndarray) -> dict[str, Fold]:
    """Return unbroken stretches of a run that each hold all classes, if any do.

    Stratified folds overlap in time where they meet, which drift would tell apart from
    their shuffles. Within an unbroken stretch, every order of the labels is as good.
    """
    n_trials, members = len(codes), np.eye(codes.max() + 1)[codes]
    most = min(_N_FOLDS, n_trials // max(_SMALLEST_FOLD, members.shape[1]))
    for count in range(most, 1, -1):
        # Cuts that followed the labels would favour the true ones over their shuffles.
        tests = np.array_split(np.arange(n_trials), count)
        sizes = np.array([members[test].sum(axis=0) for test in tests])
        if sizes.all() and (sizes.sum(axis=0) - sizes).min() >= _MIN_TRAINING_TRIALS:
            return {
                str(number): (np.setdiff1d(np.arange(n_trials), test), test)
                for number, test in enumerate(tests, start=1)
            }
    return {}


def fold_streaks(codes: np.ndarray, streaks: np.ndarray) -> dict[str, Fold]:
    """Return contiguous folds that keep each streak of one class whole, if any can."""
    classes = codes[np.unique(streaks, return_index=True)[1]]
    if (fewest := np.bincount(classes).min()) < 2:
        return {}
    # Two streaks of each class in a fold leave the labels room to be shuffled.
    splits = StratifiedKFold(np.clip(fewest // 2, 2, _N_FOLDS)).split(classes, classes)
    masks = [np.isin(streaks, test) for _, test in splits]
    if min(np.bincount(codes[~mask]).min() for mask in masks) < _MIN_TRAINING_TRIALS:
        return {}
    return {
        str(number): (np.flatnonzero(~mask), np.flatnonzero(mask))
        for number, mask in enumerate(masks, start=1)
    }


def roc_auc(labels: np.ndarray, probabilities: np.ndarray, classes: np.ndarray) -> Any:
    """Return the ROC-AUC of each class that occurs against the rest, averaged.

    With a first axis for shuffles of the same labels, return one for each.
    """
    n = labels.shape[-1]
    if len(np.unique(labels)) < 2:
        return np.full(labels.shape[:-1], np.nan)[()]
    columns = [1] if len(classes) == 2 else np.flatnonzero(np.isin(classes, labels))
    # By Mann and Whitney's ranks. scikit-learn's checks would take as long as a refit.
    members = labels[..., None] == classes[columns]
    counts = members.sum(axis=-2)
    ranks = np.sum(rankdata(probabilities[..., columns], axis=-2) * members, axis=-2)
    return np.mean((ranks / counts - (counts + 1) / 2) / (n - counts), axis=-1)


def chance_level(labels: np.ndarray) -> float:
    """Return the accuracy that guessing exceeds at most 5% of the time on one test set.

    Folds that train on each other's trials need ``chance.Layout.chance_level``.
    """
    commonest = np.unique(labels, return_counts=True)[1].max() / len(labels)
    return float(binom.ppf(0.95, len(labels), commonest) / len(labels))
