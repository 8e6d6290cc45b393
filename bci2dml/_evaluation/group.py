"""Tests with the subject as the unit, for ``study`` and ``benchmark``."""

from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from .chance import LEVEL
from .protocols import SUBJECTS

_MIN_RANGE = 1e-9  # values that differ by less are equal but for rounding


class Estimate(NamedTuple):
    """The subjects' mean, its 95% interval, and a two-sided p against 0."""

    mean: float
    low: float
    high: float
    p: float


def holm(p_values: Any) -> np.ndarray:
    """Correct p-values for their number; NaN is no test."""
    p = np.array(p_values, float)
    order = np.argsort(p)[: np.isfinite(p).sum()]
    p[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1))
    return p.clip(max=1)


def standardize_mean(values: Any) -> float:
    """Return the mean of ``values`` over their standard deviation; NaN if equal."""
    values = np.asarray(values, float)
    return values.mean() / values.std(ddof=1) if np.ptp(values) > _MIN_RANGE else np.nan


def t_test(values: Any, evaluation: str, shared: float = 0.0) -> Estimate:
    """Test one value of each subject, from an evaluation, against 0.

    ``shared`` is a variance of the mean that the spread of the subjects does not show.
    Equal values have no t statistic, and get the exact sign test and no interval.
    """
    values = np.asarray(values, float)
    n, mean = len(values), float(values.mean())
    if n < 2:
        return Estimate(mean, np.nan, np.nan, np.nan)
    if np.ptp(values) <= _MIN_RANGE:
        return Estimate(
            mean, np.nan, np.nan, 2.0 ** (1 - n) if abs(mean) > _MIN_RANGE else 1.0
        )
    spread = values.std(ddof=1)
    # Subjects who train each other's models are not independent (Nadeau and Bengio).
    share = 1 / n + 1 / (n - 1) if evaluation == SUBJECTS else 1 / n
    error = np.sqrt(spread**2 * share + shared)
    reach = stats.t.isf(LEVEL / 2, n - 1) * error
    p = 2 * stats.t.sf(abs(mean) / error, n - 1)
    return Estimate(mean, mean - reach, mean + reach, p)
