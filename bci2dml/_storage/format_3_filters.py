"""The feature of a SpatioTemporalFilter that was saved in format 2 or 3.

It read the signal beyond its window, so no setting of today's filters gives it.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._fitting.model import Fitted
from .._signal.kernels import convolve, log_variance


@dataclass(frozen=True, eq=False, kw_only=True)
class LogVarianceFilters(Fitted):
    """Filters whose feature is the log variance of the window."""

    filters: np.ndarray
    kernels: np.ndarray

    def transform(self, X: Any) -> np.ndarray:
        """Return the features, (n_trials, n_components); 0 for a blank window."""
        assert self.window is not None
        logs, is_unfiltered = [], self.window.sos_ is None
        for signals, inside in self.signals(X, margin=self.kernels.shape[1] // 2):
            sources = convolve(self.filters @ signals, self.kernels, is_unfiltered)
            is_sound = signals.any(axis=(1, 2)).reshape(-1, 1)
            logs.append(np.where(is_sound, log_variance(sources[..., inside]), 0))
        return np.concatenate(logs)
