"""The flags and the last words that every long experiment shares."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path


def add_run_options(parser: argparse.ArgumentParser) -> None:
    """Add ``--out``, ``--jobs`` and ``--scheduler``, as `run_tasks` takes them."""
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="DIR",
        help="folder for the results; run again with the same one to resume",
    )
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--jobs",
        type=_core_count,
        default=1,
        metavar="N",
        help="cores to use, or -1 for all (default: 1)",
    )
    where.add_argument(
        "--scheduler",
        metavar="ADDRESS",
        help="run on the Dask cluster at this address, such as tcp://HOST:8786",
    )


def report_failures(failures: Sequence[object], out: Path) -> int:
    """Print what failed, if anything did, and return the command's exit status."""
    if not failures:
        return 0
    for failure in failures:
        print(f"Failed: {failure}", file=sys.stderr)
    print(
        f"Details are in {out / 'failures.csv'}. Finished work is kept: the same "
        "command tries only the rest again.",
        file=sys.stderr,
    )
    return 1


def _core_count(text: str) -> int:
    if text == "-1" or (text.isdecimal() and int(text) > 0):
        return int(text)
    raise argparse.ArgumentTypeError(
        f"{text!r} is not a number of cores; give 1 or more, or -1 for all"
    )
