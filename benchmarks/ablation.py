"""What each of Decoder's parts earns: the scores with one taken out at a time.

    python benchmarks/ablation.py DATA [--methods NAME ...] [--jobs 2]

It runs on all development sets of protocol.py. docs/method.md has the equations.
"""

from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import numpy as np
from protocol import DEVELOPMENT_SETS, Fold, lead, make_parser, run

from bci2dml import Decoder
from bci2dml._features.filters import Signal

WHOLE = "Decoder"


def _best_channel(matrix: np.ndarray) -> tuple[float, np.ndarray]:
    """Stand in for the top eigenvector, among the whitened channels themselves."""
    best = matrix.diagonal().argmax()
    return matrix[best, best], np.eye(len(matrix))[best]


def _kind(**settings: Any) -> dict[str, Any]:
    return {"_decoding.decoder.choose_kind": lambda *_: Signal(**settings)}


def _without_emphasis(differences: np.ndarray, _: Any) -> np.ndarray:
    return differences


_NOT_LEARNED = {
    "_filter_learner.course._LEAD_TRIALS": 1e6,
    "_filter_learner.course._HALF_TRIALS": 1e12,
}
# Each takes the place of a name in the package.
ABLATIONS: dict[str, dict[str, Any]] = {
    WHOLE: {},
    "U: single whitened channels": {
        "_filter_learner.atoms.top_eigenpair": _best_channel
    },
    "V: flat kernels": _kind(resolution=None),
    "course: flat": _NOT_LEARNED | {"_filter_learner.course._USUAL": ((0, 4), (1, 1))},
    "course: not learned": _NOT_LEARNED,
    "boosting: equal weights": _kind(temperature=1e4),
    "one filter for each class": {"_features.filters.PER_CLASS": 1},
    "four filters for each class": _kind(rank=16) | {"_features.filters.PER_CLASS": 4},
    "F linear in C": {"_filter_learner.bands.MEAN_EIGENVALUE": 0.01},
    "no nearness": {"_features.spectrum._REACH": np.inf},
    "no emphasis of bands": {"_filter_learner.boosting._emphasise": _without_emphasis},
    "sharpness 1": {"_filter_learner.filters._SHARPNESS": 1},
    "no floor": {"_filter_learner.filters._FLOOR": 0.0},
    "no logarithm": {"_filter_learner.filters._FLOOR": 1e3},
    "no electrode check": {},
    "fixed slope": {"_fitting.learning.inner_folds": lambda *_: ()},
}


def predict(method: str, fold: Fold) -> Any:
    """Return Decoder's probabilities for the test trials, with one part taken out."""
    decoder = Decoder(**fold.window, check_electrodes=method != "no electrode check")
    with ExitStack() as stack:
        for name, value in ABLATIONS[method].items():
            stack.enter_context(patch(f"bci2dml.{name}", value))
        return decoder.fit(fold.train).predict_proba(fold.test)


if __name__ == "__main__":
    parser = make_parser(__doc__, ABLATIONS)
    parser.set_defaults(sets=DEVELOPMENT_SETS)
    scores = run(predict, parser.parse_args())
    measures = ["ROC-AUC", "accuracy", "log loss"]
    means = scores.groupby(["method", "set"], sort=False)[measures].mean()
    table = means.groupby("method", sort=False).mean()
    changes = (table - table.loc[WHOLE]).drop(WHOLE).round(3)
    changes["ROC-AUC"] = [lead(scores, method, WHOLE) for method in changes.index]
    print(f"{table.loc[[WHOLE]].round(3)}\n\nChanges\n{changes.to_string()}")
