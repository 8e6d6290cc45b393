"""The IV-IIa rows of the paper's Table 5, measured beside published.

    python benchmarks/table_5.py DATA [--jobs 2]

Each subject's session T trains and session E tests, for the left against the right
hand, at 1-2 s and at 0.5-2.5 s after the cue. DATA/eeg holds iv2a_A01.npz to
iv2a_A09.npz, with X (trials, 22, samples), microvolts_per_step, y (1 left, 2 right),
is_test, ch_names, sfreq and tmin. To download the competition's own files instead, run
`bci2dml benchmark BCI4IIa`.
"""

import argparse
import warnings
from pathlib import Path

import mne
import pandas as pd
from joblib import Parallel, delayed
from protocol import read_iv_iia_sessions
from threadpoolctl import threadpool_limits

from bci2dml import Decoder
from bci2dml._evaluation.methods import (
    DECODER,
    METHODS,
    PAPER_AUGMENTED,
    WHITENED,
)
from bci2dml.benchmarking._published import published_table
from bci2dml.benchmarking._summary import format_table5

WINDOWS = (1.0, 2.0), (0.5, 2.5)
PUBLISHED = published_table().query("dataset == 'BCI4IIa'")
NAMES = [*PUBLISHED["pipeline"].unique(), PAPER_AUGMENTED, WHITENED, DECODER]


def score_subject(data: Path, subject: int, tmin: float, tmax: float) -> pd.DataFrame:
    """Return each pipeline's accuracy in % on session E of ``subject``."""
    ignore_warnings = warnings.catch_warnings(action="ignore")
    with mne.use_log_level("error"), threadpool_limits(1), ignore_warnings:
        train, test = read_iv_iia_sessions(data, subject)
        accuracies = [
            METHODS[name](Decoder(tmin=tmin, tmax=tmax))
            .fit(train, train.events[:, 2])
            .score(test, test.events[:, 2])
            for name in NAMES
        ]
    table = pd.DataFrame({"pipeline": NAMES, "measured_percent": accuracies})
    table["measured_percent"] *= 100
    return table.assign(dataset="BCI4IIa", subject=f"A{subject:02}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    for window in WINDOWS:
        tasks = (delayed(score_subject)(args.data, n, *window) for n in range(1, 10))
        measured = pd.concat(Parallel(args.jobs)(tasks))
        print("{:g} to {:g} s after the cue".format(*window))
        print(format_table5(measured.merge(PUBLISHED, "left")), end="\n\n")
