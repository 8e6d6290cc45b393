"""Keeping what is fitted or tested out of a prior.

A prior of the user's own knows its trials by their fingerprints, and a motor prior its
people by their spectra. Either does without the recordings that it finds again.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import mne
import numpy as np
from sklearn.base import clone

from .._fitting.model import Fitted
from .._signal.bandpass import BandpassWindow
from .._signal.channels import list_names
from .._signal.copies import find_known, fingerprint_trials
from .._signal.fingerprints import Fingerprints
from .._signal.trials import Trials, as_epochs_list
from .._warnings import LeftOutWarning, warn
from .motor import motor_prior, packaged_subjects
from .people import find_people, is_motor, motor_subjects
from .prior import Prior
from .recipe import Recipe

Estimator = TypeVar("Estimator")


def find_overlap(
    estimators: Iterable[Any], recordings: Sequence[Any], name: str = ""
) -> dict[Prior, Prior]:
    """Return what must replace each of the estimators' priors, if these are scored.

    ``recordings`` are Raw or Epochs, and ``name`` is a study's name for their subject.
    """
    holders = {p: step for each in estimators for step, p in _priors_of(each).values()}
    safe = {
        prior: without_tested(step._recipe(), recordings, name).prior
        for prior, step in holders.items()
    }
    return {prior: rest for prior, rest in safe.items() if rest and rest != prior}


def without_tested(recipe: Recipe, recordings: Sequence[Any], name: str = "") -> Recipe:
    """Return a recipe whose prior lacks what is to be scored, or refuse."""
    if (prior := recipe.prior) is None:
        return recipe
    warn_if_unknown(prior)
    if not (found := _find(prior, recipe.window, recordings, name)):
        return recipe
    if (rest := without(prior, found)) is None:
        raise ValueError(
            "The prior was learned from the very trials or person to be scored, so any "
            "score would be too high. Learn it from other recordings, or score without "
            "it."
        )
    _tell(prior, found)
    return replace(recipe, prior=rest)


def replace_priors(estimator: Estimator, safe: Mapping[Prior, Prior]) -> Estimator:
    """Return the estimator, or an unfitted copy with some priors replaced."""
    for key, (_, prior) in _priors_of(estimator).items():
        if prior in safe:
            estimator = clone(estimator).set_params(**{key: safe[prior]})
    return estimator


def keep_out(estimator: Estimator, recordings: Sequence[Any]) -> Estimator:
    """Return an estimator whose priors lack what is recorded here, to be scored."""
    return replace_priors(estimator, find_overlap([estimator], recordings))


def fit_apart(
    recipe: Recipe, recordings: Sequence[Any], trials: Trials | None = None
) -> Recipe:
    """Return a recipe whose prior lacks what it is about to be fitted to.

    ``trials`` are the same recordings, if they come with labels. A prior's recording
    of which they hold only a part is left out, since the other part may be tested next,
    as in cross-validation. If they hold all of it, the fit only learns further.
    """
    if (prior := recipe.prior) is None:
        return recipe
    if trials is None or not prior._fingerprints:
        found = _find(prior, recipe.window, recordings)
    else:
        own = fingerprint_trials(trials, recipe.window, recipe.kind.takes_signal)
        shared = np.flatnonzero(find_known(own, prior._fingerprints).any(axis=1))
        found = {
            row
            for row in shared.tolist()
            if not find_known(prior._fingerprints[row], [own]).all()
        }
    # Without labels there is nothing else to go by; such trials then get no score.
    if not found or ((rest := without(prior, found)) is None and trials is None):
        return recipe
    _tell(prior, found, "" if rest else " No other is left, so the prior is not used.")
    return replace(recipe, prior=rest, bipolar=recipe.bipolar if rest else None)


def require_unseen(model: Fitted, prior: Prior, X: Any) -> None:
    """Refuse to score trials that a model knows only through its prior."""
    theirs = {each.digests.tobytes() for each in prior._fingerprints}
    is_priors = np.array([p.digests.tobytes() in theirs for p in model.fingerprints])
    if not is_priors.any():
        return
    is_priors[0] &= bool(model.n_unlabelled)  # it may have learned further from them
    prints = fingerprint_trials(X, model.window, model.kind.takes_signal)
    found = find_known(prints, model.fingerprints)
    if (seen := found[is_priors].any(axis=0) & ~found[~is_priors].any(axis=0)).any():
        raise ValueError(
            f"The prior was learned from {seen.sum()} of these {len(seen)} trials, so "
            "their score would be too high. Score other trials, or use compare, which "
            "leaves them out of the prior."
        )


def recordings_in(X: Any, groups: Any = None) -> list[Any]:
    """Return Epochs one person or run at a time, as far as those are known."""
    parts = as_epochs_list(X) or [X]
    if isinstance(X, mne.BaseEpochs) and X.preload and np.shape(groups) == (len(X),):
        return [X[np.asarray(groups) == group] for group in np.unique(groups)]
    return parts


def without(prior: Prior, rows: set[int]) -> Prior | None:
    """Return a prior without some of its recordings; None if nothing can be kept."""
    spectra = prior._spectra
    kept = [
        row for row in range(len(spectra.values) if spectra else 0) if row not in rows
    ]
    if spectra is None or not kept:
        return None
    if subjects := motor_subjects(prior):
        return motor_prior(
            exclude=set(packaged_subjects()) - {subjects[r] for r in kept}
        )
    prints = tuple(prior._fingerprints[row] for row in kept if prior._fingerprints)
    return replace(
        prior,
        n_recordings=len(kept),
        n_trials=sum(map(len, prints))
        or prior.n_trials * len(kept) // len(spectra.values),
        _model=None,  # which has learned from all
        _spectra=replace(spectra, values=spectra.values[kept]),
        _fingerprints=prints,
    )


def warn_if_unknown(prior: Prior) -> None:
    """Say so if a prior cannot tell which trials it learned from."""
    if not (prior._fingerprints or is_motor(prior)):
        warn(
            "This prior was saved without fingerprints of its trials, so it is taken "
            "to come from other trials than these. To have that checked, learn it "
            "again."
        )


def _find(
    prior: Prior, window: BandpassWindow, recordings: Sequence[Any], name: str = ""
) -> set[int]:
    """Return the prior's recordings that hold any of these trials, or their person."""
    if is_motor(prior):
        return find_people(prior, recordings, name)
    if not prior._fingerprints:
        return set()
    is_signal = prior.matrix != "covariance"
    prints = [fingerprint_trials(each, window, is_signal) for each in recordings]
    found = find_known(Fingerprints.join(prints), prior._fingerprints)
    return set(np.flatnonzero(found.any(axis=1)).tolist())


def _tell(prior: Prior, rows: set[int], more: str = "") -> None:
    if subjects := motor_subjects(prior):
        who = f"PhysioNet subject {list_names(sorted(subjects[row] for row in rows))}"
        finding = f"{who} is left out of the motor prior. This recording may be theirs"
    else:
        finding = (
            f"Left out the prior's recording {list_names(sorted(rows))} (counting from "
            "0). It "
            f"{'may be this person' if is_motor(prior) else 'holds these trials'}"
        )
    warn(f"{finding}, and a score would then be too high.{more}", LeftOutWarning)


def _priors_of(estimator: Any) -> dict[str, tuple[Any, Prior]]:
    """Return each setting that holds a prior, with the step that has it."""
    settings = estimator.get_params() if hasattr(estimator, "get_params") else {}
    steps = {"prior": estimator} | {f"{key}__prior": v for key, v in settings.items()}
    return {
        key: (step, prior)
        for key, step in steps.items()
        # A decoder that serves as a prior keeps its own.
        if "prior__" not in key
        and hasattr(step, "_recipe")
        and (prior := step._prior())
    }
