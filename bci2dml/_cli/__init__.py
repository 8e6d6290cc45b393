"""The command line, which parses and prints and does nothing else."""

import argparse
import gc
import io
import re
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from .. import __version__
from . import (
    benchmark,
    decode,
    experiment,
    inspect,
    live,
    motor,
    predict,
    secondary,
    study,
)
from .words import expand_wildcards, settle_events, with_skips_attached

_INTERRUPTED = 130  # the shell's convention for Ctrl-C
_NEW_OBJECTS = 100_000  # between two collections of garbage


def run() -> int:
    """Run the command in a process of its own."""
    # With Python's 700, sweeping the libraries' objects takes a tenth of a short job.
    gc.set_threshold(_NEW_OBJECTS)
    try:
        return main()
    finally:
        gc.freeze()  # or they are all swept once more, to end


def main(argv: Sequence[str] | None = None) -> int:
    """Run the ``bci2dml`` command and return its exit status."""
    parser = argparse.ArgumentParser(
        prog="bci2dml",
        description="Decode EEG by two-dimensional metric learning.",
        epilog="Start with: bci2dml demo --out demo",
    )
    parser.add_argument("--version", action="version", version=f"bci2dml {__version__}")
    subparsers = parser.add_subparsers(
        title="commands", metavar="COMMAND", required=True
    )
    everyday = (inspect, decode, predict, study, experiment, live)
    for module in (*everyday, motor, benchmark, secondary):
        module.add_parsers(subparsers)
    args = parser.parse_args(
        with_skips_attached(sys.argv[1:] if argv is None else argv)
    )
    expand_wildcards(args)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a name must not stop the work
            stream.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            settle_events(args)
            return args.run(args)
        except argparse.ArgumentTypeError as error:
            parser.error(str(error))
        except (ValueError, OSError, ImportError, MemoryError) as error:
            _tell("error", _with_pointer(str(error) or type(error).__name__, args))
            return 1
        except KeyboardInterrupt:
            _tell("error", "Interrupted.")
            return _INTERRUPTED


def _with_pointer(message: str, args: argparse.Namespace) -> str:
    """Point an error about a file's channels or cues to the command that lists them."""
    reads_files = hasattr(args, "reader") and args.run.__name__ != "_inspect"
    if reads_files and re.search(r"\b(channel|event|cue|column|picks)s?\b", message):
        return f"{message} To see a file's channels and cues, run: bci2dml inspect FILE"
    return message


def _show_warning(message: Warning | str, *args: Any, **kwargs: Any) -> None:
    _tell("warning", str(message))


def _tell(kind: str, message: str) -> None:
    from tqdm import tqdm

    # Through tqdm, so that a progress bar is not cut in two.
    tqdm.write(f"bci2dml: {kind}: {' '.join(message.splitlines())}", file=sys.stderr)
