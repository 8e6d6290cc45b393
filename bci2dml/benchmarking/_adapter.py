"""One form for the trials that a MOABB paradigm hands over."""

from typing import Any, Self

import mne
import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from .._signal.channels import list_names
from .._signal.trials import TrialArray, read_trials

_ADVICE = "Call make_pipelines for each dataset and paradigm."


class CuedEpochs(TransformerMixin, BaseEstimator):
    """Turn a paradigm's Epochs or arrays into Epochs with the cue at time 0.

    MOABB's arrays have no rate or channel names, and its Epochs keep each dataset's
    own time origin. Its labels are numbers. After this step one pipeline serves both.

    Parameters
    ----------
    channels : tuple of (str, str)
        The name and the type of each of an array's channels.
    sfreq : float
        An array's sampling rate in Hz.
    start : float
        The time of a trial's first sample, in seconds from the cue.
    n_times : int
        The number of samples in a trial at that rate.
    classes : tuple of str
        The classes' names, sorted, which is how MOABB numbers them from 0.
    physionet : tuple of int
        The subjects who may be tested, if the trials are PhysioNet's.
    """

    def __init__(
        self,
        *,
        channels: tuple[tuple[str, str], ...],
        sfreq: float,
        start: float,
        n_times: int,
        classes: tuple[str, ...] = (),
        physionet: tuple[int, ...] = (),
    ) -> None:
        self.channels = channels
        self.sfreq = sfreq
        self.start = start
        self.n_times = n_times
        self.classes = classes
        self.physionet = physionet

    def fit(self, X: Any, y: Any = None) -> Self:
        """Do nothing, since there is nothing to learn."""
        return self

    def transform(self, X: Any) -> mne.BaseEpochs | list[mne.BaseEpochs]:
        """Return Epochs, or a list of them if given one, that a prior has not seen."""
        epochs = self._cue(X)
        if hasattr(self, "check_"):
            self.check_(epochs)
        return epochs

    def _cue(self, X: Any) -> mne.BaseEpochs | list[mne.BaseEpochs]:
        parts = [
            mne.EpochsArray(
                part.data,
                self._info(part),
                tmin=self.start,
                proj=False,
                verbose="error",
            )
            for part in read_trials(X).arrays
        ]
        return parts[0] if len(parts) == 1 else parts

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Return Epochs whose events name the classes that ``y`` numbers."""
        return self.label(X, y if self._is_encoded(y) else None)

    def label(self, X: Any, y: Any) -> Any:
        """Return Epochs, with named events if ``y`` holds MOABB's numbers."""
        epochs = self._cue(X)
        if y is None or not set(np.ravel(y)) <= set(range(len(self.classes))):
            return epochs
        parts = epochs if isinstance(epochs, list) else [epochs]
        ends = np.cumsum([len(part) for part in parts])
        if ends[-1] == np.size(y):  # or else the next step says what is wrong
            for part, codes in zip(parts, np.split(np.ravel(y), ends), strict=False):
                part.events[:, 2] = codes
                part.event_id = {name: n for n, name in enumerate(self.classes)}
        return epochs

    def require_names(self, y: Any) -> None:
        """Refuse labels whose classes a prior could only guess."""
        labels = np.unique(y).tolist()
        if not (self._is_encoded(y) or all(isinstance(v, str) for v in labels)):
            raise ValueError(
                f"A prior needs the classes' names, and y holds {list_names(labels)}. "
                "Give names, or MOABB's numbers from 0 for all of "
                f"{list_names(self.classes)}."
            )

    def _is_encoded(self, y: Any) -> bool:
        # With a class missing, MOABB's numbers could mean other classes.
        return y is not None and set(np.ravel(y)) == set(range(len(self.classes)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def _info(self, part: TrialArray) -> mne.Info:
        if part.info is None:
            shape = (len(self.channels), self.n_times)
            if part.data.shape[1:] != shape:
                raise ValueError(
                    f"These pipelines were made for trials of shape {shape} at "
                    f"{self.sfreq:g} Hz, but got {part.data.shape[1:]}. {_ADVICE}"
                )
            names, types = map(list, zip(*self.channels, strict=True))
            return mne.create_info(names, self.sfreq, types, verbose="error")
        rate = part.info["sfreq"]
        seconds, expected = part.data.shape[2] / rate, self.n_times / self.sfreq
        if abs(seconds - expected) > 2 / min(rate, self.sfreq):
            raise ValueError(
                f"These pipelines were made for trials of {expected:.2f} s, but got "
                f"{seconds:.2f} s. {_ADVICE}"
            )
        return part.info
