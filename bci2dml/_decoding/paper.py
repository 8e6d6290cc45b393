"""The paper's pipeline for EEG."""

from typing import Any, Literal

from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline

from .._features.augmentation import CovarianceAugmentation, PlainLogCovariance
from .._learner.estimators import RTDBML
from .._signal.bandpass import BandpassWindow, Time
from .._signal.window_settings import window_settings
from .neighbors import AutoKNeighborsClassifier
from .rtdbml import RTDBMLFilter

CLASSIFIER_STEP = "kneighborsclassifier"
_MICROVOLTS = 10.0  # a typical RMS amplitude of EEG at 8 to 30 Hz


def paper_pipeline(
    *,
    l_freq: float | None = 8,
    h_freq: float | None = 30,
    tmin: Time = 1,
    tmax: Time = 2,
    cue: float | None = None,
    sfreq: float | None = None,
    picks: Any = None,
    matrix: Literal["signal", "augmented"] = "signal",
    whiten: bool = False,
) -> Pipeline:
    """Build the paper's pipeline: band-pass, window, rTDBML and k-nearest neighbours.

    Parameters
    ----------
    l_freq, h_freq, tmin, tmax, cue, sfreq, picks
        The band in Hz, the window in seconds and the channels, as in
        :class:`BandpassWindow`.
    matrix : {"signal", "augmented"}
        "signal" is :class:`RTDBMLFilter`, whose U and V filter the signal. k is the
        largest odd number up to the square root of the number of training trials, and
        up to the size of the smallest class. "augmented" is :class:`RTDBML` on
        [X, XXᵀ] with triplets of neighbours, and k = 1. Its blocks are scaled as for a
        signal of 10 µV RMS, so the covariance block dominates the distance.
    whiten : bool
        As "augmented", on the logarithm of XXᵀ whitened by its training mean.

    Returns
    -------
    sklearn.pipeline.Pipeline
        Unfitted; it takes Epochs or arrays, and labels. Its last two steps are
        ``"rtdbml"`` and ``"kneighborsclassifier"``, as in
        ``set_params(rtdbml__rank=6, kneighborsclassifier__n_neighbors=1)``.

    Examples
    --------
    >>> from bci2dml import paper_pipeline, simulate_motor_imagery
    >>> epochs = simulate_motor_imagery(n_trials=40)
    >>> pipeline = paper_pipeline().fit(epochs, epochs.events[:, 2])
    >>> pipeline["rtdbml"].patterns_.shape[0], pipeline[-1].n_neighbors_
    (6, 5)
    """
    if matrix not in ("signal", "augmented"):
        raise ValueError(f'matrix must be "signal" or "augmented", got {matrix!r}.')
    window = BandpassWindow(
        l_freq=l_freq,
        h_freq=h_freq,
        tmin=tmin,
        tmax=tmax,
        cue=cue,
        sfreq=sfreq,
        picks=picks,
    )
    if matrix == "signal" and not whiten:
        step = RTDBMLFilter(**window_settings(window))
        return Pipeline(
            [("rtdbml", step), (CLASSIFIER_STEP, AutoKNeighborsClassifier())]
        )
    steps = [CovarianceAugmentation(amplitude=_MICROVOLTS)]
    if whiten:
        from pyriemann.estimation import Covariances  # slow to import

        steps = [Covariances("scm"), PlainLogCovariance()]
    return make_pipeline(window, *steps, RTDBML(), KNeighborsClassifier(n_neighbors=1))
