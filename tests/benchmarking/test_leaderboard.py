"""MOABB as its users write it, and the peer that leads its table."""

import numpy as np
import pandas as pd
import pytest
import yaml
from moabb.datasets import PhysionetMI
from moabb.evaluations import WithinSessionEvaluation
from moabb.paradigms import LeftRightImagery
from moabb.pipelines.features import AugmentedDataset
from moabb.pipelines.utils import create_pipeline_from_config
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from bci2dml import BandpassWindow, Decoder, motor_prior, simulate_motor_imagery
from bci2dml._cli import main
from bci2dml._evaluation import augmented
from bci2dml.benchmarking import make_pipelines
from bci2dml.benchmarking._pipelines import leaderboard_names

pytestmark = pytest.mark.filterwarnings("ignore:Montage name:FutureWarning")

RECIPE = """
- name: dataset_decoder
  from: bci2dml.benchmarking
  parameters: {dataset: PhysionetMI, prior: motor}
"""


@pytest.fixture
def small_grid(monkeypatch):
    monkeypatch.setattr(augmented, "_LAGS", range(1, 3))
    monkeypatch.setattr(augmented, "_ORDERS", range(1, 4))


@pytest.mark.filterwarnings("error::bci2dml.BCI2DMLWarning")
def test_a_bare_decoder_takes_a_paradigms_epochs_as_they_are(planted):
    dataset, paradigm = planted((100,)), LeftRightImagery()
    epochs, y, _ = paradigm.get_data(dataset, return_epochs=True)
    with pytest.warns(UserWarning, match="filtered a second time"):
        bare = Decoder().fit(epochs[:20], y[:20])
    assert epochs.tmin == 2
    np.testing.assert_allclose(
        bare.time_response()[0], epochs.times[:-1] - 2, atol=1e-9
    )
    made = make_pipelines(dataset, paradigm, names="Decoder")["Decoder"]
    theirs = made.fit(epochs[:20], y[:20]).decision_function(epochs[20:])
    assert np.corrcoef(bare.decision_function(epochs[20:]), theirs)[0, 1] > 0.97
    with pytest.raises(ValueError, match="cue's time is unclear"):
        Decoder(tmin=1, tmax=2).fit(epochs, y)


@pytest.mark.filterwarnings("ignore")
def test_a_yaml_file_gives_the_prior_to_a_decoder_of_arrays(physionet, tmp_path):
    dataset, paradigm = PhysionetMI(subjects=[7]), LeftRightImagery()
    dataset.feet_runs = []
    pipelines = make_pipelines(
        dataset, paradigm, names="Decoder", prior=motor_prior(exclude=7)
    )
    pipelines["YAML"] = create_pipeline_from_config(yaml.safe_load(RECIPE))
    evaluation = WithinSessionEvaluation(
        paradigm, [dataset], random_state=0, hdf5_path=tmp_path, n_splits=2
    )
    first, second = evaluation.process(pipelines)["score"]
    assert first == second > 0.9


def test_the_augmented_covariance_is_tuned_as_in_moabb(small_grid):
    epochs = simulate_motor_imagery(n_trials=36).pick(["C3", "C4"])
    y, window = epochs.events[:, 2], BandpassWindow()
    ours = augmented.AugmentedSVM(window).fit(epochs[:24], y[:24])
    grid = {
        "augmenteddataset__order": [1, 2, 3],
        "augmenteddataset__lag": [1, 2],
        "svc__C": [0.5, 1, 1.5],
        "svc__kernel": ["rbf", "linear"],
    }
    steps = make_pipeline(AugmentedDataset(), Covariances("cov"), TangentSpace(), SVC())
    folds = StratifiedKFold(3, shuffle=True, random_state=42)
    X = window.fit_transform(epochs)
    search = GridSearchCV(steps, grid, scoring="roc_auc", cv=folds).fit(X[:24], y[:24])
    assert ours.settings_ == tuple(search.best_params_.values())
    np.testing.assert_allclose(
        ours.decision_function(epochs[24:]), search.decision_function(X[24:])
    )


@pytest.mark.filterwarnings("ignore")
def test_one_command_gives_the_leaderboards_table(planted, tmp_path, monkeypatch):
    monkeypatch.setattr(augmented, "_ORDERS", range(1, 2))
    dataset = planted((100, 100), n_sessions=1)
    monkeypatch.setattr(
        "bci2dml.benchmarking._selection.find_datasets", lambda *_: [dataset]
    )
    words = ["Planted", "--protocol=leaderboard", "--pipelines=Decoder,acm"]
    assert main(["benchmark", *words, "--out", str(tmp_path)]) == 0
    table = pd.read_csv(tmp_path / "leaderboard-shuffled-folds" / "leaderboard.csv")
    assert table["pipeline"].tolist() == ["Decoder", "ACM+TS+SVM"]
    assert table["roc_auc"].min() > 80
    lead = table["roc_auc"][0] - table["roc_auc"][1]
    assert table["lead_of_first"].tolist() == pytest.approx([0, lead], abs=0.11)


@pytest.mark.parametrize(
    ("n_classes", "prior", "rival"),
    [
        (2, None, {"Decoder+prior"}),
        (2, "motor", {"Decoder, no prior"}),
        (4, None, set()),
    ],
)
def test_the_leaderboards_own_pipelines(n_classes, prior, rival):
    usual = {"Decoder", "CSP+LDA", "TS+LR", "ACM+TS+SVM"}
    assert set(leaderboard_names(n_classes, prior)) == usual | rival
