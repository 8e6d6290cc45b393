"""The one path from windows to a fitted model: mend, align, start, learn, centre.

Every estimator, prior, fold, permutation and control is fitted here, so all of them
are the same method.
"""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from .._features.kind import Kind, Samples
from .._features.spectra import ClassSpectra, class_spectra, spectrum_grid
from .._signal.electrodes import Electrodes
from .._signal.labels import Labels, require_mixed
from .._signal.preprocessing import Preprocessing
from .._signal.quality import variance
from .._signal.reference import is_reference_free
from .._signal.trials import as_epochs_list, read_trials
from .._signal.window_settings import finite_band
from .._warnings import SwapWarning, warn
from .alignment import MIN_UNLABELED, align_windows, like
from .learning import learn_metric, learn_model
from .mending import find_failing, mend_new_day, mend_windows
from .model import Fitted, enough_samples
from .probabilities import log_frequencies, weigh_classes
from .swap import describe_swap
from .windows import Windows

_MOST_ALIGNMENTS_KEPT = 2
_MAX_PROFILED_TRIALS = 20


@dataclass(frozen=True, eq=False)
class Settings:
    """How to learn from windows that have been cut."""

    kind: Kind
    _: KW_ONLY
    class_weight: Any = None
    check_electrodes: bool = True
    reads_out: bool = True  # False for filters that feed the user's own classifier

    def __post_init__(self) -> None:
        if not isinstance(self.check_electrodes, bool | np.bool_):
            raise ValueError(
                "check_electrodes must be True or False, got "
                f"{self.check_electrodes!r}."
            )


@dataclass(frozen=True, eq=False)
class Aligned:
    """Mended windows, with all that is made from them without labels."""

    windows: Windows
    samples: Samples
    check_electrodes: bool

    @cached_property
    def electrodes(self) -> Electrodes | None:
        """How these channels go together; None for covariances."""
        windows = self.windows
        if windows.window is None:
            return None
        some = windows.data[..., :: enough_samples(windows.window, windows.matrix)]
        reference_free = windows.matrix.any_gain and is_reference_free(some.shape[1])
        return Electrodes.learn(
            some, windows.raw, self.check_electrodes, reference_free
        )

    @cached_property
    def preprocessing(self) -> Preprocessing | None:
        """What new trials must share with these; None for covariances."""
        windows = self.windows
        if windows.window is None:
            return None
        some = windows.data[:: math.ceil(len(windows.data) / _MAX_PROFILED_TRIALS)]
        return Preprocessing.measure(some, windows.window, windows.info).summarize()

    def centre(self, model: Fitted) -> Fitted:
        """Give a model this alignment, with scores that average 0 on these windows."""
        samples = self.samples
        model = replace(
            model,
            window=self.windows.window,
            electrodes=self.electrodes,
            preprocessing=self.preprocessing,
            matrix=samples.matrix,
        )
        if model.kind.is_linear or not model.has_readout:  # centred by the matrices
            return model
        # Several groups' matrices are each in their own alignment, not in this one.
        matrices = None if samples.groups.any() else samples.decoded
        bias = model.readout.bias + model.scores(self.windows.data, matrices).mean(0)
        return replace(model, readout=replace(model.readout, bias=bias))


class Training:
    """Labelled windows, to be fitted once or under many labellings."""

    def __init__(self, settings: Settings, windows: Windows, labels: Labels) -> None:
        self.settings, self.windows, self.labels = settings, windows, labels
        self._failing = _failing_finder(settings, windows)
        self._alignments: dict[bytes, Aligned] = {}

    def fit(self) -> Fitted:
        """Learn from the true labels, with the spectra that a prior would need."""
        _require_mixed_groups(self.labels)
        model = self.refit(self.labels.codes)
        if message := self.find_swap():
            warn(message, SwapWarning)
        if not model.has_readout:
            return model
        spectra = measure_spectra(model.kind, self.align().windows, self.labels)
        return replace(model, spectra=spectra)

    def refit(self, codes: np.ndarray, *, calibrated: bool = True) -> Fitted:
        """Learn from any labelling of the same trials."""
        settings, aligned, classes = (
            self.settings,
            self.align(codes),
            self.labels.classes,
        )
        start = self.start(aligned)
        if not settings.reads_out:
            return aligned.centre(
                learn_metric(settings.kind, aligned.samples, codes, classes, start)
            )
        model = learn_model(
            settings.kind, aligned.samples, codes, classes, start, calibrated=calibrated
        )
        usual = log_frequencies(np.bincount(codes))
        return aligned.centre(weigh_classes(model, settings.class_weight, usual))

    def align(self, codes: np.ndarray | None = None) -> Aligned:
        """Mend and align the windows, once for all labellings that mend them alike."""
        settings, labels, kept = self.settings, self.labels, self._alignments
        failing = self._failing(labels.codes if codes is None else codes)
        if (key := failing.tobytes()) not in kept:
            if len(kept) == _MOST_ALIGNMENTS_KEPT:
                kept.popitem()
            windows = mend_windows(self.windows, failing)
            samples = align_windows(settings.kind, windows, labels.groups)
            samples = replace(samples, weights=labels.weights)
            kept[key] = Aligned(windows, samples, settings.check_electrodes)
        return kept[key]

    def start(self, aligned: Aligned) -> Fitted | None:
        """Return the prior as a model of the aligned windows, if there is a prior."""
        windows, samples = aligned.windows, aligned.samples
        if windows.route is not None and "start" not in samples.cache:
            samples.cache["start"] = windows.route.start(
                self.settings.kind, windows, samples, self.labels.classes
            )
        return samples.cache.get("start")

    def find_swap(self) -> str:
        """Return a warning if the true labels contradict the prior; else no text."""
        aligned = self.align()
        if (start := self.start(aligned)) is None:
            return ""
        return describe_swap(
            start.sample_scores(aligned.samples), self.labels.codes, start
        )


def align_unlabelled(settings: Settings, windows: Windows) -> Aligned:
    """Mend and align windows that have no labels."""
    failing = _failing_finder(settings, windows)(np.zeros(len(windows.data), int))
    mended = mend_windows(windows, failing)
    return _align(settings.kind, mended, settings.check_electrodes)


def adapt(model: Fitted, X: Any) -> Fitted:
    """Return a model aligned to other trials, whose labels it never learns from."""
    info = None
    if as_epochs_list(X):
        require_mixed(model.classes, (X := read_trials(X)).events)
        info = X.arrays[0].info
    electrodes = model.electrodes
    if model.window is None or electrodes is None:
        data, raw = model.windows(X), None
    else:
        data, raw = mend_new_day(model.window, electrodes, X, model.kind.measures_power)
    if data.shape[1:] != tuple(model.matrix.input_shape_):
        raise ValueError(
            f"The trials have shape {data.shape[1:]}, but those in training had "
            f"{tuple(model.matrix.input_shape_)}. Give the same channels."
        )
    indices = np.arange(len(data))
    windows = Windows(model.window, like(model.matrix), data, indices, raw, info=info)
    checks = electrodes is None or electrodes.finds_failing
    if model.n_unlabelled:
        model = replace(model, n_unlabelled=len(data))
    return _align(model.kind, windows, checks).centre(model)


def _failing_finder(
    settings: Settings, windows: Windows
) -> Callable[[np.ndarray], np.ndarray]:
    """Return the function from a labelling to the channels that need mending."""
    kind = settings.kind
    # A waveform's matrix damps its own loud channels.
    if settings.check_electrodes and kind.takes_signal and kind.measures_power:
        return partial(find_failing, variance(windows.data))
    return lambda codes: np.zeros(windows.data.shape[:2], bool)


def _align(kind: Kind, windows: Windows, check_electrodes: bool) -> Aligned:
    if len(windows.data) < MIN_UNLABELED:
        raise ValueError(
            f"Alignment needs at least {MIN_UNLABELED} usable trials, and got "
            f"{len(windows.data)}."
        )
    return Aligned(windows, align_windows(kind, windows), check_electrodes)


def measure_spectra(
    kind: Kind, windows: Windows, labels: Labels, grid: np.ndarray | None = None
) -> ClassSpectra | None:
    """Return the class means of each group that has all classes."""
    window, n_classes = windows.window, len(labels.classes.names)
    if not kind.takes_spectra or window is None or window.sfreq_ is None:
        return None
    if grid is None:
        low, high = finite_band(window)
        grid = spectrum_grid(low, min(high, window.sfreq_ / 2))
    masks = (labels.groups == group for group in np.unique(labels.groups))
    values = [
        class_spectra(
            windows.data, np.where(mask, labels.codes, -1), grid / window.sfreq_
        )
        for mask in masks
        if len(np.unique(labels.codes[mask])) == n_classes
    ]
    return ClassSpectra(grid, np.array(values), window.positions_) if values else None


def _require_mixed_groups(labels: Labels) -> None:
    groups = np.unique(labels.groups)
    if count := sum(not np.ptp(labels.codes[labels.groups == g]) for g in groups):
        raise ValueError(
            f"{count} of the {len(groups)} groups hold only one class, which aligning "
            "a group by itself would remove. Give groups that each hold all classes."
        )
