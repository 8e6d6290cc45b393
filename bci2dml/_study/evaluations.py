"""One subject's scores, as rows of the study's table."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import mne
import numpy as np
from sklearn.base import clone

from .._decoding.decoder import Decoder
from .._evaluation.comparison import Comparison
from .._evaluation.methods import DECODER
from .._evaluation.scoring import HeldOut, put_to_test, score_methods
from .._evaluation.session import make_session
from .._reading.events import event_names
from .._runner.tasks import Rows
from .._signal.labels import first_trials, true_codes
from .._signal.trials import read_trials
from .._warnings import ElectrodeWarning, warn
from .plan import StudyPlan
from .subjects import Sessions, noting
from .transfer import TrialSet, make_trial_set, pool_recordings, usable_trials


def note_rows(notes: Sequence[Warning | str], session: str = "") -> Rows:
    """Return warnings as rows, but for each fit's own account of failing electrodes."""
    texts = dict.fromkeys(str(n) for n in notes if not isinstance(n, ElectrodeWarning))
    return [{"kind": "note", "session": session, "note": text} for text in texts]


def within_session(comparison: Comparison, session: str) -> Rows:
    """Return a comparison's scores, with a row for each method and fold."""
    n_trials = len(comparison.labels)
    return [
        {"kind": "score", "session": session, "n_train": n_trials - row["n_trials"]}
        | row
        for row in comparison.scores.to_dict("records")
    ]


def cross_session(
    plan: StudyPlan, sessions: Sessions, earlier_only: bool = False
) -> Rows:
    """Test each session on a fit to the subject's other ones."""
    rows = []
    with noting():  # the sessions' own fits give the same warnings
        days = [make_trial_set("", epochs, plan) for epochs in sessions.values()]
    for number, day in enumerate(sessions):
        if others := days[:number] + ([] if earlier_only else days[number + 1 :]):
            rows += _transfer(plan, others, days[number], day)
    return rows


def forward(plan: StudyPlan, sessions: Sessions) -> Rows:
    """Test each session but the first on a fit to those before it."""
    return cross_session(plan, sessions, earlier_only=True)


def cross_subject(
    plan: StudyPlan, sessions: Sessions, sources: Sequence[TrialSet]
) -> Rows:
    """Test each session on a fit to other subjects."""
    if not sources:
        raise ValueError("No other subject could be read, so none can be trained on.")
    rows = []
    for day, epochs in sessions.items():
        with noting():
            target = make_trial_set("", epochs, plan)
        rows += _transfer(plan, sources, target, day)
    return rows


def _transfer(
    plan: StudyPlan, sources: Sequence[TrialSet], target: TrialSet, day: str
) -> Rows:
    with noting() as notes:
        train, test, plan = pool_recordings(sources, target, plan)
        groups = train.metadata["run"].to_numpy()
        outcomes = score_methods(plan.methods, train, test, groups=groups, adapt=True)
    scores = _rows(outcomes, session=day, fold="all", n_train=len(train))
    return [*scores, *note_rows(notes, day)]


def learning_curve(plan: StudyPlan, sessions: Sessions) -> Rows:
    """Test each fold of each session on fits to the first few of its other trials."""
    rows: Rows = []
    for day, epochs in sessions.items():
        with noting() as notes:
            epochs = epochs[usable_trials(plan.window, epochs, plan.measures_power)]
            names = np.array(event_names(epochs))
            folds = make_session(epochs, names).layout.folds
            least, most = 2 * len(set(names)), min(len(f[0]) for f in folds.values())
            sizes = [size for size in plan.train_sizes if least <= size <= most]
            if not sizes:
                raise ValueError(
                    f"train_sizes must have a size from {least} to {most}, the trials "
                    "that a fold has to train on."
                )
            for fold, (train, test) in folds.items():
                place = {"session": day, "fold": fold}
                outcomes = _unlabelled(plan.decoder, epochs[train], epochs[test])
                rows += _rows(outcomes, **place, n_train=0)
                for size in sizes:
                    first = epochs[train[first_trials(names[train], size)]]
                    outcomes = score_methods(plan.methods, first, epochs[test])
                    rows += _rows(outcomes, **place, n_train=size)
        rows += note_rows(notes, day)
    return rows


def _unlabelled(
    decoder: Decoder, train: mne.BaseEpochs, test: mne.BaseEpochs
) -> dict[str, HeldOut]:
    """Score the prior alone, aligned to the training trials."""
    if decoder.prior is None:
        return {}
    try:
        start = clone(decoder).fit_unlabeled(train, classes=list(train.event_id))
    except ValueError as error:
        warn(f"The prior has no score without labels: {error}")
        return {}
    codes = true_codes(start._model.classes, None, read_trials(test).events)
    return {DECODER: put_to_test(start, test, codes, start.classes_)}


def _rows(outcomes: Mapping[str, HeldOut], **place: Any) -> Iterator[dict[str, Any]]:
    for method, outcome in outcomes.items():
        yield {
            "kind": "score",
            **place,
            "method": method,
            "n_trials": outcome.n_scored,
            "accuracy": outcome.accuracy,
            "roc_auc": outcome.roc_auc,
        }
