import dataclasses

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict

from bci2dml import Decoder, compare, simulate_motor_imagery
from bci2dml._evaluation.folds import chance_level, make_folds, roc_auc
from bci2dml.baselines import make_baselines

SETTINGS = {"h_freq": 26, "tmin": 0.5, "tmax": 1.5, "picks": ["C3", "Cz", "C4", "Pz"]}


def simulate(**settings):
    return simulate_motor_imagery(n_trials=36, depth=0.6, **settings)


@pytest.fixture(scope="module")
def result():
    return compare(simulate(), decoder=Decoder(**SETTINGS), progress=False)


@pytest.mark.parametrize("method", ["Decoder", "CSP+LDA", "TS+LR"])
def test_it_equals_leaving_each_run_out_by_hand(result, method):
    estimator = {"Decoder": Decoder(**SETTINGS), **make_baselines(**SETTINGS)}[method]
    epochs, runs = simulate(), np.repeat([1, 2, 3], 12)
    labels = epochs.events[:, 2]
    folds = [(np.flatnonzero(runs != r), np.flatnonzero(runs == r)) for r in (1, 2, 3)]
    expected = cross_val_predict(
        estimator, epochs, labels, cv=folds, method="predict_proba"
    )
    np.testing.assert_allclose(result.probabilities[method], expected, atol=1e-6)
    accuracy, auc = result.mean_scores.loc[method]
    assert accuracy == pytest.approx(np.mean(expected.argmax(axis=1) + 1 == labels))
    assert auc == pytest.approx(
        np.mean([roc_auc_score(labels[test], expected[test, 1]) for _, test in folds])
    )


def test_it_holds_the_fits_behind_its_predictions(result):
    for decoder, (_, test) in zip(result.fold_decoders, result.folds, strict=True):
        held_out = decoder.predict(result.epochs[test])
        assert np.array_equal(held_out, result.predictions["Decoder"][test])
    everything = Decoder(**SETTINGS).fit(result.epochs)
    np.testing.assert_allclose(result.decoder.filters_, everything.filters_)
    assert "18 left_hand, 18 right_hand" in repr(result)
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.chance_level = 0


def test_a_list_of_epochs_is_a_list_of_runs(result):
    runs = [simulate()[f"run == {run}"] for run in (1, 2, 3)]
    runs[1].reorder_channels(runs[1].ch_names[::-1])
    joined = compare(runs, decoder=Decoder(**SETTINGS), progress=False)
    np.testing.assert_allclose(joined.mean_scores, result.mean_scores)


def test_three_classes_in_one_run_with_a_dead_trial():
    epochs = simulate(n_classes=3, n_runs=1)
    epochs.get_data(copy=False)[5] = 0
    names = np.array(["left", "right", "feet"])[epochs.events[:, 2] - 1]
    with pytest.warns(UserWarning, match="trial 5 ") as caught:
        found = compare(epochs, names, decoder=Decoder(**SETTINGS), progress=False)
    assert sum("trial 5 " in str(warning.message) for warning in caught) == 1
    assert (len(epochs), len(found.epochs), found.runs) == (36, 35, None)
    assert np.array_equal(found.labels, np.delete(names, 5))
    assert found.scores.shape == (3 * 4, 5)  # of five stretches, one would lack a class
    assert found.scores.notna().all(axis=None)
    assert found.mean_scores.loc["Decoder", "roc_auc"] > 0.7


def test_two_kilohertz_decodes_as_well():
    epochs = simulate_motor_imagery(n_trials=24, n_runs=2, depth=0.9, sfreq=2048)
    found = compare(epochs, decoder=Decoder(**SETTINGS), progress=False)
    assert found.mean_scores.loc["Decoder", "accuracy"] > 0.8


def test_folds_of_one_run_are_contiguous_and_stratified():
    names = np.tile(["a", "b"], 10)
    tests = [list(test) for _, test in make_folds(names, None).values()]
    assert tests == np.arange(20).reshape(5, 4).tolist()


@pytest.mark.parametrize(
    ("names", "runs", "message"),
    [
        ("aaabbb", "111222", "Run 1 has only one class, a"),
        ("aabbcccaabb", "11111112222", "Without run 1, class c"),
        ("aaaabb", None, "Class b has only 2"),
    ],
)
def test_folds_that_would_mislead_are_refused(names, runs, message):
    with pytest.raises(ValueError, match=message):
        make_folds(np.array(list(names)), runs and np.array(list(runs)))


def test_bad_input_is_named():
    epochs = simulate()
    with pytest.raises(ValueError, match="each of the 36 trials"):
        compare(epochs, runs=[1, 2, 3])
    with pytest.raises(TypeError, match="EpochsArray"):
        compare(epochs.get_data(), epochs.events[:, 2])
    with pytest.raises(ValueError, match="0 of run 1 and 0 of run 2"):
        compare([epochs, epochs])


def test_auc_of_a_fold_that_lacks_a_class():
    probabilities = np.array([[0.6, 0.1, 0.3], [0.1, 0.5, 0.4], [0.5, 0.3, 0.2]])
    assert roc_auc(np.array([0, 2, 2]), probabilities, np.arange(3)) == 0.75


def test_chance_level():
    # Of 2**20 guesses at 20 trials, 2.1% get more than 14 right and 5.8% more than 13.
    assert chance_level(np.tile([0, 1], 10)) == 14 / 20
    assert chance_level(np.repeat([0, 1], [900, 100])) > 0.9
