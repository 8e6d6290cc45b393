"""What is learned, and how it turns a trial into features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.fft import ifft

from .bands import as_spectra


@dataclass(frozen=True, eq=False, kw_only=True)
class BoostedFilters:
    """Components that are each a spatial filter, a kernel and a weight over time.

    Attributes
    ----------
    L_ : ndarray of shape (n_components, n_channels)
        The spatial filters on whitened channels, of unit length, the most important
        first.
    block_weights_ : ndarray of shape (n_components, n_bands)
        The weight of each band in each kernel's squared gain.
    R_ : ndarray of shape (n_components, n_columns)
        Each kernel's gain at the trial matrix's frequencies.
    course_ : ndarray of shape (n_components, n_steps)
        The weights of equal steps of the window; each row adds up to 1.
    floor_ : float
        What is added to a step's power, which is typically 1, before its logarithm.
    shares_ : ndarray of shape (n_components,)
        Each one's share of the squared differences between the classes.
    log_odds_ : ndarray of shape (n_classes, n_components)
        The weights of the features in each class's score, before calibration.
    objective_ : ndarray of shape (n_newton_steps + 1,)
        The loss with its penalty, summed over the classes, from the start on.
    """

    L_: NDArray
    block_weights_: NDArray
    R_: NDArray
    course_: NDArray
    floor_: float
    shares_: NDArray
    log_odds_: NDArray
    objective_: NDArray

    def _project(self, X: NDArray) -> NDArray:
        """Return the features: each component's log power, averaged by its course."""
        sources = self.L_.astype(X.dtype) @ X
        logs = log_powers(sources, self.R_, self.course_.shape[1], self.floor_)
        return np.einsum("tks,ks->tk", logs, self.course_)

    def until(self, share: float) -> "BoostedFilters":
        """Return filters that weigh only the first share of the window."""
        n_steps = self.course_.shape[1]
        seen = np.clip(share * n_steps - np.arange(n_steps), 0, 1)
        # A course that has not begun yet weighs what there is alike.
        course = seen * (self.course_ + 1e-9)
        return replace(self, course_=course / course.sum(axis=1, keepdims=True))


@dataclass(frozen=True, eq=False, kw_only=True)
class MetricFilters(BoostedFilters):
    """The filters of rTDBML: the leading eigenvectors of each class's U, with its V.

    The features are multiplied by ``shares_``, the eigenvalues scaled to a sum of 1.

    Attributes
    ----------
    U_ : ndarray of shape (n_classes, n_channels, n_channels)
        Each class's spatial metric, on whitened channels.
    V_ : ndarray of shape (n_classes, n_bands)
        The diagonal of each class's temporal metric, on bands of equal power.
    """

    U_: NDArray
    V_: NDArray

    def _project(self, X: NDArray) -> NDArray:
        return super()._project(X) * self.shares_


def project_each(models: Sequence[BoostedFilters], X: NDArray) -> list[NDArray]:
    """Return each model's features, (n_trials, n_components), in one pass over X."""
    together = replace(
        models[0],
        L_=np.vstack([model.L_ for model in models]),
        R_=np.vstack([model.R_ for model in models]),
        course_=np.vstack([model.course_ for model in models]),
        shares_=np.concatenate([model.shares_ for model in models]),
    )
    ends = np.cumsum([len(model.L_) for model in models])
    return np.split(together._project(X), ends[:-1], axis=1)


def log_powers(sources: NDArray, R: NDArray, n_steps: int, floor: float) -> NDArray:
    """Return (n_trials, n_components, n_steps), averaging any windows.

    ``sources``, the spatial filters' outputs, pass through their kernels in place.
    """
    spectra = as_spectra(sources, R.shape[1])
    spectra.view(sources.dtype)[:] *= R[:, None].astype(sources.dtype)
    # A band's Fourier coefficients give its envelope, at as low a rate as they can.
    each = -(-spectra.shape[3] // n_steps)
    parts = ifft(spectra, n_steps * each, norm="forward").view(sources.dtype)
    squares = np.square(parts, out=parts).sum(axis=2)
    powers = sum(squares[..., first :: 2 * each] for first in range(2 * each))
    raised = (np.divide(powers, each * parts.shape[2], dtype=float) + floor) / (
        1 + floor
    )
    return np.log(raised.clip(1e-30))
