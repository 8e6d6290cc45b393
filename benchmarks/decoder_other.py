"""Decoder on three other real recordings.

    python benchmarks/decoder_other.py FOLDER

FOLDER holds iv2a_A09_covariances.npz, bci2_iv.npz, muse_p300_day1.npz and
muse_p300_day2.npz; docs/results.md says what they are.
"""

import argparse
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from mne.decoding import Vectorizer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import get_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from bci2dml import BandpassWindow, Decoder
from bci2dml.baselines import make_baselines

WHOLE: dict[str, Any] = {"tmin": None, "tmax": None}


def show(
    title: str, methods: dict[str, Any], train: Any, test: Any, scorer: str = "accuracy"
) -> None:
    """Fit each method on (X, y) and print its score on another pair."""
    print(f"{title} ({scorer})")
    for name, method in methods.items():
        score = get_scorer(scorer)(method.fit(*train), *test)
        print(f"  {name:<24}{100 * score:.1f}")


def a09(folder: Path) -> None:
    """Train on A09's first session and test on its second."""
    data = np.load(folder / "iv2a_A09_covariances.npz")
    for n_classes in (2, 4):
        # The peers' first two steps make the covariances, which are given here.
        peers = {k: make_baselines()[k][2:] for k in ("CSP+LDA", "TS+LR")}
        masks = [(data["session"] == s) & (data["y"] <= n_classes) for s in "TE"]
        show(
            f"IV-IIa A09, {n_classes} classes",
            {"Decoder": Decoder(matrix="covariance"), **peers},
            *[(data["C"][mask], data["y"][mask]) for mask in masks],
        )


def finger_taps(folder: Path) -> None:
    """Use the split of Competition II, set IV."""
    data = np.load(folder / "bci2_iv.npz")
    peers = make_baselines(**WHOLE, sfreq=100)
    methods = {
        "Decoder": Decoder(**WHOLE, sfreq=100),
        "Decoder, waveform": Decoder(
            **WHOLE, l_freq=None, h_freq=None, matrix="waveform"
        ),
        **{name: peers[name] for name in ("CSP+LDA", "TS+LR")},
    }
    masks = ~data["is_test"], data["is_test"]
    show(
        "Competition II set IV", methods, *[(data["X"][m], data["y"][m]) for m in masks]
    )


def p300(folder: Path) -> None:
    """Train on one day's oddball trials and test on the next day's."""
    days = [np.load(folder / f"muse_p300_day{day}.npz") for day in (1, 2)]
    band = {**WHOLE, "l_freq": 1, "h_freq": 20, "sfreq": 256}
    methods = {"Decoder, waveform": Decoder(**band, matrix="waveform")}
    for step in (1, 4):
        methods[f"Shrinkage LDA, {256 // step} Hz"] = make_pipeline(
            BandpassWindow(**band),
            FunctionTransformer(lambda X, step=step: X[..., ::step]),
            Vectorizer(),
            LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"),
        )
    show("P300", methods, *[(day["X"], day["y"]) for day in days], scorer="roc_auc")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    # These trials come already cropped, for every method alike.
    warnings.filterwarnings("ignore", "The filter's edge ringing")
    a09(folder)
    finger_taps(folder)
    p300(folder)
