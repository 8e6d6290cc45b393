"""The methods that are compared, ours and the user's: one table, by name."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, Literal, NamedTuple

import mne
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import Pipeline

from .._decoding.decoder import Decoder
from .._decoding.filter_base import FilterTransformer
from .._decoding.neighbors import AutoKNeighborsClassifier
from .._decoding.paper import CLASSIFIER_STEP, paper_pipeline
from .._decoding.transformer import SpatioTemporalFilter
from .._priors.motor import motor_prior
from .._priors.overlap import find_overlap, replace_priors
from .._priors.prior import Prior
from .._signal.bandpass import AUTO, PAPER_SPAN, USUAL_SPAN, BandpassWindow
from .._signal.labels import class_key
from .._signal.window_settings import window_settings, with_times
from ..baselines import make_baselines
from .augmented import AugmentedSVM
from .rivals import make_rival
from .transfer import PriorAlone, Unaligned

DECODER, NO_PRIOR, WITH_PRIOR = "Decoder", "Decoder, no prior", "Decoder+prior"
PRIOR_ALONE, RECENTRED = "Prior alone", "Re-centred TS+LR"
PAPER, FILTERS = "Paper's recipe", "SpatioTemporalFilter+LDA"
SIGNAL, WHITENED = "Decoder, filters", "Whitened recipe"
PAPER_AUGMENTED = "Augmented rTDBML"
UNALIGNED, AUGMENTED = "Decoder, not aligned", "ACM+TS+SVM"
BASELINES, BANKS = tuple(make_baselines()), ("FBCSP", "TS bank")
# Each rival that pyRiemann can align across recordings, and its name when it does.
ALIGNED = {name: f"Re-centred {name}" for name in ("CSP+LDA", "TS+LR", *BANKS)}
PEERS = ("CSP+LDA", "TS+LR")  # unless others are named
_TRIALS_TO_TRY = 10


class Method(NamedTuple):
    """An unfitted classifier, and the form in which it gets the trials."""

    estimator: Any
    takes: Literal["epochs", "windows", "decimated", "covariances"]
    builtin: str | None = None  # our name for it; None for the user's own


def _without_prior(decoder: Decoder) -> Decoder:
    return clone(decoder).set_params(prior=None, bipolar=None)


def _with_prior(decoder: Decoder) -> Decoder:
    return clone(decoder).set_params(prior=decoder.prior or motor_prior())


def suits_motor_prior(decoder: Decoder, epochs: mne.BaseEpochs) -> bool:
    """Tell whether a decoder of the two hands has no prior, and could have this one."""
    hands = {class_key(name) for name in epochs.event_id} == {"left_hand", "right_hand"}
    if (
        not hands
        or decoder.prior is not None
        or not decoder._recipe().kind.takes_spectra
    ):
        return False
    try:  # its channels and its band must be within the prior's reach
        with warnings.catch_warnings(action="ignore"):
            _with_prior(decoder).fit_unlabeled(epochs[:_TRIALS_TO_TRY])
    except ValueError:
        return False
    return True


def _prior_for_filters(decoder: Decoder) -> Prior | None:
    """Return a decoder's prior, unless it suits only the decoder's own kind."""
    prior = decoder._prior()
    return prior if prior and (prior._spectra or prior.matrix == "signal") else None


def _on_filters(decoder: Decoder) -> Decoder:
    if decoder._recipe().kind.name == "signal":
        return clone(decoder)
    return clone(decoder).set_params(
        matrix="signal", rank=Decoder().rank, prior=_prior_for_filters(decoder)
    )


def _filters(decoder: Decoder) -> Pipeline:
    filters = SpatioTemporalFilter(
        **window_settings(decoder),
        check_electrodes=decoder.check_electrodes,
        prior=_prior_for_filters(decoder),
        bipolar=decoder.bipolar,
    )
    lda = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
    return Pipeline([("filters", filters), ("lda", lda)])


def rivals_window(decoder: Decoder) -> BandpassWindow:
    """Return the unfitted window of the methods that weigh all moments alike.

    A whole trial would hold them back, so there "auto" is the stretch that their users
    choose.
    """
    recipe = decoder._recipe()
    window = recipe.window
    if not recipe.kind.measures_power:
        return window
    # A start of the user's own may lie past the usual end.
    stop = USUAL_SPAN[1] if window.tmin == AUTO else window.span[1]
    return window.set_params(span=(USUAL_SPAN[0], stop))


def _make_paper_pipeline(decoder: Decoder, **options: Any) -> Pipeline:
    """Return a reading of the paper's pipeline, with the baselines' rule for k."""
    window = rivals_window(decoder)
    if window.tmin == window.tmax == AUTO:
        window = with_times(window, PAPER_SPAN)
    pipeline = paper_pipeline(**window_settings(window), **options)
    return pipeline.set_params(**{CLASSIFIER_STEP: AutoKNeighborsClassifier()})


def _baseline(name: str, decoder: Decoder) -> Pipeline:
    return make_baselines(**window_settings(rivals_window(decoder)))[name]


def _rival(name: str, recentre: bool, decoder: Decoder) -> Any:
    return make_rival(name, rivals_window(decoder), recentre)


# What each name means in compare, study and benchmark: an unfitted classifier for
# Epochs, with the band, window, channels and prior of a given decoder.
METHODS: dict[str, Callable[[Decoder], Any]] = {
    DECODER: clone,
    PAPER: _make_paper_pipeline,
    **{name: partial(_baseline, name) for name in BASELINES},
    WITH_PRIOR: _with_prior,
    PRIOR_ALONE: lambda decoder: PriorAlone(_with_prior(decoder)),
    **{name: partial(_rival, name, False) for name in BANKS},
    **{aligned: partial(_rival, name, True) for name, aligned in ALIGNED.items()},
    AUGMENTED: lambda decoder: AugmentedSVM(rivals_window(decoder)),
    UNALIGNED: lambda decoder: Unaligned(clone(decoder)),
    NO_PRIOR: _without_prior,
    PAPER_AUGMENTED: partial(_make_paper_pipeline, matrix="augmented"),
    WHITENED: partial(_make_paper_pipeline, whiten=True),
    SIGNAL: _on_filters,
    FILTERS: _filters,
}


def name_key(name: str) -> str:
    """Return what a name's spellings share, whatever their case and punctuation."""
    return "".join(filter(str.isalnum, name.casefold()))


def find_method(name: str) -> str | None:
    """Return the name in the table that a user means, if there is one."""
    spellings = {name_key(known): known for known in METHODS}
    spellings |= {"acm": AUGMENTED, "augmented": PAPER_AUGMENTED}
    spellings |= {"paper": PAPER, "whitened": WHITENED, "spatiotemporalfilter": FILTERS}
    spellings |= {name_key(n.replace("centred", "centered")): n for n in METHODS}
    return spellings.get(name_key(name))


def choose_methods(decoder: Any = None, methods: Any = None) -> dict[str, Method]:
    """Check ``decoder`` and ``methods`` as ``compare`` takes them; Decoder is first."""
    named = _name_methods(PEERS if methods is None else methods)
    if decoder is None and isinstance(named.get(DECODER), Decoder):
        decoder = named.pop(DECODER)
    if decoder is None:
        decoder = Decoder()
    elif not isinstance(decoder, Decoder):
        named = {_title(decoder): decoder} | named
        step = next(epochs_steps(decoder), Decoder())
        decoder = Decoder(**window_settings(step))
    if not isinstance(first := named.pop(DECODER, DECODER), str) or first != DECODER:
        raise ValueError(
            f"The name {DECODER!r} is kept for the decoder that decoder= sets. Give "
            "that method another name."
        )

    chosen = {DECODER: Method(decoder, "epochs", DECODER)}
    for name, method in named.items():
        if isinstance(method, str):
            chosen[name] = _builtin(_spell(method), decoder)
        elif isinstance(method, type) or not all(
            hasattr(method, call) for call in ("fit", "predict")
        ):
            raise TypeError(
                f"The method {name!r} must be a classifier with fit and predict, or a "
                f"pipeline that ends in one; got {method!r}."
            )
        else:
            takes_epochs = next(epochs_steps(method), None) is not None
            chosen[name] = Method(method, "epochs" if takes_epochs else "windows")
    return chosen


def make_demo_methods() -> dict[str, Method]:
    """Return the paper's pipeline, its CSP and PCA baselines at 1-2 s, and Decoder."""
    methods, baselines = choose_methods(methods=[PAPER]), make_baselines()
    return {
        PAPER: methods[PAPER],
        **{
            name: Method(baselines[name], "epochs", name)
            for name in ("CSP+Euclidean", "PCA+Euclidean")
        },
        DECODER: methods[DECODER],
    }


def safe_for(methods: dict[str, Method], recordings: list[Any]) -> dict[str, Method]:
    """Return the methods with priors that lack the recordings to be scored."""
    estimators = [method.estimator for method in methods.values()]
    return with_priors(methods, find_overlap(estimators, recordings))


def with_priors(
    methods: Mapping[str, Method], safe: Mapping[Prior, Prior]
) -> dict[str, Method]:
    """Return the methods with some priors replaced."""
    return {
        name: method._replace(estimator=replace_priors(method.estimator, safe))
        for name, method in methods.items()
    }


def _builtin(name: str, decoder: Decoder) -> Method:
    estimator = METHODS[name](decoder)
    # Neither the band-pass nor a covariance learns, so methods and folds share them.
    if name in BASELINES:
        return Method(estimator[2:], "covariances", name)
    if name == PAPER_AUGMENTED:
        return Method(estimator[1:], "decimated", name)
    if name == WHITENED:
        return Method(estimator[1:], "windows", name)
    return Method(estimator, "epochs", name)


def _spell(name: str) -> str:
    if (found := find_method(name)) is None:
        raise ValueError(
            f"There is no method {name!r}. Choose from {'; '.join(METHODS)}. Or give "
            "your own as methods={name: pipeline}."
        )
    return found


def _name_methods(methods: Any) -> dict[str, Any]:
    if isinstance(methods, Mapping):
        return {str(name): method for name, method in methods.items()}
    if isinstance(methods, str) or hasattr(methods, "fit"):
        methods = [methods]
    named = {}
    for method in methods:
        name = _spell(method) if isinstance(method, str) else _title(method)
        if name in named and not isinstance(method, str):
            raise ValueError(
                f"Two methods are called {name!r}. Give a dict from a name to each."
            )
        named[name] = name if isinstance(method, str) else method
    return named


def _title(estimator: Any) -> str:
    """Name an estimator after its steps."""
    if not isinstance(estimator, Pipeline):
        return type(estimator).__name__
    title = "+".join(_title(step) for _, step in estimator.steps)
    return f"{title} (pipeline)" if title == DECODER else title


def epochs_steps(estimator: Any) -> Iterator[Any]:
    """Yield the steps in an estimator that cut their own windows from Epochs."""
    deep = hasattr(estimator, "get_params") and not isinstance(estimator, type)
    for step in (estimator, *(estimator.get_params().values() if deep else ())):
        if isinstance(step, BandpassWindow | FilterTransformer) or (
            isinstance(step, Decoder) and step.matrix != "covariance"
        ):
            yield step
