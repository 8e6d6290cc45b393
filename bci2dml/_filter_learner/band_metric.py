"""Algorithms 1 to 3 on band matrices, with the zero matrix as every triplet's anchor.

The squared distance of trial i from the zero matrix is dᵢ = Σ_b v_b tr(U Fᵢ_b), where v
is V's diagonal over the bands. The classes here give :func:`tdbml` that geometry.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._learner.bml import Boosting
from .._learner.loss import PairLoss
from .._learner.side import DiagonalSide, Geometry, TabulatedSide
from .._learner.structure import FullMetric
from .._learner.subproblem import Subproblem, penalty
from .._learner.tdbml import Pass, tdbml
from .bands import BandMatrices

# λ_V is this over the number of trials, in units of the mean squared norm of V's
# samples. λ_U is divided by the number of channels too. A smaller λ_V scores about the
# same, but gives weight to bands without an effect.
PENALTY = 60.0
N_ROUNDS = 2  # T; further rounds changed no score on the development sets
N_STEPS = 10  # K, as in the paper
# K for U while V is being learned. U's later atoms are mostly noise, which V would fit.
N_EARLY_STEPS = 2


class BandMetric(NamedTuple):
    """One class's metric."""

    factor: NDArray  # (n_atoms, n_channels); U = factorᵀ factor
    diagonal: NDArray  # of V, (n_bands,), with unit norm
    objective: float  # Eq. 11


@dataclass(frozen=True, kw_only=True)
class _SpatialStructure(FullMetric):
    """U, for samples that are packed symmetric matrices."""

    matrices: BandMatrices

    def geometry(self, samples: NDArray, pairs: NDArray) -> Geometry:
        """Return the geometry of Gᵢ = Σ_b v_b Fᵢ_b, (n_trials, n_entries)."""
        return TabulatedSide(self.matrices.unpack_entries(samples))

    def apply(self, atoms: NDArray, samples: NDArray) -> NDArray:
        """Return tr(U Fᵢ_b), (n_trials, n_bands); U = I if there are no ``atoms``."""
        metric = atoms.T @ atoms if len(atoms) else np.eye(self.size)
        entries = self.matrices.pack(metric[None, None])[0].astype(samples.dtype)
        return (entries @ samples).astype(float)


@dataclass(frozen=True)
class _SpectralStructure(FullMetric):
    """V, which is diagonal over the bands."""

    def geometry(self, samples: NDArray, pairs: NDArray) -> Geometry:
        """Return the geometry of gᵢ_b = tr(U Fᵢ_b), (n_trials, n_bands)."""
        return DiagonalSide(samples)

    def apply(self, atoms: NDArray, samples: NDArray) -> NDArray:
        """Return Σ_b v_b Fᵢ_b, (n_trials, n_entries)."""
        return np.square(atoms).sum(axis=0).astype(samples.dtype) @ samples


class _SpatialPass(Pass):
    """A pass over U that starts with no atoms, since boosting never lowers a weight."""

    def run(
        self, loss: PairLoss, samples: NDArray, factor: NDArray
    ) -> tuple[NDArray, float]:
        """Return U's new atoms and their loss."""
        return super().run(loss, samples, factor[:0])

    def get_fallback(self, problem: Subproblem) -> NDArray:
        """Return no atoms: the class has less power in no direction."""
        return np.empty((0, problem.side.size))


class _SpectralPass(_SpatialPass):
    """The same over V, which is then scaled to ‖V‖ = 1, the bound of Eq. 3."""

    def run(
        self, loss: PairLoss, samples: NDArray, factor: NDArray
    ) -> tuple[NDArray, float]:
        """Return V's new atoms, or ``factor`` if none is found, and their loss."""
        scale = np.sqrt(np.square(samples).sum() / len(samples)).clip(1e-300)
        atoms, _ = super().run(loss, samples / scale, factor)
        if len(atoms):
            factor = atoms / np.sqrt(np.linalg.norm(np.square(atoms).sum(axis=0)))
        return factor, loss.value(samples @ np.square(factor).sum(axis=0))


def fit_band_metric(
    matrices: BandMatrices,
    samples: NDArray,
    loss: PairLoss,
    ranks: tuple[int, int],
    regularization: float,
) -> BandMetric:
    """Minimise ``loss`` over U and V by rTDBML.

    ``samples``, (n_trials, n_bands, n_entries), are rows of ``matrices``, scaled so
    that Gᵢ has a mean squared norm of 1 under a flat V. ``ranks`` holds Υ of U and of
    V. ``regularization`` is λ_V, and λ_U times the number of channels.
    """
    n_channels, n_bands = matrices.size, samples.shape[1]
    u_steps, v_steps = (max(N_STEPS, rank) for rank in ranks)
    spatial = _SpatialPass(
        "U",
        _SpatialStructure(n_channels, matrices=matrices),
        regularization / n_channels,
        Boosting(N_EARLY_STEPS, rank=ranks[0]),
    )
    spectral = _SpectralPass(
        "V",
        _SpectralStructure(n_bands),
        regularization,
        Boosting(v_steps, rank=ranks[1]),
    )
    flat = np.eye(n_bands) * n_bands**-0.25
    L, R, _ = tdbml(samples.mT, loss, spatial, spectral, flat, N_ROUNDS, tol=0)
    last = replace(spatial, boosting=Boosting(u_steps, rank=ranks[0]))
    L, value = last.run(loss, spectral.structure.apply(R, samples), L)
    objective = value + penalty(L, last.regularization)
    return BandMetric(L, np.square(R).sum(axis=0), float(objective))
