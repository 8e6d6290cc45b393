"""A methods paragraph, from what was really run."""

import platform
from collections.abc import Iterator, Mapping
from importlib.metadata import version

import numpy as np

from .._decoding.decoder import Decoder
from .._decoding.rtdbml import RTDBMLFilter
from .._evaluation.comparison import Comparison
from .._evaluation.effects import Effect
from .._evaluation.methods import (
    ALIGNED,
    AUGMENTED,
    DECODER,
    FILTERS,
    NO_PRIOR,
    PAPER,
    PAPER_AUGMENTED,
    PRIOR_ALONE,
    SIGNAL,
    UNALIGNED,
    WHITENED,
    WITH_PRIOR,
    Method,
    rivals_window,
)
from .._evaluation.reproduction import ALIKE, ComponentCheck
from .._evaluation.trust import Trust
from .._features.kind import Kind
from .._filter_learner.course import STEP, has_course
from .._fitting.model import Fitted
from .._inspection.time_frequency import HOPS
from .._signal.bandpass import AUTO, BandpassWindow
from .._signal.trials import is_simulated
from .._signal.window_settings import round_window_edges, widest_times

_LIBRARIES = {
    "bci2dml": "bci2dml",
    "MNE-Python": "mne",
    "scikit-learn": "scikit-learn",
    "pyRiemann": "pyriemann",
    "NumPy": "numpy",
    "SciPy": "scipy",
}
# Each work as the text cites it, and in full.
_REFERENCES = {
    "Wu et al., 2023": "Wu, D., Zhou, F., Wang, B., Lao, Q., Wong, C. M., Shui, C., "
    "Zhou, Y. and Wan, F. (2023). On the benefits of two dimensional metric learning. "
    "IEEE Transactions on Knowledge and Data Engineering.",
    "Haufe et al., 2014": "Haufe, S., Meinecke, F., Görgen, K., Dähne, S., Haynes, "
    "J.-D., Blankertz, B. and Bießmann, F. (2014). On the interpretation of weight "
    "vectors of linear models in multivariate neuroimaging. NeuroImage 87, 96–110.",
    "Maris and Oostenveld, 2007": "Maris, E. and Oostenveld, R. (2007). Nonparametric "
    "statistical testing of EEG- and MEG-data. Journal of Neuroscience Methods 164, "
    "177–190.",
    "Ramoser et al., 2000": "Ramoser, H., Müller-Gerking, J. and Pfurtscheller, G. "
    "(2000). Optimal spatial filtering of single trial EEG during imagined hand "
    "movement. IEEE Transactions on Rehabilitation Engineering 8, 441–446.",
    "Ang et al., 2012": "Ang, K. K., Chin, Z. Y., Wang, C., Guan, C. and Zhang, H. "
    "(2012). Filter bank common spatial pattern algorithm on BCI Competition IV "
    "datasets 2a and 2b. Frontiers in Neuroscience 6, 39.",
    "Carrara and Papadopoulo, 2023": "Carrara, I. and Papadopoulo, T. (2023). "
    "Classification of BCI-EEG based on augmented covariance matrix. arXiv:2302.04508.",
    "Barachant et al., 2012": "Barachant, A., Bonnet, S., Congedo, M. and Jutten, C. "
    "(2012). Multiclass brain–computer interface classification by Riemannian "
    "geometry. IEEE Transactions on Biomedical Engineering 59, 920–928.",
}
_RTDBML = "low-rank two-dimensional boosted metric learning (rTDBML; Wu et al., 2023)"
_CSP = "six common spatial patterns (Ramoser et al., 2000)"
_PCA = "the principal components of log-covariance matrices"
_PEERS = {
    DECODER: "the same decoder",
    NO_PRIOR: "the same decoder without a prior",
    SIGNAL: "the same decoder on filters in space, frequency and time",
    WITH_PRIOR: "the same decoder with a prior",
    PRIOR_ALONE: "the prior alone, aligned without labels",
    UNALIGNED: "the same decoder without alignment",
    "FBCSP": "filter-bank CSP (Ang et al., 2012), with the eight most informative "
    "features and shrinkage linear discriminant analysis",
    "TS bank": "the tangent spaces of five bands with shrinkage linear discriminant "
    "analysis",
    AUGMENTED: "augmented covariances (Carrara and Papadopoulo, 2023) in the tangent "
    "space with a support vector machine, tuned in three inner folds",
    PAPER: f"spatial and temporal filters from {_RTDBML}, with k-nearest neighbours",
    PAPER_AUGMENTED: "rTDBML on [X, XXᵀ], with k-nearest neighbours",
    WHITENED: "rTDBML on whitened log-covariances, with k-nearest neighbours",
    FILTERS: "the same filters in space, frequency and time, with shrinkage linear "
    "discriminant analysis of their log power",
    "CSP+LDA": f"{_CSP} with linear discriminant analysis",
    "TS+LR": "the Riemannian tangent space (Barachant et al., 2012) with logistic "
    "regression",
} | {
    f"{name}+{metric}": f"{features} with k-nearest neighbours under the {metric} "
    "distance"
    for name, features in (("PCA", _PCA), ("CSP", _CSP))
    for metric in ("Euclidean", "BoostMetric", "LMNN")
}

_PEERS |= {
    aligned: f"{_PEERS[name]}, on re-centred covariances"
    for name, aligned in ALIGNED.items()
}


def write_methods(comparison: Comparison, trust: Trust) -> str:
    """Describe the data, the decoder, its validation and the software, as text."""
    decoder, window = comparison.decoder, comparison.decoder.window_
    assert window is not None and window.sfreq_ is not None
    classes = ", ".join(
        f"{np.sum(comparison.labels == label)} {name}"
        for label, name in comparison.class_names.items()
    )
    trials = "simulated trials" if is_simulated(comparison.epochs.info) else "trials"
    sentences = [
        f"We decoded {len(comparison.labels)} {trials} ({classes}) of "
        f"{len(window.picks_)} channels sampled at {window.sfreq_:g} Hz.",
        *_describe_input(comparison),
        describe_decoder(decoder),
        *_validation(comparison, trust),
        describe_peers(comparison.methods, comparison.times),
        _patterns(decoder._model.kind),
        describe_software(),
    ]
    return " ".join(filter(None, sentences))


def _describe_input(comparison: Comparison) -> Iterator[str]:
    """Describe the excluded trials, and any filter that preceded the decoder's."""
    if count := comparison.n_excluded:
        yield f"{count} further trial(s) were excluded as constant, loud or too short."
    info = comparison.epochs.info
    if info["highpass"] > 0 or info["lowpass"] < 0.49 * info["sfreq"]:
        yield "The input had been filtered at {highpass:g}–{lowpass:g} Hz.".format(
            **info
        )


def describe_decoder(decoder: Decoder) -> str:
    """Say how a decoder that was fitted with labels filters, cuts and learns."""
    return " ".join([describe_window(decoder.window_), *_learning(decoder)])


def describe_rtdbml(name: str, step: RTDBMLFilter) -> str:
    """Describe the fitted transformer ``step`` of the method called ``name``."""
    _, n_bands = step.V_.shape
    return (
        f"{name}: {describe_window(step.window_)} One spatial metric U and one "
        f"temporal metric V were learned for each class by {_RTDBML}, with "
        f"rank={step.rank!r}, on triplets of the zero matrix, a trial of the class and "
        f"any other trial. V was diagonal over {n_bands} Gaussian bands. The features "
        f"were the log powers along {len(step.filters_)} leading eigenvectors of U "
        "after V, each multiplied by its eigenvalue."
    )


def describe_window(window: BandpassWindow | None) -> str:
    """Describe the filter and the times of a fitted ``window``."""
    assert window is not None and window.sfreq_ is not None
    start, stop = round_window_edges(window.times_, window.sfreq_)
    return (
        f"Trials were {_filtering(window)}cropped to {start:g} to {stop:g} s from the "
        "cue."
    )


def describe_components(check: ComponentCheck) -> str:
    """Say how one person's components were tested and drawn."""
    sentences = [
        "Each component was learned again in every fold, known there by its class and "
        "its rank within that class, and applied to the held-out trials. It counted as "
        "reproduced if it separated them (Cohen's d) better than the best component "
        f"did in 95% of {len(check.null_effects)} permutations, and if the folds' "
        f"patterns had a median correlation of at least {ALIKE} with its own."
    ]
    if check.details:
        sentences += [
            describe_maps(check.details[0]),
            "The classes' difference was tested by the mass of clusters with a "
            "two-sided p ≤ 0.05 (Maris and Oostenveld, 2007), against the heaviest "
            "cluster of any component in each permutation, for which the filters were "
            "learned again.",
        ]
    return " ".join(sentences)


def describe_maps(effect: Effect) -> str:
    """Say how the held-out trials became the values of a map."""
    if effect.frequencies is None:
        return "The components' waveforms were scaled to a typical trial's spread."
    step = float(np.diff(effect.times[:2]).sum())
    return (
        f"The components' power came from Hann frames of {HOPS * step:.3g} s in steps "
        f"of {step:.3g} s, each averaged with its two neighbours, and was taken in dB "
        f"against {effect.reference}. Frames in which the whole cap was louder than in "
        "90% of a fold's trials were first scaled down to that level."
    )


def describe_peers(
    methods: Mapping[str, Method],
    windows: Mapping[str, tuple[float, float]] | None = None,
) -> str:
    """Describe the baselines; ``windows`` holds the times that each method read."""
    peers = {name: method for name, method in methods.items() if name != DECODER}
    ours = [_PEERS[method.builtin] for method in peers.values() if method.builtin]
    sentences = []
    if ours:
        times = _peers_times(methods) if windows is None else _list_times(windows)
        shared = "folds and band" if times else "folds, band and window"
        sentences += [f"The same {shared} served {'; '.join(ours)}.", *times]
    for name, method in peers.items():
        if method.builtin is None:
            given = (
                "the unfiltered trials"
                if method.takes == "epochs"
                else "the peers' filtered windows"
            )
            steps = " ".join(repr(method.estimator).split())
            sentences.append(f"On the same folds, {name} got {given}: {steps}.")
    return " ".join(sentences)


def _list_times(windows: Mapping[str, tuple[float, float]]) -> list[str]:
    """Name the methods that read each window other than the decoder's."""
    return [
        "{} read {:g} to {:g} s.".format(
            ", ".join(name for name in windows if windows[name] == times), *times
        )
        for times in dict.fromkeys(windows.values())
        if times != windows[DECODER]
    ]


def _peers_times(methods: Mapping[str, Method]) -> list[str]:
    """Say which times the peers read, unless the user gave all the same."""
    window = rivals_window(methods[DECODER].estimator)
    if AUTO not in (window.tmin, window.tmax) or None in (
        times := widest_times(window)
    ):
        return []
    text = "Methods that weigh all moments alike read {:g} to {:g} s".format(*times)
    has_rtdbml = {PAPER, PAPER_AUGMENTED, WHITENED} & {
        m.builtin for m in methods.values()
    }
    if has_rtdbml and window.tmin == window.tmax and times[1] > 1:
        text += ", and rTDBML read 1 to 2 s"
    return [f"{text}, as far as the trials went."]


def software_versions() -> dict[str, str]:
    """Return the version of each library that the numbers depend on, and Python's."""
    versions = {name: version(key) for name, key in _LIBRARIES.items()}
    return versions | {"Python": platform.python_version()}


def describe_software() -> str:
    """Give the versions as a sentence."""
    *first, last = (" ".join(pair) for pair in software_versions().items())
    return f"The software was {', '.join(first)} and {last}."


def list_references(text: str) -> list[str]:
    """Return in full the works that a methods paragraph cites, sorted by author."""
    return sorted(full for short, full in _REFERENCES.items() if short in text)


def _validation(comparison: Comparison, trust: Trust) -> Iterator[str]:
    layout, n_folds = comparison.layout, len(comparison.folds)
    folds, within = f"leaving out each of {n_folds} runs in turn", "run"
    if comparison.runs is None:
        folds, within = f"{n_folds} contiguous folds", "fold"
    if layout.by_time:
        within += " and stretch of time"
    shuffled = "labels of whole blocks of one class" if layout.blocked else "labels"
    guessing = (
        "guessing by when each trial was recorded" if layout.is_tied else "guessing"
    )
    mean = comparison.mean_scores.loc[DECODER]
    yield (
        f"Performance was estimated by {folds}, with every step fitted on the "
        f"training trials alone: the mean accuracy was {mean.accuracy:.3f} and the "
        f"mean ROC-AUC {mean.roc_auc:.3f} (p = {trust.p_value:.2g}, from "
        f"{len(trust.null_scores)} permutations of the {shuffled} within each "
        f"{within})."
    )
    yield (
        f"The chance level of the accuracy was {comparison.chance_level:.3f} (p = 0.05)"
        f", from the distribution of the folds' mean under {guessing}, widened for the "
        "dependence between folds."
    )


def _filtering(window: BandpassWindow) -> str:
    low, high = window.l_freq, window.h_freq
    if low is None and high is None:
        return ""
    if low is None or high is None:
        band = f"{'low' if low is None else 'high'}-pass filtered at {low or high:g}"
    else:
        band = f"band-pass filtered at {low:g}–{high:g}"
    direction = "forward only" if window.causal else "forward and backward"
    return f"{band} Hz (Butterworth, order {window.order}, {direction}) and "


def _learning(decoder: Decoder) -> Iterator[str]:
    model, recipe = decoder._model, decoder._recipe()
    if recipe.check_electrodes:
        yield "Bad channels were detected in each trial and interpolated by regression."
    else:
        yield "The search for failing electrodes was switched off."
    if model.electrodes is not None and model.electrodes.reference_free:
        yield "The channel mean was discarded, which removes the reference."
    yield f"Each trial was represented by {_features(model)}."
    yield _metric(model)
    if recipe.train_window is not None:
        yield "Training used windows that slid from {:g} to {:g} s.".format(
            *recipe.train_window
        )
    if model.n_recordings > 1:
        yield f"Each of {model.n_recordings} recordings was aligned by its own trials."
    readout = "Ridge regression in the learned space"
    if not model.kind.is_linear:
        readout = "The log powers, each weighted by its difference between the classes,"
    yield (
        f"{readout} gave scores. Their probabilities were calibrated by inner "
        "cross-validation, and shrunk to allow for drift between sessions."
    )
    if (prior := recipe.prior) is not None and not model.kind.is_linear:
        yield (
            "The penalty drew the solution toward the class differences of a prior "
            f"from {prior.n_trials} trials of {prior.n_recordings} other recording(s)."
        )
    elif prior is not None:
        yield (
            "The class means were shrunk toward those of a prior from "
            f"{prior.n_trials} trials of {prior.n_recordings} other recording(s), in a "
            "hierarchical model whose gain for each band and whose weight for the "
            "person's own trials were estimated from the training labels."
        )
    if recipe.class_weight is not None:
        yield f"Class weights ({recipe.class_weight}) shifted the probabilities."


def _features(model: Fitted) -> str:
    match model.kind.name:
        case "power":
            return (
                "the matrix logarithms of its whitened cross-spectra in tiles: the "
                f"whole window and band, {model.matrix.n_bands} sub-bands and "
                f"{model.matrix.n_windows} sub-windows"
            )
        case "signal":
            return (
                f"its log power through {len(model.metric.L_)} components, each a "
                "spatial filter, a zero-phase FIR kernel and a weight over steps of "
                f"{STEP:g} s, relative to the trial's overall level"
            )
        case "waveform":
            return "its spatially whitened waveform"
    return "the logarithm of its whitened covariance"


def _metric(model: Fitted) -> str:
    metric = model.metric
    if not model.kind.rank:
        return "No metric was learned: U and V were the identity."
    match model.kind.name:
        case "power":
            return (
                f"A spatial metric U, with up to {metric.rank_[0]} components, and a "
                "weight for each tile were taken from the scatter of the class means, "
                f"less the part expected from noise. This is the limit of {_RTDBML} in "
                "which all triplets weigh the same, so nothing was boosted."
            )
        case "signal":
            return (
                "To learn them, a triplet loss (Wu et al., 2023) that asks for less "
                "power in each class's trials than in the others was minimised with a "
                "quadratic penalty by Newton's method, on each trial's whitened "
                f"covariances in {model.matrix.n_bumps_} Gaussian bands. The filters "
                "and kernels were the leading rank-one parts of that solution. This "
                "shares its loss with rTDBML, and not its steps or its low-rank "
                "metric. " + _course(model)
            )
    return (
        "A spatial metric U and a temporal metric V were learned by one round of "
        f"{_RTDBML} from triplets against the class means, with up to "
        f"{metric.rank_[0]} spatial components."
    )


def _course(model: Fitted) -> str:
    if not np.ptp(model.metric.course_):
        return "All moments of the window had the same weight."
    if not has_course(model.metric.course_.shape[1]):
        return "The weights over time followed a fixed course."
    return (
        "The weights over time started from a fixed course, or from one second in "
        "which the classes differed clearly more, and were then fitted to the training "
        "labels."
    )


def _patterns(kind: Kind) -> str:
    if not kind.rank:
        return ""
    source = (
        "U's components after a varimax rotation" if kind.is_linear else "the filters"
    )
    return (
        "Spatial patterns are the forward models (Haufe et al., 2014) of "
        f"{source}, from a fit to all trials."
    )
