"""The base class of the transformers that return the log power of learned filters."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted

from .._features.filters import Signal
from .._fitting.model import NO_READOUT, Fitted
from .._fitting.windows import Windows
from .._learner.base import check_positive
from .._meaning.spatial import spatial_components
from .._meaning.temporal import fir_kernels
from .._priors.overlap import fit_apart, recordings_in
from .._priors.recipe import Recipe
from .._signal.labels import Classes, require_same_numbering
from .._signal.trials import Trials, as_epochs_list, read_labelled, read_trials
from .._storage import hdf5
from .._storage.records import save_filter
from .base import ModelEstimator
from .signals import apply_filters


class FilterTransformer(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, ModelEstimator
):
    """Band-pass, window, features and saving; a subclass supplies the learner."""

    resolution: float | None
    temperature: float
    check_electrodes: bool
    prior: Any = None
    bipolar: Mapping[str, Sequence[str]] | None = None
    train_window: Any = None
    _coded: Classes | None = None

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the filters.

        Parameters
        ----------
        X : mne.Epochs, list of Epochs or ndarray (n_trials, n_channels, n_times)
            Unfiltered trials, in any units. Constant and absurdly loud ones are left
            out with a warning.
        y : array-like of shape (n_trials,) or None
            The labels. None takes the Epochs' events. They are matched to a prior's
            classes by name.
        sample_weight : array-like of shape (n_trials,) or None
            How much each trial counts within its class. Classes count equally.

        Returns
        -------
        self
            The fitted transformer.
        """
        self._learn(X, y, sample_weight)
        return self

    def fit_transform(
        self, X: Any, y: Any = None, sample_weight: Any = None
    ) -> np.ndarray:
        """Learn the filters, and return what :meth:`transform` gives for the trials."""
        trials, windows = self._learn(X, y, sample_weight)
        if len(windows.data) < len(trials):  # the dropped trials need features too
            return self.transform(trials)
        model = self._model
        return model.features(model.screen(windows.data, raw=windows.raw)[0])

    def transform(self, X: Any) -> np.ndarray:
        """Return each component's log power, of shape (n_trials, n_components).

        It is the mean, by :meth:`time_response`, of the logarithm in steps of 0.125 s,
        relative to the trial's broadband power. :class:`RTDBMLFilter` multiplies it by
        ``evals_``. Missing and bad channels are interpolated, with a warning. A trial
        with no usable signal gets 0, which is about the training trials' mean.
        """
        model = self._model
        if (coded := self._coded) and as_epochs_list(X):
            require_same_numbering(coded, (X := read_trials(X)).events, order_only=True)
        return model.transform(X)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Scale each pattern by its feature, as :func:`mne.decoding.get_coef` needs.

        Parameters
        ----------
        X : array-like of shape (n, n_components)
            Features, or a linear model's weights on them.

        Returns
        -------
        ndarray of shape (n, n_channels, n_components)
            As for :class:`mne.decoding.CSP`.
        """
        check_is_fitted(self)
        X = check_array(X)
        if X.shape[1] != len(self.patterns_):
            raise ValueError(
                f"X must have a column for each of the {len(self.patterns_)} "
                f"components, got {X.shape[1]}."
            )
        return X[:, np.newaxis] * self.patterns_.T

    def apply(self, inst: Any) -> Any:
        """Return the components' signals: band-passed and filtered, but not cropped.

        Parameters
        ----------
        inst : mne.io.Raw or mne.Epochs
            Unfiltered, at training's sampling rate. It does not change. Channels that
            are missing or marked bad are rebuilt from the others, with a warning.

        Returns
        -------
        mne.io.RawArray or mne.EpochsArray
            A misc channel for each component, with the input's times and events.
        """
        model, names = self._model, list(self.get_feature_names_out())
        return apply_filters(model, self.filters_, self.kernels_, names, inst)

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write the fitted filters to an HDF5 file, for :func:`read_filter`.

        Parameters
        ----------
        path : path-like
            The file; ``.h5`` is the usual ending.
        overwrite : bool
            Whether to replace a file that exists.
        """
        check_is_fitted(self)
        hdf5.write("filter", save_filter(self), path, overwrite)

    @property
    def electrodes_(self) -> Any:
        """How the channels go together, by which failing ones are found and rebuilt."""
        return self._model.electrodes

    @property
    def _n_features_out(self) -> int:
        return len(self.filters_)

    def _make_kind(self, **settings: Any) -> Signal:
        """Return the model type, given the checked ``settings`` that all share."""
        raise NotImplementedError

    def _recipe(self) -> Recipe:
        resolution = self.resolution
        if resolution is not None:
            resolution = check_positive("resolution", resolution)
        temperature = check_positive("temperature", self.temperature)
        kind = self._make_kind(resolution=resolution, temperature=temperature)
        prior = self._prior()
        return Recipe(
            kind,
            self._window(kind, prior),
            self.train_window,
            prior=prior,
            bipolar=self.bipolar,
            check_electrodes=self.check_electrodes,
            reads_out=False,
        )

    def _learn(self, X: Any, y: Any, sample_weight: Any) -> tuple[Trials, Windows]:
        trials, labels = read_labelled(X, y, sample_weight=sample_weight)
        recipe = fit_apart(self._recipe(), recordings_in(X), trials)
        training = recipe.prepare(trials, labels)
        self._take(training.fit())
        # The classifier that follows learns the same codes, and cannot see their names.
        self._coded = None if y is None else labels.classes
        return trials, training.windows

    def _take(self, model: Fitted) -> Self:
        """Turn a finished fit into filters on the signal."""
        spatial = spatial_components(model.matrix, model.metric)
        kernels = fir_kernels(model.matrix, model.metric)
        weights = model.readout.weights if model.has_readout else model.metric.log_odds_

        bare = replace(model, kind=Signal(), readout=NO_READOUT, fingerprints=())
        self._keep(replace(bare, spectra=None, n_unlabelled=0))
        self.filters_, self.patterns_ = spatial.filters, spatial.patterns
        self.kernels_, self.evals_ = kernels, spatial.shares
        self.drops_ = [self.class_names_[code] for code in weights.argmin(axis=0)]
        return self

    def _keep(self, model: Fitted) -> Self:
        self._coded = None
        return super()._keep(model)
