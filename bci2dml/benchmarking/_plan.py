"""A benchmark as a stream of tasks."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import mne
import numpy as np
import pandas as pd
from moabb.datasets.base import BaseDataset
from moabb.paradigms.base import BaseParadigm

from .. import __version__
from .._evaluation.methods import RECENTRED
from .._evaluation.protocols import (
    CURVE,
    FIXED,
    PROTOCOLS,
    RANDOM,
    SESSIONS,
    SHUFFLED,
    SUBJECTS,
    WITHIN,
)
from .._fitting.learning import Fold
from .._runner.tasks import Failure, Task
from . import _splits
from ._loading import cue_time, load_subject, physionet_subjects
from ._pipelines import adapter_for, pipelines_for, usual_names
from ._scoring import Targets, score_pipeline
from ._selection import subject_name

_SPLITTERS = {
    FIXED: _splits.fixed_split,
    WITHIN: _splits.within_session,
    SHUFFLED: _splits.shuffled_folds,
}
_CURVES = {CURVE: _splits.learning_curve, RANDOM: _splits.random_splits}


class _Subject(NamedTuple):
    label: dict[str, Any]
    number: int
    epochs: mne.BaseEpochs
    y: np.ndarray
    places: pd.DataFrame  # each trial's session and run


@dataclass(frozen=True, kw_only=True)
class BenchmarkPlan:
    """What a benchmark evaluates, and how.

    Subjects are loaded here, one ahead of the workers, and each task carries its
    trials. So workers need neither MOABB nor the files, and a changed file cannot
    be answered with an old score.
    """

    datasets: Sequence[BaseDataset]
    paradigm: BaseParadigm
    evaluation: str
    pipelines: Sequence[str] | None  # None for the usual ones
    ratios: Sequence[float]  # of the training trials, on a curve
    start: Mapping[str, Any] = field(default_factory=dict)  # prior and bipolar
    # Across recordings, the share of the tested one's trials that a pipeline may use.
    target_share: float = 0
    target_labeled: bool = False

    def __post_init__(self) -> None:
        for dataset in self.datasets:
            self.paradigm.used_events(dataset)  # ours say which classes are missing
            if not self.paradigm.is_valid(dataset):
                raise ValueError(
                    f"{dataset.code} lacks the paradigm's classes: it has "
                    f"{', '.join(dataset.event_id)}. Choose other --classes."
                )
            if self.evaluation == SUBJECTS and len(dataset.subject_list) < 2:
                raise ValueError("cross-subject needs at least two subjects a dataset.")
            two_sessions = self.evaluation in (FIXED, SESSIONS)
            if two_sessions and dataset.n_sessions < 2:
                raise ValueError(
                    f"{self.evaluation} needs two sessions, and {dataset.code} has "
                    "one. Choose within-session, cross-subject or learning-curve."
                )

    @property
    def n_tasks(self) -> int:
        """The number of tasks, if every subject loads."""
        n_ratios = len(self.ratios) if self.evaluation in _CURVES else 1
        return n_ratios * sum(
            len(d.subject_list) * len(self._names(d)) for d in self.datasets
        )

    def describe(self) -> str:
        """Say what the scores are scores of."""
        text = (
            f"bci2dml {__version__}, {self.evaluation}: {PROTOCOLS[self.evaluation]}."
        )
        if not self.target_share:
            return text
        return (
            f"{text} Pipelines that can be aligned got {self.target_share:.0%} of its "
            f"trials, {'with' if self.target_labeled else 'without'} their labels."
        )

    def tasks(self) -> Iterator[Task | Failure]:
        """Yield a task for each subject and pipeline, or what stood in its way."""
        for dataset in self.datasets:
            pool = []
            for number in dataset.subject_list:
                label = {
                    "dataset": dataset.code,
                    "subject": subject_name(dataset, number),
                }
                try:
                    subject = _Subject(
                        label, number, *load_subject(dataset, self.paradigm, number)
                    )
                    if self.evaluation == SUBJECTS:
                        pool.append(subject)
                    else:
                        yield from self._within_subject(dataset, subject)
                except Exception as error:
                    yield Failure.from_error(label, error)
            if pool:
                yield from self._across_subjects(dataset, pool)

    def _within_subject(
        self, dataset: BaseDataset, subject: _Subject
    ) -> Iterator[Task | Failure]:
        label, _, _, y, places = subject
        if self.evaluation == SESSIONS:
            days = pd.factorize(places["session"], sort=True)[0]
            splits, rows = zip(
                *_splits.leave_out(y, days, places, self.target_share), strict=True
            )
            # Negative, so that a session never passes for a PhysioNet subject.
            targets = Targets(-1 - days, rows, self.target_labeled)
            offered = targets if self.target_share else None
            yield from self._each_pipeline(dataset, subject, list(splits), offered)
        elif self.evaluation in _SPLITTERS:
            folds = _SPLITTERS[self.evaluation](y, places)
            yield from self._each_pipeline(dataset, subject, folds)
        if self.evaluation == RANDOM:
            places = places.assign(session="pooled")
        for ratio in self.ratios if self.evaluation in _CURVES else ():
            part = subject._replace(label={**label, "ratio": ratio}, places=places)
            try:
                folds = _CURVES[self.evaluation](y, places, ratio)
            except ValueError as error:
                yield Failure.from_error(part.label, error)
            else:
                yield from self._each_pipeline(dataset, part, folds)

    def _across_subjects(
        self, dataset: BaseDataset, subjects: list[_Subject]
    ) -> Iterator[Task | Failure]:
        layouts = Counter(
            (tuple(s.epochs.ch_names), s.epochs.info["sfreq"], len(s.epochs.times))
            for s in subjects
        )
        (names, sfreq, n_times), _ = layouts.most_common(1)[0]
        pool = []
        for subject in subjects:
            if missing := set(names) - set(subject.epochs.ch_names):
                message = f"it lacks the others' channels {', '.join(sorted(missing))}"
                yield Failure(label=subject.label, message=message)
                continue
            epochs = subject.epochs.reorder_channels(list(names))
            # Three of PhysioNet's subjects, for one, have a rate of their own.
            epochs.resample(sfreq, verbose="error")
            n_times = min(n_times, len(epochs.times))
            pool.append(subject)
        if len(pool) < 2:
            yield Failure(label=pool[0].label, message="no other subject to train on")
            return

        first = pool[0].epochs
        X = np.concatenate([s.epochs.get_data(copy=False)[..., :n_times] for s in pool])
        everyone = mne.EpochsArray(X, first.info, tmin=first.tmin, verbose="error")
        y = np.concatenate([s.y for s in pool])
        places = pd.concat([s.places for s in pool], ignore_index=True)
        owner = np.repeat(range(len(pool)), [len(s.y) for s in pool])
        splits = _splits.leave_out(y, owner, places, self.target_share)
        numbers = np.array([s.number for s in pool])[owner]
        for subject, (split, rows) in zip(pool, splits, strict=True):
            tested = subject._replace(epochs=everyone, y=y, places=places)
            targets = Targets(numbers, [rows], self.target_labeled)
            yield from self._each_pipeline(dataset, tested, [split], targets)

    def _names(self, dataset: BaseDataset) -> Sequence[str]:
        classes = sorted(self.paradigm.used_events(dataset))
        usual = usual_names(classes, self.start.get("prior"))
        # Decoder is then aligned, so it needs a peer that is too.
        if self.target_share and RECENTRED not in usual:
            usual.append(RECENTRED)
        return self.pipelines or usual

    def _each_pipeline(
        self,
        dataset: BaseDataset,
        subject: _Subject,
        splits: list[Fold],
        targets: Targets | None = None,
    ) -> Iterator[Task]:
        tested = physionet_subjects(dataset, [subject.number])
        adapter = adapter_for(subject.epochs, subject.y, cue_time(dataset), tested)
        pipelines = pipelines_for(adapter, self._names(dataset), **self.start)
        trials = {
            "X": subject.epochs.get_data(copy=False),
            "y": subject.y,
            "sessions": subject.places["session"].to_numpy(str),
            "splits": splits,
            "targets": targets,
        }
        for name, pipeline in pipelines.items():
            yield Task(
                label={**subject.label, "pipeline": name},
                function=score_pipeline,
                arguments={"name": name, "pipeline": pipeline, **trials},
            )
