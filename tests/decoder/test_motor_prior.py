from pathlib import Path

import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import log_loss, roc_auc_score

import bci2dml
from bci2dml import (
    Decoder,
    fit_prior,
    motor_prior,
    read_decoder,
    read_prior,
    simulate_motor_imagery,
)
from bci2dml._signal.caps import Cap, map_cap, rereference
from bci2dml._signal.positions import standard_positions

MOTOR = ["FC1", "FC2", "FC5", "FC6", "C3", "Cz", "C4", "CP1", "CP2", "CP5", "CP6"]
WINDOW = {"tmin": 0.5, "tmax": 3}


def auc(decoder, epochs):
    return roc_auc_score(epochs.events[:, 2], decoder.decision_function(epochs))


def blind(epochs, prior=None, **settings):
    decoder = Decoder(**WINDOW | settings, prior=prior or motor_prior())
    return decoder.fit_unlabeled(epochs[:10])


def renamed(epochs, *names):
    epochs = epochs.copy()
    epochs.event_id = {name: code for code, name in enumerate(names, start=1)}
    return epochs


def test_it_is_small_credited_and_can_leave_subjects_out(tmp_path):
    prior = motor_prior()
    assert prior.class_names == ("left_hand", "rest", "right_hand")
    assert (prior.n_recordings, motor_prior(exclude=[7, 8]).n_recordings) == (11, 10)
    assert motor_prior(exclude=7) == motor_prior(exclude=[7, 8]) != prior
    assert repr(motor_prior(exclude=7)) != repr(motor_prior(exclude=9))
    (file,) = Path(bci2dml.__file__).parent.rglob("*.h5")
    assert file.stat().st_size < 3e6
    prior.save(tmp_path / "prior.h5")
    assert read_prior(tmp_path / "prior.h5") == read_prior(file) == prior
    for wrong in ("S007", [0], range(1, 110)):
        with pytest.raises(ValueError, match="subject"):
            motor_prior(exclude=wrong)


@pytest.mark.parametrize("matrix", ["power", "signal"])
def test_no_labels_decode_a_new_cap_from_the_motor_cortex(epochs, matrix, tmp_path):
    decoder = blind(epochs, matrix=matrix)
    assert (
        decoder.class_names_ == decoder.classes_.tolist() == ["left_hand", "right_hand"]
    )
    assert decoder.score(epochs[10:]) > 0.8
    peaks = {epochs.ch_names[i] for i in abs(decoder.patterns_[:2]).argmax(axis=1)}
    assert peaks in ({"C3", "C4"}, {"CP5", "CP6"})
    decoder.save(tmp_path / "decoder.h5")
    loaded = read_decoder(tmp_path / "decoder.h5")
    assert_array_equal(
        loaded.predict_proba(epochs[:5]), decoder.predict_proba(epochs[:5])
    )


def without_names(epochs):
    return epochs.rename_channels({n: f"E{i}" for i, n in enumerate(epochs.ch_names)})


def with_bad_c3(epochs):
    epochs.info["bads"] = ["C3"]
    return epochs


def bipolar(epochs):
    pairs = mne.set_bipolar_reference(epochs, ["C3", "C4"], ["Cz", "Cz"])
    return pairs.pick(["C3-Cz", "C4-Cz"])


@pytest.mark.parametrize("own", [False, True], ids=["motor", "own"])
@pytest.mark.parametrize(
    ("change", "settings"),
    [
        (lambda e: e.pick(["C3", "C4"]), {}),
        (lambda e: e.pick(["C3", "Cz", "C4"]).set_eeg_reference(), {}),
        (lambda e: e.resample(100), {"l_freq": 9, "h_freq": 14, "tmin": 2}),
        (without_names, {}),
        (with_bad_c3, {}),
        (bipolar, {}),
    ],
)
def test_a_prior_suits_any_recording(epochs, prior, own, change, settings):
    trials = change(epochs[:70])
    assert auc(blind(trials, prior if own else None, **settings), trials[10:]) > 0.8


def test_pairs_may_be_stated_and_are_checked(epochs):
    named = bipolar(epochs[:30])
    plain = named.copy().rename_channels({"C3-Cz": "one", "C4-Cz": "two"})
    stated = blind(plain, bipolar={"one": ("C3", "Cz"), "two": ("C4", "Cz")})
    assert_allclose(stated.predict_proba(plain), blind(named).predict_proba(named))
    with pytest.raises(ValueError, match="two electrodes"):
        blind(plain, bipolar={"one": "C3-Cz"})
    with pytest.raises(ValueError, match="bipolar names three"):
        blind(plain, bipolar={"three": ("C3", "Cz")})


def test_channels_map_by_name_pair_and_position():
    def cap(*names):
        nowhere = np.full(3, np.nan)
        return Cap(
            names, np.array([standard_positions().get(n, nowhere) for n in names])
        )

    source = cap("FC3", "C5", "C3", "C1", "CP3")
    covered, M = map_cap(source, cap("Oz", "C3", "FC3-CP3", "FCC3"), None)
    assert covered.tolist() == [1, 2, 3]
    assert_allclose(M[:2], [[0, 0, 1, 0, 0], [1, 0, 0, 0, -1]])
    assert_allclose(M[2], [0.5, 0, 0.5, 0, 0], atol=0.15)
    with pytest.raises(ValueError, match="set_montage"):  # BioSemi's C3 is frontal
        names = [f"{row}{n}" for row in "ABCD" for n in range(1, 33)]
        map_cap(source, Cap(names, np.full((128, 3), np.nan)), None)

    average = np.eye(3) - 1 / 3
    assert_allclose(rereference(np.eye(3), average), average, atol=1e-12)
    assert_array_equal(rereference(np.eye(3), np.eye(3)), np.eye(3))


def test_what_it_cannot_serve_is_refused(epochs):
    with pytest.raises(ValueError, match=r"None of the channels \(O1, O2\)"):
        blind(epochs, picks=["O1", "O2"])
    with pytest.raises(ValueError, match="within the prior's, 4 to 40 Hz"):
        blind(epochs, l_freq=1)
    with pytest.raises(ValueError, match=r"Give mne\.Epochs"):
        blind(epochs.get_data()[:, :21], sfreq=128, cue=1)
    with pytest.raises(ValueError, match="matrix='waveform'"):
        blind(epochs, matrix="waveform")
    with pytest.raises(ValueError, match="left_hand, rest, right_hand"):
        Decoder(prior=motor_prior()).fit_unlabeled(
            epochs[:10], classes=["left", "lfet"]
        )


def test_classes_match_by_name(epochs):
    trials, decoder = epochs[:8], Decoder(prior=motor_prior())
    expected = clone(decoder).fit(trials).predict_proba(trials)
    y = trials.events[:, 2]
    for X, labels in [
        (renamed(trials, "Left Hand", "RIGHT"), None),
        (trials, y - 1),
        (renamed(trials, "T1", "T2"), np.array(["left", "right-hand"])[y - 1]),
    ]:
        assert_allclose(decoder.fit(X, labels).predict_proba(X), expected)
    for names in (("T1", "T2"), ("left", "rigth"), ("left", "Left Hand"), ("L", "R")):
        with pytest.raises(ValueError, match="Say which is which"):
            decoder.fit(renamed(trials, *names))


def test_a_calibration_may_have_more_classes_or_other_ones():
    epochs = simulate_motor_imagery(n_trials=150, n_classes=3, depth=0.6)
    for trials in (epochs, epochs["right_hand", "feet"]):
        decoder = Decoder(prior=motor_prior()).fit(trials[:24])
        assert decoder.classes_.tolist() == sorted(trials.event_id.values())
        assert decoder.score(trials[24:]) > 0.75
        assert decoder.score(trials[24:]["feet"]) > 0.6


def test_rest_is_a_class_where_it_is_asked_for(epochs):
    rest = epochs[:20].crop(-1, 0.5).shift_time(1)
    task = epochs[:20].crop(1, 2.5).shift_time(-1)
    decoder = Decoder(prior=motor_prior(), tmin=0.25, tmax=1.25)
    decoder.fit_unlabeled([rest, task], classes=["left", "right", "rest"])
    assert decoder.class_names_ == ["left_hand", "rest", "right_hand"]
    p = decoder.predict_proba([rest, task])[:, 1]
    assert roc_auc_score(np.arange(40) < 20, p) > 0.7


@pytest.mark.parametrize("matrix", ["power", "signal"])
def test_labels_improve_on_it_and_overrule_it(epochs, matrix):
    epochs = epochs.copy().pick(MOTOR)
    decoder = Decoder(matrix=matrix, prior=motor_prior())
    test, y = epochs[100:], epochs.events[100:, 2]
    none = log_loss(y, clone(decoder).fit_unlabeled(epochs[:10]).predict_proba(test))
    assert log_loss(y, decoder.fit(epochs[:100]).predict_proba(test)) < none
    swapped = renamed(epochs, "right_hand", "left_hand")
    alone = Decoder(matrix=matrix).fit(swapped[:100]).score(swapped[100:])
    assert decoder.fit(swapped[:100]).score(swapped[100:]) > alone - 0.04


def test_no_labels_decode_another_labs_recordings(shared_data):
    scores = []
    for path in sorted(shared_data.glob("eeg/iv2b_B*.npz")):
        stored = np.load(path)
        day = stored["session"] == 3
        info = mne.create_info(["C3", "Cz", "C4"], 250, "eeg")
        trials = mne.EpochsArray(stored["X"][day], info)
        scores.append(
            roc_auc_score(stored["y"][day], blind(trials).decision_function(trials))
        )
    assert np.mean(scores) > 0.75


def other_day(epochs, seed):
    gains = np.random.default_rng(seed).uniform(0.6, 1.6, (32, 1))
    return mne.EpochsArray(
        gains * epochs.get_data(), epochs.info, epochs.events, -1, epochs.event_id
    )


@pytest.mark.filterwarnings("ignore:.*(channel|electrode)")
@pytest.mark.parametrize("matrix", ["power", "signal"])
def test_a_decoder_adapts_to_the_next_day_and_is_its_prior(epochs, matrix, tmp_path):
    Decoder(matrix=matrix).fit(epochs[:60]).save(tmp_path / "decoder.h5")
    decoder, day = read_decoder(tmp_path / "decoder.h5"), other_day(epochs[80:], 1)
    before = decoder.predict_proba(epochs[:5])
    adapted = decoder.adapt(day[:20])
    assert adapted.score(day[20:]) > decoder.score(epochs[100:]) - 0.1
    assert abs(adapted.decision_function(day[:20]).mean()) < 1e-3
    assert_array_equal(decoder.predict_proba(epochs[:5]), before)

    after = clone(Decoder(matrix=matrix, prior=adapted))
    assert after.prior == adapted.to_prior()
    assert auc(after.fit(day[:6]), day[20:]) > 0.8
    small = day.pick(["C3", "Cz", "C4"])
    assert auc(after.fit_unlabeled(small[:20]), small[20:]) > 0.8
    with pytest.raises(ValueError, match="at least 4"):
        decoder.adapt([epochs[name][0] for name in epochs.event_id])


@pytest.mark.parametrize("matrix", ["power", "signal"])
def test_groups_are_aligned_each_by_itself(others, epochs, matrix):
    epochs = epochs[:90].pick(MOTOR)
    days = [other_day(trials, seed).pick(MOTOR) for seed, trials in enumerate(others)]
    groups = np.repeat(["c", "a", "b"], 40)
    grouped = Decoder(matrix=matrix).fit(days, groups=groups).adapt(epochs[:30])
    pooled = Decoder(matrix=matrix, prior=fit_prior(days, matrix=matrix)).fit_unlabeled(
        epochs[:30]
    )
    assert grouped.score(epochs[30:]) > 0.75
    assert (
        np.corrcoef(*(d.decision_function(epochs) for d in (grouped, pooled)))[0, 1]
        > 0.95
    )


def test_groups_that_cannot_be_aligned_are_named(epochs):
    firsts = np.unique(epochs.events[:, 2], return_index=True)[1]
    with pytest.raises(ValueError, match="one has 2"):
        Decoder().fit(epochs[:22], groups=np.isin(range(22), firsts))
    with pytest.raises(ValueError, match="only one class"):
        Decoder().fit(epochs[:22], groups=epochs.events[:22, 2])
