"""The leader of MOABB's table: augmented covariances, a tangent space and an SVM."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import Any, Self

import numpy as np
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.metrics import get_scorer
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from .._signal.bandpass import BandpassWindow

# MOABB's grid, in the order in which it breaks ties. Lags are in samples.
_LAGS = _ORDERS = range(1, 11)
_PENALTIES, _KERNELS = (0.5, 1, 1.5), ("rbf", "linear")
_N_FOLDS, _SEED = 3, 42
_PARADIGMS_BAND = (8, 32)  # Hz; for trials that were filtered before


class AugmentedSVM(ClassifierMixin, BaseEstimator):
    """The covariance of delayed copies of the channels (Carrara and Papadopoulo, 2023).

    Its delays and its SVM are chosen in three shuffled folds of the training trials, as
    MOABB's grid search chooses them. Unlike that, it tries no more copies than the
    window has independent samples for: their covariances would be all but singular, and
    would take hours.
    """

    def __init__(self, window: BandpassWindow) -> None:
        self.window = window

    def fit(self, X: Any, y: Any) -> Self:
        """Choose the settings, and learn from all of the Epochs with them."""
        self.window_ = clone(self.window)
        windows, y = self.window_.fit_transform(X), np.asarray(y)
        self.classes_ = np.unique(y)
        scores = defaultdict(list)
        # Its means seldom converge on so few trials, in MOABB as here.
        with warnings.catch_warnings(action="ignore"):
            for settings, score in self._search(windows, y):
                scores[settings].append(score)
            complete = [key for key in scores if len(scores[key]) == _N_FOLDS]
            if not complete:
                raise ValueError(
                    "The covariances are singular, as after an average reference or "
                    "ICA. Leave out as many channels as that took away."
                )
            self.settings_ = max(complete, key=lambda key: np.mean(scores[key]))
            lag, order, penalty, kernel = self.settings_
            steps = make_pipeline(TangentSpace(), SVC(C=penalty, kernel=kernel))
            self.pipeline_ = steps.fit(_covariances(windows, lag, order), y)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return each trial's label."""
        return self.pipeline_.predict(self._extract(X))

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the SVM's scores."""
        return self.pipeline_.decision_function(self._extract(X))

    def _extract(self, X: Any) -> np.ndarray:
        return _covariances(self.window_.transform(X), *self.settings_[:2])

    def _search(
        self, windows: np.ndarray, y: np.ndarray
    ) -> Iterator[tuple[Any, float]]:
        """Yield each setting's score in each fold; the SVMs share a tangent space."""
        scorer = get_scorer("roc_auc" if len(self.classes_) == 2 else "accuracy")
        splitter = StratifiedKFold(_N_FOLDS, shuffle=True, random_state=_SEED)
        for lag, order in self._delays(*windows.shape[1:]):
            covariances = _covariances(windows, lag, order)
            for train, test in splitter.split(y, y):
                try:
                    space = TangentSpace().fit(covariances[train])
                    vectors = space.transform(covariances)
                    for penalty, kernel in product(_PENALTIES, _KERNELS):
                        svm = SVC(C=penalty, kernel=kernel).fit(
                            vectors[train], y[train]
                        )
                        score = scorer(svm, vectors[test], y[test])
                        yield (lag, order, penalty, kernel), score
                except ValueError:  # singular; a grid search skips it too
                    break

    def _delays(self, n_channels: int, n_times: int) -> Iterator[tuple[int, int]]:
        window = self.window_
        low, high = (
            window.l_freq or _PARADIGMS_BAND[0],
            window.h_freq or _PARADIGMS_BAND[1],
        )
        share = min(2 * (high - low) / (window.sfreq_ or 1), 1)
        yield 1, 1  # without copies, the lag is of no account
        for lag, order in product(_LAGS, _ORDERS[1:]):
            if order * n_channels <= share * (n_times - order * lag):
                yield lag, order


def _covariances(windows: np.ndarray, lag: int, order: int) -> np.ndarray:
    from moabb.pipelines.features import AugmentedDataset  # slow to import

    return Covariances("cov").transform(AugmentedDataset(order, lag).transform(windows))
