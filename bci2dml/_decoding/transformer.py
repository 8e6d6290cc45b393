"""U and V as filters on the signal, in the place of CSP."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any, Self

from .._features.filters import RESOLUTION, Signal
from .._learner.base import check_count
from .._priors.prior import Prior
from .._signal.bandpass import Time
from .decoder import Decoder
from .filter_base import FilterTransformer


class SpatioTemporalFilter(FilterTransformer):
    """Learn filters in space, frequency and time, and give their log power.

    It is :class:`Decoder` without the read-out, and takes the place of
    :class:`mne.decoding.CSP` in a pipeline. A component is a spatial filter, a
    zero-phase FIR kernel and a weight over time, through which one class's trials have
    less power than the others. With a prior it needs few labels or none.

    Parameters
    ----------
    n_components : int or None
        The number of features, which the classes share. None gives two to each. There
        are at most as many for each class as there are channels.
    l_freq, h_freq, tmin, tmax, cue, sfreq, picks, train_window
        The band in Hz, the window in seconds and the channels, as for :class:`Decoder`.
    resolution : float or None
        The spacing in Hz of the Gaussian bumps that a temporal filter is made of. None
        keeps V flat, so that only spatial filters are learned.
    temperature : float
        A factor on the penalty λ. A high value weighs all trials equally, which
        switches the boosting off, and leaves a prior as it is.
    check_electrodes, prior, bipolar
        As for :class:`Decoder`.

    Attributes
    ----------
    filters_ : ndarray of shape (n_components, n_channels)
        The spatial filters, the most important first, in 1 / the data's units. A
        component's power in a typical training trial is about 1.
    patterns_ : ndarray of shape (n_components, n_channels)
        Their forward models: how each component shows on the scalp, in its own band.
    kernels_ : ndarray of shape (n_components, n_taps)
        The temporal filters: symmetric, of odd length, at the data's sampling rate,
        with a peak gain of about 1.
    evals_ : ndarray of shape (n_components,)
        Each component's share of the squared differences between the classes.
    drops_ : list of str
        The class in which each component's power is lowest.
    classes_ : ndarray of shape (n_classes,)
        The labels.
    class_names_ : list of str
        Their names.
    window_ : BandpassWindow
        The fitted channel choice, band-pass and window.
    matrix_, metric_ : transformer, object
        The step to whitened Fourier coefficients, and what was learned from them.
    n_features_in_ : int
        The number of channels in the training input.

    References
    ----------
    The loss is that of :class:`RTDBMLFilter` (Wu et al., 2023), minimised by Newton's
    method. The patterns follow Haufe et al. (2014).

    Examples
    --------
    >>> from bci2dml import SpatioTemporalFilter, simulate_motor_imagery
    >>> epochs = simulate_motor_imagery(n_trials=40)
    >>> SpatioTemporalFilter().fit_transform(epochs).shape
    (40, 4)
    """

    def __init__(
        self,
        *,
        n_components: int | None = None,
        l_freq: float | None = 8,
        h_freq: float | None = 30,
        tmin: Time = "auto",
        tmax: Time = "auto",
        cue: float | None = None,
        sfreq: float | None = None,
        picks: Any = None,
        train_window: tuple[float, float] | None = None,
        resolution: float | None = RESOLUTION,
        temperature: float = 1.0,
        check_electrodes: bool = True,
        prior: "Prior | Decoder | str | None" = None,
        bipolar: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        self.n_components = n_components
        self.l_freq = l_freq
        self.h_freq = h_freq
        self.tmin = tmin
        self.tmax = tmax
        self.cue = cue
        self.sfreq = sfreq
        self.picks = picks
        self.train_window = train_window
        self.resolution = resolution
        self.temperature = temperature
        self.check_electrodes = check_electrodes
        self.prior = prior
        self.bipolar = bipolar

    def fit_unlabeled(self, X: Any, *, classes: Sequence[str] | None = None) -> Self:
        """Align the prior's filters to a new person or day, without labels.

        Parameters
        ----------
        X : mne.Epochs, list of Epochs or ndarray (n_trials, n_channels, n_times)
            At least four unfiltered trials; ten or more work better.
        classes : list of str or None
            As for :meth:`Decoder.fit_unlabeled`.

        Returns
        -------
        self
            The fitted transformer.
        """
        return self._take(self._fit_unlabelled(X, classes))

    def _make_kind(self, **settings: Any) -> Signal:
        count = self.n_components
        return Signal(
            sys.maxsize if count is None else check_count("n_components", count),
            exact=count is not None,
            **settings,
        )
