"""How often the input checks act on real recordings, and what that does to the score.

    python benchmarks/false_alarms.py DATA [--jobs 2]

The folds are those of protocol.py, IV-IIa's two sessions, Competition II's set IV, the
two days of the P300 recording, and the two halves of the Graz and BCI2000 runs in
DATA/files. No fault is added, though some recordings have real ones. "interpolated" and
"rejected" are percentages of the test trials. "refused" counts the folds that raised an
error. "across subjects" tests each first fold's decoder on every trial of the next
recording of its set, one at a time, and counts the trials that raised an error.
"""

import argparse
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import mne
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from protocol import (
    ALL_CHANNELS,
    CONFIRMATION,
    DEVELOPMENT_SETS,
    folds,
    list_recordings,
    read_iv_iia_sessions,
)
from threadpoolctl import threadpool_limits

from bci2dml import Decoder
from bci2dml._evaluation.folds import roc_auc
from bci2dml._reading.recordings import read_session

FILES = {"graz_imagery.gdf": ("769", "770"), "bci2000_imagery.dat": ("1", "2")}
WAVEFORM = {"matrix": "waveform", "l_freq": 1, "h_freq": 20, "tmin": None, "tmax": None}
Fold = tuple[dict[str, Any], Any, Any]  # the settings, training and test Epochs


def make_epochs(stored: Any, sfreq: float, mask: Any = slice(None)) -> mne.BaseEpochs:
    """Return the trials of an .npz file's ``X`` and ``y`` that ``mask`` selects."""
    X, y = stored["X"][mask].astype(float), stored["y"][mask].astype(int) + 1
    events = np.column_stack([np.arange(len(y)) * X.shape[2], 0 * y, y])
    return mne.EpochsArray(X, mne.create_info(X.shape[1], sfreq, "eeg"), events)


def read_recordings(data: Path, name: str) -> Iterator[list[Fold]]:
    """Yield the folds of each recording in the set ``name``."""
    if name == "IV-IIa sessions":
        for subject in range(1, 10):
            yield [({}, *read_iv_iia_sessions(data, subject))]
    elif name == "Competition II":
        stored = np.load(data / "eeg/bci2_iv.npz")
        masks = ~stored["is_test"], stored["is_test"]
        yield [({}, *(make_epochs(stored, 100, mask) for mask in masks))]
    elif name == "P300":
        days = (np.load(data / f"eeg/muse_p300_day{day}.npz") for day in (1, 2))
        yield [(WAVEFORM, *(make_epochs(day, 256) for day in days))]
    elif name in FILES:
        cues, window = {cue: cue for cue in FILES[name]}, Decoder()._recipe().window
        epochs = read_session([data / "files" / name], cues, window)
        yield [({}, epochs[: len(epochs) // 2], epochs[len(epochs) // 2 :])]
    else:
        for recording in list_recordings(data, [name]):
            yield [(f.window, f.train, f.test) for f in folds(data, recording, False)]


def measure_fold(settings: dict[str, Any], train: Any, test: Any) -> dict[str, float]:
    """Return what the checks did in one fold, and the ROC-AUC with and without them."""
    row = {"refused": 1.0}
    with suppress(ValueError):
        for name, check in (("unchecked", False), ("ROC-AUC", True)):
            decoder = Decoder(**settings, check_electrodes=check).fit(train)
            probabilities = decoder.predict_proba(test)
            row[name] = 100 * roc_auc(
                test.events[:, 2], probabilities, decoder.classes_
            )
        faults = [
            decoder._model.screen(batch.signals, batch.absent, batch.raw)[1]
            for batch in decoder.window_._batches(test)
        ]
        failing = np.concatenate([each.failing.any(axis=1) for each in faults])
        rejected = np.concatenate([each.swamped for each in faults])
        row |= {"interpolated": 100 * failing.mean(), "rejected": 100 * rejected.mean()}
        row["refused"] = 0.0
    return row


def count_errors(fold: Fold, other: Any) -> int:
    """Return how many single trials of ``other`` the decoder of ``fold`` raises on."""
    decoder, count = Decoder(**fold[0]).fit(fold[1]), len(other)
    for index in range(len(other)):
        with suppress(ValueError):
            decoder.predict_proba(other[index])
            count -= 1
    return count


def measure_set(data: Path, name: str) -> pd.Series:
    """Return the row of the set ``name``."""
    rows, n_errors, n_trials, previous = [], 0, 0, None
    ignore_warnings = warnings.catch_warnings(action="ignore")
    with mne.use_log_level("error"), threadpool_limits(1), ignore_warnings:
        for recording in read_recordings(data, name):
            rows += [measure_fold(*fold) for fold in recording]
            if previous is not None:
                n_errors += count_errors(previous, recording[0][2])
                n_trials += len(recording[0][2])
            previous = recording[0]
    table = pd.DataFrame(rows)
    means = table.drop(columns="refused").mean().round(1).astype(object)
    means["refused"] = f"{table['refused'].sum():.0f} of {len(table)}"
    means["across subjects"] = f"{n_errors} of {n_trials}"
    return means.rename(name)


if __name__ == "__main__":
    names = [*DEVELOPMENT_SETS, ALL_CHANNELS, "Competition II", "P300", *FILES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--sets", nargs="+", default=[*names, CONFIRMATION, "IV-IIa sessions"]
    )
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    tasks = (delayed(measure_set)(args.data, name) for name in args.sets)
    print(pd.DataFrame(Parallel(args.jobs)(tasks)).to_string())
