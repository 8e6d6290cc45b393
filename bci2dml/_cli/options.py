"""How the values of the decoding commands' options are written."""

import argparse
import json
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .._reading.typed import read_event_classes

if TYPE_CHECKING:
    from .._decoding.decoder import Decoder
    from .._priors.prior import Prior

MOTOR = "motor"
_BAND, _WINDOW = (8, 30), ("auto", "auto")  # a prior's own take their place


class TypedEvents(str):
    """What follows ``--events``, whose reading depends on the names in the files."""


def add_events_option(parser: argparse.ArgumentParser, default: str) -> None:
    """Add ``--events``, for :func:`settle_events`."""
    parser.add_argument(
        "--events",
        type=TypedEvents,
        metavar="EVENT=CLASS,...",
        help="the cues and their classes, such as T1=left,T2=right; an event is an "
        f"annotation or a trigger code (default: {default})",
    )


def add_events_for_option(parser: argparse.ArgumentParser) -> None:
    """Add ``--events-for``, for :func:`all_events`."""
    parser.add_argument(
        "--events-for",
        nargs=2,
        action="append",
        default=[],
        metavar=("FILES", "EVENT=CLASS,..."),
        help="other events for the files whose names match a pattern, as in "
        "--events-for '*R06*' T1=both_hands,T2=feet; may be repeated",
    )


def all_events(args: argparse.Namespace) -> dict[str, Any] | None:
    """Return ``--events``, with a dict of its own for each ``--events-for``."""
    try:
        own = {files: _event_classes(text) for files, text in args.events_for}
    except argparse.ArgumentTypeError as error:
        raise ValueError(f"--events-for: {error}.") from error
    return (args.events or {}) | own or None


def add_channel_options(parser: argparse.ArgumentParser) -> None:
    """Add the description of the channels, for :func:`reader_options`."""
    parser.add_argument(
        "--channels",
        type=_channel_names,
        metavar="NAME,...|FILE",
        help="the electrodes' names in order, such as C3,Cz,C4; - leaves one out, "
        "and so are those after the last name (default: as the source states)",
    )
    parser.add_argument(
        "--types",
        type=_event_classes,
        metavar="NAME=TYPE,...",
        help="other types for some channels, such as Fp1=eog,Ch9=misc",
    )
    parser.add_argument(
        "--montage",
        metavar="NAME|FILE",
        help="the cap's positions, such as biosemi128 or cap.bvef",
    )
    parser.add_argument(
        "--unit",
        choices=("V", "mV", "uV", "nV"),
        help="the unit of the source's numbers (default: as it states, or else as "
        "their size shows)",
    )


def reader_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return all that the options say about how to read a source."""
    names = ("channels", "types", "montage", "unit", "sfreq", "cue_column")
    given = {name: getattr(args, name, None) for name in names}
    given = {name: value for name, value in given.items() if value is not None}
    return dict(getattr(args, "reader", ())) | given


def add_reader_option(parser: argparse.ArgumentParser) -> None:
    """Add all options for reading a file, for :func:`reader_options`."""
    add_channel_options(parser)
    parser.add_argument(
        "--sfreq",
        type=number,
        metavar="HZ",
        help="a table's or array's rate",
    )
    parser.add_argument(
        "--cue-column",
        metavar="NAME",
        help="the column, variable, channel or BCI2000 state with the cues",
    )
    parser.add_argument(
        "--reader",
        type=_reader_argument,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="an argument for the file's reader, such as encoding=latin1, "
        "stim_channel=DC1 or, for XDF, stream=NAME; may be repeated",
    )


def add_signal_options(parser: argparse.ArgumentParser) -> None:
    """Add the band, the window, the cue and the picks, for :func:`signal_settings`."""
    parser.add_argument(
        "--band",
        nargs=2,
        type=band_edge,
        default=_BAND,
        metavar=("LOW", "HIGH"),
        help="the pass band in Hz; none leaves a side unfiltered (default: 8 30, or "
        "the band that your own prior was learned in)",
    )
    parser.add_argument(
        "--window",
        nargs=2,
        type=number,
        default=_WINDOW,
        metavar=("TMIN", "TMAX"),
        help="the window in seconds from the cue (default: your own prior's, or else "
        "the whole trial, up to 4 s; for a window that slides, 1 2)",
    )
    parser.add_argument(
        "--cue",
        type=number,
        metavar="SECONDS",
        help="how long after the event the cue comes (default: 0); for cut trials in "
        "an array or a table, after their first sample",
    )
    parser.add_argument(
        "--picks",
        type=_channel_names,
        metavar="NAME,...",
        help="the channels to use, such as C3,Cz,C4 (default: all good EEG channels)",
    )


def was_given(args: argparse.Namespace, name: str) -> bool:
    """Return whether an option was typed, even if with its default value."""
    return getattr(args, name) is not {"band": _BAND, "window": _WINDOW}.get(name)


def signal_settings(args: argparse.Namespace, prior: "Prior | None") -> dict[str, Any]:
    """Return Decoder's settings that the options give, or else that a prior suits."""
    settings = {"cue": args.cue, "picks": args.picks}
    if prior is not None and prior._model is not None:
        names = ("l_freq", "h_freq", "tmin", "tmax", "matrix")
        settings |= {name: getattr(prior, name) for name in names}
    if was_given(args, "band"):
        settings["l_freq"], settings["h_freq"] = args.band
    if was_given(args, "window"):
        settings["tmin"], settings["tmax"] = args.window
    return settings


def add_model_options(parser: argparse.ArgumentParser) -> None:
    """Add the switches that take parts out of Decoder, for :func:`model_settings`."""
    parser.add_argument(
        "--rank",
        type=int,
        metavar="N",
        help="the most spatial components to learn; 0 learns no metric (default: 8)",
    )
    parser.add_argument(
        "--no-electrode-check",
        action="store_true",
        help="do not look for failing electrodes; those marked bad are still left out",
    )


def model_settings(args: argparse.Namespace) -> dict[str, Any]:
    """Return Decoder's ``check_electrodes`` and any ``rank``."""
    settings: dict[str, Any] = {"check_electrodes": not args.no_electrode_check}
    if args.rank is not None:
        settings["rank"] = args.rank
    return settings


def add_prior_options(parser: argparse.ArgumentParser, *, exclude: bool = True) -> None:
    """Add ``--prior`` and the options that go with it, for :func:`prior_settings`."""
    parser.add_argument(
        "--prior",
        metavar="motor|FILE",
        help="start from the motor prior, or from a saved prior or decoder (default: "
        "no prior)",
    )
    add_prior_details(parser, exclude=exclude)


def add_prior_details(parser: argparse.ArgumentParser, *, exclude: bool = True) -> None:
    """Add ``--bipolar`` and, unless told not to, ``--exclude-subjects``."""
    parser.set_defaults(exclude_subjects=())
    if exclude:
        parser.add_argument(
            "--exclude-subjects",
            type=_subject_list,
            metavar="N,...",
            help="PhysioNet subjects to leave out of the motor prior, beside any who "
            "are recognised by a file's name or by their signal",
        )
    parser.add_argument(
        "--bipolar",
        type=_electrode_pairs,
        metavar="NAME=A-B,...",
        help="for a prior, the electrodes of each bipolar channel whose name does not "
        "give them, such as C3=FC3-CP3,C4=FC4-CP4",
    )


def prior_settings(args: argparse.Namespace) -> dict[str, Any]:
    """Return Decoder's ``prior`` and ``bipolar``."""
    from .._decoding.decoder import Decoder

    if args.bipolar and args.prior is None:
        raise ValueError(
            "--bipolar tells a prior where the channels are. Add --prior, or drop it."
        )
    source = open_model(args.prior, args.exclude_subjects)
    prior = source.to_prior() if isinstance(source, Decoder) else source
    return {"prior": prior, "bipolar": args.bipolar}


def open_model(
    name: str | None, excluded: Sequence[int] = ()
) -> "Prior | Decoder | None":
    """Return a file's prior or decoder, or the motor prior less some subjects."""
    from .._decoding.decoder import read_decoder
    from .._priors.motor import motor_prior
    from .._priors.prior import read_prior

    if name == MOTOR:
        return motor_prior(exclude=excluded)
    if excluded:
        raise ValueError(
            "--exclude-subjects applies to the motor prior alone. To make a prior's "
            "file without some subjects, use bci2dml motor-prior --exclude."
        )
    if name is None:
        return None
    try:
        return read_decoder(name)
    except ValueError:  # a file that holds neither fails again, for the same reason
        return read_prior(name)


def _subject_list(text: str) -> list[int]:
    names = name_list(text)
    if not all(name.isdecimal() for name in names):
        raise argparse.ArgumentTypeError("give subjects' numbers, as in 7 or 7,9")
    return [int(name) for name in names]


def _electrode_pairs(text: str) -> dict[str, tuple[str, ...]]:
    pairs: dict[str, tuple[str, ...]] = {}
    for item in name_list(text):
        name, _, electrodes = (part.strip() for part in item.rpartition("="))
        pair = tuple(part.strip() for part in electrodes.split("-"))
        if len(pair) != 2 or not all((name, *pair)) or name in pairs:
            raise argparse.ArgumentTypeError(
                "give each channel one pair of electrodes, as in C3=FC3-CP3,C4=FC4-CP4"
            )
        pairs[name] = pair
    return pairs


def _reader_argument(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not (name.isidentifier() and equals and value):
        raise argparse.ArgumentTypeError("give NAME=VALUE, as in encoding=latin1")
    words = {"true": True, "false": False, "none": None}
    try:
        return name, json.loads(value)
    except ValueError:
        if "," in value and value != ",":
            return name, name_list(value)
        return name, words.get(value.lower(), value)


def _event_classes(text: str) -> dict[str, str]:
    try:
        return read_event_classes(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(error) from error


def _channel_names(text: str) -> list[str]:
    from .._reading.typed import read_names

    if not (names := read_names(text)):
        raise argparse.ArgumentTypeError("give names, separated by commas")
    return names


def name_list(text: str) -> list[str]:
    """Split a list of names at its commas."""
    names = [name.strip() for name in text.split(",") if name.strip()]
    if not names:
        raise argparse.ArgumentTypeError("give names, separated by commas")
    return names


def number(text: str) -> float:
    """Read a finite number."""
    value = float(text)
    if not math.isfinite(value):
        raise ValueError(text)
    return value


def band_edge(text: str) -> float | None:
    """Read a frequency in Hz, or ``none`` for no such edge."""
    return None if text.lower() == "none" else number(text)


def add_stream_options(parser: argparse.ArgumentParser, sent: str) -> None:
    """Add the options for finding an LSL stream, and for naming those that go out."""
    parser.add_argument(
        "--source",
        metavar="ID",
        help="which of several streams of one name: its source ID, computer or UID",
    )
    parser.add_argument(
        "--name", default="bci2dml", help=f"send {sent} (default: bci2dml)"
    )
    parser.add_argument(
        "--wait",
        type=number,
        default=10,
        metavar="SECONDS",
        help="how long to look for the stream at the start (default: 10)",
    )
