"""The words of a command that need more than its parser: patterns and events."""

import argparse
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from glob import glob
from pathlib import Path

from .._reading.typed import read_event_classes
from .options import TypedEvents, reader_options


def with_skips_attached(words: Sequence[str]) -> list[str]:
    """Keep a list such as ``-,C3,C4`` from being taken for an option."""
    joined: list[str] = []
    for word in words:
        if joined[-1:] == ["--channels"] and re.match(r"-[\s,]", word):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def expand_wildcards(args: argparse.Namespace) -> None:
    """List the files that a pattern means, which Windows' shells leave to us."""

    def expand(path: Path) -> list[Path]:
        found = [] if path.exists() else sorted(glob(str(path)))  # noqa: PTH207
        return [*map(Path, found)] or [path]

    if hasattr(args, "files"):
        args.files = [found for path in args.files for found in expand(path)]
    if hasattr(args, "file") and len(found := expand(args.file)) == 1:
        args.file = found[0]


def settle_events(args: argparse.Namespace) -> None:
    """Turn ``--events`` into a dict from event to class, with whole names first."""
    if not isinstance(text := getattr(args, "events", None), TypedEvents):
        return
    try:
        args.events = read_event_classes(text, _event_names(args))
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"argument --events: {error}") from error


def _event_names(args: argparse.Namespace) -> list[str]:
    """Return the events of the command's first recording, if it can be read."""
    from .._reading.events import list_events
    from .._reading.formats import open_recording

    # Whatever fails here fails again in the command, which says why.
    with suppress(ValueError, OSError), warnings.catch_warnings(action="ignore"):
        paths = getattr(args, "files", None) or [getattr(args, "file", None)]
        if hasattr(args, "root"):
            from .._study.subjects import find_subjects

            paths = next(iter(find_subjects(args.root, {})[0].runs.values()))
        if paths[0] is not None:
            return list(list_events(open_recording(paths[0], reader_options(args))))
    return []
