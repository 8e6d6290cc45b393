"""EEGLAB's files, which hold continuous data or epochs under one extension."""

from pathlib import Path
from typing import Any

import mne
import numpy as np
from pymatreader import read_mat

from .._warnings import LeftOutWarning, warn


def read_eeglab(path: Path, options: dict[str, Any]) -> mne.io.BaseRaw | mne.BaseEpochs:
    """Open a ``.set`` file, less the epochs that are marked as rejected in it."""
    try:
        return mne.io.read_raw_eeglab(path, **options)
    except TypeError:
        epochs = mne.read_epochs_eeglab(path, **{"verbose": "error"} | options)
    contents = read_mat(path, variable_names=["EEG", "epoch", "reject"])
    contents = contents.get("EEG", contents)
    if any("/" in name for name in epochs.event_id):
        _name_by_cue(epochs, contents["epoch"])
    marks = contents["reject"] if isinstance(contents.get("reject"), dict) else {}
    flags = [np.ravel(marks.get(key, [])) for key in ("rejmanual", "rejglobal")]
    rejected = sorted({trial for f in flags for trial in np.flatnonzero(f)})
    if rejected:
        warn(
            f"Left out {len(rejected)} of {len(epochs)} trials: rejected in EEGLAB.",
            LeftOutWarning,
        )
    return epochs.drop(rejected)


def _name_by_cue(epochs: mne.BaseEpochs, table: dict[str, Any]) -> None:
    """Name each epoch after its event at time 0, where MNE joins all that it holds."""
    names = []
    for types, times in zip(table["eventtype"], table["eventlatency"], strict=True):
        lags = np.abs(np.ravel(times).astype(float))
        locking = np.ravel(types).astype(str)[lags == lags.min()]
        names.append("/".join(dict.fromkeys(locking)))
    epochs.event_id = {
        name: code for code, name in enumerate(sorted(set(names)), start=1)
    }
    epochs.events[:, 2] = [epochs.event_id[name] for name in names]
