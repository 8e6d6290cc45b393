"""The methods to compare with: the paper's six, and today's two standard ones."""

from typing import Any, Self

import numpy as np
from pyriemann.estimation import Covariances
from pyriemann.geometry.base import logm
from pyriemann.geometry.mean import gmean
from pyriemann.geometry.tangentspace import upper
from pyriemann.spatialfilters import CSP
from pyriemann.tangentspace import TangentSpace
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline

from ._decoding.neighbors import AutoKNeighborsClassifier
from ._learner.boostmetric import BoostMetric
from ._learner.lmnn import LMNN
from ._signal.bandpass import BandpassWindow, Time

__all__ = ["LMNN", "BoostMetric", "make_baselines"]


class PairedCSP(CSP):
    """The paper's CSP, which takes half of its filters from each end of the spectrum.

    pyRiemann's takes the most extreme eigenvalues, at whichever end. More than two
    classes have no such ends, and keep pyRiemann's choice.
    """

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        """Learn from covariances (n_trials, n_channels, n_channels) and labels."""
        y, n_channels = np.asarray(y), X.shape[1]
        every = CSP(**self.get_params() | {"nfilter": n_channels}).fit(X, y)
        order = np.arange(n_channels)
        if len(classes := np.unique(y)) == 2:
            mean = gmean(X[y == classes[1]], metric=self.metric)
            rising = np.argsort(np.diag(every.filters_ @ mean @ every.filters_.T))
            order = np.column_stack([rising[::-1], rising]).ravel()[:n_channels]
        kept = order[: self.nfilter]
        self.filters_, self.patterns_ = every.filters_[kept], every.patterns_[kept]
        return self


class MatrixLogarithm(TransformerMixin, BaseEstimator):
    """Vectorize the matrix logarithm of each covariance."""

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        """Store the number of channels of ``X``; ``y`` is ignored."""
        self.n_features_in_ = X.shape[1]
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Map (n_trials, m, m) to (n_trials, m (m + 1) / 2), preserving distances."""
        return upper(logm(X))


def make_baselines(
    *,
    l_freq: float | None = 8,
    h_freq: float | None = 30,
    tmin: Time = 1,
    tmax: Time = 2,
    cue: float | None = None,
    sfreq: float | None = None,
    picks: Any = None,
) -> dict[str, Pipeline]:
    """Build the baseline pipelines, all with the same band, window and channels.

    ``"PCA+Euclidean"``, ``"PCA+BoostMetric"``, ``"PCA+LMNN"``, ``"CSP+Euclidean"``,
    ``"CSP+BoostMetric"`` and ``"CSP+LMNN"`` are the k-nearest-neighbour classifiers
    of the paper's Table 5, with k as in :func:`~bci2dml.paper_pipeline`. PCA keeps 95%
    of the variance of the trials' log-covariance matrices. CSP gives the log power of
    three filters from each end of its eigenvalue spectrum.
    ``"CSP+LDA"`` (the six most extreme filters, at either end) and ``"TS+LR"``
    (tangent space and logistic regression) are pyRiemann's. Covariances are shrunk
    by OAS.

    Parameters
    ----------
    l_freq, h_freq, tmin, tmax, cue, sfreq, picks
        The band in Hz, the window in seconds and the channels, as in
        :class:`~bci2dml.BandpassWindow`.

    Returns
    -------
    dict of str to sklearn.pipeline.Pipeline
        Unfitted; each takes Epochs or arrays, and has ``predict_proba``.
    """
    window = BandpassWindow(
        l_freq=l_freq,
        h_freq=h_freq,
        tmin=tmin,
        tmax=tmax,
        cue=cue,
        sfreq=sfreq,
        picks=picks,
    )
    features = {
        "PCA": [Covariances("oas"), MatrixLogarithm(), PCA(0.95, svd_solver="full")],
        "CSP": [Covariances("oas"), PairedCSP(6)],
    }
    metrics = {"Euclidean": [], "BoostMetric": [BoostMetric()], "LMNN": [LMNN()]}
    recipes = {
        f"{feature}+{metric}": [*extract, *learn, AutoKNeighborsClassifier()]
        for feature, extract in features.items()
        for metric, learn in metrics.items()
    }
    recipes["CSP+LDA"] = [Covariances("oas"), CSP(6), LinearDiscriminantAnalysis()]
    recipes["TS+LR"] = [Covariances("oas"), TangentSpace(), LogisticRegression()]
    return {name: _chain(window, *steps) for name, steps in recipes.items()}


def _chain(*steps: Any) -> Pipeline:
    # For set_params, the steps are named as the libraries' own classes would be.
    named = [
        (name.removeprefix("paired").removeprefix("auto"), step)
        for name, step in make_pipeline(*steps).steps
    ]
    return clone(Pipeline(named))
