"""Training and new trials that were preprocessed differently."""

import warnings

import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose

from bci2dml import (
    Decoder,
    RTDBMLFilter,
    SpatioTemporalFilter,
    compare,
    read_decoder,
    simulate_motor_imagery,
    viz,
)

pytestmark = pytest.mark.filterwarnings("ignore:The Epochs are already band-passed")

SMALL_MONTAGE = ["FC1", "FC2", "C3", "Cz", "C4", "CP5", "CP6", "Pz"]
REFERENCES = {
    "recorded": lambda epochs: epochs,
    "average": lambda epochs: epochs.set_eeg_reference(verbose=False),
    "projector": lambda epochs: epochs.set_eeg_reference(
        projection=True, verbose=False
    ),
    "temporal": lambda epochs: epochs.set_eeg_reference(["T7", "T8"], verbose=False),
    "Oz": lambda epochs: epochs.set_eeg_reference(["Oz"], verbose=False),
}


@pytest.fixture(scope="module")
def recording():
    return simulate_motor_imagery(n_trials=60, n_runs=2, depth=0.7, sfreq=100)


@pytest.fixture(scope="module")
def subject_7(shared_data):
    directory = shared_data / "mne_data/MNE-eegbci-data/files/eegmmidb/1.0.0/S007"
    runs = []
    for run in (4, 8, 12):
        raw = mne.io.read_raw_edf(directory / f"S007R{run:02}.edf", verbose=False)
        mne.datasets.eegbci.standardize(raw)
        events, _ = mne.events_from_annotations(raw, {"T1": 1, "T2": 2}, verbose=False)
        runs.append(mne.Epochs(raw, events, None, -1, 4, None, verbose=False))
    with mne.use_log_level("error"):
        return mne.concatenate_epochs(runs[:2]), runs[2].load_data()


@pytest.mark.filterwarnings("ignore:Flat channels")
@pytest.mark.parametrize("matrix", ["signal", "power"])
@pytest.mark.parametrize("training", ["recorded", "average", "Oz"])
def test_large_montage_is_invariant_to_the_reference(recording, training, matrix):
    decoder = Decoder(matrix=matrix).fit(REFERENCES[training](recording[:40]))
    expected = decoder.predict_proba(REFERENCES[training](recording[40:]))
    with warnings.catch_warnings(action="error", category=UserWarning):
        for rereference in REFERENCES.values():
            actual = decoder.predict_proba(rereference(recording[40:]))
            assert_allclose(actual, expected, atol=1e-3)


@pytest.mark.parametrize("matrix", ["signal", "power", "waveform"])
def test_average_reference_of_training_is_applied_to_new_trials(recording, matrix):
    epochs = recording.copy().pick(SMALL_MONTAGE)
    averaged = REFERENCES["average"](epochs.copy())
    decoder = Decoder(matrix=matrix).fit(averaged[:40])
    assert_allclose(
        decoder.predict_proba(epochs[40:]), decoder.predict_proba(averaged[40:]), 1e-4
    )


def test_small_montage_rejects_another_reference(recording, tmp_path):
    Decoder(picks=SMALL_MONTAGE).fit(recording[:40]).save(tmp_path / "decoder.h5")
    decoder = read_decoder(tmp_path / "decoder.h5")
    with pytest.raises(ValueError, match="different EEG references"):
        decoder.predict(REFERENCES["average"](recording[40:]))
    with pytest.raises(ValueError, match="different EEG references"):
        decoder.predict(REFERENCES["average"](recording[40].pick(SMALL_MONTAGE)))
    # The flag alone is no evidence: this changes no sample.
    decoder.predict(recording[40:].set_eeg_reference([], verbose=False))


@pytest.mark.parametrize("band", [(8, 13), (15, 30), (None, 20)])
@pytest.mark.parametrize("as_array", [False, True])
def test_narrower_earlier_filter_on_one_side_raises(recording, band, as_array):
    filtered = recording.copy().filter(*band, verbose="error")
    settings = {"sfreq": 100, "cue": 1}
    for train, test in ((filtered, recording), (recording, filtered)):
        train, test = (e.get_data() if as_array else e for e in (train, test))
        decoder = Decoder(**settings).fit(train[:40], recording.events[:40, 2])
        with pytest.raises(ValueError, match="filtered differently"):
            decoder.predict(test[40:])


def test_epochs_and_arrays_with_the_same_samples_agree(
    recording, unrendered, no_controls
):
    epochs = recording.copy().pick(SMALL_MONTAGE).filter(7, 35, verbose="error")
    with pytest.warns(UserWarning, match="filtered a second time"):
        decoder = Decoder().fit(epochs[:40])
    X, y = epochs.get_data(), epochs.events[:, 2]
    on_array = Decoder(sfreq=100, cue=1).fit(X[:40], y[:40])
    expected = decoder.predict_proba(epochs[40:])
    assert_allclose(on_array.predict_proba(X[40:]), expected, atol=1e-6)
    unfiltered = recording[40:].pick(SMALL_MONTAGE)
    assert_allclose(decoder.predict_proba(unfiltered), expected, atol=0.02)
    comparison = compare(epochs, methods="TS+LR", progress=False)
    html = "".join(viz.make_report(comparison, n_permutations=19).html)
    assert "had been filtered at 7–35 Hz" in html
    assert "TS+LR read 0.5 to 3 s" in html


@pytest.mark.parametrize("estimator", [Decoder, SpatioTemporalFilter, RTDBMLFilter])
def test_current_source_density_on_one_side_raises(recording, estimator):
    csd = mne.preprocessing.compute_current_source_density(recording, verbose=False)
    for train, test in ((recording, csd), (csd, recording)):
        with pytest.raises(ValueError, match="current source densities"):
            estimator().fit(train[:40]).transform(test[40:])


@pytest.mark.parametrize("bads", [["C3"], ["C4"], ["C3", "Pz"]])
def test_channel_interpolated_by_the_user_counts_as_bad(recording, bads):
    decoder, test = Decoder().fit(recording[:40]), recording[40:]
    test.info["bads"] = bads
    with pytest.warns(UserWarning, match=bads[0]):
        expected = decoder.predict_proba(test)
    test.interpolate_bads(verbose="error")
    with pytest.warns(UserWarning, match=bads[0]):
        assert_allclose(decoder.predict_proba(test), expected, atol=0.05)


@pytest.mark.parametrize("estimator", [Decoder, SpatioTemporalFilter, RTDBMLFilter])
def test_filters_have_unit_output_and_patterns_the_units_of_the_data(
    recording, estimator
):
    fitted = estimator().fit(recording)
    windows = fitted.window_.transform(recording)
    source = np.convolve((fitted.filters_[0] @ windows).ravel(), fitted.kernels_[0])
    assert source.std() == pytest.approx(1, abs=0.2)
    assert 0.05 < fitted.patterns_[0].max() / windows.std() < 2


@pytest.mark.parametrize("matrix", ["power", "waveform"])
def test_patterns_of_other_matrices_have_the_units_of_the_data(recording, matrix):
    decoder = Decoder(matrix=matrix).fit(recording)
    windows = decoder.window_.transform(recording)
    assert 0.05 < decoder.patterns_[0].max() / windows.std() < 2


def test_third_positional_argument_of_fit_is_not_groups(recording):
    with pytest.raises(TypeError, match="positional"):
        Decoder().fit(recording, None, np.resize([1.0, 2.0], 60))


def test_real_subject_is_decoded_across_references(subject_7):
    train, test = subject_7
    decoder = Decoder().fit(REFERENCES["average"](train.copy()))
    assert decoder.score(test) > 0.9
    assert Decoder().fit(train).score(REFERENCES["Oz"](test.copy())) > 0.9


@pytest.mark.parametrize("estimator", [Decoder, RTDBMLFilter])
def test_short_filtered_windows_of_64_channels_are_not_bridged(subject_7, estimator):
    train, test = (
        epochs.copy().filter(8, 30, verbose=False).crop(1, 2) for epochs in subject_7
    )
    model = estimator(l_freq=None, h_freq=None, tmin=None, tmax=None).fit(train)._model
    _, faults = model.screen(test.get_data())
    assert not model.electrodes.has_full_rank and not faults.failing.any()
    assert estimator().fit(subject_7[0])._model.electrodes.has_full_rank


def test_confidence_matches_accuracy_in_the_next_session(shared_data):
    gaps = []
    for path in sorted(shared_data.glob("eeg/iv2b_B*.npz")):
        stored = np.load(path)
        X, y, session = stored["X"], stored["y"], stored["session"]
        decoder = Decoder(sfreq=250, cue=0).fit(X[session == 3], y[session == 3])
        probabilities = decoder.predict_proba(X[session == 4])
        accuracy = np.mean(probabilities.argmax(axis=1) + 1 == y[session == 4])
        gaps.append(probabilities.max(axis=1).mean() - accuracy)
    assert abs(np.mean(gaps)) < 0.05
