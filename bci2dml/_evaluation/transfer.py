"""Classifiers for a person of whom MOABB gives few labels or none."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone

from .._decoding.decoder import Decoder
from .._priors.classes import stand_ins
from .._signal.trials import read_labelled


class Probabilistic(ClassifierMixin, BaseEstimator):
    """A classifier that predicts the most probable class."""

    def predict(self, X: Any) -> np.ndarray:
        """Return each trial's most probable label."""
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class PriorAlone(Probabilistic):
    """A decoder's prior, aligned to the tested person's trials without their labels.

    ``y`` says only which classes there are.
    """

    __metadata_request__fit = {  # noqa: RUF012
        "groups": "subjects",  # from which the pipeline tells who is tested
        "X_target_unlabeled": True,
        "X_target_labeled": True,
    }

    def __init__(self, decoder: Decoder) -> None:
        self.decoder = decoder

    def fit(
        self,
        X: Any,
        y: Any = None,
        groups: Any = None,
        *,
        X_target_unlabeled: Any = None,
        X_target_labeled: Any = None,
    ) -> Self:
        """Align to the target's trials or, if there are none, to ``X``."""
        classes = read_labelled(X, y)[1].classes
        names = stand_ins(classes, self.decoder._prior())
        offered = (X_target_unlabeled, X_target_labeled, X)
        trials = next(trials for trials in offered if trials is not None)
        self.decoder_ = clone(self.decoder).fit_unlabeled(trials, classes=names)
        self.columns_ = [self.decoder_.class_names_.index(name) for name in names]
        self.classes_ = classes.labels
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return probabilities, of shape (n_trials, n_classes)."""
        return self.decoder_.predict_proba(X)[:, self.columns_]


class Unaligned(Probabilistic):
    """A decoder that is offered no groups and no trials of the tested recording."""

    def __init__(self, decoder: Decoder) -> None:
        self.decoder = decoder

    def fit(self, X: Any, y: Any = None) -> Self:
        """Pool all trials as they are."""
        self.decoder_ = clone(self.decoder).fit(X, y)
        self.classes_ = self.decoder_.classes_
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return probabilities, of shape (n_trials, n_classes)."""
        return self.decoder_.predict_proba(X)
