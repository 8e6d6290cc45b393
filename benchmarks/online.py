"""Online accuracy from no calibration: each trial is decided, and then learned from.

    python benchmarks/online.py DATA [--sets confirmation ...] [--orders 2] [--jobs 2]

The sets are those of protocol.py. A session's trials go through the learner of
`bci2dml experiment`: in shuffled orders for PhysioNet, whose cues nearly alternate, and
otherwise as recorded. No rest comes before them, so the first four trials are not
scored. The prior that does not learn is aligned to the trials so far, without their
labels. TS+LR is refitted after each trial, and guesses until it has two of each class.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mne
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from peers import paired
from protocol import (
    CONFIRMATION,
    GRASP,
    MORE_PEOPLE,
    PEERS_WINDOW,
    Recording,
    list_recordings,
    read_trials,
)

from bci2dml import motor_prior
from bci2dml._experiment.cued import online_decoder
from bci2dml._live.learner import FEWEST_TO_ALIGN, Learner, Trial
from bci2dml.baselines import make_baselines

SHUFFLED = ("motor", MORE_PEOPLE, CONFIRMATION)
DEVELOPMENT = ("motor", MORE_PEOPLE, "IV-2b", GRASP)
STAGES = (FEWEST_TO_ALIGN, 10, 20, 45, 80, 200)  # trials so far


class Unlabelled(Learner):
    """A learner that only aligns."""

    uses_labels = False


def ours(
    kind: type[Learner], epochs: mne.BaseEpochs, codes: np.ndarray, prior: Any
) -> Iterator[float]:
    """Yield whether each trial was right."""
    names = sorted(epochs.event_id, key=epochs.event_id.get)
    decoder = online_decoder(min(epochs.tmax, 4), names, prior=prior)
    learner = kind(decoder._recipe(), names, epochs.info, epochs.tmin)
    for index, (signal, code) in enumerate(zip(epochs.get_data(), codes, strict=True)):
        model, columns, *_ = learner.learn()
        if model is None:
            yield 0.5
        else:
            logits = model.readout.logits(model.scores(model.windows(epochs[index])))
            yield logits[0, columns].argmax() == code
        learner.add([Trial(signal, code)])


def tangent_space(epochs: mne.BaseEpochs, codes: np.ndarray) -> Iterator[float]:
    """Do the same for TS+LR."""
    pipeline = make_baselines(tmin=PEERS_WINDOW[0], tmax=PEERS_WINDOW[1])["TS+LR"]
    C = pipeline[:2].set_params(bandpasswindow__causal=True).fit_transform(epochs)
    for count, code in enumerate(codes):
        if np.bincount(codes[:count], minlength=2).min() < 2:
            yield 0.5
        else:
            fitted = pipeline[2:].fit(C[:count], codes[:count])
            yield fitted.predict(C[[count]])[0] == code


def measure(data: Path, recording: Recording, n_orders: int) -> pd.DataFrame:
    """Return a row for each trial of a person's session, in each order."""
    with mne.use_log_level("error"), warnings.catch_warnings(action="ignore"):
        epochs, runs = read_trials(data, recording)
        orders = [np.flatnonzero((runs == 1) | (recording.set != "IV-2b"))]
        if recording.set in SHUFFLED:
            rng = np.random.default_rng(recording.subject)
            orders = [rng.permutation(len(runs)) for _ in range(n_orders)]
        is_known = recording.set == "motor"
        prior, tables = motor_prior(exclude=recording.subject if is_known else ()), []
        for trials in (epochs[order] for order in orders):
            codes = np.unique(trials.events[:, 2], return_inverse=True)[1]
            right = {
                "learning": [*ours(Learner, trials, codes, prior)],
                "not learning": [*ours(Unlabelled, trials, codes, prior)],
                "TS+LR": [*tangent_space(trials, codes)],
            }
            tables.append(100 * pd.DataFrame(right, dtype=float)[FEWEST_TO_ALIGN:])
    table = pd.concat(tables).rename_axis("trial").reset_index()
    return table.assign(set=recording.set, subject=recording.subject)


def report(table: pd.DataFrame) -> None:
    """Print the accuracies by set, and the lead of learning as the trials go on."""
    people = table.groupby(["set", "subject"]).mean().drop(columns="trial")
    for name, own in people.groupby("set"):
        count = table.loc[table["set"] == name, "trial"].max() + 1
        print(f"\n{name}: {len(own)} people, up to {count} trials")
        print(own.mean().round(1).to_string())
        for peer in own.columns[1:]:
            print(f"learning less {peer}: {paired(own['learning'] - own[peer])}")
    print("\nlearning less not learning, over all people")
    lead = table.assign(lead=table["learning"] - table["not learning"])
    for stage, own in lead.groupby(pd.cut(lead["trial"], STAGES, right=False)):
        if len(own):
            each = own.groupby(["set", "subject"])["lead"].mean()
            print(f"after {stage} trials: {paired(each)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", default=DEVELOPMENT)
    parser.add_argument("--orders", type=int, default=2)
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    recordings = [
        each
        for each in list_recordings(args.data, args.sets)
        if each.kind == "imagined"
    ]
    tasks = (delayed(measure)(args.data, each, args.orders) for each in recordings)
    report(pd.concat(Parallel(args.jobs)(tasks)))
