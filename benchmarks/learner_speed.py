"""Time RTDBML against scikit-learn's NCA and against the literal algorithm.

    python benchmarks/learner_speed.py FOLDER

FOLDER holds yaleb.npz, mnist2k2k.npz and coil20.npz, each with images ``X`` and
labels ``y``. Times are CPU seconds on one thread; errors are 1-NN on the other
half of a stratified split.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import learner_literal
import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier, NeighborhoodComponentsAnalysis
from threadpoolctl import threadpool_limits

from bci2dml import RTDBML

RANK = 15


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """Return the median CPU time of some runs."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return float(np.median(times))


def halves(path: Path, seed: int) -> list[NDArray]:
    """Split a set in two, with pixels from 0 to 1, the scale that NCA needs."""
    with np.load(path) as data:
        X, y = data["X"] / float(data["X"].max()), data["y"]
    return train_test_split(X, y, test_size=0.5, stratify=y, random_state=seed)


def against_nca(path: Path, n_splits: int) -> None:
    """Print both methods' mean fit time and error; NCA gets as many features."""
    models = {
        "RTDBML": RTDBML(rank=RANK),
        "NCA": NeighborhoodComponentsAnalysis(n_components=RANK**2, random_state=0),
    }
    results = np.empty((n_splits, len(models), 2))
    for seed in range(n_splits):
        train, test, y_train, y_test = halves(path, seed)
        for index, (name, model) in enumerate(models.items()):
            if name == "NCA":
                train, test = train.reshape(len(train), -1), test.reshape(len(test), -1)
            elapsed = seconds(partial(model.fit, train, y_train))
            knn = KNeighborsClassifier(1).fit(model.transform(train), y_train)
            error = 100 * (1 - knn.score(model.transform(test), y_test))
            results[seed, index] = elapsed, error
    (ours, our_error), (theirs, their_error) = results.mean(axis=0)
    print(
        f"{path.stem}: RTDBML {ours:.2f} s, {our_error:.2f}% error; "
        f"NCA {theirs:.1f} s, {their_error:.2f}% error; {theirs / ours:.0f}x faster"
    )


def against_literal(path: Path) -> None:
    """Print both versions' time for the same rounds on the same triplets."""
    X, _, y, _ = halves(path, seed=0)
    triplets = RTDBML(rank=RANK).fit(X, y).triplets_
    model = RTDBML(rank=RANK)
    ours = seconds(partial(model.fit, X, triplets=triplets), repeats=5)
    objectives = []

    def literal() -> None:
        *_, history = learner_literal.tdbml(
            X / model.scale_, triplets, T=model.n_iter_, rank=(RANK, RANK)
        )
        objectives.append(history[-1])

    theirs = seconds(literal, repeats=3)
    print(
        f"{path.stem}: RTDBML {ours:.3f} s, objective {model.objective_[-1]:.4f}; "
        f"literal {theirs:.2f} s, objective {objectives[-1]:.4f}; "
        f"{theirs / ours:.0f}x faster"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--splits", type=int, default=3, help="splits against NCA")
    args = parser.parse_args()
    with threadpool_limits(1):
        against_literal(args.folder / "coil20.npz")
        for name in ("yaleb", "mnist2k2k"):
            against_nca(args.folder / f"{name}.npz", args.splits)
