"""The one loop that fits methods on some trials and scores them on others."""

import time
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import mne
import numpy as np
from pyriemann.estimation import Covariances
from scipy.special import softmax
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from .._decoding.decoder import Decoder
from .._signal.bandpass import AUTO, PAPER_SPAN, BandpassWindow
from .._signal.channels import list_names
from .._signal.faults import require_decoded
from .._signal.labels import Classes, true_codes
from .._signal.quality import find_usable_trials
from .._signal.trials import load_epochs, read_labelled, read_trials
from .._signal.window_settings import round_window_edges
from .._warnings import pass_on
from .folds import roc_auc
from .methods import (
    DECODER,
    PAPER,
    PAPER_AUGMENTED,
    WHITENED,
    Method,
    epochs_steps,
    rivals_window,
)

_LOWEST_RATE = 200.0  # Hz


@dataclass(frozen=True, eq=False)
class Examples:
    """Labelled trials, in each form that a method may take."""

    trials: Any  # Epochs, a list of them or an array
    classes: Classes
    codes: np.ndarray  # each trial's index into the classes, or -1 for another class
    window: BandpassWindow | None = None  # fitted, if any method takes windows
    windows: np.ndarray | None = None
    usable: np.ndarray | slice = field(
        default_factory=lambda: slice(None)
    )  # of the windows
    covariances: np.ndarray | None = None  # the windows', if they were worth keeping

    def with_covariances(self) -> Self:
        """Estimate the baselines' covariances once, for all methods and folds."""
        if self.covariances is not None:
            return self
        return replace(self, covariances=Covariances("oas").transform(self.windows))

    def select(self, rows: np.ndarray) -> Self:
        """Return some of the trials."""
        names = "trials", "codes", "windows", "covariances"
        parts = {name: getattr(self, name) for name in names}
        chosen = {name: part[rows] for name, part in parts.items() if part is not None}
        return replace(self, **chosen)

    def for_method(self, method: Method) -> Any:
        """Return the trials in the form that a method takes.

        V of [X, XXᵀ] has a row for each sample, so that a fit at 2 kHz takes minutes.
        Its windows are therefore decimated, to no less than 200 Hz.
        """
        if method.takes == "epochs":
            return self.trials
        if method.takes == "covariances":
            return self.with_covariances().covariances
        window, step = self.window, 1
        assert window is not None and self.windows is not None
        if method.takes == "decimated" and window.h_freq and window.sfreq_:
            step = max(int(window.sfreq_ // max(_LOWEST_RATE, 4 * window.h_freq)), 1)
        windows = self.windows
        if method.builtin in (PAPER_AUGMENTED, WHITENED):
            windows = windows[..., _papers_second(window)]
        return windows[..., ::step]

    def get_times(self, method: Method, fitted: Any) -> tuple[float, float]:
        """Return the window that ``fitted`` read, in seconds from the cue."""
        step = next(epochs_steps(fitted), None) if method.takes == "epochs" else None
        window: Any = getattr(step, "window_", step)
        if not hasattr(window, "times_"):
            window = self.window
        times = window.times_
        if method.builtin in (PAPER_AUGMENTED, WHITENED):
            times = times[_papers_second(window)]
        return round_window_edges(times, window.sfreq_ or 1)


def _papers_second(window: BandpassWindow) -> slice:
    """Return the samples from 1 to 2 s, where the user left the times open."""
    first, stop = np.searchsorted(window.times_, np.array(PAPER_SPAN) - 1e-6)
    is_open = window.tmin == window.tmax == AUTO
    has_half = stop - first >= (window.sfreq_ or 0) / 2
    return slice(first, stop) if is_open and has_half else slice(None)


def _ends_before_paper_window(window: BandpassWindow | None) -> bool:
    """Return True if the fitted, automatic ``window`` does not reach 2 s."""
    if window is None or not window.tmin == window.tmax == AUTO:
        return False
    return window.times_[-1] + 1.5 / (window.sfreq_ or 1) < PAPER_SPAN[1]


class Split(NamedTuple):
    """The trials of one fit, and the sets that it is tested on."""

    train: Examples
    tests: Sequence[Examples]
    # MOABB's metadata, such as "subjects", for the methods that ask for it.
    offered: Mapping[str, Any] = {}


@dataclass(frozen=True, eq=False)
class HeldOut:
    """What a fitted method made of the trials that it was tested on."""

    estimator: Any  # fitted
    predictions: np.ndarray  # labels
    probabilities: np.ndarray  # (n_trials, n_classes)
    accuracy: float
    roc_auc: float  # NaN if the trials are of one class
    n_omitted: int = 0  # trials that were not decoded, and are in neither score
    fit_seconds: float = 0.0

    @property
    def n_scored(self) -> int:
        """The number of trials that the scores count."""
        return len(self.predictions) - self.n_omitted


def score_splits(
    methods: Mapping[str, Method],
    splits: Iterable[Split],
    seen: dict[str, Warning] | None = None,
) -> Iterator[tuple[str, list[HeldOut]]]:
    """Yield each method's name and its result on each test set, split by split.

    ``seen`` holds the warnings that were given already.
    """
    seen = {} if seen is None else seen
    for split in splits:
        for name, method in methods.items():
            with (
                naming_failure(name, method),
                warn_once(seen),
                mne.use_log_level("warning"),
            ):
                started = time.perf_counter()
                estimator = fit_method(method, split.train, split.offered)
                seconds = time.perf_counter() - started
                results = [
                    put_to_test(
                        estimator,
                        test.for_method(method),
                        test.codes,
                        test.classes.labels,
                    )
                    for test in split.tests
                ]
            yield name, [replace(result, fit_seconds=seconds) for result in results]


def score_methods(
    methods: Mapping[str, Method],
    train: Any,
    test: Any,
    *,
    groups: Any = None,
    adapt: bool = False,
) -> dict[str, HeldOut]:
    """Fit what :func:`choose_methods` gave on one recording, and test it on another.

    ``train`` and ``test`` are Epochs or lists of them, whose events are the classes.
    Classes and channels are matched by name, and the predictions are in training's
    codes. To ``adapt``, the methods that can align are given each training trial's
    person or day, in ``groups``, and the test trials without their labels.
    """
    trials, labels = read_labelled(train)
    unseen, classes = read_trials(test), labels.classes
    training = Examples(train, classes, labels.codes)
    codes = true_codes(classes, None, unseen.events)
    testing = Examples(_renumbered(test, classes, codes), classes, codes)
    seen: dict[str, Warning] = {}
    if any(m.takes != "epochs" or m.builtin == PAPER for m in methods.values()):
        window = rivals_window(methods[DECODER].estimator)
        with warn_once(seen):
            windows = window.fit_transform(trials)
            usable = find_usable_trials(windows, window.ch_names_)
            training = replace(training, window=window, windows=windows, usable=usable)
            testing = replace(testing, window=window, windows=window.transform(unseen))
    offered = {"subjects": groups, "X_target_unlabeled": test} if adapt else {}
    split = Split(training, [testing], offered)
    return {name: found for name, (found,) in score_splits(methods, [split], seen)}


def _renumbered(test: Any, classes: Classes, codes: np.ndarray) -> Any:
    """Return Epochs in training's codes, in which the predictions will be."""
    wanted = classes.labels[codes]
    if not isinstance(test, mne.BaseEpochs) or np.array_equal(
        test.events[:, 2], wanted
    ):
        return test
    test = load_epochs(test).copy()
    test.events[:, 2] = wanted
    test.event_id = dict(zip(classes.names, classes.labels.tolist(), strict=True))
    return test


def fit_method(method: Method, train: Examples, offered: Mapping[str, Any]) -> Any:
    """Return a fitted copy of a method, which gets what it requests of ``offered``."""
    estimator = clone(method.estimator, safe=False)
    if method.builtin == PAPER and _ends_before_paper_window(train.window):
        estimator.set_params(rtdbml__tmin=AUTO, rtdbml__tmax=AUTO)
    X, y = train.for_method(method), train.classes.labels[train.codes]
    if method.takes != "epochs":
        X, y = X[train.usable], y[train.usable]
    elif isinstance(estimator, Decoder) and train.classes.are_event_codes:
        y = None  # it then takes the events' names too
    # A user's own steps might have to change the offered trials too, and would not.
    if not (offered and (method.builtin or isinstance(estimator, Decoder))):
        estimator.fit(X, y)
        return estimator
    router = estimator if isinstance(estimator, Pipeline) else make_pipeline(estimator)
    with config_context(enable_metadata_routing=True):
        wanted = get_routing_for_object(router).consumes("fit", set(offered))
        router.fit(X, y, **{name: offered[name] for name in wanted})
    return estimator


def put_to_test(
    estimator: Any, trials: Any, codes: np.ndarray, classes: np.ndarray
) -> HeldOut:
    """Score a fitted classifier on trials whose ``codes`` index the sorted classes."""
    if isinstance(estimator, Decoder):
        logits, is_decoded = estimator._logits(trials)
        require_decoded(is_decoded)
        return score_logits(estimator, logits, is_decoded, codes, classes)
    fitted = estimator
    if type(fitted) is Pipeline:  # its last step is asked three times, the others once
        *steps, estimator = (step for _, step in fitted.steps)
        for step in (step for step in steps if step not in (None, "passthrough")):
            trials = step.transform(trials)
    predicted = np.ravel(estimator.predict(trials))
    if len(predicted) != len(codes) or not np.isin(predicted, classes).all():
        raise ValueError(
            f"predict must give each trial one of the labels {list_names(classes)}. "
            "End the pipeline with a classifier."
        )
    guesses = np.searchsorted(classes, predicted.astype(classes.dtype))
    evidence = probabilities = np.eye(len(classes))[guesses]
    if hasattr(estimator, "decision_function"):
        evidence = np.reshape(estimator.decision_function(trials), (len(codes), -1))
        if evidence.shape[1] == 1:
            evidence = evidence * [-0.5, 0.5]
        probabilities = softmax(evidence, axis=1)
    if hasattr(estimator, "predict_proba"):
        probabilities = np.asarray(estimator.predict_proba(trials))
        # As in scikit-learn, since probabilities that round to 0 or 1 would tie.
        if len(classes) > 2 or not hasattr(estimator, "decision_function"):
            evidence = probabilities
    if evidence.shape != (len(codes), len(classes)) or np.isnan(evidence).any():
        raise ValueError(
            f"It must score each of the {len(classes)} classes with a number, but gave "
            f"shape {evidence.shape} with {np.isnan(evidence).sum()} NaN."
        )
    return HeldOut(
        fitted, classes[guesses], probabilities, *_scores(guesses, evidence, codes)
    )


def score_logits(
    estimator: Any,
    logits: np.ndarray,
    is_decoded: np.ndarray,
    codes: np.ndarray,
    classes: np.ndarray,
) -> HeldOut:
    """Score the ``logits``, (n_trials, n_classes), of the trials in ``is_decoded``."""
    guesses, probabilities = logits.argmax(axis=1), softmax(logits, axis=1)
    evidence = logits - logits[:, :1] if len(classes) == 2 else probabilities
    scores = np.nan, np.nan
    if is_decoded.any():
        scores = _scores(guesses[is_decoded], evidence[is_decoded], codes[is_decoded])
    n_omitted = int(np.sum(~is_decoded))
    return HeldOut(estimator, classes[guesses], probabilities, *scores, n_omitted)


def _scores(
    guesses: np.ndarray, evidence: np.ndarray, codes: np.ndarray
) -> tuple[float, float]:
    """Return the accuracy and the ROC-AUC."""
    columns = np.arange(evidence.shape[1])
    return float(np.mean(guesses == codes)), float(roc_auc(codes, evidence, columns))


@contextmanager
def naming_failure(name: str, method: Method) -> Iterator[None]:
    """Say which method failed."""
    try:
        yield
    except Exception as error:
        # Decoder's own errors are about the input, and say so best by themselves.
        if method.builtin == DECODER or isinstance(error, MemoryError | Warning):
            raise
        raise ValueError(
            f"The method {name!r} failed with {type(error).__name__}: {error}"
        ) from error


@contextmanager
def warn_once(seen: dict[str, Warning]) -> Iterator[None]:
    """Pass on only new warnings, since every fold repeats those about the data."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    for warning in (each.message for each in caught):
        if isinstance(warning, Warning) and str(warning) not in seen:
            seen[str(warning)] = warning
            pass_on(warning)
