"""The motor prior on other caps, references, rates and bands, with no labels.

    python benchmarks/prior_caps.py DATA [--development]

Each cap is made from PhysioNet's 64 channels. The first ten trials of a recording
align the prior, which leaves that subject out, and the others are decoded.
With --development the last run is never read. See protocol.py for DATA.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mne
import pandas as pd
from protocol import CHANNELS, list_recordings, read_trials
from sklearn.metrics import log_loss, roc_auc_score

from bci2dml import Decoder, motor_prior

TEN_TWENTY = "Fp1 Fp2 F7 F3 Fz F4 F8 T7 C3 Cz C4 T8 P7 P3 Pz P4 P8 O1 O2"
IV_2A = "Fz FC3 FC1 FCz FC2 FC4 C5 C3 C1 Cz C2 C4 C6 CP3 CP1 CPz CP2 CP4 P1 Pz P2 POz"


def variants(epochs: mne.BaseEpochs) -> Iterator[tuple[str, Any, dict[str, Any]]]:
    """Yield each variant's name, its trials and the decoder's settings."""
    motor = {"picks": CHANNELS["motor"]}
    yield "21 motor channels", epochs, motor
    yield "all 64", epochs, {}
    yield "all 64, average reference", epochs.copy().set_eeg_reference(), {}
    yield "21, reference Cz", epochs.copy().set_eeg_reference(["Cz"]), motor
    yield "IV-IIa's 22", epochs, {"picks": IV_2A.split()}
    yield "10-20 system, 19", epochs, {"picks": TEN_TWENTY.split()}
    yield "C3, Cz, C4", epochs, {"picks": CHANNELS["three channels"]}
    yield "C3, C4", epochs, {"picks": ["C3", "C4"]}
    for rows in (("FC", "CP"), ("C", "P")):
        pairs = mne.set_bipolar_reference(
            epochs, *([r + s for s in "3z4"] for r in rows)
        )
        yield (
            "3 bipolar, {} minus {}".format(*rows),
            pairs,
            {"picks": pairs.ch_names[-3:]},
        )
    nameless = epochs.copy().pick(CHANNELS["motor"]).set_montage("easycap-M1")
    nameless.rename_channels({n: f"E{i}" for i, n in enumerate(nameless.ch_names)})
    yield "21, by position alone", nameless, {}
    yield "21, at 100 Hz", epochs.copy().pick(CHANNELS["motor"]).resample(100), {}
    yield "21, 8-13 Hz", epochs, motor | {"h_freq": 13}
    yield "21, 4-40 Hz", epochs, motor | {"l_freq": 4, "h_freq": 40}


def main(data: Path, development: bool) -> None:
    """Print each variant's mean scores."""
    rows = []
    for recording in list_recordings(data, ["motor"]):
        epochs, runs = read_trials(data, recording._replace(set="all channels"))
        epochs = epochs[runs <= 2] if development else epochs
        prior, right = (
            motor_prior(exclude=recording.subject),
            epochs.events[10:, 2] == 2,
        )
        for name, trials, settings in variants(epochs):
            decoder = Decoder(prior=prior, **settings)
            p = decoder.fit_unlabeled(trials[:10]).predict_proba(trials[10:])[:, 1]
            scores = 100 * roc_auc_score(right, p), 100 * ((p > 0.5) == right).mean()
            rows.append((name, *scores, log_loss(right, p)))
    table = pd.DataFrame(rows, columns=["cap", "ROC-AUC", "accuracy", "log loss"])
    print(table.groupby("cap", sort=False).mean().round(3).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--development", action="store_true")
    with mne.use_log_level("error"), warnings.catch_warnings(action="ignore"):
        main(**vars(parser.parse_args()))
