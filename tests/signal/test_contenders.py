"""Comparing with methods of the user's choice, and the classes' names on the way."""

import numpy as np
import pytest
from mne.decoding import CSP
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as LDA
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.multiclass import OutputCodeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from bci2dml import (
    BandpassWindow,
    Decoder,
    SpatioTemporalFilter,
    compare,
    motor_prior,
    simulate_motor_imagery,
)
from bci2dml._evaluation.methods import choose_methods
from bci2dml._evaluation.scoring import score_methods
from bci2dml._reading.events import event_names

NAMES = ["left_hand", "right_hand"]


def tangent(*last):
    return make_pipeline(Covariances("oas"), TangentSpace(), *last)


@pytest.fixture(scope="module")
def epochs():
    return simulate_motor_imagery(n_trials=36, n_runs=2, depth=0.8)


@pytest.fixture
def renumbered(epochs):
    second = epochs[18:]
    second.events[:, 2] = 3 - second.events[:, 2]
    second.event_id = {"left_hand": 2, "right_hand": 1}
    return [epochs[:18], second]


def test_own_methods_score_as_in_scikit_learn(epochs):
    epochs = epochs.copy().pick(["FC1", "FC2", "C3", "Cz", "C4", "Pz"])
    for_arrays = {
        "csp": make_pipeline(CSP(4), LDA()),
        "svm": tangent(SVC()),
        "codes": tangent(OutputCodeClassifier(SVC(), code_size=4, random_state=0)),
        "covariances": make_pipeline(Covariances("oas"), Decoder(matrix="covariance")),
    }
    filters = make_pipeline(SpatioTemporalFilter(tmin=0.5, tmax=3), LDA())
    search = GridSearchCV(Decoder(), {"tmax": [2, 3]}, cv=2)
    methods = for_arrays | {"filters": filters, "search": search, "peer": "ts+lr"}
    found = compare(epochs, methods=methods, progress=False)
    assert list(found.mean_scores.index) == ["Decoder", *methods]
    windows, y = (
        BandpassWindow(tmin="auto", tmax="auto").fit_transform(epochs),
        epochs.events[:, 2],
    )
    for name in [*for_arrays, "filters"]:
        trials = windows if name in for_arrays else epochs
        expected = cross_val_predict(methods[name], trials, y, cv=found.folds)
        assert np.array_equal(found.predictions[name], expected)
        np.testing.assert_allclose(found.probabilities[name].sum(axis=1), 1)
    auc = cross_val_score(methods["svm"], windows, y, cv=found.folds, scoring="roc_auc")
    assert found.mean_scores.roc_auc["svm"] == pytest.approx(auc.mean())
    assert not hasattr(filters[0], "filters_")


def test_ours_by_name(epochs):
    names = ["SpatioTemporalFilter+LDA", "CSP+Euclidean"]
    found = compare(epochs, methods=names, progress=False)
    assert list(found.predictions) == ["Decoder", *names]
    assert found.mean_scores.accuracy.min() > 0.7


def test_a_pipeline_as_the_decoder(epochs):
    pipeline = make_pipeline(BandpassWindow(tmax=3), CSP(4), SVC())
    found = compare(epochs, decoder=pipeline, methods=[], progress=False)
    assert list(found.predictions) == ["Decoder", "BandpassWindow+CSP+SVC"]
    assert found.decoder.tmax == 3


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        (["EEGNet"], "no method 'EEGNet'.*TS\\+LR"),
        ({"flat": LDA()}, "'flat' failed.*dim 3"),
        ({"mine": tangent(Ridge())}, "'mine' failed.*End the pipeline with a class"),
        ({"mine": CSP()}, "'mine' must be a classifier"),
        ({"Decoder": SVC()}, "another name"),
        ([SVC(), SVC(C=2)], "Two methods are called 'SVC'"),
    ],
)
def test_a_method_that_cannot_work_is_named(epochs, methods, message):
    with pytest.raises((ValueError, TypeError), match=message):
        compare(epochs, methods=methods, progress=False)


@pytest.mark.parametrize(
    ("own_codes", "settings"),
    [
        (False, {"train_window": (0.5, 3)}),
        (True, {"matrix": "signal"}),
        (True, {"prior": motor_prior()}),
    ],
)
def test_names_survive_runs_with_other_codes(epochs, renumbered, own_codes, settings):
    y = np.concatenate([run.events[:, 2] for run in renumbered]) if own_codes else None
    decoder = Decoder(**settings)
    found = compare(renumbered, y, decoder=decoder, methods=[], progress=False)
    assert found.class_names == {1: "left_hand", 2: "right_hand"}
    assert np.array_equal(found.labels, epochs.events[:, 2])
    for fitted in (found.decoder, *found.fold_decoders):
        assert fitted.class_names_ == NAMES
    assert found.mean_scores.accuracy["Decoder"] > 0.8
    assert found.decoder.score(renumbered[1]) > 0.8


def test_scoring_on_another_session_matches_by_name(epochs, renumbered):
    methods = choose_methods(None, ["TS+LR", "SpatioTemporalFilter+LDA"])
    first, second = renumbered
    second.reorder_channels(second.ch_names[::-1])
    expected = compare(epochs, methods=list(methods), progress=False)
    for name, outcome in score_methods(methods, first, second).items():
        np.testing.assert_allclose(
            outcome.probabilities, expected.probabilities[name][18:], atol=1e-6
        )
        row = expected.scores.query("method == @name").iloc[1]
        assert (outcome.accuracy, outcome.roc_auc) == (row.accuracy, row.roc_auc)
    adapted = score_methods(choose_methods(None, []), first, second, adapt=True)
    np.testing.assert_allclose(
        adapted["Decoder"].probabilities,
        Decoder().fit(first, event_names(first)).adapt(second).predict_proba(second),
    )
