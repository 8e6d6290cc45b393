"""Count the components that check_components passes, in noise and on PhysioNet.

    python benchmarks/component_check.py DATA

DATA is as for protocol.py. The noise is simulated EEG whose labels mean nothing, with
as many trials and runs as a PhysioNet subject has.
"""

import argparse
import warnings
from pathlib import Path

import mne
import numpy as np
import pandas as pd
from filters_figure import read_subjects, score

from bci2dml import Decoder, simulate_motor_imagery, viz


def main() -> None:
    """Print both tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--noise", type=int, default=400, help="how many recordings")
    parser.add_argument("--trials", type=int, default=45, help="in each of those")
    args = parser.parse_args()
    mne.set_log_level("error")

    rows = []
    for seed in range(args.noise):
        epochs = simulate_motor_imagery(
            n_trials=args.trials, depth=0, subject=seed, random_state=seed
        )
        check = viz.check_components(
            Decoder().fit(epochs), epochs, n_permutations=19, random_state=seed
        )
        stable = np.median(check.stability, axis=1) >= 0.7
        clustered = check.to_data_frame()["cluster_p"] <= 0.05
        rows.append((stable.any(), check.reproduced.any(), clustered.any()))
    print(f"Of {args.noise} recordings of noise, those with a component that is")
    print(
        pd.DataFrame(rows, columns=["stable", "reproduced", "outlined"]).sum(),
        flush=True,
    )

    rows = []
    for subject, (epochs, runs) in read_subjects(args.data).items():
        check = viz.check_components(Decoder().fit(epochs), epochs, runs=runs)
        peaks = " ".join(np.array(check.components.peaks)[check.reproduced])
        rows.append((score(Decoder(), epochs, runs), subject, peaks))
    people = pd.DataFrame(sorted(rows), columns=["ROC-AUC", "subject", "reproduced"])
    print(people.round(2).to_string(index=False))


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Worked around|The classes are tied")
    main()
