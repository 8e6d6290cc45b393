"""How labels meet the prior, in the tiles and in the filters."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

import bci2dml
from bci2dml import Decoder, SpatioTemporalFilter, motor_prior
from bci2dml._cli import main
from bci2dml._fitting import learning
from bci2dml._fitting.swap import contradicts

PICKS = ["FC1", "FC2", "FC5", "FC6", "C3", "C1", "Cz", "C2", "C4", "CP1", "CP2"]
KINDS = ["power", "signal"]


def simulate(**options):
    defaults = {"n_trials": 120, "n_runs": 1, "depth": 0.5}
    return bci2dml.simulate_motor_imagery(**defaults | options).pick(PICKS)


def auc(decoder, epochs, codes=(1, 2)):
    names = np.array(list(epochs.event_id))[epochs.events[:, 2] - 1]
    kept = np.isin(epochs.events[:, 2], codes)
    scores = decoder.decision_function(epochs)
    return roc_auc_score(names[kept] == decoder.class_names_[1], scores[kept])


@pytest.fixture(scope="module")
def hands():
    return simulate()


@pytest.fixture(scope="module")
def swapped(hands):
    epochs = hands.copy()
    epochs.events[:, 2] = 3 - epochs.events[:, 2]
    return epochs


def test_the_transformer_needs_no_labels_and_is_saved_with_its_prior(hands, tmp_path):
    step = SpatioTemporalFilter(prior=motor_prior()).fit_unlabeled(hands[:10])
    peaks = [PICKS[i] for i in abs(step.patterns_[:2]).argmax(axis=1)]
    assert dict(zip(peaks, step.drops_, strict=False)) == {
        "C3": "right_hand",
        "C4": "left_hand",
    }
    step.save(tmp_path / "filters.h5")
    saved = bci2dml.read_filter(tmp_path / "filters.h5")
    assert saved.prior == motor_prior()
    assert_allclose(saved.transform(hands), step.transform(hands))
    with pytest.raises(ValueError, match="must come from a prior"):
        SpatioTemporalFilter().fit_unlabeled(hands)


@pytest.mark.parametrize("prior", [None, motor_prior()])
def test_the_decoder_has_the_transformers_filters(hands, prior):
    step = SpatioTemporalFilter(prior=prior).fit(hands[:40])
    decoder = Decoder(matrix="signal", prior=prior).fit(hands[:40])
    assert_allclose(decoder.metric_.L_, step.metric_.L_)
    assert_allclose(decoder.metric_.R_, step.metric_.R_)
    assert len(np.unique(step.kernels_, axis=0)) == 4
    assert_allclose(
        clone(step).fit_transform(hands[:40]), step.transform(hands[:40]), atol=1e-6
    )


def test_boosting_moves_the_filters_unless_it_is_switched_off(hands):
    def atoms(temperature):
        return SpatioTemporalFilter(temperature=temperature).fit(hands[:40]).filters_

    assert_allclose(atoms(1e5), atoms(1e6), rtol=0.01, atol=100)
    assert not np.allclose(atoms(1), atoms(1e6), rtol=0.01, atol=100)


def test_the_share_is_estimated_from_how_far_a_person_differs(monkeypatch):
    shares, shrink = [], learning.shrink
    monkeypatch.setattr(
        learning,
        "shrink",
        lambda *a: shares.append((found := shrink(*a)).share) or found,
    )

    def share(epochs):
        Decoder(matrix="power", prior=motor_prior()).fit(epochs)
        return shares[-1]

    elsewhere = (
        simulate(depth=0.7)
        .rename_channels({"C3": "FC6", "FC6": "C3"})
        .set_montage(None)
    )
    assert share(simulate(depth=0)) < 0.3 < 0.6 < share(elsewhere)


@pytest.mark.parametrize("matrix", KINDS)
def test_swapped_labels_are_named_and_then_believed(swapped, matrix):
    with pytest.warns(UserWarning, match="swapped"):
        decoder = Decoder(matrix=matrix, prior=motor_prior()).fit(swapped[:30])
    assert auc(decoder, swapped[30:]) > 0.8


def test_every_way_in_names_swapped_labels(
    swapped, tmp_path, capsys, unrendered, no_controls
):
    blind = Decoder(prior=motor_prior()).fit_unlabeled(swapped)
    with pytest.warns(UserWarning, match="swapped"):
        assert blind.score(swapped) < 0.3
    with pytest.warns(UserWarning, match="swapped"):
        SpatioTemporalFilter(prior=motor_prior()).fit(swapped)
    swapped[:30].save(path := tmp_path / "run-epo.fif", verbose="error")
    assert main(["predict", "motor", str(path)]) == 0
    assert "swapped" in capsys.readouterr().err
    words = ["--prior", "motor", "--methods", "Decoder", "--out", str(tmp_path)]
    assert main(["decode", str(path), *words]) == 0
    assert "swapped" in capsys.readouterr().out
    assert "may be swapped" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_sound_labels_are_seldom_called_swapped(hands, recwarn):
    Decoder(prior=motor_prior()).fit(hands)
    assert not recwarn
    rng, codes = np.random.default_rng(0), np.arange(30) % 2
    alarms = [contradicts(rng.standard_t(3, (30, 2)), codes, 0, 1) for _ in range(1500)]
    assert 0.003 < np.mean(alarms) < 0.02


@pytest.mark.parametrize("matrix", KINDS)
def test_feet_and_both_hands_need_no_labels(matrix):
    epochs = simulate(n_trials=150, n_classes=3, depth=0.7)
    feet = epochs["right_hand", "feet"]
    decoder = Decoder(matrix=matrix, prior=motor_prior())
    decoder.fit_unlabeled(feet[:20], classes=["Right Hand", "feet"])
    assert decoder.class_names_ == ["feet", "right_hand"]
    assert auc(decoder, epochs[60:], [2, 3]) > 0.7

    rests = simulate(n_trials=60, depth=0, random_state=1)
    both = rests.copy()
    names = np.where(np.arange(60) % 2, "both_hands", "rest")
    both.get_data(copy=False)[1::2, [PICKS.index("C3"), PICKS.index("C4")]] *= 0.7
    decoder.fit_unlabeled(both, classes=["both_hands", "rest"])
    assert decoder.score(both, names) > 0.75
    assert decoder.fit(both[:20], names[:20]).score(both[20:], names[20:]) > 0.75
    with pytest.raises(ValueError, match="cannot tell feet, rest apart"):
        decoder.fit_unlabeled(both, classes=["feet", "rest"])


def test_a_stream_moves_a_boundary_that_few_trials_placed_badly(hands):
    lopsided = np.flatnonzero(hands.events[:, 2] == 1)[:7]
    first = hands[np.r_[lopsided, np.flatnonzero(hands.events[:, 2] == 2)[:1]]]
    decoder = Decoder(prior=motor_prior(), causal=True).fit_unlabeled(first)
    stream, log_odds = decoder.stream(recenter=True), []
    for trial in hands.get_data(tmax=4)[20:]:
        stream.push(trial)
        log_odds.append(np.diff(np.log(stream.predict_proba())).item())
    fixed = decoder.decision_function(hands[20:])
    assert abs(log_odds[0] - fixed[0]) < 0.2 * abs(fixed[0])  # eight trials still count
    assert abs(np.mean(log_odds[40:])) < abs(fixed[40:].mean()) / 2
