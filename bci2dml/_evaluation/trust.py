"""Checks of whether a score and its maps can be believed."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._inspection.artefacts import find_artefacts
from .._inspection.components import get_components
from .._inspection.inspected import read_model
from .._inspection.sources import extract_sources
from .._signal.trials import read_trials
from .chance import LEVEL, TOO_FEW, least_p
from .comparison import Comparison
from .controls import BEFORE_CUE, score_controls
from .held_out import Roles, find_classes, hold_out
from .refits import refits_of
from .reproduction import (
    ALIKE,
    ComponentCheck,
    Evidence,
    count_shuffles,
)

_N_READ = 2  # the first components, whose maps users are likely to interpret


@dataclass(frozen=True, eq=False, kw_only=True)
class Trust:
    """What :func:`check_trust` found.

    Attributes
    ----------
    score : float
        Decoder's ROC-AUC, averaged over the folds.
    null_scores : ndarray of shape (n_permutations,)
        The same with the labels shuffled within each run. Where classes come in blocks,
        whole blocks change their labels.
    p_value : float
        The share of all these scores, the true one included, that reach it.
    controls : pandas.DataFrame
        The ``n_channels`` and ``roc_auc`` of each scalp region alone and of the
        signal before the cue, as far as the channels and the trials allow. They
        are fitted without any prior.
    stability : ndarray of shape (n_components, n_folds)
        The absolute correlation of each pattern with its match among the fold's
        patterns, as in :func:`check_components`; 0 if it has none.
    objective : ndarray of shape (n_rounds + 1,)
        The learner's objective before the first round and after each. Those past
        ``n_rounds`` show what going on would gain. Empty for ``rank=0``.
    warnings : list of str
        Reasons for doubt, the gravest first.
    n_rounds : int
        The rounds that the decoder uses; for filters, the Newton steps.
    least_p : float
        The p-value that a perfect score would get.
    """

    score: float
    null_scores: np.ndarray
    p_value: float
    controls: pd.DataFrame
    stability: np.ndarray
    objective: np.ndarray
    warnings: list[str]
    n_rounds: int = 1
    least_p: float = 0.0

    @property
    def testable(self) -> bool:
        """Whether any score could pass; if not, this one says nothing either way."""
        return self.least_p <= LEVEL or self.above_chance

    @property
    def above_chance(self) -> bool:
        """Whether the p-value is 0.05 or less."""
        return self.p_value <= LEVEL


def check_trust(
    comparison: Comparison,
    *,
    n_permutations: int | None = None,
    random_state: int | None = 0,
) -> Trust:
    """Test a comparison's decoder against chance, its controls and its own folds.

    Parameters
    ----------
    comparison : Comparison
        From :func:`bci2dml.compare`.
    n_permutations : int or None
        How many times to shuffle the labels and cross-validate again; at least 19.
        None takes 199, which resolve p in steps of 0.005, or as few as 19 for tiles or
        waveforms of a large recording.
    random_state : int or None
        Seeds the shuffles.

    Returns
    -------
    Trust
        Draw it with :func:`plot_trust`.
    """
    checks = run_checks(comparison, n_permutations, random_state)
    if checks.evidence is None:
        return checks.trust
    refits, metric = checks.evidence.refits, comparison.decoder.metric_
    (whole,) = refits.fit(refits.everything, refits.labellings())
    objective = refits.recipe.kind.objective(metric, whole.samples, whole.train_codes)
    return replace(checks.trust, objective=objective)


class Checks(NamedTuple):
    """A comparison's trust, and the test of its decoder's components."""

    trust: Trust  # without an objective
    components: ComponentCheck | None  # None if it has none, as with rank=0
    evidence: Evidence | None

    def with_effects(self, test: bool = True) -> "Checks":
        """Add the components' maps over frequency and time."""
        if self.components is None or self.evidence is None:
            return self
        return self._replace(
            components=self.evidence.with_effects(self.components, test)
        )


def run_checks(
    comparison: Comparison, n_permutations: int | None, random_state: int | None = 0
) -> Checks:
    """Test the decoder's score and its components, on the same refits."""
    require_comparison(comparison)
    decoder, model = comparison.decoder, comparison.decoder._model
    refits = refits_of(comparison, decoder)
    labellings = refits.labellings(count_shuffles(n_permutations, refits), random_state)
    roles = None
    if len(decoder.patterns_):
        matrices = model.matrices(refits.windows.data)
        roles = Roles.of(find_classes(model, matrices, labellings[0]))
    fits, check, evidence = hold_out(refits, labellings, roles), None, None
    scores = np.mean([fold.roc_auc for fold in fits], axis=0)
    if roles is not None:
        evidence = Evidence(model, comparison.epochs, refits, labellings, roles, fits)
        check = evidence.judge(get_components(decoder))

    trust = Trust(
        score=float(scores[0]),
        null_scores=scores[1:],
        p_value=float(np.mean(scores >= scores[0] - 1e-9)),
        controls=score_controls(refits, read_trials(comparison.epochs)),
        stability=check.stability if check else np.empty((0, len(refits.folds))),
        objective=np.empty(0),
        warnings=list(comparison.warnings),
        n_rounds=len(decoder.metric_.objective_) - (not refits.recipe.kind.is_linear),
        least_p=least_p(labellings, scores),
    )
    checks = Checks(trust, check, evidence)
    trust.warnings.extend(_find_warnings(checks, comparison))
    return checks


def require_comparison(comparison: Comparison) -> None:
    """Refuse anything but a comparison."""
    if not isinstance(comparison, Comparison):
        raise TypeError(
            f"Expected what bci2dml.compare(epochs) returns, got "
            f"{type(comparison).__name__}."
        )


def chance_limit(trust: Trust) -> float:
    """Return the ROC-AUC that a score must exceed to be significant."""
    allowed = int(LEVEL * (len(trust.null_scores) + 1) + 1e-9)
    return float(np.sort(trust.null_scores)[-allowed])


def _find_warnings(checks: Checks, comparison: Comparison) -> list[str]:
    trust = checks.trust
    if not trust.testable:
        cause = "in this design" if comparison.layout.is_tied else "here"
        return [
            f"There are {TOO_FEW} the score (ROC-AUC {trust.score:.2f}) {cause}: even "
            f"a perfect one would get p = {trust.least_p:.2g}. So neither it nor the "
            "maps say anything yet. Record more trials, with the classes mixed."
        ]
    if not trust.above_chance:
        return [
            f"The score is at chance (ROC-AUC {trust.score:.2f}, p = "
            f"{trust.p_value:.2f}), so the maps mean nothing: a decoder draws such "
            "patterns from noise too."
        ]
    found = []
    rest = trust.controls["roc_auc"].get(BEFORE_CUE, 0)
    if rest > chance_limit(trust):
        found.append(
            f"The classes can be told apart before the cue (ROC-AUC {rest:.2f}), so "
            "part of the score may come from the order of the trials or from drift."
        )
    if (check := checks.components) is None:
        return found
    components, inspected = check.components, read_model(comparison.decoder)
    sources = extract_sources(inspected, components.filters, comparison.epochs)
    found += find_artefacts(components, sources, np.flatnonzero(check.reproduced))
    if np.isnan(check.effects).all():
        return [*found, f"There are {TOO_FEW} the components, so do not read the maps."]
    for index in np.flatnonzero(~check.reproduced[:_N_READ]):
        likeness = np.median(check.stability[index])
        reason = f"changes from fold to fold (median correlation {likeness:.2f})"
        if likeness >= ALIKE:
            reason = (
                "separates held-out trials no better than with shuffled labels "
                f"(p = {check.p_values[index]:.2g})"
            )
        found.append(f"Component {index + 1} {reason}, so do not interpret its map.")
    return found
