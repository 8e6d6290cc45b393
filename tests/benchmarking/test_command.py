import shlex
import sys

import numpy as np
import pandas as pd
import pytest
from moabb.datasets import PhysionetMI, Shin2017A
from moabb.evaluations import CrossSubjectEvaluation, WithinSessionEvaluation
from sklearn.base import clone

from bci2dml import Decoder, study
from bci2dml._cli import main
from bci2dml._evaluation.protocols import PROTOCOLS
from bci2dml.benchmarking import PaperTwoClass, _selection, make_pipelines
from bci2dml.benchmarking._loading import load_subject
from bci2dml.benchmarking._published import published_table

pytestmark = pytest.mark.filterwarnings("ignore:Montage name:FutureWarning")


@pytest.fixture
def benchmark(tmp_path, monkeypatch):
    def run(flags, *more, out="out", draws=False):
        if not draws:
            monkeypatch.setattr(
                "bci2dml.benchmarking._report._save", lambda _, path: path.touch()
            )
        arguments = [*shlex.split(flags), *map(str, more), "--out", str(tmp_path / out)]
        return main(["benchmark", *arguments])

    return run


@pytest.fixture
def read(tmp_path):
    def table(name, out="out"):
        (path,) = (tmp_path / out).glob(f"*/{name}.csv")
        return pd.read_csv(path).drop(columns="fit_seconds", errors="ignore")

    return table


@pytest.fixture
def offer(monkeypatch):
    """List a dataset among MOABB's."""
    return lambda dataset: monkeypatch.setattr(
        _selection, "dataset_search", lambda _: [PhysionetMI(), dataset]
    )


@pytest.mark.usefixtures("fixed_rank")
def test_table_5_from_the_server(server, iiia, iva, iia, benchmark, read, capsys):
    server.files = {**iiia.files, **iva.files, **iia.files}
    server.faults["A01E.mat"] = ["cut"]
    server.faults["k3b.gdf"] = [401]
    server.faults["data_set_IVa_aa_mat.zip"] = ["page"]

    status = benchmark(
        "--subjects k3,k6,aa,ay,A01,A02 --pipelines Decoder,paper,CSP+LMNN", draws=True
    )

    assert status == 1
    failures = read("failures").set_index("subject")["error"]
    assert list(failures.index) == ["k3", "aa", "A02"]
    for subject, cause in (("k3", "login"), ("aa", "web page"), ("A02", "404")):
        assert cause in failures[subject]
    sizes = read("scores").groupby("subject")[["n_train", "n_test"]].first()
    assert sizes.T.to_dict("list") == {
        "k6": [60, 60],
        "ay": [28, 252],
        "A01": [144, 144],
    }
    table = read("table5").set_index(["pipeline", "subject"])
    assert table.loc[["Decoder", "CSP+LMNN"], "measured_percent"].min() > 90
    assert list(table.loc["Paper's recipe", "published_percent"]) == [
        71.67,
        70.63,
        91.67,
    ]
    assert table.loc["Decoder", "published_percent"].isna().all()
    printed = capsys.readouterr()
    assert "100.0 (67.8)" in printed.out
    assert "Failed: dataset BCI3IIIa, subject k3" in printed.err


def test_the_published_figures_are_the_papers(shared_data):
    paper = pd.read_csv(shared_data.parent / "published" / "eeg-accuracy.csv")
    ours = published_table()

    assert list(ours["subject"].unique()) == list(paper["subject"])
    np.testing.assert_array_equal(ours["published_percent"], paper.iloc[:, 2:].stack())


def test_four_classes_by_hand_are_not_set_beside_table_5(
    iiia, by_hand, benchmark, read, tmp_path
):
    flags = "iii-iiia --subjects 2 --classes 4 --pipelines ts+lr --path"

    assert benchmark(flags, by_hand) == 0
    (row,) = read("scores").itertuples()
    assert (row.n_train, row.n_test, row.accuracy) == (120, 120, 1)
    assert not list(tmp_path.rglob("table5.csv"))


def test_the_papers_learning_curves(planted, offer, benchmark, read, tmp_path):
    offer(planted())
    # The planted rhythm starts at 1 s, so this window holds little of it.
    flags = "--evaluation random-splits --pipelines CSP+LDA,PCA+Euclidean"
    flags += " --tmin 0 --tmax 1.03"

    assert benchmark(f"Planted {flags} --ratios 0.02,0.1,0.5", draws=True) == 1
    assert list(read("failures")["ratio"]) == [0.02, 0.02]
    assert "0 of 40 trials for training" in read("failures")["error"][0]
    scores = read("scores")
    assert set(scores.groupby(["subject", "pipeline", "ratio"]).size()) == {10}
    assert set(scores[["ratio", "n_train", "n_test"]].itertuples(index=False)) == {
        (0.1, 4, 36),
        (0.5, 20, 20),
    }
    curve = read("curves").set_index(["pipeline", "ratio"]).loc["PCA+Euclidean"]
    few = scores.query("pipeline == 'PCA+Euclidean' and ratio == 0.1")
    errors = 100 - 100 * few.groupby("split")["accuracy"].mean()
    assert list(curve.loc[0.1][1:]) == pytest.approx([errors.mean(), errors.std()])
    assert curve["error_percent"][0.1] > curve["error_percent"][0.5]
    assert (tmp_path / "out/random-splits/curves.png").read_bytes()[1:4] == b"PNG"


@pytest.mark.filterwarnings("ignore::bci2dml.BCI2DMLWarning")
@pytest.mark.parametrize(
    ("evaluation", "flags"),
    [
        ("within-session", ""),
        ("cross-session", ""),
        ("cross-subject", ""),
        ("learning-curve", "--ratios 0.5"),
    ],
)
def test_an_evaluations_name_means_what_it_does_in_a_study(
    planted, offer, benchmark, read, no_controls, capsys, evaluation, flags
):
    rates = (100,) * (1 + (evaluation == "cross-subject"))
    offer(dataset := planted(rates, n_sessions=1 + (evaluation == "cross-session")))
    # Before the rhythm starts, where any other folds or alignment give other scores.
    flags += " --tmin 0 --tmax 0.7 --pipelines Decoder,recentred-TS+LR"
    assert benchmark(f"Planted --evaluation {evaluation} {flags}") == 0
    assert f"{evaluation}: {PROTOCOLS[evaluation]}" in capsys.readouterr().out
    ours, people = read("scores"), {}
    for subject in dataset.subject_list:
        epochs, _, places = load_subject(
            dataset, PaperTwoClass(tmin=0, tmax=0.7), subject
        )
        days = places.groupby("session").indices
        people[subject] = {day: epochs[rows] for day, rows in days.items()}
    as_given = dict.fromkeys(["l_freq", "h_freq", "tmin", "tmax"])
    theirs = study(
        people,
        decoder=Decoder(**as_given, cue=2),
        methods=["Re-centred TS+LR"],
        evaluations=evaluation,
        train_sizes=[max(ours["n_train"][0], 4)],
        n_permutations=19,
    ).scores
    assert ours["roc_auc"].nunique() > 1
    for name, scores in ours.groupby("pipeline"):
        same = theirs[theirs["method"] == name]
        for column in ("n_train", "accuracy", "roc_auc"):
            np.testing.assert_allclose(scores[column], same[column])


def test_resuming_reuses_only_what_is_unchanged(
    planted, offer, benchmark, read, monkeypatch, tmp_path
):
    flags = "Planted --evaluation cross-session --pipelines CSP+LDA,PCA+Euclidean"
    fits = []

    def counted(pipeline, safe):
        fits.append(pipeline)
        return clone(pipeline)

    monkeypatch.setattr("bci2dml._evaluation.scoring.clone", counted)

    def n_fits(rates, more=""):
        offer(planted(rates))
        fits.clear()
        assert benchmark(f"{flags} {more}") == 0
        return len(fits)

    assert n_fits((100, 100)) == 8
    first = read("scores")
    assert n_fits((100, 100)) == 0
    pd.testing.assert_frame_equal(read("scores"), first)
    assert n_fits((100, 120)) == 4
    assert len(read("statistics")) == 2
    assert n_fits((100, 100), "--subjects 1 --tmin 0 --tmax 0.7") == 4
    assert read("scores")["accuracy"].mean() < 0.75
    assert not list(tmp_path.rglob("statistics.*"))


def test_subjects_at_another_rate_join_a_cross_subject_run(
    planted, offer, benchmark, read
):
    offer(planted((128, 100, 100)))

    assert benchmark("Planted --evaluation cross-subject --pipelines TS+LR") == 0
    scores = read("scores")
    assert list(scores["subject"]) == [1, 1, 2, 2, 3, 3]
    assert set(scores["n_train"]) == {80}
    assert scores["accuracy"].min() > 0.9


@pytest.mark.parametrize(
    ("name", "evaluation"),
    [
        ("shuffled-folds", WithinSessionEvaluation),
        ("cross-subject", CrossSubjectEvaluation),
    ],
)
def test_physionet_scores_are_those_of_moabb(
    physionet, benchmark, read, tmp_path, name, evaluation
):
    subjects = [1, 7] if name == "cross-subject" else [7]
    listed = ",".join(map(str, subjects))
    assert (
        benchmark(
            f"physionet --subjects {listed} --pipelines CSP+LDA --evaluation {name}"
        )
        == 0
    )

    dataset, paradigm = PhysionetMI(subjects=subjects), PaperTwoClass(scorer="roc_auc")
    dataset.feet_runs = []
    pipelines = {"CSP+LDA": make_pipelines(dataset, paradigm)["CSP+LDA"]}
    run = evaluation(paradigm, [dataset], random_state=42, hdf5_path=tmp_path)
    theirs = run.process(pipelines).sort_values("subject")["score"]
    ours = read("scores").groupby("subject")["roc_auc"].mean()
    np.testing.assert_allclose(ours, theirs, atol=1e-6)


def test_jobs_and_a_cluster_give_the_same_scores(planted, offer, benchmark, read):
    distributed = pytest.importorskip("distributed")
    offer(planted())
    # Before the rhythm starts, where the scores are at the mercy of every digit.
    flags = "Planted --tmin 0 --tmax 0.7 --evaluation cross-session"
    flags += " --pipelines Decoder,CSP+LMNN"

    assert benchmark(flags, out="one") == 0
    assert benchmark(flags, "--jobs", 2, out="two") == 0
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        assert (
            benchmark(flags, "--scheduler", cluster.scheduler_address, out="dask") == 0
        )
        with cluster.get_client() as client:
            (imported,) = client.run(lambda: list(sys.modules)).values()

    alone = read("scores", "one")
    assert alone["roc_auc"].nunique() > 4
    for out in ("two", "dask"):
        pd.testing.assert_frame_equal(read("scores", out), alone, check_exact=True)
    assert "bci2dml.benchmarking._scoring" in imported
    assert "moabb" not in imported


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("Physionett", "Did you mean PhysioNet"),
        ("BI2012", "no dataset named 'BI2012'"),
        ("--pipelines Decodr", "Did you mean Decoder?"),
        (
            "--subjects 4",
            "BCI3IIIa has none of the subjects 4. Its own run from k3 to l1",
        ),
        ("BCI3IVa --subjects 1,77", "no subject 77 in BCI3IVa"),
        ("BCI3IVa --classes 4", "needs the motor-imagery classes"),
        ("PhysioNet --evaluation fixed-split", "needs two sessions"),
        ("PhysioNet --evaluation cross-subject --subjects 1", "at least two subjects"),
        ("PhysioNet --path .", "--path is for the competitions' files"),
        ("--path absent", "absent is not a folder"),
        ("--ratios 0.5", "--ratios needs --evaluation learning-curve"),
        ("--tmin 2", "--tmin 2 must be before --tmax 2"),
    ],
)
def test_a_mistake_is_caught_before_any_download(
    server, benchmark, capsys, flags, message
):
    assert benchmark(flags) == 1
    assert message in capsys.readouterr().err
    assert not server.requested


def test_only_the_user_accepts_a_licence(planted, offer, benchmark, capsys):
    dataset = planted((100,))
    dataset.accept = Shin2017A().accept
    offer(dataset)

    benchmark("Planted --pipelines TS+LR")
    assert "add --accept-licence" in capsys.readouterr().err
    assert not dataset.accept
    benchmark("Planted --pipelines TS+LR --accept-licence")
    assert "licence." not in capsys.readouterr().err
    assert dataset.accept


@pytest.mark.parametrize("ratios", ["50", "0,5", "half", "nan"])
def test_ratios_are_shares(benchmark, capsys, ratios):
    with pytest.raises(SystemExit):
        benchmark(f"--evaluation learning-curve --ratios {ratios}")

    assert "shares between 0 and 1" in capsys.readouterr().err


def test_with_nothing_to_load_every_subject_is_reported(benchmark, read, capsys):
    assert benchmark("") == 1
    assert len(read("failures")) == 17
    assert "Nothing was scored" in capsys.readouterr().out
