"""Rivals on covariances: in one band or a bank, as they are or re-centred."""

import warnings
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any, Self

import numpy as np
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from pyriemann.transfer import TLCenter, encode_domains
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest, mutual_info_classif
from sklearn.pipeline import make_pipeline

from .._signal.bandpass import BandpassWindow
from ..baselines import PairedCSP, make_baselines
from .transfer import Probabilistic

Band = tuple[float, float]

_TARGET = "target"
_USUAL_BAND = (8, 30)  # Hz
_BANK = ((8, 12), (10, 14), (13, 18), (17, 24), (22, 30))  # within the usual band
# With this, the bank scores as with Ledoit and Wolf's estimate on all its features.
_BANK_SHRINKAGE = 0.3
# As in Ang et al. (2012): bands of 4 Hz, two pairs of filters in each, and four pairs
# of features in all.
_FBCSP_WIDTH, _FBCSP_FILTERS, _FBCSP_FEATURES = 4, 4, 8


class Rival(Probabilistic):
    """Features of each band's covariances, side by side, into one classifier.

    ``bands`` are in Hz; None takes the window's own band.
    """

    def __init__(
        self,
        window: BandpassWindow,
        bands: Sequence[Band] | None,
        features: Any,
        classifier: Any,
    ) -> None:
        self.window = window
        self.bands = bands
        self.features = features
        self.classifier = classifier

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from Epochs and their labels."""
        return self._learn(self._covariances(X, fit=True), y)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return probabilities, of shape (n_trials, n_classes)."""
        return self.classifier_.predict_proba(self._extract(X))

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the classifier's scores, which do not round to 0 or 1."""
        return self.classifier_.decision_function(self._extract(X))

    def _covariances(self, X: Any, fit: bool = False) -> list[np.ndarray]:
        if fit:
            edges = [{"l_freq": low, "h_freq": high} for low, high in self.bands or ()]
            self.windows_ = [clone(self.window).set_params(**e) for e in edges or [{}]]
        with warnings.catch_warnings():
            if self.bands:  # a bank filters again on purpose
                warnings.simplefilter("ignore", UserWarning)
            cut = (w.fit_transform(X) if fit else w.transform(X) for w in self.windows_)
            return [Covariances("oas").transform(windows) for windows in cut]

    def _learn(self, bands: list[np.ndarray], y: Any) -> Self:
        self.features_ = [clone(self.features).fit(band, y) for band in bands]
        self.classifier_ = clone(self.classifier).fit(self._join(bands), y)
        self.classes_ = self.classifier_.classes_
        return self

    def _extract(self, X: Any) -> np.ndarray:
        return self._join(self._covariances(X))

    def _join(self, bands: list[np.ndarray]) -> np.ndarray:
        pairs = zip(self.features_, bands, strict=True)
        return np.hstack([features.transform(band) for features, band in pairs])


class Recentred(Rival):
    """A rival after pyRiemann has re-centred each recording on its own mean."""

    __metadata_request__fit = {  # noqa: RUF012
        "groups": "subjects",
        "X_target_unlabeled": True,
        "X_target_labeled": True,
        "y_target_labeled": True,
    }

    def fit(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        *,
        X_target_unlabeled: Any = None,
        X_target_labeled: Any = None,
        y_target_labeled: Any = None,
    ) -> Self:
        """Learn from all labelled trials; with no target, centre it on all of ``X``."""
        sources = self._covariances(X, fit=True)
        given = X_target_unlabeled if X_target_labeled is None else X_target_labeled
        targets = sources if given is None else self._covariances(given)
        people = np.zeros(len(sources[0]), int) if groups is None else groups
        domains = [*map(str, people), *[_TARGET] * len(targets[0])]
        labels = y if y_target_labeled is None else np.r_[y, y_target_labeled]
        self.centrings_ = [TLCenter(_TARGET) for _ in sources]
        centred = [
            centring.fit_transform(
                *encode_domains(np.vstack(band), [0] * len(domains), domains)
            )[: len(labels)]
            for centring, *band in zip(self.centrings_, sources, targets, strict=True)
        ]
        return self._learn(centred, labels)

    def _extract(self, X: Any) -> np.ndarray:
        pairs = zip(self.centrings_, self._covariances(X), strict=True)
        return self._join([centring.transform(band) for centring, band in pairs])


def _shrinkage_lda() -> LinearDiscriminantAnalysis:
    return LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")


def make_rival(name: str, window: BandpassWindow, recentre: bool = False) -> Rival:
    """Return CSP+LDA, TS+LR, FBCSP or TS bank; a bank spans the window's band."""
    low, high = window.l_freq or _USUAL_BAND[0], window.h_freq or _USUAL_BAND[1]
    kind = Recentred if recentre else Rival
    if name == "TS bank":
        bands = np.interp(_BANK, _USUAL_BAND, (low, high)).tolist()
        # On 64 channels there are 10,400 features. The trials span far fewer, and PCA
        # with all its components only turns to those.
        lda = LinearDiscriminantAnalysis("lsqr", shrinkage=_BANK_SHRINKAGE)
        return kind(window, bands, TangentSpace(), make_pipeline(PCA(), lda))
    if name == "FBCSP":
        count = max(round((high - low) / _FBCSP_WIDTH), 1)
        bands = list(pairwise(np.linspace(low, high, count + 1).tolist()))
        best = SelectKBest(
            partial(mutual_info_classif, random_state=0), k=_FBCSP_FEATURES
        )
        classifier = make_pipeline(best, _shrinkage_lda())
        return kind(window, bands, PairedCSP(_FBCSP_FILTERS), classifier)
    *_, features, classifier = make_baselines()[name]
    return kind(window, None, features, classifier)
