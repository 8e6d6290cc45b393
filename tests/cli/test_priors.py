"""Priors, adaptation and classes' names, through the commands."""

import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import h5py
import mne
import numpy as np
import pandas as pd
import pytest

from bci2dml import (
    Decoder,
    fit_prior,
    motor_prior,
    read_decoder,
    read_prior,
    simulate_motor_imagery,
)
from bci2dml._cli import main

PICKS = ["FC1", "FC2", "C3", "Cz", "C4", "CP1", "CP2"]
HANDS = ["left_hand", "right_hand"]
# Release 3cfeb80 saved it as decode does, with T1=left,T2=right, from C3, Cz and C4 of
# simulate_motor_imagery(n_trials=20, n_runs=1, depth=0.8).
FORMAT_1 = Path(__file__).with_name("format_1") / "simulated_decoder.h5"


def simulate(day, **settings):
    epochs = simulate_motor_imagery(
        n_trials=20, n_runs=1, depth=0.8, random_state=day, **settings
    )
    return epochs.pick(PICKS)


def to_raw(epochs, cues=("T1", "T2"), rest=None):
    raw = mne.io.RawArray(np.hstack(epochs.get_data()), epochs.info, verbose=False)
    onsets = epochs.events[:, 0] / 128
    raw.annotations.append(onsets, 0, [cues[code - 1] for code in epochs.events[:, 2]])
    if rest:
        raw.annotations.append(onsets[:-1] + 3, 0, rest)
    return raw


@pytest.fixture(scope="module")
def days():
    return [simulate(day) for day in (1, 2)]


@pytest.fixture
def save(tmp_path):
    def write(thing, name):
        quiet = {"verbose": "error"} if name.endswith(".fif") else {}
        thing.save(tmp_path / name, overwrite=True, **quiet)
        return tmp_path / name

    return write


@pytest.fixture
def run(capsys):
    def call(*words):
        status = main([str(word) for word in words])
        printed = capsys.readouterr()
        return SimpleNamespace(status=status, out=printed.out, err=printed.err)

    return call


@pytest.fixture
def predict(run, tmp_path):
    def call(*words):
        out = tmp_path / "predictions.csv"
        out.unlink(missing_ok=True)
        result = run("predict", *words, "--out", out)
        assert result.status == 0, result.err
        result.table = pd.read_csv(out)
        result.p = result.table.filter(like="p(").to_numpy()
        return result

    return call


@pytest.fixture
def decode(run, days, save, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "bci2dml.viz.make_report", lambda comparison, title: mne.Report()
    )

    def call(*options, names=("1.fif", "2.fif")):
        files = [save(to_raw(day), name) for day, name in zip(days, names, strict=True)]
        words = ["--events", "T1=left,T2=Right Hand", "--methods", "Decoder"]
        result = run("decode", *files, *words, *options, "--out", tmp_path)
        if result.status == 0:
            result.decoder = read_decoder(tmp_path / "decoder.h5")
            result.scores = pd.read_csv(tmp_path / "scores.csv")
        return result

    return call


def test_decode_passes_its_options_on(decode):
    result = decode(
        *("--prior", "motor", "--exclude-subjects", "3,5", "--matrix", "signal"),
        *("--bipolar", "C3=FC3-CP3", "--class-weight", "left=2"),
        *("--window", 0.5, 1, "--train-window", 0.5, 3.2),
    )
    decoder = result.decoder
    assert decoder.prior == motor_prior(exclude=[3, 5])
    assert (decoder.matrix, decoder.train_window) == ("signal", (0.5, 3.2))
    assert decoder.bipolar == {"C3": ("FC3", "CP3")}
    assert decoder.class_weight == {"left": 2}
    assert set(result.scores["method"]) == {"Decoder"}
    assert result.scores["roc_auc"].min() > 0.8


def test_physionets_files_are_left_out_of_the_motor_prior(decode, predict, tmp_path):
    result = decode("--prior", "motor", names=("S007R04.fif", "s009r08.fif"))
    assert result.decoder.prior == motor_prior(exclude=[7, 9])
    assert "7, 9" in result.err
    words = ["motor", tmp_path / "S007R04.fif"]
    renamed = ["motor", shutil.copy(words[1], tmp_path / "run.fif")]
    assert np.array_equal(
        predict(*words).p, predict(*renamed, "--exclude-subjects", 7).p
    )
    assert not np.allclose(predict(*words).p, predict(*renamed).p)


def test_a_saved_decoder_is_a_prior_and_lends_its_settings(decode, save):
    earlier = Decoder(l_freq=9, tmin=0.5, tmax=2.5).fit(simulate(3))
    decoder = decode("--prior", save(earlier, "earlier.h5")).decoder
    assert decoder.prior == earlier.to_prior()
    assert (decoder.l_freq, decoder.tmin, decoder.tmax) == (9, 0.5, 2.5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--prior Motr", "no file Motr"),
        ("--bipolar C3=FC3-CP3", "Add --prior"),
        ("--exclude-subjects 7", "motor prior alone"),
        ("--prior motor --exclude-subjects 110", "from 1 to 109"),
        ("--prior motor --band 1 30", "4 to 40 Hz"),
        ("--class-weight feet=2", "class_weight must be"),
    ],
)
def test_decode_explains_unsuitable_options(decode, options, message):
    result = decode(*options.split())
    assert result.status == 1
    assert message in result.err


@pytest.mark.parametrize(
    "option",
    [
        "--bipolar=C3",
        "--bipolar=C3=FC3",
        "--bipolar=C3=F3-P3,C3=FC3-CP3",
        "--exclude-subjects=S7",
        "--class-weight=5",
        "--class-weight=a=1,a=2",
        "--class-weight=a=nan",
    ],
)
def test_malformed_options(run, option, capsys):
    with pytest.raises(SystemExit, match="2"):
        run("decode", "run.edf", "--out", "out", option)
    assert f"argument {option.partition('=')[0]}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("cues", "events"),
    [
        (("T1", "T2"), ["--events", "T2=right_hand,T1=left_hand"]),
        (("T1", "T2"), ["--events", "T1=Left Hand,T2=right"]),
        (("left", "Right Hand"), []),
        (("cue/left", "cue/right"), []),
    ],
)
def test_the_motor_prior_predicts_with_no_training(predict, days, save, cues, events):
    result = predict("motor", save(to_raw(days[0], cues, "rest"), "a.fif"), *events)
    expected = Decoder(prior=motor_prior()).fit_unlabeled(days[0])
    np.testing.assert_allclose(result.p, expected.predict_proba(days[0]), atol=5e-3)
    assert list(result.table["event"]) == [HANDS[c - 1] for c in days[0].events[:, 2]]
    assert result.table["correct"].mean() >= 0.8
    assert "on 20 trials" in result.out


def test_the_motor_prior_never_reads_the_labels(predict, days, save):
    words = ["motor", save(to_raw(days[0]), "a.fif"), "--events"]
    right, swapped, unmapped = (
        predict(*words, events)
        for events in ("T1=left,T2=right", "T1=right,T2=left", "T1,T2")
    )
    assert np.array_equal(right.p, swapped.p)
    assert np.array_equal(right.p, unmapped.p)
    assert (right.table["correct"] != swapped.table["correct"]).all()
    assert "Accuracy" not in unmapped.out
    with pytest.raises(AssertionError, match=r"error: .*aligning to one class"):
        predict(*words, "T1=left")


def test_other_events_are_predicted_but_not_scored(predict, days, save):
    path = save(to_raw(days[0], rest="T0"), "a.fif")
    words = ["motor", path, "--window", "1", "2", "--events"]  # T0 would end a trial
    hands, more = (
        predict(*words, "T1=left,T2=right"),
        predict(*words, "T0,T1=left,T2=right"),
    )
    other = more.table["event"] == "T0"
    assert other.sum() == 19
    np.testing.assert_allclose(more.p[~other], hands.p)
    assert list(more.table["correct"].isna()) == list(other)
    assert more.out.splitlines()[-1] == hands.out.splitlines()[-1]
    assert "T0 are predicted but not scored" in more.err
    assert "p(rest)" in predict(*words, "T0=rest,T1=left,T2=right").table


def test_a_prior_takes_a_band_a_window_and_channels(predict, run, days, save):
    file = save(days[0], "a-epo.fif")
    options = ["--band", 7, 26, "--window", 0.5, 3, "--picks", "C3,C4"]
    own = fit_prior([simulate(3, subject=n) for n in (1, 2)], tmin=0.5, tmax=2.5)
    chosen = {"l_freq": 7, "h_freq": 26, "tmin": 0.5, "tmax": 3, "picks": ["C3", "C4"]}
    for words, decoder in [
        (["motor", file, *options], Decoder(prior=motor_prior(), **chosen)),
        ([save(own, "prior.h5"), file], Decoder(prior=own, tmin=0.5, tmax=2.5)),
    ]:
        expected = decoder.fit_unlabeled(days[0]).predict_proba(days[0])
        np.testing.assert_allclose(predict(*words).p, expected, atol=1e-5)
    assert "--band is for a prior" in run("predict", FORMAT_1, file, *options).err


def test_adapting_undoes_a_change_of_gain(predict, days, save):
    decoder = Decoder().fit(days[0])
    later = days[1].copy().apply_function(lambda x: 2.5 * x, picks="C3")
    words = [save(decoder, "decoder.h5"), save(later, "later-epo.fif")]
    adapted = predict(*words, "--adapt")
    expected = decoder.adapt(later).predict_proba(later)
    np.testing.assert_allclose(adapted.p, expected, atol=1e-5)
    assert (
        adapted.table["correct"].mean() > predict(*words).table["correct"].mean() + 0.1
    )


def test_a_decoder_without_labels_follows_a_drifting_boundary(predict, days, save):
    decoder = Decoder(prior="motor").fit_unlabeled(days[0][:6])
    later = days[1].copy().apply_function(lambda x: 2 * x, picks="C3")
    followed = predict(save(decoder, "decoder.h5"), save(later, "later-epo.fif")).p
    fixed = decoder.predict_proba(later)
    assert abs(followed[10:, 0].mean() - 0.5) < abs(fixed[10:, 0].mean() - 0.5) - 0.1


@pytest.mark.parametrize("codes_as_y", [False, True])
def test_a_decoder_of_event_codes_is_matched_by_name(predict, days, save, codes_as_y):
    decoder = Decoder().fit(days[0], days[0].events[:, 2] if codes_as_y else None)
    model = save(decoder, "decoder.h5")
    expected = [HANDS[code - 1] for code in decoder.predict(days[1])]
    renumbered, renamed = days[1].copy(), days[1].copy()
    renumbered.events[:, 2] = 3 - renumbered.events[:, 2]
    renumbered.event_id = {"Left Hand": 2, "right": 1}
    renamed.event_id = {"a": 1, "b": 2}
    for recording, name, events in [
        (renumbered, "a-epo.fif", []),
        (renamed, "a-epo.fif", ["--events", "a=left,b=right"]),
        (to_raw(days[1], ("left_hand", "RIGHT")), "a.fif", []),
        (to_raw(days[1], ("1", "2")), "a.fif", []),
        (to_raw(days[1]), "a.fif", ["--events", "T1=1,T2=right"]),
    ]:
        result = predict(model, save(recording, name), *events)
        assert list(result.table["prediction"]) == expected
        assert result.table["correct"].mean() == decoder.score(days[1]) > 0.8
    with pytest.raises(AssertionError, match=r"error: .*a=left_hand,b=right_hand"):
        predict(model, save(renamed, "b-epo.fif"))


def test_labels_that_are_not_event_codes_never_match_codes(predict, days, save):
    model = save(Decoder().fit(days[0], 3 - days[0].events[:, 2]), "decoder.h5")
    assert predict(model, save(days[1], "a-epo.fif")).table["correct"].mean() > 0.8
    assert "Accuracy" not in predict(model, save(to_raw(days[1], "ab"), "a.fif")).out


def test_a_released_decoder_remembers_its_cues(predict, save):
    trained = simulate(0)
    table = predict(FORMAT_1, save(to_raw(trained, rest="T0"), "a.fif")).table
    assert list(table["event"]) == [
        ("left", "right")[c - 1] for c in trained.events[:, 2]
    ]
    assert table["correct"].mean() > 0.8


def test_a_flipped_bit_in_a_released_files_text_never_hangs(tmp_path):
    whole = FORMAT_1.read_bytes()
    heaps = whole.index(b"GCOL"), whole.rindex(b"GCOL")
    for place in (heap + step for heap in heaps for step in range(80)):
        damaged = bytearray(whole)
        damaged[place] ^= 1 << place % 8
        (tmp_path / f"{place}.h5").write_bytes(damaged)
    # In a process of its own, since nothing interrupts HDF5 when it hangs.
    script = (
        "import sys; from bci2dml import read_decoder\n"
        "for model in sys.argv[1:]:\n"
        "    try: print(type(read_decoder(model)).__name__)\n"
        "    except ValueError as error: print(*str(error).splitlines())"
    )
    models = sorted(tmp_path.glob("*.h5"))
    words = [sys.executable, "-c", script, *models]
    done = subprocess.run(
        words, capture_output=True, text=True, check=True, timeout=120
    )
    errors = done.stdout.splitlines()
    assert len(errors) == len(models) > 50
    assert all("damaged" in line or line == "Decoder" for line in errors)
    assert any("damaged" in line for line in errors)


@pytest.mark.parametrize("events", ["{", "[1]", '{"T1": "a", "T2": "b"}', 7])
def test_a_released_file_with_edited_events(run, days, save, tmp_path, events):
    model, recording = shutil.copy(FORMAT_1, tmp_path), save(to_raw(days[0]), "a.fif")
    before = run("predict", model, recording)
    with h5py.File(model, "r+") as file:
        file.attrs["events"] = events
    after = run("predict", model, recording)
    # HDF5 may keep the text that was replaced, and then the cues are still known.
    assert after == before or (after.status, "damaged" in after.err) == (1, True)


def test_no_change_to_a_saved_decoder_goes_unnoticed(decode, run, tmp_path):
    decode()
    model, whole = tmp_path / "changed.h5", (tmp_path / "decoder.h5").read_bytes()
    heap = whole.index(b"GCOL")
    for place in [*range(heap, heap + 96, 4), *range(20, len(whole), len(whole) // 20)]:
        damaged = bytearray(whole)
        damaged[place] ^= 1
        model.write_bytes(damaged)
        assert "damaged" in run("predict", model, tmp_path / "1.fif").err
    model.write_bytes(whole)
    with h5py.File(model, "r+") as file:
        file.attrs["events"] = '{"T2": "left", "T1": "Right Hand"}'
    assert "damaged" in run("predict", model, tmp_path / "1.fif").err


def write_physionet(folder, subject):
    """Write a simulated run in which a hand calms the rhythm on the opposite side."""
    names = list(motor_prior().ch_names)
    cues = ["T0", "T1", "T0", "T2"] * 3
    rng = np.random.default_rng(subject)
    data = rng.normal(0, 1e-5, (len(cues), len(names), 800))
    for cue, channel in (("T1", "C4"), ("T2", "C3")):
        data[np.array(cues) == cue, names.index(channel)] *= 0.3
    info = mne.create_info(
        [name.capitalize().ljust(4, ".") for name in names], 160, "eeg"
    )
    raw = mne.io.RawArray(np.hstack(data), info, verbose=False)
    raw.annotations.append(5 * np.arange(len(cues)), 4.1, cues)
    folder.mkdir(parents=True)
    raw.export(folder / f"S{subject:03}R04.edf", verbose="error")


def test_the_motor_prior_is_built_from_a_folder(run, predict, days, save, tmp_path):
    words = ["motor-prior", tmp_path / "data", "--out", tmp_path / "new" / "prior.h5"]
    assert "no file such as S001R04.edf" in run(*words).err
    for subject in (2, 4, 6):
        write_physionet(tmp_path / "data" / f"S{subject:03}", subject)
    assert "24 trials of 2 subjects" in run(*words, "--exclude", 4).out
    assert read_prior(words[-1]).class_names == motor_prior().class_names
    table = predict(words[-1], save(days[0], "a-epo.fif")).table
    assert table["correct"].mean() > 0.8
    assert "exists" in run(*words).err


def test_the_packaged_prior_is_what_the_command_builds(run, shared_data, tmp_path):
    assert (
        run("motor-prior", shared_data / "mne_data", "--out", tmp_path / "p.h5").status
        == 0
    )
    built, packaged = read_prior(tmp_path / "p.h5"), motor_prior()
    assert (built.n_trials, built.ch_names) == (packaged.n_trials, packaged.ch_names)
    ours, theirs = (prior._spectra.values for prior in (built, packaged))
    np.testing.assert_allclose(ours, theirs, rtol=2e-3, atol=1e-4 * abs(theirs).max())
