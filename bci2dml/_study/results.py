"""What a study found."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from .._evaluation.chance import LEVEL, TOO_FEW
from .._evaluation.protocols import CURVE
from .._signal.channels import list_names
from .components import GroupComponent
from .plan import CHANCE, GROWTH
from .statistics import EFFECT, FEWEST_SUBJECTS

FLAGS = {
    "above_chance": "Above chance within sessions",
    "outside_motor": "Decoded from outside the motor channels",
    "before_cue": "Decodable before the cue",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StudyResult:
    """What :func:`study` found. Print it for a summary.

    Scores are tested by their ROC-AUC, and the tables are also the CSV files in
    ``out``.

    Attributes
    ----------
    scores : pandas.DataFrame
        A row for each ``subject``, ``session``, ``evaluation``, ``method`` and
        ``fold``, with ``n_train``, the ``n_trials`` tested, ``accuracy`` and
        ``roc_auc``.
    means : pandas.DataFrame
        Each method's means over subjects, with 95% intervals.
    tests : pandas.DataFrame
        Each ``method`` ``versus`` chance, and Decoder versus each other method: the
        subjects' mean ``difference`` from ``ci_low`` to ``ci_high``, ``p``,
        ``p_corrected`` and whether it is ``significant``. Its ``role`` is primary or
        exploratory. The evaluation ``growth`` has the change from one session to the
        next, in Decoder's score and in the filters' held-out effect.
    subjects : pandas.DataFrame
        For each subject, whether Decoder is ``above_chance`` within sessions, and
        whether that comes from ``outside_motor`` channels or from ``before_cue``, with
        the scores behind each verdict. One who is not ``testable`` has too few trials
        for any score to pass.
    sessions : pandas.DataFrame
        For subjects with several sessions, a row for each ``session`` and ``class``:
        the session's ``number`` and ``roc_auc``, and the matched filter's ``peak``
        channel, held-out ``effect`` (Cohen's d), ``p``, whether it is ``reproduced``,
        and the band that it passes (``peak_hz``, ``low_hz``, ``high_hz``).
    components : dict
        For each class, the subjects' leading component whose power falls in it. Each
        has the grand average ``pattern`` and its ``pattern_sd``, (n_channels,), on the
        channels of ``info``; its ``peak`` channel; and the temporal filter's mean
        ``gain`` at ``frequencies`` in Hz. ``patterns`` and ``gains`` have a row for
        each of its ``subjects``, with a peak of 1 and NaN beyond their caps. Interpret
        it only if it is ``reliable``: the subjects' held-out ``effects`` (Cohen's d)
        are above 0 (``p_corrected``), and some score is above chance. ``from_prior``
        says that the labels hardly changed the map, and ``to_data_frame()`` gives the
        numbers over frequency and time.
    notes : pandas.DataFrame
        Each subject's warnings, such as the trials and channels that were left out.
    failures : pandas.DataFrame
        The ``subject``, ``evaluation`` and ``error`` of what gave no result.
    methods_text : str
        A methods paragraph for the options that were used, and the versions.
    references : list of str
        What that paragraph cites.
    out : pathlib.Path or None
        The folder of results.
    """

    scores: pd.DataFrame
    means: pd.DataFrame
    tests: pd.DataFrame
    subjects: pd.DataFrame
    components: dict[str, GroupComponent]
    notes: pd.DataFrame
    failures: pd.DataFrame
    methods_text: str
    references: list[str]
    out: Path | None
    sessions: pd.DataFrame = field(default_factory=pd.DataFrame)
    _followed: pd.DataFrame = field(default_factory=pd.DataFrame)  # with the maps
    _n_sharing_order: int = 0

    def __repr__(self) -> str:
        means = self.means.dropna(axis=1, how="all").filter(regex="(?<!_low|high)$")
        if CURVE in means["evaluation"].tolist():
            means["n_train"] = means["n_train"].astype("string").fillna("")
        lines = [means.to_string(index=False, float_format="%.3f")]
        others = self.tests.query(
            f"versus != {CHANCE!r} and role != 'primary'"
        ).dropna()
        lines += [f"Exploratory, {_describe_test(row)}" for row in others.itertuples()]
        return "\n".join([*lines, *findings(self)])


def _describe_test(row: Any) -> str:
    contrast, unit = f"{row.method} - {row.versus}", "ROC-AUC"
    if row.evaluation == GROWTH:
        contrast = row.method
        unit = f"{'d' if row.method == EFFECT else unit} a session"
    text = f"{row.evaluation}: {contrast} = {row.difference:+.3f} {unit}"
    if pd.isna(row.p):
        return f"{text}, with no test"
    p = "p" if row.role == "primary" else "corrected p"
    if pd.isna(row.ci_low):
        return f"{text} in every subject (sign test, {p} = {row.p_corrected:.2g})"
    return (
        f"{text} (95% CI {row.ci_low:+.3f} to {row.ci_high:+.3f}, {p} = "
        f"{row.p_corrected:.2g})"
    )


def order_warning(study: StudyResult) -> list[str]:
    """Return a warning if most subjects had the same order of cues."""
    if 2 * (count := study._n_sharing_order) <= len(study.subjects):
        return []
    return [
        f"{count} subjects share an order of cues, so drift can favour them all "
        "alike. The tests against chance allow for that, but the maps' test cannot. "
        "Draw a new order for each subject."
    ]


def findings(study: StudyResult) -> list[str]:
    """Say who is above chance and from what, and which maps can be believed."""
    primary = study.tests[study.tests["role"] == "primary"]
    lines = [f"Primary test, {_describe_test(row)}." for row in primary.itertuples()]
    lines = lines or ["The primary test could not be made, for lack of scores."]
    if (count := study.scores["subject"].nunique()) < FEWEST_SUBJECTS:
        lines.append(
            f"With {count} subject{'s' if count > 1 else ''}, there are too few for an "
            "interval or a group test to mean much. Read each subject's own results."
        )
    lines += order_warning(study)
    for flag, title in FLAGS.items():
        names = study.subjects.loc[study.subjects[flag], "subject"]
        if len(names) or flag == "above_chance":
            listed = f" ({list_names(names)})" if len(names) else ""
            lines.append(f"{title}: {len(names)} of {len(study.subjects)}{listed}.")
        if flag == "above_chance":
            lines += _undecided(study.subjects)
    return lines + [verdict(component) for component in study.components.values()]


def _undecided(subjects: pd.DataFrame) -> list[str]:
    """Name the subjects who are not above chance, and are not at chance either."""
    alone = (subjects["p"] <= LEVEL) & ~subjects["above_chance"]
    title = "Above chance in their own test, but not after the correction for subjects"
    return [
        f"{text}: {list_names(subjects.loc[chosen, 'subject'])}."
        for text, chosen in (
            (title, alone),
            (TOO_FEW.capitalize(), ~subjects["testable"]),
        )
        if chosen.any()
    ]


def verdict(component: GroupComponent) -> str:
    """Say whether a group's effect holds up, and whether its map is the group's own."""
    start, p = f"The group map of {component.name}", component.p_corrected
    effect = f"mean d = {component.effects.mean():.1f}, corrected p = {p:.2g}"
    if pd.isna(component.effects.mean()):
        effect = TOO_FEW
    if not component.reliable:
        reason = f"its effect in held-out trials could be luck ({effect})"
        if p <= LEVEL:
            reason = "no score is above chance"
        elif len(component.subjects) < 2:
            reason = "one subject is too few for a test"
        if component.from_prior:
            return f"{start} is only the prior's, and so no finding: {reason}."
        return f"{start} may be noise, so do not interpret it: {reason}."
    sentences = [
        f"{start} peaks at {component.peak}, and its component separates held-out "
        f"trials ({effect})."
    ]
    if component.details.supported.any():
        found = component.details.summarise()
        span = "{cluster_from_s:.3g} to {cluster_to_s:.3g} s (p = {cluster_p:.2g})."
        if "cluster_from_hz" in found:
            span = "{cluster_from_hz:g} to {cluster_to_hz:g} Hz and " + span
        sentences.append(f"The heaviest cluster covers {span.format_map(found)}")
    if component.from_prior:
        sentences.append(
            f"The map is the prior's: it correlates {component.like_prior:.2f} with "
            "one that is made with no labels."
        )
    return " ".join(sentences)
