"""Time and memory to read a long recording, beside its library's reader alone.

    python benchmarks/reading.py [--minutes 60]

The files hold noise on 64 channels at 1,000 Hz. Each is read whole in a process of its
own, and memory is the rise of that process's peak. Files of cut trials hold 200 trials
of 22 channels and 1,000 samples, and then ten times as many.
"""

import argparse
import resource
import struct
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import mne
import numpy as np
import pandas as pd
import pyxdf
from scipy.io import loadmat, savemat

from bci2dml._reading.formats import open_recording

N_CHANNELS, SFREQ = 64, 1000


def write_files(folder: Path, minutes: int) -> None:
    """Write the same minute over and over as a table, as XDF and as EDF."""
    minute = np.random.default_rng(0).normal(0, 10, (60 * SFREQ, N_CHANNELS)).round(2)
    names = [f"E{number}" for number in range(N_CHANNELS)]
    rows = pd.DataFrame(minute).to_csv(header=False, index=False)
    with (folder / "run.csv").open("w") as file:
        file.writelines([",".join(names) + "\n", *[rows] * minutes])

    def chunk(tag: int, contents: bytes) -> bytes:
        return struct.pack("<BIHI", 4, len(contents) + 6, tag, 1) + contents

    header = (
        f"<info><name>Amp</name><type>EEG</type><channel_count>{N_CHANNELS}"
        f"</channel_count><nominal_srate>{SFREQ}</nominal_srate><channel_format>"
        "float32</channel_format></info>"
    )
    samples = np.zeros(len(minute), f"u1,<f8,({N_CHANNELS},)<f4")
    samples["f0"], samples["f2"] = 8, minute
    with (folder / "run.xdf").open("wb") as file:
        file.write(b"XDF:" + chunk(2, header.encode()) + chunk(4, bytes(16)))
        for number in range(minutes):
            samples["f1"] = 60 * number + np.arange(len(minute)) / SFREQ
            file.write(chunk(3, struct.pack("<BI", 4, len(minute)) + samples.tobytes()))
    info = mne.create_info(names, SFREQ, "eeg")
    raw = mne.io.RawArray(np.tile(1e-6 * minute.T, minutes), info, verbose="error")
    raw.export(folder / "run.edf", verbose="error")


def write_trials(folder: Path, n_trials: int) -> None:
    """Write cut trials for NumPy, for MATLAB and as a table."""
    X = np.random.default_rng(0).normal(0, 10, (n_trials, 22, SFREQ)).round(2)
    y = np.arange(n_trials) % 2
    np.savez(folder / "trials.npz", X=X, y=y)
    savemat(folder / "trials.mat", {"X": X, "y": y})
    table = pd.DataFrame(np.vstack(list(X.mT))).add_prefix("Ch")
    table["trial"], table["label"] = np.arange(n_trials).repeat(SFREQ), y.repeat(SFREQ)
    table.to_csv(folder / "trials.csv", index=False)


def with_numpy(path: Path) -> Any:
    """Read all of a file's arrays."""
    return dict(np.load(path))


def ours(path: Path) -> Any:
    """Read all of a file's samples with this package."""
    return open_recording(path, {"sfreq": SFREQ}).load_data()


def with_mne(path: Path) -> Any:
    """Read all of a file's samples with MNE."""
    return mne.io.read_raw(path, preload=True, verbose="error")


def measure(read: Callable[[Path], Any], path: Path) -> tuple[float, int]:
    """Return the processor's seconds, and the rise of the peak memory."""
    warnings.simplefilter("ignore")
    mne.set_log_level("error")
    before, start = resource.getrusage(resource.RUSAGE_SELF), time.process_time()
    read(path)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return time.process_time() - start, peak - before.ru_maxrss


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=60)
    minutes = parser.parse_args().minutes
    peers = {"run.edf": with_mne, "run.csv": pd.read_csv, "run.xdf": pyxdf.load_xdf}
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        pool.submit(write_files, Path(folder), minutes).result()
        for name, peer in peers.items():
            own, theirs = (
                pool.submit(measure, read, Path(folder, name)).result()
                for read in (ours, peer)
            )
            seconds, memory = np.divide(own, theirs)
            print(f"{name}: {seconds:.2f} of the time, {memory:.2f} of the memory")
        peers = {
            "trials.npz": with_numpy,
            "trials.mat": loadmat,
            "trials.csv": pd.read_csv,
        }
        found = {}
        for count in (200, 2000):
            pool.submit(write_trials, Path(folder), count).result()
            for name, peer in peers.items():
                found[name, count] = [
                    pool.submit(measure, read, Path(folder, name)).result()
                    for read in (ours, peer)
                ]
        for name in peers:
            (small, _), (large, theirs) = found[name, 200], found[name, 2000]
            print(
                "{}: {:.1f} of the time, {:.1f} of the memory; ten times the trials "
                "take "
                "{:.1f} and {:.1f} times as much".format(
                    name, *np.divide(large, theirs), *np.divide(large, small)
                )
            )
