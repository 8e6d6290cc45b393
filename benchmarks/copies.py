"""How often copies of real trials are missed or imagined, and what the search costs.

    python benchmarks/copies.py DATA

DATA is as for protocol.py. Each recording's first 15 trials are sought in a processed
copy of them, which is cut from the same trials and so is shorter. For false alarms,
each recording is searched for itself and for all the others. The cost is that of a
study of noise, set beside one fit of CSP+LDA for each of its subjects.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import mne
import numpy as np
import pandas as pd
from protocol import (
    ALL_CHANNELS,
    CONFIRMATION,
    GRASP,
    MORE_PEOPLE,
    list_recordings,
    read_trials,
)
from threadpoolctl import threadpool_limits

from bci2dml import BandpassWindow
from bci2dml._signal.copies import find_known, find_repeats, fingerprint_trials
from bci2dml.baselines import make_baselines

SETS = (ALL_CHANNELS, MORE_PEOPLE, CONFIRMATION, "IV-2b", "IV-IIa four", GRASP)
WINDOW = BandpassWindow(tmin="auto", tmax="auto")
Epochs = mne.BaseEpochs


def shifted(epochs: Epochs, seconds: float) -> Epochs:
    """Return the trials as if their cues had come later."""
    return epochs.crop(max(epochs.tmin, 0) + seconds).shift_time(0, relative=False)


def forward(epochs: Epochs) -> Epochs:
    """Band-pass with a delay that differs by frequency."""
    return epochs.filter(8, 30, method="iir", phase="forward")


CHANGES: dict[str, Callable[[Epochs], Epochs]] = {
    "new reference": lambda e: e.set_eeg_reference(e.ch_names[:1]),
    "resampled": lambda e: e.resample(100),
    "a channel lost": lambda e: e.pick(e.ch_names[1:]),
    "shifted by a sample": lambda e: shifted(e, 1 / e.info["sfreq"]),
    "shifted by a quarter": lambda e: shifted(e, (e.tmax - max(e.tmin, 0)) / 4),
    "8-30 Hz, causal": forward,
    "8-12 Hz": lambda e: e.filter(8, 12),
    "several at once": lambda e: shifted(
        forward(e).pick(e.ch_names[1:]).set_eeg_reference().resample(100), 0.13
    ),
}


def real_recordings(data: Path) -> Iterator[tuple[str, Epochs]]:
    """Yield each recording with the name of its set."""
    for recording in list_recordings(data, SETS):
        name = MORE_PEOPLE if recording.set == CONFIRMATION else recording.set
        yield name, read_trials(data, recording)[0]
    short = [("P300", "muse_p300_day1", 256), ("P300", "muse_p300_day2", 256)]
    for name, file, sfreq in [*short, ("key presses", "bci2_iv", 100)]:
        X = np.load(data / f"eeg/{file}.npz")["X"].astype(float)
        yield name, mne.EpochsArray(1e-6 * X, mne.create_info(X.shape[1], sfreq, "eeg"))


def measure_errors(data: Path) -> None:
    """Print the copied trials that are found, in percent, and the false alarms."""
    rows, known, alarms = [], [], 0
    for name, epochs in real_recordings(data):
        prints = fingerprint_trials(epochs, WINDOW)
        alarms += (
            bool(len(find_repeats(prints))) + find_known(prints, known).any(1).sum()
        )
        known.append(prints)
        for change, apply in CHANGES.items():
            copy = fingerprint_trials(apply(epochs[:15]), WINDOW)
            found = find_known(copy, [prints]).mean()
            rows.append({"set": name, "copy": change, "found": 100 * found})
    table = pd.DataFrame(rows).pivot_table("found", "copy", "set", sort=False)
    print(table.round().astype(int).to_string())
    n_trials, n_pairs = sum(map(len, known)), len(known) * (len(known) + 1) // 2
    print(
        f"\n{alarms} false alarms in {n_pairs} pairs of recordings, {n_trials} trials"
    )


def measure_cost() -> None:
    """Print a study's search over the time of its peer's fits."""
    rng, info = np.random.default_rng(0), mne.create_info(22, 250, "eeg")
    peer, labels = make_baselines()["CSP+LDA"], np.arange(200) % 2
    known, seconds = [], np.zeros(3)
    for count in range(1, 201):
        epochs = mne.EpochsArray(rng.normal(size=(200, 22, 1250)), info, tmin=-1)
        times = [time.perf_counter()]
        prints = fingerprint_trials(epochs, WINDOW)
        times.append(time.perf_counter())
        find_known(prints, known)
        times.append(time.perf_counter())
        peer.fit(epochs, labels)
        seconds += np.diff([*times, time.perf_counter()])
        known.append(prints)
        if count in (20, 200):
            size = sum(each.phases.nbytes + each.digests.nbytes for each in known)
            print(
                f"{count} subjects of 200 trials: fingerprints {seconds[0]:.1f} s and "
                f"{size / 2**20:.0f} MiB, search {seconds[1]:.1f} s; together "
                f"{seconds[:2].sum() / seconds[2]:.1f} fits of CSP+LDA a subject"
            )


def main() -> None:
    """Measure both."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    mne.set_log_level("error")
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        measure_errors(data)
        measure_cost()


if __name__ == "__main__":
    main()
