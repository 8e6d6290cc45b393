"""Electrodes that fail after training, or during it, are named and worked around."""

import warnings
from pathlib import Path

import mne
import numpy as np
import pytest

from bci2dml import (
    BandpassWindow,
    Decoder,
    SpatioTemporalFilter,
    motor_prior,
    read_decoder,
    read_filter,
    simulate_motor_imagery,
)

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

MOTOR = [row + side for row in ("FC", "CP") for side in "5126"]
MOTOR += [row + side for row in ("F", "C", "P") for side in "3z4"] + ["C1", "C2"]
TIMES = np.arange(641) / 128 - 1
FAULTS = {
    "flat": lambda x: 0 * x,
    "railed": lambda x: np.where(TIMES > 1.5, 3e-3, x),
    "clipping": lambda x: x.clip(*np.quantile(x[:, 256:384], [0.3, 0.7], 1)[..., None]),
    "noisy": lambda x: x + 2e-4 * np.random.default_rng(0).standard_normal(x.shape),
    "humming": lambda x: x + 2e-4 * np.sin(2 * np.pi * 50 * TIMES),
    "popping": lambda x: x + 5e-4 * (TIMES > 1.4) * np.exp(-5 * (TIMES - 1.4).clip(0)),
    "amplified": lambda x: 4 * x,
}


@pytest.fixture(scope="module")
def session():
    return simulate_motor_imagery(n_trials=80, n_runs=2, depth=0.7).pick(MOTOR)


@pytest.fixture(scope="module")
def model(session):
    return Decoder().fit(session[:40])


@pytest.fixture
def later(session):
    return session[40:]


def spoil(epochs, fault, *names, trials=slice(None)):
    epochs = epochs.copy()
    data = epochs.get_data(copy=False)
    for index, name in enumerate(names):
        row = epochs.ch_names.index(name)
        data[trials, row] = FAULTS[fault](data[trials, row])
        data[:, row] = np.roll(data[:, row], 7 * index, axis=1)
    return epochs


def warned(use, epochs, match):
    with pytest.warns(UserWarning, match=match) as caught:
        result = use(epochs)
    assert len(caught) == 1
    return result


def resemble(found, expected):
    """Whether scores follow the clean ones, and are not shifted towards a class."""
    shift = abs(np.mean(found - expected)) / expected.std()
    return np.corrcoef(found, expected)[0, 1] > 0.9 and shift < 0.2


def test_sound_trials_pass_untouched(model, later):
    assert np.array_equal(model._model.windows(later), model.window_.transform(later))


@pytest.mark.parametrize("fault", FAULTS)
def test_a_failing_channel_is_named_and_worked_around(model, later, fault):
    spoilt = spoil(later, fault, "C3")
    before = spoilt.get_data()
    named = r"channels: C3 \([^)]*\)\. Check"
    found = warned(model.decision_function, spoilt, named)
    assert resemble(found, model.decision_function(later))
    assert np.array_equal(spoilt.get_data(), before)


@pytest.mark.parametrize("matrix", ["signal", "waveform"])
def test_other_kinds_of_decoder(session, later, matrix, tmp_path):
    Decoder(matrix=matrix).fit(session[:40]).save(tmp_path / "model.h5")
    model = read_decoder(tmp_path / "model.h5")
    found = warned(model.decision_function, spoil(later, "noisy", "C3"), "C3")
    assert resemble(found, model.decision_function(later))


@pytest.mark.parametrize(
    "fit",
    [
        lambda epochs: Decoder(prior=motor_prior()).fit_unlabeled(epochs[:4]),
        lambda epochs: Decoder().fit(epochs, groups=np.arange(40) // 20),
    ],
    ids=["unlabelled", "groups"],
)
def test_other_ways_to_fit(session, later, fit):
    model = fit(session[:40])
    found = warned(model.decision_function, spoil(later, "noisy", "C3"), "C3")
    assert np.mean((found > 0) == (model.decision_function(later) > 0)) >= 0.8


def test_a_rebuilt_channel_keeps_its_own_share_of_power(model, later):
    electrodes, windows = model._model.electrodes, model.window_.transform(later)
    bad = np.array(MOTOR) == "C3"
    predicted = electrodes.regression(bad)[bad] @ windows[:, ~bad]
    rebuilt = np.array([electrodes.replace(w, bad, True)[bad] for w in windows])
    own = np.var(windows[:, bad] - predicted)
    assert np.var(rebuilt - predicted) == pytest.approx(own, rel=0.3)


def test_several_faults_at_once(model, later):
    spoilt = spoil(spoil(later, "noisy", "FC5", "CP1"), "flat", "F4")
    spoilt.drop_channels("Pz")
    named = r"channels: FC5 [^,]*, CP1 [^,]*, F4 [^,]*, Pz \(every trial\)\."
    found = warned(model.decision_function, spoilt, named)
    assert resemble(found, model.decision_function(later))


def test_bridged_channels(model, later):
    data, pair = later.get_data(copy=False), [MOTOR.index("C3"), MOTOR.index("C1")]
    data[:, pair] = data[:, pair].mean(axis=1, keepdims=True)
    warned(model.predict, later, r"C3 \(every trial\), C1 \(every trial\)")


def test_a_fault_that_an_average_reference_has_spread(session, later):
    def average(epochs):
        return epochs.copy().set_eeg_reference(verbose=False)

    model = Decoder().fit(average(session[:40]))
    spoilt = average(spoil(later, "noisy", "C3"))
    found = warned(model.decision_function, spoilt, r"channels: C3 \(every trial\)\.")
    assert resemble(found, model.decision_function(average(later)))


def test_a_trial_is_rounded_alike_in_any_batch(model, later):
    alone = [model.predict_proba(later[index])[0] for index in range(10)]
    np.testing.assert_allclose(model.predict_proba(later)[:10], alone, rtol=1e-12)


def test_a_trial_does_not_depend_on_its_batch(model, later):
    spoilt = spoil(later, "noisy", "C3", trials=[2, 5])
    together = warned(model.predict_proba, spoilt, r"C3 \(trials 2, 5\)")
    alone = warned(model.predict_proba, spoilt[5], r"C3 \(trial 0\)")
    np.testing.assert_allclose(together[[5]], alone)
    np.testing.assert_allclose(together[6:], model.predict_proba(later[6:]))


@pytest.mark.parametrize("count", [7, 13, 19])
@pytest.mark.parametrize("fault", ["noisy", "flat"])
def test_too_many_faults_give_no_opinion(model, later, fault, count):
    spoilt = spoil(later[:5], fault, *MOTOR[:count])
    found = warned(model.predict_proba, spoilt[:3], "(decoded|stalls) in every trial")
    assert found == pytest.approx(0.5)
    if (fault, count) != ("flat", 19):  # which is a stall
        with pytest.raises(ValueError, match="Nothing can be decoded in any trial"):
            model.predict(spoilt)


def test_a_stall_is_named_and_nothing_else(model, later):
    data = later.get_data(copy=False)
    data[3, :, 300:325] = data[3, :, [299]].T
    warned(model.predict, later, "^The signal stalls in trial 3,")


def test_decoding_for_a_stream_reports_and_does_not_warn(model, later):
    windows = model.window_.transform(spoil(later[:3], "noisy", "C3", trials=[1]))
    windows[2, :, 60:] = 0
    _, faults = model._model.screen(windows, np.array(MOTOR) == "Cz")
    named = [[MOTOR[i] for i in np.flatnonzero(row)] for row in faults.failing]
    assert named == [["Cz"], ["C3", "Cz"], ["Cz"]]
    assert (faults.stalled | faults.swamped).tolist() == [False, False, True]


@pytest.mark.parametrize("lose", ["drop", "noisy", "flat"])
def test_adapting_in_other_units_without_a_channel(model, later, lose):
    expected = model.adapt(later).decision_function(later)
    day = later.drop_channels("C3") if lose == "drop" else spoil(later, lose, "C3")
    day.apply_function(lambda x: 1e6 * x)
    adapted = warned(model.adapt, day, r"C3 \(every trial\)")
    assert resemble(warned(adapted.decision_function, day, "C3"), expected)


@pytest.mark.parametrize("fault", ["noisy", "flat"])
def test_a_channel_that_fails_in_some_training_trials(session, model, later, fault):
    spoilt = spoil(session[:40], fault, "C3", trials=slice(30, None))
    mended = warned(Decoder().fit, spoilt, r"C3 \(trials 30, 31")
    assert resemble(mended.decision_function(later), model.decision_function(later))


def test_a_channel_that_is_loud_in_one_class_is_no_fault():
    data = np.random.default_rng(0).standard_normal((80, 6, 128))
    labels = np.arange(80) % 4 == 0
    data[labels, 2] *= 12
    model = Decoder(l_freq=None, h_freq=None, tmin=None, tmax=None)
    assert model.fit(data[:40], labels[:40]).score(data[40:], labels[40:]) == 1


def test_filters_work_around_faults(session, later, tmp_path):
    SpatioTemporalFilter().fit(session[:40]).save(tmp_path / "filter.h5")
    step = read_filter(tmp_path / "filter.h5")
    found = warned(step.transform, spoil(later, "noisy", "C3"), "C3")
    assert resemble(found[:, 0], step.transform(later)[:, 0])
    sources = step.apply(later).get_data()[:, 0].ravel()
    rebuilt = warned(step.apply, later.drop_channels("C3"), "C3").get_data()
    assert np.corrcoef(rebuilt[:, 0].ravel(), sources)[0, 1] > 0.9


def test_the_window_alone_keeps_its_errors(later):
    window = BandpassWindow().fit(later)
    with pytest.raises(ValueError, match="used in training: C3"):
        window.transform(later.drop_channels("C3"))


@pytest.mark.parametrize("kind", ["power", "waveform"])
def test_decoders_of_format_1(kind):
    folder = Path(__file__).parents[1] / "decoder" / "format_1"
    model = read_decoder(folder / f"{kind}.h5")
    data = np.load(folder / "simulated_trials.npy").astype(float)
    model.predict(data)
    data[:, 1] += 30 * data.std() * np.random.default_rng(0).normal(size=data.shape[2])
    warned(model.predict, data, r"channels: \w+ \(every trial\)\.")


def test_real_trials_of_another_run_pass(shared_data):
    folder = shared_data / "mne_data/MNE-eegbci-data/files/eegmmidb/1.0.0/S007"
    runs = []
    for run in (4, 8):
        raw = mne.io.read_raw_edf(folder / f"S007R{run:02}.edf", verbose=False)
        events, _ = mne.events_from_annotations(raw, {"T1": 1, "T2": 2}, verbose=False)
        runs.append(mne.Epochs(raw, events, None, -1, 4, None, verbose=False))
    model = Decoder().fit(runs[0])
    with warnings.catch_warnings(action="error"):
        model.predict(runs[1])
    runs[1].load_data().apply_function(lambda x: 2 * x, picks="C3..")
    warned(model.predict, runs[1], r"channels: C3 \(every trial\)\.")


@pytest.mark.parametrize(
    ("n_trials", "n_channels"), [(13, 19), (13, 6), (5, 19), (20, 19)]
)
def test_bursts_in_training_cost_nothing(session, later, n_trials, n_channels):
    train = session[:40]
    burst = 1e-4 * np.random.default_rng(0).normal(size=(n_trials, n_channels, 128))
    train.get_data(copy=False)[: 2 * n_trials : 2, :n_channels, 256:384] += burst
    unchecked = Decoder(check_electrodes=False).fit(train).score(later)
    with warnings.catch_warnings(action="ignore"):  # it names the bursts
        decoder = Decoder().fit(train)
    assert decoder.score(later) >= unchecked


@pytest.mark.parametrize(
    "gains", [(2, 5, 3, 4, 2.5), (0.2, 0.5, 0.3, 0.25, 0.4), (5, 1, 0.5, 2, 1)]
)
def test_channel_gains_of_a_small_montage_are_no_fault(session, gains):
    epochs = session.copy().pick(["C3", "Cz", "C4", "FC1", "CP2"])
    epochs.get_data(copy=False)[40:] *= np.array(gains)[:, None]
    checked, unchecked = (
        Decoder(check_electrodes=check).fit(epochs[:40]).predict_proba(epochs[40:])
        for check in (True, False)
    )
    np.testing.assert_allclose(checked, unchecked)


def test_channel_gains_of_a_large_montage_reject_no_trial(model, later):
    gains = np.random.default_rng(0).uniform(2, 5, len(MOTOR))
    later.get_data(copy=False)[:] *= gains[:, None]
    with warnings.catch_warnings(action="ignore"):
        assert model.transform(later).any(axis=1).all()


def test_score_omits_a_trial_that_was_not_decoded(model, later):
    spoilt = later.copy()
    noise = np.random.default_rng(0).normal(size=(10, 13, len(TIMES)))
    spoilt.get_data(copy=False)[:10, :13] += 2e-4 * noise
    with pytest.warns(UserWarning) as caught:
        assert model.score(spoilt) == model.score(later[10:])
    assert "omits 10 of 40 trials" in str(caught[-1].message)
    with pytest.warns(UserWarning), pytest.raises(ValueError, match="no score"):
        model.score(spoilt[:2])
