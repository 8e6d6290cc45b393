"""Learning a model again in each fold, on other labels or on other signals.

Permutations, controls, scores over time and the test of components all refit here, by
the path that the model itself took.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._decoding.decoder import Decoder
from .._decoding.filter_base import FilterTransformer
from .._features.filters import Signal
from .._features.kind import Samples
from .._filter_learner.model import BoostedFilters
from .._fitting.learning import Fold, learn_shuffled
from .._fitting.model import Fitted
from .._fitting.path import Training
from .._fitting.windows import Windows
from .._priors.recipe import Recipe
from .._signal.faults import Faults, find_decoded
from .._signal.labels import Labels
from .._signal.trials import read_labelled
from .chance import Layout
from .comparison import Comparison
from .scoring import HeldOut, score_logits
from .session import Session


class Screened(NamedTuple):
    """Held-out windows as a model's ``predict`` would see them."""

    windows: np.ndarray
    matrices: np.ndarray
    faults: Faults | None  # None for covariances


@dataclass(frozen=True, eq=False)
class Refit:
    """One fit to a fold's training trials, under one labelling."""

    model: Fitted
    samples: Samples  # the training trials'
    held_out: Screened | None  # None for a fit to all trials
    train_codes: np.ndarray
    test_codes: np.ndarray
    start: Fitted | None = None  # the prior as these trials saw it, before any label

    def score(self, held_out: Screened | None = None) -> HeldOut:
        """Score the held-out trials, in their own windows or in others."""
        model, held_out = self.model, held_out or self.held_out
        assert held_out is not None
        logits = model.readout.logits(model.scores(held_out.windows, held_out.matrices))
        is_decoded = find_decoded(held_out.windows)
        classes = np.arange(logits.shape[1])
        return score_logits(model, logits, is_decoded, self.test_codes, classes)


@dataclass(frozen=True, eq=False)
class Refits:
    """A recipe and its windows, which are filtered once for all fits."""

    recipe: Recipe
    windows: Windows
    labels: Labels  # of all trials, usable or not, as the layout is
    layout: Layout

    @cached_property
    def folds(self) -> list[Fold]:
        """The layout's folds, as indices of the windows."""
        usable = self.windows.usable
        return [
            (
                np.flatnonzero(np.isin(usable, train)),
                np.flatnonzero(np.isin(usable, test)),
            )
            for train, test in self.layout.folds.values()
        ]

    @property
    def everything(self) -> Fold:
        """The fold that trains on all trials."""
        return np.arange(len(self.windows.usable)), np.empty(0, int)

    def labellings(self, n_shuffles: int = 0, random_state: Any = 0) -> np.ndarray:
        """Return the true codes and then shuffled ones, (1 + n_shuffles, n_windows)."""
        codes, rng = self.labels.codes, np.random.default_rng(random_state)
        shuffles = self.layout.shuffle(codes, n_shuffles, rng)
        return np.vstack([codes, shuffles])[:, self.windows.usable]

    def fit(
        self, fold: Fold, labellings: np.ndarray, *, calibrated: bool = False
    ) -> Iterator[Refit]:
        """Learn from a fold's training trials under each labelling.

        Unless asked for, probabilities are calibrated only where that can change how
        trials rank, which is with more than two classes.
        """
        train, test = fold
        seen = self.windows.select(train)
        training = Training(self.recipe, seen, self.labels.select(seen.usable))
        calibrated |= len(self.labels.classes.names) > 2
        screened_for, held_out = None, None
        for codes in labellings:
            with warnings.catch_warnings(action="ignore"):  # the real fit gave them
                model = training.refit(codes[train], calibrated=calibrated)
                aligned = training.align(codes[train])
                if len(test) and aligned is not screened_for:
                    screened_for = aligned
                    held_out = screen(model, self.windows.select(test))
                start = training.start(aligned)
            yield Refit(
                model, aligned.samples, held_out, codes[train], codes[test], start
            )

    def fit_with_shuffles(
        self, fold: Fold, labellings: np.ndarray
    ) -> tuple[Refit, list[BoostedFilters]]:
        """Fit filters to the true labels, and learn them again from each shuffle.

        The shuffles get the trials as the true labels mended them, and no calibration.
        """
        (true,) = self.fit(fold, labellings[:1])
        kind, shuffles = self.recipe.kind, labellings[1:, fold[0]]
        assert isinstance(kind, Signal)
        if not len(shuffles):
            return true, []
        return true, learn_shuffled(
            kind, true.samples, true.train_codes, shuffles, true.start
        )


def screen(model: Fitted, windows: Windows) -> Screened:
    """Work around the faults in windows that a model did not learn from."""
    data, faults = windows.data, None
    if model.electrodes is not None:
        data, faults = model.screen(data, raw=windows.raw)
    return Screened(data, np.concatenate(list(model.matrices(data))), faults)


def refits_in(session: Session, recipe: Recipe, windows: Windows) -> Refits:
    """Prepare to refit on the windows that were cut from a session's usable trials."""
    session = session.select(windows.usable)
    layout = session.lay_out(windows.window)
    windows = replace(windows, usable=np.arange(len(windows.usable)))
    return Refits(recipe, windows, session.labels, layout)


def refits_of(comparison: Comparison, estimator: Decoder | FilterTransformer) -> Refits:
    """Prepare to refit an estimator that was fitted to a comparison's trials."""
    recipe, model = estimator._recipe(), estimator._model
    with warnings.catch_warnings(action="ignore"):  # its fit gave them
        trials, labels = read_labelled(comparison.epochs, comparison.labels)
        windows = recipe.cut(trials)
    return Refits(
        recipe, windows, replace(labels, classes=model.classes), comparison.layout
    )
