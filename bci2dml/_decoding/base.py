"""What the estimators share: a prior, a fitted model, and its figures."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import mne
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._features.kind import Kind
from .._fitting.model import Fitted
from .._meaning.temporal import weight_over_time
from .._priors.motor import motor_prior
from .._priors.overlap import fit_apart, recordings_in
from .._priors.prior import Prior
from .._priors.recipe import Recipe
from .._signal.bandpass import AUTO, PAPER_SPAN, BandpassWindow
from .._signal.labels import require_mixed
from .._signal.trials import read_trials
from .._signal.window_settings import window_of, with_times

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class ModelEstimator(BaseEstimator):
    """An estimator whose ``prior`` is a Prior, "motor", a fitted Decoder or None."""

    prior: Any
    train_window: Any

    def time_response(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the weight of each moment of the window.

        Returns
        -------
        times : ndarray of shape (n_times,)
            In seconds from the cue, or in samples if there is no sampling rate.
        weights : ndarray of shape (n_times,)
            Not negative, with a peak of 1.
        """
        weights = weight_over_time(self._model.matrix, self.metric_)
        assert self.window_ is not None  # only covariances have none
        return self.window_.times_.copy(), weights / weights.max()

    # Matplotlib is slow to import, so drawing is loaded when it is first asked for.
    def plot_patterns(
        self, info: mne.Info | None = None, components: Any = None, **kwargs: Any
    ) -> "Figure":
        """Draw the patterns as topomaps; see :func:`bci2dml.viz.plot_patterns`."""
        from .._drawing.space import plot_patterns

        return plot_patterns(self, info=info, components=components, **kwargs)

    def plot_filters(
        self, info: mne.Info | None = None, components: Any = None, **kwargs: Any
    ) -> "Figure":
        """Draw the filters as topomaps; see :func:`bci2dml.viz.plot_filters`."""
        from .._drawing.space import plot_filters

        return plot_filters(self, info=info, components=components, **kwargs)

    def plot_temporal(self, **kwargs: Any) -> "Figure":
        """Draw V over frequency and time; see :func:`bci2dml.viz.plot_temporal`."""
        from .._drawing.time import plot_temporal

        return plot_temporal(self, **kwargs)

    def __sklearn_clone__(self) -> Self:
        # Cloning would wipe a decoder that serves as the prior.
        twin = copy(self)
        if hasattr(self.prior, "to_prior"):
            twin.prior = self._prior()
        return BaseEstimator.__sklearn_clone__(twin)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags

    @property
    def _model(self) -> Fitted:
        """The fitted model, with any changes that the user made to its attributes."""
        if not hasattr(self, "metric_"):
            check_is_fitted(self)
        classes = replace(
            self._fitted.classes, labels=self.classes_, names=self.class_names_
        )
        return replace(
            self._fitted,
            window=self.window_,
            matrix=self.matrix_,
            metric=self.metric_,
            classes=classes,
        )

    def _keep(self, model: Fitted) -> Self:
        """Take on a finished fit, so that a failed one changes nothing."""
        self._fitted = model
        self.window_ = model.window
        self.matrix_ = model.matrix
        self.metric_ = model.metric
        self.classes_ = model.classes.labels
        self.class_names_ = list(model.classes.names)
        self.n_features_in_ = (model.window or model.matrix).input_shape_[0]
        return self

    def _recipe(self) -> Recipe:
        raise NotImplementedError

    def _fit_unlabelled(self, X: Any, classes: Sequence[str] | None) -> Fitted:
        trials, recipe = read_trials(X), fit_apart(self._recipe(), recordings_in(X))
        model = recipe.fit_unlabelled(trials, classes)
        require_mixed(model.classes, trials.events)
        return model

    def _prior(self) -> Prior | None:
        if hasattr(self.prior, "to_prior"):
            return self.prior.to_prior()
        if isinstance(self.prior, str) and self.prior == "motor":
            return motor_prior()
        if not isinstance(self.prior, Prior | None):
            raise TypeError(
                'prior must be "motor", come from motor_prior, fit_prior or '
                f"read_prior, or be a fitted Decoder; got {type(self.prior).__name__}."
            )
        return self.prior

    def _window(self, kind: Kind, prior: Prior | None) -> BandpassWindow:
        """Return the unfitted window, with what "auto" means for this model."""
        window = window_of(self).set_params(span=kind.span)
        if prior and prior._model:  # a model of the user's own has its own times
            names = [name for name in ("tmin", "tmax") if getattr(window, name) == AUTO]
            window.set_params(**{name: getattr(prior, name) for name in names})
        # Only a short window has room to slide through a train_window.
        return window if self.train_window is None else with_times(window, PAPER_SPAN)
