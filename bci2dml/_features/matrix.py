"""What Decoder's trial matrices share."""

import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._signal.limits import require_memory
from .._signal.quality import require_usual_levels, variance
from .._signal.trials import require_finite

_BATCH_NUMBERS = 2**19  # a batch and its working copies stay in the cache


class TrialMatrix(TransformerMixin, BaseEstimator):
    """Whitens trials by the training set, then centres and scales each block.

    A matrix is one or more blocks of equal width, side by side. Its rows are the
    whitened channels.
    """

    input_shape_: tuple[int, ...]
    covariances_: np.ndarray
    whiteners_: np.ndarray
    scales_: np.ndarray
    any_gain = False  # whether a trial gives the same matrix however loud it is

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the recording's typical trial; ``y`` is never read."""
        self._fit_compact(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit, and return the training trials' matrices."""
        return self._fit_compact(X).astype(float)

    def transform(self, X: Any) -> np.ndarray:
        """Return unitless matrices of shape (n_trials, n_channels, n_columns)."""
        return self._matrices(self._check(X))

    def _check(self, X: Any) -> np.ndarray:
        """Return new trials, if they are like those in training."""
        if not hasattr(self, "scales_"):
            check_is_fitted(self, "scales_")
        trials = self._read(X)
        if trials.shape[1:] != tuple(self.input_shape_):
            raise ValueError(
                f"The trials have shape {trials.shape[1:]}, but those in training had "
                f"{tuple(self.input_shape_)}. Give the same channels and window."
            )
        if not self.any_gain:
            require_usual_levels(self._powers(trials), self.level_)
        return trials

    def _in_batches(
        self, windows: np.ndarray, *, screened: bool = False
    ) -> Iterator[np.ndarray]:
        """Transform a few windows at a time; ``screened`` ones need no second check."""
        trials = windows if screened else self._check(windows)
        for batch in batches(len(trials), self.mean_.size):
            yield self._matrices(trials[batch])

    def _matrices(self, trials: np.ndarray) -> np.ndarray:
        return self._standardize(self._all_blocks(trials, np.float64))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags

    def _fit_compact(self, X: Any) -> np.ndarray:
        """Fit, and return the matrices in single precision, as training needs."""
        if hasattr(self, "scales_"):
            del self.scales_  # a failed fit must not pass for a finished one
        trials = self._read(X)
        if len(trials) < 2:
            raise ValueError("Alignment needs at least two trials, and got one.")
        self.input_shape_ = trials.shape[1:]
        self.level_ = float(np.median(self._powers(trials)))
        return self._fit_matrices(trials)

    def _fit_matrices(self, trials: np.ndarray) -> np.ndarray:
        self._fit_whitening(trials)
        blocks = self._all_blocks(trials, np.float32)
        self._fit_scaling(blocks)
        return self._standardize(blocks)

    def _fit_scaling(self, blocks: np.ndarray) -> None:
        self.mean_ = blocks.mean(axis=0, dtype=float)
        squares = sum(
            np.square(blocks[batch] - self.mean_).sum(axis=(0, 1, 3))
            for batch in batches(len(blocks), self.mean_.size)
        )
        spreads = np.sqrt(squares / len(blocks))
        if not spreads.max() > 1e-6 * abs(self.mean_).max():
            raise ValueError("All trials are the same, so there is nothing to learn.")
        self.scales_ = spreads.clip(1e-6 * spreads.max())

    def _all_blocks(self, trials: np.ndarray, dtype: type) -> np.ndarray:
        shape = (trials.shape[1], len(self.whiteners_), self._block_width)
        require_room(trials, size := math.prod(shape))
        blocks: np.ndarray = np.empty((len(trials), *shape), dtype)
        for batch in batches(len(trials), max(size, trials[0].size)):
            for index, block in enumerate(self._blocks(trials[batch])):
                blocks[batch, :, index] = block
        return blocks

    def _standardize(self, blocks: np.ndarray) -> np.ndarray:
        blocks -= self.mean_.astype(blocks.dtype, copy=False)
        blocks /= self.scales_[:, None].astype(blocks.dtype)
        return blocks.reshape(*blocks.shape[:2], -1)

    def _read(self, X: Any) -> np.ndarray:
        if not isinstance(X, np.ndarray) or X.ndim != 3 or not X.size:
            raise ValueError(
                f"{type(self).__name__} takes a non-empty array with three axes, the "
                "first for trials. For Epochs, put BandpassWindow before it."
            )
        require_finite(X, np.arange(X.shape[1]), None, 0)
        return X.astype(float, copy=False)

    def _powers(self, trials: np.ndarray) -> np.ndarray:
        # The median over channels, which one bad channel does not move.
        return np.sort(variance(trials), axis=1)[:, trials.shape[1] // 2]

    @property
    def _block_width(self) -> int:
        return self.input_shape_[0]

    def _fit_whitening(self, trials: np.ndarray) -> None:
        raise NotImplementedError

    def _blocks(self, trials: np.ndarray) -> Iterator[np.ndarray]:
        raise NotImplementedError


def require_room(trials: np.ndarray, size: int) -> None:
    """Refuse trials whose matrices, of this many numbers each, would not fit."""
    require_memory(
        16 * len(trials) * size,  # training holds up to four copies in single precision
        task=f"Decoding {len(trials)} trials of {trials.shape[1]} channels",
        reduce="the channels (with picks) or the trials",
    )


def batches(n_trials: int, trial_size: int) -> Iterator[slice]:
    """Cut trials of this many numbers each into batches of a bounded size."""
    step = max(1, _BATCH_NUMBERS // trial_size)
    return (slice(first, first + step) for first in range(0, n_trials, step))
