"""Studies over sessions, from a table of files, and with a stated hypothesis."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import bci2dml
from bci2dml import viz
from bci2dml._cli import main
from bci2dml._evaluation.methods import METHODS
from bci2dml._evaluation.rivals import make_rival
from bci2dml._study.growth import slopes
from bci2dml._study.growth_figures import plot_sessions
from bci2dml._study.statistics import shared_variance

CAP = ["C3", "Cz", "C4", "P3", "P4"]


@pytest.fixture(scope="module")
def learners(simulate, study):
    people = {
        subject: {
            day: simulate(10 * subject + number, CAP, depth=depth, subject=subject)
            for number, (day, depth) in enumerate(
                {"pre": 0, "mid": 0.4, "post": 0.8}.items()
            )
        }
        for subject in range(3)
    }
    return study(people, methods=None, evaluations=["forward"], primary="growth")


def test_forward_trains_on_earlier_sessions_with_fair_rivals(learners):
    scores = learners.scores.query("evaluation == 'forward'")
    assert scores.groupby("session")["n_train"].unique().map(list).to_dict() == {
        "mid": [24],
        "post": [48],
    }
    assert set(scores["method"]) == {
        *("Decoder", "Decoder, not aligned", "CSP+LDA", "TS+LR"),
        *("Re-centred CSP+LDA", "Re-centred TS+LR"),
    }
    assert "fit to the earlier ones" in learners.methods_text


def test_learners_grow(learners):
    growth = learners.tests.query("evaluation == 'growth'")
    assert growth["role"].tolist() == ["primary", "exploratory"]
    assert (growth["difference"] > [0.15, 0.5]).all()
    assert growth["p"].iloc[0] == growth["p_corrected"].iloc[0]
    last = learners.sessions.query("session == 'post'")
    assert set(zip(last["class"], last["peak"], strict=True)) == {
        ("left_hand", "C4"),
        ("right_hand", "C3"),
    }
    assert (last["low_hz"] <= last["peak_hz"]).all()
    assert last["peak_hz"].between(9, 13).all() and last["reproduced"].mean() > 0.5
    assert "With 3 subjects, there are too few" in repr(learners)
    titles = [ax.get_title() for ax in viz.plot_study(learners, "sessions-1").axes]
    assert [t.split()[0] for t in titles if t] == ["pre", "mid", "post"] * 2
    assert len(viz.plot_study(learners, "growth").axes) == 2


@pytest.mark.parametrize("column", ["effect", "p"])
def test_untestable_session_is_titled_without_nan(learners, column):
    figure = plot_sessions(learners._followed.head(6).assign(**{column: np.nan}))
    titles = {ax.get_title().partition("\n")[2] for ax in figure.axes}
    assert titles == {"", "too few trials to\ntest"}


def test_a_slope_counts_sessions_from_their_numbers():
    table = pd.DataFrame(
        {
            "subject": list("aaabbc"),
            "number": [1, 2, 3, 1, 3, 1],
            "effect": [0, 1, 2, 1, 1, 5],
        }
    )
    assert slopes(table, "effect").to_dict() == pytest.approx({"a": 1, "b": 0})


def test_exploratory_tests_wait_for_the_primary_one(simulate, study):
    people = {subject: simulate(subject, CAP[:3], n_trials=16) for subject in range(5)}
    twin = {"twin": bci2dml.Decoder()}
    tests = study(people, methods=twin, primary="within-session:twin").tests
    assert tests.query("role == 'primary'")["versus"].tolist() == ["twin"]
    assert tests["p_corrected"].min() < 0.001 and not tests["significant"].any()
    for primary in ("forward", "within-session:nobody", "growth"):
        with pytest.raises(ValueError, match=r"primary|two sessions"):
            study(people, primary=primary)


def test_a_shared_order_of_cues(simulate, no_controls):
    people = {subject: simulate(subject, depth=0) for subject in range(2)}
    people[1].events[:, 2] = people[0].events[:, 2]
    with pytest.warns(UserWarning, match="2 subjects share an order"):
        bci2dml.study(people, methods=[], n_permutations=19)
    null = np.random.default_rng(0).normal(0.5, 0.1, 19)
    checks = pd.DataFrame({"subject": list("abc"), "order": list("xxy")})
    variance, count = shared_variance(checks.assign(null_scores=[null] * 3))
    assert (variance, count) == (pytest.approx(2 * null.var(ddof=1) / 9), 2)


def test_a_table_of_files(simulate, write_run, tmp_path, no_controls):
    rows = ["Subject;Session;Path;Events"]
    for seed, (day, names) in enumerate({"pre": "AB", "post": "BA"}.items()):
        path = write_run(tmp_path / day, simulate(seed), list(names), subject="x")
        name = path.fpath.relative_to(tmp_path)
        rows.append(f"01;{day};{name};{names[0]}=left,{names[1]}=right")
    (table := tmp_path / "files.csv").write_text("\n".join(rows))
    out = tmp_path / "out"
    words = ["study", table, "--evaluations=forward", "--reports=none", "--out", out]
    assert main([*map(str, words), "--methods=Decoder", "--permutations=19"]) == 0
    scores = pd.read_csv(out / "scores.csv", dtype={"subject": str})
    assert (set(scores["subject"]), set(scores["session"])) == ({"01"}, {"post"})
    assert scores["roc_auc"].min() > 0.8
    for text, message in {
        "who,path\n1,a.edf": "one column each for subject and path",
        "subject,path,events\n1,a.edf,T1=left,T2=right": "in quotes",
        "subject,path\n1,a.edf\n,b.edf": "Row 2 lacks",
        "subject,path\n1,a.edf\n01,b.edf": "spellings of one",
    }.items():
        table.write_text(text)
        with pytest.raises(ValueError, match=message):
            bci2dml.study(table)


@pytest.mark.parametrize(
    "change",
    [
        lambda epochs: epochs.set_eeg_reference(["Cz"]),
        lambda epochs: epochs.apply_function(lambda x: (1e6 * x).astype("f4")),
        lambda epochs: epochs[5:].filter(2, None, method="iir"),
    ],
)
def test_a_processed_copy_is_refused(simulate, study, change):
    epochs = simulate(0, depth=0)
    result = study({"a": epochs, "b": change(epochs.copy())})
    assert "subject b is also one of subject a" in result.failures["error"].item()


def test_the_users_files_are_kept_and_stale_ones_set_aside(simulate, study, tmp_path):
    people = {"01": simulate(1), "02": simulate(2)}
    for name in ("sub-01/decoder.h5", "failures.csv"):
        (own := tmp_path / name[:3] / name).parent.mkdir(parents=True)
        own.write_text("mine")
        with pytest.raises(FileExistsError, match=own.name):
            study(people, out=tmp_path / name[:3])
        assert own.read_text() == "mine"

    study(people, out=(out := tmp_path / "out"), reports="none")
    (out / "sub-01/decoder.h5").write_text("mine")
    study(people | {"02": tmp_path / "absent.fif"}, out=out, reports="none")
    assert (out / "sub-01/earlier-1/decoder.h5").read_text() == "mine"
    assert bci2dml.read_decoder(out / "sub-01/decoder.h5").class_names_
    assert not (out / "sub-02/decoder.h5").exists()
    assert (out / "sub-02/earlier-1/decoder.h5").exists()


def test_one_class_in_several_spellings(simulate, study):
    people = {subject: simulate(subject) for subject in range(2)}
    people[0].event_id = {"Left": 1, "Right": 2}
    result = study(people)
    assert result.failures.empty and set(result.components) == {"Left", "Right"}


def test_notes_and_scores_on_a_cluster_with_threads(simulate, study):
    distributed = pytest.importorskip("distributed")
    people = {subject: simulate(subject, depth=0.4) for subject in range(2)}
    people[1].get_data(copy=False)[[14, 17], 2] *= 50
    options = {"evaluations": ["within-session", "learning-curve"], "train_sizes": [10]}
    alone = study(people, **options)
    (note,) = alone.notes.query("note.str.contains('C3')").itertuples()
    assert note.subject == "1" and "run 2, in 1 of 12 trials (trial 5" in note.note
    within = alone.scores.query("evaluation == 'within-session'")
    means = within.groupby("subject")["roc_auc"].mean()
    np.testing.assert_allclose(means, alone.subjects["roc_auc"])

    with (
        warnings.catch_warnings(action="ignore"),
        distributed.LocalCluster(
            processes=False,
            n_workers=1,
            threads_per_worker=2,
            host="127.0.0.1",
            protocol="tcp://",
            dashboard_address=None,
        ) as cluster,
    ):
        spread = study(
            people,
            **options,
            scheduler=cluster.scheduler_address,
        )
    pd.testing.assert_frame_equal(spread.notes, alone.notes)
    pd.testing.assert_frame_equal(spread.scores, alone.scores)


def test_every_name_works_in_compare(simulate, fixed_rank, monkeypatch):
    monkeypatch.setattr("bci2dml._evaluation.augmented._ORDERS", range(1, 2))
    names = [
        name for name in METHODS if not name.startswith(("PCA", "CSP+B", "CSP+LM"))
    ]
    scores = bci2dml.compare(simulate(0, CAP[:3]), methods=names, progress=False)
    banks = scores.mean_scores.filter(regex="FBCSP|bank|Re-centred|aligned", axis=0)
    assert len(banks) == 7 and banks["roc_auc"].min() > 0.85


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_banks_lda_does_as_well_as_one_on_all_features(n_classes):
    rng, y = np.random.default_rng(0), np.arange(600) % n_classes
    X = rng.normal(size=(600, 8)) @ rng.normal(size=(8, 120))
    X += 2 * rng.normal(size=X.shape) + 0.7 * rng.normal(size=(n_classes, 120))[y]
    usual = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
    ours = make_rival("TS bank", bci2dml.BandpassWindow()).classifier
    scores = [lda.fit(X[:60], y[:60]).score(X[60:], y[60:]) for lda in (ours, usual)]
    assert scores[0] > scores[1] - 0.03 > 0.7


def test_trials_from_a_paradigm_get_the_right_line(simulate):
    epochs = simulate(0).filter(8, 32, method="iir").crop(0)
    with pytest.raises(ValueError, match="make_pipelines"):
        bci2dml.Decoder().fit(epochs.get_data(), epochs.events[:, 2])
