"""rTDBML on EEG, with U as a spatial and V as a temporal filter."""

from typing import Any, Literal

import numpy as np

from .._features.filters import RESOLUTION, RTDBMLSignal
from .._learner.base import check_count, per_side
from .._signal.bandpass import Time
from .filter_base import FilterTransformer


class RTDBMLFilter(FilterTransformer):
    """Learn a spatial filter U and a temporal filter V for each class, by rTDBML.

    Trials pass a 5th-order Butterworth band-pass and a window. The squared distance of
    a trial X from the zero matrix, tr(U X V Xᵀ), is then its power through U and V.
    rTDBML minimises the paper's loss on the triplets (0, a trial of the class, any
    other trial), so each class gets the filters through which it has the least power.
    The features are the log powers along U's leading eigenvectors, after V.

    Parameters
    ----------
    rank : int, (int, int) or "auto"
        Υ, the highest rank of U and of V. "auto" selects it from 2, 4, 8, 16 and 32 by
        three-fold cross-validation on the training trials.
    n_components : int or None
        The maximum number of features, over all classes. None is three for each class.
        An eigenvalue below 1% of the largest gives no feature.
    l_freq, h_freq, tmin, tmax, cue, sfreq, picks
        The band in Hz, the window in seconds from the cue and the channels, as for
        :class:`Decoder`. The defaults are the paper's. ``tmin="auto", tmax="auto"``
        reads the whole trial.
    resolution : float or None
        The spacing in Hz of the Gaussian bands over which V is diagonal. None keeps V
        flat, so that only U is learned.
    temperature : float
        A factor on the penalties λ_U and λ_V.
    check_electrodes : bool
        As for :class:`Decoder`.

    Attributes
    ----------
    filters_ : ndarray of shape (n_components, n_channels)
        The leading eigenvectors of each class's U in the whitened channels, mapped to
        the input channels, in 1 / the data's units. The largest eigenvalue is first.
    patterns_ : ndarray of shape (n_components, n_channels)
        Their forward models, in the data's units.
    kernels_ : ndarray of shape (n_components, n_taps)
        V as a zero-phase FIR filter at the data's sampling rate, with a peak gain of
        about 1. The components of one class share a kernel.
    evals_ : ndarray of shape (n_components,)
        The eigenvalues, scaled to a sum of 1. Each multiplies its feature.
    drops_ : list of str
        The class of each component, in which its power is lowest.
    classes_ : ndarray of shape (n_classes,)
        The labels, in the order of ``U_`` and ``V_``.
    class_names_ : list of str
        Their names.
    window_ : BandpassWindow
        The fitted channel selection, band-pass and window.
    n_features_in_ : int
        The number of channels in the training input.

    See Also
    --------
    paper_pipeline : This transformer followed by k-nearest neighbours.
    RTDBML : The same algorithms on any matrices, with triplets of neighbours.

    References
    ----------
    Wu et al. (2023). On the Benefits of Two Dimensional Metric Learning, Algorithms 1
    to 3. The patterns follow Haufe et al. (2014).

    Examples
    --------
    >>> from bci2dml import RTDBMLFilter, simulate_motor_imagery
    >>> epochs = simulate_motor_imagery(n_trials=40)
    >>> step = RTDBMLFilter().fit(epochs)
    >>> step.transform(epochs).shape, step.V_.shape
    ((40, 6), (2, 12))
    """

    def __init__(
        self,
        *,
        rank: int | tuple[int, int] | Literal["auto"] = 8,
        n_components: int | None = None,
        l_freq: float | None = 8,
        h_freq: float | None = 30,
        tmin: Time = 1,
        tmax: Time = 2,
        cue: float | None = None,
        sfreq: float | None = None,
        picks: Any = None,
        resolution: float | None = RESOLUTION,
        temperature: float = 1.0,
        check_electrodes: bool = True,
    ) -> None:
        self.rank = rank
        self.n_components = n_components
        self.l_freq = l_freq
        self.h_freq = h_freq
        self.tmin = tmin
        self.tmax = tmax
        self.cue = cue
        self.sfreq = sfreq
        self.picks = picks
        self.resolution = resolution
        self.temperature = temperature
        self.check_electrodes = check_electrodes

    @property
    def U_(self) -> np.ndarray:
        """Each class's spatial metric, (n_classes, n_channels, n_channels).

        It applies to the input channels, is positive semi-definite and has a trace of
        1. It is zero for a class that has less power in no direction.
        """
        whitener = self._model.matrix.whiteners_[0]
        metrics = whitener.T @ self.metric_.U_ @ whitener
        traces = np.trace(metrics, axis1=1, axis2=2)[:, None, None]
        return (metrics + metrics.mT) / (2 * np.where(traces > 0, traces, 1))

    @property
    def V_(self) -> np.ndarray:
        """The diagonal of each class's temporal metric, (n_classes, n_bands).

        Each row is non-negative with unit norm. The bands are evenly spaced from
        ``l_freq`` to ``h_freq``, and scaled to equal power in the training trials.
        """
        return self._model.metric.V_.copy()

    def _make_kind(self, **settings: Any) -> RTDBMLSignal:
        ranks = None
        if not (isinstance(self.rank, str) and self.rank == "auto"):
            spatial, temporal = (
                check_count('rank, unless "auto",', rank)
                for rank in per_side("rank", self.rank)
            )
            ranks = spatial, temporal
        count = self.n_components
        if count is not None:
            count = check_count("n_components", count)
        return RTDBMLSignal(ranks=ranks, n_components=count, **settings)
