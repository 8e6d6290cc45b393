"""Step 3, choose a course: the weight over time, and how labels later move it."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from .atoms import top_atoms
from .bands import Bands

STEP = 0.125  # seconds in which power is measured before its logarithm is taken
# A rhythm follows a cue within about half a second, and slowly returns. These are
# seconds from the cue, and their weights.
_USUAL = (0.2, 0.7, 2.0, 4.0), (0.0, 1.0, 1.0, 0.5)
_LONGEST_FLAT = 1.25  # seconds; so short a window has no early and late part
_MOMENT = 4  # steps; the search for another time moves by this, and takes two at once
# Another second replaces the usual course if its atoms are higher by a factor of
# 1 + (20 / n)² for n trials. Among few trials, some second always stands out.
_LEAD_TRIALS = 20.0
# Of the search's whitening, in a typical row's variance: only loud rhythms are damped.
_SHRINKAGE = 3.0
_SMOOTHING = 2.0  # steps; the standard deviation that a learned course is blurred by
_HALF_TRIALS = 60  # trials at which the learned course counts as much as its start


def usual_course(n_steps: int, onset: float | None) -> NDArray:
    """Return the weights of a window that starts ``onset`` seconds after the cue.

    They are flat if that is unknown, if the window begins before the cue, or if all of
    its steps precede the expected effect.
    """
    if onset is None or onset < -STEP:
        return np.ones(n_steps)
    weights = np.interp(onset + STEP * (np.arange(n_steps) + 0.5), *_USUAL)
    return weights if weights.any() else np.ones(n_steps)


def has_course(n_steps: int) -> bool:
    """Tell whether a window is long enough for its course to be learned."""
    return n_steps * STEP > _LONGEST_FLAT


class Moments:
    """The trials in cells of half a second and 2 Hz, to search for an effect."""

    def __init__(self, bands: Bands, n_steps: int) -> None:
        self._nearness, self._n_steps = bands.nearness, n_steps
        self._n_moments = count = max(round(n_steps / _MOMENT), 1)
        n_trials, m, _, n_bins = bands.spectra.shape
        if n_bins < count:  # a band that is narrower than a cell
            spectra = np.pad(bands.spectra, [(0, 0)] * 3 + [(0, count - n_bins)])
        else:
            spectra = bands.spectra[..., : n_bins - n_bins % count]
        # As many neighbouring frequencies as there are moments give their envelope.
        turns = np.outer(np.arange(count) + 0.5, np.arange(count)) / count
        blocks = np.ascontiguousarray(spectra.reshape(n_trials * m, -1).T)
        cells = np.exp(2j * np.pi * turns).astype(np.complex64) @ blocks.reshape(
            -1, count, n_trials * m
        )
        cells = cells.reshape(-1, count, n_trials, m)
        # Each cell of each trial counts equally, however loud.
        parts = cells.view(np.float32)
        parts /= np.sqrt(np.vecdot(parts, parts).clip(1e-30))[..., None]
        self._cells = np.stack([cells.real, cells.imag], axis=3)

    def choose_course(
        self, codes: NDArray, weights: NDArray, usual: NDArray
    ) -> NDArray:
        """Return the usual course, or the one second in which classes differ more."""
        count = self._n_moments
        pairs = np.eye(count)[:-1] + np.eye(count)[1:]
        centres = (np.arange(count) + 0.5) * self._n_steps / count - 0.5
        steps = np.arange(self._n_steps)
        candidates = np.vstack([np.interp(centres, steps, usual), pairs])
        # Under no effect all then have the same noise.
        candidates /= np.linalg.norm(candidates, axis=1, keepdims=True)
        means = np.array(
            [self._mean(codes == c, weights[codes == c]) for c in np.unique(codes)]
        )
        overall = means.mean(axis=(0, 2))
        means -= means.mean(axis=0)
        # Unless each band is whitened, a loud rhythm's waxing passes for an effect.
        values, vectors = np.linalg.eigh(overall)
        roots = np.sqrt(values.clip(0) + _SHRINKAGE / len(values.T))
        whiteners = (vectors / roots[:, None] @ vectors.swapaxes(1, 2))[:, None]
        means[1:] = whiteners @ means[1:] @ whiteners * self._nearness
        means[0] = -means[1:].sum(axis=0)  # since they add up to zero
        drops = np.tensordot(-candidates.astype(np.float32), means, (1, 2))
        strengths = [np.linalg.norm(_heights(by_class)) for by_class in drops]
        best = int(np.argmax(strengths))
        if strengths[best] <= (1 + (_LEAD_TRIALS / len(codes)) ** 2) * strengths[0]:
            return usual
        return np.interp(steps, centres, pairs[best - 1])

    def _mean(self, rows: NDArray, weights: NDArray) -> NDArray:
        """Return some trials' mean covariance, (n_bands, n_moments, m, m)."""
        roots = np.sqrt(weights / weights.sum(), dtype=np.float32)[:, None, None]
        some = self._cells[:, :, rows]
        some *= roots
        some = some.reshape(*some.shape[:2], -1, some.shape[4])
        return some.swapaxes(2, 3) @ some


def _heights(matrices: NDArray) -> NDArray:
    """Return the top atoms' heights, from the bands in which one channel differs most.

    A flat V would sum the noise of all bands, and can miss an effect in one.
    """
    alone = matrices.diagonal(axis1=2, axis2=3).clip(0) + 1e-20
    channels = np.square(alone).sum(axis=1).argmax(axis=1)
    return top_atoms(matrices, alone[np.arange(len(alone)), :, channels], 2)[2]


def refine_courses(start: NDArray, leads: NDArray, n_trials: float) -> NDArray:
    """Move a course toward how far the right class ``leads`` at each step.

    Each row of ``leads`` gives a course, which adds up to 1.
    """
    own = gaussian_filter1d(leads, _SMOOTHING).clip(0)
    totals = own.sum(axis=1, keepdims=True)
    shares = (totals > 0) * n_trials / (n_trials + _HALF_TRIALS)
    return (1 - shares) * start / start.sum() + shares * own / totals.clip(1e-300)
