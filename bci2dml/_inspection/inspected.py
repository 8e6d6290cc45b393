"""One view of everything that can be plotted: a Decoder, filters or a pipeline."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import mne
import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._features.kinds import kind_of
from .._features.matrix import batches
from .._fitting.model import Fitted
from .._learner.estimators import TDBML
from .._meaning.spatial import Spatial, spatial_components
from .._priors.recipe import Recipe
from .._signal.bandpass import BandpassWindow
from .._signal.channels import require_channels
from .._signal.labels import name_labels, read_y
from .._signal.positions import locate_channels, make_info
from .._signal.trials import read_trials


@dataclass(frozen=True, eq=False)
class Inspected:
    """A fitted model, with the pipeline and the estimator in which it was found."""

    earlier: list[Any]  # the user's own steps, before ours
    model: Fitted
    estimator: Any = None  # a Decoder or a FilterTransformer, if it came from one

    @property
    def transformer(self) -> Any:
        """The estimator, if it is filters with no read-out; otherwise None."""
        return None if self.model.has_readout else self.estimator

    @property
    def recipe(self) -> Recipe:
        """The settings with which to learn the same from other trials."""
        if self.estimator is None:
            raise TypeError(
                "Only a Decoder, an RTDBMLFilter or a SpatioTemporalFilter, alone or "
                "in a pipeline, can be refitted on folds and permutations. For a "
                "pipeline with RTDBML, use plot_patterns and plot_temporal."
            )
        return self.estimator._recipe()

    @cached_property
    def learned(self) -> Spatial:
        """U's components."""
        learned = spatial_components(self.model.matrix, self.model.metric)
        if (step := self.transformer) is None:
            return learned
        return learned._replace(filters=step.filters_, patterns=step.patterns_)

    def prepare(self, epochs: Any) -> Any:
        """Pass trials through the user's own steps."""
        for step in self.earlier:
            epochs = step.transform(epochs)
        return epochs

    def windows(self, epochs: Any) -> np.ndarray:
        """Return what the trial matrices are made from."""
        epochs = self.prepare(epochs)
        if self.model.window is None:
            return np.array(epochs, ndmin=3, copy=None)
        return self.model.window.transform(epochs)

    def matrices(self, windows: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the trial matrices in batches."""
        size = self.model.metric.L_.shape[1] * self.model.metric.R_.shape[1]
        for batch in batches(len(windows), size):
            yield self.model.matrix.transform(windows[batch])

    def project(self, windows: np.ndarray) -> Iterator[np.ndarray]:
        """Yield L X Rᵀ in batches, with its rows as in :meth:`by_component`."""
        for matrices in self.matrices(windows):
            yield self.by_component(self.model.metric._project(matrices))

    def signatures(self, matrices: np.ndarray) -> np.ndarray:
        """Return the rows of L X Rᵀ that belong to the learned components."""
        count, metric = len(self.learned.shares), self.model.metric
        if not self.model.kind.is_linear:
            return metric._project(matrices)[..., None]
        # Leaving out the other rows first saves most of the work.
        rows = (self.learned.rotation @ metric.L_[:count]).astype(matrices.dtype)
        rows = rows @ matrices
        if getattr(metric, "block_weights_", None) is None:
            return rows @ metric.R_.T
        return rows * metric.R_.diagonal()

    def by_component(self, features: np.ndarray) -> np.ndarray:
        """Unfold features to (n, n_rows, n_columns), a row for each component first.

        The rows are only turned, so distances and inner products stay as they are.
        """
        rows = features.reshape(len(features), len(self.model.metric.L_), -1).copy()
        # A log power keeps its sign when its filter flips.
        if self.model.kind.is_linear:
            rotation = self.learned.rotation
            rows[:, : len(rotation)] = rotation @ rows[:, : len(rotation)]
        return rows

    def classes(self, epochs: Any, y: Any) -> tuple[np.ndarray, list[str]]:
        """Return each trial's class, counted from 0, and the classes' names.

        The model's own classes come first, so that each keeps its colour in every
        figure, even if these trials lack one.
        """
        trials = read_trials(epochs)
        own, codes = name_labels(read_y(y, trials.kept), trials.events)
        if self.estimator is None:
            return codes, list(own.names)
        known = self.model.classes
        labels, names, places = known.labels.tolist(), known.display_names, []
        for label, name in zip(own.labels.tolist(), own.names, strict=True):
            place = known.find(name)
            if place < 0 and label in labels:
                place = labels.index(label)
                names[place] = name if y is None else names[place]
            if place < 0 or place in places:
                place = len(names)
                names.append(name)
            places.append(place)
        return np.array(places)[codes], names

    def channels(self, info: mne.Info | None) -> mne.Info | None:
        """Return the model's channels, placed as in ``info`` if that is given."""
        window, n_channels = self.model.window, self.model.metric.L_.shape[1]
        if info is None:
            return None if window is None else window.info_
        if not isinstance(info, mne.Info):
            raise TypeError(f"info must be an mne.Info, got {type(info).__name__}.")
        if window is not None and window.ch_names_ is not None:
            picks = require_channels(window.ch_names_, info)
        elif window is not None and info["nchan"] == window.input_shape_[0]:
            picks = window.picks_
        elif info["nchan"] == n_channels:
            picks = np.arange(n_channels)
        else:
            raise ValueError(
                f"info has {info['nchan']} channels, but the model uses {n_channels}. "
                "Give the channels of the training array, in its order."
            )
        return make_info(*locate_channels(info, picks), info["sfreq"])


def read_model(model: Any) -> Inspected:
    """Find the steps of a Decoder, of filters, of a pipeline or of a search."""
    steps = _flatten(getattr(model, "best_estimator_", model))
    for index, step in enumerate(steps):
        earlier = steps[:index]
        if hasattr(step, "_recipe"):
            return Inspected(earlier, step._model, step)
        if isinstance(step, TDBML) and earlier and (kind := kind_of(earlier[-1])):
            check_is_fitted(step)
            matrix = earlier.pop()
            has_window = earlier and isinstance(earlier[-1], BandpassWindow)
            window = earlier.pop() if has_window else None
            found = Fitted(kind=kind, window=window, matrix=matrix, metric=step)
            return Inspected(earlier, found)
    raise TypeError(
        "Expected a Decoder, an RTDBMLFilter, a SpatioTemporalFilter, or a pipeline in "
        "which RTDBML follows a trial matrix, such as make_pipeline(BandpassWindow(), "
        "BandLogCovariance(), RTDBML(), ...); "
        f"got {', '.join(type(step).__name__ for step in steps)}."
    )


def _flatten(model: Any) -> list[Any]:
    if isinstance(model, Pipeline):
        steps = [step for _, step in model.steps if step not in (None, "passthrough")]
        return [inner for step in steps for inner in _flatten(step)]
    return [model]
