"""The k-nearest-neighbour classifier of every pipeline in the paper's Table 5."""

import math
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.validation import check_is_fitted


class AutoKNeighborsClassifier(ClassifierMixin, BaseEstimator):
    """Classify by k-nearest neighbours, with k set from the training labels.

    Parameters
    ----------
    n_neighbors : int or "auto"
        k. "auto" is the largest odd number that exceeds neither the square root of the
        number of training samples nor the size of the smallest class.

    Attributes
    ----------
    n_neighbors_ : int
        The k that is used.
    classifier_ : sklearn.neighbors.KNeighborsClassifier
        The fitted classifier.
    classes_ : ndarray of shape (n_classes,)
        The labels.
    """

    def __init__(self, n_neighbors: int | Literal["auto"] = "auto") -> None:
        self.n_neighbors = n_neighbors

    def fit(self, X: Any, y: Any) -> Self:
        """Store the features ``X``, (n_samples, n_features), and their labels ``y``."""
        if y is None:
            raise ValueError(
                "k-nearest neighbours needs the labels: call fit(X, y), with "
                "y=epochs.events[:, 2] for Epochs."
            )
        count = self.n_neighbors
        if count == "auto":
            class_sizes = np.unique(y, return_counts=True)[1]
            count = min(math.isqrt(class_sizes.sum()), int(class_sizes.min()))
            count -= 1 - count % 2
        self.classifier_ = KNeighborsClassifier(count).fit(X, y)
        self.n_neighbors_, self.classes_ = count, self.classifier_.classes_
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the most frequent label among the neighbours, (n_samples,)."""
        check_is_fitted(self)
        return self.classifier_.predict(X)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each class's fraction of the neighbours, (n_samples, n_classes)."""
        check_is_fitted(self)
        return self.classifier_.predict_proba(X)
