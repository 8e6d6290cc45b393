"""What a prior expects, as maps and as curves over frequency."""

from typing import NamedTuple

import mne
import numpy as np
from sklearn.base import clone

from .._features.spectra import ClassSpectra
from .._features.whitening import whitener
from .._learner.subproblem import peak_signs
from .._meaning.spatial import spatial_components
from .._meaning.temporal import weight_over_frequency
from .._priors.prior import Prior
from .._signal.positions import locate_channels, make_info

_RHYTHMS = (8, 30)  # Hz; where a wider prior's maps are taken from
_MOST_MAPS = 4


class Expectation(NamedTuple):
    """A prior's maps, and what it knows over frequency."""

    titles: list[str]
    maps: np.ndarray  # (n_maps, n_channels)
    info: mne.Info | None
    frequencies: np.ndarray | None  # in Hz
    # In dB, (n_maps, n_sources, n_classes, n_frequencies); or else one curve.
    spectra: np.ndarray | None = None
    weights: np.ndarray | None = None


def inspect_prior(prior: Prior) -> Expectation:
    """Read a prior's class spectra or, if it has none, its pooled metric."""
    if not isinstance(prior, Prior):
        raise TypeError(
            "Expected what motor_prior, fit_prior, read_prior or Decoder.to_prior "
            f"returns, got {type(prior).__name__}."
        )
    spectra, info = prior._spectra, None
    if prior.ch_names:
        bare = mne.create_info(list(prior.ch_names), 1.0, "eeg")
        names, places = locate_channels(bare, np.arange(bare["nchan"]))
        if spectra is not None and spectra.positions is not None:
            places = spectra.positions
        info = make_info(names, places, 1.0)
    return (
        _from_metric(prior, info)
        if spectra is None
        else _from_spectra(prior, spectra, info)
    )


def _from_spectra(
    prior: Prior, spectra: ClassSpectra, info: mne.Info | None
) -> Expectation:
    """Find for each class the direction in which the sources' power falls the most."""
    values, optional = spectra.values.astype(float), prior._optional
    inside = (_RHYTHMS[0] <= spectra.frequencies) & (spectra.frequencies <= _RHYTHMS[1])
    if inside.sum() < len(inside) / 2:
        inside[:] = True
    usual = [i for i, name in enumerate(prior.class_names) if name not in optional]
    levels = np.einsum("scfii->sf", values[:, :, inside]).clip(1e-12) ** -0.5
    means = np.einsum("scfij,sf->scij", values[:, usual][:, :, inside], levels)
    total = means.mean(axis=1)
    white = whitener(total)
    contrasts = (white[:, None] @ (means - total[:, None]) @ white[:, None]).mean(
        axis=0
    )
    filters = np.einsum("sij,kj->ksi", white, np.linalg.eigh(contrasts)[1][..., 0])
    patterns = np.einsum("sij,ksj->ksi", total, filters)
    patterns = (patterns / np.linalg.norm(patterns, axis=2, keepdims=True)).mean(axis=1)
    powers = np.einsum("ksi,scfij,ksj->kscf", filters, values, filters, optimize=True)
    decibels = 10 * np.log10(powers.clip(1e-30))
    return Expectation(
        [prior.class_names[index] for index in usual],
        peak_signs(patterns) * patterns,
        info,
        spectra.frequencies,
        spectra=decibels - decibels[:, :, usual].mean(axis=2, keepdims=True),
    )


def _from_metric(prior: Prior, info: mne.Info | None) -> Expectation:
    """Read U on aligned channels, since no recording's whitening is kept."""
    pooled = prior._model
    assert pooled is not None
    if not pooled.kind.is_linear:
        maps = pooled.metric.L_[:_MOST_MAPS]
        return Expectation(_numbers(maps), peak_signs(maps) * maps, info, None)
    matrix = clone(pooled.matrix)
    size, width = pooled.metric.L_.shape[1], pooled.metric.R_.shape[1]
    n_blocks = width // size if prior.matrix == "power" else 1
    matrix.whiteners_ = matrix.covariances_ = np.tile(np.eye(size), (n_blocks, 1, 1))
    matrix.level_ = 1.0
    maps = spatial_components(matrix, pooled.metric).patterns[:_MOST_MAPS]
    if prior.matrix != "power" or not prior.sfreq:
        return Expectation(_numbers(maps), maps, info, None)
    matrix.band_ = matrix.band
    frequencies, weights = weight_over_frequency(matrix, pooled.metric)
    frequencies, weights = frequencies * prior.sfreq, weights / weights.max()
    return Expectation(_numbers(maps), maps, info, frequencies, weights=weights)


def _numbers(maps: np.ndarray) -> list[str]:
    return [f"Component {number}" for number in range(1, len(maps) + 1)]
