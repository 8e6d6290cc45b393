"""A study's tasks, with one subject's data read at a time."""

from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._evaluation.protocols import CURVE, FORWARD, SESSIONS, SUBJECTS, WITHIN
from .._reading.recordings import require_one_task
from .._reading.remembered import to_remember
from .._runner.tasks import Failure, Rows, Task
from .._signal.channels import list_names
from .._signal.copies import find_known, fingerprint_trials
from .._signal.fingerprints import Fingerprints
from .._signal.labels import class_key
from .._signal.trials import is_simulated
from . import evaluations
from .examination import examine
from .order import UNORDERED, find_order
from .plan import FEWEST_SHARED, GROWTH, StudyPlan
from .subjects import (
    Sessions,
    Subject,
    fingerprint,
    folder_name,
    noting,
    read_subject,
)
from .transfer import TrialSet, make_trial_set

_OVER_SESSIONS = {SESSIONS: evaluations.cross_session, FORWARD: evaluations.forward}


@dataclass
class Schedule:
    """Yields the tasks, and keeps what reading the subjects showed."""

    subjects: list[Subject]
    plan: StudyPlan
    options: Mapping[str, Any] | None
    notes: Rows = field(default_factory=list)
    in_prior: list[str] = field(default_factory=list)
    unordered: list[str] = field(default_factory=list)  # as far as their sessions go
    classes: list[str] = field(default_factory=list)
    simulated: bool = False
    _sources: list[TrialSet] = field(default_factory=list)
    _prints: dict[str, Fingerprints] = field(default_factory=dict)  # of each session
    _files: set[str] = field(default_factory=set)  # of those who were read
    _hashes: dict[str, str] = field(default_factory=dict)  # of those who were read

    def __post_init__(self) -> None:
        asked = self.plan.evaluations
        if SUBJECTS in asked and len(self.subjects) < 2:
            raise ValueError(
                f"{SUBJECTS} needs two subjects or more, and there is one."
            )
        for name in {*_OVER_SESSIONS, GROWTH} & {*asked, self.plan.primary[0]}:
            if all(len(subject.runs) < 2 for subject in self.subjects):
                raise ValueError(f"{name} needs two sessions, and no subject has them.")

    def __len__(self) -> int:
        asked = {WITHIN, *self.plan.evaluations}
        return sum(
            len(asked if len(subject.runs) > 1 else asked - _OVER_SESSIONS.keys())
            for subject in self.subjects
        )

    def __iter__(self) -> Iterator[Task | Failure]:
        count = len(self.subjects)
        most = max(self.plan.max_trials // max(count - 1, 1), FEWEST_SHARED)
        n_sources = min(count, self.plan.max_trials // most + 1)
        sources = np.linspace(0, count - 1, n_sources).round()
        for index, subject in enumerate(self.subjects):
            shares = SUBJECTS in self.plan.evaluations and index in sources
            tasks = self._alone(subject, most if shares else 0)
            yield from _guarded(tasks, subject, "reading")
        for subject in self.subjects if SUBJECTS in self.plan.evaluations else ():
            if subject.name in self._hashes:
                yield from _guarded(self._across(subject), subject, SUBJECTS)

    def _alone(self, subject: Subject, n_shared: int) -> Iterator[Task | Failure]:
        name, asked = subject.name, self.plan.evaluations
        with noting() as warned:
            sessions = read_subject(subject, self.plan, self.options)
            self._unify_classes(sessions)
            files = {run for e in sessions.values() for run in e.metadata["run"]}
            if subject.sift:
                require_one_task(self._files | files, self.plan.events)
            plan = self.plan.for_subject(name, sessions.values())
            self._require_new(name, sessions)
            self._files |= files
            order = find_order(subject, sessions)
            sessions = {day: sessions[day] for day in order or sessions}
            if n_shared:
                each = max(n_shared // len(sessions), FEWEST_SHARED)
                days = list(sessions.values())[: n_shared // each]
                self._sources += [
                    make_trial_set(name, e, self.plan, each) for e in days
                ]
        first = next(run for runs in subject.runs.values() for run in runs)
        events = dict(ChainMap(*subject.events.values(), plan.events or {})) or None
        plan = replace(plan, events=events, reading=to_remember(self.options, first))
        self.classes = self.classes or sorted(next(iter(sessions.values())).event_id)
        self.simulated |= any(is_simulated(epochs.info) for epochs in sessions.values())
        if plan.safe_priors:
            self.in_prior.append(name)
        notes: list[Warning | str] = [*warned]
        over_sessions = [each for each in _OVER_SESSIONS if each in asked]
        if len(sessions) < 2:
            notes += [
                f"There is one session, and so no {e} score." for e in over_sessions
            ]
        elif order is None:
            notes.append(UNORDERED)
            self.unordered.append(name)
        self.notes += [{"subject": name} | row for row in evaluations.note_rows(notes)]
        self._hashes[name] = fingerprint(sessions)

        own = [plan.fingerprint("events", "n_permutations", "reading"), WITHIN in asked]
        own.append(plan.reports == "all")
        yield self._task(name, WITHIN, examine, own, plan, sessions, name=name)
        for evaluation in over_sessions if len(sessions) > 1 else ():
            if evaluation == FORWARD and order is None:
                label = {"subject": name, "evaluation": evaluation}
                yield Failure(label=label, message=UNORDERED)
                continue
            function, across = _OVER_SESSIONS[evaluation], plan.across(evaluation)
            key = across.fingerprint()
            yield self._task(name, evaluation, function, key, across, sessions)
        if CURVE in asked:
            function, key = evaluations.learning_curve, plan.fingerprint("train_sizes")
            yield self._task(name, CURVE, function, key, plan, sessions)

    def _across(self, subject: Subject) -> Iterator[Task]:
        with noting():  # as at the first reading
            sessions = read_subject(subject, self.plan, self.options)
            self._unify_classes(sessions)
            plan = self.plan.for_subject(subject.name, sessions.values())
        plan = plan.across(SUBJECTS)
        names = [name for name in self._hashes if name != subject.name]
        sources = [source for source in self._sources if source.subject in names]
        theirs = [(self._hashes[s.subject], s.epochs.selection) for s in sources]
        key = [plan.fingerprint(), fingerprint(sessions), theirs]
        function = evaluations.cross_subject
        yield self._task(
            subject.name, SUBJECTS, function, key, plan, sessions, sources=sources
        )

    def _require_new(self, subject: str, sessions: Sessions) -> None:
        """Note a subject's sessions, unless one holds trials that came before."""
        prints = dict(self._prints)
        for day, epochs in sessions.items():
            who = f"subject {subject}, session {day}" if day else f"subject {subject}"
            own = fingerprint_trials(epochs, self.plan.window)
            found = find_known(own, list(prints.values()))
            if found.any():
                raise ValueError(
                    f"A run of {who} is also one of "
                    f"{[*prints][found.any(1).argmax()]}, perhaps re-referenced, "
                    "filtered or shifted, so it would count twice and be tested on "
                    "itself. Give each recording once."
                )
            prints[who] = own
        self._prints = prints

    def _task(
        self,
        subject: str,
        evaluation: str,
        function: Callable[..., Rows],
        key: Any,
        plan: StudyPlan,
        sessions: Sessions,
        **more: Any,
    ) -> Task:
        return Task(
            label={"subject": subject, "evaluation": evaluation},
            function=function,
            arguments={"plan": plan, "sessions": sessions, **more},
            folder=folder_name("sub", subject) if evaluation == WITHIN else None,
            fingerprint=[self._hashes[subject], key],
        )

    def _unify_classes(self, sessions: Sessions) -> None:
        """Give every session the study's spelling of its classes, in place."""
        usual = self.classes or sorted(next(iter(sessions.values())).event_id)
        spelt = {class_key(name): name for name in usual}
        for epochs in sessions.values():
            renamed = {
                name if name in usual else spelt.get(class_key(name), name): code
                for name, code in epochs.event_id.items()
            }
            if sorted(renamed) != usual or len(renamed) < len(epochs.event_id):
                raise ValueError(
                    f"The classes are {list_names(sorted(epochs.event_id))}, but the "
                    f"study's are {list_names(usual)}. Name the same ones for "
                    "everyone, with events."
                )
            epochs.event_id = renamed


def _guarded(
    tasks: Iterator[Task | Failure], subject: Subject, stage: str
) -> Iterator[Task | Failure]:
    try:
        yield from tasks
    except Exception as error:
        yield Failure.from_error({"subject": subject.name, "evaluation": stage}, error)
