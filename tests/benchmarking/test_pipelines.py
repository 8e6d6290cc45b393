from pathlib import Path

import moabb
import numpy as np
import pytest
import yaml
from moabb.datasets import PhysionetMI
from moabb.datasets.fake import FakeDataset
from moabb.evaluations import (
    CrossSessionEvaluation,
    CrossSubjectEvaluation,
    WithinSessionEvaluation,
)
from moabb.paradigms import FilterBankLeftRightImagery, LeftRightImagery
from sklearn.model_selection import cross_val_score

from bci2dml.benchmarking import (
    PaperFourClass,
    PaperTwoClass,
    copy_yaml,
    make_pipelines,
)

pytestmark = pytest.mark.filterwarnings("ignore:Montage name:FutureWarning")


@pytest.mark.usefixtures("fixed_rank")
@pytest.mark.parametrize(
    ("evaluation", "paradigm", "return_epochs"),
    [
        (WithinSessionEvaluation, PaperTwoClass(), True),
        (WithinSessionEvaluation, LeftRightImagery(), False),
        (CrossSessionEvaluation, PaperTwoClass(), False),
        (CrossSessionEvaluation, LeftRightImagery(), True),
        (CrossSubjectEvaluation, PaperTwoClass(), False),
        (CrossSubjectEvaluation, LeftRightImagery(), True),
    ],
)
def test_every_pipeline_in_every_evaluation(
    planted, evaluation, paradigm, return_epochs, tmp_path
):
    dataset = planted(
        rates=(100,) * (2 if evaluation is CrossSubjectEvaluation else 1),
        n_sessions=2 if evaluation is CrossSessionEvaluation else 1,
    )
    run = evaluation(
        paradigm,
        [dataset],
        return_epochs=return_epochs,
        n_splits=2 if evaluation is WithinSessionEvaluation else None,
        random_state=0,
        hdf5_path=tmp_path,
    )
    results = run.process(make_pipelines(dataset, paradigm))

    scores = results.groupby("pipeline")["score"].mean().dropna()
    assert len(scores) == 12
    assert scores.drop("Augmented rTDBML").min() > 0.9


@pytest.mark.usefixtures("fixed_rank")
def test_arrays_and_epochs_give_the_same_predictions(planted):
    dataset, paradigm = planted((100,)), LeftRightImagery(tmin=0.5, tmax=2.5)
    microvolts, y, _ = paradigm.get_data(dataset)
    epochs, _, _ = paradigm.get_data(dataset, return_epochs=True)

    for name, pipeline in make_pipelines(dataset, paradigm, tmin=1, tmax=2).items():
        first, second = (
            pipeline.fit(X[:20], y[:20]).predict_proba(X[20:])
            for X in (microvolts, epochs)
        )
        np.testing.assert_allclose(first, second, atol=1e-4, err_msg=name)


@pytest.mark.parametrize("return_epochs", [False, True])
def test_a_window_counts_from_the_cue(planted, return_epochs):
    dataset, paradigm = planted((100,)), LeftRightImagery(tmin=-1)
    X, y, _ = paradigm.get_data(dataset, return_epochs=return_epochs)

    def accuracy(tmin, tmax):
        pipeline = make_pipelines(
            dataset, paradigm, tmin=tmin, tmax=tmax, names="TS+LR"
        )["TS+LR"]
        return cross_val_score(pipeline, X, y, cv=2, error_score="raise").mean()

    assert accuracy(1.1, 1.9) == 1
    assert accuracy(0, 0.7) < 0.7
    assert accuracy(2.3, 3) < 0.7


@pytest.mark.parametrize("return_epochs", [False, True])
def test_resampled_trials_of_odd_length(planted, return_epochs):
    dataset = planted((250,))
    paradigm = LeftRightImagery(tmin=0.5, tmax=2.5, resample=125)
    X, y, _ = paradigm.get_data(dataset, return_epochs=return_epochs)
    pipeline = make_pipelines(dataset, paradigm)["TS+LR"]

    assert pipeline["epochs"].n_times == 250
    assert pipeline.fit(X, y).score(X, y) == 1


def test_decoder_knows_the_channels_of_a_bare_array(planted):
    dataset, paradigm = planted(), PaperTwoClass()
    X, y, _ = paradigm.get_data(dataset)
    pipeline = make_pipelines(dataset, paradigm)["Decoder"]
    pipeline.set_params(decoder__picks=["C3", "C4"]).fit(X, y)

    assert pipeline["decoder"].patterns_.shape[1] == 2
    frequencies, weights = pipeline["decoder"].frequency_response()
    assert abs(frequencies[weights.argmax()] - 11) <= 2.5


def test_trials_of_another_dataset_or_paradigm_are_refused(planted):
    pipeline = make_pipelines(planted(), PaperTwoClass())["TS+LR"]
    faster = planted((200,))
    with pytest.raises(
        ValueError, match=r"shape \(5, 100\) at 100 Hz, but got \(5, 200\)"
    ):
        pipeline.fit(*PaperTwoClass().get_data(faster)[:2])
    with pytest.raises(ValueError, match=r"trials of 1.00 s, but got 3.0"):
        pipeline.fit(*LeftRightImagery().get_data(faster, return_epochs=True)[:2])

    # Epochs carry their own rate, so the same window at another one is fine.
    epochs, y, _ = PaperTwoClass().get_data(faster, return_epochs=True)
    assert pipeline.fit(epochs, y).score(epochs, y) == 1


def test_unsuitable_arguments_are_explained(planted):
    with pytest.raises(ValueError, match="filter bank"):
        make_pipelines(planted(), FilterBankLeftRightImagery())
    with pytest.raises(ValueError, match="PaperFourClass does not suit Planted"):
        make_pipelines(planted(), PaperFourClass())
    with pytest.raises(TypeError, match="got list and PaperTwoClass"):
        make_pipelines([planted()], PaperTwoClass())


def test_moabb_is_kept_from_saving_a_data_folder(physionet, tmp_path, monkeypatch):
    (tmp_path / "mne_data").rename(tmp_path / "home" / "mne_data")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("MNE_DATA")
    dataset = PhysionetMI(subjects=[7])
    dataset.feet_runs = []

    assert make_pipelines(dataset, PaperTwoClass())["Decoder"]["epochs"].sfreq == 160
    assert not (tmp_path / "home" / ".mne").exists()


@pytest.mark.filterwarnings("ignore:The set_(under|over):PendingDeprecationWarning")
@pytest.mark.parametrize(("protocol", "count"), [("leaderboard", 6), ("paper", 8)])
def test_the_yaml_files_run_in_moabb_benchmark(planted, tmp_path, protocol, count):
    # It takes only its own datasets, so one of those is given the planted signal.
    dataset = FakeDataset(["left_hand", "right_hand"], n_subjects=1)
    source = planted((128,))
    dataset.interval = source.interval
    dataset.get_data = source.get_data
    results = moabb.benchmark(
        **copy_yaml(tmp_path / "config", protocol),
        evaluations=["CrossSession"],
        include_datasets=[dataset],
        results=str(tmp_path),
        output=str(tmp_path / "output"),
        n_jobs=1,
    )

    scores = results.groupby(["pipeline", "paradigm"])["score"].mean()
    assert len(scores) == count
    assert scores.min() > 0.9


def test_the_yaml_files_agree_on_the_rate_and_keep_edits(tmp_path):
    paths = {name: Path(path) for name, path in copy_yaml(tmp_path, "paper").items()}
    contexts = yaml.safe_load(paths["contexts"].read_text())
    for file in paths["pipelines"].iterdir():
        config = yaml.safe_load(file.read_text())
        sfreq = config["pipeline"][0]["parameters"]["sfreq"]
        assert {contexts[name]["resample"] for name in config["paradigms"]} == {sfreq}

    paths["contexts"].write_text("mine")
    copy_yaml(tmp_path, "paper")
    assert paths["contexts"].read_text() == "mine"


def test_the_banks_and_the_aligned_rivals(planted):
    dataset, paradigm = planted((100,)), LeftRightImagery(tmin=0.5, tmax=2.5)
    names = ["FBCSP", "TS bank", "Re-centred CSP+LDA", "Re-centred FBCSP"]
    pipelines = make_pipelines(
        dataset, paradigm, names=[*names, "Decoder, not aligned"]
    )
    X, y, _ = paradigm.get_data(dataset)
    for pipeline in pipelines.values():
        assert pipeline.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.8
