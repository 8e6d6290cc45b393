"""Peak memory of a study of 10 and of 100 simulated subjects, beside loading them all.

    python benchmarks/study_memory.py

Each figure comes from a fresh process. A subject has 24 trials of 8 channels at 500 Hz.
The study scores Decoder within sessions and across subjects, and writes the group's
report. It trains across subjects on at most 200 trials, which 10 subjects already
reach; with a higher limit, memory rises until the subjects reach that.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import mne

import bci2dml

CAP = ["F3", "F4", "C3", "Cz", "C4", "P3", "P4", "Oz"]
COUNTS = (10, 100)


def measure(job: str, folder: Path, count: int) -> None:
    """Do one job on the first subjects, and print this process's peak in MB."""
    paths = {f"{n:03}": folder / f"{n}-epo.fif" for n in range(1, count + 1)}
    if job == "study":
        warnings.simplefilter("ignore")
        found = bci2dml.study(
            paths,
            out=folder / f"study-{count}",
            methods=[],
            n_permutations=19,
            evaluations=["within-session", "cross-subject"],
            max_trials=200,
            reports="group",
        )
        assert found.failures.empty, found.failures
    else:
        everyone = [mne.read_epochs(path) for path in paths.values()]
        bci2dml.Decoder().fit(everyone[0])
    unit = 1 if sys.platform == "darwin" else 1024
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6)


def main() -> None:
    """Simulate the subjects, and print each job's peaks and their ratio."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--job", nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    mne.set_log_level("error")
    if args.job:
        job, folder, count = args.job
        return measure(job, Path(folder), int(count))
    with tempfile.TemporaryDirectory() as folder:
        for n in range(1, max(COUNTS) + 1):
            epochs = bci2dml.simulate_motor_imagery(
                n_trials=24, n_runs=2, sfreq=500, subject=n % 10, random_state=n
            )
            epochs.pick(CAP).save(Path(folder, f"{n}-epo.fif"))
        for job in ("study", "loading all"):
            command = [sys.executable, __file__, "--job", job, folder]
            few, many = (
                float(subprocess.check_output([*command, str(n)])) for n in COUNTS
            )
            print(
                f"{job}: {few:.0f} MB with {COUNTS[0]} subjects and {many:.0f} MB with "
                f"{COUNTS[1]}, a ratio of {many / few:.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
