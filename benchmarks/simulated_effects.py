"""Simulated effects that are narrow in frequency, or short in time.

    python benchmarks/simulated_effects.py

The first is 2 Hz wide, under a louder rhythm from the same place. The second lasts one
second. Decoder is told neither the band nor the time, and CSP is told both. Each of six
simulated subjects trains on 100 trials and tests on 200. The width is that of the first
kernel, at half its power.
"""

import warnings

import numpy as np
import pandas as pd
from scipy.signal import butter, freqz, sosfiltfilt
from sklearn.metrics import roc_auc_score

from bci2dml import Decoder, simulate_motor_imagery
from bci2dml.baselines import make_baselines

CENTRES = (9, 11, 14, 17, 20, 23, 25, 28)  # Hz
STARTS = (0.2, 0.75, 1.3, 2.0, 2.5, 3.0)  # seconds
N_SUBJECTS = 6


def simulate(centre: float, subject: int) -> tuple[np.ndarray, np.ndarray]:
    """Return trials in which each hand's source also has a rhythm twice as loud."""
    epochs, truth = simulate_motor_imagery(
        n_trials=300,
        bands=[(centre - 1, centre + 1)],
        depth=0.5,
        subject=subject,
        random_state=subject,
        return_truth=True,
    )
    X, rng = epochs.get_data(), np.random.default_rng(subject)

    def band_pass(middle: float, signal: np.ndarray) -> np.ndarray:
        sos = butter(4, (middle - 1, middle + 1), "bandpass", fs=128, output="sos")
        return sosfiltfilt(sos, signal)

    for pattern in truth.patterns[:2]:
        peak = abs(pattern).argmax()
        loud = band_pass(22 if centre < 16 else 11, rng.normal(size=X[:, 0].shape))
        loud *= 2 * band_pass(centre, X[:, peak]).std() / loud.std()
        X = X + (pattern / pattern[peak])[:, None] * loud[:, None]
    return X, epochs.events[:, 2]


def compare(X: np.ndarray, y: np.ndarray, **told: float) -> tuple[dict, Decoder]:
    """Return each method's ROC-AUC, and the fitted Decoder."""
    axis = {"sfreq": 128, "cue": 1}
    decoder, row = Decoder(**axis), {}
    for name, method in {
        "CSP, told": make_baselines(**told, **axis)["CSP+LDA"],
        "CSP": make_baselines(tmin=0.5, tmax=3, **axis)["CSP+LDA"],
        "Decoder": decoder,
    }.items():
        scores = method.fit(X[:100], y[:100]).decision_function(X[100:])
        row[name] = 100 * roc_auc_score(y[100:], scores)
    return row, decoder


def narrow(centre: float, subject: int) -> dict[str, float]:
    """Return the scores, and the first kernel's peak and width."""
    told = {"l_freq": centre - 1, "h_freq": centre + 1, "tmin": 0.5, "tmax": 3.5}
    row, decoder = compare(*simulate(centre, subject), **told)
    frequencies, gain = freqz(decoder.kernels_[0], worN=1024, fs=128)
    power = abs(gain) ** 2
    return row | {
        "centre": centre,
        "peak, Hz": frequencies[power.argmax()],
        "width, Hz": np.ptp(frequencies[power >= power.max() / 2]),
    }


def short(start: float, subject: int) -> dict[str, float]:
    """Return the scores, and the time with the most weight."""
    epochs = simulate_motor_imagery(
        n_trials=300,
        bands=[(9, 13)],
        span=(start, start + 1),
        depth=0.6,
        subject=subject,
        random_state=subject,
    )
    told = {"l_freq": 9, "h_freq": 13, "tmin": start, "tmax": start + 1}
    row, decoder = compare(epochs.get_data(), epochs.events[:, 2], **told)
    times, weights = decoder.time_response()
    return row | {"start": start, "peak, s": times[weights == 1].mean()}


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The filter's edge ringing")
    for measure, name, places in (
        (narrow, "centre", CENTRES),
        (short, "start", STARTS),
    ):
        rows = pd.DataFrame(measure(p, s) for p in places for s in range(N_SUBJECTS))
        print(rows.groupby(name).mean().T.round(1).to_string(), end="\n\n")
