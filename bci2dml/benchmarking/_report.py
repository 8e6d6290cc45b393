"""Writing a benchmark's tables and figures."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from .._evaluation.protocols import FIXED
from .._files import atomic_path
from .._runner.tables import write_csv
from . import _figures, _summary
from ._paradigms import PaperFourClass, PaperTwoClass
from ._plan import BenchmarkPlan

_FILES = (
    "scores.csv",
    "scores.png",
    "statistics.csv",
    "statistics.png",
    "table5.csv",
    "leaderboard.csv",
    "curves.csv",
    "curves.png",
)


def write_report(plan: BenchmarkPlan, scores: pd.DataFrame, out: Path) -> str:
    """Replace the tables and figures in ``out``, and return a summary to print.

    If there are no scores at all, those of an earlier run are left alone.
    """
    if scores.empty:
        return "Nothing was scored, so no table was written."
    for name in _FILES:
        (out / name).unlink(missing_ok=True)
    write_csv(scores, out / "scores.csv")

    # MOABB's own paradigms rank two classes by the ROC-AUC.
    is_moabbs = not isinstance(plan.paradigm, PaperTwoClass | PaperFourClass)
    metric = plan.paradigm.scoring if is_moabbs else "accuracy"
    statistics = _summary.paired_statistics(scores, plan.evaluation, metric)
    if not statistics.empty:
        write_csv(statistics, out / "statistics.csv")
        names = list(scores["pipeline"].unique())
        _save(_figures.plot_statistics(statistics, names), out / "statistics.png")

    comparable = _summary.complete_subjects(scores)
    if comparable.empty:
        summary = "No subject has a score for every pipeline."
    elif "ratio" in scores:
        curves = _summary.learning_curves(comparable)
        write_csv(curves, out / "curves.csv")
        _save(_figures.plot_curves(curves), out / "curves.png")
        summary = _summary.format_curves(curves)
    else:
        chance = 1 / len(plan.paradigm.used_events(plan.datasets[0]))
        figure = _figures.plot_scores(_summary.by_subject(comparable), chance)
        _save(figure, out / "scores.png")
        summary = _summary.format_means(comparable)
        if is_moabbs:
            table = _summary.leaderboard(comparable, metric)
            write_csv(table, out / "leaderboard.csv")
            summary = table.to_string(index=False)

    if _follows_the_paper(plan):
        table5 = _summary.beside_published(scores)
        if not table5.empty:
            write_csv(table5, out / "table5.csv")
            summary += f"\n\n{_summary.format_table5(table5)}"
    written = ", ".join(name for name in _FILES if (out / name).exists())
    return f"{plan.describe()}\n\n{summary}\n\nWrote {written} in {out}"


def _follows_the_paper(plan: BenchmarkPlan) -> bool:
    paper = PaperTwoClass()
    return (
        plan.evaluation == FIXED
        and isinstance(plan.paradigm, PaperTwoClass)
        and (plan.paradigm.tmin, plan.paradigm.tmax) == (paper.tmin, paper.tmax)
    )


def _save(figure: Figure, path: Path) -> None:
    with atomic_path(path) as scratch:
        figure.savefig(scratch)
