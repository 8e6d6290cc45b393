"""Reading U: spatial filters and their patterns."""

from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np

from .._features.augmentation import CovarianceAugmentation
from .._features.kind import weights_on_matrices
from .._features.log_covariance import LogCovariance
from .._features.matrix import TrialMatrix
from .._features.spectrum import WhitenedSpectrum
from .._learner.estimators import TDBML
from .._learner.subproblem import peak_signs


class Spatial(NamedTuple):
    """What U learned, in sensor space, the most important component first."""

    filters: np.ndarray  # (n_components, n_channels); their outputs have unit variance
    patterns: np.ndarray  # (n_components, n_channels), in the data's units
    shares: np.ndarray  # each one's share of what U learned
    # Orthogonal. Row k of rotation @ (L X Rᵀ)[:n_components] is component k.
    rotation: np.ndarray


@singledispatch
def spatial_components(matrix: Any, metric: TDBML) -> Spatial:
    """Map U's eigenvectors back through the whitening of the block V weighs most.

    Two sources that matter equally, as the two hands' do, share an eigenvalue, and
    the eigenvectors are then any mixture of them. A varimax rotation, which leaves
    U as it is, takes them apart.
    """
    values = np.square(metric.L_).sum(axis=1)
    learned = metric.base is not None and values[0] > (1 + 1e-6) * values[-1]
    floor = values[-1] if learned else 0.0
    count = int(np.sum(values - floor > 1e-6 * values[0]))
    count = min(count, getattr(metric, "rank_", [count])[0])
    if not count:
        none = metric.L_[:0]
        return Spatial(none, none, np.empty(0), np.empty((0, 0)))
    rotation = _varimax(metric.L_[:count])
    weights = np.square(rotation) @ (values[:count] - floor)
    order = np.argsort(-weights, kind="stable")
    rotation, weights = rotation[order], weights[order]

    rows = rotation @ metric.L_[:count]
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    block = int(block_weights(matrix, metric).argmax())
    filters = rows @ matrix.whiteners_[block]
    covariance = _scale_to_data(matrix, matrix.covariances_[block])
    filters /= np.sqrt(np.vecdot(filters @ covariance, filters).clip(1e-300))[:, None]
    patterns = haufe_patterns(filters, covariance)
    signs = peak_signs(patterns)
    return Spatial(
        signs * filters, signs * patterns, weights / weights.sum(), signs * rotation
    )


def _scale_to_data(matrix: Any, covariance: np.ndarray) -> np.ndarray:
    """Convert a block's ``covariance``, a sum over its columns, to the data's units."""
    if isinstance(matrix, LogCovariance):
        return covariance
    variances = np.sort(matrix.covariances_[0].diagonal())
    return covariance * matrix.level_ / variances[len(variances) // 2].clip(1e-300)


@spatial_components.register
def _filters(matrix: WhitenedSpectrum, metric: Any) -> Spatial:
    """Return the filters, and the pattern of each in its own band."""
    filters = metric.L_ @ matrix.whiteners_[0]
    spread = np.einsum(
        "kb,bik->ki", metric.block_weights_, matrix.covariances_ @ filters.T
    )
    powers = np.sum(spread * filters, axis=1, keepdims=True).clip(1e-300)
    signs = peak_signs(spread)
    # The RMS amplitude of each filter's output, after a kernel with a peak gain of 1.
    peaks = (metric.block_weights_ @ matrix.bumps()).max(axis=1, keepdims=True)
    amplitudes = np.sqrt(powers * matrix.variance_per_power / peaks)
    return Spatial(
        signs * filters / amplitudes,
        signs * spread / powers * amplitudes,
        metric.shares_,
        np.diag(signs[:, 0]),
    )


@spatial_components.register
def _eigenvectors(matrix: CovarianceAugmentation, metric: TDBML) -> Spatial:
    """Return U's eigenvectors. The matrix keeps no covariance, so no patterns."""
    rows = metric.L_
    values = np.square(rows).sum(axis=1)
    return Spatial(rows, rows[:0], values / values.sum(), np.eye(len(rows)))


def component_powers(
    matrix: Any, metric: TDBML, filters: np.ndarray, windows: np.ndarray
) -> np.ndarray:
    """Return the components' power in each window, (n_trials, n_components)."""
    if isinstance(matrix, WhitenedSpectrum):  # each in its own band
        return np.exp(metric._project(matrix.transform(windows)))
    if isinstance(matrix, LogCovariance):
        return np.sum(filters @ windows * filters, axis=2)
    return (filters @ windows).var(axis=2)


def lowest_classes(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return, for each column of ``values``, the class in which its mean is lowest."""
    present = np.unique(codes)
    means = [values[codes == code].mean(axis=0) for code in present]
    return present[np.argmin(means, axis=0)]


def class_slopes(
    matrix: TrialMatrix, metric: Any, weights: np.ndarray, patterns: np.ndarray
) -> np.ndarray:
    """Return how each class's score moves as each pattern's source grows louder."""
    if isinstance(matrix, WhitenedSpectrum):
        gains = np.square(spatial_components(matrix, metric).filters @ patterns.T)
        return weights @ (gains / gains.max(axis=1, keepdims=True))
    n_blocks, n_channels, _ = matrix.whiteners_.shape
    blocks = weights_on_matrices(metric, weights).reshape(
        -1, n_channels, n_blocks, n_channels
    )
    directions = matrix.whiteners_ @ patterns.T
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return np.einsum("cibj,bik,bjk->ck", blocks, directions, directions)


def _varimax(rows: np.ndarray) -> np.ndarray:
    """Return the rotation that concentrates each row on the fewest channels."""
    rows = rows / abs(rows).max()
    rotation = np.eye(len(rows))
    for _ in range(500):
        turned = rotation @ rows
        ascent = turned**3 - turned * np.mean(turned**2, axis=1, keepdims=True)
        left, _, right = np.linalg.svd(ascent @ rows.T)
        previous, rotation = rotation, left @ right
        if abs(rotation - previous).max() < 1e-9:
            break
    return rotation


def haufe_patterns(filters: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Return the forward models of spatial filters (Haufe et al., 2014), as rows."""
    spread = filters @ covariance
    return np.linalg.pinv(spread @ filters.T, hermitian=True) @ spread


def correlate_patterns(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the correlation over the channels of each pair of patterns."""
    pairs = np.array(np.broadcast_arrays(first, second))
    if pairs.shape[-1] > 2:  # over two channels every correlation would be ±1
        pairs -= pairs.mean(axis=-1, keepdims=True)
    return np.vecdot(
        *pairs / np.linalg.norm(pairs, axis=-1, keepdims=True).clip(1e-300)
    )


def block_weights(matrix: TrialMatrix, metric: TDBML) -> np.ndarray:
    """Return the mean of V's diagonal over each block of the trial matrix."""
    diagonal = np.einsum("ij,ij->j", metric.R_, metric.R_)
    return diagonal.reshape(len(matrix.whiteners_), -1).mean(axis=1)
