"""Trials that a lab has cut itself, in MATLAB's and NumPy's files and in tables."""

import zipfile
from itertools import permutations

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from bci2dml import Decoder, read_decoder, simulate_motor_imagery
from bci2dml._cli import main
from bci2dml._reading.events import event_names
from bci2dml._reading.formats import open_recording
from bci2dml._reading.recordings import read_session
from bci2dml._signal.window_settings import window_to_read

NAMES = ["C3", "Cz", "C4", "Pz"]
EPOCHS = simulate_motor_imagery(n_trials=12, n_runs=1, depth=0.9).pick(NAMES)
X, Y = EPOCHS.get_data(units="uV"), EPOCHS.events[:, 2]
WORDS = np.array(["left", "right"])[Y - 1]


def cells(items):
    array = np.empty(len(items), object)
    array[:] = list(items)
    return array


def read(path, cue=None, **options):
    return read_session([path], None, window_to_read(Decoder(cue=cue)), options)


def check(epochs, labels=Y, tmin=-1):
    np.testing.assert_allclose(epochs.get_data(), EPOCHS.get_data(), atol=1e-11)
    assert event_names(epochs) == list(map(str, labels))
    assert (epochs.ch_names, epochs.info["sfreq"], epochs.tmin) == (NAMES, 128, tmin)


@pytest.mark.parametrize("axes", [*permutations(range(3))])
@pytest.mark.parametrize("suffix", [".npz", ".mat"])
def test_any_order_of_axes_under_any_names(tmp_path, axes, suffix):
    variables = {"daten": X.transpose(axes), "seite": Y[:, None], "orte": NAMES}
    variables |= {"Fs": 128.0, "age": 31, "nr": np.arange(12)}
    path = tmp_path / f"trials{suffix}"
    savemat(path, variables) if suffix == ".mat" else np.savez(path, **variables)
    check(read(path, cue=1), tmin=0)
    with pytest.raises(ValueError, match=r"when the cue comes.*--cue 1"):
        read(path)


FIELDTRIP = {
    "trial": cells(X),
    "time": cells([EPOCHS.times] * 12),
    "label": cells(NAMES),
    "fsample": 128.0,
    "trialinfo": np.c_[Y, np.linspace(0.3, 0.9, 12)],
    "sampleinfo": np.arange(24).reshape(12, 2),
    "hdr": {"Fs": 512.0, "label": cells(["a", "b", "c", "d"])},
    "cfg": {"previous": {"trial": X}},
}
RAGGED = [np.pad(x, [(0, 0), (n, 11 - n)], "edge") for n, x in enumerate(X)]
TIMES = [(np.arange(641 + 11) - 128 - n) / 128 for n in range(12)]


@pytest.mark.parametrize(
    ("variables", "labels"),
    [
        ({"data": FIELDTRIP}, Y),
        (
            FIELDTRIP
            | {
                "trial": cells(
                    [x[:, : 645 + n] for n, x in enumerate(RAGGED)][:8] + RAGGED[8:]
                ),
                "time": cells(
                    [t[: 645 + n] for n, t in enumerate(TIMES)][:8] + TIMES[8:]
                ),
            },
            Y,
        ),
        (
            {
                "EEG": {
                    "data": X.transpose(1, 2, 0),
                    "srate": 128,
                    "times": 1000 * EPOCHS.times,
                    "chanlocs": cells([{"labels": n, "theta": 0.5} for n in NAMES]),
                },
                "info": {"task": {"condition": cells(WORDS)}},
            },
            WORDS,
        ),
        (
            {
                "trials": cells(
                    [{"eeg": x.T, "class": w} for x, w in zip(X, WORDS, strict=True)]
                ),
                "t": EPOCHS.times,
                "clab": NAMES,
            },
            WORDS,
        ),
        ({"x": X / 1e6, "y": np.eye(2)[Y - 1], "ch": NAMES, "sr": 128, "tmin": -1}, Y),
    ],
    ids=["FieldTrip", "unequal", "EEGLAB", "a struct for each", "one-hot, in volts"],
)
def test_structs_and_cells(tmp_path, variables, labels):
    savemat(tmp_path / "trials.mat", variables, do_compression=True)
    check(read(tmp_path / "trials.mat"), labels)


def test_matlab_7_3(tmp_path):
    with h5py.File(path := tmp_path / "trials.mat", "w", userblock_size=512) as file:

        def put(group, name, array, kind="double"):
            group[name] = np.atleast_2d(array).T
            group[name].attrs["MATLAB_class"] = np.bytes_(kind)
            return group[name].ref

        struct, refs = file.create_group("data"), file.create_group("#refs#")
        struct.attrs["MATLAB_class"] = np.bytes_("struct")
        for name, array in {"eeg": X.T, "y": Y * 1.0, "fs": 128.0}.items():
            put(struct, name, array)
        names = [put(refs, n, np.array([*map(ord, n)], "u2"), "char") for n in NAMES]
        put(struct, "label", np.array(names, h5py.ref_dtype), "cell")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\x02IM")
    check(read(path, cue=1), tmin=0)


@pytest.mark.parametrize(
    ("change", "message", "options"),
    [
        ({"X2": X[::-1]}, r"any of X \(12 x 4 x 641\), X2.*signal=X", {"signal": "X"}),
        (
            {"hand": Y, "y": None, "mood": Y[::-1]},
            "--cue-column hand",
            {"cue_column": "hand"},
        ),
        ({"sfreq": None}, "--sfreq", {"sfreq": 128}),
    ],
)
def test_what_is_open_is_asked_for(tmp_path, change, message, options):
    variables = {"X": X, "y": Y, "names": NAMES, "sfreq": 128, "tmin": -1} | change
    np.savez(
        path := tmp_path / "a.npz",
        **{k: v for k, v in variables.items() if v is not None},
    )
    with pytest.raises(ValueError, match=message):
        read(path)
    check(read(path, **options))


def test_axes_of_one_length_are_asked_for(tmp_path):
    np.savez(path := tmp_path / "a.npz", X=X[:4], y=[1, 2, 2, 1], fs=128)
    with pytest.raises(ValueError, match="axes=trials,channels,times"):
        open_recording(path)
    found = open_recording(path, {"axes": ["channels", "trials", "times"]})
    np.testing.assert_allclose(found.get_data(units="uV"), X[:4].swapaxes(0, 1))


class Trap:
    def __reduce__(self):
        return pytest.fail, ("unpickled",)


def test_nothing_is_unpickled(tmp_path):
    np.savez(path := tmp_path / "a.npz", X=cells([Trap()]), y=Y)
    with pytest.raises(ValueError, match="never unpickled"):
        open_recording(path)


def test_a_file_past_the_limit_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr("bci2dml._reading.failures._LARGEST", 2**20)
    with zipfile.ZipFile(path := tmp_path / "a.npz", "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("X.npy", bytes(2**21))
    with pytest.raises(ValueError, match="at most"):
        open_recording(path)


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (lambda t: t, {}),
        (lambda t: t.assign(time=1000 * t["time"]).drop(columns="epoch"), {}),
        (lambda t: t.assign(subject="s1", time=t["time"].round(3)), {}),
        (
            lambda t: t.assign(
                condition=t["condition"].where(t.index % 2 > 0, t["condition"] + " ")
            ),
            {},
        ),
        (lambda t: t.rename(columns={"condition": "hand"}), {"cue_column": "hand"}),
    ],
)
def test_a_table_of_cut_trials(tmp_path, change, options):
    change(EPOCHS.to_data_frame()).to_csv(path := tmp_path / "trials.csv")
    check(read(path, **options), event_names(EPOCHS))
    with pytest.raises(ValueError, match="does not fit 250 Hz"):
        read(path, sfreq=250, **options)


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [("condition", "rest", "within a trial, in row 6"), ("Cz", "−1.5", "in row 6")],
)
def test_a_slip_in_a_table_of_cut_trials_names_its_row(tmp_path, column, cell, message):
    table = EPOCHS.to_data_frame().astype({column: object})
    table.loc[5, column] = cell
    table.to_csv(path := tmp_path / "trials.csv")
    with pytest.raises(ValueError, match=message):
        read(path)


@pytest.mark.filterwarnings("ignore")
def test_every_command_reads_them(tmp_path, capsys, unrendered, no_controls):
    for seed in (0, 1):
        day = simulate_motor_imagery(n_trials=24, depth=0.9, random_state=seed).pick(
            NAMES
        )
        run = np.arange(24) // 12
        data, labels = day.get_data(units="uV"), day.events[:, 2]
        np.savez(tmp_path / f"{seed}.npz", X=data, y=labels, ch=NAMES, fs=128, run=run)
    first, second, out = (str(tmp_path / n) for n in ("0.npz", "1.npz", "out"))
    assert main(["inspect", first]) == 0
    assert "X (24 trials x 4 channels x 641 times)" in capsys.readouterr().out
    assert main(["decode", first, "--cue", "1", "--methods=Decoder", "--out", out]) == 0
    assert "in 2 runs" in capsys.readouterr().out
    assert read_decoder(f"{out}/decoder.h5").window_.times_[0] == 0
    assert main(["predict", f"{out}/decoder.h5", second]) == 0
    assert float(capsys.readouterr().out.split()[-4]) > 0.9
    listing = pd.DataFrame({"subject": [1, 2], "path": [first, second]})
    listing.to_csv(tmp_path / "files.csv", index=False)
    words = [
        str(tmp_path / "files.csv"),
        "--cue=1",
        "--reports=none",
        "--permutations=19",
    ]
    assert main(["study", *words, "--out", f"{out}2"]) == 0
    assert pd.read_csv(f"{out}2/subjects.csv")["roc_auc"].min() > 0.9


@pytest.mark.parametrize(
    ("name", "shape", "options"),
    [
        ("grasp_S02", (15, 625), {}),
        ("iv2a_A01_sample", (22, 500), {"sfreq": 250}),
        ("iv2b_B01", (3, 1000), {"sfreq": 250}),
        ("muse_p300_day1", (4, 231), {"sfreq": 256}),
    ],
)
def test_real_files(shared_data, name, shape, options):
    path = shared_data / "eeg" / f"{name}.npz"
    epochs = open_recording(path, options)
    assert epochs.get_data().shape[1:] == shape
    assert event_names(epochs) == np.load(path)["y"].astype(str).tolist()
