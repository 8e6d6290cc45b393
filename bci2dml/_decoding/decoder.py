"""The one-line classifier."""

from collections.abc import Mapping, Sequence
from copy import copy, deepcopy
from dataclasses import replace
from os import PathLike
from typing import Any, Self

import numpy as np
from sklearn.base import (
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)

from .._features.kinds import choose_kind
from .._fitting.model import Fitted
from .._fitting.path import adapt
from .._fitting.swap import describe_swap
from .._live.self_paced import for_pieces
from .._live.stream import Stream
from .._live.verdict import describe_verdict
from .._meaning.spatial import spatial_components
from .._meaning.temporal import fir_kernels, weight_over_frequency
from .._priors.overlap import fit_apart, recordings_in, require_unseen
from .._priors.prior import Prior, load_prior, prior_from
from .._priors.recipe import Recipe
from .._signal.bandpass import PAPER_SPAN, Time
from .._signal.faults import find_decoded, require_decoded
from .._signal.labels import (
    read_weights,
    read_y,
    require_same_numbering,
    true_codes,
)
from .._signal.trials import as_epochs_list, read_labelled, read_trials
from .._signal.window_settings import with_times
from .._storage import hdf5
from .._storage.records import Tree, load_model, save_decoder
from .._warnings import SwapWarning, warn
from .base import ModelEstimator


class Decoder(
    ClassNamePrefixFeaturesOutMixin, ClassifierMixin, TransformerMixin, ModelEstimator
):
    """Classify EEG trials by a few learned filters in space, frequency and time.

    It band-passes each trial from the cue to its end, learns two components for each
    class, and reads calibrated probabilities out of their log power. With a prior it
    needs few labels or none. Nothing in it is random, and neither the data's units nor
    the whole cap's gain matter.

    Parameters
    ----------
    l_freq, h_freq : float or None
        The band's edges in Hz. None leaves that side unfiltered.
    tmin, tmax : float, "auto" or None
        The window ``[tmin, tmax)``, in seconds from the cue. "auto" reads from the cue
        for at most 4 s, and never past the trials, the next cue, or cue annotations
        that vary in length. With a prior of your own, it takes that prior's. None
        leaves that end of the trial as it is.
    cue : float or None
        The cue's time on the input's axis, in seconds; an array's axis starts at 0.
        None means 0, with the exceptions of :class:`BandpassWindow`.
    sfreq : float or None
        An array's sampling rate in Hz, needed for a band or a window.
    picks : str, list, slice or None
        Channel names, types or indices. None takes the cap's good electrodes.
    causal : bool
        Filter forward only, as :meth:`stream` needs.
    matrix : {"auto", "signal", "power", "waveform", "covariance"}
        "signal" suits rhythms, as in motor imagery, and decodes by the filters of
        :class:`SpatioTemporalFilter` alone. "auto" is "signal", except that it follows
        a prior of your own, and is "power" with ``rank=0``. "power" suits rhythms too:
        U and V weigh log-covariances in tiles of frequency and time. They come from the
        class means, which is rTDBML with no boosting. "waveform" suits phase-locked
        signals such as the P300; give it a low band. "covariance" takes precomputed
        covariances, (n_trials, n_channels, n_channels), and applies no band or window.
    rank : int
        The most spatial components to learn; with filters each class still gets one. 0
        learns no metric, so that U = V = I and only tiles and a read-out are left.
    prior : Prior, "motor" or None
        Where to start: :func:`motor_prior`, what :func:`fit_prior` learned from other
        people or days, or an earlier day's fitted decoder. A fit leaves out of it the
        person or the recording that it is given part of, who may be tested next.
    bipolar : dict or None
        For a prior, the two electrodes of each bipolar channel whose name does not
        give them, as in ``{"C3": ("FC3", "CP3")}``.
    train_window : (float, float) or None
        A longer stretch to learn from, in seconds from the cue. Windows as long as
        the decoded one, for which "auto" is then 1 to 2 s, slide through it.
    class_weight : "balanced", dict or None
        How much each class counts in the probabilities and so in the predictions.
        "balanced" treats all as equally common, as rare targets need.
    check_electrodes : bool
        Find the electrodes that fail in a trial, and rebuild them from the others.
        False rebuilds only those that a recording lacks or marks as bad.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, in the order of the probabilities' columns.
    class_names_ : list of str
        Their names in ``event_id``, or the labels as text if ``y`` was given.
    window_ : BandpassWindow or None
        The fitted channel choice, filter and window; None for covariances.
    matrix_ : transformer
        The fitted step from windows to trial matrices, such as BandLogCovariance.
    metric_ : object
        What every prediction passes through: the learned filters or, for any other
        ``matrix``, an :class:`RTDBML`.
    n_features_in_ : int
        The number of channels in the training input.

    References
    ----------
    The filters minimise the loss of rTDBML (Wu et al., 2023) by another algorithm.

    Examples
    --------
    >>> from bci2dml import Decoder, motor_prior, simulate_motor_imagery
    >>> epochs = simulate_motor_imagery(n_trials=60)
    >>> Decoder().fit(epochs[:40]).predict_proba(epochs[40:]).shape
    (20, 2)
    >>> Decoder(prior=motor_prior()).fit_unlabeled(epochs[:10]).class_names_
    ['left_hand', 'right_hand']
    """

    # MOABB's cross-subject modes offer these.
    __metadata_request__fit = {  # noqa: RUF012
        "groups": False,  # those of a splitter are not asked for
        "subjects": True,
        "X_target_unlabeled": True,
        "X_target_labeled": True,
        "y_target_labeled": True,
    }

    def __init__(
        self,
        *,
        l_freq: float | None = 8,
        h_freq: float | None = 30,
        tmin: Time = "auto",
        tmax: Time = "auto",
        cue: float | None = None,
        sfreq: float | None = None,
        picks: Any = None,
        causal: bool = False,
        matrix: str = "auto",
        rank: int = 8,
        prior: "Prior | Decoder | str | None" = None,
        bipolar: Mapping[str, Sequence[str]] | None = None,
        train_window: tuple[float, float] | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
        check_electrodes: bool = True,
    ) -> None:
        self.l_freq = l_freq
        self.h_freq = h_freq
        self.tmin = tmin
        self.tmax = tmax
        self.cue = cue
        self.sfreq = sfreq
        self.picks = picks
        self.causal = causal
        self.matrix = matrix
        self.rank = rank
        self.prior = prior
        self.bipolar = bipolar
        self.train_window = train_window
        self.class_weight = class_weight
        self.check_electrodes = check_electrodes

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        groups: Any = None,
        subjects: Any = None,
        X_target_unlabeled: Any = None,
        X_target_labeled: Any = None,
        y_target_labeled: Any = None,
    ) -> Self:
        """Learn from labelled trials.

        Parameters
        ----------
        X : mne.Epochs, list of Epochs or ndarray (n_trials, n_channels, n_times)
            The trials, in any units, in the order in which they were recorded.
            Constant and absurdly loud ones are left out with a warning.
        y : array-like of shape (n_trials,) or None
            The labels. None takes the Epochs' events, which are matched by name.
        groups : array-like of shape (n_trials,) or None
            Each trial's person or day. Each is aligned by itself; use :meth:`adapt`
            before decoding any one.
        subjects : array-like of shape (n_trials,) or None
            Each trial's person, as MOABB passes it. It stands for ``groups`` if there
            are target trials to align to. Otherwise the people are pooled, which
            teaches the decoder to ignore their differences.
        X_target_unlabeled, X_target_labeled, y_target_labeled : as X and y, or None
            Trials of the person to be decoded, as MOABB's cross-subject modes pass
            them. ``X`` is then the prior for them.

        Returns
        -------
        self
            The fitted decoder.
        """
        if groups is not None and subjects is not None:
            raise ValueError("Give only one of groups and subjects.")
        if groups is None and not (X_target_labeled is X_target_unlabeled is None):
            groups = subjects
        trials, labels = read_labelled(X, y, groups)
        targets = [T for T in (X_target_labeled, X_target_unlabeled) if T is not None]
        recipe = fit_apart(self._recipe(), recordings_in(X, groups), trials)
        for target in targets:
            recipe = fit_apart(recipe, recordings_in(target))
        model = recipe.fit(trials, labels)
        if X_target_labeled is not None:
            target = read_labelled(X_target_labeled, y_target_labeled)
            model = replace(recipe, prior=prior_from(model)).fit(*target)
        elif X_target_unlabeled is not None:
            model = adapt(model, X_target_unlabeled)
        return self._keep(model)

    def fit_unlabeled(self, X: Any, *, classes: Sequence[str] | None = None) -> Self:
        """Align the prior to a new person or day, without labels.

        Nothing is learned from events. The trials should hold the classes about equally
        often, and are refused if their events show a single one.

        Parameters
        ----------
        X : mne.Epochs, list of Epochs or ndarray (n_trials, n_channels, n_times)
            At least four trials; ten or more work better.
        classes : list of str or None
            Which of the prior's classes to tell apart. None means all, except the
            motor prior's "rest". A prior of the hands and rest also takes "both_hands",
            and "feet" in place of rest.

        Returns
        -------
        self
            The fitted decoder.
        """
        return self._keep(self._fit_unlabelled(X, classes))

    def adapt(self, X: Any) -> Self:
        """Return a copy that is aligned to a new day or person, without labels.

        Parameters
        ----------
        X : mne.Epochs, list of Epochs or ndarray (n_trials, n_channels, n_times)
            At least four trials, with the classes about as often as in training, and
            with training's channels and sampling rate. For another cap or rate, use
            ``Decoder(prior=decoder).fit_unlabeled(X)``.

        Returns
        -------
        Decoder
            Fitted, with the same U, V and read-out. This one does not change.
        """
        return self._with(adapt(self._model, X))

    def to_prior(self) -> Prior:
        """Return what this decoder learned, for another day or person to start from."""
        return prior_from(deepcopy(self._model))

    def predict(self, X: Any) -> np.ndarray:
        """Return each trial's most probable label, of shape (n_trials,)."""
        logits, _ = self._logits(self._read(X, order_only=False))
        return self.classes_[logits.argmax(axis=1)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return calibrated probabilities, of shape (n_trials, n_classes)."""
        model, X = self._model, self._read(X, order_only=True)
        return model.readout.probabilities(model.scores(model.windows(X)))

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the second class's log-odds, of shape (n_trials,).

        With more classes, return logits of shape (n_trials, n_classes).
        """
        logits, _ = self._logits(self._read(X, order_only=True))
        return logits[:, 1] - logits[:, 0] if logits.shape[1] == 2 else logits

    def transform(self, X: Any) -> np.ndarray:
        """Return the features that are read out, (n_trials, n_features).

        For filters they are the components' log powers, in which the log-odds are
        linear. For any other ``matrix`` their distance is the metric.
        """
        return self._model.transform(X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the accuracy; ``y=None`` takes the Epochs' events, matched by name.

        Trials that cannot be decoded are not counted, with a warning. Trials that only
        the prior has learned from are refused.
        """
        model, trials = self._model, read_trials(X)
        if (prior := self._prior()) is not None:
            require_unseen(model, prior, trials)
        truth = true_codes(model.classes, read_y(y, trials.kept), trials.events)
        logits, is_decoded = self._logits(trials)
        require_decoded(is_decoded)
        if model.n_unlabelled and (message := describe_swap(logits, truth, model)):
            warn(message, SwapWarning)
        right = logits.argmax(axis=1) == truth
        weights = read_weights(sample_weight, trials.kept)
        return float(np.average(right[is_decoded], weights=weights[is_decoded]))

    @property
    def verdict_(self) -> str:
        """After :func:`calibrate`, what its held-out stretches promise, in words."""
        if self._model.control is None:
            raise AttributeError("Only a decoder from calibrate has a verdict_.")
        return describe_verdict(self._model.control)

    @property
    def filters_(self) -> np.ndarray:
        """Spatial filters, (n_components, n_channels), in 1 / the data's units."""
        return spatial_components(self._model.matrix, self.metric_).filters

    @property
    def patterns_(self) -> np.ndarray:
        """The filters' forward models, (n_components, n_channels), in data units."""
        return spatial_components(self._model.matrix, self.metric_).patterns

    @property
    def kernels_(self) -> np.ndarray:
        """The filters' FIR kernels, (n_components, n_taps), with a peak gain of 1."""
        if self._model.kind.is_linear:
            raise AttributeError('Only matrix="signal" has kernels_.')
        return fir_kernels(self.matrix_, self.metric_)

    def frequency_response(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the weight over frequency.

        For filters it is the power spectrum of what passes them in a typical training
        trial, with each component counted by its share. For any other ``matrix`` it is
        V's weight, without the band-pass.

        Returns
        -------
        frequencies : ndarray of shape (n_frequencies,)
            In Hz.
        weights : ndarray of shape (n_frequencies,)
            Not negative, with a peak of 1.
        """
        frequencies, weights = weight_over_frequency(self._model.matrix, self.metric_)
        if self.window_ is None or self.window_.sfreq_ is None:
            raise ValueError(
                "Frequencies in Hz need the sampling rate: fit with sfreq, or on "
                "mne.Epochs."
            )
        return frequencies * self.window_.sfreq_, weights / weights.max()

    def stream(
        self, *, recenter: bool = False, false_per_minute: float | None = None
    ) -> Stream[Self]:
        """Start decoding a signal that arrives chunk by chunk.

        A decoder from :func:`calibrate` gives commands too. So does an unfitted
        ``Decoder(prior=motor_prior())``, once it has aligned the prior on the first
        30 s of signal, which should be mostly rest.

        Parameters
        ----------
        recenter : bool
            Follow drift, by centring on the windows decoded so far. It needs no
            labels, but assumes that the classes keep coming as in training. After
            :meth:`fit_unlabeled` it also refines the boundary with each trial. It
            changes only the probabilities: commands follow drift by themselves.
        false_per_minute : float or None
            Another rate of false commands than that of :func:`calibrate`, or than 2.

        Returns
        -------
        Stream
            Holds all the online state; the decoder does not change.
        """
        if self.prior is None or hasattr(self, "metric_"):
            wrap = copy(self)._with
            return Stream(self._model, recenter, false_per_minute, wrap)
        sliding = self._sliding()
        recipe = for_pieces(sliding._recipe())
        return Stream(recipe, recenter, false_per_minute, sliding._with)

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write the fitted decoder to an HDF5 file, for :func:`read_decoder`.

        Parameters
        ----------
        path : path-like
            The file; ``.h5`` is the usual ending.
        overwrite : bool
            Whether to replace a file that exists.
        """
        settings = self.get_params(deep=False) | {"prior": self._prior()}
        hdf5.write("decoder", save_decoder(settings, self._model), path, overwrite)

    @property
    def _n_features_out(self) -> int:
        return self._model.readout.weights.shape[1]

    def _recipe(self) -> Recipe:
        prior, matrix = self._prior(), self.matrix
        if matrix == "auto" and self.rank and prior and prior._model:
            matrix = prior.matrix
        kind = choose_kind(matrix, self.picks, self.rank)
        return Recipe(
            kind,
            self._window(kind, prior),
            self.train_window,
            prior,
            self.bipolar,
            class_weight=self.class_weight,
            check_electrodes=self.check_electrodes,
        )

    def _sliding(self) -> Self:
        """Return a copy with the settings for a window that slides, with no cue."""
        recipe = self._recipe()
        window = with_times(recipe.window, PAPER_SPAN)
        # Rest differs from a task in the whole cap's level too, which tiles keep.
        is_open = self.matrix == "auto" and not (recipe.prior and recipe.prior._model)
        return copy(self).set_params(
            causal=True,
            cue=0,
            tmin=window.tmin,
            tmax=window.tmax,
            matrix="power" if is_open else recipe.kind.name,
        )

    def _with(self, model: Fitted) -> Self:
        """Return a copy that holds another model."""
        return copy(self)._keep(model)

    def _read(self, X: Any, order_only: bool) -> Any:
        """Check that the codes of Epochs mean what the predictions' do."""
        if as_epochs_list(X):
            X = read_trials(X)
            require_same_numbering(self._model.classes, X.events, order_only)
        return X

    def _logits(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the logits, and a mask of the trials that could be decoded."""
        model = self._model
        windows = model.windows(X)
        return model.readout.logits(model.scores(windows)), find_decoded(windows)


def read_decoder(path: str | PathLike[str]) -> Decoder:
    """Read a decoder that :meth:`Decoder.save` wrote.

    Parameters
    ----------
    path : path-like
        The file. It holds no pickle, so reading it runs no code.

    Returns
    -------
    Decoder
        Fitted; it predicts, streams and plots as the saved one did.
    """
    return hdf5.read("decoder", _load, path)


def _load(tree: Tree) -> Decoder:
    prior = tree["settings"]["prior"]
    decoder = Decoder(**tree["settings"] | {"prior": prior and load_prior(prior)})
    return decoder._keep(load_model(tree["model"]))
