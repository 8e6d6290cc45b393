"""A model knows what it learned from, and nothing is scored on that."""

import warnings

import mne
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn.model_selection import cross_val_score

import bci2dml
from bci2dml import Decoder, LeftOutWarning, compare, fit_prior, motor_prior, viz
from bci2dml._prediction import predict_recording
from bci2dml._signal.copies import find_known, fingerprint_trials

WINDOW = bci2dml.BandpassWindow()
pytestmark = pytest.mark.filterwarnings("ignore::bci2dml.BCI2DMLWarning")


def auc(epochs, **settings):
    found = compare(epochs, decoder=Decoder(**settings), methods=[], progress=False)
    return found.mean_scores["roc_auc"].item()


def predict(decoder, epochs, folder):
    epochs.save(folder / "day-epo.fif", overwrite=True)
    return predict_recording(decoder, folder / "day-epo.fif", None)


def test_a_copy_is_found_and_other_trials_are_not(noise, copy_of):
    known = [fingerprint_trials(noise(seed), WINDOW) for seed in (0, 1)]
    new = fingerprint_trials([copy_of(noise(1)[:10]), noise(2)], WINDOW)
    found = find_known(new, known)
    assert found[1, :10].all() and found.sum() == 10


def test_a_run_is_found_among_many_trials(noise):
    long, other = noise(0, 400, ["C3", "Cz", "C4"]), noise(1, 300, ["C3", "Cz", "C4"])
    new = fingerprint_trials([other, long[200:215].set_eeg_reference()], WINDOW)
    (found,) = find_known(new, [fingerprint_trials(long, WINDOW)])
    assert found[300:].all() and found.sum() < 18


def test_a_fingerprint_is_small_and_depends_on_its_trial_alone(noise):
    epochs = noise(0)
    whole, one = (fingerprint_trials(e, WINDOW) for e in (epochs, epochs[3]))
    assert whole.phases[0].size < 1000 and whole.phases.max() < 16
    assert np.mean(whole.phases[3] == one.phases[0]) > 0.99
    # Even the signal's opposite has the same.
    turned = fingerprint_trials(epochs[3].apply_function(lambda x: -x), WINDOW)
    assert np.mean(turned.phases == one.phases) > 0.99


def test_a_prior_of_the_scored_trials_alone_is_refused(noise, copy_of):
    with pytest.raises(ValueError, match="very trials"):
        auc(copy_of(noise(0)), prior=fit_prior([noise(0)]))


@pytest.mark.parametrize(
    "score",
    [
        lambda e, d: bci2dml.decode_over_time(e, decoder=d),
        lambda e, d: bci2dml.component_tfr(e, decoder=d),
        lambda e, d: viz.check_components(d.fit(e), e),
        lambda e, d: compare(e, methods={"own": d}),
        lambda e, d: bci2dml.study({"a": e}, decoder=d),
    ],
)
def test_every_score_refuses_a_decoder_of_its_trials_as_the_prior(noise, score):
    with pytest.raises(ValueError, match="very trials"):
        score(noise(0), Decoder(prior=Decoder().fit(noise(0))))


def test_a_prior_does_without_the_recording_that_is_scored(noise, tmp_path):
    fit_prior([noise(1), noise(0), noise(2)]).save(tmp_path / "prior.h5")
    with pytest.warns(LeftOutWarning, match="prior's recording 1"):
        score = auc(noise(0), prior=bci2dml.read_prior(tmp_path / "prior.h5"))
    assert score == pytest.approx(auc(noise(0), prior=fit_prior([noise(1), noise(2)])))


@pytest.mark.parametrize("as_array", [False, True])
def test_scikit_learns_folds_do_not_leak_through_the_prior(noise, as_array):
    epochs = noise(0, 40)
    X, y = epochs.get_data() if as_array else epochs, epochs.events[:, 2]
    options = {"sfreq": 100, "cue": 1} if as_array else {}
    prior = Decoder(**options).fit(X, y)
    leaky, clean = (
        cross_val_score(Decoder(prior=p, **options), X, y, cv=3, scoring="roc_auc")
        for p in (prior, None)
    )
    np.testing.assert_allclose(leaky, clean)


def test_a_prior_passes_on_what_it_knew(noise):
    monday = Decoder().fit(noise(0))
    tuesday = Decoder(prior=monday).fit(noise(1))
    with pytest.raises(ValueError, match="prior was learned from 24"):
        tuesday.score(noise(0))
    with pytest.warns(LeftOutWarning, match="prior's recording 1"):
        auc(noise(0), prior=tuesday)


@pytest.mark.filterwarnings("error::bci2dml.LeftOutWarning")
def test_new_trials_and_learning_further_stay_easy(noise, tmp_path):
    yesterday = Decoder().fit(noise(0))
    assert predict(yesterday, noise(1), tmp_path)["correct"].notna().all()
    further = Decoder(prior=yesterday).fit([noise(0), noise(1)])
    assert len(further._model.fingerprints) == 2
    assert 0 <= further.score(noise(0)) <= 1 and 0 <= further.score(noise(2)) <= 1


def test_predict_scores_only_the_trials_that_are_new(noise, tmp_path):
    Decoder().fit(noise(0)[:12]).save(tmp_path / "decoder.h5")
    decoder = bci2dml.read_decoder(tmp_path / "decoder.h5")
    with pytest.warns(LeftOutWarning, match="learned from 12 of these 24"):
        table = predict(decoder, noise(0).filter(2, None, method="iir"), tmp_path)
    assert table["prediction"].notna().all()
    assert table["correct"].isna().tolist() == [True] * 12 + [False] * 12


def test_a_prior_with_no_labels_gives_no_score_to_its_own_trials(noise, tmp_path):
    assert "correct" not in predict(
        Decoder(prior=fit_prior([noise(0)])), noise(0), tmp_path
    )


def test_the_motor_prior_leaves_out_its_person_in_any_fit(shared_data):
    raw = mne.io.read_raw(next(shared_data.glob("mne_data/**/S007R04.edf")))
    epochs = mne.Epochs(raw, None, ["T1", "T2"], -1, 4, None, preload=True)
    names = np.where(epochs.events[:, 2] == epochs.event_id["T1"], "left", "right")
    single = [epochs[index] for index in range(len(epochs))]
    for fit in (
        lambda prior: Decoder(prior=prior).fit_unlabeled(epochs[:6]),
        lambda prior: Decoder(prior=prior).fit(single, names),
        lambda prior: bci2dml.SpatioTemporalFilter(prior=prior).fit(epochs, names),
    ):
        with pytest.warns(LeftOutWarning, match="subject 7 is left out"):
            found = fit("motor").transform(epochs)
        assert np.array_equal(found, fit(motor_prior(exclude=7)).transform(epochs))


@pytest.mark.usefixtures("no_controls")
@settings(max_examples=2, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data())
def test_noise_is_never_decoded(noise, tell_tale, copies, tmp_path_factory, data):
    """Each way in gives 0.86 or more if it leaks; chance has an SD of about 0.1."""
    seed = data.draw(st.integers(0, 1000))
    extra = data.draw(st.sampled_from([["HEO"], ["FDS_L", "Ch9"], ["Interpolate"]]))
    change = copies[data.draw(st.sampled_from(sorted(copies)))]
    day, other = noise(seed, 60), noise(seed + 1)
    own = fit_prior([change(day.copy()), other])
    prior = data.draw(st.sampled_from([own, own, "motor", None]))
    epochs = tell_tale(day, extra)
    assert auc(epochs, prior=prior) < 0.8

    with warnings.catch_warnings(action="ignore"):
        people = {"a": epochs, "copy": change(day.copy()), "b": noise(seed + 2, 40)}
        result = bci2dml.study(
            people,
            decoder=Decoder(prior=prior),
            methods=[],
            evaluations=["within-session", "cross-subject"],
            n_permutations=19,
        )
    assert result.failures["subject"].tolist() == ["copy"]
    assert result.means["roc_auc"].max() < 0.75
    assert not result.subjects["above_chance"].any()

    decoder = Decoder(prior=prior).fit(epochs[:20])
    table = predict(decoder, epochs, tmp_path_factory.mktemp("day"))
    assert table["correct"][:20].isna().all() and table["correct"].mean() < 0.75
