import warnings
from contextlib import nullcontext
from functools import cache

import matplotlib.pyplot as plt
import mne
import mne_bids
import numpy as np
import pytest

import bci2dml

SMALL_CAP = ["F3", "F4", "C3", "Cz", "C4", "P3", "P4", "Oz"]


_simulate_once = cache(bci2dml.simulate_motor_imagery)


def simulate(seed, cap=SMALL_CAP, **changes):
    options = {"n_trials": 24, "n_runs": 2, "depth": 0.8, "sfreq": 80.0} | changes
    return _simulate_once(random_state=seed, **options).copy().pick(cap)


def write_run(root, epochs, names=("left", "right"), bads=(), **entities):
    rate, step = epochs.info["sfreq"], len(epochs.times)
    signal = np.pad(np.hstack(epochs.get_data()), ((0, 0), (step, step)), "wrap")
    raw = mne.io.RawArray(signal, mne.create_info(epochs.ch_names, rate, "eeg"))
    onsets = (1 + np.arange(len(epochs))) * step / rate - epochs.tmin
    cues = np.array(names)[epochs.events[:, 2] - 1]
    raw.set_annotations(mne.Annotations(onsets, 0, cues))
    raw.info["bads"] = list(bads)
    path = mne_bids.BIDSPath(
        root=root, datatype="eeg", **{"task": "imagery"} | entities
    )
    return mne_bids.write_raw_bids(
        raw, path, format="BrainVision", allow_preload=True, verbose="error"
    )


@pytest.fixture(name="simulate", scope="session")
def simulate_fixture():
    """Make a small simulated session."""
    return simulate


@pytest.fixture(name="study", scope="session")
def study_fixture(without_controls):
    """Run a study of Decoder alone, with no closing warnings or, unasked, controls."""

    def run(data, controls=False, **options):
        with (
            warnings.catch_warnings(action="ignore", category=UserWarning),
            nullcontext() if controls else without_controls(),
        ):
            return bci2dml.study(
                data, **{"methods": [], "n_permutations": 19} | options
            )

    return run


@pytest.fixture(name="write_run", scope="session")
def write_run_fixture():
    """Write simulated trials as a continuous run of a BIDS dataset."""
    return write_run


@pytest.fixture(autouse=True)
def tidy():
    with mne.use_log_level("warning"):
        yield
    plt.close("all")
