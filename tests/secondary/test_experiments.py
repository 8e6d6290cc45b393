import argparse
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier

from bci2dml._cli import secondary
from bci2dml.secondary import _experiments, _measure
from bci2dml.secondary._figures import Panels, draw
from bci2dml.secondary._images import IMAGE_SETS
from bci2dml.secondary._methods import METHODS, make_method

pytestmark = pytest.mark.filterwarnings("ignore:.*cannot be compared with published")

y = np.arange(48) % 3
X = np.random.default_rng(0).normal(size=(48, 16, 16))
X[np.arange(48), y] += 1.5


@pytest.fixture
def run(tmp_path):
    np.savez(tmp_path / "usps.npz", X=X, y=y)

    def run(line):
        parser = argparse.ArgumentParser()
        secondary.add_parsers(parser.add_subparsers())
        name, *words = line.split()
        data = ["--data", str(tmp_path), "--sets", "USPS"]
        data = [] if name in ("timing", "gmml") else data
        args = parser.parse_args(
            ["secondary", name, "--splits", "1", "--out", str(tmp_path), *data, *words]
        )
        return args.run(args)

    return run


def test_the_command_knows_every_set_and_method():
    assert tuple(IMAGE_SETS) == secondary.SETS
    assert tuple(METHODS) == secondary.METHODS


@pytest.mark.parametrize(
    ("line", "column", "values"),
    [
        ("ratios --methods euclidean", "training_percent", [20, 30, 40, 50]),
        ("timing --sizes 2 3 2 --samples 10", "size", [2, 3] * 5),
        ("convergence --rounds 2 1", "rounds", [1, 2, 1, 2]),
        ("regularization --weights 0.01 1", "regularization", [0.01, 1]),
        ("rank --ranks 1 3", "rank", [1, 3]),
        ("bounds", "n_train", [6] * 4 + [12] * 4 + [24] * 4),
        ("gmml --ranks 20", "rank", [4] * 4 + [13] * 4),
    ],
)
def test_each_experiment_writes_a_table_and_a_figure(
    line, column, values, run, tmp_path
):
    assert run(line) == 0
    name = line.split()[0]
    assert pd.read_csv(tmp_path / f"{name}.csv")[column].tolist() == values
    with Image.open(tmp_path / f"{name}.png") as figure:
        assert np.asarray(figure).std() > 10


def test_errors_runs_all_but_the_nets_without_torch(run, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert run("errors") == 0
    assert "Leaving out the deep nets" in capsys.readouterr().err
    table = pd.read_csv(tmp_path / "errors-summary.csv", index_col="method")
    assert list(table.index) == [m for m in METHODS.values() if m != "Deep net"]
    assert table["error"].max() < 30
    assert "RTDBML(" in pd.read_csv(tmp_path / "errors.csv")["settings"].iloc[-1]
    assert table.loc["rTDBML", "published"] == 3.13
    with pytest.raises(ImportError, match=r"bci2dml\[deep\]"):
        run("errors --methods deep")


def test_more_splits_reuse_the_finished_ones(run, tmp_path):
    run("errors --methods euclidean")
    first = pd.read_csv(tmp_path / "errors.csv")
    run("errors --methods euclidean --splits 2")
    second = pd.read_csv(tmp_path / "errors.csv")
    assert second["split"].tolist() == [0, 1]
    assert second["cpu_seconds"][0] == first["cpu_seconds"][0]


def test_error_is_measured_on_held_out_samples():
    noise = np.random.default_rng(1).normal(size=(48, 5))
    (row,) = _measure.held_out_error(
        model=KNeighborsClassifier(1), X=noise, y=y, n_train=24, split=0
    )
    assert row["error"] > 40


def test_a_failed_set_keeps_the_others(run, tmp_path, capsys):
    folder = tmp_path / "vectors"
    folder.mkdir()
    np.savez(folder / "=good $_$.npz", X=X[:, :2, 0], y=y)
    np.savez(folder / "flat.npz", X=np.ones((48, 2)), y=y)
    assert run(f"gmml --ranks 2 --data {folder}") == 1
    assert "dataset flat" in capsys.readouterr().err
    assert set(pd.read_csv(tmp_path / "gmml.csv")["dataset"]) == {"'=good $_$"}
    with pytest.raises(FileNotFoundError, match=r"no \.npz"):
        _experiments.load_vectors(folder / "typo")


@pytest.mark.parametrize("line", ["rank --ranks 0", "regularization --weights nan"])
def test_bad_numbers_stop_before_any_work(line, run, capsys):
    with pytest.raises(SystemExit):
        run(line)
    assert "number above 0" in capsys.readouterr().err


def test_figure_shows_the_means_over_splits():
    table = pd.DataFrame(
        {"rank": [1, 1, 2, 2], "split": [0, 1, 0, 1], "error": [10, 20, 3, 5]}
    ).assign(dataset="a", method="b")
    layout = Panels(x="rank")
    (axes,) = draw(layout.summarise(table), layout).axes
    assert axes.lines[0].get_xydata().tolist() == [[1, 15], [2, 4]]


def test_rtdbml_is_tuned_only_where_folds_have_enough_images():
    assert isinstance(make_method("rtdbml", (15, 16, 16), 3), GridSearchCV)
    assert not isinstance(make_method("rtdbml", (14, 16, 16), 3), GridSearchCV)
