"""How often a study of simulated subjects with no effect finds anything.

    python benchmarks/study_null.py [--studies 100] [--subjects 6]

Each subject has 24 trials of 8 channels. All have one order of cues, and their power
drifts alike through the session. Decoder and CSP+LDA are scored within sessions and
across subjects. The last line counts the maps that would pass by their own test,
though a study calls none reliable unless a score is above chance.
"""

import argparse
import contextlib
import io

import mne
import numpy as np
import pandas as pd

import bci2dml

CAP = ["F3", "F4", "C3", "Cz", "C4", "P3", "P4", "Oz"]


def alarms(seed: int, n_subjects: int) -> dict[str, bool]:
    """Run one study, and return which kinds of finding it made."""
    order = np.random.default_rng(seed).permuted(np.tile([1, 2], (2, 6)), axis=1)
    people = {}
    for subject in range(n_subjects):
        epochs = bci2dml.simulate_motor_imagery(
            n_trials=24, n_runs=2, depth=0, sfreq=80, subject=subject, random_state=seed
        ).pick(CAP)
        epochs.events[:, 2] = order.ravel()
        epochs.get_data(copy=False)[:, -3:] *= np.linspace(1, 2, 24)[:, None, None]
        people[subject] = epochs
    with contextlib.redirect_stderr(io.StringIO()):  # the progress bar
        study = bci2dml.study(
            people,
            methods=["CSP+LDA"],
            n_permutations=19,
            evaluations=["within-session", "cross-subject"],
        )
    assert study.failures.empty, study.failures
    maps = study.components.values()
    found = {
        "a group test": study.tests["significant"].any(),
        "a subject above chance": study.subjects["above_chance"].any(),
        "a reliable map": any(each.reliable for each in maps),
    }
    return found | {
        "anything": any(found.values()),
        "a map by its own test": any(each.p_corrected <= 0.05 for each in maps),
    }


def main() -> None:
    """Print how many studies made each kind of finding."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=100)
    parser.add_argument("--subjects", type=int, default=6)
    args = parser.parse_args()
    mne.set_log_level("error")
    table = pd.DataFrame(alarms(seed, args.subjects) for seed in range(args.studies))
    for finding, count in table.sum().items():
        print(f"{finding}: {count} of {args.studies} studies")


if __name__ == "__main__":
    main()
