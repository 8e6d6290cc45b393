"""A study's checked options."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import cloudpickle
import mne

from .._decoding.decoder import Decoder
from .._evaluation.methods import (
    ALIGNED,
    DECODER,
    NO_PRIOR,
    PEERS,
    UNALIGNED,
    Method,
    choose_methods,
    find_method,
    with_priors,
)
from .._evaluation.protocols import CURVE, FORWARD, SESSIONS, SUBJECTS, WITHIN
from .._evaluation.reproduction import FEWEST_SHUFFLES, USUAL_SHUFFLES
from .._learner.base import check_count
from .._priors.overlap import find_overlap, replace_priors
from .._priors.prior import Prior
from .._reading.events import compose, flatten_events
from .._signal.bandpass import BandpassWindow

EVALUATIONS = (WITHIN, SESSIONS, FORWARD, SUBJECTS, CURVE)
# What a test compares, beside evaluations and methods.
CHANCE, GROWTH, NO_CHANGE = "chance", "growth", "no change"
REPORTS = ("all", "group", "none")
FEWEST_SHARED = 20  # trials from another subject, so that they can be aligned


@dataclass(frozen=True, eq=False, kw_only=True)
class StudyPlan:
    """Everything but the data that a subject's results depend on."""

    events: dict[str, str] | None
    decoder: Decoder
    peers: dict[str, Any]  # our names for our methods, or the user's estimators
    aligned: tuple[str, ...]  # further peers, in the evaluations across recordings
    evaluations: tuple[str, ...]
    primary: tuple[str, str]  # an evaluation, and what Decoder is set against in it
    train_sizes: tuple[int, ...]
    max_trials: int
    n_permutations: int
    reports: str
    reading: dict[str, Any] | None = None  # for the subject's decoder to remember
    # What replaces each prior that knows the subject who is tested.
    safe_priors: dict[Prior, Prior] = field(default_factory=dict)

    @property
    def methods(self) -> dict[str, Method]:
        """Every method that is scored, Decoder first."""
        return with_priors(choose_methods(self.decoder, self.peers), self.safe_priors)

    def across(self, evaluation: str) -> Self:
        """Return the plan with the peers that an evaluation has."""
        names = self.aligned if evaluation in (SESSIONS, FORWARD, SUBJECTS) else ()
        if evaluation == FORWARD:
            names = (UNALIGNED, *names)
        return replace(self, peers=self.peers | {name: name for name in names})

    @property
    def prior(self) -> Prior | None:
        """The decoder's prior."""
        return self.decoder._recipe().prior

    @property
    def window(self) -> BandpassWindow:
        """The decoder's channels, band and window, unfitted."""
        return self.decoder._recipe().window

    @property
    def measures_power(self) -> bool:
        """Whether the decoder reads rhythms, and not waveforms."""
        return self.decoder._recipe().kind.measures_power

    def for_subject(self, name: str, recordings: Iterable[mne.BaseEpochs]) -> Self:
        """Return the plan for testing a subject, whom no prior then knows."""
        estimators = [method.estimator for method in self.methods.values()]
        safe = find_overlap(estimators, list(recordings), name)
        return replace(
            self, decoder=replace_priors(self.decoder, safe), safe_priors=safe
        )

    def fingerprint(self, *names: str) -> list[Any]:
        """Stand for the methods and some options, alike in every process."""
        settings = self.decoder.get_params(deep=False)
        # A prior's repr holds a hash, and cloudpickle holds a script's own functions.
        settings["prior"] = repr(settings["prior"])
        peers = [(name, cloudpickle.dumps(peer)) for name, peer in self.peers.items()]
        options = [getattr(self, f.name) for f in fields(self) if f.name in names]
        return [settings, peers, options, repr(self.safe_priors)]


def make_plan(
    events: Any,
    decoder: Any,
    methods: Any,
    evaluations: str | Iterable[str],
    train_sizes: Iterable[int],
    max_trials: int,
    n_permutations: int | None,
    reports: str,
    primary: str | None = None,
) -> StudyPlan:
    """Check the options that :func:`bci2dml.study` takes."""
    chosen = choose_methods(decoder, methods)
    decoder = chosen.pop(DECODER).estimator
    recipe = decoder._recipe()
    if not recipe.kind.takes_signal:
        raise ValueError('A study reads signals, so matrix cannot be "covariance".')
    settings = decoder.get_params(deep=False)
    peers = {name: each.builtin or each.estimator for name, each in chosen.items()}
    if methods is None and recipe.prior is not None:
        peers = {NO_PRIOR: NO_PRIOR} | peers

    asked = as_names(evaluations) or []
    if not asked or not set(asked) <= set(EVALUATIONS):
        raise ValueError(
            f"evaluations must be among {', '.join(EVALUATIONS)}; got {evaluations!r}."
        )
    if reports not in REPORTS:
        raise ValueError(f"reports must be one of {REPORTS}, got {reports!r}.")
    sizes = {check_count("train_sizes", size, 4) for size in train_sizes}
    if n_permutations is None:
        n_permutations = FEWEST_SHUFFLES if recipe.kind.is_linear else USUAL_SHUFFLES
    plan = StudyPlan(
        events=_read_events(events),
        decoder=Decoder(**settings | {"prior": recipe.prior}),
        peers=peers,
        aligned=tuple(ALIGNED[name] for name in PEERS if methods is None),
        primary=(asked[0], CHANCE),
        evaluations=tuple(name for name in EVALUATIONS if name in asked),
        train_sizes=tuple(sorted(sizes)),
        max_trials=check_count("max_trials", max_trials, FEWEST_SHARED),
        n_permutations=check_count("n_permutations", n_permutations, FEWEST_SHUFFLES),
        reports=reports,
    )
    return replace(plan, primary=_read_primary(primary, plan)) if primary else plan


def _read_primary(text: str, plan: StudyPlan) -> tuple[str, str]:
    evaluation, _, versus = (part.strip() for part in str(text).partition(":"))
    if (evaluation, versus) == (GROWTH, ""):
        return GROWTH, NO_CHANGE
    if evaluation not in plan.evaluations:
        raise ValueError(
            f"primary must be {GROWTH}, or one of this study's evaluations "
            f"({', '.join(plan.evaluations)}) with what to set Decoder against, as in "
            f"{plan.evaluations[0]}:TS+LR; got {text!r}."
        )
    rivals = [CHANCE, *plan.across(evaluation).peers]
    for name in (versus or CHANCE, find_method(versus)):
        if name in rivals:
            return evaluation, name
    raise ValueError(
        f"In {evaluation}, primary can set Decoder against {'; '.join(rivals)}. It "
        f"names {versus!r}."
    )


def as_names(names: Any) -> list[str] | None:
    """Return one name or several as a list of text."""
    if names is None:
        return None
    several = isinstance(names, Iterable) and not isinstance(names, str)
    return [compose(name) for name in (names if several else [names])]


def _read_events(events: Any) -> dict[str, str] | None:
    if events is None:
        return None
    if not isinstance(events, Mapping):
        events = {name: name for name in as_names(events) or ()}
    classes = flatten_events(events)
    if len(set(classes.values())) < 2:
        raise ValueError(
            "events must give two classes or more, as in left,right or "
            f"T1=left,T2=right; got {classes}."
        )
    return classes
