"""A small simulated session, in memory and in the formats that labs use."""

from types import SimpleNamespace

import mne
import numpy as np
import pandas as pd
import pytest

from bci2dml import Decoder, simulate_motor_imagery
from bci2dml._cli import main

CHANNELS = ["FC1", "FC2", "C3", "Cz", "C4", "CP5", "CP6", "Pz"]


@pytest.fixture(scope="session")
def _session():
    return simulate_motor_imagery(n_trials=48, n_runs=2, depth=0.7).pick(CHANNELS)


@pytest.fixture
def epochs(_session):
    return _session.copy()


@pytest.fixture(scope="session")
def labels(_session):
    return _session.events[:, 2]


@pytest.fixture(scope="session")
def held_out(labels):
    """Train on the first run, and give the second's probabilities of class 2."""

    def run(trials, **settings):
        decoder = Decoder(**settings).fit(trials[:24], labels[:24])
        return decoder.predict_proba(trials[24:])[:, 1]

    return run


@pytest.fixture(scope="session")
def clean(_session, held_out):
    return held_out(_session)


@pytest.fixture(scope="session")
def decoder(_session):
    return Decoder().fit(_session)


@pytest.fixture(scope="session")
def add_channel():
    def add(recording, name, kind, data):
        info = mne.create_info([name], recording.info["sfreq"], kind)
        if isinstance(recording, mne.BaseEpochs):
            extra = mne.EpochsArray(data[:, None], info, tmin=-1, verbose=False)
        else:
            extra = mne.io.RawArray(data[None], info, verbose=False)
        return recording.add_channels([extra], force_update_info=True)

    return add


@pytest.fixture(scope="session")
def make_raws(_session):
    """Lay each run's trials end to end, with a cue every six seconds from 1 s on."""

    def make(names=("T1", "T2")):
        raws = []
        for run in (_session[:24], _session[24:]):
            data = np.pad(run.get_data(), [(0, 0), (0, 0), (0, 127)], mode="reflect")
            info = mne.create_info(CHANNELS, 128, "eeg")
            raw = mne.io.RawArray(np.hstack(list(data)), info, verbose=False)
            cues = np.array(names)[run.events[:, 2] - 1]
            raws.append(
                raw.set_annotations(mne.Annotations(1 + 6 * np.arange(24), 0, cues))
            )
        return raws

    return make


@pytest.fixture
def save(tmp_path):
    """Save recordings as FIF files, and return their paths."""

    def write(recordings):
        paths = [tmp_path / f"run{n}.fif" for n in range(1, len(recordings) + 1)]
        for recording, path in zip(recordings, paths, strict=True):
            recording.save(path, fmt="double", overwrite=True, verbose="error")
        return paths

    return write


@pytest.fixture
def decode(tmp_path, capsys, monkeypatch, fixed_rank):
    """Run ``bci2dml decode`` without its slow parts: figures and a search for rank."""
    monkeypatch.setattr(
        "bci2dml.viz.make_report", lambda comparison, title: mne.Report()
    )

    def run(paths, *options, events="T1=left,T2=right"):
        out = tmp_path / "out"
        cues = [f"--events={events}"] if events else []
        status = main(["decode", *map(str, paths), *cues, "--out", str(out), *options])
        lines = capsys.readouterr().err.splitlines()
        said = {
            kind: "\n".join(line for line in lines if f"bci2dml: {kind}:" in line)
            for kind in ("error", "warning")
        }
        assert bool(status) == bool(said["error"])
        scores = None if status else pd.read_csv(out / "scores.csv")
        return SimpleNamespace(scores=scores, out=out, **said)

    return run
