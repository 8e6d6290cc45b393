"""On ordinary Epochs, an estimator agrees with the clean input or names the cause."""

import re
from functools import cache, partial

import mne
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline

from bci2dml import (
    Decoder,
    SpatioTemporalFilter,
    paper_pipeline,
    simulate_motor_imagery,
)

CLASSES = {"left": 1, "right": 2}
SMALL_MONTAGE = ["FC1", "FC2", "C3", "Cz", "C4", "Pz", "Oz"]
LARGE_MONTAGE = [*SMALL_MONTAGE, "F3", "Fz", "F4", "CP1", "CP2", "P3", "P4", "T7", "T8"]
ESTIMATORS = {
    "signal": Decoder,
    "power": partial(Decoder, matrix="power"),
    "waveform": partial(Decoder, matrix="waveform"),
    "prior": partial(Decoder, prior="motor"),
    "filters": lambda **band: make_pipeline(
        SpatioTemporalFilter(**band),
        LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"),
    ),
    "rtdbml": paper_pipeline,
}
N_TRAINING = 28

preprocessing = st.fixed_dictionaries(
    {
        "reference": st.sampled_from([None, "average", ["Oz"]]),
        "band": st.sampled_from([None, None, (1, 36), (7, 35), (8, 13)]),
        "gain": st.sampled_from([1, 1, 0.4, 6, 1e6]),
        "duration": st.sampled_from([0, 0.3, 1, 3.5]),
    }
)


@cache
def simulate_raw(sfreq):
    """Return 44 trials of 5 s with an ERD, and a phase-locked wave for waveforms."""
    epochs = simulate_motor_imagery(
        n_trials=44, n_runs=1, sfreq=sfreq, depth=0.95, bands=[(9, 13)], span=(0, 4)
    ).pick(LARGE_MONTAGE)
    X, codes, times = epochs.get_data(), epochs.events[:, 2], epochs.times
    wave = 1e-5 * np.sin(2 * np.pi * 11 * times) * ((times > 0) & (times < 1))
    X[:, LARGE_MONTAGE.index("Pz")] += (3 - 2 * codes[:, None]) * wave
    signal = np.pad(np.hstack(X[..., :-1]), [(0, 0), (0, sfreq)], "wrap")
    return mne.io.RawArray(signal, epochs.info, verbose=False), codes


def make_epochs(sfreq, channels, crop, reference=None, band=None, gain=1, duration=0):
    raw, codes = simulate_raw(sfreq)
    raw = raw.copy().pick(channels).apply_function(lambda x: gain * x)
    names = np.array(list(CLASSES))[codes - 1]
    raw.set_annotations(mne.Annotations(1 + 5 * np.arange(44), duration, names))
    if reference:
        raw.set_eeg_reference(reference)
    if band:
        raw.filter(*band)
    events, _ = mne.events_from_annotations(raw, CLASSES)
    return mne.Epochs(raw, events, CLASSES, *crop, baseline=None, preload=True)


def predict(name, train, test):
    # As the warning advises for Epochs with a narrower band.
    estimator = ESTIMATORS[name](h_freq=min(train.info["lowpass"], 30))
    estimator.fit(train[:N_TRAINING], train.events[:N_TRAINING, 2])
    return estimator.predict_proba(test[N_TRAINING:])


def list_causes(name, crop, training, testing):
    """Return the words of the errors that these inputs justify."""
    differences = {
        "reference": "EEG references",
        "band": "filtered differently",
        "gain": "units|gain" if name == "waveform" else None,
    }
    return [
        cause
        for key, cause in differences.items()
        if cause and training[key] != testing[key]
    ] + (["cover only"] if name == "rtdbml" and crop[1] < 2 else [])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ESTIMATORS)
@settings(max_examples=8)
@given(
    sfreq=st.sampled_from([80, 100, 160]),
    channels=st.sampled_from([SMALL_MONTAGE, LARGE_MONTAGE]),
    start=st.sampled_from([-1, -0.2, 0, 0.3]),
    stop=st.sampled_from([0.85, 1.3, 2.5, 3.9]),
    training=preprocessing,
    changes=st.dictionaries(
        st.sampled_from(["reference", "band", "gain", "duration"]),
        preprocessing,
        max_size=2,
    ),
)
def test_output_agrees_with_the_clean_input_or_the_error_names_the_cause(
    name, sfreq, channels, start, stop, training, changes
):
    testing = training | {key: other[key] for key, other in changes.items()}
    layout = sfreq, channels, (start, stop)
    with mne.use_log_level("error"):
        train, test = (make_epochs(*layout, **steps) for steps in (training, testing))
        try:
            actual = predict(name, train, test)
        except ValueError as error:
            causes = list_causes(name, (start, stop), training, testing)
            assert causes, error
            assert re.search("|".join(causes), str(error))
            return
        clean = make_epochs(*layout)
        expected = predict(name, clean, clean)
    assert np.isfinite(actual).all()
    is_confident = expected.max(axis=1) > 0.75
    agrees = actual.argmax(axis=1) == expected.argmax(axis=1)
    assert np.sum(is_confident & ~agrees) <= 2
