"""From trial matrices and labels to a metric and its read-out."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedKFold

from .._features.filters import Signal
from .._features.kind import (
    Kind,
    Samples,
    Shrunk,
    weights_on_features,
    weights_on_matrices,
)
from .._filter_learner.model import BoostedFilters
from .._learner.estimators import RTDBML
from .._signal.labels import Classes, spread_over_classes
from .model import Fitted
from .probabilities import fit_softmax
from .readout import Readout, ridge_weights
from .shrinkage import MOST_TRIALS, shrink
from .swap import runs_against

Fold = tuple[np.ndarray, np.ndarray]  # the indices of the training and the test trials

_N_FOLDS = 3


def learn_metric(
    kind: Kind,
    samples: Samples,
    codes: np.ndarray,
    classes: Classes,
    start: Fitted | None = None,
) -> Fitted:
    """Learn U and V alone, for classes that ``codes`` count from 0."""
    trials = np.arange(len(codes))
    metric = kind.prepare(samples, codes).learn(
        samples, trials, codes, _shrink(kind, samples, trials, codes, start)
    )
    return Fitted(kind=kind, matrix=samples.matrix, metric=metric, classes=classes)


def learn_model(
    kind: Kind,
    samples: Samples,
    codes: np.ndarray,
    classes: Classes,
    start: Fitted | None = None,
    *,
    calibrated: bool = True,
) -> Fitted:
    """Learn U, V and a read-out, from a prior's ``start`` if there is one."""
    learner = kind.prepare(samples, codes)

    def learn(trials: np.ndarray) -> Fitted:
        prior = _shrink(kind, samples, trials, codes[trials], start)
        metric = learner.learn(samples, trials, codes[trials], prior)
        return Fitted(
            kind=kind,
            matrix=samples.matrix,
            metric=metric,
            readout=read_out(kind, samples, trials, codes, metric, start, prior),
            classes=classes,
            n_trials=len(trials),
            n_recordings=len(np.unique(samples.groups[trials])),
        )

    folds = inner_folds(codes, samples.groups) if calibrated else ()
    return calibrate(learn, samples, codes, folds)


def read_out(
    kind: Kind,
    samples: Samples,
    trials: np.ndarray,
    codes: np.ndarray,
    metric: Any,
    start: Fitted | None,
    prior: Shrunk | None,
) -> Readout:
    """Return the weights of each class's score: filters' own, or else a ridge's."""
    offsets = np.zeros(codes.max() + 1)
    if not kind.is_linear:
        return Readout.from_logits(metric.log_odds_, offsets)
    # A new recording differs from these more than a left-out trial does.
    n_recordings = len(np.unique(samples.groups[trials]))
    weights, penalty = ridge_weights(
        kind.design(metric, samples.training, samples.groups),
        np.eye(len(offsets))[codes[trials]],
        n_recordings * kind.penalties(samples.training.shape[1]),
        trials,
        partial(kind.kernel, metric, samples),
    )
    if start is None or prior is None:
        return Readout(weights, 1.0, offsets)
    own = weights * penalty / np.bincount(codes[trials])[:, None]
    return Readout.from_logits(_join(kind, samples, start, prior, metric, own), offsets)


def calibrate(
    learn: Callable[[np.ndarray], Fitted],
    samples: Samples,
    codes: np.ndarray,
    folds: Iterable[Fold],
) -> Fitted:
    """Learn from all trials, and fit the softmax to the held-out scores of folds.

    The scores of trials that the metric has seen would make it too sure.
    """
    counts = np.bincount(codes)
    scores, held_out = np.zeros((len(codes), len(counts))), np.empty(0, int)
    for train, test in folds:
        inner = learn(train).sample_scores(samples)
        scores[test] = inner[test] - inner[train].mean(axis=0)
        held_out = np.r_[held_out, test]
    own = learn(np.arange(len(codes)))
    slope, offsets, factor = fit_softmax(scores[held_out], codes[held_out], counts)
    readout = Readout(
        own.readout.weights, factor * slope, factor * offsets, shrinkage=factor
    )
    return replace(own, readout=readout)


def learn_shuffled(
    kind: Signal,
    samples: Samples,
    codes: np.ndarray,
    shuffles: np.ndarray,
    start: Fitted | None = None,
) -> list[BoostedFilters]:
    """Learn filters under each of (n_shuffles, n_trials) shuffles of ``codes``.

    All start from the course that ``codes`` gave, since the search for an effect's
    time costs ten times as much as the rest.
    """
    trials, learner = np.arange(len(codes)), kind.prepare(samples, codes)
    swaps = _swaps(samples, trials, shuffles, start)
    learned: dict[int, BoostedFilters] = {}
    for indices in (np.flatnonzero(swaps == swap) for swap in np.unique(swaps)):
        prior = _shrink(kind, samples, trials, shuffles[indices[0]], start)
        filters = learner.learn_each(samples, trials, shuffles[indices], prior)
        learned |= zip(indices.tolist(), filters, strict=True)
    return [learned[index] for index in range(len(shuffles))]


def _swaps(
    samples: Samples, trials: np.ndarray, labellings: np.ndarray, start: Fitted | None
) -> np.ndarray:
    """Tell which labellings of two classes are the reverse of a prior's."""
    if start is None or labellings.max(initial=0) != 1:
        return np.zeros(len(labellings), bool)
    scores = start.sample_scores(samples)[trials]
    return runs_against(scores[:, 0] - scores[:, 1], labellings == 0)


def _shrink(
    kind: Kind,
    samples: Samples,
    trials: np.ndarray,
    codes: np.ndarray,
    start: Fitted | None,
) -> Shrunk | None:
    if start is None:
        return None
    expected = start.expected or kind.expect(
        samples, start.metric, start.readout.logit_weights
    )
    if not kind.is_linear:  # the boosting itself weighs the labels against the prior
        (is_swapped,) = _swaps(samples, trials, codes[None], start)
        factors = np.full(expected.means.shape[1], -1 if is_swapped else 1, np.float32)
        return Shrunk(start.metric, expected, factors, 1.0)
    some = spread_over_classes(codes, MOST_TRIALS)
    blocks = kind.blocks(samples, trials[some], expected.channels)
    return shrink(blocks, codes[some], start, expected, len(trials))


def _join(
    kind: Kind,
    samples: Samples,
    start: Fitted,
    prior: Shrunk,
    metric: RTDBML,
    own: np.ndarray,
) -> np.ndarray:
    """Return the weights of the log-odds, from the prior's and the person's ``own``.

    ``own`` is the ridge solution times its penalty, for each trial of a class. Under a
    large penalty that is the class's mean feature, over a trial's mean squared norm.
    """
    theirs = weights_on_matrices(start.metric, start.readout.logit_weights)
    # The prior's log-odds are its class means times this, as in a linear discriminant.
    means = prior.expected.means
    precision = np.linalg.norm(theirs) / np.linalg.norm(means).clip(1e-300)
    some = samples.training[:: math.ceil(len(samples.training) / 20)]
    own = own * precision * np.square(some).sum(dtype=float) / len(some)
    theirs *= prior.factors.repeat(theirs.shape[2] // len(prior.factors))
    return (1 - prior.share) * weights_on_features(metric, theirs) + prior.share * own


def inner_folds(codes: np.ndarray, groups: np.ndarray) -> Iterator[Fold]:
    """Hold out whole groups, or else neighbouring trials, which drift together."""
    n_folds, n_classes = min(_N_FOLDS, groups.max() + 1), codes.max() + 1
    masks = [groups % n_folds == fold for fold in range(n_folds)]
    if all(np.bincount(codes[~mask], minlength=n_classes).min() >= 4 for mask in masks):
        for mask in masks:
            yield np.flatnonzero(~mask), np.flatnonzero(mask)
    elif np.bincount(codes).min() >= _N_FOLDS:
        yield from StratifiedKFold(_N_FOLDS).split(codes, codes)
