"""Each fold's components, under true and shuffled labels, in the trials it held out.

A fold's components are told apart by their roles, such as "the first in which the left
hand is quietest". Likeness to a fit on all trials would let the held-out labels in.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from .._features.matrix import batches
from .._filter_learner.model import BoostedFilters, project_each
from .._fitting.learning import Fold
from .._fitting.model import Fitted
from .._inspection.inspected import Inspected
from .._inspection.signatures import score_rows
from .._meaning.spatial import class_slopes
from .._signal.faults import find_decoded
from .folds import roc_auc
from .refits import Refit, Refits


class Roles(NamedTuple):
    """The class that stands out in each component, and its rank for that class."""

    classes: np.ndarray
    ranks: np.ndarray

    @classmethod
    def of(cls, classes: np.ndarray) -> "Roles":
        """Rank components that come in the order of their importance."""
        return cls(classes, np.tril(classes == classes[:, None], -1).sum(axis=1))

    def cast(self, classes: np.ndarray) -> np.ndarray:
        """Return which of another fit's components, with these classes, has each role.

        A class with too few gives its last again.
        """
        is_own = classes == self.classes[:, None]
        ranks = np.minimum(self.ranks, is_own.sum(axis=1) - 1).clip(0)
        return np.argsort(~is_own, kind="stable")[np.arange(len(ranks)), ranks]


class Cast(NamedTuple):
    """One fold's components in their roles, with a first axis for the labellings."""

    filters: np.ndarray  # (n_labellings, n_roles, n_channels)
    patterns: np.ndarray  # the same, but for filters in time only the true labels'
    scores: np.ndarray  # (n_labellings, n_roles, n_held_out); low in the role's class


@dataclass(frozen=True, eq=False)
class FoldFits:
    """What one fold learned under each labelling, the true one first."""

    test: np.ndarray  # the held-out windows
    true: Refit
    roc_auc: np.ndarray  # (n_labellings,); NaN for a model without a read-out
    learned: Cast | None  # None if no roles were given
    prior: Cast | None  # the prior's own components, before any label


def find_classes(
    model: Fitted, matrices: Iterable[np.ndarray], codes: np.ndarray
) -> np.ndarray:
    """Return the class that stands out in each component of a model of these trials.

    That is the one with the least power or, for waveforms, the most distinct one. Only
    waveforms of more than two classes read the ``matrices``, which come in batches.
    """
    if not model.kind.is_linear:
        weights = model.readout.weights if model.has_readout else model.metric.log_odds_
        return weights.argmin(axis=0)
    inspected = Inspected([], model)
    if model.kind.measures_power:
        patterns, weights = inspected.learned.patterns, model.readout.weights
        return class_slopes(model.matrix, model.metric, weights, patterns).argmin(
            axis=0
        )
    counts = np.bincount(codes)
    if len(counts) == 2:  # each is as distinct as the other, so the rarer: a target
        return np.full(len(inspected.learned.shares), 1 - counts[::-1].argmin())
    signatures = np.concatenate([inspected.signatures(batch) for batch in matrices])
    scores = score_rows(signatures, codes, codes >= 0)
    return np.argmax([abs(scores[codes == c].mean(0)) for c in range(len(counts))], 0)


def hold_out(
    refits: Refits, labellings: np.ndarray, roles: Roles | None
) -> list[FoldFits]:
    """Learn in each fold under each of (n_labellings, n_windows) labellings."""
    fit = _fit_one_by_one if refits.recipe.kind.is_linear else _fit_together
    return [fit(refits, fold, labellings, roles) for fold in refits.folds]


def _fit_together(
    refits: Refits, fold: Fold, labellings: np.ndarray, roles: Roles | None
) -> FoldFits:
    true, shuffled = refits.fit_with_shuffles(fold, labellings)
    metrics = [true.model.metric, *shuffled]
    features = _features(metrics, true)
    pairs = list(zip(metrics, features, strict=True))
    logits = np.array([values @ metric.log_odds_.T for metric, values in pairs])
    assert true.held_out is not None
    is_decoded = find_decoded(true.held_out.windows)
    evidence, codes = (
        softmax(logits[:, is_decoded], 2),
        labellings[:, fold[1][is_decoded]],
    )
    scores = roc_auc(codes, evidence, np.arange(logits.shape[2]))
    scores[0] = true.score().roc_auc if true.model.has_readout else np.nan
    if roles is None:
        return FoldFits(fold[1], true, scores, None, None)

    # The number of components can differ between labellings.
    picks = [roles.cast(metric.log_odds_.argmin(axis=0)) for metric in metrics]
    filters = [metric.L_[rows] for metric, rows in zip(metrics, picks, strict=True)]
    learned = Cast(
        np.array(filters) @ true.model.matrix.whiteners_[0],
        Inspected([], true.model).learned.patterns[None, picks[0]],
        np.array([x.T[rows] for x, rows in zip(features, picks, strict=True)]),
    )
    if (start := true.start) is None:
        return FoldFits(fold[1], true, scores, learned, None)
    own = roles.cast(find_classes(start, [true.samples.decoded], true.train_codes))
    spatial, (before,) = Inspected([], start).learned, _features([start.metric], true)
    prior = Cast(
        spatial.filters[None, own], spatial.patterns[None, own], before.T[None, own]
    )
    return FoldFits(fold[1], true, scores, learned, prior)


def _features(metrics: list[BoostedFilters], refit: Refit) -> list[np.ndarray]:
    """Return centred held-out features; a window with nothing to decode is typical."""
    assert refit.held_out is not None
    matrices, is_sound = (
        refit.held_out.matrices,
        find_decoded(refit.held_out.windows),
    )
    size = matrices[:, 0].size * len(metrics[0].L_)
    weights, mask = is_sound / max(is_sound.sum(), 1), np.reshape(is_sound, (-1, 1))
    return [
        (features - weights @ features) * mask
        for batch in batches(len(metrics), size)
        for features in project_each(metrics[batch], matrices)
    ]


def _fit_one_by_one(
    refits: Refits, fold: Fold, labellings: np.ndarray, roles: Roles | None
) -> FoldFits:
    scores, learned, priors = [], [], []
    for index, refit in enumerate(refits.fit(fold, labellings)):
        if index == 0:
            true = refit
        scores.append(refit.score().roc_auc)
        if roles is not None:
            learned.append(_cast_linear(refit.model, refit, roles))
        if roles is not None and refit.start is not None:
            priors.append(_cast_linear(refit.start, refit, roles))
    stacked = (
        Cast(*map(np.array, zip(*casts, strict=True))) if casts else None
        for casts in (learned, priors)
    )
    return FoldFits(fold[1], true, np.array(scores), *stacked)


def _cast_linear(model: Fitted, refit: Refit, roles: Roles) -> Cast:
    """Return one labelling's components, each reduced to one number for a trial."""
    inspected, held_out, codes = Inspected([], model), refit.held_out, refit.train_codes
    assert held_out is not None
    spatial, n_train = inspected.learned, len(codes)
    if not len(spatial.shares):  # these labels gave nothing to learn
        maps = np.ones((len(roles.ranks), model.metric.L_.shape[1]))
        return Cast(maps, 0 * maps, np.zeros((len(maps), len(refit.test_codes))))
    picks = roles.cast(find_classes(model, [refit.samples.decoded], codes))
    matrices = np.concatenate([refit.samples.decoded, held_out.matrices], dtype="f4")
    signatures = inspected.signatures(matrices)[:, picks]
    blank = n_train + np.flatnonzero(~find_decoded(held_out.windows))
    signatures[blank] = signatures[:n_train].mean(axis=0)
    training = np.arange(len(matrices)) < n_train
    scores = score_rows(signatures, np.r_[codes, refit.test_codes], training).T
    levels = np.sum(scores[:, :n_train] * (codes == roles.classes[:, None]), axis=1)
    turned = -np.copysign(1, levels)[:, None] * scores[:, n_train:]
    return Cast(spatial.filters[picks], spatial.patterns[picks], turned)
