"""Whatever happens in a session, the page, the files and ``study`` count alike.

The conductor runs on an imitated amplifier and page, whose clock goes by the samples.
"""

import asyncio
import json
import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import mne
import numpy as np
import pytest

import bci2dml
from bci2dml._cli import main
from bci2dml._experiment import conductor, task
from bci2dml._experiment.cued import online_decoder
from bci2dml._experiment.design import Design
from bci2dml._experiment.session import SessionFolder
from bci2dml._live.inlet import Chunk
from bci2dml._reading.broken_off import TooShortError
from bci2dml._reading.recordings import read_session
from bci2dml._signal.window_settings import window_to_read

pytest.importorskip("pybv", reason="needs bci2dml[live]")
pytestmark = [
    pytest.mark.filterwarnings("ignore::bci2dml.BCI2DMLWarning"),
    pytest.mark.usefixtures("no_controls"),
]

SFREQ, CHUNK = 100, 23
CLASSES = {"left": "left", "right": "right"}
BRIEF = Design(n_runs=2, n_trials=10, fixation=0.5, cue=1, imagery=1, pause=(0.5, 0.6))
USUAL = Design(n_runs=1, n_trials=14)
ACCIDENTS = [
    "space",
    "hidden",
    "closed",
    "stop",
    "dropout",
    "lost",
    "flat",
    "kill",
    "quit",
]


class Killed(Exception):
    pass


class Lab:
    """The amplifier, the page and the operator; ``plan`` picks what happens next."""

    is_connected, is_slow = True, False

    def __init__(self, root, plan, seed=0, montage=None):
        self.root, self.plan, self.rng = root, plan, np.random.default_rng(seed)
        self.info = mne.create_info(["C3", "Cz", "C4", "Pz"], SFREQ, "eeg")
        self.info.set_montage(montage)
        self.lsl = SimpleNamespace(local_clock=lambda: self.count / SFREQ)
        self.count = self.silent_until = self.flat_until = 0
        self.page, self.address = {}, ""

    @property
    def trouble(self):
        return "the amplifier dropped out" * (self.count < self.silent_until)

    def update(self, **changes):
        self.page |= changes

    def show(self, **changes):
        self.update(**changes)
        (shown := asyncio.get_running_loop().create_future()).set_result(
            self.count / SFREQ
        )
        return shown

    def close(self):
        pass

    def poll(self):
        accident, press = self.plan(self), self.conductor._press
        signal = self.rng.normal(0, 1e-5, (4, CHUNK))
        stamps = (self.count + np.arange(CHUNK)) / SFREQ
        self.count += CHUNK
        if accident == "kill":  # what is on the disk now is all that is left
            shutil.copytree(self.root, self.root.with_name("killed"))
            raise Killed
        if accident in ("space", "hidden", "closed", "stop"):
            press(accident)
        elif accident == "quit":
            press("stop"), press("stop")
        elif accident == "dropout":
            self.silent_until = self.count + 3 * SFREQ
        elif accident == "flat":
            self.flat_until = self.count + 2 * SFREQ
        elif accident == "lost":
            signal[:, 3:12] = np.nan
        elif self.page.get("phase") == "waiting" and self.conductor._hold is not None:
            press("space")
        signal *= self.count >= self.flat_until
        chunk = Chunk(signal, stamps[:0] if self.trouble else stamps)
        return self.conductor.take(chunk)

    def run(self, design, session=None):
        folder = SessionFolder(self.root, "01", session, design, True)
        decoder = online_decoder(folder.design.duration, design.classes)
        idle = SimpleNamespace(add=list, poll=lambda: None, is_busy=False)
        outlet = SimpleNamespace(push_sample=lambda *_: None)

        async def at_once(function, *args):
            return function(*args)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(conductor, "POLL", 0)
            patch.setattr(conductor, "Screen", lambda *_: self)
            patch.setattr(conductor, "offer", lambda *_: outlet)
            patch.setattr(task, "BackgroundLearner", lambda _: idle)
            patch.setattr(asyncio, "to_thread", at_once)
            self.conductor = conductor.Conductor(decoder, folder, "", print)
            self.conductor._rng = self.rng
            try:
                with folder.claimed():
                    self.conductor.begin(self, 0)
                    asyncio.run(self.conductor.run(self, 0, print))
            except Killed:
                shutil.rmtree(self.root)
                self.root.with_name("killed").rename(self.root)
        return folder

    @property
    def n_shown(self):
        return sum(map(int, re.findall(r"Run \d+: (\d+)", self.page["scores"])))


def after(n_trials, accident):
    """Return a plan in which that happens once, as soon as so many trials are whole."""
    left = [accident]

    def plan(lab):
        recorder = lab.conductor._recorder
        if recorder and recorder.table["trial_type"].isin([*CLASSES]).sum() == n_trials:
            return left.pop() if left else None
        return None

    return plan


def count_offline(folder):
    """Return the trials that the report and a study would read."""
    decoders = online_decoder(folder.design.duration, [*CLASSES]), bci2dml.Decoder()
    sessions = [read_session(folder.runs, CLASSES, window_to_read(d)) for d in decoders]
    return {
        len(bci2dml.compare(epochs, decoder=decoder, methods=[]).labels)
        for epochs, decoder in zip(sessions, decoders, strict=True)
    }


@pytest.mark.parametrize("seed", range(4))
def test_any_sequence_of_accidents(tmp_path, seed):
    design, rng = (BRIEF, USUAL)[seed % 2], np.random.default_rng(seed)
    rates = np.array([3, 2, 1, 2, 2, 2, 2, 1.5, 1.5]) / 1500

    def plan(lab):
        return rng.choice([*ACCIDENTS, None], p=[*rates, 1 - rates.sum()])

    for attempt in range(50):
        lab = Lab(tmp_path / "bids", plan, [seed, attempt])
        folder = lab.run(design, "01")
        count = len(folder.trials())
        assert lab.page.get("phase") != "ended" or lab.n_shown == count
        fewest = min((folder.trials()["trial_type"] == name).sum() for name in CLASSES)
        if fewest >= 5:
            assert count_offline(folder) == {count}
        elif folder.runs:
            with pytest.raises(TooShortError, match=f"after {count} trials"):
                count_offline(folder)
        if not folder.remaining().any():
            break
    assert count == design.n_runs * design.n_trials == 2 * fewest


def test_a_false_start_costs_only_its_own_session(tmp_path):
    root = tmp_path / "bids"
    Lab(root, after(0, "quit")).run(BRIEF, "01")
    Lab(root, after(13, "quit"), 1).run(USUAL, "02")
    Lab(root, after(2, "kill"), 2).run(BRIEF, "03")
    with pytest.warns(UserWarning, match="Left out session 01"):
        study = bci2dml.study(root, events=[*CLASSES], methods=[], n_permutations=19)
    assert "Left out session 03" in study.notes.to_csv()
    assert study.subjects["n_trials"].item() == 13


def test_a_session_goes_on_with_its_own_counts_and_times(tmp_path):
    root = tmp_path / "bids"
    Lab(root, after(11, "kill")).run(USUAL)
    folder = (lab := Lab(root, lambda _: None, 1)).run(BRIEF)
    assert folder.trials()["duration"].astype(float).tolist() == [4.5] * 14
    assert lab.page["scores"].startswith("Run 1: 11") and lab.n_shown == 14


def test_an_end_at_the_electrode_check_leaves_nothing(tmp_path):
    Lab(tmp_path / "new" / "bids", lambda _: "quit").run(BRIEF)
    assert not list(tmp_path.iterdir())


def test_space_does_nothing_during_a_dropout(tmp_path):
    script, phases = iter(["dropout", "space", *["closed"] * 30, "quit"]), set()

    def plan(lab):
        phases.add(lab.conductor._hold)
        return next(script, None)

    Lab(tmp_path / "bids", plan).run(BRIEF)
    assert phases == {""}


def test_files_that_windows_holds_and_other_programs_read(tmp_path, monkeypatch):
    replace, calls = Path.replace, iter(range(10**6))

    def refuse(path, target):  # some once, and some for longer than anyone waits
        if (number := next(calls)) % 3 == 0 or 20 <= number < 40:
            raise PermissionError(13, "Access is denied", str(target))
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", refuse)
    monkeypatch.setattr("bci2dml._files._WAITS", (0, 0))
    lab = Lab(tmp_path / "bids", lambda _: None, montage="biosemi64")
    folder = lab.run(BRIEF)
    assert lab.n_shown == 20 and count_offline(folder) == {20}
    (positions,) = tmp_path.rglob("*electrodes.tsv")
    assert "C3\t-0." in positions.read_text()
    run = folder.runs[0]
    assert (
        json.loads(run.fpath.with_suffix(".json").read_text())["Manufacturer"] == "n/a"
    )
    marks, table = mne.io.read_raw(run.fpath).annotations, folder.trials([run])
    assert [*marks.description] == [f"Stimulus/{name}" for name in table["trial_type"]]
    np.testing.assert_allclose(marks.onset, table["onset"].astype(float))


def test_the_same_command_finishes_a_report_that_was_interrupted(tmp_path, capsys):
    folder = Lab(tmp_path, after(13, "quit"), montage="biosemi64").run(USUAL)
    folder.note(ended=True)
    assert main(["experiment", "--simulate", "--subject=01", f"--out={tmp_path}"]) == 0
    assert "Run 1: 13 trials" in (folder.results / "report.html").read_text()
    assert SessionFolder(tmp_path, "01", None, USUAL, True).session == "02"
