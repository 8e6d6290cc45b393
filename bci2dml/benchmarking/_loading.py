"""Getting one subject's trials out of MOABB."""

import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import mne
import numpy as np
import pandas as pd

from .._download import data_folder

# MOABB has no field for the cue. These datasets' intervals start well after theirs.
_CUES = {"Yang2025": 0}
_PHYSIONET = "PhysionetMotorImagery"


def cue_time(dataset: Any) -> float:
    """Return the cue's time on the axis of a MOABB dataset's Epochs, in seconds."""
    # Other intervals start with the cue, unless they reach back before the event.
    return float(_CUES.get(dataset.code, max(dataset.interval[0], 0)))


def physionet_subjects(dataset: Any, subjects: Iterable[int]) -> tuple[int, ...]:
    """Return the subjects if they are PhysioNet's, whom the motor prior may know."""
    return tuple(map(int, subjects)) if dataset.code == _PHYSIONET else ()


def load_subject(
    dataset: Any, paradigm: Any, subject: int
) -> tuple[mne.BaseEpochs, np.ndarray, pd.DataFrame]:
    """Return a subject's Epochs, and each trial's class name, session and run."""
    with (
        _config_untouched(dataset),
        mne.use_log_level("error"),
        warnings.catch_warnings(),
    ):
        # MOABB's loaders cause this one, and the user can do nothing about it.
        warnings.filterwarnings("ignore", "Montage name 'standard_", FutureWarning)
        epochs, labels, metadata = paradigm.get_data(
            dataset, [subject], return_epochs=True
        )
    return epochs, labels, metadata[["session", "run"]].astype(str)


@contextmanager
def _config_untouched(dataset: Any) -> Iterator[None]:
    """Name the default data folder, which MOABB would else save in MNE's config."""
    if mne.get_config("MNE_DATA") is not None:
        yield
        return
    folder = data_folder("")
    if getattr(dataset, "path", None) is None:
        folder.mkdir(parents=True, exist_ok=True)
    os.environ["MNE_DATA"] = str(folder)
    try:
        yield
    finally:
        del os.environ["MNE_DATA"]
