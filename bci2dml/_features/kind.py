"""What every kind of trial matrix offers, and how a linear metric learns from one."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.sparse.linalg import LinearOperator
from sklearn.base import clone

from .._learner.closed_form import identity_metric
from .._learner.estimators import RTDBML
from .._signal.bandpass import USUAL_SPAN
from .matrix import TrialMatrix, batches
from .spectra import MappedSpectra
from .tiles import Band

_N_ROUNDS = 6  # for the figure of the objective
_REGULARIZATION = 4e-3


@dataclass(frozen=True, eq=False)
class Samples:
    """Trial matrices, each aligned to its own person or day."""

    matrix: TrialMatrix  # the alignment that new trials will get
    training: np.ndarray  # (n_trials, n_channels, n_columns)
    decoded: np.ndarray  # the decoded window's; the same unless there is a train_window
    groups: np.ndarray
    weights: np.ndarray | None = None  # of the trials; only filters take them
    # Work that needs no labels, for all folds and shuffles to share.
    cache: dict[Any, Any] = field(default_factory=dict, init=False)

    def select(self, trials: np.ndarray) -> "Samples":
        """Return some of the trials, which keep the alignment of all."""
        arrays = self.training[trials], self.decoded[trials], self.groups[trials]
        weights = None if self.weights is None else self.weights[trials]
        return Samples(self.matrix, *arrays, weights)


class Expected(NamedTuple):
    """How a prior expects each class's mean to differ from that of all classes."""

    means: np.ndarray  # (n_classes, n_blocks, n_entries), laid out as Kind.blocks is
    channels: np.ndarray  # those that it covers


class Shrunk(NamedTuple):
    """A prior, and how the person's labels are to be weighed against it."""

    metric: Any
    expected: Expected
    factors: np.ndarray  # (n_blocks,); the person's factor on each block of the prior
    share: float  # of the person's own class means


@dataclass(frozen=True)
class Kind:
    """A trial matrix with its learner.

    The methods here suit features L X Rᵀ, which are linear in the matrix.
    """

    rank: int = 8  # 0 keeps U = V = I

    name: ClassVar[str]
    matrix_type: ClassVar[type[TrialMatrix]]
    takes_signal: ClassVar[bool] = True
    takes_spectra: ClassVar[bool] = False  # whether it has from_spectra
    measures_power: ClassVar[bool] = True
    is_linear: ClassVar[bool] = True  # if not, the metric holds the read-out too
    n_blocks: ClassVar[int | None] = None
    span: ClassVar[tuple[float, float]] = USUAL_SPAN  # the times that "auto" stands for

    def make_matrix(self, band: Band | None, window: Any) -> TrialMatrix:
        """Return the unfitted step for a fitted window, whose band this is."""
        return self.matrix_type()

    def lengthen(self, stretches: Iterable[np.ndarray]) -> np.ndarray:
        """Join the matrices of windows that slide through each trial."""
        mean: Any = 0
        for count, matrices in enumerate(stretches, start=1):
            mean += (matrices - mean) / count
        return mean

    def prepare(self, samples: Samples, codes: np.ndarray) -> Self:
        """Return the kind with what all fits to these labelled trials can share."""
        return self

    def learn(
        self,
        samples: Samples,
        trials: np.ndarray,
        codes: np.ndarray,
        prior: Shrunk | None = None,
    ) -> Any:
        """Learn U and V from some trials, on top of any prior's."""
        if not self.rank:
            return identity_metric(samples.training.shape[1:], self.n_blocks)
        # One round only: further ones fit the noise of a short calibration.
        metric = RTDBML(
            rank=(self.rank, self.n_blocks or self.rank),
            reference="class_means",
            base=base_of(prior.metric, 1 - prior.share) if prior else "identity",
            n_blocks=self.n_blocks,
            regularization=_REGULARIZATION,
            max_iter=1,
        )
        return metric.fit(samples.training[trials], codes)

    def design(self, metric: RTDBML, matrices: np.ndarray, groups: np.ndarray) -> Any:
        """Return the features, (n_trials, n_features), as an operator or an array."""
        flat, shape = matrices.reshape(len(matrices), -1), matrices.shape[1:]

        def score(weights: np.ndarray) -> np.ndarray:
            turned = weights_on_matrices(metric, np.atleast_2d(weights.T))
            return flat @ turned.reshape(len(turned), -1).astype(flat.dtype).T

        def combine(duals: np.ndarray) -> np.ndarray:
            sums = np.atleast_2d(duals.T).astype(flat.dtype) @ flat
            return metric._project(sums.reshape(-1, *shape).astype(float)).T

        return LinearOperator(flat.shape, score, combine, score, float, combine)

    def kernel(
        self, metric: RTDBML, samples: Samples, trials: np.ndarray
    ) -> np.ndarray:
        """Return the inner products of some trials' features."""
        features = np.concatenate(
            [
                metric._project(samples.training[trials[batch]])
                for batch in batches(len(trials), samples.training[0].size)
            ]
        )
        return (features @ features.T).astype(float)

    def objective(
        self, metric: RTDBML, samples: Samples, codes: np.ndarray
    ) -> np.ndarray:
        """Return Eq. 10 before learning, and after each round if it were let run."""
        # So large a penalty leaves U and V at their base.
        start = clone(metric).set_params(regularization=1e12)
        rounds = clone(metric).set_params(max_iter=_N_ROUNDS)
        curves = [
            fit.fit(samples.training, codes).objective_ for fit in (start, rounds)
        ]
        return np.r_[curves[0][0], curves[1]]

    def penalties(self, n_channels: int) -> np.ndarray:
        """Return the ridge penalties to choose from, in a trial's mean squared norm.

        None is below 0.1, since trials that the metric learned from look easier than
        new ones will.
        """
        return np.logspace(-1, 2, 7)

    def blocks(
        self, samples: Samples, trials: np.ndarray, channels: np.ndarray
    ) -> np.ndarray:
        """Return what a prior expects something of, (n_trials, n_blocks, n_entries)."""
        return self._split(samples.training[trials], channels)

    def expect(self, samples: Samples, metric: RTDBML, weights: np.ndarray) -> Expected:
        """Return the class means under which a model's log-odds would be right."""
        channels = np.arange(samples.training.shape[1])
        on_matrices = weights_on_matrices(metric, weights)
        scores = self.design(metric, samples.training, samples.groups) @ weights.T
        variance = scores.var(axis=0).sum() / np.square(on_matrices).sum().clip(1e-300)
        return Expected(variance * self._split(on_matrices, channels), channels)

    def from_spectra(
        self, samples: Samples, spectra: MappedSpectra
    ) -> tuple[Any, np.ndarray, Expected]:
        """Return a metric and weights for log-odds, from other people's class means."""
        raise NotImplementedError

    def _split(self, matrices: np.ndarray, channels: np.ndarray) -> np.ndarray:
        return matrices.reshape(len(matrices), 1, -1)


def base_of(metric: RTDBML, weight: float) -> tuple[np.ndarray, np.ndarray]:
    """Return a prior's metric as RTDBML's ``base``, with its atoms times a weight."""

    def fade(side: np.ndarray) -> np.ndarray:
        if side.ndim == 1:
            return weight * side + (1 - weight) * side.min()
        floor = np.linalg.eigvalsh(side)[0]
        return weight * side + (1 - weight) * floor * np.eye(len(side))

    blocks = metric.block_weights_
    return fade(metric.U_), fade(metric.V_ if blocks is None else blocks)


def weights_on_matrices(metric: RTDBML, weights: np.ndarray) -> np.ndarray:
    """Rewrite weights on the features L X Rᵀ as weights on X, (n_classes, m, n)."""
    rows = metric.L_.T @ weights.reshape(len(weights), len(metric.L_), -1)
    if metric.block_weights_ is None:
        return rows @ metric.R_
    return rows * metric.R_.diagonal()


def weights_on_features(metric: RTDBML, weights: np.ndarray) -> np.ndarray:
    """Undo :func:`weights_on_matrices`; a metric with a base has full rank."""
    # The rows of L and of R are orthogonal, so inverting is transposing and scaling.
    left, right = (np.einsum("ij,ij->i", f, f) for f in (metric.L_, metric.R_))
    return metric._project(weights) / np.outer(left, right).ravel()
