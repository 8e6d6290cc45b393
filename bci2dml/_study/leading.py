"""What a session gives the group: its leading component for each class."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.signal import freqz

from .._evaluation.trust import Checks
from .._fitting.model import Fitted
from .._meaning.temporal import component_spectra, fir_kernels
from .._signal.window_settings import finite_band

WAVEFORM = "waveform"
_N_GAINS = 89


class Leading(NamedTuple):
    """One component of one session; its maps come from held-out trials."""

    name: np.ndarray  # its class, or WAVEFORM
    ch_names: np.ndarray
    positions: np.ndarray
    pattern: np.ndarray
    prior_pattern: np.ndarray  # what no labels give; zeros without a prior
    class_names: np.ndarray
    code: np.ndarray  # the class that stands out
    d: np.ndarray  # Cohen's, of the feature that decodes
    reference: np.ndarray
    frequencies: np.ndarray  # a single NaN for a waveform
    times: np.ndarray
    means: np.ndarray  # (n_classes, n_frequencies, n_times)
    difference: np.ndarray
    frequency_weights: np.ndarray
    time_weights: np.ndarray
    gain_frequencies: np.ndarray
    gain: np.ndarray


def find_leading(checks: Checks) -> Iterator[Leading]:
    """Yield the first component of each class, whatever its effect."""
    check, evidence = checks.components, checks.evidence
    if check is None or evidence is None or np.isnan(check.effects).all():
        return
    model, window = evidence.model, evidence.model.window
    assert window is not None
    priors = check.prior_patterns
    hertz = np.linspace(*finite_band(window), _N_GAINS)
    firsts = np.flatnonzero(evidence.roles.ranks == 0)
    for index in firsts if model.kind.measures_power else firsts[:1]:
        row, pattern = check.details[index], check.components.patterns[index]
        parts = {
            "name": WAVEFORM if row.frequencies is None else row.class_names[row.code],
            "ch_names": window.ch_names_,
            "positions": window.positions_,
            "pattern": pattern,
            "d": check.effects[index],
            "prior_pattern": 0 * pattern if priors is None else priors[index],
            "frequencies": [np.nan] if row.frequencies is None else row.frequencies,
            "gain_frequencies": hertz,
            "gain": _gain(model, index, hertz),
        }
        yield Leading(
            *(np.array((vars(row) | parts)[name]) for name in Leading._fields)
        )


def _gain(model: Fitted, index: int, frequencies: np.ndarray) -> np.ndarray:
    """Return a component's gain at frequencies in Hz, with a peak of 1."""
    rate = model.sfreq
    assert rate is not None
    if model.kind.is_linear:
        places, (weights,) = component_spectra(model.matrix, model.metric, 1)
        return np.sqrt(np.interp(frequencies, places * rate, weights))
    kernel = fir_kernels(model.matrix, model.metric)[index]
    gain = abs(freqz(kernel, worN=frequencies, fs=rate)[1])
    gain[frequencies > rate / 2] = 0
    return gain / gain.max()


def save_leading(components: list[Leading], path: Path) -> None:
    """Write a subject's components of all sessions."""
    arrays = {
        f"{name}_{number}": values
        for number, component in enumerate(components)
        for name, values in component._asdict().items()
    }
    np.savez(path, **arrays)


def read_leading(path: Path) -> list[Leading]:
    """Read what :func:`save_leading` wrote."""
    with np.load(path) as saved:
        return [
            Leading(*(saved[f"{name}_{number}"] for name in Leading._fields))
            for number in range(len(saved.files) // len(Leading._fields))
        ]
