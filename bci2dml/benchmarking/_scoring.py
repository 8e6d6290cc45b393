"""One pipeline's scores as rows of the benchmark's table: what a worker does."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from .._evaluation.methods import Method
from .._evaluation.scoring import Examples, Split, score_splits
from .._fitting.learning import Fold
from .._signal.labels import name_labels


class Targets(NamedTuple):
    """What a pipeline may know beside its training trials, across recordings."""

    owners: np.ndarray  # each trial's subject or session
    rows: Sequence[np.ndarray]  # for each split, trials of the tested recording
    are_labeled: bool

    def offer(
        self, X: np.ndarray, y: np.ndarray, train: np.ndarray, split: int
    ) -> dict[str, np.ndarray]:
        """Return it as the metadata of MOABB's cross-subject modes."""
        offered, rows = {"subjects": self.owners[train]}, self.rows[split]
        if self.are_labeled:
            return offered | {"X_target_labeled": X[rows], "y_target_labeled": y[rows]}
        return offered | {"X_target_unlabeled": X[rows]} if len(rows) else offered


def score_pipeline(
    *,
    name: str,
    pipeline: BaseEstimator,
    X: np.ndarray,
    y: np.ndarray,
    sessions: np.ndarray,
    splits: Sequence[Fold],
    targets: Targets | None,
) -> list[dict[str, Any]]:
    """Return a row of scores for each split and each session in its test trials.

    As in MOABB, the pipeline's fit gets what it requests of the ``targets``,
    and only two classes have a ROC-AUC.
    """
    examples, rows = Examples(X, *name_labels(y, None)), []
    methods = {name: Method(pipeline, "epochs", name)}
    for number, (train, test) in enumerate(splits, start=1):
        days = np.unique(sessions[test])
        tests = [examples.select(test[sessions[test] == day]) for day in days]
        offered = targets.offer(X, y, train, number - 1) if targets else {}
        split = Split(examples.select(train), tests, offered)
        ((_, results),) = score_splits(methods, [split])
        rows += [
            {
                "session": day,
                "split": number,
                "n_train": len(train),
                "n_test": result.n_scored,
                "accuracy": result.accuracy,
                "roc_auc": result.roc_auc
                if len(examples.classes.names) == 2
                else np.nan,
                "fit_seconds": round(result.fit_seconds, 4),
            }
            for day, result in zip(days, results, strict=True)
        ]
    return rows
