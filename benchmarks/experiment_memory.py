"""The memory and the bar's delay in a long session, on a simulated clock.

    python benchmarks/experiment_memory.py [--hours 3]

Noise on 64 channels at 500 Hz goes through the recorder, the decoding and the learner's
process of `bci2dml experiment`, as fast as they take it. In the first and the last ten
minutes each fit is waited for; in between, a fit takes all the trials that came during
the one before. Memory is the peak of both processes together. The delay is the time
that an update of the bar takes, beside that of filtering the same trial with SciPy.
"""

import argparse
import tempfile
import threading
import time
import warnings
from contextlib import closing
from pathlib import Path

import mne
import numpy as np
import pandas as pd
import psutil
from scipy.signal import butter, sosfilt
from threadpoolctl import threadpool_limits

from bci2dml._experiment.background import BackgroundLearner
from bci2dml._experiment.cued import CuedDecoding, cued_learner, online_decoder
from bci2dml._experiment.design import Design
from bci2dml._experiment.recorder import Recorder
from bci2dml._experiment.session import SessionFolder

SFREQ, CHUNK, TRIAL_SECONDS, CUE = 500, 50, 8.5, 3.5
TEN_MINUTES = round(600 / TRIAL_SECONDS)  # in trials


def watch(sizes: list[float]) -> None:
    """Note the MiB of this process and its children, for ever."""
    while True:
        family = [psutil.Process(), *psutil.Process().children()]
        sizes.append(sum(each.memory_info().rss for each in family) / 2**20)
        time.sleep(0.05)


def play(
    decoding: CuedDecoding, recorder: Recorder, number: int, signal: np.ndarray
) -> float:
    """Give one trial, and return the median seconds of its updates."""
    stamps, delays = number * TRIAL_SECONDS + np.arange(signal.shape[1]) / SFREQ, []
    decoding.cue(number * TRIAL_SECONDS + CUE, number % 2)
    recorder.begin_trial(Design.classes[number % 2])
    for start in range(0, len(stamps), CHUNK):
        began, part = time.perf_counter(), slice(start, start + CHUNK)
        recorder.append(signal[:, part])
        for outcome in decoding.push(signal[:, part], stamps[part]):
            if outcome.state == "running":
                delays.append(time.perf_counter() - began)
            else:
                recorder.end_trial(outcome.n_since_cue, Design().duration, None, np.nan)
    return float(np.median(delays)) if delays else np.nan


def measure(hours: float, root: Path) -> pd.DataFrame:
    """Return a row for each trial."""
    names = mne.channels.make_standard_montage("biosemi64").ch_names
    info, design = mne.create_info(names, SFREQ, "eeg"), Design()
    folder = SessionFolder(root, "01", None, design, True)
    decoder = online_decoder(design.duration, design.classes, prior="motor")
    learner = BackgroundLearner(cued_learner(decoder, design.classes, info))
    decoding = CuedDecoding(learner, info, design.duration)
    rng, rows, sizes = np.random.default_rng(0), [], []
    sos = butter(5, (8, 30), "band", fs=SFREQ, output="sos")
    threading.Thread(target=watch, args=[sizes], daemon=True).start()
    count = round(3600 * hours / TRIAL_SECONDS)
    with threadpool_limits(1), closing(learner), folder.claimed():
        for first in range(0, count, design.n_trials):
            recorder = Recorder(folder.next_run(), info, True)
            for number in range(first, min(first + design.n_trials, count)):
                signal = rng.normal(0, 1e-5, (64, round(TRIAL_SECONDS * SFREQ)))
                delay = play(decoding, recorder, number, signal)
                began = time.perf_counter()
                sosfilt(sos, signal)
                peer = time.perf_counter() - began
                while (
                    learner.is_busy and not TEN_MINUTES < number < count - TEN_MINUTES
                ):
                    decoding.learned = learner.poll() or decoding.learned
                    time.sleep(0.01)
                rows.append((max(sizes, default=np.nan), 1000 * delay, delay / peer))
                sizes.clear()
            recorder.close(is_complete=True)
    return pd.DataFrame(rows, columns=["MiB", "delay, ms", "delay / SciPy's filter"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=3)
    mne.set_log_level("error")
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        table = measure(parser.parse_args().hours, Path(scratch))
    parts = table.groupby(table.index // TEN_MINUTES * 10)
    summary = parts.median().assign(MiB=parts["MiB"].max())
    print(summary.rename_axis("from minute").round(1).to_string())
