"""LR-GMML against GMML on seven UCI sets, and LR-GMML's memory on wide data.

Usage: python benchmarks/gmml.py FOLDER, where FOLDER holds NAME.npz with X and y for
each name in RANKS.
"""

import argparse
import resource
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedShuffleSplit, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from bci2dml.secondary import GMML, LRGMML

RANKS = {
    "iris": 2,
    "wine": 5,
    "breast_cancer_wisconsin": 4,
    "australian": 5,
    "ionosphere": 8,
    "soybean": 13,
    "isolet1": 45,
}


def errors(file: Path, rank: int) -> dict[str, float]:
    """Return each learner's 5-NN error in %, over five 50/50 splits."""
    with np.load(file) as arrays:
        X, y = arrays["X"], arrays["y"]
    learners = {"GMML": GMML(), "separation": LRGMML(rank=rank)}
    for cost in ("riemannian", "trace"):
        learners[cost] = LRGMML(rank=rank, cost=cost, shrinkage=0, standardize=False)
    splits = StratifiedShuffleSplit(5, test_size=0.5, random_state=0)
    row = {}
    for name, learner in learners.items():
        model = make_pipeline(learner, KNeighborsClassifier(5))
        scores = cross_val_score(model, X, y, cv=splits, error_score="raise")
        row[name] = 100 * (1 - scores.mean())
    return row


def wide_fit(n_samples: int = 1000, n_features: int = 20_000) -> None:
    """Print the time and the process's peak memory for a fit on simulated data."""
    random = np.random.default_rng(0)
    y = np.arange(n_samples) % 10
    X = random.normal(size=(n_samples, n_features))
    X += random.normal(size=(10, n_features))[y] / 10
    start = time.process_time()
    LRGMML(rank=10).fit(X, y)
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # KiB on Linux
    square = 8 * n_features**2 / 2**30
    print(
        f"{n_samples} × {n_features}: {seconds:.0f} s, peak {peak:.2f} GiB, "
        f"{peak / square:.2f} of one d × d matrix"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    wide_fit()
    table = pd.DataFrame(
        {name: errors(folder / f"{name}.npz", rank) for name, rank in RANKS.items()}
    )
    print(table.assign(mean=table.mean(axis=1)).T.round(1).to_string())
