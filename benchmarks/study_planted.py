"""Whether a group's figure finds a planted place, band and time.

    python benchmarks/study_planted.py [--studies 12] [--prior motor]

Each simulated study has eight subjects with 48 trials of 32 channels. A rhythm of 4 Hz
loses half its amplitude for 1.5 s, in a band and at a time that differ between studies.
"""

import argparse
import warnings

import mne
import numpy as np
import pandas as pd

import bci2dml

SITES = {"left_hand": "C4", "right_hand": "C3"}


def recover(seed: int, prior: str | None) -> list[dict[str, bool]]:
    """Run one study, and return what it got right for each hand."""
    rng = np.random.default_rng(seed)
    low, start = rng.uniform(9, 24), rng.uniform(0.3, 2.2)
    planted = {"bands": [(low, low + 4)], "span": (start, start + 1.5), "depth": 0.5}
    people = {
        subject: bci2dml.simulate_motor_imagery(
            n_trials=48, subject=subject, random_state=seed, **planted
        )
        for subject in range(8 * seed, 8 * seed + 8)
    }
    decoder = bci2dml.Decoder(prior=prior)
    study = bci2dml.study(people, decoder=decoder, methods=[], n_permutations=19)
    rows = (each.to_data_frame().iloc[0] for each in study.components.values())
    return [
        {
            "reliable": row["reliable"],
            "place": row["peak"] == SITES[row["class"]],
            "band": low <= row.get("cluster_peak_hz", np.nan) <= low + 4,
            "time": start <= row.get("cluster_peak_s", np.nan) <= start + 1.5,
        }
        for row in rows
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=12)
    parser.add_argument("--prior", choices=["motor"])
    args = parser.parse_args()
    mne.set_log_level("error")
    warnings.simplefilter("ignore", UserWarning)
    found = [row for seed in range(args.studies) for row in recover(seed, args.prior)]
    print(f"Of {len(found)} components:\n{pd.DataFrame(found).sum().to_string()}")
