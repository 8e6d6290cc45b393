"""From the scores of every split to the tables that people read."""

from itertools import permutations
from typing import Any

import pandas as pd

from .._evaluation.group import standardize_mean, t_test
from ._published import published_table


def by_subject(scores: pd.DataFrame) -> pd.DataFrame:
    """Average accuracy and ROC-AUC over each subject's splits and sessions."""
    groups = scores.groupby(["dataset", "subject", "pipeline"], sort=False)
    return groups[["accuracy", "roc_auc"]].mean().reset_index()


def complete_subjects(scores: pd.DataFrame) -> pd.DataFrame:
    """Keep the subjects on which every pipeline finished, so that means compare."""
    # A pipeline that never finished, and so has no rows, costs the others nothing.
    parts = ["pipeline", "ratio"] if "ratio" in scores else ["pipeline"]
    marked = scores.assign(part=scores.groupby(parts).ngroup())
    n_wanted = marked.groupby("dataset")["part"].transform("nunique")
    n_found = marked.groupby(["dataset", "subject"])["part"].transform("nunique")
    return scores[n_found == n_wanted]


def paired_statistics(
    scores: pd.DataFrame, evaluation: str, metric: str = "accuracy"
) -> pd.DataFrame:
    """Set each pipeline against each other one, by a study's paired t-test.

    Each order of a pair has a row, so ``p`` is one-sided, for ``pipe1`` having the
    higher ``metric``, and uncorrected. A dataset needs two subjects and two pipelines.
    """
    rows = []
    for dataset, means in by_subject(complete_subjects(scores)).groupby("dataset"):
        grid = means.pivot_table(metric, "subject", "pipeline", sort=False)
        for first, second in permutations(grid if len(grid) > 1 else (), 2):
            leads = grid[first] - grid[second]
            test = t_test(leads, evaluation)
            rows.append(
                {
                    "dataset": dataset,
                    "pipe1": first,
                    "pipe2": second,
                    "nsub": len(leads),
                    "difference": test.mean,
                    "ci_low": test.low,
                    "ci_high": test.high,
                    "p": test.p / 2 if test.mean > 0 else 1 - test.p / 2,
                    "smd": standardize_mean(leads),
                }
            )
    return pd.DataFrame(rows)


def beside_published(scores: pd.DataFrame) -> pd.DataFrame:
    """Put Table 5's accuracy beside each of ours, for the subjects that it has."""
    published = published_table()
    ours = by_subject(scores[scores["dataset"].isin(published["dataset"])])
    ours["measured_percent"] = (100 * ours.pop("accuracy")).round(2)
    keys = ["dataset", "subject", "pipeline"]
    return ours[[*keys, "measured_percent"]].merge(published, "left", keys)


def learning_curves(scores: pd.DataFrame) -> pd.DataFrame:
    """Return the error in %: the subjects' mean, and its SD over the splits."""
    keys = ["dataset", "pipeline", "ratio"]

    def errors_by(unit: str) -> Any:
        accuracy = scores.groupby([*keys, unit], sort=False)["accuracy"].mean()
        return (100 - 100 * accuracy).groupby(keys, sort=False)

    columns = {
        "error_percent": errors_by("subject").mean(),
        "sd_percent": errors_by("split").std(),
    }
    return pd.DataFrame(columns).reset_index()


def format_table5(table: pd.DataFrame) -> str:
    """Lay out `beside_published` as a block for each dataset, and one for all."""
    comparable = complete_subjects(table)
    blocks = [
        _block(str(dataset), rows, _mean(comparable[comparable["dataset"] == dataset]))
        for dataset, rows in table.groupby("dataset", sort=False)
    ]
    if comparable["dataset"].nunique() > 1:
        n_subjects = comparable["subject"].nunique()
        everywhere = comparable.groupby("pipeline").filter(
            lambda rows: len(rows) == n_subjects
        )
        blocks.append(_block(f"All {n_subjects} subjects", _mean(everywhere)))
    return "\n\n".join(blocks)


def _mean(rows: pd.DataFrame) -> pd.DataFrame:
    figures = rows.groupby("pipeline", sort=False)[
        ["measured_percent", "published_percent"]
    ]
    return figures.mean().reset_index().assign(subject="mean")


def _block(title: str, *parts: pd.DataFrame) -> str:
    rows = pd.concat(parts)
    rows["cell"] = [
        f"{ours:.1f} " + (" " * 6 if pd.isna(published) else f"({published:.1f})")
        for ours, published in rows[
            ["measured_percent", "published_percent"]
        ].to_numpy()
    ]
    grid = rows.pivot_table("cell", "pipeline", "subject", "first", sort=False)
    text = grid.rename_axis(index=None, columns=None).to_string(na_rep="failed")
    return f"{title}: accuracy in %, measured (published)\n{text}"


def format_means(scores: pd.DataFrame) -> str:
    """Lay out each pipeline's mean over a dataset's subjects, in %."""
    groups = by_subject(scores).groupby(["dataset", "pipeline"], sort=False)
    means = (100 * groups[["accuracy", "roc_auc"]].mean()).dropna(axis=1, how="all")
    means = means.rename(columns={"accuracy": "accuracy %", "roc_auc": "ROC-AUC %"})
    return means.assign(subjects=groups.size()).to_string(float_format="%.1f")


def leaderboard(scores: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Return each pipeline's mean and SD over subjects in %, and the first's lead."""
    tables = {}
    for dataset, rows in by_subject(scores).groupby("dataset", sort=False):
        grid = 100 * rows.pivot_table(metric, "subject", "pipeline", sort=False)
        leads = grid.rsub(grid.iloc[:, 0], axis=0)
        columns = {"subjects": grid.count(), metric: grid.mean(), "sd": grid.std()}
        columns |= {"lead_of_first": leads.mean(), "lead_se": leads.sem()}
        tables[dataset] = pd.DataFrame(columns)
    return pd.concat(tables, names=["dataset"]).round(1).reset_index()


def format_curves(curves: pd.DataFrame) -> str:
    """Lay out `learning_curves` with a column for each training ratio."""
    grid = curves.pivot_table(
        "error_percent", ["dataset", "pipeline"], "ratio", sort=False
    )
    return f"Test error in %\n{grid.to_string(float_format='%.1f')}"
