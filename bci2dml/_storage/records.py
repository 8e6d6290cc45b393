"""Models and priors as plain trees, with the fields that docs/file-format.md lists."""

from collections.abc import Iterable
from dataclasses import asdict, fields, replace
from typing import Any, TypeVar

import numpy as np

from .._features.kind import Kind
from .._features.kinds import KINDS
from .._features.spectra import ClassSpectra
from .._filter_learner.model import BoostedFilters, MetricFilters
from .._fitting.model import Fitted
from .._fitting.readout import Readout
from .._learner.estimators import RTDBML
from .._signal.bandpass import BandpassWindow
from .._signal.electrodes import Electrodes
from .._signal.fingerprints import Fingerprints
from .._signal.labels import Classes
from .._signal.preprocessing import Preprocessing
from .format_3_filters import LogVarianceFilters

Tree = dict[str, Any]  # of dicts, lists, numbers, text and arrays
Estimator = TypeVar("Estimator")

# The fitted attributes that are saved, without their trailing underscore.
_WINDOW = (
    *("sfreq", "sos", "times", "ch_names", "positions", "picks"),
    *("input_shape", "input_start", "scales"),
)
_ANY_MATRIX = ("input_shape", "covariances", "whiteners", "mean", "scales", "level")
_MATRIX = {
    "power": (*_ANY_MATRIX, "band", "gain", "nearness", "floors", "lag_weight"),
    "signal": (*_ANY_MATRIX, "band", "n_bumps", "flattening", "nearness"),
    "waveform": (*_ANY_MATRIX, "offsets", "limits"),
    "covariance": (*_ANY_MATRIX, "nearness", "floors"),
}
_METRIC = (
    *("L", "R", "block_weights", "rank", "objective", "n_iter", "n_features_in"),
    *("scale", "triplets"),
)
_FILTER = (
    *("filters", "patterns", "kernels", "evals"),
    *("classes", "class_names", "drops", "n_features_in"),
)


def save_decoder(settings: Tree, model: Fitted) -> Tree:
    """Return a decoder's record, given settings whose ``prior`` is no Decoder."""
    prior = settings["prior"] and save_prior(settings["prior"])
    record = _save_steps(model) | {
        "rank": model.kind.rank,
        "readout": asdict(model.readout),
        "classes": asdict(model.classes),
        "spectra": _save_spectra(model.spectra),
        "n_trials": model.n_trials,
        "n_recordings": model.n_recordings,
        "n_unlabelled": model.n_unlabelled,
        "reading": model.reading,
        "control": model.control,
        "fingerprints": [asdict(each) for each in model.fingerprints],
    }
    return {"settings": settings | {"prior": prior}, "model": record}


def load_model(tree: Tree) -> Fitted:
    """Return the model in a decoder's record."""
    return replace(
        _load_steps(tree),
        kind=KINDS[tree["kind"]](tree["rank"]),
        readout=Readout(**tree["readout"]),
        classes=Classes(**tree["classes"]),
        spectra=_load_spectra(tree["spectra"]),
        n_trials=tree["n_trials"],
        n_recordings=tree["n_recordings"],
        n_unlabelled=tree["n_unlabelled"],
        reading=tree["reading"],
        control=tree["control"],
        fingerprints=_load_fingerprints(tree),
    )


def save_filter(step: Any) -> Tree:
    """Return the record of a fitted SpatioTemporalFilter or RTDBMLFilter."""
    tree, prior = _snapshot(step, _FILTER) | _save_steps(step._model), step._prior()
    if prior is not None:
        tree["settings"]["prior"] = save_prior(prior)
    return tree | {"log_variance": isinstance(step._model, LogVarianceFilters)}


def load_filter(estimator: type[Estimator], tree: Tree) -> tuple[Estimator, Fitted]:
    """Return the filters in a record, and the model that they came from."""
    classes = Classes(tree["classes"], tree["class_names"])
    model = replace(_load_steps(tree), classes=classes)
    if tree["log_variance"]:
        model = LogVarianceFilters(
            **vars(model), filters=tree["filters"], kernels=tree["kernels"]
        )
    return _restore(estimator, tree, _FILTER), model


def save_prior(prior: Any) -> Tree:
    """Return a prior's record."""
    names = [field.name for field in fields(prior) if not field.name.startswith("_")]
    model = prior._model
    pooled = model and {
        "settings": model.matrix.get_params(),
        "metric": _save_metric(model.kind, model.metric),
        "readout": asdict(model.readout),
    }
    prints = [asdict(each) for each in prior._fingerprints]
    return ({"fingerprints": prints} if prints else {}) | {
        "facts": {name: getattr(prior, name) for name in names},
        "classes": asdict(prior._classes),
        "pooled": pooled,
        "spectra": _save_spectra(prior._spectra),
        "optional": prior._optional,
    }


def prior_fields(tree: Tree) -> dict[str, Any]:
    """Return the fields of the Prior in a record."""
    kind, pooled = KINDS[tree["facts"]["matrix"]](), tree["pooled"]
    model = pooled and Fitted(
        kind=kind,
        matrix=kind.matrix_type(**pooled["settings"]),
        metric=_load_metric(kind, pooled["metric"]),
        readout=Readout(**pooled["readout"]),
    )
    return tree["facts"] | {
        "_classes": Classes(**tree["classes"]),
        "_model": model,
        "_spectra": _load_spectra(tree["spectra"]),
        "_optional": tree["optional"],
        "_fingerprints": _load_fingerprints(tree),
    }


def _load_fingerprints(tree: Tree) -> tuple[Fingerprints, ...]:
    return tuple(Fingerprints(**each) for each in tree.get("fingerprints", ()))


def _save_steps(model: Fitted) -> Tree:
    return {
        "kind": model.kind.name,
        "window": model.window and _snapshot(model.window, _WINDOW),
        "electrodes": model.electrodes and asdict(model.electrodes),
        "preprocessing": model.preprocessing and asdict(model.preprocessing),
        "matrix": _snapshot(model.matrix, _MATRIX[model.kind.name]),
        "metric": _save_metric(model.kind, model.metric),
    }


def _load_steps(tree: Tree) -> Fitted:
    kind = KINDS[tree["kind"]]()
    window = tree["window"] and {"scales": None} | tree["window"]
    return Fitted(
        kind=kind,
        window=window and _restore(BandpassWindow, window, _WINDOW),
        electrodes=tree["electrodes"] and Electrodes(**tree["electrodes"]),
        preprocessing=tree["preprocessing"] and Preprocessing(**tree["preprocessing"]),
        matrix=_restore(kind.matrix_type, tree["matrix"], _MATRIX[kind.name]),
        metric=_load_metric(kind, tree["metric"]),
    )


def _save_metric(kind: Kind, metric: Any) -> Tree:
    if not kind.is_linear:
        return {name.removesuffix("_"): value for name, value in asdict(metric).items()}
    tree = _snapshot(metric, _METRIC)
    return tree if metric.block_weights_ is None else tree | {"R": metric.R_.diagonal()}


def _load_metric(kind: Kind, tree: Tree) -> RTDBML | BoostedFilters:
    if not kind.is_linear:
        metric_type = MetricFilters if "U" in tree else BoostedFilters
        return metric_type(**{f"{name}_": value for name, value in tree.items()})
    R = np.diag(tree["R"]) if tree["R"].ndim == 1 else tree["R"]
    return _restore(RTDBML, tree | {"R": R}, _METRIC)


def _save_spectra(spectra: ClassSpectra | None) -> Tree | None:
    if spectra is None:
        return None
    tree = {field.name: getattr(spectra, field.name) for field in fields(spectra)}
    upper = np.triu_indices(spectra.values.shape[4])
    return tree | {"values": spectra.values[..., *upper]}


def _load_spectra(tree: Tree | None) -> ClassSpectra | None:
    if tree is None:
        return None
    packed = tree["values"]
    size = int(np.sqrt(2 * packed.shape[3]))
    rows, columns = np.triu_indices(size)
    values = np.empty((*packed.shape[:3], size, size), packed.dtype)
    values[..., rows, columns] = values[..., columns, rows] = packed
    return replace(ClassSpectra(**tree), values=values)


def _snapshot(estimator: Any, fitted: Iterable[str]) -> Tree:
    """Return an estimator's settings, and the fitted attributes that are named."""
    state = {name: getattr(estimator, f"{name}_") for name in fitted}
    return {"settings": estimator.get_params(deep=False), **state}


def _restore(kind: type[Estimator], tree: Tree, fitted: Iterable[str]) -> Estimator:
    estimator = kind(**tree["settings"])
    for name in fitted:
        setattr(estimator, f"{name}_", tree[name])
    return estimator
