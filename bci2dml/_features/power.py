"""Power in tiles of frequency and time, and in precomputed covariances."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._learner.closed_form import ClosedForm, above_floor, identity_metric
from .._learner.estimators import RTDBML
from .._signal.bandpass import USUAL_SPAN, WHOLE_SPAN
from . import tiles
from .kind import Expected, Kind, Samples, Shrunk, base_of, weights_on_features
from .log_covariance import BandLogCovariance, LogCovariance, shrink_to_whole
from .spectra import MappedSpectra
from .whitening import whitener

# A trial's power over all channels, relative to the typical trial's in the same tile,
# is raised to this. So a few loud trials cannot decide, and an overall fall counts.
LOUDNESS = 0.3
# A prior keeps this many directions in each tile: a centre and a surround for each
# hand, and the midline. The others differ from person to person.
_PRIOR_RANK = 5
# Log-odds are a class difference of log power, times a trial's own, over the variance
# of the noise. This is 1 / that variance, on development data of 3 and of 21 channels.
_PRECISION = 2.8
# The ridge penalty is this many trials' squared norms, divided by the channels. The
# fewer the entries, the larger is each one's part of a norm.
_PENALTY = 100.0
_MOST_CACHED = 500  # trials, so that memory stays linear


@dataclass(frozen=True)
class Power(Kind):
    """Log cross-spectra in tiles. V weighs the tiles, and nothing is boosted."""

    # The largest eigenvalue of U less 1, divided by the m² entries of a block, and the
    # largest weight of V less 1.
    heights: tuple[float, float] = (0.1, 30.0)

    name = "power"
    matrix_type = BandLogCovariance
    takes_spectra = True
    span = (USUAL_SPAN[0], WHOLE_SPAN[1])  # tiles have no course to skip the start by

    def make_matrix(self, band: tiles.Band | None, window: Any) -> Any:
        """Return the unfitted step for windows in this band."""
        return BandLogCovariance(band=band, loudness=LOUDNESS, any_gain=True)

    def learn(
        self,
        samples: Samples,
        trials: np.ndarray,
        codes: np.ndarray,
        prior: Shrunk | None = None,
    ) -> RTDBML:
        """Learn U and V from some trials, on top of any prior's."""
        share = prior.share if prior else 1.0
        # The prior's metric fades as the share grows: in steps, which shuffles can
        # reuse.
        key = "closed_form", prior and (prior.metric, round(1 - share, 1))
        if self.rank and key not in samples.cache:
            base = base_of(*key[1]) if key[1] else "identity"
            samples.cache[key] = _closed_form(samples.training, base)
        shape = samples.training.shape[1:]
        return self._solve(samples.cache.get(key), shape, trials, codes, share)

    def _solve(
        self,
        closed_form: Any,
        shape: tuple[int, ...],
        trials: np.ndarray,
        codes: np.ndarray,
        share: float,
    ) -> RTDBML:
        m, n = shape
        if not self.rank:
            return identity_metric(shape, n // m)
        heights = share * self.heights[0] * m**2, share * self.heights[1]
        return closed_form.solve(trials, codes, self.rank, heights)

    def kernel(
        self, metric: RTDBML, samples: Samples, trials: np.ndarray
    ) -> np.ndarray:
        """Return the inner products of some trials' features, without making those."""
        X = samples.training
        if len(X) > _MOST_CACHED:
            return super().kernel(metric, samples, trials)
        assert metric.block_weights_ is not None
        if "kernels" not in samples.cache:
            samples.cache["kernels"] = _block_kernels(X)
        floor, atoms = above_floor(metric.L_)
        kernel = np.tensordot(
            floor * metric.block_weights_, samples.cache["kernels"], 1
        )
        rows = (atoms.astype(X.dtype) @ X)[trials] * metric.R_.diagonal().astype(
            X.dtype
        )
        rows = rows.reshape(len(trials), -1)
        return kernel[np.ix_(trials, trials)] + rows @ rows.T

    def objective(
        self, metric: RTDBML, samples: Samples, codes: np.ndarray
    ) -> np.ndarray:
        """Return Eq. 10 at the base, in the limit, and after further rounds."""
        before, _, *later = super().objective(metric, samples, codes)
        return np.r_[before, metric.objective_, later]

    def penalties(self, n_channels: int) -> np.ndarray:
        """Return one penalty, since leave-one-out error favours too small ones here."""
        return np.array([_PENALTY / n_channels])

    def _split(self, matrices: np.ndarray, channels: np.ndarray) -> np.ndarray:
        count, m, _ = matrices.shape
        blocks = matrices.reshape(count, m, -1, m)[:, channels][..., channels]
        return blocks.swapaxes(1, 2).reshape(count, blocks.shape[2], -1)

    def from_spectra(
        self, samples: Samples, spectra: MappedSpectra
    ) -> tuple[RTDBML, np.ndarray, Expected]:
        """Return the sources' mean difference between the classes' trial matrices."""
        matrix: Any = samples.matrix

        key = self.name, matrix.band_, matrix.n_bands
        blocks = spectra.remember(key, partial(_class_differences, matrix, spectra))
        # The prior holds no times, so the sub-windows share the whole window's block.
        later = np.repeat(blocks[:, :1] / matrix.n_windows, matrix.n_windows, axis=1)
        blocks, scales = (
            np.concatenate([blocks, later], axis=1),
            matrix.scales_[:, None],
        )
        means = blocks.reshape(*blocks.shape[:2], -1) / scales
        blocks = blocks * scales[..., None]

        n_classes, m = len(blocks), matrix.input_shape_[0]
        whole = np.zeros((n_classes, blocks.shape[1], m, m))
        whole[..., spectra.covered[:, None], spectra.covered] = blocks
        weights = whole.swapaxes(1, 2).reshape(n_classes, m, -1)
        twice = np.arange(n_classes).repeat(2)  # as samples with no noise
        closed_form = _closed_form(weights[twice], "identity")
        metric = self._solve(
            closed_form, weights.shape[1:], np.arange(len(twice)), twice, 1
        )
        weights = weights_on_features(metric, _PRECISION * weights)
        return metric, weights, Expected(means, spectra.covered)


def _closed_form(X: np.ndarray, base: Any) -> ClosedForm:
    return ClosedForm(X, n_blocks=X.shape[2] // X.shape[1], base=base)


def _class_differences(matrix: Any, spectra: MappedSpectra) -> np.ndarray:
    """Return the sources' mean blocks, (n_classes, 1 + n_bands, k, k), centred."""

    def powers(frequencies: np.ndarray) -> np.ndarray:
        bands = tiles.band_shapes(matrix.band_, frequencies, matrix.n_bands)
        return np.vstack([np.ones(len(frequencies)), bands**2])

    means = spectra.through(matrix.band_, powers)
    white = whitener(
        shrink_to_whole(means.mean(axis=1)), any_reference=matrix.any_gain
    )[:, None]
    values, vectors = np.linalg.eigh(white @ means @ white)
    logs = np.log1p(values.clip(0) / matrix.floors_[: values.shape[2], None])
    blocks = (vectors * logs[..., None, :] @ vectors.swapaxes(3, 4)).mean(axis=0)
    values, vectors = np.linalg.eigh(blocks - blocks.mean(axis=0))
    values[abs(values) < np.sort(abs(values))[..., -_PRIOR_RANK:][..., :1]] = 0
    return vectors * values[..., None, :] @ vectors.swapaxes(2, 3)


def _block_kernels(X: np.ndarray) -> np.ndarray:
    """Return each block's inner products, (n_blocks, n_trials, n_trials)."""
    blocks = X.reshape(*X.shape[:2], -1, X.shape[1])
    flat = (blocks[:, :, i].reshape(len(X), -1) for i in range(blocks.shape[2]))
    return np.array([block @ block.T for block in flat], float)


@dataclass(frozen=True)
class Covariance(Kind):
    """One log-covariance for each trial, and so only U."""

    name = "covariance"
    matrix_type = LogCovariance
    takes_signal = False
    n_blocks = 1
