"""The log-sum-exp loss of Eq. 10, as a function of pairs' squared distances."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray


class PairLoss(ABC):
    """A convex function of the squared distances of some pairs of samples."""

    pairs: NDArray
    """Sample indices, (n_pairs, 2)."""

    @abstractmethod
    def value(self, distances: NDArray) -> float:
        """Return the loss at squared distances of shape (n_pairs,)."""

    @abstractmethod
    def gradient(self, distances: NDArray) -> NDArray:
        """Return the loss's derivative by each pair's squared distance."""

    @abstractmethod
    def slope(self, distances: NDArray, gains: NDArray) -> Callable[[float], float]:
        """Return the derivative by w of the loss at ``distances + w * gains``."""


class TripletLoss(PairLoss):
    """log Σ exp(−φ), where a margin φ is d²(anchor, impostor) − d²(anchor, target).

    Triplets share their pairs, so each distinct pair is measured only once.
    """

    def __init__(self, triplets: NDArray) -> None:
        anchors, others = triplets[:, 0], triplets[:, 1:].T
        base = triplets.max() + 1
        keys = np.minimum(anchors, others) * base + np.maximum(anchors, others)
        distinct, places = np.unique(keys.ravel(), return_inverse=True)
        self.pairs = np.column_stack(np.divmod(distinct, base))
        self._near, self._far = places.reshape(2, -1)

    def value(self, distances: NDArray) -> float:
        """Return the loss at squared distances of shape (n_pairs,)."""
        margins = self._margins(distances)
        return float(np.log(_relative_weights(margins).sum()) - margins.min())

    def gradient(self, distances: NDArray) -> NDArray:
        """Return each pair's signed sum of its triplets' weights μ (Eq. 21)."""
        weights = _relative_weights(self._margins(distances))
        pull = np.bincount(self._near, weights, len(distances))
        push = np.bincount(self._far, weights, len(distances))
        return (pull - push) / weights.sum()

    def slope(self, distances: NDArray, gains: NDArray) -> Callable[[float], float]:
        """Return −Σ μξ as a function of w (Eq. 20 and 22), without the pairs."""
        margins, margin_gains = self._margins(distances), self._margins(gains)

        def at(weight: float) -> float:
            weights = _relative_weights(margins + weight * margin_gains)
            return -(weights @ margin_gains) / weights.sum()

        return at

    def _margins(self, distances: NDArray) -> NDArray:
        return distances.take(self._far) - distances.take(self._near)


class AffineLoss(PairLoss):
    """Another loss, taken at ``gains * distances + offsets``."""

    def __init__(
        self,
        loss: PairLoss,
        *,
        gains: NDArray | float = 1.0,
        offsets: NDArray | float = 0.0,
    ) -> None:
        self.pairs = loss.pairs
        self._loss, self._gains, self._offsets = loss, gains, offsets

    def value(self, distances: NDArray) -> float:
        """Return the loss at squared distances of shape (n_pairs,)."""
        return self._loss.value(self._moved(distances))

    def gradient(self, distances: NDArray) -> NDArray:
        """Return the loss's derivative by each pair's squared distance."""
        return self._gains * self._loss.gradient(self._moved(distances))

    def slope(self, distances: NDArray, gains: NDArray) -> Callable[[float], float]:
        """Return the derivative by w of the loss at ``distances + w * gains``."""
        return self._loss.slope(self._moved(distances), self._gains * gains)

    def _moved(self, distances: NDArray) -> NDArray:
        return self._gains * distances + self._offsets


def _relative_weights(margins: NDArray) -> NDArray:
    """Return exp(−φ), scaled so that the largest is 1."""
    exponents = margins.min() - margins
    # Smaller terms change no sum, and underflow is slow.
    np.maximum(exponents, -50.0, out=exponents)
    return np.exp(exponents, out=exponents)
