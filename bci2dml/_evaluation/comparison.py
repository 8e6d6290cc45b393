"""Cross-validating Decoder beside the methods that it should beat."""

import textwrap
import warnings
from dataclasses import dataclass, field
from typing import Any

import mne
import numpy as np
import pandas as pd
from sklearn.base import clone
from tqdm.auto import tqdm

from .._decoding.decoder import Decoder
from .._decoding.rtdbml import RTDBMLFilter
from .._fitting.learning import Fold
from .._fitting.windows import find_decodable
from .._priors.overlap import recordings_in
from .._signal.bandpass import AUTO
from .._signal.limits import require_memory
from .._signal.trials import read_trials
from .._warnings import SwapWarning
from .chance import Layout, describe_level
from .methods import (
    DECODER,
    Method,
    choose_methods,
    epochs_steps,
    rivals_window,
    safe_for,
)
from .scoring import (
    Examples,
    HeldOut,
    Split,
    fit_method,
    score_splits,
    warn_once,
)
from .session import Session, make_session


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison:
    """What :func:`compare` found. Print it for a table of the scores.

    Every array and index refers to the trials of ``epochs``.

    Attributes
    ----------
    epochs : mne.Epochs
        The trials that were used: all but the constant, absurdly loud and aborted.
    labels : ndarray of shape (n_trials,)
        Their classes.
    class_names : dict
        The name of each label, in the order of the probabilities' columns.
    runs : ndarray of shape (n_trials,) or None
        Their runs, or None if there is only one.
    folds : tuple of (ndarray, ndarray)
        The training and the test trials of each fold.
    scores : pandas.DataFrame
        A row for each ``method`` and ``fold``, with ``n_trials`` scored,
        ``accuracy`` and ``roc_auc``. A fold is named after the run that it tests.
    predictions : dict of str to ndarray of shape (n_trials,)
        Each method's prediction for each trial, from the fold that tested it.
    probabilities : dict of str to ndarray of shape (n_trials, n_classes)
        The probabilities behind them. For a method without ``predict_proba`` they are
        the softmax of its ``decision_function``, or else 1 for the predicted class.
    fold_decoders : tuple of Decoder
        The decoder that each fold fitted.
    decoder : Decoder
        The decoder fitted on all trials: the one to use on new recordings.
    times : dict of str to (float, float)
        The window that each method read in the first fold, in seconds from the cue.
    n_excluded : int
        The number of trials that were given and are not in ``epochs``.
    rtdbml_pipelines : dict of str to estimator
        Each method that contains an :class:`RTDBMLFilter`, fitted on all trials.
    chance_level : float
        The mean accuracy that luck exceeds at most 5% of the time, on these folds. It
        allows for classes that are tied to runs or to time, and is 1 if drift alone
        could explain any score.
    warnings : tuple of str
        Labels that contradict the prior, and what in the order of the trials raised the
        chance level.
    """

    epochs: mne.BaseEpochs
    labels: np.ndarray
    class_names: dict[Any, str]
    runs: np.ndarray | None
    folds: tuple[Fold, ...]
    scores: pd.DataFrame
    predictions: dict[str, np.ndarray]
    probabilities: dict[str, np.ndarray]
    fold_decoders: tuple[Decoder, ...]
    decoder: Decoder
    chance_level: float
    methods: dict[str, Method]
    layout: Layout
    times: dict[str, tuple[float, float]] = field(default_factory=dict)
    n_excluded: int = 0
    rtdbml_pipelines: dict[str, Any] = field(default_factory=dict)
    _swaps: tuple[str, ...] = ()

    @property
    def mean_scores(self) -> pd.DataFrame:
        """The ``accuracy`` and ``roc_auc`` of each method, averaged over folds."""
        return self.scores.groupby("method", sort=False)[["accuracy", "roc_auc"]].mean()

    @property
    def warnings(self) -> tuple[str, ...]:
        """Labels that contradict the prior, and what raised the chance level."""
        return (*self._swaps, *self.layout.warnings)

    def __repr__(self) -> str:
        classes = ", ".join(
            f"{(self.labels == label).sum()} {name}"
            for label, name in self.class_names.items()
        )
        split = (
            "contiguous folds" if self.runs is None else "runs, each left out in turn"
        )
        width = max(16, *(len(name) + 2 for name in self.predictions))
        rows = [
            f"{method:<{width}}{row.accuracy:>9.3f}{row.roc_auc:>9.3f}"
            for method, row in self.mean_scores.iterrows()
        ]
        return "\n".join(
            [
                f"{len(self.labels)} trials ({classes}) in {len(self.folds)} {split}",
                f"{'':<{width}}{'accuracy':>9}{'ROC-AUC':>9}",
                *rows,
                describe_level(len(self.labels), self.chance_level),
                *(textwrap.fill(message, 88) for message in self.warnings),
            ]
        )


def compare(
    epochs: Any,
    y: Any = None,
    *,
    decoder: Any = None,
    methods: Any = None,
    runs: Any = None,
    progress: bool = True,
) -> Comparison:
    """Cross-validate Decoder beside other methods, ours or your own.

    All get the same folds, band and channels (of which a decoder with a prior uses the
    prior's), and any times that ``decoder`` is given. Otherwise Decoder reads the whole
    trial, rTDBML 1 to 2 s, and the others 0.5 to 3 s, as far as the trials
    go. Each run is left out in turn; a single run is cut into five
    unbroken stretches, or fewer that each hold all classes. A copy
    of a recording is refused. From 400 Hz up, ``"Augmented rTDBML"`` gets the filtered
    windows decimated to 200 Hz or more, and to at least four times ``h_freq``. A
    prior does without the recording or the PhysioNet subject that is scored.

    Parameters
    ----------
    epochs : mne.Epochs or list of mne.Epochs
        The trials, unfiltered. A list holds one Epochs for each run.
    y : array-like of shape (n_trials,) or None
        The labels. None takes the event codes.
    decoder : Decoder or None
        The settings to test; it is cloned, not changed. None means ``Decoder()``.
        Any other classifier is scored as one of ``methods``, beside a Decoder with the
        band and window of its first step that has them.
    methods : list of str, dict or None
        What to score beside ``"Decoder"``. A list names ours: ``"Paper's recipe"``,
        ``"SpatioTemporalFilter+LDA"``, ``"Decoder, no prior"``, ``"Decoder+prior"``,
        ``"Decoder, filters"``, ``"Augmented rTDBML"``, ``"Whitened recipe"``,
        ``"Prior alone"``, ``"FBCSP"``, ``"TS bank"``, ``"Re-centred TS+LR"`` and
        those of
        :func:`~bci2dml.baselines.make_baselines`. A dict maps your names to such names,
        or to any scikit-learn classifiers. Those that hold a Decoder, an
        RTDBMLFilter, a SpatioTemporalFilter or a BandpassWindow get the Epochs. The
        others get the baselines' filtered windows, (n_trials, n_channels, n_times).
        None means CSP+LDA and TS+LR.
    runs : array-like of shape (n_trials,) or None
        Each trial's run. None takes ``epochs.metadata["run"]`` if there is one.
    progress : bool
        Show a progress bar.

    Returns
    -------
    Comparison
        Scores, held-out predictions and fitted decoders.

    Examples
    --------
    >>> from bci2dml import compare, simulate_motor_imagery
    >>> epochs = simulate_motor_imagery(n_trials=40, n_runs=2)
    >>> list(compare(epochs, methods=["CSP+LDA"]).mean_scores.index)
    ['Decoder', 'CSP+LDA']
    """
    chosen = choose_methods(decoder, methods)
    session = make_session(epochs, y, runs)
    # Joined runs no longer tell which files they came from.
    return cross_validate(session, safe_for(chosen, recordings_in(epochs)), progress)


def cross_validate(
    session: Session, chosen: dict[str, Method], progress: bool = False
) -> Comparison:
    """Do what :func:`compare` does, with trials and methods that are checked."""
    seen: dict[str, Warning] = {}
    n_given = len(session.labels.codes)
    with warn_once(seen):
        session, examples = _usable(session, chosen[DECODER].estimator)
    layout = session.lay_out(examples.window)
    if any(method.takes == "covariances" for method in chosen.values()):
        examples = examples.with_covariances()
    classes, folds = examples.classes, layout.folds

    splits = (
        Split(examples.select(train), [examples.select(test)])
        for train, test in folds.values()
    )
    outcomes: dict[str, list[HeldOut]] = {name: [] for name in chosen}
    with warnings.catch_warnings():
        # Each fold would be another try at a false alarm.
        warnings.simplefilter("ignore", SwapWarning)
        for name, results in tqdm(
            score_splits(chosen, splits, seen),
            "Cross-validating",
            len(chosen) * len(folds),
            unit="fit",
            leave=False,
            disable=not progress,
        ):
            outcomes[name] += results
    seen = {text: w for text, w in seen.items() if not isinstance(w, SwapWarning)}
    with warn_once(seen):
        final = fit_method(chosen[DECODER], examples, {})
        rtdbml_pipelines = {
            name: fit_method(method, examples, {})
            for name, method in chosen.items()
            if any(isinstance(s, RTDBMLFilter) for s in epochs_steps(method.estimator))
        }

    order = np.argsort(np.concatenate([test for _, test in folds.values()]))
    scores = pd.DataFrame(
        {
            "method": name,
            "fold": fold,
            "n_trials": outcome.n_scored,
            "accuracy": outcome.accuracy,
            "roc_auc": outcome.roc_auc,
        }
        for name in chosen
        for fold, outcome in zip(folds, outcomes[name], strict=True)
    )
    return Comparison(
        epochs=session.epochs,
        labels=session.labels.values,
        class_names=dict(zip(classes.labels.tolist(), classes.names, strict=True)),
        runs=session.runs,
        folds=tuple(folds.values()),
        scores=scores,
        predictions={
            name: np.concatenate([each.predictions for each in found])[order]
            for name, found in outcomes.items()
        },
        probabilities={
            name: np.concatenate([each.probabilities for each in found])[order]
            for name, found in outcomes.items()
        },
        fold_decoders=tuple(each.estimator for each in outcomes[DECODER]),
        decoder=final,
        chance_level=layout.chance_level(),
        methods=chosen,
        layout=layout,
        times={
            name: examples.get_times(method, outcomes[name][0].estimator)
            for name, method in chosen.items()
        },
        n_excluded=n_given - len(examples.codes),
        rtdbml_pipelines=rtdbml_pipelines,
        _swaps=tuple(text for text, w in seen.items() if isinstance(w, SwapWarning)),
    )


def _usable(session: Session, decoder: Decoder) -> tuple[Session, Examples]:
    """Return the trials that every method can take."""
    epochs, recipe = session.epochs, decoder._recipe()
    window = clone(recipe.window)
    windows = window.fit_transform(epochs)
    n_trials, n_channels, _ = windows.shape
    require_memory(
        # A fold's copy of the Epochs, and the peers' working copies of their matrices.
        epochs.get_data(copy=False).nbytes
        + 6 * (windows.nbytes + 8 * n_trials * n_channels**2),
        task=f"Comparing the methods on {n_trials} trials of {n_channels} channels",
        reduce="the sampling rate, the channels (with picks) or the trials",
    )
    must_last = recipe.kind.measures_power
    usable = find_decodable(window, windows, epochs, must_last, session.trial_names)
    session, windows = session.select(np.flatnonzero(usable)), windows[usable]
    if recipe.train_window is not None:  # an artefact may lie in that stretch alone
        usable = recipe.cut(read_trials(session.epochs)).usable
        session, windows = session.select(usable), windows[usable]
    if AUTO in (window.tmin, window.tmax):
        window = rivals_window(decoder).set_params(picks=window.ch_names_)
        windows = window.fit_transform(session.epochs)
    labels = session.labels
    return session, Examples(
        session.epochs, labels.classes, labels.codes, window, windows
    )
