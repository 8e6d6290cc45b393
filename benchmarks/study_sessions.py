"""Whether a study finds growth over sessions: in simulations, and in IV-2b.

    python benchmarks/study_sessions.py DATA --out results [--studies 20]

Six simulated people have three sessions. A learner's effect deepens from 0.1 to 0.5,
and the others' stays at 0.3. IV-2b's five people have five sessions, of which the last
three had feedback. DATA is as for protocol.py.
"""

import argparse
import contextlib
import io
import warnings
from pathlib import Path

import mne
import numpy as np

import bci2dml

CAP = ["F3", "F4", "C3", "Cz", "C4", "P3", "P4", "Oz"]
DEPTHS = {"learners": (0.1, 0.3, 0.5), "no change": (0.3, 0.3, 0.3)}


def grows(depths: tuple[float, ...], seed: int) -> np.ndarray:
    """Tell whether the score's and the effect's slopes have p under 0.05."""
    people = {
        subject: {
            day: bci2dml.simulate_motor_imagery(
                n_trials=40,
                n_runs=2,
                depth=depth,
                sfreq=80,
                subject=subject,
                random_state=100 * seed + 10 * subject + day,
            ).pick(CAP)
            for day, depth in enumerate(depths)
        }
        for subject in range(6)
    }
    with contextlib.redirect_stderr(io.StringIO()):  # the progress bar
        tests = bci2dml.study(
            people, methods=[], primary="growth", n_permutations=19
        ).tests
    return tests.query("evaluation == 'growth'")["p"].to_numpy() < 0.05


def read_iv2b(path: Path) -> dict[int, mne.BaseEpochs]:
    """Return a subject's sessions."""
    stored, classes = np.load(path), {"left": 1, "right": 2}
    info, sessions = mne.create_info(["C3", "Cz", "C4"], 250, "eeg"), {}
    for day in np.unique(stored["session"]):
        own = stored["session"] == day
        events = np.c_[np.arange(own.sum()) * 2000, 0 * own[own], stored["y"][own]]
        sessions[day] = mne.EpochsArray(
            1e-6 * stored["X"][own], info, events, 0, classes
        )
    return sessions


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--studies", type=int, default=20)
    args = parser.parse_args()
    mne.set_log_level("error")
    warnings.simplefilter("ignore")
    files = sorted((args.data / "eeg").glob("iv2b_B*.npz"))
    people = {path.stem[5:]: read_iv2b(path) for path in files}
    evaluations = ["forward", "within-session"]
    print(bci2dml.study(people, evaluations=evaluations, out=args.out, reports="group"))
    for name, depths in DEPTHS.items() if args.studies else ():
        score, effect = sum(grows(depths, seed) for seed in range(args.studies))
        print(
            f"{name}: the score changes in {score} of {args.studies} studies,", end=""
        )
        print(f" and the effect in {effect}")
