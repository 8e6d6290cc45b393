"""Learning in use: the latest trials, fitted anew as every model is fitted."""

import warnings
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import mne
import numpy as np

from .._fitting.model import Fitted
from .._priors.classes import stand_ins
from .._priors.recipe import Recipe
from .._reading.periods import REST
from .._signal.labels import Classes, class_key
from .._signal.trials import read_labelled, read_trials
from .._warnings import BCI2DMLWarning, as_ours
from .self_paced import FEWEST_RESTS, N_FOLDS, fit_pieces

FEWEST_LABELS = 3  # cued trials of each class; with fewer, the labels are not used
_FEWEST_BESIDE_PRIOR = 5  # the same, where a prior does as well without them
FEWEST_TO_ALIGN = 4  # trials; until then, the signal before the first helps
# Only the latest count, so that a fit's time and memory stop growing.
_MOST_TRIALS, _MOST_PIECES = 60, 40  # of each class
_MOST_SAMPLES = 10**7  # in all channels together


class Trial(NamedTuple):
    """Unfiltered signal, with the filter's run-up."""

    signal: np.ndarray  # (n_channels, n_samples)
    code: int | None  # the class; None for signal without a cue


class Learned(NamedTuple):
    """A model, which of its classes each of ours is, and what there is to say."""

    model: Fitted | None = None  # None if there is nothing to start from yet
    columns: Sequence[int] = ()
    notes: Sequence[BCI2DMLWarning] = ()
    failure: str = ""  # why a fit gave no model


class Learner:
    """Keeps the latest trials of each class, and fits a recipe to them.

    The trials' first sample lies at ``start`` seconds from the cue. Given a rate of
    false commands, they are the pieces of self-paced control, and set its threshold.
    """

    def __init__(
        self,
        recipe: Recipe,
        classes: Sequence[str],
        info: mne.Info,
        start: float,
        false_per_minute: float | None = None,
    ) -> None:
        self._recipe, self._classes, self._info = recipe, list(classes), info
        self._start, self._false_per_minute = start, false_per_minute
        # Tuples, so that a shallow copy keeps what there was when it was made.
        self._trials: tuple[Trial, ...] = ()
        self._baseline: tuple[Trial, ...] = ()
        self._known = known_to_prior(recipe, classes)
        fewest = _FEWEST_BESIDE_PRIOR if self._known else FEWEST_LABELS
        self._fewest = np.full(len(classes), fewest)
        self._most = np.full(len(classes), _MOST_TRIALS)
        if false_per_minute is not None:
            is_rest = np.equal([class_key(name) for name in classes], REST)
            self._fewest = np.where(is_rest, 2 * FEWEST_RESTS, N_FOLDS)
            self._most = _MOST_PIECES * (1 + is_rest)

    @property
    def uses_labels(self) -> bool:
        """Whether every class has enough trials to learn from."""
        counts = np.bincount(self._codes(), minlength=len(self._classes))
        return bool((counts >= self._fewest).all())

    def add(self, trials: Iterable[Trial]) -> None:
        """Keep some more trials, each perhaps in place of its class's oldest."""
        for signal, code in trials:
            trial = Trial(signal.astype(np.float32), code)
            if code is None:
                self._baseline = (*self._baseline, trial)[-FEWEST_TO_ALIGN:]
                continue
            self._trials += (trial,)
            share = min(_MOST_SAMPLES / (signal.size * self._most.sum()), 1)
            alike = np.flatnonzero(self._codes() == code)
            if len(alike) > max(share * self._most[code], 2 * self._fewest[code]):
                self._trials = self._trials[: alike[0]] + self._trials[alike[0] + 1 :]

    def learn(self) -> Learned:
        """Fit to the trials that are kept; a fit that fails says why."""
        with (
            warnings.catch_warnings(record=True) as caught,
            mne.use_log_level("warning"),
        ):
            warnings.simplefilter("always", UserWarning)
            try:
                model, names = self._fit()
            except ValueError as error:
                return Learned(failure=f"The decoder could not learn: {error}")
        if model is None:
            return Learned()
        columns = [model.classes.names.index(name) for name in names]
        return Learned(model, columns, as_ours(caught))

    def _fit(self) -> tuple[Fitted | None, Sequence[str]]:
        """Return a model, and its names for our classes."""
        recipe, trials, names = self._recipe, self._trials, self._classes
        if self.uses_labels and self._false_per_minute is not None:
            labelled = read_labelled(self._epochs(trials), None)
            return fit_pieces(recipe, *labelled, self._false_per_minute), names
        if self.uses_labels:
            labels = np.array(names)[self._codes()]
            labelled = read_labelled(self._epochs(trials), labels)
            return recipe.fit(*labelled), names
        if len(trials) < FEWEST_TO_ALIGN:
            trials += self._baseline
        if (known := self._known) is None or len(trials) < FEWEST_TO_ALIGN:
            return None, names
        model = recipe.fit_unlabelled(read_trials(self._epochs(trials)), known)
        return model, known

    def _codes(self) -> np.ndarray:
        return np.array([trial.code for trial in self._trials], int)

    def _epochs(self, trials: Sequence[Trial]) -> mne.BaseEpochs:
        signals = np.array([trial.signal for trial in trials], float)
        codes = np.array([trial.code or 0 for trial in trials])
        return mne.EpochsArray(
            signals,
            self._info,
            np.c_[signals.shape[2] * np.arange(len(codes)), 0 * codes, codes],
            self._start,
            {name: code for code, name in enumerate(self._classes) if code in codes},
            proj=False,
        )


def known_to_prior(recipe: Recipe, classes: Sequence[str]) -> list[str] | None:
    """Return a prior's names for the classes; None if it needs labels to tell them."""
    if recipe.prior is None:
        return None
    try:
        return stand_ins(Classes(np.array(classes), classes), recipe.prior)
    except ValueError:
        return None
