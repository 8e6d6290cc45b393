"""Invariance to the EEG reference, which adds one signal to every channel."""

import numpy as np

# From this many channels on, discarding their mean costs no accuracy. On 5 to 11
# channels it costs about 3 points of ROC-AUC.
MIN_CHANNELS = 15


def is_reference_free(n_channels: int) -> bool:
    """Return True if a model of power on ``n_channels`` discards the channel mean."""
    return n_channels >= MIN_CHANNELS


def remove_channel_mean(covariance: np.ndarray) -> np.ndarray:
    """Return ``covariance``, (..., m, m), in the average of its non-flat channels."""
    variances = covariance.diagonal(axis1=-2, axis2=-1)
    is_live = (variances > 1e-12 * variances.max(axis=-1, keepdims=True))[..., None]
    count = is_live.sum(axis=-2, keepdims=True).clip(1)
    projector = is_live * np.eye(covariance.shape[-1]) - is_live * is_live.mT / count
    return projector @ covariance @ projector
