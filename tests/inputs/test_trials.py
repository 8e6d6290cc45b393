"""Trials and labels, as MNE, pandas and scikit-learn pass them on."""

import mne
import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict

from bci2dml import Decoder


def cut(raw, **options):
    events, codes = mne.events_from_annotations(raw, verbose=False)
    return mne.Epochs(
        raw, events, codes, -1, 4, baseline=None, verbose=False, **options
    )


def test_scikit_learn_splits_epochs(epochs, labels, clean):
    found = cross_val_predict(
        Decoder(), epochs, labels, cv=KFold(2), method="predict_proba"
    )
    np.testing.assert_allclose(found[24:, 1], clean, atol=1e-6)
    grid = [{"tmin": [-0.7], "tmax": [0.3]}, {"tmin": [1], "tmax": [2]}]
    search = GridSearchCV(Decoder(), grid, cv=2, scoring="roc_auc", error_score="raise")
    assert search.fit(epochs, labels).best_params_["tmin"] == 1


def test_a_list_of_runs_whose_channels_differ_in_order(epochs, decoder):
    runs = [epochs[:24], epochs[24:].reorder_channels(epochs.ch_names[::-1])]
    np.testing.assert_allclose(
        Decoder().fit(runs).predict_proba(epochs), decoder.predict_proba(epochs)
    )


@pytest.mark.parametrize("given", ["none", "all", "kept"])
def test_trials_that_drop_out_on_loading_keep_their_labels(make_raws, labels, given):
    raw = make_raws()[0]
    raw.annotations.append(6 * 3 + 2, 0.5, "BAD_movement")
    raw[0, 128 * 6 * 10 + 50] = 1e-3
    lazy = cut(raw, reject={"eeg": 5e-4})
    y = {"none": None, "all": labels[:24], "kept": np.delete(labels[:24], [3, 10])}[
        given
    ]
    decoder = Decoder().fit(lazy, y)
    found = decoder.predict_proba(lazy)
    assert (lazy.preload, len(lazy.events)) == (False, 24)
    loaded = cut(raw, reject={"eeg": 5e-4}, preload=True)
    np.testing.assert_allclose(found, Decoder().fit(loaded).predict_proba(loaded))


def test_labels_from_before_trials_were_dropped(epochs, labels):
    with pytest.raises(ValueError, match=r"48 labels for 46 trials.*epochs\.selection"):
        Decoder().fit(epochs.drop([3, 4], verbose=False), labels)


def test_epochs_with_no_trials_left(epochs, decoder):
    epochs.drop(range(48), verbose=False)
    with pytest.raises(ValueError, match="no trials"):
        Decoder().fit(epochs)
    with pytest.raises(ValueError, match="no trials"):
        decoder.predict(epochs)


def test_one_trial_equals_itself_in_a_batch(epochs, decoder):
    expected = decoder.predict_proba(epochs)[5:6]
    data = epochs.get_data()
    for trial in (epochs[5], [epochs[5]], data[5:6], data[5]):
        np.testing.assert_allclose(decoder.predict_proba(trial), expected, atol=1e-6)


@pytest.mark.parametrize(
    "names",
    [("right", "left"), (769, 770), (1.0, -1.0), (False, True), ("<b>", "=1+1")],
)
@pytest.mark.parametrize(
    "container",
    [
        list,
        lambda y: pd.Series(y, index=range(48, 0, -1)),
        lambda y: pd.DataFrame({"label": y}),
        pd.Categorical,
    ],
    ids=["list", "series", "column", "categorical"],
)
def test_predictions_come_in_the_labels_terms(
    epochs, labels, decoder, names, container
):
    names = np.array(names)
    found = Decoder().fit(epochs, container(names[labels - 1])).predict(epochs)
    assert found.dtype.kind == names.dtype.kind
    assert np.array_equal(found, names[decoder.predict(epochs) - 1])


def test_labels_left_to_the_events(epochs, decoder):
    expected = decoder.predict(epochs) + 768
    epochs.events[:, 2] += 768
    epochs.event_id = {"left": 769, "right": 770}
    assert np.array_equal(Decoder().fit(epochs).predict(epochs), expected)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["left"] * 48, "only one class, left"),
        ([1, 2] * 20, "40 labels for 48 trials"),
        ([1, 2] * 23 + [np.nan, 1], "no label .* 46"),
        (["a", "b"] * 23 + ["a", np.nan], "no label .* 47"),
        (pd.array([1, 2] * 23 + [None, 1], "Int64"), "no label .* 46"),
        (np.linspace(0, 1, 48), "continuous"),
        (np.ones((48, 3), int), r"events\[:, 2\]"),
    ],
)
def test_bad_labels_are_explained(epochs, y, message):
    with pytest.raises(ValueError, match=message):
        Decoder().fit(epochs, y)


def test_a_class_with_a_single_trial_gives_no_nan(epochs, labels):
    y = np.where(np.arange(48) == 0, 3, labels)
    probabilities = Decoder().fit(epochs, y).predict_proba(epochs)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


def test_an_array_has_no_labels_of_its_own(epochs):
    with pytest.raises(ValueError, match="requires y"):
        Decoder(sfreq=128, cue=1).fit(epochs.get_data())


def test_continuous_or_averaged_data_is_not_trials(make_raws, epochs):
    for other in (make_raws()[0], epochs.average()):
        for y in (None, [1, 2]):
            with pytest.raises(TypeError, match=r"mne\.Epochs\(raw"):
                Decoder().fit(other, y)


def test_predict_before_fit(epochs):
    with pytest.raises(NotFittedError):
        Decoder().predict(epochs)
