import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_1samp

from bci2dml._study.statistics import group_tests
from bci2dml.benchmarking import _summary
from bci2dml.benchmarking._published import published_table


def scores_of(accuracies, dataset="BCI3IVa", subjects=("aa", "al", "av", "aw", "ay")):
    return pd.DataFrame(
        {
            "dataset": dataset,
            "subject": s,
            "pipeline": name,
            "accuracy": a,
            "roc_auc": a,
        }
        for name, row in accuracies.items()
        for s, a in zip(subjects, row, strict=False)
    )


def test_statistics_pair_only_the_subjects_that_both_finished():
    scores = scores_of({"A": [0.6, 0.7, 0.8, 0.9, 0.1], "B": [0.5, 0.5, 0.7, 0.7]})
    row = (
        _summary.paired_statistics(scores, "within-session").set_index("pipe1").loc["A"]
    )

    test = ttest_1samp([0.1, 0.2, 0.1, 0.2], 0)
    assert (row["pipe2"], row["nsub"]) == ("B", 4)
    assert row["p"] == pytest.approx(test.pvalue / 2)
    assert (row["ci_low"], row["ci_high"]) == pytest.approx(test.confidence_interval())
    assert row["smd"] == pytest.approx(0.15 / np.std([0.1, 0.2, 0.1, 0.2], ddof=1))


def test_statistics_are_repeatable_for_any_number_of_subjects():
    first, second = np.random.default_rng(0).random((2, 15))
    scores = scores_of({"A": first, "B": second}, subjects=range(15))

    pd.testing.assert_frame_equal(
        _summary.paired_statistics(scores, "within-session"),
        _summary.paired_statistics(scores, "within-session"),
    )


def test_p_takes_the_side_of_the_difference_and_a_tie_has_none():
    gains = np.r_[0.001 * np.arange(1, 16), -0.4]
    accuracies = {"A": 0.5 + gains, "B": [0.5] * 16, "C": [0.5] * 16}
    scores = scores_of(accuracies, subjects=range(16))
    table = _summary.paired_statistics(scores, "within-session")
    p, smd = (table.set_index(["pipe1", "pipe2"])[name] for name in ("p", "smd"))
    assert smd["A", "B"] < 0 < 0.5 < p["A", "B"] == pytest.approx(1 - p["B", "A"])
    assert p["B", "C"] == 0.5
    assert np.isnan(smd["B", "C"])


@pytest.mark.parametrize("evaluation", ["within-session", "cross-subject"])
def test_the_test_is_a_studys(evaluation):
    scores = scores_of({"Decoder": [0.9, 0.7, 0.8, 0.9], "B": [0.5, 0.6, 0.7, 0.6]})
    ours = _summary.paired_statistics(scores, evaluation).iloc[0]
    rows = scores.rename(columns={"pipeline": "method"})
    rows = rows.assign(evaluation=evaluation, session="", n_train=1)
    subjects = rows.drop_duplicates("subject").assign(
        chance=0.5, roc_auc_before_cue=0.5
    )
    sessions = pd.DataFrame(columns=["subject", "number", "roc_auc", "effect"])
    tests = group_tests(rows, subjects, sessions, (evaluation, "B"))
    theirs = tests.query("versus == 'B'").iloc[0]
    for name in ("difference", "ci_low", "ci_high"):
        assert ours[name] == pytest.approx(theirs[name])
    assert 2 * ours["p"] == pytest.approx(theirs["p"])


def test_table_5_averages_both_sides_over_the_same_subjects():
    scores = scores_of({"Decoder": [0.9, 0.8], "CSP+LMNN": [0.5, 0.7, 0.3]})
    lines = _summary.format_table5(_summary.beside_published(scores)).splitlines()

    assert [" ".join(line.split()) for line in lines[1:]] == [
        "aa al av mean",
        "Decoder 90.0 80.0 failed 85.0",
        "CSP+LMNN 50.0 (67.0) 70.0 (94.9) 30.0 (52.0) 60.0 (80.9)",
    ]


def test_the_published_figures_average_to_the_papers_own_overall_row():
    scores = published_table().assign(accuracy=0.5, roc_auc=0.5)
    text = _summary.format_table5(_summary.beside_published(scores))

    overall = text.split("All 17 subjects")[1]
    assert "Paper's recipe   50.0 (80.2)" in overall
    assert "CSP+LMNN         50.0 (78.2)" in overall
