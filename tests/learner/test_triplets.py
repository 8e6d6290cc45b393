import tracemalloc

import numpy as np
import pytest

from bci2dml import RTDBML, TDBML
from bci2dml._learner.triplets import mine_triplets


def brute_force(X, y, n_neighbors, n_impostors):
    found = set()
    for i, x in enumerate(X):
        order = np.argsort(((X - x) ** 2).sum(axis=(1, 2)))[1:]
        found |= {
            (i, target, impostor)
            for target in order[y[order] == y[i]][:n_neighbors]
            for impostor in order[y[order] != y[i]][:n_impostors]
        }
    return found


@pytest.mark.parametrize(
    "sizes", [(150, 150), (1, 2, 3, 9), (6, 1)], ids=["blocks", "small", "one-impostor"]
)
def test_mining_finds_the_nearest_that_exist(sizes):
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = np.random.default_rng(0).normal(size=(len(y), 3, 2))
    triplets = mine_triplets(X, y, 3, 4)
    assert sorted(map(tuple, triplets)) == sorted(brute_force(X, y, 3, 4))


def test_mining_holds_no_square_matrix():
    n = 6000
    X = np.random.default_rng(0).normal(size=(n, 2))
    tracemalloc.start()
    mine_triplets(X, np.arange(n) % 2, 1, 1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < n * n * X.itemsize / 5


def test_given_triplets_stand_in_for_labels(make_classes):
    X, y = make_classes()
    mined = RTDBML(rank=2).fit(X, y)
    given = RTDBML(rank=2).fit(X, triplets=mined.triplets_.tolist())
    np.testing.assert_array_equal(given.transform(X), mined.transform(X))


def test_remining_adds_the_learned_metrics_triplets(make_classes):
    X, y = make_classes()
    first = RTDBML(rank=2).fit(X, y)
    second = RTDBML(rank=2, n_remine=1).fit(X, y)
    fresh = brute_force(first.transform(X)[:, :, None], y, 3, 3)
    old = set(map(tuple, first.triplets_))
    assert fresh - old
    assert set(map(tuple, second.triplets_)) == old | fresh


@pytest.mark.parametrize(
    ("triplets", "message"),
    [
        ([], "shape"),
        ([[0, 1]], "shape"),
        ([[0.0, 1.0, 2.0]], "integer indices"),
        ([[0, 1, 2], [0, 1, 36]], r"triplets\[1\].*0 to 35"),
        ([[-1, 1, 2]], "0 to 35"),
        ([[4, 1, 4]], "three different"),
    ],
)
def test_bad_triplets_are_named(make_classes, triplets, message):
    with pytest.raises(ValueError, match=message):
        TDBML().fit(make_classes()[0], triplets=triplets)
