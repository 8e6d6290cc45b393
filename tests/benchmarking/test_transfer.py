"""Priors and the tested subject's trials, in MOABB's evaluations and in the command."""

import warnings
from functools import cache

import mne
import numpy as np
import pandas as pd
import pytest
from moabb.analysis.results import get_pipeline_digest
from moabb.datasets.base import BaseDataset
from moabb.evaluations import CrossSubjectEvaluation, WithinSessionEvaluation
from moabb.evaluations.protocols import CrossSubjectMode
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from bci2dml import (
    Decoder,
    LeftOutWarning,
    fit_prior,
    motor_prior,
    simulate_motor_imagery,
)
from bci2dml._cli import main
from bci2dml._evaluation.methods import METHODS, choose_methods
from bci2dml._priors.recipe import Recipe
from bci2dml.benchmarking import (
    PaperFourClass,
    PaperTwoClass,
    _selection,
    make_pipelines,
)

pytestmark = pytest.mark.filterwarnings("ignore:Montage name:FutureWarning")

CHANNELS = ["FC5", "C3", "Cz", "C4"]
CODES = {"left_hand": 1, "right_hand": 2, "feet": 3, "tongue": 4}
PRIORS = ["Decoder+prior", "Prior alone"]
TRANSFER = ["Decoder", *PRIORS, "Re-centred TS+LR"]


@cache
def simulate(subject):
    return simulate_motor_imagery(
        n_trials=60, n_runs=1, n_classes=4, depth=0.9, random_state=subject
    ).pick(CHANNELS)


class People(BaseDataset):
    """Simulated people, with codes that run against the classes' alphabetical order."""

    def __init__(self, classes=("left_hand", "right_hand"), subjects=(1, 2), **odd):
        events = {name: len(classes) - n for n, name in enumerate(sorted(classes))}
        code = odd.get("code", "People")
        super().__init__(list(subjects), 1, events, code, [0, 3], "imagery")
        self.gain, self.swapped = odd.get("gain", 1), odd.get("swapped", False)

    def _get_single_subject_data(self, subject):
        epochs = simulate(subject)[list(self.event_id)]
        names = {code: name for name, code in CODES.items()}
        cues = [names[code] for code in epochs.events[:, 2]]
        data = epochs.get_data()
        if subject == 2:
            data[:, 1] *= self.gain
            data = data[:, [0, 3, 2, 1]] if self.swapped else data
        info = mne.create_info(CHANNELS, 128, "eeg")
        raw = mne.io.RawArray(np.hstack(data), info, verbose=False)
        raw.annotations.append(1 + np.arange(len(cues)) * 641 / 128, 3, cues)
        return {"0": {"0": raw}}

    def data_path(self, subject, **_):
        return []


def physionet(*subjects):
    return People(subjects=subjects, code="PhysionetMotorImagery")


@pytest.fixture
def evaluate(tmp_path):
    def run(dataset, pipelines, kind=CrossSubjectEvaluation, **options):
        if isinstance(pipelines, list):
            pipelines = make_pipelines(dataset, PaperTwoClass(), names=pipelines)
        evaluation = kind(
            PaperTwoClass(), [dataset], hdf5_path=tmp_path, overwrite=True, **options
        )
        results = evaluation.process(pipelines).astype({"subject": int})
        return results.pivot_table("score", "subject", "pipeline", observed=True)

    return run


@pytest.fixture
def benchmark(tmp_path, monkeypatch):
    def run(dataset, flags, folder):
        known = _selection.PhysionetMI()
        monkeypatch.setattr(_selection, "dataset_search", lambda _: [known, dataset])
        monkeypatch.setattr("bci2dml.benchmarking._report._save", lambda *_: None)
        words = [dataset.code, *flags.split(), "--out", str(tmp_path)]
        assert main(["benchmark", *words]) == 0
        return pd.read_csv(tmp_path / folder / "scores.csv")

    return run


@pytest.fixture
def priors_used(monkeypatch):
    """The prior of each fit, with labels or without."""
    used = []

    def watch(fit):
        return lambda recipe, *more: used.append(recipe.prior) or fit(recipe, *more)

    for name in ("fit", "fit_unlabelled"):
        monkeypatch.setattr(Recipe, name, watch(getattr(Recipe, name)))
    return used


@pytest.mark.parametrize("return_epochs", [False, True])
@pytest.mark.parametrize(
    "classes", [("left_hand", "right_hand"), ("feet", "right_hand")]
)
def test_the_prior_gets_the_classes_right(classes, return_epochs):
    dataset, paradigm = People(classes), PaperTwoClass()
    X, names, _ = paradigm.get_data(dataset, [1], return_epochs=return_epochs)
    y = np.unique(names, return_inverse=True)[1]
    few = np.sort([*np.flatnonzero(y == 0)[:2], *np.flatnonzero(y == 1)[:2]])
    for name, pipeline in make_pipelines(dataset, paradigm, names=PRIORS).items():
        trials = few if name == "Decoder+prior" else np.arange(len(y))
        numbered = clone(pipeline).fit(X[trials], y[trials])
        named = pipeline.fit(X[trials], names[trials])
        np.testing.assert_allclose(numbered.predict_proba(X), named.predict_proba(X))
        assert min(numbered.score(X, y), named.score(X, names)) > 0.75
        with pytest.raises(ValueError, match="needs the classes' names"):
            pipeline.fit(X, 2 - y)


def test_the_prior_alone_takes_feet_for_rest_and_reads_no_label():
    dataset, paradigm = People(("feet", "left_hand", "right_hand")), PaperTwoClass()
    pipeline = make_pipelines(dataset, paradigm, names=PRIORS)["Prior alone"]
    trials = simulate(1)["feet", "left_hand"]
    X = trials.filter(8, 30, verbose=False).get_data(tmin=1, tmax=2)
    y = np.where(trials.events[:, 2] == 1, "left_hand", "feet")
    left = pipeline.fit(X, y).predict_proba(X)[:, 1]
    assert left[y == "left_hand"].mean() > left[y == "feet"].mean()
    shuffled = clone(pipeline).fit(X, np.roll(y, 1))
    assert np.array_equal(shuffled.predict_proba(X), pipeline.predict_proba(X))


def test_four_classes_need_labels():
    dataset, paradigm = People(tuple(CODES)), PaperFourClass()
    X, names, _ = paradigm.get_data(dataset, [1])
    y = np.unique(names, return_inverse=True)[1]
    pipelines = make_pipelines(dataset, paradigm, prior=motor_prior())
    assert list(pipelines)[12:] == [
        "Decoder+prior",
        "Re-centred TS+LR",
        "Decoder, no prior",
    ]
    pipeline = pipelines["Decoder+prior"]
    by_name = clone(pipeline).fit(X[:24], names[:24]).predict_proba(X)
    np.testing.assert_allclose(pipeline.fit(X[:24], y[:24]).predict_proba(X), by_name)
    assert pipeline.score(X[24:], y[24:]) > 0.6
    with pytest.raises(ValueError, match="needs the classes' names"):
        pipeline.fit(X[y < 3], y[y < 3])  # as MOABB numbers any three
    with pytest.raises(ValueError, match="cannot tell feet, left_hand"):
        make_pipelines(dataset, paradigm, names=PRIORS)["Prior alone"].fit(X, y)
    with pytest.raises(ValueError, match="no pipeline named 'Prior'"):
        make_pipelines(dataset, paradigm, names=["Prior"])


@pytest.mark.parametrize("mode", CrossSubjectMode)
def test_every_mode_uses_the_trials_that_it_offers(evaluate, mode):
    # One loud channel puts all of subject 2's trials in one class, until it is aligned.
    on_epochs = mode.calibration_size == 0.2
    scores = evaluate(People(gain=2.5), TRANSFER, cs_mode=mode, return_epochs=on_epochs)
    assert list(scores.loc[2] > 0.7) == [mode.calibration_size > 0] * len(TRANSFER)


@pytest.mark.parametrize("mode", CrossSubjectMode)
def test_a_bare_decoder_in_every_mode(evaluate, mode):
    prior = motor_prior() if mode.calibration_size == 0.2 else None
    decoder = Decoder(l_freq=None, h_freq=None, tmin=None, tmax=None, prior=prior)
    options = {"cs_mode": mode, "return_epochs": True, "mne_labels": bool(prior)}
    scores = evaluate(People(gain=2.5), {"a": decoder}, **options)
    assert (scores.loc[2, "a"] > 0.7) == (mode.calibration_size > 0)


def test_subjects_are_aligned_only_if_the_target_can_be():
    trials, people = simulate(1), np.arange(60) // 30

    def predict(**options):
        return Decoder().fit(trials, **options).predict_proba(trials).tolist()

    assert predict(subjects=people) == predict() != predict(groups=people)
    target = {"X_target_unlabeled": simulate(2)}
    assert predict(subjects=people, **target) == predict(groups=people, **target)
    with pytest.raises(ValueError, match="only one"):
        Decoder().fit(trials, groups=people, subjects=people)


def test_a_bare_decoders_prior_refuses_numbered_classes(evaluate):
    decoder = Decoder(
        l_freq=None, h_freq=None, tmin=None, tmax=None, prior=motor_prior()
    )
    with pytest.raises(ValueError, match="Say which is which"):
        evaluate(People(), {"a": decoder}, WithinSessionEvaluation, return_epochs=True)


def test_the_targets_labels_take_over(evaluate):
    dataset, names = People(swapped=True), ["Decoder", *PRIORS]
    without, labelled = (
        evaluate(dataset, names, cs_mode=f"train_and_target_{mode}_50p").loc[2]
        for mode in ("unlabeled", "labeled")
    )
    assert without.max() < 0.3
    assert labelled[["Decoder", "Decoder+prior"]].min() > 0.7
    assert labelled["Prior alone"] == without["Prior alone"]


def test_the_cache_tells_priors_apart():
    dataset, paradigm = People(), PaperTwoClass()
    priors = [motor_prior(), motor_prior(exclude=1)]
    priors += [Decoder().fit(simulate(n)["left_hand", "right_hand"]) for n in (1, 2)]
    keys = [
        get_pipeline_digest(make_pipeline("passthrough"), pipeline)
        for prior in [*priors, motor_prior()]
        for pipeline in make_pipelines(
            dataset, paradigm, prior=prior, names=PRIORS
        ).values()
    ]
    assert len(set(keys)) == 8
    assert keys[:2] == keys[-2:]


def test_physionets_tested_subject_is_left_out(evaluate, priors_used):
    with warnings.catch_warnings():
        warnings.simplefilter("error", LeftOutWarning)
        evaluate(physionet(1, 3), PRIORS)
        assert priors_used == [motor_prior(exclude=n) for n in (1, 1, 3, 3)]
        priors_used.clear()
        pipelines = make_pipelines(physionet(1, 3), PaperTwoClass(), names=["Decoder"])
        pipelines["Decoder"].set_params(decoder__prior=motor_prior())
        evaluate(physionet(1, 3), pipelines, WithinSessionEvaluation, n_splits=2)
        assert set(priors_used) == {motor_prior(exclude=[1, 3])}


def test_a_prior_that_learned_from_the_tested_subject_gives_no_score():
    dataset, paradigm = physionet(1, 3), PaperTwoClass()
    epochs, y, _ = paradigm.get_data(dataset, [1], return_epochs=True)
    prior = fit_prior([epochs], [y], l_freq=None, h_freq=None, tmin=None, tmax=None)
    pipeline = make_pipelines(dataset, paradigm, prior=prior)["Decoder"]
    pipeline.fit(*paradigm.get_data(dataset, [3])[:2])
    with pytest.raises(ValueError, match=f"learned from {len(y)} of these"):
        pipeline.decision_function(paradigm.get_data(dataset, [1])[0])


def test_the_command_leaves_out_the_subject_and_resumes(
    benchmark, priors_used, monkeypatch
):
    flags = "--pipelines decoder+prior,prior-alone,SpatioTemporalFilter+LDA"
    scores = benchmark(physionet(1, 3), flags, "within-session")
    assert priors_used == [motor_prior(exclude=n) for n in [1] * 10 + [3] * 10]
    assert scores.groupby("pipeline")["accuracy"].mean().min() > 0.8
    monkeypatch.setattr("bci2dml._evaluation.scoring.clone", None)
    assert benchmark(physionet(1, 3), flags, "within-session").equals(scores)


@pytest.mark.parametrize("target", ["unlabeled-20", "labeled-50"])
def test_the_commands_modes_are_moabbs(benchmark, evaluate, target):
    dataset = People(gain=2.5)
    flags = f"--evaluation cross-subject --target {target} --pipelines "
    flags += "Decoder,Decoder+prior,prior-alone,recentred-ts+lr"
    ours = benchmark(dataset, flags, f"cross-subject-{target}")
    mode = f"train_and_target_{target.replace('-', '_')}p"
    theirs = evaluate(dataset, TRANSFER, cs_mode=mode)
    assert set(ours["n_test"]) == {24 if target == "unlabeled-20" else 15}
    ours = ours.pivot_table("accuracy", "subject", "pipeline")
    np.testing.assert_allclose(ours[TRANSFER], theirs[TRANSFER], atol=1e-6)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--target labeled-20", "needs --evaluation cross-subject"),
        ("--prior motor --pipelines TS+LR", "None of these pipelines uses --prior"),
        ("--prior absent.h5", "no file absent.h5"),
    ],
)
def test_a_mistake_with_a_prior_is_explained(flags, message, tmp_path, capsys):
    assert main(["benchmark", *flags.split(), "--out", str(tmp_path)]) == 1
    assert message in capsys.readouterr().err


def test_a_name_means_one_method_in_compare_and_in_a_benchmark():
    prior, names = motor_prior(), [name for name in METHODS if name != "Decoder+prior"]
    pipelines = make_pipelines(People(), PaperTwoClass(), prior=prior, names=names)
    decoder = Decoder(
        l_freq=None, h_freq=None, tmin=None, tmax=None, cue=0, prior=prior
    )
    for name, method in choose_methods(decoder, names).items():
        steps = getattr(method.estimator, "steps", [(name, method.estimator)])
        theirs = pipelines[name].steps[-len(steps) :]
        assert [repr(step) for _, step in theirs] == [repr(step) for _, step in steps]
    assert pipelines["Decoder"][-1].prior == prior
    assert pipelines["Decoder, no prior"][-1].prior is None
    assert pipelines["SpatioTemporalFilter+LDA"][-1].shrinkage == "auto"


def test_decoder_has_a_prior_only_if_one_is_given():
    names = ["Decoder", "Decoder+prior"]
    pipelines = make_pipelines(People(), PaperTwoClass(), names=names)
    assert [pipeline[-1].prior for pipeline in pipelines.values()] == [
        None,
        motor_prior(),
    ]
    with pytest.warns(UserWarning, match="same method.*Decoder, no prior"):
        make_pipelines(People(), PaperTwoClass(), prior=motor_prior(), names=names)
