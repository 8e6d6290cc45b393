"""One person's trials, read once for every check: joined, labelled, free of copies."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import mne
import numpy as np
import pandas as pd

from .._reading.runs import join_runs
from .._signal.bandpass import BandpassWindow
from .._signal.channels import list_names
from .._signal.copies import find_repeats, fingerprint_trials
from .._signal.labels import Labels
from .._signal.trials import as_epochs_list, load_epochs, read_labelled
from .._warnings import DesignWarning, warn
from .chance import Layout, lay_out


@dataclass(frozen=True, eq=False)
class Session:
    """One person's trials, with the class, the run and the time of each."""

    epochs: Any  # loaded Epochs or, where those were allowed, an array
    labels: Labels
    runs: np.ndarray | None  # None if there is only one
    onsets: np.ndarray
    trial_names: np.ndarray  # for messages

    def select(self, kept: np.ndarray) -> Self:
        """Return the trials with these indices, which rise."""
        if len(kept) == len(self.onsets):
            return self
        return replace(
            self,
            epochs=self.epochs[kept],
            labels=self.labels.select(kept),
            runs=None if self.runs is None else _several(self.runs[kept]),
            onsets=self.onsets[kept],
            trial_names=self.trial_names[kept],
        )

    def lay_out(self, window: BandpassWindow | None) -> Layout:
        """Refuse copies, choose the folds, and warn of what the order gives away."""
        order = self._recorded_order()
        prints = fingerprint_trials(self.epochs, window).select(order)
        if len(pairs := self.trial_names[order][find_repeats(prints)]):
            raise ValueError(
                "Some trials occur twice, which would inflate the scores: trials "
                f"{list_names(map(' and '.join, pairs), limit=2)} hold the same "
                "signal, perhaps re-referenced, filtered or shifted. Give each "
                "recording and each trial once."
            )
        for message in self.layout.warnings:
            warn(message, DesignWarning)
        return self.layout

    @cached_property
    def layout(self) -> Layout:
        """The folds and shuffles, for trials that were checked for copies before."""
        names = np.array(self.labels.classes.names)[self.labels.codes]
        return lay_out(names, self.runs, self._recorded_order())

    def _recorded_order(self) -> np.ndarray:
        runs = np.zeros(len(self.onsets)) if self.runs is None else self.runs
        run = pd.factorize(runs)[0]
        # Onsets that repeat within a run are not on one clock.
        if len(set(zip(run, self.onsets, strict=True))) < len(run):
            return np.argsort(run, kind="stable")
        return np.lexsort((self.onsets, run))


def make_session(
    epochs: Any, y: Any = None, runs: Any = None, *, allow_array: bool = False
) -> Session:
    """Check the arguments that ``compare`` takes; classes keep the events' names."""
    parts = as_epochs_list(epochs)
    if parts is None and not allow_array:
        raise TypeError(
            f"Cross-validation needs mne.Epochs, got {type(epochs).__name__}. Wrap an "
            "array with mne.EpochsArray(X, mne.create_info(names, sfreq, 'eeg'), "
            "tmin=...)."
        )
    trials, labels = read_labelled(epochs, y)
    if labels.classes.are_event_codes:
        labels = read_labelled(trials)[1]
    kept = trials.kept
    if parts is None:
        joined, onsets = trials.arrays[0].data, np.arange(len(kept))
    else:
        del trials  # it holds a copy of Epochs that were not loaded
        joined = _join(parts, labels)
        onsets = np.concatenate([part.events[:, 0] for part in parts])[kept]
        # scikit-learn's splitters make a list of single trials, which are no runs.
        are_runs = any(len(part.events) > 1 for part in parts)
        if len(parts) > 1 and (runs is not None or not are_runs):
            onsets = np.arange(len(onsets))  # each part has its own clock
        if runs is None and are_runs and joined.metadata is not None:
            runs = joined.metadata.get("run")

    names = np.arange(len(onsets)).astype(str)
    if runs is not None and (runs := _read_runs(runs, kept)) is not None:
        within = pd.Series(runs).groupby(runs).cumcount()
        names = np.array([f"{i} of run {r}" for i, r in zip(within, runs, strict=True)])
    return Session(joined, labels, runs, onsets, names)


def _join(parts: list[mne.BaseEpochs], labels: Labels) -> mne.BaseEpochs:
    if len(parts) == 1:
        return load_epochs(parts[0])
    joined = join_runs({str(number): part for number, part in enumerate(parts, 1)})
    if (classes := labels.classes).are_event_codes:  # joining may number them anew
        joined.events[:, 2] = labels.values
        joined.event_id = dict(zip(classes.names, classes.labels.tolist(), strict=True))
    return joined


def _read_runs(given: Any, kept: np.ndarray) -> np.ndarray | None:
    """Return the runs of the trials that loading kept, given for those or for all."""
    runs = np.array(given)
    if runs.shape == kept.shape:
        runs = runs[kept]
    if runs.shape != (kept.sum(),) or pd.isna(runs).any():
        raise ValueError(
            f"runs must name the run of each of the {kept.sum()} trials, with none "
            f"missing; got shape {runs.shape}."
        )
    return _several(runs)


def _several(runs: np.ndarray) -> np.ndarray | None:
    return runs if len(set(runs)) > 1 else None
