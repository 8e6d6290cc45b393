"""Alignment: expressing each trial relative to the recording's typical one."""

import numpy as np
from scipy.stats import rankdata

from .._signal.reference import is_reference_free, remove_channel_mean

# Directions below this share of a typical channel's variance are mostly sensor
# noise, and are not amplified further.
_SHRINKAGE = 0.02
# In the same unit; below it a direction holds only rounding errors.
_MIN_VARIANCE = 1e-4
_REACH = 40  # neighbours


def typical_covariance(signals: np.ndarray) -> np.ndarray:
    """Return the mean covariance of (n_trials, m, k) signals, real or complex.

    Each trial counts equally, however loud, and the result has the geometric mean
    of their powers.
    """
    if np.iscomplexobj(signals):
        signals = signals.view(float)
    weights = equal_power_weights(np.einsum("tck,tck->t", signals, signals))
    rows = np.multiply(signals.swapaxes(0, 1), np.sqrt(weights)[:, None], order="C")
    rows = rows.reshape(len(rows), -1)
    return rows @ rows.T


def equal_power_weights(powers: np.ndarray) -> np.ndarray:
    """Return the weights of a mean in which trials of these powers count equally."""
    alive = powers > 1e-20 * powers.max()
    if not alive.any():
        raise ValueError("Every trial is constant in the window: there is no signal.")
    weights = np.zeros(len(powers))
    weights[alive] = np.exp(np.log(powers[alive]).mean()) / powers[alive]
    return weights / alive.sum()


def whitener(
    covariance: np.ndarray,
    shrinkage: float | None = None,
    *,
    any_reference: bool = False,
) -> np.ndarray:
    """Return the symmetric inverse root of a shrunk covariance, or of a stack.

    Being symmetric, it keeps row i about channel i, so that the rows of different
    bands, days and people can be compared. Directions without power, such as the
    channel mean in the average reference, are mapped to zero. With ``any_reference``,
    so is the channel mean of a montage that has enough channels.
    """
    if any_reference and is_reference_free(covariance.shape[-1]):
        covariance = remove_channel_mean(covariance)
    variances = np.sort(covariance.diagonal(axis1=-2, axis2=-1))
    n_flat = np.sum(variances <= 1e-12 * variances[..., -1:], axis=-1, keepdims=True)
    middle = (n_flat + variances.shape[-1] - np.array([1, 0])) // 2
    middle = middle.clip(max=variances.shape[-1] - 1)
    typical = np.take_along_axis(variances, middle, -1).mean(axis=-1, keepdims=True)
    values, vectors = np.linalg.eigh(covariance)
    roots = np.sqrt(values.clip(0) + (shrinkage or _SHRINKAGE) * typical).clip(1e-150)
    gains = np.where(values > _MIN_VARIANCE * typical, 1 / roots, 0)
    return vectors * gains[..., None, :] @ vectors.swapaxes(-2, -1)


def channel_nearness(covariance: np.ndarray, reach: float = _REACH) -> np.ndarray:
    """Return a weight for each pair of channels that falls with their distance.

    A cortical source shows on neighbouring channels, so the many distant pairs add
    mostly noise. Distance is the variance of the two channels' difference, which
    needs no positions and is the same under any reference. The weight of a channel's
    n-th nearest neighbour is exp(-n / reach).
    """
    variances = covariance.diagonal() / covariance.trace()
    gaps = variances + variances[:, None] - 2 * covariance / covariance.trace()
    # Rounded, so that duplicated channels tie whatever the units.
    ranks = rankdata(gaps.round(12), axis=1) - 1
    return np.exp(-(ranks + ranks.T) / (2 * reach))
