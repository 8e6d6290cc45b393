import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest


@pytest.fixture(scope="session")
def literal():
    """The paper's equations as written, which the speed benchmark also times."""
    path = Path(__file__).parents[2] / "benchmarks" / "learner_literal.py"
    return SimpleNamespace(**runpy.run_path(str(path)))


@pytest.fixture(scope="session")
def make_classes():
    """Make noisy matrices whose class means differ by about ``separation``."""

    def make(seed=0, *, n=36, shape=(5, 4), n_classes=3, separation=0.5):
        rng = np.random.default_rng(seed)
        y = np.arange(n) % n_classes
        means = separation * rng.normal(size=(n_classes, *shape))
        return means[y] + rng.normal(size=(n, *shape)), y

    return make
