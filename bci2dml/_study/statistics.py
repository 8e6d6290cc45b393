"""Means, intervals and tests, with the subject as the unit.

The primary test is tested alone. Holm's method corrects the group's other tests within
each evaluation, and they count as significant only if the primary one does. It also
corrects the subjects' tests against chance, at half of the level. Everything else is
tested only where one of those is significant. A score below chance is no finding, so
with the usual primary test the chance of any false finding at all is about the level.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from .._evaluation.chance import LEVEL
from .._evaluation.controls import BEFORE_CUE
from .._evaluation.group import holm, t_test
from .._evaluation.methods import DECODER
from .._evaluation.protocols import CURVE
from .growth import slopes
from .plan import CHANCE, GROWTH, NO_CHANGE

MOTOR, EFFECT = "central", "Filters' effect"
FEWEST_SUBJECTS = 5  # with fewer, an interval is over 3 standard errors to each side
_METRICS = ["accuracy", "roc_auc"]
_TESTS = ["evaluation", "method", "versus", "n_subjects", "difference"]
_TESTS += ["ci_low", "ci_high", "p"]
# Other channels pick up a motor source too, so they must beat the motor ones clearly.
_CLEAR_LEAD = 0.1


def by_subject(scores: pd.DataFrame) -> pd.DataFrame:
    """Average over folds and then sessions; only a learning curve has a ``size``."""
    scores = scores.assign(size=scores["n_train"].where(scores["evaluation"] == CURVE))
    keys = ["evaluation", "size", "method", "subject"]
    for columns in ([*keys, "session"], keys):
        groups = scores.groupby(columns, sort=False, dropna=False, as_index=False)
        scores = groups[_METRICS].mean()
    return scores


def group_means(scores: pd.DataFrame) -> pd.DataFrame:
    """Return each method's mean over subjects, with its interval."""
    rows = []
    keys = ["evaluation", "size", "method"]
    for (evaluation, size, method), part in by_subject(scores).groupby(
        keys, sort=False, dropna=False
    ):
        row = {"evaluation": evaluation, "n_train": size, "method": method}
        row["n_subjects"] = len(part)
        for metric in _METRICS:
            mean, low, high, _ = t_test(part[metric], evaluation)
            row[metric] = mean
            row[f"{metric}_low"], row[f"{metric}_high"] = np.clip([low, high], 0, 1)
        rows.append(row)
    return pd.DataFrame(rows).astype({"n_train": "Int64"})


def subject_scores(scores: pd.DataFrame, evaluation: str) -> pd.DataFrame:
    """Return the ROC-AUC of each subject (rows) and method (columns).

    A learning curve counts as its mean over the sizes that all of them have.
    """
    means = by_subject(scores[scores["evaluation"] == evaluation])
    counts = means.groupby("size", dropna=False)["subject"].transform("size")
    shared = means[counts == counts.max()]
    return shared.pivot_table("roc_auc", "subject", "method", sort=False)


def group_tests(
    scores: pd.DataFrame,
    subjects: pd.DataFrame,
    sessions: pd.DataFrame,
    primary: tuple[str, str],
    shared: float = 0.0,
) -> pd.DataFrame:
    """Test each method against chance, Decoder against each other one, and growth.

    ``shared`` is what :func:`shared_variance` found.
    """
    contrasts = [
        *_contrasts(scores, subjects),
        (GROWTH, DECODER, NO_CHANGE, slopes(sessions, "roc_auc")),
        (GROWTH, EFFECT, NO_CHANGE, slopes(sessions, "effect")),
    ]
    rows = [
        (
            name,
            method,
            versus,
            len(values),
            *t_test(values, name, shared if versus == CHANCE else 0),
        )
        for name, method, versus, values in contrasts
        if len(values)
    ]
    table = pd.DataFrame(rows, columns=_TESTS)
    tested = table[["evaluation", "versus", "method"]]
    is_primary = (tested == [*primary, DECODER]).all(axis=1)
    families = table.groupby([is_primary, "evaluation"])["p"]
    table["p_corrected"] = families.transform(holm)
    below_chance = (table["versus"] == CHANCE) & (table["difference"] < 0)
    passed = (table["p_corrected"] <= LEVEL) & ~below_chance
    table["significant"] = passed & passed[is_primary].any()
    return table.assign(role=np.where(is_primary, "primary", "exploratory"))


def shared_variance(checks: pd.DataFrame) -> tuple[float, int]:
    """Return what a shared order of cues adds to the variance of the mean score.

    Drift favours some orders of cues in everyone. Subjects with one order also have
    the same shuffles, so their shuffled scores go together as far as that matters.
    Also return how many subjects share an order.
    """
    by_order = defaultdict(list)
    for _, days in checks.groupby("subject"):
        by_order[tuple(days["order"])].append(np.mean(days["null_scores"].tolist(), 0))
    groups = [np.array(nulls) for nulls in by_order.values() if len(nulls) > 1]
    covariances = sum(
        nulls.sum(axis=0).var(ddof=1) - nulls.var(axis=1, ddof=1).sum()
        for nulls in groups
    )
    n_subjects = max(checks["subject"].nunique(), 1)
    return max(covariances, 0) / n_subjects**2, sum(map(len, groups))


def _contrasts(
    scores: pd.DataFrame, subjects: pd.DataFrame
) -> Iterator[tuple[str, str, str, pd.Series]]:
    levels = subjects.set_index("subject")["chance"]
    for evaluation in scores["evaluation"].unique():
        table = subject_scores(scores, evaluation)
        chance = levels.reindex(table.index, fill_value=0.5)
        for method in table:
            yield evaluation, method, CHANCE, (table[method] - chance).dropna()
        for peer in table.columns.drop(DECODER):
            yield evaluation, DECODER, peer, (table[DECODER] - table[peer]).dropna()
    early = subjects["roc_auc_before_cue"] - subjects["chance"]
    yield BEFORE_CUE, DECODER, CHANCE, early.dropna()


class _Judged(NamedTuple):
    """One subject's row, before the correction for their number."""

    subject: str
    n_sessions: int
    n_trials: int
    n_channels: int
    sfreq: float
    roc_auc: float
    chance: float
    p: float
    roc_auc_motor: float
    other_region: str
    roc_auc_other: float
    roc_auc_before_cue: float
    outside_motor: float  # a p-value
    before_cue: float  # the same
    testable: bool


def judge_subjects(checks: pd.DataFrame) -> pd.DataFrame:
    """Return who is above chance, and from what, given a row for each session."""
    rows = [_judge(name, days) for name, days in checks.groupby("subject", sort=False)]
    table = pd.DataFrame(rows, columns=_Judged._fields)
    corrected, place = (
        (2 * holm(table["p"])).clip(max=1),
        table.columns.get_loc("p") + 1,
    )
    table.insert(place, "p_corrected", corrected)
    table.insert(place + 1, "above_chance", corrected <= LEVEL)
    table["testable"] = table.pop("testable") | table["above_chance"]
    for flag in ("outside_motor", "before_cue"):  # so far, their p-values
        table[flag] = holm(table[flag].where(table["above_chance"])) <= LEVEL
    return table


def _judge(name: str, days: pd.DataFrame) -> _Judged:
    score, n_trials = days["score"].mean(), int(days["n_trials"].sum())

    def probit(auc: Any) -> Any:  # on which scale scores at chance are near to normal
        return stats.norm.ppf(0.5 + (auc - 0.5) * (1 - 2 / n_trials))

    shuffled = np.mean(days["null_scores"].tolist(), axis=0)
    # Drift can tell classes apart that are tied to runs or to time.
    chance = max(shuffled.mean(), 0.5) if days["is_tied"].any() else 0.5
    null = probit(shuffled) - probit(chance)
    # No less than the spread of guesses, by Mann and Whitney's formula.
    least = 2 * np.pi / (3 * n_trials * (days["n_classes"].max() - 1))
    spread = np.sqrt(max(np.mean(null**2), least))

    def p_value(auc: float) -> float:
        # As in the subject's own report, the share of the shuffles that reach a score.
        # Where none does, that could not survive the correction, so a t tail goes on.
        counted = (1 + np.sum(shuffled >= auc - 1e-9)) / (1 + len(shuffled))
        tail = stats.t.sf((probit(auc) - probit(chance)) / spread, len(null))
        return counted if shuffled.max() >= auc - 1e-9 else np.minimum(counted, tail)

    controls = pd.DataFrame(days["controls"].tolist(), dtype=float).mean()
    motor, early = controls.get(MOTOR, np.nan), controls.get(BEFORE_CUE, np.nan)
    others = controls.drop([MOTOR, BEFORE_CUE], errors="ignore")
    region, other = (others.idxmax(), others.max()) if len(others) else ("", np.nan)
    elsewhere = not days["peak_region"].isin([MOTOR, ""]).any()
    leads = other > motor + _CLEAR_LEAD or (elsewhere and not motor > other)
    outside = min(p_value(other) * len(others), 1) if leads else 1.0
    if elsewhere and not len(others):  # the cap has a single region
        outside = p_value(score)
    return _Judged(
        subject=name,
        n_sessions=len(days),
        n_trials=n_trials,
        n_channels=int(days["n_channels"].min()),
        sfreq=days["sfreq"].min(),
        roc_auc=score,
        chance=chance,
        p=p_value(score),
        roc_auc_motor=motor,
        other_region=region,
        roc_auc_other=other,
        roc_auc_before_cue=early,
        outside_motor=outside,
        before_cue=p_value(early),
        testable=bool(min(days["least_p"].prod(), p_value(score)) <= LEVEL),
    )
