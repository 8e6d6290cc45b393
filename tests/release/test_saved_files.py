"""What earlier releases saved opens, and gives the numbers that it gave then.

The files in format_2/, format_3/ and format_4/ are the output of this module, run as a
script on commits 7db145d, 1c7e8f6 and eeb9626. Never write them again. Their trials are
simulated. Four in each hold a part of the motor prior, whose averages are PhysioNet's
(Schalk et al., 2004; Goldberger et al., 2000).
"""

import json
import sys
from pathlib import Path

import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose

import bci2dml
from bci2dml import Decoder, SpatioTemporalFilter

HERE = Path(__file__).parent
CHANNELS = ["FC1", "FC2", "C3", "Cz", "C4", "CP1"]
CUES = {"left_hand": 1, "right_hand": 2}
DECODERS = [
    *("power", "power_from_prior", "power_with_prior", "power_from_own_prior"),
    *("signal", "signal_from_prior", "signal_with_prior", "waveform", "covariance"),
]
SELF_PACED = ["self_paced_power", "self_paced_signal"]
PRIORS = ["prior_power", "prior_signal"]


def as_raw(signal, codes):
    raw = mne.io.RawArray(signal, mne.create_info(CHANNELS, 64, "eeg"), verbose=False)
    names = np.array(list(CUES))[codes - 1]
    return raw.set_annotations(
        mne.Annotations(3 + 6 * np.arange(len(codes)), 2.5, names)
    )


def as_epochs(raw):
    events = mne.events_from_annotations(raw, CUES, verbose=False)[0]
    return mne.Epochs(raw, events, CUES, -1, 2.9, None, preload=True, verbose=False)


def as_late_epochs(raw):
    """Return Epochs as MOABB gives them: band-passed, with the cue at 2 s."""
    epochs = as_epochs(raw.copy().filter(8, 30, verbose=False))
    return epochs.crop(0, 2.4).shift_time(2).set_annotations(None)


def covariances(epochs):
    windows = bci2dml.BandpassWindow().fit_transform(epochs)
    return windows @ windows.swapaxes(1, 2)


def recording():
    stored = np.load(HERE / "format_2/simulated.npz")
    return as_raw(1e-6 * stored["microvolts"].astype(float), stored["codes"])


def use(name, folder):
    """Return the numbers that a user gets from a file."""
    path, raw = folder / f"{name}.h5", recording()
    epochs = as_epochs(raw)
    if name == "filters":
        step = bci2dml.read_filter(path)
        return {
            "features": step.transform(epochs),
            "signals": step.apply(raw).get_data()[:, 500:510],
            "patterns": 1e6 * step.patterns_,
            "kernels": step.kernels_,
        }
    if name in PRIORS:
        prior = bci2dml.read_prior(path)
        if prior.tmax == "auto":  # where the annotations ended a new fit's window
            epochs.crop(tmax=2.5, include_tmax=False)
        decoder = Decoder(prior=prior, matrix=prior.matrix).fit_unlabeled(epochs)
        return {"probabilities": decoder.predict_proba(epochs)}
    decoder = bci2dml.read_decoder(path)
    if name in SELF_PACED:
        found = bci2dml.replay(decoder, raw)
        return {
            "probabilities": found.probabilities[::16],
            "evidence": found.evidence[8::16],
            "threshold": found.threshold[:1],
            "commands": found.commands.onset,
        }
    X = covariances(epochs) if name == "covariance" else epochs
    patterns = decoder.patterns_[:2]
    return {
        "probabilities": decoder.predict_proba(X),
        "adapted": decoder.adapt(X).predict_proba(X),
        "patterns": patterns / abs(patterns).max(),
    }


def assert_as_released(found, name, folder):
    expected = json.loads((folder / "expected.json").read_text())[name]
    assert found.keys() == expected.keys()
    for key, values in expected.items():
        actual = found[key]
        if key == "patterns" and name != "filters":  # a Decoder's had arbitrary scales
            actual, values = (
                x / np.abs(x).max(1, keepdims=True) for x in (actual, values)
            )
        assert_allclose(actual, values, atol=1e-5, err_msg=key)


@pytest.mark.parametrize("name", ["filters", *DECODERS, *SELF_PACED, *PRIORS])
@pytest.mark.parametrize("release", ["format_2", "format_3", "format_4"])
def test_a_file_gives_its_numbers_also_once_saved_again(release, name, tmp_path):
    folder = HERE / release
    assert_as_released(use(name, folder), name, folder)
    kind = "filter" if name == "filters" else "prior" if name in PRIORS else "decoder"
    opened = getattr(bci2dml, f"read_{kind}")(folder / f"{name}.h5")
    opened.save(tmp_path / f"{name}.h5")
    assert_as_released(use(name, tmp_path), name, folder)


@pytest.mark.parametrize("release", ["format_2", "format_3", "format_4"])
def test_saved_decoder_detects_bridged_channels(release):
    epochs = as_epochs(recording())
    epochs.apply_function(
        lambda x: x.mean(1, keepdims=True) + 0 * x, ["C3", "FC1"], channel_wise=False
    )
    with pytest.warns(bci2dml.ElectrodeWarning, match="FC1.*C3"):
        bci2dml.read_decoder(HERE / release / "signal.h5").predict(epochs)


def test_decoder_of_late_epochs_keeps_its_window_and_filter():
    # Saved by eeb9626 from Decoder().fit(as_late_epochs(recording())).
    decoder = bci2dml.read_decoder(HERE / "format_4/late_start.h5")
    expected = json.loads((HERE / "format_4/expected.json").read_text())["late_start"]
    assert decoder.time_response()[0][0] == 0
    actual = decoder.predict_proba(as_late_epochs(recording()))
    assert_allclose(actual, expected["probabilities"], atol=1e-5)


def simulate(n_trials, **seeds):
    trials = bci2dml.simulate_motor_imagery(
        n_trials=n_trials, n_runs=1, span=(1, 3.5), depth=0.6, sfreq=64, **seeds
    ).pick(CHANNELS)
    rests = bci2dml.simulate_motor_imagery(
        n_trials=n_trials, n_runs=1, depth=0, sfreq=64, **seeds
    ).pick(CHANNELS)
    parts = rests.get_data()[..., -64:], trials.get_data()[..., :-1]
    return np.hstack(np.concatenate(parts, axis=2)), trials.events[:, 2]


def write_files(folder):
    raw = as_raw(*simulate(30, random_state=0))
    epochs = as_epochs(raw)
    others = [as_epochs(as_raw(*simulate(20, subject=s))) for s in (1, 2)]
    motor = bci2dml.motor_prior(exclude=[s for s in range(1, 110) if s != 7])
    models = {
        "filters": SpatioTemporalFilter().fit(epochs),
        "waveform": Decoder(matrix="waveform", tmax=1.25).fit(epochs),
        "covariance": Decoder(matrix="covariance").fit(
            covariances(epochs), epochs.events[:, 2]
        ),
    }
    for matrix in ("power", "signal"):
        started = Decoder(matrix=matrix, prior=motor)
        models |= {
            matrix: Decoder(matrix=matrix, rank=3).fit(epochs),
            f"{matrix}_from_prior": Decoder(**started.get_params()).fit_unlabeled(
                epochs
            ),
            f"{matrix}_with_prior": started.fit(epochs),
            f"self_paced_{matrix}": bci2dml.calibrate(
                raw, events=list(CUES), matrix=matrix, rank=2
            ),
            f"prior_{matrix}": bci2dml.fit_prior(others, matrix=matrix),
        }
    own = Decoder(prior=models["prior_power"])
    models["power_from_own_prior"] = own.fit_unlabeled(epochs)
    rows = []
    for name, model in models.items():
        model.save(folder / f"{name}.h5")
        numbers = {k: value.round(7).tolist() for k, value in use(name, folder).items()}
        rows.append(f"{json.dumps(name)}: {json.dumps(numbers)}")
    (folder / "expected.json").write_text("{\n" + ",\n".join(rows) + "\n}\n")


if __name__ == "__main__":
    write_files(Path(sys.argv[1]))
