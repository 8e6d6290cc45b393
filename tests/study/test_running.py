"""The command, its folder, resuming and refusals."""

import re
import weakref
from urllib.parse import unquote

import mne_bids
import pandas as pd
import pytest

import bci2dml
from bci2dml._cli import main
from bci2dml._study import tasks
from bci2dml._study.plan import make_plan
from bci2dml._study.subjects import Subject, find_subjects, read_subject

NAMES = ("<i>left</i> $a$", "=right")


@pytest.fixture(scope="module")
def root(tmp_path_factory, simulate, write_run):
    root = tmp_path_factory.mktemp("bids")
    for seed, subject in enumerate(["01", "02", "03"]):
        for run in (1, 2):
            epochs = simulate(10 * seed + run, n_trials=12, n_runs=1)
            bads = ["Oz"] * (subject == "02")
            path = write_run(root, epochs, NAMES, bads, subject=subject, run=run)
    path.fpath.with_suffix(".eeg").write_bytes(b"")
    write_run(root, epochs, ("open", "shut"), subject="01", task="rest")
    return root


def test_the_command_writes_a_study_despite_a_broken_subject(
    root, tmp_path, capsys, unrendered
):
    words = ["study", str(root), "--events", ",".join(NAMES), "--out", str(tmp_path)]
    assert (
        main(
            [*words, "--methods", "CSP+LDA", "--reports", "group", "--permutations=19"]
        )
        == 1
    )
    assert "Failed: subject 03" in capsys.readouterr().err

    scores = pd.read_csv(tmp_path / "scores.csv", dtype={"subject": str})
    assert scores.groupby(["subject", "method"]).size().tolist() == [2] * 4
    assert scores.query("method == 'Decoder'")["roc_auc"].min() > 0.8
    assert pd.read_csv(tmp_path / "subjects.csv")["n_channels"].tolist() == [8, 7]
    assert "task-rest" in pd.read_csv(tmp_path / "notes.csv")["note"].sum()
    decoder = bci2dml.read_decoder(tmp_path / "sub-02" / "decoder.h5")
    assert decoder.classes_.tolist() == sorted(NAMES)

    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "&lt;i&gt;left" in page and "<i>left" not in page
    assert "Subject 03 failed" in page and "2 subjects of 3" in page
    for name in ("scores", "differences", "subjects", "components", "maps-2"):
        pdf = (tmp_path / "figures" / f"{name}.pdf").read_bytes()
        points = float(re.search(rb"MediaBox \[ 0 0 ([\d.]+)", pdf)[1])
        assert round(points / 72 * 25.4) == (181 if name == "components" else 86)
    assert "$a$" in (tmp_path / "figures" / "components.svg").read_text()


def test_the_report_links_a_subject_whatever_their_name(
    simulate, study, tmp_path, monkeypatch, unrendered
):
    monkeypatch.setattr("bci2dml._study.report.list_figures", lambda _: {})
    study({"../<b>#1": simulate(0, ["C3", "Cz", "C4"])}, out=tmp_path / "out")
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    links = [unquote(link) for link in re.findall('href="(sub-[^"]*)"', page)]
    assert [link.split("/")[1] for link in links] == ["report.html", "decoder.h5"]
    assert all((tmp_path / "out" / link).is_file() for link in links)
    assert "<b>#1" not in page + (tmp_path / "out" / links[0]).read_text("utf-8")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_resuming_notices_a_sidecar_and_an_option(
    simulate, study, write_run, tmp_path, monkeypatch
):
    for seed in (1, 2):
        path = write_run(
            tmp_path / "bids",
            simulate(seed, ["C3", "C4", "Pz"], n_trials=6),
            subject=f"{seed}",
        )
    done = []
    compare = bci2dml._study.examination.cross_validate
    monkeypatch.setattr(
        "bci2dml._study.examination.cross_validate",
        lambda *args, **options: done.append(1) or compare(*args, **options),
    )

    def run(**options):
        done.clear()
        options |= {"out": tmp_path / "out", "reports": "none"}
        return study(tmp_path / "bids", events=["left", "right"], **options), len(done)

    (first, n_first), (again, n_again) = run(), run()
    assert (n_first, n_again) == (2, 0)
    pd.testing.assert_frame_equal(first.scores, again.scores)
    mne_bids.mark_channels(path, ch_names=["Pz"], status="bad", verbose="error")
    changed, count = run()
    assert count == 1 and changed.subjects["n_channels"].tolist() == [3, 2]
    assert run(decoder=bci2dml.Decoder(tmax=2.5), subjects=1)[1] == 1


def test_only_one_subjects_trials_are_held(simulate, monkeypatch):
    alive = weakref.WeakValueDictionary()

    def read(subject, *others):
        sessions = read_subject(subject, *others)
        alive[object()] = sessions[""]
        return sessions

    monkeypatch.setattr(tasks, "read_subject", read)
    people = [Subject(str(seed), {"": [simulate(seed)]}) for seed in range(6)]
    plan = make_plan(None, None, [], "cross-subject", (), 40, 19, "none")
    for task in tasks.Schedule(people, plan, None):
        assert len(alive) <= 2
        sources = task.arguments.get("sources", [])
        assert task.label["subject"] not in {source.subject for source in sources}
        assert sum(len(source.epochs) for source in sources) <= 60
    assert sources


def test_selection_takes_labels_as_people_type_them(root):
    def runs(data=root, **chosen):
        found = find_subjects(data, dict.fromkeys(["subjects", "tasks"]) | chosen)
        return {subject.name: len(subject.runs[""]) for subject in found}

    assert runs() == {"01": 3, "02": 2, "03": 2}
    assert runs(subjects=["sub-01", 2], tasks="imagery", runs=2) == {"01": 1, "02": 1}
    assert runs(mne_bids.BIDSPath(root=root, subject="01", task="rest")) == {"01": 1}
    with pytest.raises(ValueError, match=r"no subject '9'\. The subjects are: 01, 02"):
        runs(subjects=9)


def test_chosen_sessions_keep_the_order_in_which_they_were_given(simulate):
    run = simulate(0)
    data = {"01": dict.fromkeys(["a", "b", "c"], run), "02": {"a": run, "b": run}}
    found = find_subjects(data, {"sessions": ["c", "a"]})
    assert [list(subject.runs) for subject in found] == [["c", "a"], ["a"]]


def test_a_recording_given_twice_counts_once(simulate, study):
    epochs = simulate(0, ["C3", "C4"], n_trials=8)
    with pytest.warns(UserWarning, match="b failed"):
        result = bci2dml.study({"a": epochs, "b": epochs.copy()}, methods=[])
    assert "also one of subject a" in result.failures["error"].item()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"evaluations": "between"}, "must be among"),
        ({"evaluations": "cross-session"}, "needs two sessions"),
        ({"methods": ["SVM"]}, "no method 'SVM'"),
        ({"events": ["left"]}, "two classes"),
        ({"events": ["up", "down"], "subjects": "02"}, "No subject could be"),
    ],
)
def test_a_study_that_cannot_work_says_why(root, study, options, message):
    with pytest.raises(ValueError, match=message):
        study(root, **{"events": NAMES} | options)


def test_other_results_in_the_folder_are_not_replaced(root, study, tmp_path):
    (tmp_path / "scores.csv").write_text("mine")
    with pytest.raises(FileExistsError, match="no study wrote"):
        study(root, events=NAMES, out=tmp_path)
    assert (tmp_path / "scores.csv").read_text() == "mine"


def test_physionets_subject_is_left_out_of_the_prior_under_any_name(
    shared_data, simulate
):
    decoder = bci2dml.Decoder(prior=bci2dml.motor_prior(exclude=3))
    events = {"T1": "left", "T2": "right"}
    plan = make_plan(
        events, decoder, {"own": decoder}, "within-session", (), 99, 19, "none"
    )
    path = next(shared_data.glob("mne_data/**/S007R04.edf"))
    epochs = read_subject(Subject("01", {"": [path]}), plan, None)[""]
    epochs.set_eeg_reference().resample(128)
    with pytest.warns(UserWarning, match="subject 7 is left out"):
        without = plan.for_subject("01", [epochs])
    assert without.prior == bci2dml.motor_prior(exclude=[3, 7])
    assert without.methods["own"].estimator.prior == without.prior
    stranger = bci2dml.simulate_motor_imagery(n_trials=12)
    assert plan.for_subject("07", [stranger]).prior == decoder.prior


@pytest.mark.parametrize("description", ["Simulated", None])
def test_a_simulated_subject_01_is_not_taken_for_physionets(
    simulate, study, description
):
    epochs = simulate(0, sfreq=160.0, n_trials=12)
    epochs.info["description"] = description
    result = study({"01": epochs}, decoder=bci2dml.Decoder(prior=bci2dml.motor_prior()))
    assert "left out of it" not in result.methods_text
    assert "of 11 other recording" in result.methods_text


def test_other_versions_of_a_run_and_files_not_fetched(
    tmp_path, simulate, write_run, no_controls
):
    for subject in range(1, 4):
        for run in (1, 2):
            path = write_run(
                tmp_path,
                simulate(10 * subject + run, n_trials=12),
                subject=f"0{subject}",
                run=run,
            )
    write_run(
        tmp_path, simulate(12, n_trials=12), subject="01", run=2, acquisition="copy"
    )
    path.fpath.unlink()
    path.fpath.symlink_to(tmp_path / "annex" / "absent")
    with pytest.warns(UserWarning) as caught:
        result = bci2dml.study(
            tmp_path, events=["left", "right"], methods=[], n_permutations=19
        )
    assert any("other versions" in str(w.message) for w in caught)
    assert "datalad get" in result.failures["error"].iloc[0]
    assert len(result.failures) == 1
