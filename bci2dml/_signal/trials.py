"""Reading trials and labels, in every form in which users hand them over."""

from dataclasses import dataclass
from typing import Any, NamedTuple
from unicodedata import normalize

import mne
import numpy as np

from .channels import list_names
from .labels import Events, Labels, name_labels, read_groups, read_weights, read_y
from .limits import require_memory
from .trial_ends import find_ends


class TrialArray(NamedTuple):
    """Trials that share their channels and their time axis."""

    data: np.ndarray  # (n_trials, n_channels, n_times); the caller's, never written to
    info: mne.Info | None  # None for an array
    start: float  # the time of the first sample; 0 for an array
    ends: np.ndarray | None = (
        None  # of the tasks, on the same axis; infinite if unknown
    )


@dataclass(frozen=True, eq=False)
class Trials:
    """Checked trials: one array for each Epochs that was given, or the one array."""

    arrays: list[TrialArray]
    events: Events | None  # None for an array
    kept: np.ndarray  # a mask of the given trials that loading did not reject

    def __len__(self) -> int:
        return sum(len(array.data) for array in self.arrays)


def as_epochs_list(X: Any) -> list[mne.BaseEpochs] | None:
    """Return the Epochs that ``X`` consists of, or None if it is something else."""
    if isinstance(X, mne.BaseEpochs):
        return [X]
    # scikit-learn's splitters turn Epochs into a list of one-trial Epochs.
    if isinstance(X, list | tuple) and any(isinstance(x, mne.BaseEpochs) for x in X):
        if not all(isinstance(x, mne.BaseEpochs) for x in X):
            raise TypeError("The list mixes Epochs with other things. Give one kind.")
        return list(X)
    return None


def load_epochs(epochs: mne.BaseEpochs) -> mne.BaseEpochs:
    """Return the Epochs with their data in memory, leaving the caller's as they are."""
    if epochs.preload or not len(epochs.events):
        return epochs
    require_memory(
        8 * len(epochs.events) * len(epochs.ch_names) * len(epochs.times),
        task=f"Loading {len(epochs.events)} trials",
        reduce="the sampling rate, the trials' length or their number",
    )
    # Loading drops rejected trials in place, hence the copy.
    with mne.use_log_level("warning"):
        return epochs.copy().load_data()


def read_trials(X: Any) -> Trials:
    """Check Epochs, a list of Epochs or an array, with no copy of loaded data."""
    if isinstance(X, Trials):
        return X
    parts = as_epochs_list(X)
    if parts is None:
        data = _read_array(X)
        return Trials([TrialArray(data, None, 0.0)], None, np.ones(len(data), bool))
    arrays, loaded, names, codes, kept = [], [], [], [], []
    for given in parts:
        epochs = load_epochs(given)
        if epochs is given:
            kept += [True] * len(epochs.events)
        else:
            kept += np.isin(given.selection, epochs.selection).tolist()
        if own := epochs.events[:, 2].tolist():
            data = _require_real(epochs.get_data(copy=False))
            arrays.append(TrialArray(data, epochs.info, epochs.times[0]))
            loaded.append(epochs)
            named = {code: str(name) for name, code in epochs.event_id.items()}
            names += [normalize("NFC", named.get(code, str(code))) for code in own]
            codes += own
    if not arrays:
        raise ValueError(
            "The Epochs hold no trials. If all were dropped, epochs.drop_log says why."
        )
    arrays = [
        array._replace(ends=ends)
        for array, ends in zip(arrays, find_ends(loaded), strict=True)
    ]
    return Trials(arrays, Events(np.array(names), np.array(codes)), np.array(kept))


def read_labelled(
    X: Any, y: Any = None, groups: Any = None, sample_weight: Any = None
) -> tuple[Trials, Labels]:
    """Check trials to train on, of two classes or more.

    With ``y=None`` the classes are the Epochs' events. Epochs that are not loaded may
    still reject trials, whose labels are then dropped too.
    """
    trials = read_trials(X)
    labels = Labels(
        *name_labels(read_y(y, trials.kept), trials.events),
        read_groups(groups, trials.kept),
        read_weights(sample_weight, trials.kept),
    )
    return trials, labels.select(np.arange(len(trials)))


def _read_array(X: Any) -> np.ndarray:
    if isinstance(X, mne.io.BaseRaw | mne.Evoked):
        raise TypeError(
            f"Expected single trials, got {type(X).__name__}. Cut the recording into "
            "trials with mne.Epochs(raw, events, tmin=-1, tmax=4, baseline=None)."
        )
    if isinstance(X, list | tuple) and len(shapes := {np.shape(x) for x in X}) > 1:
        raise ValueError(
            f"The trials differ in shape: {list_names(sorted(shapes))}. Give them all "
            "the same channels and length."
        )
    if np.ma.is_masked(X):
        X = X.astype(float).filled(np.nan)
    data = np.asarray(X)
    if data.ndim != 3 or not data.size:
        message = (
            "Expected mne.Epochs or a non-empty array of shape (n_trials, n_channels, "
            f"n_times), got {type(X).__name__} of shape {data.shape}."
        )
        if data.ndim == 2:
            message += (
                " MNE's SlidingEstimator and GeneralizingEstimator pass one time point "
                "at a time, but this needs a stretch of signal: use "
                "bci2dml.decode_over_time(epochs) in their place. If this is one "
                "trial, give it a first axis of length 1."
            )
        raise ValueError(message)
    return _require_real(data)


def _require_real(data: np.ndarray) -> np.ndarray:
    if data.dtype.kind not in "fiu":
        raise ValueError(
            f"The trials must be real numbers, got {data.dtype}. Give the signal "
            "itself, as floats or integers."
        )
    return data


def require_finite(
    data: np.ndarray, channels: np.ndarray, names: list[str] | None, first_trial: int
) -> None:
    """Name the first trial and picked channel with a NaN or an infinite sample."""
    with np.errstate(invalid="ignore", over="ignore"):
        suspects = ~np.isfinite(data.sum(axis=2)[:, channels])
    for trial, row in zip(*suspects.nonzero(), strict=True):
        # A sum of low-precision samples can overflow though each is finite.
        if not np.isfinite(data[trial, channels[row]]).all():
            channel = channels[row] if names is None else names[channels[row]]
            raise ValueError(
                f"Trial {first_trial + trial} (counting from 0) has a NaN or infinite "
                f"sample in channel {channel}. Drop that trial, or leave the channel "
                "out with picks."
            )


def read_covariances(X: Any) -> np.ndarray:
    """Return one covariance or several as a stack."""
    trials = read_trials(X[None] if getattr(X, "ndim", 3) == 2 else X)
    if trials.events is not None:
        raise ValueError(
            'matrix="covariance" takes an array of covariances. For Epochs, use '
            'matrix="power".'
        )
    return trials.arrays[0].data


def is_simulated(info: mne.Info) -> bool:
    """Tell whether a recording describes itself as simulated."""
    return (info["description"] or "").startswith("Simulated")
