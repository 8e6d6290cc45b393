"""Decoder's accuracy when C3 fails after training, and how often that is noticed.

    python benchmarks/failing_electrodes.py DATA

It uses the folds of protocol.py, in the window from 1 to 2 s, and also PhysioNet's
whole cap and an average reference, taken after the fault. "unscreened" is the accuracy
with no check. "flagged" is the share of clean trials with any fault, and otherwise of
those in which C3, or the stall, is named.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import mne
import numpy as np
import pandas as pd
from protocol import SETS, Recording, list_recordings, read_trials, split

from bci2dml import Decoder

CAPS = (*SETS, "whole cap", "average")
RNG = np.random.default_rng(0)


def _pops(times: np.ndarray, count: int) -> np.ndarray:
    since = times - RNG.uniform(1.1, 1.9, (count, 1))
    return 300e-6 * (since > 0) * np.exp(-since.clip(0) / 0.2)


# From C3's trials in volts, (n_trials, n_times), and their times in seconds.
FAULTS: dict[str, Callable[[np.ndarray, np.ndarray], Any]] = {
    "clean": lambda x, t: x,
    "flat": lambda x, t: 0,
    "noisy": lambda x, t: x + RNG.normal(0, 200e-6, x.shape),
    "hum": lambda x, t: x + 500e-6 * np.sin(2 * np.pi * 50 * t),
    "railed": lambda x, t: np.where(t > 1.5, 3e-3, x),
    "clipping": lambda x, t: x.clip(*np.quantile(x, [0.25, 0.75], 1)[..., None]),
    "popping": lambda x, t: x + _pops(t, len(x)),
    "gain 2": lambda x, t: 2 * x,
    "stall": lambda x, t: x,  # all channels, from 1.3 to 1.6 s
}


def measure(data: Path, cap: str, who: Recording, development: bool) -> Iterator[Any]:
    """Yield a row for each fold and fault of one recording."""
    epochs, runs = read_trials(data, who._replace(set=cap) if "cap" in cap else who)
    X, y, times = epochs.get_data(), epochs.events[:, 2], epochs.times
    c3, held = epochs.ch_names.index("C3"), (times > 1.3) & (times < 1.6)
    decoder = Decoder(sfreq=epochs.info["sfreq"], cue=-times[0], tmin=1, tmax=2)

    def reference(trials: np.ndarray) -> np.ndarray:
        return trials - (cap == "average") * trials.mean(axis=1, keepdims=True)

    for train, test in split(who, y, runs, development):
        model = decoder.fit(reference(X[train]), y[train])._model
        for name, fault in FAULTS.items() if cap == "motor" else [*FAULTS.items()][:3]:
            trials = X[test]
            trials[:, c3] = fault(trials[:, c3], times)
            if name == "stall":
                trials[..., held] = trials[..., [held.argmax()]]
            batches = list(decoder.window_._batches(reference(trials)))
            windows = np.concatenate([batch.signals for batch in batches])
            raw = np.concatenate([batch.raw for batch in batches])
            mended, faults = model.screen(windows, raw=raw)
            scores = model.scores(mended)
            flagged = {
                "clean": faults.failing.any(axis=1) | faults.stalled | faults.swamped,
                "stall": faults.stalled,
            }.get(name, faults.failing[:, c3])
            hits = (
                model.readout.logits(s).argmax(axis=1) + 1 == y[test]
                for s in (scores, model.scores(windows))
            )
            yield cap, name, who.subject, *(100 * v.mean() for v in (*hits, flagged))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", default=CAPS, choices=CAPS)
    parser.add_argument("--development", action="store_true")
    args = parser.parse_args()
    mne.set_log_level("error")
    warnings.simplefilter("ignore")
    for cap in args.sets:
        recordings = list_recordings(args.data, [cap if cap in SETS else "motor"])
        table = pd.DataFrame(
            (
                r
                for w in recordings
                for r in measure(args.data, cap, w, args.development)
            ),
            columns=["set", "fault", "subject", "accuracy", "unscreened", "flagged"],
        )
        means = (
            table.drop(columns="subject").groupby(["set", "fault"], sort=False).mean()
        )
        clean = table[table["fault"] == "clean"].groupby("subject")["flagged"].mean()
        print(means.round(1))
        print("Clean trials flagged:", clean[clean > 0].round(1).to_dict(), flush=True)
