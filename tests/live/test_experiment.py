"""``bci2dml experiment``, with a simulated participant, in a headless browser."""

import http.client
import json
import re
import shutil
import subprocess
import sys
import uuid
from contextlib import contextmanager
from urllib.parse import urlsplit

import mne
import numpy as np
import pandas as pd
import pytest

import bci2dml
from bci2dml._cli import main
from bci2dml._experiment.contact import judge_contact, lay_out_cap
from bci2dml._experiment.design import Design
from bci2dml._experiment.session import SessionFolder

PATIENCE = 90  # seconds; only a failing test waits so long
MARKUP = "<i>right"
HIDE = """Object.defineProperty(document, "hidden", { value: true });
document.dispatchEvent(new Event("visibilitychange"))"""
QUICK = ["--runs=1", "--trials=12", "--fixation=.4", "--cue=.5", "--imagery=1.5"]
QUICK += ["--pause", ".6", ".7", "--no-browser", "--simulate", "--subject=01"]


@pytest.fixture
def page():
    api = pytest.importorskip("playwright.sync_api", reason="needs playwright")
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("needs chromium on the PATH")
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page()
        page.set_default_timeout(1000 * PATIENCE)
        yield page
        browser.close()


@contextmanager
def running(*words):
    command = [sys.executable, "-m", "bci2dml", "experiment", *map(str, words)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            found = (re.search(r"http://\S+", line) for line in process.stdout)
            yield process, next(filter(None, found))[0]
        finally:
            process.kill()


def reach(page, *phases):
    for phase in phases:
        page.wait_for_function("p => document.body.dataset.phase === p", arg=phase)


def status(address, path, **headers):
    connection = http.client.HTTPConnection(urlsplit(address).netloc, timeout=PATIENCE)
    connection.request("GET", path, headers=headers)
    return connection.getresponse().status


def test_a_session_outlasts_a_pause_a_closed_page_and_a_kill(lsl, page, tmp_path):
    root, name, requested = tmp_path / "bids", uuid.uuid4().hex, []
    words = [*QUICK, "--out", root, "--name", name]
    page.on("request", lambda request: requested.append(request.url))
    with running(*words) as (process, address):
        assert status(address, "/", Host="example.org") == 404
        foreign = {"Upgrade": "websocket", "Connection": "Upgrade"}
        assert status(address, "/socket", **foreign, Origin="http://example.org") == 403
        page.goto(address)
        page.get_by_text("sound: 32 electrodes").wait_for()
        assert page.get_by_text("Simulated participant").is_visible()
        assert main(["experiment", *map(str, words)]) == 1  # it is running already
        page.keyboard.press("Space")
        reach(page, "imagery", "pause", "imagery")
        page.keyboard.press("Space")
        page.get_by_role("heading", name="Paused").wait_for()
        page.keyboard.press("Space")
        reach(page, "imagery")
        page.reload()
        page.get_by_text("Paused, since the page").wait_for()
        page.keyboard.press("Space")
        reach(page, "imagery")
        process.kill()
    assert set(requested) == {address}

    folder = root / "sub-01" / "ses-01" / "eeg"
    first = {path: path.read_bytes() for path in folder.glob("*.[et][es][gv]")}
    (table,) = folder.glob("*events.tsv")
    kinds = pd.read_csv(table, sep="\t")["trial_type"]
    assert (kinds == "BAD_broken_trial").sum() == 3
    assert kinds.isin(["left", "right"]).sum() == 1

    with running(*words, "--imagery=5", "--trials=40") as (process, address):
        (found,) = lsl.resolve_streams(PATIENCE, name=f"{name}-markers")
        (markers := lsl.StreamInlet(found)).open_stream(PATIENCE)
        page.goto(address)
        page.get_by_text("goes on after 1 trials").wait_for()
        assert re.search(r"Run 1: \d of 1 right", page.inner_text("#scores"))
        page.keyboard.press("Space")
        page.wait_for_function("() => parseFloat(part('bar').style.width) > 30")
        heard = []
        while "run/end" not in heard:
            heard += markers.pull_sample(PATIENCE)[0]
        reach(page, "ended")
        total = re.search(r"All 12 trials: \d+ of 12", page.inner_text("#scores"))[0]
        assert process.wait(PATIENCE) == 0
    assert all(path.read_bytes() == before for path, before in first.items())

    events = pd.read_csv(next(folder.glob("*run-02_events.tsv")), sep="\t")
    assert events["trial_type"].tolist() == [m for m in heard if m in ("left", "right")]
    assert events["trial_type"].value_counts().tolist() == [6, 5]
    assert (events["decision"] == events["trial_type"]).sum() >= 7
    results = root / "derivatives" / "bci2dml" / "sub-01" / "ses-01"
    report = (results / "report.html").read_text()
    assert "simulated" in report and total in report
    assert bci2dml.read_decoder(results / "decoder.h5").class_names_ == [
        "left",
        "right",
    ]
    study = bci2dml.study(root, events=["left", "right"], methods=[], n_permutations=19)
    assert study.subjects["n_trials"].item() == 12 and "simulated" in study.methods_text
    later = SessionFolder(root, "sub-01", None, Design(), True)
    assert (later.session, later.last_decoder) == ("02", results / "decoder.h5")


def test_a_class_stays_text_and_the_operator_can_stop(lsl, page, tmp_path):
    words = [*QUICK, "--out", tmp_path, "--classes", f"<b>up,{MARKUP}", "--cue=1"]
    with running(*words) as (process, address):
        page.goto(address)
        page.get_by_text("sound").wait_for()
        page.keyboard.press("Space")
        reach(page, "cue")
        assert page.inner_text("#symbol") in ("<b>up", MARKUP)
        page.set_viewport_size({"width": 640, "height": 480})
        page.evaluate(HIDE)
        page.get_by_text("could not be seen").wait_for()
        page.get_by_text("Feedback begins after 3 trials of each class").wait_for()
        for name in ("who", "title", "keys"):
            box = page.locator(f"#{name}").bounding_box()
            assert 30 < box["y"] < 480 - box["height"] and box["x"] + box["width"] < 640
        page.keyboard.press("q")
        page.get_by_role("heading", name="End the session?").wait_for()
        page.keyboard.press("Space")
        page.get_by_role("heading", name="Paused").wait_for()
        page.keyboard.type("qq")
        assert process.wait(PATIENCE) == 0
    events = pd.read_csv(next(tmp_path.rglob("*events.tsv")), sep="\t")
    assert events["trial_type"].tolist() == ["BAD_unfinished_run", "BAD_broken_trial"]
    state = json.loads(next(tmp_path.rglob("session.json")).read_text())
    assert state["finished"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--subject", "../x"], "only letters and digits"),
        (["--classes", "left,Left Hand"], "different classes"),
        (["--classes", "left,=1+1"], "cannot name a class"),
        (["--trials", "7"], "multiple of the 2 classes"),
        (["--imagery", "0", "--cue", "1"], "must last 1.5 s"),
    ],
)
def test_a_design_that_cannot_work(tmp_path, capsys, words, message):
    assert main(["experiment", *QUICK, "--out", str(tmp_path), *words]) == 1
    assert message in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_other_peoples_folders_are_refused(tmp_path):
    (tmp_path / "sub-01" / "ses-01" / "eeg").mkdir(parents=True)
    (tmp_path / "sub-01" / "ses-01" / "eeg" / "own.edf").touch()
    with pytest.raises(FileExistsError, match="no BIDS dataset"):
        SessionFolder(tmp_path, "01", None, Design(), False)
    (tmp_path / "dataset_description.json").write_text("{}")
    with pytest.raises(ValueError, match="Simulated and real"):
        SessionFolder(tmp_path, "01", None, Design(), True)
    with pytest.raises(FileExistsError, match="did not make"):
        SessionFolder(tmp_path, "01", "01", Design(), False)
    assert SessionFolder(tmp_path, "01", None, Design(), False).session == "02"


@pytest.mark.parametrize("litter", [".DS_Store", "Thumbs.db", "desktop.ini", "._x"])
def test_a_file_managers_litter_is_no_recording(tmp_path, litter):
    (tmp_path / litter).touch()
    with SessionFolder(tmp_path, "01", None, Design(), False).claimed():
        assert (tmp_path / "dataset_description.json").exists()
    assert [path.name for path in tmp_path.iterdir()] == [litter]


@pytest.mark.parametrize("labels", [("p01", None), ("P01", "pre")])
def test_labels_that_differ_only_in_case(tmp_path, labels):
    (tmp_path / "sub-P01" / "ses-Pre").mkdir(parents=True)
    (tmp_path / "dataset_description.json").write_text("{}")
    with pytest.raises(ValueError, match="only in its case"):
        SessionFolder(tmp_path, *labels, Design(), False)


def test_orders_are_balanced_and_differ():
    design, rng = Design(("a", "b", "c"), n_trials=12), np.random.default_rng(0)
    first, second = (design.draw_order(np.array([9, 4, 5]), rng) for _ in range(2))
    assert first != second and np.bincount(first).tolist() == [4, 4, 4]


def test_each_kind_of_contact():
    signal = np.random.default_rng(0).normal(0.01, 1e-5, (8, 500))
    signal[0], signal[1] = 0.187, np.nan
    signal[2] += 1e-4 * np.sin(2 * np.pi * 60 * np.arange(500) / 250)
    signal[3] *= 8
    assert (
        judge_contact(signal, 250)
        == ["flat"] * 2 + ["humming", "noisy"] + ["sound"] * 4
    )
    (c3, fz, other), placed = lay_out_cap(
        mne.create_info(["C3", "Fz", "CB1"], 100, "eeg")
    )
    assert placed and c3["x"] < -0.3 and fz["y"] > 0.3 and other["y"] < -1
