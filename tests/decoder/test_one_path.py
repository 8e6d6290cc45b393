"""Every fit, refit and check takes the same path, so their numbers belong together."""

import warnings

import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose

import bci2dml
from bci2dml import Decoder, SpatioTemporalFilter, motor_prior, viz

PICKS = ["FC1", "FC2", "FC5", "FC6", "C3", "C1", "Cz", "C2", "C4", "CP1", "CP2"]
EVENTS = {"T1": "left", "T2": "right"}


def simulate(**options):
    defaults = {"n_trials": 48, "n_runs": 2, "depth": 0.4}
    return bci2dml.simulate_motor_imagery(**defaults | options).pick(PICKS)


def compare(epochs, **settings):
    return bci2dml.compare(
        epochs, decoder=Decoder(**settings), methods=[], progress=False
    )


@pytest.fixture(scope="module")
def noisy():
    """C3 is thirty times too loud in every fourth trial."""
    epochs = simulate()
    c3 = epochs.get_data(copy=False)[::4, PICKS.index("C3")]
    c3 += 30 * c3.std() * np.random.default_rng(0).standard_normal(c3.shape)
    return epochs


@pytest.mark.filterwarnings("ignore:Worked around")
@pytest.mark.parametrize(
    "settings",
    [{}, {"check_electrodes": False}, {"prior": motor_prior()}, {"matrix": "power"}],
)
def test_the_p_value_is_that_of_the_reported_score(noisy, settings, no_controls):
    comparison = compare(noisy, **settings)
    score = viz.check_trust(comparison, n_permutations=19).score
    assert score == pytest.approx(comparison.mean_scores.roc_auc["Decoder"], abs=1e-6)


def test_scores_over_time_mend_electrodes_too(noisy):
    with pytest.warns(UserWarning, match="failing channels: C3"):
        over_time = bci2dml.decode_over_time(noisy, tmin=1, tmax=2, progress=False)
        scores = compare(noisy, tmin=1, tmax=2).scores
    assert_allclose(over_time.roc_auc[:, 0], scores["roc_auc"])
    assert_allclose(over_time.accuracy[:, 0], scores["accuracy"])


@pytest.mark.parametrize("estimator", [Decoder, SpatioTemporalFilter])
def test_the_electrode_check_can_be_switched_off(noisy, estimator, recwarn, tmp_path):
    unchecked = estimator(check_electrodes=False).fit(noisy)
    features = unchecked.transform(noisy)
    unchecked.save(tmp_path / "saved.h5")
    read = bci2dml.read_decoder if estimator is Decoder else bci2dml.read_filter
    assert_allclose(read(tmp_path / "saved.h5").transform(noisy), features)
    assert not [str(warning.message) for warning in recwarn]
    with pytest.warns(UserWarning, match="failing channels: C3"):
        estimator().fit(noisy)
    with pytest.warns(UserWarning, match="failing channels: C4"):
        unchecked.transform(noisy[1].drop_channels("C4"))


@pytest.mark.parametrize("form", ["runs", "one Epochs", "array"])
def test_a_rereferenced_copy_cannot_reproduce_a_component(form):
    run = simulate(depth=0, n_runs=1, n_trials=24)
    runs = [run, run.copy().set_eeg_reference(["Cz"], verbose="error")]
    trials, y, step = runs, np.tile(run.events[:, 2], 2), SpatioTemporalFilter()
    if form != "runs":
        trials = np.concatenate([each.get_data() for each in runs])
        if form == "array":
            step.set_params(sfreq=128, cue=1)
        else:
            trials = mne.EpochsArray(trials, run.info, tmin=run.tmin, verbose="error")
    with (
        warnings.catch_warnings(action="ignore"),
        pytest.raises(ValueError, match="occur twice"),
    ):
        viz.check_components(step.fit(trials, y), trials, y, n_permutations=19)


def test_a_saved_decoder_keeps_its_rank(tmp_path):
    epochs = simulate()
    decoder = Decoder(rank=2).fit(epochs)
    decoder.save(tmp_path / "decoder.h5")
    saved = bci2dml.read_decoder(tmp_path / "decoder.h5")
    assert saved._model.kind == decoder._model.kind
    assert saved.adapt(epochs)._model.kind.rank == saved.rank == 2


def test_class_weight_applies_without_labels():
    epochs = simulate()

    def log_odds(class_weight):
        decoder = Decoder(prior=motor_prior(), class_weight=class_weight)
        return decoder.fit_unlabeled(epochs).decision_function(epochs)

    assert_allclose(log_odds({"right_hand": 3}) - log_odds(None), np.log(3))
    with pytest.raises(ValueError, match="class_weight must be"):
        log_odds("nonsense")


@pytest.mark.parametrize(
    "settings", [{}, {"prior": motor_prior()}, {"matrix": "waveform"}]
)
def test_rank_0_learns_no_metric(settings, tmp_path):
    epochs = simulate(depth=0.7)
    decoder = Decoder(rank=0, **settings).fit(epochs[:30])
    matrices = decoder.matrix_.transform(decoder.window_.transform(epochs[:3]))
    assert_allclose(decoder.transform(epochs[:3]), matrices.reshape(3, -1))
    assert decoder.patterns_.shape == (0, len(PICKS))
    assert "matrix" in settings or decoder.score(epochs[30:]) > 0.8
    decoder.save(tmp_path / "decoder.h5")
    saved = bci2dml.read_decoder(tmp_path / "decoder.h5")
    assert_allclose(saved.predict_proba(epochs), decoder.predict_proba(epochs))
    with pytest.raises(ValueError, match="rank=0"):
        decoder.plot_patterns()


def test_a_report_and_a_study_say_what_was_switched_off(unrendered):
    epochs, settings = simulate(n_trials=20), {"rank": 0, "check_electrodes": False}
    report = viz.make_report(compare(epochs, **settings), n_permutations=19)
    result = bci2dml.study({"a": epochs}, decoder=Decoder(**settings), methods=[])
    for text in (" ".join(report.html), result.methods_text):
        assert "No metric was learned" in text
        assert "failing electrodes was switched off" in text


@pytest.fixture(scope="module")
def subject_7(shared_data):
    """Under no name of PhysioNet's, so that only the signal tells who it is."""
    raw = mne.io.read_raw_edf(next(shared_data.glob("mne_data/**/S007R04.edf")))
    mne.datasets.eegbci.standardize(raw)
    raw.pick(PICKS)
    return mne.io.RawArray(raw.get_data(), raw.info).set_annotations(raw.annotations)


def test_a_tested_subject_is_kept_out_of_the_prior_everywhere(subject_7):
    whole, without = motor_prior(), motor_prior(exclude=7)
    epochs = mne.Epochs(subject_7, None, list(EVENTS), -1, 4, None, preload=True)
    epochs.event_id = {EVENTS[name]: code for name, code in epochs.event_id.items()}
    uses = [
        lambda prior: compare(epochs, prior=prior).probabilities["Decoder"],
        lambda prior: (
            bci2dml.decode_over_time(
                epochs, decoder=Decoder(prior=prior), tmin=1, tmax=2, progress=False
            ).roc_auc
        ),
        lambda prior: (
            bci2dml.calibrate(subject_7, events=EVENTS, prior=prior).patterns_
        ),
        lambda prior: (
            bci2dml.replay(Decoder(prior=prior), subject_7, events=EVENTS).probabilities
        ),
    ]
    for use in uses:
        with pytest.warns(
            UserWarning, match="subject 7 is left out of the motor prior"
        ):
            found = use(whole)
        assert_allclose(found, use(without))


def test_a_prior_of_the_tested_subject_alone_is_refused(subject_7):
    alone = motor_prior(exclude=set(range(1, 110)) - {7})
    with pytest.raises(ValueError, match="too high"):
        bci2dml.calibrate(subject_7, prior=alone)
