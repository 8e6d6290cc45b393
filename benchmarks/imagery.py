"""Motor imagery from no labels to all, with and without the prior, beside the peers.

    python benchmarks/imagery.py DATA [--sets NAME ...] [--methods NAME ...] [--jobs 2]

See protocol.py for the sets. A tested PhysioNet subject is left out of the prior. A
short calibration is the first trials of a fold's training set, equally many of each
class. Unlabelled trials are the first ten, of any class.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import mne
import numpy as np
from peers import make_bank, shrinkage_lda
from protocol import DEVELOPMENT_SETS, GRASP, Fold, make_parser, report, run
from sklearn.pipeline import make_pipeline

from bci2dml import (
    Decoder,
    RTDBMLFilter,
    SpatioTemporalFilter,
    motor_prior,
    paper_pipeline,
)
from bci2dml._live.boundary import follow_boundary
from bci2dml.baselines import make_baselines


def first_trials(fold: Fold, count: int | None) -> mne.BaseEpochs:
    """Return the first ``count`` training trials, and at least two of each class."""
    if count is None:
        return fold.train
    y = fold.train.events[:, 2]
    each = max(count // len(set(y)), 2)
    firsts = [np.flatnonzero(y == label)[:each] for label in set(y)]
    return fold.train[np.sort(np.concatenate(firsts))]


def prior_for(fold: Fold) -> Any:
    """Return the motor prior without the tested subject."""
    is_physionet = not fold.recording.set.startswith(("IV-", GRASP))
    return motor_prior(exclude=[fold.recording.subject] if is_physionet else [])


def labelled(
    make: Callable[..., Any], count: int | None, prior: bool, fold: Fold
) -> Any:
    """Train on some or all of a fold's training trials."""
    trials = first_trials(fold, count)
    settings = fold.peers_window if make in PEERS.values() else fold.window
    start = {"prior": prior_for(fold)} if prior else {}
    model = make(**settings, **start).fit(trials, trials.events[:, 2])
    return model.predict_proba(fold.test)


def unlabelled(follow: bool, fold: Fold) -> Any:
    """Align the prior to ten trials, and perhaps follow its boundary after them."""
    names = list(fold.train.event_id)
    if len(names) > 2:
        return None
    decoder = Decoder(**fold.window, prior=prior_for(fold))
    model = decoder.fit_unlabeled(fold.train[:10], classes=names)._model
    scores = model.scores(model.windows(fold.train[10:] if follow else fold.test))
    if follow:  # the session goes on through the other training trials to the test
        scores = np.r_[scores, model.scores(model.windows(fold.test))]
        scores = follow_boundary(scores, 10)[-len(fold.test) :]
    columns = [decoder.class_names_.index(name) for name in names]
    return model.readout.probabilities(scores)[:, columns]


def filters(**settings: Any) -> Any:
    """Return SpatioTemporalFilter with shrinkage LDA."""
    return make_pipeline(SpatioTemporalFilter(**settings), shrinkage_lda())


def make_rtdbml_lda(**settings: Any) -> Any:
    """Return RTDBMLFilter with shrinkage LDA; without times, on the whole trial."""
    settings = {"tmin": "auto", "tmax": "auto"} | settings
    return make_pipeline(RTDBMLFilter(**settings), shrinkage_lda())


def baseline(name: str, **window: Any) -> Any:
    """Return one of the package's baselines."""
    return make_baselines(**window)[name]


PEERS: dict[str, Callable[..., Any]] = {
    "CSP+LDA": partial(baseline, "CSP+LDA"),
    "TS+LR": partial(baseline, "TS+LR"),
    "bank": make_bank,
    "CSP+Euclidean": partial(baseline, "CSP+Euclidean"),
}
OURS: dict[str, Callable[..., Any]] = {
    "Decoder": Decoder,
    "filters+LDA": filters,
    "tiles": partial(Decoder, matrix="power"),
}
METHODS = {
    name: partial(labelled, make, None, False) for name, make in (PEERS | OURS).items()
}
METHODS["paper"] = partial(labelled, paper_pipeline, None, False)
METHODS["rTDBML+LDA"] = partial(labelled, make_rtdbml_lda, None, False)
for name in ("CSP+LDA", "TS+LR"):
    METHODS[f"{name}, 10"] = partial(labelled, PEERS[name], 10, False)
METHODS["Decoder+prior, 0"] = partial(unlabelled, False)
METHODS["Decoder+prior, 0, followed"] = partial(unlabelled, True)
for count in (4, 10, 20):
    METHODS[f"Decoder+prior, {count}"] = partial(labelled, Decoder, count, True)
for name, make in OURS.items():
    METHODS[f"{name}+prior"] = partial(labelled, make, None, True)


def predict(method: str, fold: Fold) -> Any:
    """Return a method's probabilities for the test trials."""
    return METHODS[method](fold)


if __name__ == "__main__":
    parser = make_parser(__doc__, METHODS)
    parser.set_defaults(sets=DEVELOPMENT_SETS)
    report(run(predict, parser.parse_args()))
