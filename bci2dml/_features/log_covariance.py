"""Trial matrices for changes of power: whitened log-covariances."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._filter_learner.bands import levels
from .._learner.base import check_count, check_positive
from . import tiles
from .matrix import TrialMatrix
from .whitening import (
    channel_nearness,
    equal_power_weights,
    typical_covariance,
    whitener,
)

# The logarithm is log(1 + power / floor), with power relative to the training mean.
# A short window estimates weak directions badly, and the floor mutes them.
_WHOLE_FLOOR = 0.2
_TILE_FLOOR = 0.5
# A tile has few samples, so this share of the whole's mean covariance is added to it.
_TILE_SHRINKAGE = 0.1
# Lags between channels are noisier than their powers.
_LAG_WEIGHT = 0.7


class BandLogCovariance(TrialMatrix):
    """Give each trial a matrix of log-covariances over frequency and time.

    The matrix has a square block for each tile, side by side: the whole window and
    band, overlapping sub-bands from low to high, and overlapping sub-windows from
    early to late. A block is the logarithm of that tile's cross-spectral matrix,
    whitened by its training mean. Its symmetric part holds power, and its
    antisymmetric part the lags between channels.

    Parameters
    ----------
    band : (float, float) or None
        The band to divide, in cycles per sample (Hz / sampling rate). None takes
        the band that the training trials occupy.
    n_bands, n_windows : int
        The number of sub-bands and of sub-windows.
    loudness : float
        The weight of a block's mean diagonal, which is the power of all channels
        together, beside the differences between channels.
    any_gain : bool
        Divide each trial by its broadband power and, from 15 channels on, discard the
        channel mean. The gain and the reference then have no effect.

    Attributes
    ----------
    band_ : (float, float)
        The band that was divided, in cycles per sample.
    covariances_, whiteners_ : ndarray of shape (n_tiles, n_channels, n_channels)
        Each tile's typical covariance, and its shrunk inverse square root.
    """

    def __init__(
        self,
        *,
        band: tuple[float, float] | None = None,
        n_bands: int = 7,
        n_windows: int = 3,
        loudness: float = 1.0,
        any_gain: bool = False,
    ) -> None:
        self.band = band
        self.n_bands = n_bands
        self.n_windows = n_windows
        self.loudness = loudness
        self.any_gain = any_gain

    def _fit_whitening(self, trials: np.ndarray) -> None:
        counts = [
            check_count(name, getattr(self, name)) for name in ("n_bands", "n_windows")
        ]
        check_positive("loudness", self.loudness)
        self.band_ = tiles.read_band(self.band, trials)
        self.gain_ = tiles.flattening_gain(trials, self.band_, self.n_bands)
        self.floors_ = np.array([_WHOLE_FLOOR] + [_TILE_FLOOR] * sum(counts))
        self.lag_weight_ = _LAG_WEIGHT
        means = np.array([typical_covariance(tile) for tile in self._tiles(trials)])
        self.covariances_ = shrink_to_whole(means)
        self.whiteners_ = whitener(self.covariances_, any_reference=self.any_gain)
        self.nearness_ = channel_nearness(means[0])

    def _tiles(self, trials: np.ndarray) -> Iterator[np.ndarray]:
        counts = self.n_bands, self.n_windows
        return tiles.tile_spectra(trials, self.band_, self.gain_, counts)

    def _whiten_tiles(self, trials: np.ndarray) -> list[np.ndarray]:
        pairs = zip(self.whiteners_, self._tiles(trials), strict=True)
        white = [weights @ tile.view(float) for weights, tile in pairs]
        if self.any_gain:
            bands = slice(1, 1 + self.n_bands)
            powers = np.transpose([np.einsum("tij,tij->t", z, z) for z in white[bands]])
            whiteners = self.whiteners_[bands]
            typical = np.sum(whiteners @ self.covariances_[bands] * whiteners, (1, 2))
            roots = np.sqrt(levels(powers / typical))[:, None, None]
            for tile in white:
                tile /= roots
        return [tile.view(complex) for tile in white]

    def _blocks(self, trials: np.ndarray) -> Iterator[np.ndarray]:
        training = not hasattr(self, "scales_")
        for index, white in enumerate(self._whiten_tiles(trials)):
            if training:  # its matrices are kept in single precision
                white = white.astype(np.complex64)
            root = _root_of_log(white, float(self.floors_[index]))
            # Re(H) + weight · Im(H) for H = root · rootᴴ, as one real product.
            left = ((1 - 1j * self.lag_weight_) * root).view(root.real.dtype)
            block = left @ root.view(left.dtype).swapaxes(1, 2)
            block *= self.nearness_.astype(block.dtype)
            powers = np.einsum("tii->ti", block)
            powers -= (1 - self.loudness) * powers.mean(axis=1, keepdims=True)
            yield block


def shrink_to_whole(means: np.ndarray) -> np.ndarray:
    """Steady tiles' covariances, (..., n_tiles, m, m), with the first, the whole."""
    traces = np.einsum("...ii->...", means)
    shares = _TILE_SHRINKAGE * traces / traces[..., :1]
    shares[..., 0] = 0
    return means + shares[..., None, None] * means[..., :1, :, :]


def _root_of_log(spectra: np.ndarray, floor: float) -> np.ndarray:
    """Return Y with YYᴴ = log(I + ZZᴴ / floor), by the smaller eigenproblem."""
    adjoint = spectra.conj().swapaxes(1, 2)
    if spectra.shape[2] < spectra.shape[1]:
        powers, vectors = np.linalg.eigh(adjoint @ spectra)
        powers = powers.clip(1e-12)
        return spectra @ (vectors * np.sqrt(np.log1p(powers / floor) / powers)[:, None])
    powers, vectors = np.linalg.eigh(spectra @ adjoint)
    return vectors * np.sqrt(np.log1p(powers.clip(0) / floor))[:, None]


class LogCovariance(TrialMatrix):
    """Turn precomputed covariances into whitened log-covariances.

    It takes positive semi-definite matrices, (n_trials, n_channels, n_channels), in
    any units. The result has one block, and so no temporal axis.

    Attributes
    ----------
    covariances_, whiteners_ : ndarray of shape (1, n_channels, n_channels)
        The typical covariance, and its shrunk inverse square root.
    """

    def _read(self, X: Any) -> np.ndarray:
        covariances = super()._read(X)
        if not looks_like_covariances(covariances):
            raise ValueError(
                "Expected symmetric covariances of shape (n_trials, n_channels, "
                f"n_channels), got an array of shape {covariances.shape} that is not. "
                'For signals, use matrix="power".'
            )
        return covariances

    def _powers(self, trials: np.ndarray) -> np.ndarray:
        return np.trace(trials, axis1=1, axis2=2)

    def _fit_whitening(self, trials: np.ndarray) -> None:
        weights = equal_power_weights(self._powers(trials))
        mean = np.tensordot(weights, trials, 1)
        self.covariances_, self.whiteners_ = mean[None], whitener(mean)[None]
        self.nearness_, self.floors_ = channel_nearness(mean), np.array([_WHOLE_FLOOR])

    def _blocks(self, trials: np.ndarray) -> Iterator[np.ndarray]:
        powers, vectors = np.linalg.eigh(self.whiteners_ @ trials @ self.whiteners_)
        if (powers[:, 0] < -1e-3 * powers[:, -1]).any():
            raise ValueError(
                "A matrix has negative eigenvalues, so it is not a covariance. Give "
                "the covariances themselves, not their logarithms or tangent vectors."
            )
        logs = np.log1p(powers.clip(0) / self.floors_)
        yield vectors * logs[:, None] @ vectors.swapaxes(1, 2) * self.nearness_


def looks_like_covariances(X: Any) -> bool:
    """Tell whether ``X`` is a stack of symmetric matrices with a positive trace."""
    if not isinstance(X, np.ndarray) or X.ndim != 3 or X.shape[1] != X.shape[2]:
        return False
    if X.dtype.kind not in "fiu" or not X.size or not np.trace(X.sum(axis=0)) > 0:
        return False
    gaps = abs(X - X.swapaxes(1, 2)).max(axis=(1, 2))
    return bool((gaps <= 1e-5 * abs(X).max(axis=(1, 2))).all())
