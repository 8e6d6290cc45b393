"""Time Decoder and paper_pipeline against CSP+LDA, with band-pass and checks.

    python benchmarks/decoder_speed.py

Trials are simulated noise from mixed sources, 5 s long, of which Decoder and its
baseline read the 4 s after the cue, and paper_pipeline and its baseline 1 to 2 s.
Times are CPU seconds on one thread.
"""

import tracemalloc
import warnings
from functools import partial
from typing import Any

import mne
import numpy as np
from learner_speed import seconds
from threadpoolctl import threadpool_limits

from bci2dml import Decoder, motor_prior, paper_pipeline
from bci2dml.baselines import make_baselines

# Trials, channels and the sampling rate in Hz.
SIZES = [(144, 22, 250), (224, 118, 100)]


def measure(n_trials: int, n_channels: int, sfreq: int) -> None:
    """Print both methods' time to fit and to predict, and Decoder's memory."""
    rng = np.random.default_rng(0)
    y = np.arange(n_trials) % 2
    sources = rng.normal(size=(n_trials, n_channels, 5 * sfreq))
    sources[y == 1, 0] *= 0.7
    X = rng.normal(size=(n_channels, n_channels)) @ sources
    settings: dict[str, Any] = {"cue": 1, "sfreq": sfreq}
    peers = make_baselines(tmin=0, tmax=4, **settings)
    tiles = Decoder(matrix="power", **settings)
    for title, methods in {
        "paper_pipeline, CSP+LDA": (
            paper_pipeline(**settings),
            make_baselines(**settings)["CSP+LDA"],
        ),
        "Decoder, CSP+LDA": (Decoder(**settings), peers["CSP+LDA"]),
        "tiles, TS+LR": (tiles, peers["TS+LR"]),
    }.items():
        print(f"{n_trials} x {n_channels} x {sfreq}: {title}, ratio")
        show("fit, ms", [partial(method.fit, X, y) for method in methods], 5)
        show("one trial, ms", [partial(m.predict_proba, X[:1]) for m in methods], 200)
        tracemalloc.start()
        methods[0].fit(X, y)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        print(f"  {'fit, peak MiB':<16}{peak / 2**20:9.0f}", flush=True)


def measure_prior() -> None:
    """Print the time to fit a short calibration with the motor prior, and without."""
    names = mne.channels.make_standard_montage("biosemi64").ch_names
    rng = np.random.default_rng(0)
    X = rng.normal(size=(64, 64)) @ rng.normal(size=(30, 64, 640))
    epochs = mne.EpochsArray(X, mne.create_info(names, 160, "eeg"), verbose="error")
    y = np.resize(["left", "right"], 30)
    print("30 x 64 x 160: with the motor prior, without, ratio")
    for matrix in ("power", "signal"):
        decoders = [Decoder(matrix=matrix, prior=p) for p in (motor_prior(), None)]
        show(f"fit {matrix}, ms", [partial(d.fit, epochs, y) for d in decoders], 5)


def show(name: str, calls: list[Any], repeats: int) -> None:
    """Print the time of two calls, and their ratio."""
    # In turns, so that a busy moment slows both.
    ours, peer = np.median([list(map(seconds, calls)) for _ in range(repeats)], axis=0)
    print(f"  {name:<16}{1e3 * ours:9.1f}{1e3 * peer:9.1f}{ours / peer:7.2f}")


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The filter's edge ringing")
    with threadpool_limits(1):
        measure_prior()
        for size in SIZES:
            measure(*size)
