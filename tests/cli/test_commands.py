import errno
import os
import subprocess
import sys
from functools import partial
from types import SimpleNamespace

import mne
import numpy as np
import pandas as pd
import pytest

from bci2dml import Decoder, read_decoder, simulate_motor_imagery
from bci2dml._cli import main

RESULTS = ["decoder.h5", "report.html", "scores.csv"]
METHODS = ["Paper's recipe", "CSP+Euclidean", "PCA+Euclidean", "Decoder"]
PICKS = ["C3", "C1", "Cz", "C2", "C4", "Pz"]


def run(*words):
    return main([str(word) for word in words])


def contents(folder):
    return sorted(path.name for path in folder.iterdir())


def record(path, day):
    """Save a simulated run, with cues T1 and T2 and a rest marker T0 after each."""
    epochs = simulate_motor_imagery(n_trials=20, n_runs=1, depth=0.8, random_state=day)
    raw = mne.io.RawArray(np.hstack(epochs.get_data()), epochs.info, verbose=False)
    onsets = epochs.events[:, 0] / 128
    raw.annotations.append(onsets, 0, [f"T{code}" for code in epochs.events[:, 2]])
    raw.annotations.append(onsets[:-1] + 3.5, 0, "T0")
    raw.save(path, verbose="error")
    return epochs


@pytest.fixture(scope="module")
def session(tmp_path_factory, captions_alone):
    """A decoded session, with names that a page or a spreadsheet might run."""
    folder = tmp_path_factory.mktemp("session")
    files = [folder / "run1.fif", folder / "=1+1 & co.fif"]
    for day, path in enumerate(files):
        record(path, day)
    words = [
        "decode",
        *files,
        "--events",
        "T1=<b>x</b>, T2==1+1",
        "--out",
        folder / "out",
    ]
    options = [
        "--band",
        7,
        28,
        "--window",
        0.5,
        2.5,
        "--picks",
        ",".join(PICKS).lower(),
    ]
    options += ["--methods", "CSP+LDA"]
    with captions_alone():
        assert run(*words, *options) == 0
    return SimpleNamespace(
        words=[*words[:-2], *options],
        out=folder / "out",
        model=folder / "out" / "decoder.h5",
        new_file=folder / "new.fif",
        new_epochs=record(folder / "new.fif", 2),
    )


@pytest.fixture
def quick(monkeypatch, fixed_rank):
    """Leave out the slow parts: the figures, and the recipe's search for a rank."""
    monkeypatch.setattr(
        "bci2dml.viz.make_report", lambda comparison, title: mne.Report()
    )


def test_demo(tmp_path, capsys, fixed_rank, unrendered, no_controls, monkeypatch):
    short = partial(simulate_motor_imagery, sfreq=80, n_trials=60)
    monkeypatch.setattr("bci2dml._simulation.simulate_motor_imagery", short)
    monkeypatch.setattr("bci2dml._evaluation.reproduction._RTDBML_PERMUTATIONS", 19)
    assert run("demo", "--out", tmp_path / "a" / "b") == 0
    printed = capsys.readouterr()
    assert all(text in printed.out for text in [*METHODS, "Simulated", "Chance level"])
    assert "Cross-validating" in printed.err
    assert "warning" not in printed.err
    assert sorted(path.name for path in (tmp_path / "a" / "b").iterdir()) == RESULTS
    scores = pd.read_csv(tmp_path / "a" / "b" / "scores.csv").set_index(
        ["fold", "method"]
    )
    assert list(scores.loc["mean"].index) == METHODS
    assert scores.loc[("mean", "Decoder"), "accuracy"] > 0.75
    report = (tmp_path / "a" / "b" / "report.html").read_text("utf-8")
    assert report.index("V: temporal filters") < report.index("The components that")


@pytest.mark.parametrize(
    ("events", "options", "has_prior"),
    [
        ("Left,right fist", [], True),
        ("up,down", [], False),
        ("left,right", ["--band", 2, 39.5], False),
        ("left,right", ["--matrix", "waveform"], False),
    ],
)
def test_the_two_hands_get_a_row_for_the_prior(
    tmp_path, quick, events, options, has_prior
):
    epochs = simulate_motor_imagery(n_trials=20, n_runs=1).pick(["C3", "Cz", "C4"])
    epochs.event_id = dict(zip(events.split(","), (1, 2), strict=True))
    epochs.save(file := tmp_path / "one-epo.fif")
    assert run("decode", file, "--out", tmp_path, *options) == 0
    methods = pd.read_csv(tmp_path / "scores.csv")["method"].unique().tolist()
    assert methods == ["Decoder", *["Decoder+prior"] * has_prior, "CSP+LDA", "TS+LR"]


def test_the_options_reach_the_saved_decoder(session):
    decoder = read_decoder(session.model)
    assert (decoder.l_freq, decoder.h_freq, decoder.tmin, decoder.tmax) == (
        7,
        28,
        0.5,
        2.5,
    )
    assert decoder.patterns_.shape[1] == len(PICKS)


def test_names_stay_text_in_the_report_and_the_table(session):
    page = (session.out / "report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;x&lt;/b&gt;" in page
    assert "<b>x</b>" not in page
    assert "co.fif" in page.split("<title>")[1].split("</title>")[0]
    assert "'=1+1 & co.fif" in set(pd.read_csv(session.out / "scores.csv")["fold"])


def test_earlier_results_are_moved_and_not_lost(session, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(
        "bci2dml.viz.make_report", lambda comparison, title: mne.Report()
    )
    (tmp_path / "earlier-1").mkdir()
    for name in [*RESULTS, "notes.txt"]:
        (tmp_path / name).write_text("mine")
    assert run(*session.words, "--picks", "nowhere", "--out", tmp_path) == 1
    assert (tmp_path / "scores.csv").read_text() == "mine"
    assert run(*session.words, "--out", tmp_path) == 0
    assert str(tmp_path / "earlier-2") in capsys.readouterr().out
    assert [(tmp_path / "earlier-2" / name).read_text() for name in RESULTS] == [
        "mine"
    ] * 3
    assert (tmp_path / "notes.txt").read_text() == "mine"
    assert (tmp_path / "scores.csv").read_text() == (
        session.out / "scores.csv"
    ).read_text()


def test_two_commands_into_one_folder_keep_their_results_whole(
    session, tmp_path, quick, monkeypatch
):
    def make_report(comparison, title):
        n_channels = comparison.decoder.patterns_.shape[1]
        if n_channels == len(PICKS):  # the other command overtakes this one
            assert run(*session.words, "--picks", "C3,C4", "--out", tmp_path) == 0
        return mne.Report(title=f"On {n_channels} channels")

    monkeypatch.setattr("bci2dml.viz.make_report", make_report)
    assert run(*session.words, "--out", tmp_path) == 0
    assert contents(tmp_path) == sorted([*RESULTS, "earlier-1"])
    for folder, n_channels in ((tmp_path, len(PICKS)), (tmp_path / "earlier-1", 2)):
        assert read_decoder(folder / "decoder.h5").patterns_.shape[1] == n_channels
        assert f"On {n_channels} channels" in (folder / "report.html").read_text("utf8")


def test_a_disk_without_room_fails_before_the_work(session, tmp_path, capsys):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    try:
        status = run(*session.words, "--out", tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    printed = capsys.readouterr()
    assert (status, printed.out, contents(tmp_path)) == (1, "", [])
    assert "Cannot write to" in printed.err


def test_a_disk_that_fills_up_keeps_what_was_written(
    session, tmp_path, capsys, quick, monkeypatch
):
    def save(path, **options):
        path.write_text("<html>")
        raise OSError(errno.ENOSPC, "")

    monkeypatch.setattr(
        "bci2dml.viz.make_report", lambda _, title: SimpleNamespace(save=save)
    )
    (tmp_path / "report.html").write_text("earlier")
    assert run(*session.words, "--out", tmp_path) == 1
    assert "No space left" in capsys.readouterr().err
    assert contents(tmp_path) == ["decoder.h5", "earlier-1", "scores.csv"]
    assert (tmp_path / "earlier-1" / "report.html").read_text() == "earlier"


@pytest.mark.skipif(sys.platform != "linux", reason="others allow no such name")
def test_names_that_are_not_utf_8(session, tmp_path, capsys, quick):
    odd = os.fsdecode("café".encode("latin1"))
    (tmp_path / f"{odd}.fif").symlink_to(session.new_file)
    files, out = [session.words[1], tmp_path / f"{odd}.fif"], tmp_path / odd
    options = ["--events", f"T1={odd},T2=thé", "--picks", "C3,C4", "--out", out]
    assert run("decode", *files, *options) == 0
    assert r"caf\xe9.fif" in set(pd.read_csv(out / "scores.csv")["fold"])
    assert run("predict", out / "decoder.h5", files[1]) == 0
    assert r"p(caf\xe9)" in capsys.readouterr().out


def test_predict_passes_arguments_to_the_reader(session, capsys):
    words = ["predict", session.model, session.new_file, "--reader"]
    assert run(*words, "allow_maxshield=true", "--reader", "on_split_missing=warn") == 0
    assert run(*words, "colour=red") == 1
    assert "'colour'" in capsys.readouterr().err


def test_an_unusable_folder_fails_before_the_work(tmp_path, capsys):
    (tmp_path / "file").touch()
    assert run("demo", "--out", tmp_path / "file" / "out") == 1
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert "Cannot write to" in printed.err


def test_predict_uses_the_events_of_training(session, tmp_path, capsys):
    assert (
        run("predict", session.model, session.new_file, "--out", tmp_path / "p.csv")
        == 0
    )
    table = pd.read_csv(tmp_path / "p.csv")
    expected = read_decoder(session.model).predict_proba(session.new_epochs)
    np.testing.assert_allclose(table[["p(<b>x</b>)", "p(=1+1)"]], expected, atol=2e-3)
    np.testing.assert_allclose(table["onset"], session.new_epochs.events[:, 0] / 128)
    assert set(table["prediction"]) == {"<b>x</b>", "'=1+1"}
    accuracy = np.mean(expected.argmax(axis=1) + 1 == session.new_epochs.events[:, 2])
    assert f"Accuracy: {accuracy:.3f} on 20 trials" in capsys.readouterr().out
    assert (
        run("predict", session.model, session.new_file, "--out", tmp_path / "p.csv")
        == 1
    )
    assert "exists" in capsys.readouterr().err


def test_predict_at_other_events_gives_no_accuracy(session, capsys):
    assert run("predict", session.model, session.new_file, "--events", "T0") == 0
    printed = capsys.readouterr().out
    assert printed.count(" T0 ") == 19
    assert "Accuracy" not in printed


def test_predict_with_a_decoder_saved_from_python(session, tmp_path, capsys):
    Decoder(picks=PICKS).fit(session.new_epochs).save(tmp_path / "own.h5")
    session.new_epochs.save(tmp_path / "new-epo.fif", verbose=False)
    assert run("predict", tmp_path / "own.h5", tmp_path / "new-epo.fif") == 0
    printed = capsys.readouterr()
    assert "learned from 20 of these 20" in printed.err
    assert "Accuracy" not in printed.out and len(printed.out.splitlines()) == 21
    assert run("predict", tmp_path / "own.h5", session.new_file) == 0
    printed = capsys.readouterr()
    assert "every event is taken as a cue" in printed.err
    assert [printed.out.count(f" T{n} ") for n in range(3)] == [19, 10, 10]


def test_predict_names_what_is_wrong(session, tmp_path, capsys):
    lacking = tmp_path / "lacking.fif"
    mne.io.read_raw(session.new_file, verbose="error").drop_channels("C4").save(
        lacking, verbose="error"
    )
    assert run("predict", session.model, lacking) == 0
    printed = capsys.readouterr()
    assert "C4 (every trial)" in printed.err
    assert "on 20 trials" in printed.out
    data, labels = session.new_epochs.get_data(PICKS), session.new_epochs.events[:, 2]
    Decoder(sfreq=128, cue=1).fit(data, labels).save(tmp_path / "array.h5")
    for words, message in [
        ((tmp_path / "array.h5", session.new_file), "fitted on an array"),
        ((session.new_file, session.model), "new.fif"),
        ((tmp_path / "absent.h5", lacking), "absent.h5"),
        ((session.model, lacking, "--events", "T1,T9"), "no event 'T9'"),
    ]:
        assert run("predict", *words) == 1
        assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    "option",
    [
        "--events=T1=",
        "--events=T1=a,T1=b",
        "--events=,",
        "--cue=nan",
        "--reader=latin1",
    ],
)
def test_malformed_options(option, capsys):
    with pytest.raises(SystemExit, match="2"):
        run("decode", "run.edf", "--out", "out", option)
    assert f"argument {option.partition('=')[0]}" in capsys.readouterr().err


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "bci2dml", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(name in done.stdout for name in ("demo", "decode", "predict"))
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "argparse" in loaded
    assert not loaded & {"mne", "sklearn", "matplotlib", "moabb"}


def test_physionet_subject_7(shared_data, tmp_path, quick):
    files = [next(shared_data.rglob(f"S007R{run:02}.edf")) for run in (4, 8, 12)]
    assert (
        run(
            "decode",
            *files,
            "--events",
            "T1=left,T2=right",
            "--methods=Decoder",
            "--out",
            tmp_path,
        )
        == 0
    )
    scores = pd.read_csv(tmp_path / "scores.csv").set_index(["method", "fold"])
    n_trials, accuracy, roc_auc = scores.loc[("Decoder", "mean")]
    assert n_trials == 45
    assert accuracy >= 0.85
    assert roc_auc >= 0.95


def test_the_switches_reach_the_saved_decoder(session, tmp_path, quick):
    assert (
        run(*session.words, "--rank", 0, "--no-electrode-check", "--out", tmp_path) == 0
    )
    decoder = read_decoder(tmp_path / "decoder.h5")
    assert (decoder.rank, decoder.check_electrodes) == (0, False)
