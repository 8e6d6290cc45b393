"""Time and memory of Decoder.fit at large sizes, as ratios to a usual session.

Run: python benchmarks/limits.py
"""

import time
import tracemalloc

import numpy as np
from threadpoolctl import threadpool_limits

from bci2dml import Decoder

SECONDS = 2
# Trials, channels and Hz. The first is the usual size; each other enlarges one.
SIZES = [
    (200, 22, 250),
    (2_000, 22, 250),
    (10_000, 22, 250),
    (200, 256, 250),
    (200, 22, 2_000),
]


def measure(n_trials: int, n_channels: int, sfreq: int) -> tuple[float, float]:
    """Return a fit's processor seconds, and its peak MiB beyond the input."""
    shape = (n_trials, n_channels, SECONDS * sfreq)
    trials = np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
    labels = np.arange(n_trials) % 2
    trials[labels == 1, 0] *= 1.1
    decoder = Decoder(tmin=0.5, tmax=1.5, cue=0, sfreq=sfreq)
    start = time.process_time()
    decoder.fit(trials, labels)
    seconds = time.process_time() - start
    # Tracing slows a fit down, so memory gets a fit of its own.
    tracemalloc.start()
    decoder.fit(trials, labels)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return seconds, peak / 2**20


def main() -> None:
    """Print a row for each size."""
    measure(20, 4, 100)  # loads the libraries
    print("trials channels     Hz  seconds  ratio      MiB  ratio")
    usual = None
    for size in SIZES:
        seconds, memory = measure(*size)
        usual = usual or (seconds, memory)
        print(
            "{:6} {:8} {:6}".format(*size),
            f"{seconds:8.2f} {seconds / usual[0]:6.1f}",
            f"{memory:8.0f} {memory / usual[1]:6.1f}",
            flush=True,
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
