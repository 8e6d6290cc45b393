"""Whole commands, with their reports, beside those of an earlier commit.

    python benchmarks/study_speed.py DATA [--commit 1c7e8f6] [--subjects 11]

DATA is as for protocol.py. The study has PhysioNet's imagined runs on 64 channels. Each
command gets one thread. Run it on an idle machine with two cores or more.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import mne
import mne_bids
from protocol import PHYSIONET, RUNS

REPOSITORY = Path(__file__).parents[1]
OPTIONS = ["--events", "T1=left,T2=right", "--prior", "motor"]


def seconds(source: Path, *words: object) -> float:
    """Time a command of the package that lies in ``source``."""
    threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-m", "bci2dml", *map(str, words), *OPTIONS]
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        subprocess.run(
            [*command, "--out", out],
            cwd=source,
            env=os.environ | threads,
            check=True,
            capture_output=True,
        )
        return time.perf_counter() - start


def runs_of(data: Path, subject: int) -> list[Path]:
    """Return a subject's files."""
    name = f"S{subject:03d}"
    return [data / PHYSIONET / name / f"{name}R{r:02d}.edf" for r in RUNS["imagined"]]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--commit", default="1c7e8f6")
    parser.add_argument("--subjects", type=int, default=11)
    args = parser.parse_args()
    mne.set_log_level("error")
    data = args.data.resolve()
    with tempfile.TemporaryDirectory() as folder:
        earlier, root = Path(folder), Path(folder, "bids")
        archive = ["git", "-C", REPOSITORY, "archive", args.commit, "bci2dml"]
        packed = subprocess.check_output(archive)
        subprocess.run(["tar", "-xC", earlier], input=packed, check=True)
        for subject in range(1, 2 * args.subjects, 2):
            for run, path in enumerate(runs_of(data, subject), start=1):
                place = mne_bids.BIDSPath(
                    f"{subject:02d}", task="imagery", run=run, root=root
                )
                mne_bids.write_raw_bids(mne.io.read_raw(path), place, verbose="error")
        for words in (["decode", *runs_of(data, 7)], ["study", root]):
            then, now = (seconds(source, *words) for source in (earlier, REPOSITORY))
            print(
                f"{words[0]}: {now:.0f} s, {now / then:.2f} of {then:.0f} s", flush=True
            )
        shared = seconds(REPOSITORY, "study", root, "--jobs", 2)
        print(f"study --jobs 2: {shared:.0f} s, {now / shared:.2f} times faster")
