"""Step 7, make the filters: a spatial filter, a kernel and a course for each atom."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from .atoms import Atoms
from .bands import Bands
from .boosting import Labelled
from .course import refine_courses
from .model import BoostedFilters, log_powers

_SHARPNESS = 1.5  # a kernel weighs a band by V to this power, which narrows it
# Added to a step's power, in typical ones, since a logarithm dwells on near-silence.
_FLOOR = 0.5
_SPREAD = 0.6  # the standard deviation of the log-odds, before they are calibrated


def make_filters(
    bands: Bands,
    atoms: Atoms,
    course: NDArray,
    labelled: Labelled | None = None,
    objectives: NDArray | None = None,
    band_powers: NDArray | None = None,
) -> Iterator[BoostedFilters]:
    """Yield each labelling's filters; any ``labelled`` trials move their course.

    Each kernel divides its bands by ``band_powers``, (n_bands,). None takes each
    spatial filter's own typical output power.
    """
    (n, n_classes, count), course = atoms.heights.shape, course / course.sum()
    sources = np.concatenate(atoms.u).astype(np.float32) @ bands.matrices
    powers = bands.powers(sources)
    powers = np.maximum(powers, 1e-12 * powers.max() + 1e-300)
    if band_powers is None:
        band_powers = np.exp(np.log(powers).mean(axis=0))
    band_weights = _equalize_bands(np.concatenate(atoms.v) ** _SHARPNESS, band_powers)
    # The geometric mean of each filter's output power becomes 1.
    typical = np.exp(np.log(np.vecdot(powers, band_weights)).mean(axis=0))
    weights = band_weights * bands.spectra.shape[2] / typical[:, None]
    kernels = np.sqrt(weights @ bands.profiles).repeat(2, axis=1)
    logs = log_powers(sources, kernels, len(course), _FLOOR)
    logs = logs.reshape(len(logs), n, count, -1).swapaxes(0, 1)
    variances = (logs @ course @ atoms.heights.mT).var(axis=1).sum(axis=1)
    spreads = np.sqrt(2 * variances / (n_classes - 1)).clip(1e-12)
    # A class is the likelier the less power there is along its own atoms.
    log_odds = -atoms.heights * _SPREAD / spreads[:, None, None]
    courses = np.tile(course, (n, 1))
    if labelled is not None:
        leads = _leads(log_odds, logs, labelled)
        courses = refine_courses(course, leads, len(labelled.rows))
    for index in range(n):
        own = slice(index * count, (index + 1) * count)
        yield BoostedFilters(
            L_=atoms.u[index],
            block_weights_=weights[own],
            R_=kernels[own],
            course_=courses[[index] * count],
            floor_=_FLOOR,
            shares_=atoms.shares[index],
            log_odds_=log_odds[index],
            objective_=np.empty(0) if objectives is None else objectives[index],
        )


def _equalize_bands(weights: NDArray, powers: NDArray) -> NDArray:
    """Divide ``weights`` by the typical band ``powers``; bands are the last axis.

    Each band then contributes in proportion to its weight. The top band's power counts
    as at least that of the band below, or the kernel would invert the band-pass.
    """
    powers = powers.copy()
    powers[..., -1] = powers[..., -2:].max(axis=-1)
    return weights / powers


def _leads(log_odds: NDArray, logs: NDArray, labelled: Labelled) -> NDArray:
    """Return how far the right class's score leads, (n_labellings, n_steps)."""
    rows, codes, weights = labelled
    members = weights * (codes[:, None] == np.arange(log_odds.shape[1])[:, None])
    votes = (members / members.sum(axis=2, keepdims=True)).mT @ log_odds
    return np.einsum("ntk,ntks->ns", votes, logs[:, rows])
