"""What one task of each experiment measures."""

import time
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import GridSearchCV, train_test_split

from .._learner.boostmetric import BoostMetric
from .._learner.estimators import RTDBML, TDBML
from .._learner.lmnn import LMNN
from .._runner.tasks import Rows
from ._bounds import estimate_rademacher, generalization_bound, rademacher_bounds
from ._lmnn2d import LMNN2D
from ._methods import flatten

_ONE_TRIPLET_EACH: dict[str, Any] = {"n_neighbors": 1, "n_impostors": 1}
TIMED = {
    "boostmetric": BoostMetric(**_ONE_TRIPLET_EACH),
    "lmnn": LMNN(n_neighbors=1),
    "2dlmnn": LMNN2D(n_neighbors=1),
    "tdbml": TDBML(**_ONE_TRIPLET_EACH),
    "rtdbml": RTDBML(rank=10, **_ONE_TRIPLET_EACH),
}


def stratified_split(
    X: np.ndarray, y: np.ndarray, n_train: int, split: int
) -> list[np.ndarray]:
    """Return X_train, X_test, y_train, y_test: the same for every method."""
    return train_test_split(
        X.astype(np.float64), y, train_size=n_train, stratify=y, random_state=split
    )


def held_out_error(
    *, model: BaseEstimator, X: np.ndarray, y: np.ndarray, n_train: int, split: int
) -> Rows:
    """Fit a classifier on one split, and give its error in % on the rest."""
    X_train, X_test, y_train, y_test = stratified_split(X, y, n_train, split)
    start = time.process_time()
    model = clone(model).fit(X_train, y_train)
    seconds = time.process_time() - start
    row = {"error": 100 * (1 - model.score(X_test, y_test)), "cpu_seconds": seconds}
    if isinstance(model, GridSearchCV):
        model = model.best_estimator_
    metric = getattr(model, "named_steps", {}).get("metric")
    if isinstance(metric, TDBML):
        row |= {"rounds": metric.n_iter_, "objective": metric.objective_[-1]}
        row["settings"] = " ".join(repr(metric).split())
    return [row]


def fit_time(*, method: str, n_samples: int, size: int, split: int) -> Rows:
    """Time one fit on simulated square matrices of two classes."""
    random = np.random.default_rng(split)
    y = np.arange(n_samples) % 2
    X = random.normal(size=(2, size, size))[y] / 4
    X += random.normal(size=X.shape)
    metric = clone(TIMED[method])
    samples = flatten(X) if method in ("boostmetric", "lmnn") else X
    start = time.process_time()
    metric.fit(samples, y)
    return [{"cpu_seconds": time.process_time() - start}]


def complexity(*, X: np.ndarray, y: np.ndarray, n_train: int, split: int) -> Rows:
    """Set a Monte Carlo estimate beside the bounds, for a metric fitted on a split."""
    X_train, _, y_train, _ = stratified_split(X, y, n_train, split)
    metric = RTDBML(rank=10).fit(X_train, y_train)
    bounds = rademacher_bounds(metric, X_train)
    draws = estimate_rademacher(metric, X_train, random_state=split)
    theorem_1 = generalization_bound(metric, X_train, y_train).total
    values = {
        "Monte Carlo estimate": draws.mean(),
        "Frobenius bound (Eq. 5)": bounds.frobenius,
        "Spectral bound (Eq. 6)": bounds.spectral,
        "Vectorised bound": bounds.vectorized,
    }
    # Each fit has its own norms; without them, sample sizes can be compared.
    unit = bounds.alpha * bounds.beta * bounds.eta**2
    return [
        {
            "quantity": name,
            "value": value,
            "relative_value": value / unit,
            "theorem_1": theorem_1,
        }
        for name, value in values.items()
    ]
