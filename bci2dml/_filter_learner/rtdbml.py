"""Filters from rTDBML: one U and one V for each class, and U's leading eigenvectors."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from .atoms import Atoms
from .band_metric import PENALTY, BandMetric, fit_band_metric
from .bands import Bands
from .boosting import Labelled
from .course import has_course
from .filters import make_filters
from .model import MetricFilters
from .optimum import PowerLoss

_FILTERS_PER_CLASS = 3  # as for CSP in the paper
# An eigenvalue below this fraction of the largest gives no filter: its feature would
# not change a distance.
_MIN_EIGENVALUE = 0.01


def fit_metric_filters(
    bands: Bands,
    labelled: Labelled,
    course: NDArray,
    ranks: tuple[int, int],
    n_components: int | None,
    temperature: float,
) -> Iterator[MetricFilters]:
    """Yield at most ``n_components`` filters for each label vector in ``labelled``.

    ``course`` holds the initial temporal weights, ``ranks`` Υ of U and of V, and
    ``temperature`` is a factor on λ.
    """
    matrices = bands.make_band_matrices(course)
    (rows, labellings, weights), n_bands = labelled, len(bands.profiles)
    samples = matrices.rows[rows].reshape(len(rows), n_bands, -1)
    flat_sums = samples.sum(axis=1, dtype=float)
    samples /= np.sqrt(np.square(flat_sums).sum(axis=1).mean() / n_bands).clip(1e-30)
    n_effective = weights.sum() ** 2 / np.square(weights).sum()
    regularization = PENALTY * temperature / n_effective
    for codes in labellings:
        losses = [PowerLoss(codes == code, weights) for code in range(codes.max() + 1)]
        metrics = [
            fit_band_metric(matrices, samples, loss, ranks, regularization)
            for loss in losses
        ]
        U = np.array([metric.factor.T @ metric.factor for metric in metrics])
        V = np.array([metric.diagonal for metric in metrics])
        atoms = _select_eigenvectors(
            metrics, n_components or _FILTERS_PER_CLASS * len(metrics)
        )
        initial = sum(loss.value(np.zeros(len(rows))) for loss in losses)
        (filters,) = make_filters(
            bands,
            atoms,
            course,
            Labelled(rows, codes[None], weights) if has_course(len(course)) else None,
            np.array([[initial, sum(metric.objective for metric in metrics)]]),
            1 / bands.scales.astype(float),
        )
        log_odds = filters.log_odds_ / filters.shares_  # on the scaled features
        yield MetricFilters(**vars(filters) | {"log_odds_": log_odds}, U_=U, V_=V)


def _select_eigenvectors(metrics: list[BandMetric], max_count: int) -> Atoms:
    """Return up to ``max_count`` eigenvectors of the classes' U, by falling eigenvalue.

    Each class's first eigenvector is selected before any class's second.
    """
    factors = [np.linalg.svd(metric.factor, full_matrices=False) for metric in metrics]
    values = np.concatenate([factor.S**2 for factor in factors])
    if not len(values):
        raise ValueError(
            "No filter separates the classes: their mean power is equal in every "
            "channel and band. Check the labels, and give at least two channels."
        )
    vectors = np.concatenate([factor.Vh for factor in factors])
    classes = np.repeat(np.arange(len(metrics)), [len(f.S) for f in factors])
    positions = np.concatenate([np.arange(len(factor.S)) for factor in factors])
    order = np.lexsort((-values, positions))
    selected = order[values[order] >= _MIN_EIGENVALUE * values.max()][:max_count]
    selected = selected[np.argsort(-values[selected], kind="stable")]
    fractions = values[selected] / values[selected].sum()
    membership = classes[selected] == np.arange(len(metrics))[:, None]
    diagonals = np.array([metrics[code].diagonal for code in classes[selected]])
    return Atoms(
        vectors[None, selected],
        diagonals[None],
        fractions * (membership - 1 / len(metrics))[None],
        fractions[None],
    )
