"""From held-out scores to probabilities: a softmax, fitted by maximum a posteriori."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import chdtrc

from .._learner.base import check_positive
from .._signal.channels import list_names
from .._signal.labels import Classes
from .model import Fitted
from .readout import SLOPE_PER_CLASS

# The log slope is normal before any trial is seen, with this standard deviation.
_LOG_SLOPE_SD = 1.0
# Cues are mostly drawn with equal odds, and 16 against 14 is no evidence of more. So
# the classes count as equally common unless a chi-squared test gives a p below this.
_UNEQUAL_COUNTS = 0.1
# In another session all log-odds shift, by about this many of their standard
# deviations. Held-out trials of the training session do not show that.
_DRIFT = 0.45


def fit_softmax(
    scores: np.ndarray, codes: np.ndarray, counts: np.ndarray
) -> tuple[float, np.ndarray, float]:
    """Return the slope and the offsets that make held-out scores good log-odds.

    The third value is the factor on those log-odds that allows for drift.
    ``scores`` is (n_held_out, n_classes) and may be empty. ``counts`` is the size of
    each class in the whole training set.
    """
    n_classes, frequencies = len(counts), log_frequencies(counts)
    offset_sd = 1.0 if frequencies.any() else 0.0

    # Each parameter is a z-score: its distance from what is expected, in its own SD.
    def unpack(z: np.ndarray) -> tuple[float, np.ndarray]:
        slope = SLOPE_PER_CLASS * n_classes * np.exp(_LOG_SLOPE_SD * z[0])
        return float(slope), frequencies + offset_sd * z[1:]

    start = np.zeros(1 + n_classes)
    if not len(scores):
        return *unpack(start), 1.0
    if offset_sd:
        scores = scores - scores.mean(axis=0)
    truth = np.eye(n_classes)[codes]

    def cost(z: np.ndarray) -> tuple[float, np.ndarray]:
        slope, offsets = unpack(z)
        logs = slope * scores + offsets
        logs -= np.logaddexp.reduce(logs, axis=1, keepdims=True)
        errors = np.exp(logs) - truth
        gradient = np.r_[
            _LOG_SLOPE_SD * slope * (errors * scores).sum(),
            offset_sd * errors.sum(axis=0),
        ]
        return z @ z / 2 - (truth * logs).sum(), z + gradient

    options = {"gtol": 1e-8, "ftol": 1e-14}
    result = minimize(cost, start, jac=True, method="L-BFGS-B", options=options)
    slope, offsets = unpack(result.x)
    # The mean of a sigmoid over a normal shift of its argument (MacKay, 1992).
    log_odds_variance = 2 * slope**2 * scores.var(axis=0).sum() / (n_classes - 1)
    return slope, offsets, (1 + np.pi / 8 * _DRIFT**2 * log_odds_variance) ** -0.5


def log_frequencies(counts: np.ndarray) -> np.ndarray:
    """Return the log of each class's share; zeros if they may be equally common."""
    chi_squared = len(counts) * counts.var() / counts.mean()
    if chdtrc(len(counts) - 1, chi_squared) > _UNEQUAL_COUNTS:
        return np.zeros(len(counts))
    return np.log(counts / counts.sum())


def weigh_classes(model: Fitted, class_weight: Any, usual: np.ndarray) -> Fitted:
    """Shift the log-odds, as if each class were ``class_weight`` times as common.

    ``usual`` is the part of the offsets that says how common each class is.
    """
    if class_weight is None:
        return model
    if isinstance(class_weight, str) and class_weight == "balanced":
        shifts = -usual * model.readout.shrinkage
    else:
        shifts = _log_weights(class_weight, model.classes)
    readout = replace(model.readout, offsets=model.readout.offsets + shifts)
    return replace(model, readout=readout)


def _log_weights(class_weight: Any, classes: Classes) -> np.ndarray:
    refusal = (
        'class_weight must be "balanced", or a dict from classes '
        f"({list_names(classes.names)}) to weights; got {class_weight!r}."
    )
    if not isinstance(class_weight, Mapping):
        raise ValueError(refusal)
    known, logs = classes.labels.tolist(), np.zeros(len(classes.names))
    for key, weight in class_weight.items():
        if (index := known.index(key) if key in known else classes.find(str(key))) < 0:
            raise ValueError(refusal)
        logs[index] = np.log(check_positive("A class's weight", weight))
    return logs
