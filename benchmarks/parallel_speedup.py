"""Time `bci2dml benchmark` with one job and with two, start-up and figures included.

    python benchmarks/parallel_speedup.py DATA

DATA/mne_data is an MNE data folder with runs 4, 8 and 12 of PhysioNet's subjects
1, 3, ..., 21. Run it on an otherwise idle machine.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

COMMAND = "import sys; from bci2dml._cli import main; sys.exit(main())"
# All but the paper's recipe, whose search for a rank would take minutes more.
PIPELINES = (
    "Decoder,TS+LR,CSP+LDA,CSP+Euclidean,CSP+BoostMetric,CSP+LMNN,"
    "PCA+Euclidean,PCA+BoostMetric,PCA+LMNN"
)


def run(data: Path, subjects: str, jobs: int) -> tuple[float, float, pd.DataFrame]:
    """Return the wall time and the processor time of a fresh run, and its scores."""
    environment = os.environ | {
        "MNE_DATA": str(data.resolve() / "mne_data"),
        "MOABB_DOWNLOAD_PROVIDER": "upstream",
    }
    with tempfile.TemporaryDirectory() as out:
        flags = f"PhysioNet --subjects {subjects} --pipelines {PIPELINES} --jobs {jobs}"
        command = [sys.executable, "-c", COMMAND, "benchmark", *flags.split()]
        started, spent = time.perf_counter(), sum(os.times()[2:4])
        subprocess.run(
            [*command, "--out", out],
            env=environment,
            check=True,
            stdout=subprocess.PIPE,
        )
        wall, processor = time.perf_counter() - started, sum(os.times()[2:4]) - spent
        scores = pd.read_csv(Path(out, "within-session", "scores.csv"))
    return wall, processor, scores.drop(columns="fit_seconds")


def main() -> None:
    """Print both times and their ratio, after checking that the scores are equal."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--subjects", default=",".join(map(str, range(1, 22, 2))))
    args = parser.parse_args()
    walls, tables = [], []
    for jobs in (1, 2):
        wall, processor, scores = run(args.data, args.subjects, jobs)
        print(f"--jobs {jobs}: {wall:.1f} s ({processor:.1f} s of processor time)")
        walls.append(wall)
        tables.append(scores)
    pd.testing.assert_frame_equal(*tables, check_exact=True)
    print(f"Speed-up: {walls[0] / walls[1]:.2f}, with the same {len(scores)} scores")


if __name__ == "__main__":
    main()
