"""Measure how RTDBML's time and memory grow, on simulated data and on IMM.

    python benchmarks/learner_scaling.py [--imm FOLDER]

FOLDER holds the IMM face database's JPEG files. Times are CPU seconds on one
thread. Each large fit runs in a fresh process, whose peak resident size counts
the interpreter and the data too.
"""

import argparse
import resource
import sys
import time
import tracemalloc
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from learner_speed import RANK, seconds
from numpy.typing import NDArray
from PIL import Image
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits

from bci2dml import RTDBML, TDBML
from bci2dml._learner.triplets import mine_triplets


def simulate(n: int, shape: tuple[int, int], n_classes: int) -> tuple[NDArray, NDArray]:
    """Simulate classes whose rank-one means are buried in white noise."""
    rng = np.random.default_rng(0)
    rows, columns = (rng.normal(size=(n_classes, size)) for size in shape)
    y = np.arange(n) % n_classes
    X = rng.normal(size=(n, *shape))
    X += 0.1 * rows[y, :, None] * columns[y, None, :]
    return X, y


def cost(work: Callable[[], object]) -> NDArray:
    """Return the seconds that some work takes, and the MiB that it allocates."""
    elapsed = seconds(work, repeats=3)
    tracemalloc.start()
    work()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return np.array([elapsed, peak / 2**20])


def growth() -> None:
    """Print the cost of 10,000 samples of 32 × 32 against that of 1,000."""
    costs: dict[str, list[NDArray]] = {"fit": [], "neighbour search": []}
    for n in (1_000, 10_000):
        X, y = simulate(n, (32, 32), n_classes=10)
        search = partial(mine_triplets, X.astype(np.float32), y, 3, 3)
        fit = partial(RTDBML(rank=RANK).fit, X, triplets=search())
        costs["fit"].append(cost(fit))
        costs["neighbour search"].append(cost(search))
    for name, (small, large) in costs.items():
        print(
            f"{name}, 1,000 to 10,000 samples: {small[0]:.2f} to {large[0]:.2f} s "
            f"({large[0] / small[0]:.1f}x), {small[1]:.0f} to {large[1]:.0f} MiB "
            f"({large[1] / small[1]:.1f}x)"
        )


def measured_fit(model: TDBML, X: NDArray, y: NDArray) -> str:
    """Fit, and describe the time and this process's peak memory so far."""
    start = time.process_time()
    with threadpool_limits(1):
        model.fit(X, y)
    elapsed = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    return (
        f"{model} on {X.shape}: {elapsed:.1f} s, peak {peak / 2**20:.0f} MiB, "
        f"{peak / (8 * X.size):.1f}x the data in double precision"
    )


def eeg_sized() -> str:
    """Fit simulated trials the size of BCI Competition III-IVa's."""
    return measured_fit(RTDBML(rank=RANK), *simulate(224, (118, 218), n_classes=2))


def imm(folder: Path) -> str:
    """Fit half of IMM at full size, and score the other half."""
    paths = sorted(folder.glob("*.jpg"))
    X = np.stack([Image.open(path).convert("L") for path in paths])
    y = [path.name.split("-")[0] for path in paths]
    train, test, y_train, y_test = train_test_split(
        X, y, test_size=0.5, stratify=y, random_state=0
    )
    model = RTDBML(rank=RANK)
    report = measured_fit(model, train, y_train)
    knn = KNeighborsClassifier(1).fit(model.transform(train), y_train)
    return f"{report}; 1-NN error {1 - knn.score(model.transform(test), y_test):.1%}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--imm", type=Path, metavar="FOLDER")
    args = parser.parse_args()
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        print(pool.submit(eeg_sized).result())
        if args.imm:
            print(pool.submit(imm, args.imm).result())
    with threadpool_limits(1):
        growth()
