import argparse
import importlib
import os
import signal
import socket
import subprocess
import sys
import time
import weakref
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from threadpoolctl import threadpool_limits

from bci2dml._cli.running import add_run_options, report_failures
from bci2dml._runner import store
from bci2dml._runner.experiment import run_tasks
from bci2dml._runner.pool import open_pool
from bci2dml._runner.tasks import Failure, Task

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def chores():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(HERE)
        yield importlib.import_module("chores")


@pytest.fixture
def diary(tmp_path):
    (tmp_path / "diary").touch()
    return tmp_path / "diary"


@pytest.fixture
def sums(chores, diary):
    def make(*sizes):
        return [
            Task(
                label={"place": place},
                function=chores.total,
                arguments={"values": np.arange(size), "diary": str(diary)},
            )
            for place, size in enumerate(sizes)
        ]

    return make


def n_calls(diary):
    return len(diary.read_text().split())


def plain(function, **arguments):
    return Task(
        label={"place": function.__name__}, function=function, arguments=arguments
    )


def test_a_second_run_gives_the_same_table_without_working(
    sums, diary, tmp_path, capsys
):
    first = run_tasks(sums(5, 3, 4), out=tmp_path, description="Adding")
    second = run_tasks(iter(sums(5, 3, 4)), out=tmp_path)

    assert first.table.to_dict("list") == {
        "place": [0, 1, 2],
        "total": [10, 3, 6],
        "third": [10 / 3, 1, 2],
    }
    pd.testing.assert_frame_equal(first.table, second.table, check_exact=True)
    assert n_calls(diary) == 3
    assert "Adding: 100%" in capsys.readouterr().err


def test_changed_data_is_computed_again_and_dropped_tasks_vanish(sums, diary, tmp_path):
    run_tasks(sums(5, 3, 4), out=tmp_path)
    outcome = run_tasks(sums(5, 6), out=tmp_path)

    assert list(outcome.table["total"]) == [10, 15]
    assert n_calls(diary) == 4


@pytest.mark.parametrize("changed", ["source_hash", "version"])
def test_changed_code_is_run_again(sums, diary, tmp_path, monkeypatch, changed):
    run_tasks(sums(5), out=tmp_path)
    monkeypatch.setattr(store, changed, lambda *_: "other")
    run_tasks(sums(5), out=tmp_path)

    assert n_calls(diary) == 2


def test_a_new_pytorch_is_a_change(sums, diary, tmp_path, monkeypatch):
    for torch in ("2.1", "2.2"):
        monkeypatch.setattr(store, "version", {"torch": torch}.get)
        run_tasks(sums(5), out=tmp_path)

    assert n_calls(diary) == 2


def test_the_source_hash_sees_code_and_data_but_not_comments(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "__file__", str(tmp_path / "_runner" / "store.py"))

    def hash_with(name, text):
        (tmp_path / name).write_text(text)
        return store.source_hash()

    first = hash_with("learner.py", "def rank(): return 2")
    assert hash_with("learner.py", 'def rank():\n "Why."\n return 2  # so') == first
    second = hash_with("learner.py", "def rank(): return 3")
    assert len({first, second, hash_with("prior.h5", "numbers")}) == 3


def letter(chores, diary, text):
    arguments = {"text": text, "diary": str(diary)}
    return Task(label={}, function=chores.letter, arguments=arguments, folder="sub-1")


def test_files_are_reused_only_while_they_are_the_tasks_own(chores, diary, tmp_path):
    file = tmp_path / "sub-1" / "drafts" / "letter.txt"

    def write(text):
        outcome = run_tasks([letter(chores, diary, text)], out=tmp_path)
        assert (outcome.table["total"][0], file.read_text()) == (len(text), text)
        return n_calls(diary)

    assert [write(text) for text in ("a", "a", "bb", "a")] == [1, 1, 2, 3]
    file.unlink()
    assert write("a") == 4


@pytest.mark.parametrize("jobs", [1, 2])
def test_the_data_of_finished_tasks_is_let_go(sums, tmp_path, jobs):
    arrays, n_held = [], []

    def tasks():
        for size in range(60):
            (task,) = sums(size)
            arrays.append(weakref.ref(task.arguments["values"]))
            n_held.append(sum(array() is not None for array in arrays))
            yield task

    assert len(run_tasks(tasks(), out=tmp_path, jobs=jobs).table) == 60
    assert max(n_held) < 30


def test_a_damaged_result_is_computed_again(sums, tmp_path):
    run_tasks(sums(5), out=tmp_path)
    (saved,) = (tmp_path / ".finished").iterdir()
    saved.write_bytes(saved.read_bytes()[:9])

    assert list(run_tasks(sums(5), out=tmp_path).table["total"]) == [10]


def test_failures_cost_nothing_else_and_are_not_remembered(
    chores, sums, tmp_path, capsys
):
    unloaded = Failure(label={"place": "file"}, message="not found")
    outcome = run_tasks([plain(chores.refuse), *sums(5), unloaded], out=tmp_path)

    assert list(outcome.table["total"]) == [10]
    listed = pd.read_csv(tmp_path / "failures.csv")
    assert list(listed["error"]) == ["ValueError: =not today", "not found"]
    assert "in refuse" in listed["traceback"][0]
    assert report_failures(outcome.failures, tmp_path) == 1
    assert "Failed: place file: not found" in capsys.readouterr().err

    assert report_failures(run_tasks(sums(5), out=tmp_path).failures, tmp_path) == 0
    assert not (tmp_path / "failures.csv").exists()


def test_a_task_that_kills_its_process_fails_alone(chores, sums, tmp_path):
    first, second = sums(3, 4)
    unlucky = plain(chores.die_once, mark=str(tmp_path / "mark"))
    tasks = [first, plain(chores.die), unlucky, second]
    outcome = run_tasks(tasks, out=tmp_path, jobs=2)

    assert list(outcome.table["total"]) == [3, 1, 6]
    assert [failure.label["place"] for failure in outcome.failures] == ["die"]


def test_jobs_run_side_by_side_on_one_thread_each(chores, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    (room := tmp_path / "room").mkdir()
    outcome = run_tasks(
        [plain(chores.meet, folder=str(room))] * 2, out=tmp_path, jobs=2
    )

    assert list(outcome.table["threads"]) == [1, 1]


def test_workers_with_a_head_start_are_the_ones_that_work(chores, tmp_path):
    with open_pool(2, preload="colorsys"):
        task = plain(chores.has_imported, module="colorsys")
        early = run_tasks([task], out=tmp_path / "early", jobs=2)
    late = run_tasks([task], out=tmp_path / "late", jobs=2)

    assert (early.table["imported"][0], late.table["imported"][0]) == (True, False)


def test_results_are_saved_while_the_next_task_is_being_prepared(sums, tmp_path):
    def slow_loader():
        yield from sums(5)
        for _ in range(6000):
            if list(tmp_path.glob(".finished/[!.]*")):
                return
            time.sleep(0.01)
        pytest.fail("the result was held back")

    assert len(run_tasks(slow_loader(), out=tmp_path, jobs=2).table) == 1


def test_a_result_that_cannot_be_saved_stops_the_run(sums, tmp_path, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(store.Store, "write", full)
    with pytest.raises(OSError, match="No space left"):
        run_tasks(sums(5), out=tmp_path, jobs=2)


def test_one_job_is_one_thread_too(chores, tmp_path):
    with threadpool_limits(2):
        outcome = run_tasks([plain(chores.threads)], out=tmp_path)

    assert list(outcome.table["threads"]) == [1]


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("how", ["SIGKILL", "SIGINT"])
def test_a_killed_run_leaves_no_workers_and_resumes(diary, tmp_path, how):
    gate = tmp_path / "gate"
    script = f"""
import signal, sys
from pathlib import Path
import chores
from bci2dml._runner.experiment import run_tasks
from bci2dml._runner.tasks import Task

import bci2dml._runner.store as store; store.source_hash = str  # which takes a second
signal.signal(signal.SIGINT, signal.default_int_handler)  # off in background jobs

def add(n):
    arguments = dict(values=[n, n], diary={str(diary)!r})
    return Task(label=dict(n=n), function=chores.total, arguments=arguments)

gate = dict(file={str(gate)!r})
wait = Task(label=dict(n=0), function=chores.wait_for, arguments=gate)
tasks, out = [add(1), add(2), wait, add(3)], Path({str(tmp_path)!r})
outcome = run_tasks(tasks, out=out, jobs=int(sys.argv[1]))
print(*outcome.table["total"])
"""
    command = [sys.executable, "-c", script]
    with subprocess.Popen(
        [*command, "2"], cwd=HERE, stderr=subprocess.DEVNULL
    ) as process:
        try:
            while len(list(tmp_path.glob(".finished/[!.]*"))) < 3:
                assert process.poll() is None
                time.sleep(0.05)
            children = psutil.Process(process.pid).children()
            pool = [
                child for child in children if "LokyProcess" in str(child.cmdline())
            ]
            process.send_signal(getattr(signal, how))
            process.wait(60)
        finally:
            process.kill()
    resumed = subprocess.Popen(
        [*command, "1"], cwd=HERE, stdout=subprocess.PIPE, text=True
    )
    for _ in range(1000):
        if not (orphans := [worker for worker in pool if is_alive(worker)]):
            break
        time.sleep(0.01)
    gate.touch()

    assert (len(pool), orphans) == (2, [])
    assert resumed.communicate()[0].split() == ["2", "4", "0", "6"]
    assert n_calls(diary) == 3


@pytest.fixture(scope="module")
def cluster(chores):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as local:
        yield local.scheduler_address


def test_a_cluster_gives_the_same_table_and_failures(chores, cluster, sums, tmp_path):
    tasks = [*sums(*range(1, 12)), plain(chores.refuse)]
    here = run_tasks(tasks, out=tmp_path / "here")
    there = run_tasks(tasks, out=tmp_path / "there", scheduler=cluster)

    pd.testing.assert_frame_equal(here.table, there.table, check_exact=True)
    assert list(map(str, there.failures)) == ["place refuse: ValueError: =not today"]


def test_files_come_back_from_a_cluster(chores, cluster, diary, tmp_path):
    run_tasks([letter(chores, diary, "hello")], out=tmp_path, scheduler=cluster)

    assert (tmp_path / "sub-1" / "drafts" / "letter.txt").read_text() == "hello"


def test_a_clusters_own_libraries_count(cluster, sums, diary, tmp_path, monkeypatch):
    run_tasks(sums(5), out=tmp_path)
    run_tasks(sums(5), out=tmp_path, scheduler=cluster)
    assert n_calls(diary) == 1
    monkeypatch.setattr("bci2dml._runner.cluster.library_versions", lambda: "numpy 9")
    run_tasks(sums(5), out=tmp_path, scheduler=cluster)
    assert n_calls(diary) == 2


def test_a_cluster_with_other_code_is_refused(cluster, sums, tmp_path, monkeypatch):
    monkeypatch.setattr("bci2dml._runner.cluster.source_hash", os.getpid)
    with pytest.raises(ValueError, match="another version of bci2dml"):
        run_tasks(sums(5), out=tmp_path, scheduler=cluster)


def test_a_silent_scheduler_is_explained(sums, tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("bci2dml._runner.cluster._CONNECT_SECONDS", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(OSError, match=f"No Dask scheduler answers at '{address}'"):
            run_tasks(sums(5), out=tmp_path, scheduler=address)


def test_missing_dask_names_the_extra(sums, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ImportError, match=r"bci2dml\[dask\]"):
        run_tasks(sums(5), out=tmp_path, scheduler="unused")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--jobs 0", "not a number of cores"),
        ("--jobs two", "not a number of cores"),
        ("--jobs 2 --scheduler unused", "not allowed with"),
    ],
)
def test_senseless_flags_are_refused(flags, message, capsys):
    parser = argparse.ArgumentParser()
    add_run_options(parser)
    assert parser.parse_args(["--out", "x", "--jobs", "-1"]).jobs == -1
    with pytest.raises(SystemExit):
        parser.parse_args(["--out", "x", *flags.split()])

    assert message in capsys.readouterr().err
