"""``bci2dml inspect``: what a file holds, before any decoding."""

import argparse
import re
import shlex
from pathlib import Path
from typing import Any

from .options import add_reader_option, reader_options


def add_parsers(subparsers: Any) -> None:
    """Add the ``inspect`` command."""
    parser = subparsers.add_parser(
        "inspect",
        help="show a file's channels and cues, and the command to try next",
        description="Print a recording's rate, length, channels and cues, as they are "
        "read with these options.",
    )
    parser.add_argument(
        "file", type=Path, metavar="FILE", help="any file that decode takes"
    )
    add_reader_option(parser)
    parser.set_defaults(run=_inspect)


def _inspect(args: argparse.Namespace) -> int:
    import mne
    import numpy as np

    from .._reading.cut_trials import findings_of
    from .._reading.events import list_events
    from .._reading.formats import open_recording
    from .._reading.overview import likely_cues, list_channels
    from .._reading.recordings import naming
    from .._signal.positions import locate_channels

    with naming(args.file):
        recording = open_recording(args.file, reader_options(args))
        channels, events = list_channels(recording), list_events(recording)
    rate = recording.info["sfreq"]
    length = f"{len(recording.times) / rate:.1f} s"
    if isinstance(recording, mne.BaseEpochs):
        length = f"{len(recording.events)} trials of {length}"
    decoded = channels.index[channels["use"].str.startswith("decoded")].to_numpy()
    print(f"{args.file}: {rate:g} Hz, {length}\n")
    if (found := findings_of(recording)) is not None:
        print(f"{found.summary}\n")
    print(f"{channels.to_string(index=False)}\n")
    if len(decoded) and np.isnan(locate_channels(recording.info, decoded)[1]).all():
        print("No channel has a known place, which a prior and topomaps need. Give")
        print("the electrodes' names with --channels, or the cap's --montage.\n")
    print(
        "Cues:"
        if events
        else "There are no cues. If a channel holds them, give --cue-column."
    )
    for name, samples in events.items():
        print(f"{len(samples):>7}  {name!r}")
    if cues := likely_cues(events):
        typed = ",".join(
            cue if re.fullmatch(r"[\w./-]+", cue) else repr(cue) for cue in cues
        )
        words = ["bci2dml", "decode", str(args.file), *_flags(args), "--events", typed]
        if found is not None and found.start is None:
            words += ["--cue", "SECONDS"]
        print(f"\nIf these are your classes, try:\n  {shlex.join(words)} --out results")
    return 0


def _flags(args: argparse.Namespace) -> list[str]:
    """Return the reading options as they would be typed."""

    def text(value: Any) -> str:
        if isinstance(value, dict):
            return ",".join(f"{key}={item}" for key, item in value.items())
        if isinstance(value, list):
            return ",".join(map(str, value))
        return f"{value:.10g}" if isinstance(value, float) else str(value)

    reader = dict(args.reader)
    words = [f"--reader={name}={text(value)}" for name, value in reader.items()]
    for name, value in reader_options(args).items():
        if name not in reader:
            words.append(f"--{name.replace('_', '-')}={text(value)}")
    return words
