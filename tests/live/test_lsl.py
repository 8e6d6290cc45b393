"""``bci2dml live`` against streams that these tests start, on the loopback."""

import signal
import subprocess
import sys
import uuid
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import islice
from types import SimpleNamespace

import mne
import numpy as np
import pandas as pd
import pytest

from bci2dml import Decoder, motor_prior, read_decoder
from bci2dml._cli import main
from bci2dml._live.inlet import Chunk
from bci2dml._live.link import Link
from bci2dml._live.lsl import SelfPaced, inlet_for
from bci2dml._live.stream import Update

PATIENCE = 60  # seconds; only a failing test waits so long


@pytest.fixture
def name(lsl):
    return uuid.uuid4().hex


@contextmanager
def playing(raw, name):
    from mne_lsl.player import PlayerLSL

    player = PlayerLSL(raw.copy(), 16, name=name, annotations=False).start()
    try:
        yield
    finally:
        player.stop()


def link_to(decoder, name, source=None):
    return Link(inlet_for(decoder, name, {}, source), SelfPaced(decoder, None), name)


def listen(lsl, name):
    (found,) = lsl.resolve_streams(PATIENCE, name=name)
    inlet = lsl.StreamInlet(found)
    inlet.open_stream(PATIENCE)
    return inlet


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_a_session_outlasts_a_dropout_and_ctrl_c(lsl, name, model, session, tmp_path):
    log, marks = tmp_path / "log.csv", session.annotations
    rests = marks.onset[marks.description == "T1"][0] - 3
    raw = session.copy().crop(rests, rests + 7).pick(session.ch_names[::-1])
    raw.rename_channels(lambda channel: f"EEG {channel.upper()}-REF")
    words = ["live", model, "--stream", name, "--name", name, "--log", str(log)]
    command = [sys.executable, "-m", "bci2dml", *words, "--wait", str(PATIENCE)]
    with subprocess.Popen(
        [*command, "--seconds", str(2 * PATIENCE)],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        try:
            with playing(raw, name):
                commands = listen(lsl, f"{name}-commands")
                probabilities = listen(lsl, f"{name}-probabilities")
                assert commands.pull_sample(PATIENCE)[0] == ["left"]
            assert any("dropped out" in line for line in process.stderr)
            with playing(raw, name):
                assert any("is back" in line for line in process.stderr)
                probabilities.flush()
                sample, _ = probabilities.pull_sample(PATIENCE)
                assert sample.sum() == pytest.approx(1, abs=1e-5)
                process.send_signal(signal.SIGINT)
                assert process.wait(PATIENCE) == 0
        finally:
            process.kill()
    table = pd.read_csv(log)
    assert "left" in set(table["command"])
    assert np.allclose(
        table[["p(left)", "p(rest)", "p(right)"]].sum(axis=1), 1, 0, 1e-3
    )
    assert table["lsl_time"].diff().max() > 1


@pytest.mark.parametrize("presses", [1, 2])
def test_ctrl_c_waits_for_the_log_unless_pressed_again(
    model, tmp_path, monkeypatch, presses
):
    update = Update(1.0, np.array([1.0, 0, 0]), 9.0, "left", "command")

    def run(link, seconds):
        for _ in range(presses):  # after the command went out, before it is logged
            signal.raise_signal(signal.SIGINT)
        yield from [(5.0, update)] * 3

    monkeypatch.setattr("bci2dml._live.inlet.import_lsl", lambda: None)
    monkeypatch.setattr(Link, "open", lambda link, wait: None)
    monkeypatch.setattr(Link, "run", run)
    log, before = tmp_path / "log.csv", signal.getsignal(signal.SIGINT)
    assert main(["live", model, "--stream", "eeg", "--log", str(log)]) == 0
    assert list(pd.read_csv(log)["command"]) == ["left"] * (presses == 1)
    assert signal.getsignal(signal.SIGINT) is before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda raw: raw.resample(256), "sampled at 256 Hz"),
        (lambda raw: raw.pick(["C3", "C4"]), "lacks channels"),
        (lambda raw: raw.apply_function(lambda x: 1e6 * x), "--unit uV"),
    ],
)
def test_a_wrong_stream_is_refused(
    name, model, session, tmp_path, capsys, change, message
):
    limits = ["--wait", str(PATIENCE), "--seconds", str(PATIENCE)]
    words = ["live", model, "--stream", name, "--log", str(tmp_path / "log.csv")]
    with playing(change(session.copy().crop(0, 10)), name):
        assert main([*words, *limits]) == 1
    assert message in capsys.readouterr().err


def test_an_absent_stream_is_named(name, model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["live", model, "--stream", name, "--wait", "0"]) == 1
    assert f"No LSL stream named '{name}'" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_the_motor_prior_aligns_on_a_stream_in_microvolts(lsl, name, record):
    raw = record(0, 6, rest=30)
    info = lsl.StreamInfo(name, "EEG", len(raw.ch_names), 128, "float32", name)
    info.set_channel_names(raw.ch_names)
    info.set_channel_units("microvolts")
    outlet, heard = lsl.StreamOutlet(info), []
    chunks = iter(np.split(1e6 * raw.get_data().T.astype("float32"), 32))
    with closing(link_to(Decoder(prior=motor_prior()), name)) as link:
        link.open(PATIENCE)
        outlet.push_chunk(next(chunks))
        for news in link.run(PATIENCE):  # a second of signal for each answer
            heard.append(news)
            if not isinstance(news, str):
                break
            if (chunk := next(chunks, None)) is not None:
                outlet.push_chunk(chunk)
        level = link.task.stream.to_decoder().matrix_.level_
    assert heard[0].startswith("aligning") and heard[-1][1].time == 30.25
    assert 1e-6 < np.sqrt(level) < 1e-4


def amplifier(lsl, name, raw, source="one", named=True):
    info = lsl.StreamInfo(name, "EEG", len(raw.ch_names), 128, "float32", source)
    if named:
        info.set_channel_names(raw.ch_names)
    return lsl.StreamOutlet(info)


def send(link, outlet, raw, stamp=lambda now, count: now):
    """Send a quarter of a second for each answer, and return the updates."""
    chunks = np.split(
        raw.get_data().T.astype("float32")[: raw.n_times // 32 * 32], raw.n_times // 32
    )
    updates, clock = [], link.inlet.lsl.local_clock
    for count, chunk in enumerate(chunks):
        outlet.push_chunk(
            np.ascontiguousarray(chunk),
            np.linspace(-0.005, 0, 32) + stamp(clock(), count),
        )
        while link.task._earlier + link.task._heard < (count + 1) / 4:
            updates += [
                news[1] for news in link.run(0.001) if not isinstance(news, str)
            ]
    return updates


@pytest.mark.filterwarnings("ignore:.*(time stamps|samples come at)")
def test_commands_go_on_when_the_stamps_step_back(lsl, name, decoder, session):
    outlet = amplifier(lsl, name, session)
    with closing(link_to(decoder, name)) as link:
        link.open(PATIENCE)
        raw = session.copy().crop(0, 30)
        updates = send(link, outlet, raw, lambda now, count: now - 1.5 * (count > 8))
    expected = decoder.stream().update(raw)
    assert [u.command for u in updates] == [u.command for u in expected]
    assert any(update.command for update in updates)


def test_a_stream_without_names_takes_those_of_calibration(lsl, name, decoder, session):
    reading = {"channels": session.ch_names, "format": ".xdf"}
    remembering = decoder._with(replace(decoder._model, reading=reading))
    outlet = amplifier(lsl, name, session, named=False)
    with closing(link_to(remembering, name)) as link:
        link.open(PATIENCE)
        assert send(link, outlet, session.copy().crop(0, 2))[-1].state == "ok"


def test_two_amplifiers_of_one_name(lsl, name, decoder, session):
    outlets = [
        amplifier(lsl, name, session, source) for source in ("one", "one", "two")
    ]
    with pytest.raises(ValueError, match=r"3 LSL stream.*--source"):
        link_to(decoder, name).open(PATIENCE)
    with closing(link_to(decoder, name, source="two")) as link:
        link.open(PATIENCE)
        del outlets[1:]
        with pytest.warns(UserWarning) as caught:
            while not any("Another amplifier" in str(w.message) for w in caught):
                list(link.run(0.1))
        assert not link.inlet.is_connected


def test_an_outlet_that_sends_nothing_is_reported_once(
    lsl, name, decoder, session, monkeypatch
):
    monkeypatch.setattr("bci2dml._live.inlet._SILENT", 0.1)
    outlet = amplifier(lsl, name, session)
    with closing(link_to(decoder, name)) as link, pytest.warns() as caught:
        link.open(PATIENCE)
        assert list(islice(link.run(PATIENCE), 3)) == ["waiting for the stream"] * 3
    assert ["sends nothing" in str(warning.message) for warning in caught] == [True]
    del outlet


def test_a_stream_that_is_slower_than_it_says(lsl, name, decoder, session):
    outlet, signal = amplifier(lsl, name, session), session.get_data().T.astype("f4")
    with closing(link_to(decoder, name)) as link:
        link.open(PATIENCE)
        with pytest.warns(
            UserWarning, match=r"states 128 Hz, but its samples come at \d\d Hz"
        ):
            for start in range(0, len(signal), 16):
                outlet.push_chunk(np.ascontiguousarray(signal[start : start + 16]))
                if any(update.state == "slow" for _, update in link.run(0.25)):
                    break


@pytest.mark.filterwarnings("ignore:.*(time stamps|samples come at)")
def test_an_alignment_that_fails_begins_again(lsl, name, record):
    raw = record(0, 6, rest=58)
    raw._data[:, : 30 * 128] = 0
    outlet = amplifier(lsl, name, raw)
    with closing(link_to(Decoder(prior=motor_prior()), name)) as link:
        link.open(PATIENCE)
        link.inlet._units = ["V"] * len(raw.ch_names)
        with pytest.warns(UserWarning, match="could not be aligned.*Aligning again"):
            last = send(link, outlet, raw)[-1]
    assert last.state == "ok" and last.time > 60


def test_cued_decisions_from_a_marker_stream(lsl, name, model, session, tmp_path):
    cues = lsl.StreamOutlet(
        lsl.StreamInfo(f"{name}-cues", "Markers", 1, 0, "int32", name)
    )
    log, out = tmp_path / "log.csv", tmp_path / "learned.h5"
    words = [
        "live",
        model,
        "--stream",
        name,
        "--name",
        name,
        "--log",
        log,
        "--out",
        out,
    ]
    words += ["--markers", f"{name}-cues", "--events", "769=left,770=right"]
    command = [sys.executable, "-m", "bci2dml", *map(str, words), "--duration=2"]
    with (
        playing(session, name),
        subprocess.Popen(
            [*command, f"--wait={PATIENCE}", f"--seconds={PATIENCE}"],
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
        ) as process,
    ):
        commands, decision = listen(lsl, f"{name}-commands"), []
        while not decision and process.poll() is None:
            cues.push_sample(np.array([770], "int32"))
            decision = commands.pull_sample(3)[0]
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 0
    assert (
        decision[0]
        in pd.read_csv(log).query("state == 'ok, cue right'")["command"].tolist()
    )
    assert read_decoder(out).class_names_ == ["left", "right"]


@pytest.mark.parametrize(("true", "is_right"), [(128, True), (126, False)])
def test_a_rate_that_is_stated_wrongly_is_measured(decoder, session, true, is_right):
    info = mne.create_info(session.ch_names, 126, "eeg")
    inlet = SimpleNamespace(name="EEG", info=info, backlog=0, is_slow=False)
    (task := SelfPaced(decoder, None)).begin(inlet, 0)
    signal = session.get_data(stop=128 * 8)
    stamps = 1000 + np.arange(128 * 8) / true
    parts = zip(np.split(signal, 32, axis=1), np.split(stamps, 32), strict=True)
    heard = (news for part in parts for news in task.take(Chunk(*part)))
    if is_right:
        assert [*heard][-1].update.state == "ok"
    else:
        with pytest.raises(ValueError, match="sampled at 126 Hz"):
            list(heard)


@pytest.mark.filterwarnings("ignore:.*time stamps")
@pytest.mark.parametrize("offset", [1.8e9, 3.0])
def test_markers_follow_the_amplifiers_clock(lsl, name, decoder, session, offset):
    outlet = amplifier(lsl, name, session)
    with closing(link_to(decoder, name)) as link:
        link.open(PATIENCE)
        send(link, outlet, session.copy().crop(0, 0.5), lambda now, _: now + offset)
        now, place = lsl.local_clock(), link.inlet.on_our_clock
        assert place(now - 1 + offset, 5) == pytest.approx(now - 1, abs=0.3)
        assert place(now - 0.5, 5) == now - 0.5  # one on LSL's own
        assert place(-1e6, 5) >= now  # and on a third
