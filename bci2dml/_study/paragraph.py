"""A study's methods paragraph, from the options that were used."""

from collections.abc import Iterator

import pandas as pd

from .._decoding.decoder import Decoder
from .._evaluation.methods import Method
from .._evaluation.protocols import CURVE, FORWARD, SESSIONS, SUBJECTS, WITHIN
from .._evaluation.rivals import Recentred
from .._evaluation.transfer import PriorAlone
from .._priors.people import motor_subjects
from .._reporting.paragraph import (
    describe_maps,
    describe_peers,
    describe_software,
    list_references,
)
from .components import MOST_FLIPS, GroupComponent
from .plan import GROWTH, StudyPlan
from .statistics import shared_variance

_REFERENCES = {
    "Goldberger et al., 2000": "Goldberger et al. (2000). PhysioBank, PhysioToolkit, "
    "and PhysioNet. Circulation 101(23).",
    "Holm, 1979": "Holm (1979). A simple sequentially rejective multiple test "
    "procedure. Scandinavian Journal of Statistics 6(2).",
    "Nadeau and Bengio, 2003": "Nadeau and Bengio (2003). Inference for the "
    "generalization error. Machine Learning 52.",
    "Schalk et al., 2004": "Schalk et al. (2004). BCI2000: a general-purpose "
    "brain-computer interface (BCI) system. IEEE Transactions on Biomedical "
    "Engineering 51(6).",
}


def describe_study(
    plan: StudyPlan,
    scores: pd.DataFrame,
    checks: pd.DataFrame,
    components: list[GroupComponent],
    *,
    classes: list[str],
    n_given: int,
    in_prior: list[str],
    simulated: bool,
) -> tuple[str, list[str]]:
    """Return the paragraph and its references; ``checks`` describes each session."""
    n_subjects = scores["subject"].nunique()
    people = "subjects" if n_subjects > 1 else "subject"
    if simulated:
        people = f"simulated {people}"
    if n_subjects < n_given:
        people += f" of {n_given}; the others could not be analysed"
    sentences = [
        f"We decoded {' against '.join(classes)} in {n_subjects} {people}.",
        *_decoding(plan, checks, in_prior),
        describe_peers(_all_methods(plan)),
        *_evaluations(plan, scores),
        *_statistics(plan, scores, checks),
        *_components(components),
        describe_software(),
    ]
    text = " ".join(filter(None, sentences))
    own = [full for short, full in _REFERENCES.items() if short in text]
    return text, sorted([*own, *list_references(text)])


def _all_methods(plan: StudyPlan) -> dict[str, Method]:
    plans = map(plan.across, plan.evaluations)
    return {name: method for each in plans for name, method in each.methods.items()}


def _span(values: pd.Series) -> str:
    low, high = values.min(), values.max()
    return f"{low:g} to {high:g}" if high > low else f"{low:g}"


def _decoding(
    plan: StudyPlan, checks: pd.DataFrame, in_prior: list[str]
) -> Iterator[str]:
    if len(checks):
        yield (
            f"Each had {_span(checks.groupby('subject').size())} session(s) of "
            f"{_span(checks['n_trials'])} trials, with {_span(checks['n_channels'])} "
            f"good channels sampled at {_span(checks['sfreq'])} Hz."
        )
        first, *others = checks["decoding"].value_counts().index
        yield first
        if others:
            yield "Those counts and times are the commonest among the sessions."
    if cue := plan.decoder.cue:
        yield f"The cue came {cue:g} s after the event."
    if plan.prior is not None and motor_subjects(plan.prior):
        yield "The prior is PhysioNet's (Schalk et al., 2004; Goldberger et al., 2000)."
    if in_prior:
        yield (
            f"For subjects {', '.join(in_prior)}, the recording in the prior that may "
            "be their own was left out of it."
        )


def _evaluations(plan: StudyPlan, scores: pd.DataFrame) -> Iterator[str]:
    parts = dict(list(scores.groupby("evaluation")))
    if WITHIN in parts or CURVE in parts:
        yield (
            "Within a session, each run was left out in turn, and a single run was cut "
            "into up to five contiguous folds."
        )
    if CURVE in parts:
        sizes = sorted(set(parts[CURVE]["n_train"]))
        at_zero = ""
        if 0 in sizes:
            at_zero = (
                " (for 0, the prior was aligned to the whole fold without its labels)"
            )
        yield (
            "The learning curve trained on the first "
            f"{', '.join(map(str, sizes))} trials of each training fold, with the "
            f"classes taken in turn{at_zero}, and was tested as its mean over the "
            "sizes that all subjects had."
        )
    if SESSIONS in parts:
        yield "Across sessions, each was tested on a fit to the subject's others."
    if FORWARD in parts:
        yield "Going forward, each session was tested on a fit to the earlier ones."
    if SUBJECTS in parts:
        yield (
            "Across subjects, each session was tested on a fit to "
            f"{_span(parts[SUBJECTS]['n_train'])} trials of other subjects."
        )
    if parts.keys() & {SESSIONS, FORWARD, SUBJECTS}:
        aligning = Decoder | PriorAlone | Recentred
        others = [
            name
            for name, method in _all_methods(plan).items()
            if not isinstance(method.estimator, aligning)
        ]
        yield (
            "Across recordings, training trials were interpolated onto the tested cap "
            "and both resampled to one rate where needed. Decoder was aligned to each "
            "recording, the tested one included, without labels."
        )
        if others:
            yield f"These methods were not aligned: {'; '.join(others)}."


def _statistics(
    plan: StudyPlan, scores: pd.DataFrame, checks: pd.DataFrame
) -> Iterator[str]:
    pairs = " and Decoder with each other method" if plan.peers else ""
    yield (
        "ROC-AUC was averaged over folds and then sessions. With the subject as the "
        f"unit, two-sided t-tests compared each method with chance{pairs}; the 95% "
        "intervals are uncorrected."
    )
    evaluation, versus = plan.primary
    primary = f"Decoder against {versus} in the {evaluation} evaluation"
    if evaluation == GROWTH:
        primary = "the change of Decoder's score over sessions"
    yield (
        f"The primary test was {primary}, at 5%. The others were exploratory: they "
        "were corrected within each evaluation (Holm, 1979), and counted as "
        "significant only if the primary test was."
    )
    if checks["subject"].duplicated().any():
        yield (
            "Change over sessions was each subject's least-squares slope of the "
            "within-session score, and of the held-out effect (Cohen's d) of one "
            "matched filter for each class."
        )
    if len(checks) and shared_variance(checks)[1]:
        yield (
            "Some subjects shared an order of cues, so the covariance of their scores "
            "under shared permutations was added to the tests against chance."
        )
    if SUBJECTS in set(scores["evaluation"]):
        yield (
            "Across subjects, the variance allowed for the shared training data "
            "(Nadeau and Bengio, 2003)."
        )
    if not len(checks):
        return
    yield (
        "Each subject's within-session score of Decoder was compared with "
        f"{plan.n_permutations} permutations of the labels within folds and, if it "
        "beat them all, by a one-sided t statistic of its probit among theirs. These "
        "tests were corrected (Holm, 1979) at 2.5%. Scalp regions and the signal "
        "before the cue were also decoded alone, where the data allowed."
    )
    if checks["is_tied"].any():
        yield (
            "Where the classes were tied to runs or to time, the permutations kept "
            "that tie, and their mean served as chance if it was above 0.5."
        )


def _components(components: list[GroupComponent]) -> Iterator[str]:
    if not components:
        return
    effect = components[0].details
    is_waveform = effect.frequencies is None
    yield (
        "For the group's figure, each session gave its leading component"
        f"{'' if is_waveform else ' for each class'}. The patterns (Haufe et al., "
        "2014) were interpolated onto common electrodes in the average reference, "
        "aligned in sign, scaled to a peak of 1 and averaged. Each trial was seen "
        "through the spatial filter with the same role in the fold that held it out."
    )
    yield describe_maps(effect)
    sides = "" if is_waveform else ", for less power in the component's class"
    yield (
        "A one-sided t-test compared the subjects' held-out effects (Cohen's d) with "
        "0, corrected over the components (Holm, 1979). Where it passed, the "
        "differences between the classes were tested by the mass of clusters (Maris "
        f"and Oostenveld, 2007){sides}, against the heaviest cluster of any component "
        f"under up to {MOST_FLIPS} flips of the subjects' signs."
    )
