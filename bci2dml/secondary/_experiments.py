"""The papers' experiments: the tasks of each, and how its results are drawn."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.base import BaseEstimator
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from .._learner.estimators import RTDBML, TDBML
from .._runner.experiment import run_tasks
from .._runner.tables import write_csv
from .._runner.tasks import Failure, Task
from . import _measure
from ._figures import Panels, save_figure
from ._gmml import GMML, LRGMML, N_NEIGHBORS
from ._grassmann import COSTS
from ._images import read_labelled
from ._methods import (
    METHODS,
    PUBLISHED_ERRORS,
    TDBML_ROUNDS,
    make_method,
    nearest_neighbour,
)

Dataset = tuple[np.ndarray, np.ndarray]
Sets = Mapping[str, Dataset]


@dataclass(frozen=True)
class Experiment:
    """Tasks whose rows are averaged over splits and drawn by ``layout``."""

    tasks: list[Task]
    layout: Panels

    def run(
        self, name: str, *, out: Path, jobs: int = 1, scheduler: str | None = None
    ) -> tuple[pd.DataFrame, list[Failure]]:
        """Write NAME.csv, NAME-summary.csv and NAME.png; return the summary too."""
        outcome = run_tasks(
            self.tasks, out=out, jobs=jobs, scheduler=scheduler, description=name
        )
        table, summary_file, figure = (
            out / f"{name}{ending}" for ending in (".csv", "-summary.csv", ".png")
        )
        if outcome.table.empty:
            return outcome.table, outcome.failures
        summary = self.layout.summarise(outcome.table)
        write_csv(outcome.table, table)
        write_csv(summary, summary_file)
        save_figure(summary, self.layout, figure)
        return summary, outcome.failures


def errors(sets: Sets, *, methods: Sequence[str], splits: int) -> Experiment:
    """Table 3: every method on half of each set, beside the published error."""
    tasks = []
    for (name, (X, y)), method in product(sets.items(), methods):
        published = dict(zip(METHODS, PUBLISHED_ERRORS[name], strict=True))[method]
        model = make_method(method, (len(y) // 2, *X.shape[1:]), y.max() + 1)
        label = {"dataset": name, "method": METHODS[method], "published": published}
        tasks += _splits(model, (X, y), splits, label)
    return Experiment(tasks, Panels(x=None))


def ratios(sets: Sets, *, methods: Sequence[str], splits: int) -> Experiment:
    """Figure 2: 10% to 50% of each set to train on; for IMM, 2 to 5 images of 6."""
    tasks = []
    for (name, (X, y)), method in product(sets.items(), methods):
        shares = np.arange(2, 6) / 6 if name == "IMM" else np.arange(1, 6) / 10
        for share in shares:
            n_train = round(share * len(y))
            # A tenth of ORL is one image a person, which makes no triplet.
            if n_train >= 2 * len(np.unique(y)):
                model = make_method(method, (n_train, *X.shape[1:]), y.max() + 1)
                label = {
                    "dataset": name,
                    "method": METHODS[method],
                    "training_percent": round(100 * share),
                }
                tasks += _splits(model, (X, y), splits, label, n_train)
    return Experiment(tasks, Panels(x="training_percent"))


def timing(*, sizes: Sequence[int], samples: Sequence[int], splits: int) -> Experiment:
    """Figure 3: the time of a fit against the side of simulated matrices."""
    tasks = [
        Task(
            label={
                "dataset": f"{n} simulated matrices",
                "method": METHODS[method],
                "size": size,
                "split": split,
            },
            function=_measure.fit_time,
            arguments={"method": method, "n_samples": n, "size": size, "split": split},
        )
        for n, method, size, split in product(
            samples, _measure.TIMED, sizes, range(splits)
        )
    ]
    return Experiment(tasks, Panels(x="size", values=("cpu_seconds",), log="y"))


def convergence(sets: Sets, *, rounds: Sequence[int], splits: int) -> Experiment:
    """Figure 4: the objective and the error after each of several numbers of rounds."""
    # Fits are deterministic, so each retraces the shorter ones.
    metrics = {"TDBML": TDBML(tol=0), "rTDBML": RTDBML(rank=15, tol=0)}
    tasks = _sweep(sets, metrics, "max_iter", rounds, splits)
    values = ("objective", "error")
    return Experiment(tasks, Panels(x="max_iter", values=values, log="x"))


def regularization(sets: Sets, *, weights: Sequence[float], splits: int) -> Experiment:
    """Table 4: TDBML's error against λ."""
    metrics = {"TDBML": TDBML(max_iter=TDBML_ROUNDS)}
    tasks = _sweep(sets, metrics, "regularization", weights, splits)
    return Experiment(tasks, Panels(x="regularization", log="x"))


def rank(sets: Sets, *, ranks: Sequence[int], splits: int) -> Experiment:
    """Figure 5: rTDBML's error against its rank."""
    tasks = _sweep(sets, {"rTDBML": RTDBML()}, "rank", ranks, splits)
    return Experiment(tasks, Panels(x="rank"))


def bounds(sets: Sets, *, splits: int) -> Experiment:
    """Theorem 2 and a Monte Carlo estimate, on a sixteenth to half of each set."""
    tasks = [
        Task(
            label={"dataset": name, "n_train": n_train, "split": split},
            function=_measure.complexity,
            arguments={"X": X, "y": y, "n_train": n_train, "split": split},
        )
        for name, (X, y) in sets.items()
        for n_train in (len(y) // part for part in (16, 8, 4, 2))
        if n_train >= 2 * len(np.unique(y))
        for split in range(splits)
    ]
    layout = Panels(x="n_train", line="quantity", values=("relative_value",), log="xy")
    return Experiment(tasks, layout)


def gmml(sets: Sets, *, ranks: Sequence[int] | None, splits: int) -> Experiment:
    """LR-GMML's Figure 1: 5-NN error against the rank, for each cost and for GMML."""
    tasks = []
    for name, (X, y) in sets.items():
        d = X.shape[1]
        grid = ranks or np.geomspace(1, min(d, 50), 6).round()
        # GMML has no rank to set; it is drawn as a level line.
        metrics: list[tuple[str, int, GMML]] = [("GMML", d, GMML())]
        for cost, size in product(COSTS, sorted({min(int(r), d) for r in grid})):
            metric = LRGMML(rank=size).set_params(cost=cost)
            # The paper's two costs are run as it writes them.
            if cost != "separation":
                metric.set_params(shrinkage=0, standardize=False)
            metrics.append((f"LR-GMML, {cost}", size, metric))
        for method, size, learner in metrics:
            model = make_pipeline(learner, KNeighborsClassifier(N_NEIGHBORS))
            label = {"dataset": name, "method": method, "rank": size}
            tasks += _splits(model, (X, y), splits, label)
    return Experiment(tasks, Panels(x="rank", level="GMML"))


def load_vectors(path: Path | None) -> dict[str, Dataset]:
    """Read a ``.npz`` file or a folder of them; None gives iris and wine."""
    if path is None:
        loaders = {"iris": datasets.load_iris, "wine": datasets.load_wine}
        return {name: load(return_X_y=True) for name, load in loaders.items()}
    path = path.expanduser()
    files = [path] if path.is_file() else sorted(path.glob("[!.]*.[nN][pP][zZ]"))
    if not files:
        raise FileNotFoundError(
            f"{path} holds no .npz file. Save each set by numpy.savez(file, X=X, y=y)."
        )
    return {file.stem: read_labelled(file) for file in files}


def _sweep(
    sets: Sets,
    metrics: Mapping[str, TDBML],
    parameter: str,
    values: Iterable[float],
    splits: int,
) -> list[Task]:
    tasks = []
    for name, method, value in product(sets, metrics, sorted(set(values))):
        settings = metrics[method].get_params() | {parameter: value}
        model = nearest_neighbour(metric=type(metrics[method])(**settings))
        label = {"dataset": name, "method": method, parameter: value}
        tasks += _splits(model, sets[name], splits, label)
    return tasks


def _splits(
    model: BaseEstimator,
    data: Dataset,
    splits: int,
    label: Mapping[str, Any],
    n_train: int | None = None,
) -> list[Task]:
    X, y = data
    arguments = {"model": model, "X": X, "y": y, "n_train": n_train or len(y) // 2}
    return [
        Task(
            label={**label, "split": split},
            function=_measure.held_out_error,
            arguments={**arguments, "split": split},
        )
        for split in range(splits)
    ]
