"""The tutorials and the site, with no network.

Simulated recordings stand in for PhysioNet's files, so that this runs anywhere.
"""

import importlib
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import mne
import numpy as np
import pytest
import requests

import bci2dml

ROOT = Path(__file__).parents[2]
# What each script must have found, from its variables.
FINDINGS = {
    "01_first_decoding": lambda v: (
        v["scores"]["rTDBML"].mean() > 0.8
        and v["comparison"].mean_scores.accuracy["Decoder"] > 0.8
    ),
    "02_reading_the_filters": lambda v: (
        set(v["components"].peaks[:2]) == {"C3", "C4"} and v["check"].reproduced.any()
    ),
    "03_against_csp_and_pca": lambda v: (
        v["scores"]["Decoder"].mean() > 0.8
        and v["scores"]["PCA+Euclidean"].mean() > 0.6
    ),
    "04_moabb_benchmark": lambda v: (v["scores"]["Decoder"] > 0.7).sum() == 3,
    "05_new_subject": lambda v: (
        v["curves"].iloc[0, 0] > v["curves"].iloc[1, 1:].max()
        and v["adapted"] > v["stale"] + 0.1
    ),
    "06_online": lambda v: v["result"].hits > 0.6 and len(v["updates"]) > 10,
    "07_group_study": lambda v: v["study"].components["left"].peak == "C4",
}
SHORTER = {
    "range(1, 22, 2)": "(3, 7)",
    '"--seconds", "10"': '"--seconds", "4.5"',
    'reports="group",': 'reports="none",',
    "n_trials=200": "n_trials=100, sfreq=64",
    "n_runs=8": "n_runs=8, sfreq=64",
}
CAP = ["Fp1", "Fp2", "Fz", "FC1", "FC2", "C3", "Cz", "C4", "CP1", "CP2", "Pz", "Oz"]
MIDLINE = ["Fpz", "AFz", "FCz", "CPz", "POz", "Iz"]  # which MOABB expects


@pytest.fixture(scope="module")
def mne_data(tmp_path_factory):
    root = tmp_path_factory.mktemp("mne_data")
    for subject in (1, 3, 7, 11):
        folder = root / f"MNE-eegbci-data/files/eegmmidb/1.0.0/S{subject:03}"
        folder.mkdir(parents=True)
        for run in (4, 8, 12):
            raw = record(subject, run)
            raw.export(folder / f"S{subject:03}R{run:02}.edf", verbose="error")
    return root


def record(subject, run):
    """As in PhysioNet, 4 s of rest come before each task of 4 s."""
    options = {"n_trials": 14, "n_runs": 1, "sfreq": 160, "subject": subject}
    epochs = bci2dml.simulate_motor_imagery(
        **options, depth=0.7, random_state=run
    ).pick(CAP)
    rests = bci2dml.simulate_motor_imagery(
        **options, depth=0, random_state=run + 1
    ).pick(CAP)
    trials = np.concatenate(
        [rests.get_data()[..., :480], epochs.get_data()[..., :-1]], 2
    )
    signal = np.pad(np.hstack(trials), ((0, 0), (0, 160)), "wrap")
    extra = np.random.default_rng(run).normal(0, 5e-6, (len(MIDLINE), signal.shape[1]))
    names = [name.ljust(4, ".") for name in epochs.ch_names + MIDLINE]
    raw = mne.io.RawArray(
        np.vstack([signal, extra]), mne.create_info(names, 160, "eeg")
    )
    cues = [f"T{code}" for code in epochs.events[:, 2]]
    onsets = 4 + 8 * np.arange(14)
    marks = mne.Annotations(onsets, 4, cues) + mne.Annotations(onsets - 4, 4, "T0")
    return raw.set_annotations(marks)


@pytest.fixture
def offline(tmp_path, monkeypatch):
    def refuse(session, request, **options):
        pytest.fail(f"tried to fetch {request.url}")

    monkeypatch.setattr(requests.Session, "send", refuse)
    monkeypatch.setenv("MOABB_DOWNLOAD_PROVIDER", "upstream")
    monkeypatch.setenv("_MNE_FAKE_HOME_DIR", str(tmp_path))
    monkeypatch.delenv("MNE_DATASETS_EEGBCI_PATH", raising=False)
    monkeypatch.chdir(tmp_path)
    with mne.use_log_level("warning"):  # the scripts set their own
        yield


@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
@pytest.mark.parametrize(
    "script", sorted(ROOT.glob("tutorials/*.py")), ids=lambda path: path.stem
)
def test_a_tutorial_draws_its_answer(
    script, mne_data, offline, monkeypatch, fixed_rank, no_controls
):
    monkeypatch.setenv("MNE_DATA", str(mne_data))
    text = script.read_text("utf-8")
    for full, short in SHORTER.items():
        text = text.replace(full, short)
    Path(script.name).write_text(text, "utf-8")
    assert FINDINGS[script.stem](runpy.run_path(script.name))
    assert plt.get_fignums()
    plt.gcf().draw_without_rendering()


def test_the_reference_lists_every_public_name():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    listed = {
        f"{module}.{name}"
        for module, block in re.findall(r"currentmodule:: (\S+)(.*?)```", page, re.S)
        for name in re.findall(r"^   (\w+)$", block, re.M)
    }
    modules = {name.rpartition(".")[0] for name in listed}
    public = {
        f"{m}.{name}" for m in modules for name in importlib.import_module(m).__all__
    }
    assert listed == public - modules


@pytest.mark.site
def test_the_site_builds_without_a_warning(tmp_path, offline):
    for extension in ("furo", "myst_parser", "numpydoc", "sphinx_gallery"):
        pytest.importorskip(extension, reason="needs bci2dml[docs]")
    built = shutil.ignore_patterns("_build", "generated", "gallery")
    for folder in ("docs", "tutorials", "datasets", "benchmarks"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=built)
    words = ["-m", "sphinx", "-q", "-W", "-D", "plot_gallery=0", "docs", "site"]
    result = subprocess.run([sys.executable, *words], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "predict_proba" in (
        tmp_path / "site" / "generated" / "bci2dml.Decoder.html"
    ).read_text(encoding="utf-8")
