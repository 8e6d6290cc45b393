"""Noise that spreads over the scalp as EEG does, with labels that mean nothing."""

import mne
import numpy as np
import pytest
from scipy.signal import lfilter

CAP = ["FC3", "FC4", "C3", "Cz", "C4", "CP3", "CP4", "Pz"]
HANDS = {"left_hand": 1, "right_hand": 2}


def make_noise(seed, n_trials=24, names=CAP, sfreq=100.0):
    rng = np.random.default_rng(seed)
    sources = rng.normal(size=(n_trials, len(names), round(5 * sfreq)))
    mixing = np.eye(len(names)) + rng.uniform(0, 0.8, (len(names), len(names)))
    data = 1e-6 * mixing @ lfilter([1], [1, -0.9], sources)
    codes = 1 + rng.permutation(n_trials) % 2
    events = np.c_[1000 * np.arange(n_trials), 0 * codes, codes]
    info = mne.create_info(list(names), sfreq, "eeg")
    return mne.EpochsArray(data, info, events, -1, HANDS)


def tell_tale(epochs, names, kind="eeg", scale=1e-5):
    """Add channels of white noise whose size gives each trial's class away."""
    shape = len(epochs), len(names), len(epochs.times)
    data = scale * np.random.default_rng(1).normal(size=shape)
    data *= epochs.events[:, 2, None, None] ** 2
    info = mne.create_info(list(names), epochs.info["sfreq"], kind)
    extra = mne.EpochsArray(data, info, tmin=epochs.tmin)
    return epochs.copy().add_channels([extra], force_update_info=True)


COPIES = {
    "same": lambda e: e,
    "shifted": lambda e: e.crop(-0.99).shift_time(-0.01),
    "late": lambda e: e.crop(0).shift_time(-1),
    "filtered": lambda e: e.filter(6, 35, method="iir", phase="forward"),
    "resampled": lambda e: e.resample(128),
    "re-referenced": lambda e: e.set_eeg_reference(["Pz"]),
    "lost channel": lambda e: e.drop_channels(["Cz"]),
    "reordered, in µV": lambda e: e.reorder_channels(CAP[::-1]).apply_function(
        lambda x: 1e6 * x
    ),
    "backward": lambda e: e[::-1].set_eeg_reference(),
}


@pytest.fixture(autouse=True)
def quiet():
    with mne.use_log_level("error"):
        yield


@pytest.fixture(scope="session")
def noise():
    return make_noise


@pytest.fixture(name="tell_tale", scope="session")
def tell_tale_fixture():
    return tell_tale


@pytest.fixture(scope="session")
def copies():
    return COPIES


@pytest.fixture(params=COPIES)
def copy_of(request):
    return lambda epochs: COPIES[request.param](epochs.copy())
