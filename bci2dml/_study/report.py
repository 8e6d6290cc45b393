"""A study's report: the group's results on one page, with links to each subject's."""

import gc
import re
from html import escape
from pathlib import Path
from urllib.parse import quote

import mne
import pandas as pd

from .._drawing.style import for_print, settle
from .._evaluation.chance import TOO_FEW
from .._reporting.page import (
    add_picture,
    alert,
    describe_clusters,
    lay_table,
    paragraph,
    start_page,
    with_spaces,
)
from .figures import list_figures
from .results import StudyResult, findings

_FORMATS = ("pdf", "svg")
# By the first word of a figure's name.
_PANELS = {
    "scores": (
        "Scores",
        "Dots are subjects, and lines join a subject's scores. Diamonds are means, "
        "with 95% intervals.",
    ),
    "differences": (
        "Paired differences",
        "Decoder's score less each other method's, for each subject (dots), with the "
        "mean and its 95% interval. A filled diamond is significant after correction.",
    ),
    "learning": (
        "Learning curve",
        "Means at the sizes that every subject has, with 95% intervals if there are "
        "five subjects or more. At 0, the prior was aligned without labels.",
    ),
    "growth": (
        "Over sessions",
        "Each session's own cross-validated score, and the mean held-out effect of its "
        "matched filters. Thin lines are subjects, and the thick one is their mean.",
    ),
    "sessions": (
        "One subject's filters over sessions",
        "For each class, the matched filter's pattern (from -1 to 1), its held-out "
        "effect d, and the amplitude spectrum that it passes, shaded down to half its "
        "power. A grey filter was not reproduced.",
    ),
    "subjects": (
        "Where each score comes from",
        "Decoder on all channels (circles), and without a prior on the motor channels "
        "(FC, C and CP), on the best other region, and before the cue, where it "
        "should be at 0.5.",
    ),
    "components": (
        "Group components",
        "Each subject's leading component for each class. Left: the mean of their "
        "patterns, each scaled to a peak of 1; d is their mean held-out effect, and a "
        "grey map is no finding. Middle: the "
        "mean difference between the classes, with the decoders' mean weights at its "
        "edges. An outlined cluster passes a permutation test with the subject as the "
        "unit, which shows that there is an effect, and not where exactly it ends. "
        "Right: each class in the band that the components read. Every trial is seen "
        "through filters that did not learn from it. With a prior, r is the map's "
        "correlation with one that is made with no labels.",
    ),
    "maps": (
        "Subjects' own maps",
        "Each subject's pattern, from -1 (blue) to 1 (red). Its sign was chosen to "
        "resemble the others, and likeness alone is no evidence.",
    ),
}


def remove_figures(folder: Path) -> None:
    """Delete the figures that a study writes, and nothing else."""
    ours = rf"({'|'.join(_PANELS)})(-curve|-\d+|-page)*\.({'|'.join(_FORMATS)})"
    for path in folder.glob("*"):
        if re.fullmatch(ours, path.name):
            path.unlink()


def make_study_report(
    study: StudyResult, pages: pd.DataFrame, folder: Path
) -> mne.Report:
    """Return the report, and save its figures in ``folder``, which lies beside it.

    ``pages`` has each ``subject`` and ``session``, with its ``home`` and its ``page``.
    """
    report = start_page("Study report")
    report.add_html(_summary(study), "Summary", tags="scores")
    folder.mkdir(exist_ok=True)
    for name, draw in list_figures(study).items():
        word, _, rest = name.partition("-")
        title, caption = _PANELS[word]
        if word in ("maps", "subjects", "sessions") and rest:
            title += f" ({rest.replace('-page-', ', page ').replace('-', ' ')})"
        with for_print():
            figure = settle(draw())
            for ending in _FORMATS:
                figure.savefig(folder / f"{name}.{ending}")
            caption += f" Saved as {folder.name}/{name}.pdf and .svg."
            add_picture(report, figure, title, caption, tags="figures")
        del figure
        if "page" in rest:
            gc.collect()  # a page of maps is large, and full of cycles
        if word == "components":
            report.add_html(_components(study), "Components in numbers", tags="figures")
    report.add_html(_tests(study), "Tests", tags="scores")
    report.add_html(_subjects(study, pages), "Subjects", tags="subjects")
    if len(study.notes):
        report.add_html(_notes(study), "Notes", tags="subjects")
    cited = "".join(f"<li>{escape(each)}</li>" for each in study.references)
    methods = f"<p>{escape(study.methods_text)}</p><ul>{cited}</ul>"
    report.add_html(methods, "Methods and references", tags="methods")
    return report


def _table(table: pd.DataFrame, markup: str = "") -> str:
    return lay_table(with_spaces(table), markup)


def _components(study: StudyResult) -> str:
    parts = [each.to_data_frame() for each in study.components.values()]
    numbers = pd.concat(parts, ignore_index=True)
    table = numbers[["class", "n_subjects", "peak", "d", "p_corrected", "reliable"]]
    table = table.assign(r_with_prior=numbers["like_prior"])
    return _table(table.assign(**describe_clusters(numbers)))


def _range(low: pd.Series, high: pd.Series) -> pd.Series:
    return (low.map("{:.3f} to ".format) + high.map("{:.3f}".format)).where(low.notna())


def _summary(study: StudyResult) -> str:
    alerts = [
        ("danger", f"Subject {row.subject} failed ({row.evaluation}). {row.error}")
        for row in study.failures.itertuples()
    ]
    if " simulated subject" in study.methods_text:
        alerts.insert(0, ("info", "These subjects are simulated, not real recordings."))
    means = study.means
    table = means[["evaluation", "n_train", "method", "n_subjects", "roc_auc"]].assign(
        **{"95% interval": _range(means["roc_auc_low"], means["roc_auc_high"])},
        accuracy=means["accuracy"],
    )
    return "".join(
        [
            *(alert(kind, text) for kind, text in alerts),
            *map(paragraph, findings(study)),
            _table(table),
        ]
    )


def _tests(study: StudyResult) -> str:
    tests = study.tests.drop(columns="ci_high").rename(
        columns={"ci_low": "95% interval"}
    )
    tests["difference"] = tests["difference"].round(3)  # only a p may be tiny
    tests["95% interval"] = _range(study.tests["ci_low"], study.tests["ci_high"])
    return (
        "<p>Differences in ROC-AUC, or for growth the change from one session to the "
        "next, with the subject as the unit. The primary test needs no correction. The "
        "exploratory ones are corrected within each evaluation, and count as "
        "significant only if the primary one is.</p>"
    ) + _table(tests.sort_values("role", ascending=False, kind="stable"))


def _subjects(study: StudyResult, pages: pd.DataFrame) -> str:
    links = {}
    for (subject, home), days in pages.groupby(["subject", "home"]):
        files = [
            (row.page, f"report {row.session}".strip())
            for row in days.itertuples()
            if row.page
        ]
        links[subject] = ", ".join(
            f'<a href="{quote(f"{home}/{path}")}">{escape(text)}</a>'
            for path, text in [*files, ("decoder.h5", "decoder")]
        )
    columns = ["subject", "n_trials", "n_channels", "roc_auc", "p", "p_corrected"]
    table = study.subjects[[*columns, "above_chance", "outside_motor", "before_cue"]]
    if not (testable := study.subjects["testable"]).all():
        verdicts = table["above_chance"].map({True: "yes", False: "no"})
        table = table.assign(above_chance=verdicts.where(testable, TOO_FEW))
    return (
        "<p>Decoder within sessions. A subject's own report tests that subject alone, "
        "with no correction.</p>"
    ) + _table(table.assign(files=table["subject"].map(links)), markup="files")


def _notes(study: StudyResult) -> str:
    notes = study.notes.fillna("")
    places = notes["subject"] + notes["session"].map(lambda day: day and f" ({day})")
    who = places.groupby(notes["note"], sort=False).unique().map(", ".join)
    return _table(who.rename("subjects").reset_index())
