"""``bci2dml calibrate``, ``replay`` and ``live``: self-paced control."""

import argparse
import csv
import signal
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from .._warnings import warn
from .options import (
    MOTOR,
    add_channel_options,
    add_events_option,
    add_model_options,
    add_reader_option,
    add_stream_options,
    model_settings,
    name_list,
    number,
    open_model,
    reader_options,
)


def add_parsers(subparsers: Any) -> None:
    """Add the ``calibrate``, ``replay`` and ``live`` commands."""
    calibrate = subparsers.add_parser(
        "calibrate",
        help="train a decoder that gives commands",
        description="Train on continuous recordings, with rest as a class, and set the "
        "threshold for commands on rest that was held out.",
    )
    calibrate.add_argument(
        "files", nargs="+", type=Path, metavar="FILE", help="continuous data"
    )
    add_events_option(calibrate, "none; the files are rest, and --prior is needed")
    calibrate.add_argument(
        "--rest",
        type=name_list,
        metavar="EVENT,...",
        help="the events at which rest begins (default: the time between the tasks)",
    )
    calibrate.add_argument(
        "--prior", metavar="PRIOR", help="motor, or a saved prior, to start from"
    )
    calibrate.add_argument(
        "--picks", type=name_list, metavar="NAME,...", help="the channels to use"
    )
    calibrate.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help="a new .h5 file"
    )
    add_model_options(calibrate)
    calibrate.set_defaults(run=_calibrate)

    replay = subparsers.add_parser(
        "replay",
        help="rehearse control on a recording",
        description="Run a recording through the code of live use, and print the hits, "
        "their delay and the false commands.",
    )
    live = subparsers.add_parser(
        "live",
        help="turn an LSL stream of EEG into commands",
        description="Read EEG from Lab Streaming Layer, and send probabilities and "
        "commands out as LSL streams, until Ctrl-C.",
    )
    for parser in (replay, live):
        parser.add_argument(
            "model",
            metavar="MODEL",
            help="a file that calibrate wrote, or motor for the motor prior, which is "
            "aligned on the first 30 s; with --markers, any saved decoder or prior",
        )
    replay.add_argument("file", type=Path, metavar="FILE", help="continuous data")
    add_events_option(replay, "those of calibration")
    replay.add_argument(
        "--learn", action="store_true", help="learn from each trial when it is over"
    )
    replay.add_argument(
        "--figure", type=Path, metavar="FILE", help="draw the session in this new file"
    )
    replay.set_defaults(run=_replay)
    for parser in (calibrate, replay):
        parser.add_argument(
            "--duration",
            type=number,
            metavar="SECONDS",
            help="how long a task lasts (default: as annotated, or else 4)",
        )
        add_reader_option(parser)
    _add_live_options(live)
    for parser, default in ((calibrate, 2), (replay, None), (live, None)):
        parser.add_argument(
            "--false-per-minute",
            type=number,
            default=default,
            metavar="RATE",
            help="the false commands to accept in a minute of rest (default: "
            f"{default or 'as calibrated'})",
        )


def _add_live_options(live: argparse.ArgumentParser) -> None:
    live.add_argument(
        "--stream", required=True, metavar="NAME", help="the LSL stream of EEG"
    )
    add_stream_options(live, "NAME-probabilities and NAME-commands")
    live.add_argument(
        "--markers",
        metavar="NAME",
        help="an LSL stream of cues; then decide each cued trial, and learn from it",
    )
    add_events_option(live, "with --markers, left,right")
    live.add_argument(
        "--duration",
        type=number,
        default=4,
        metavar="SECONDS",
        help="with --markers, how long a task lasts from its cue (default: 4)",
    )
    live.add_argument(
        "--out", type=Path, metavar="FILE", help="with --markers, save what was learned"
    )
    add_channel_options(live)
    live.add_argument(
        "--log",
        type=Path,
        metavar="CSV",
        help="a new file for every update (default: live-DATE-TIME.csv)",
    )
    live.add_argument(
        "--seconds", type=number, default=float("inf"), help="stop after this long"
    )
    live.set_defaults(run=_live)


def _require_new(path: Path | None, option: str) -> None:
    if path is not None:
        if path.exists():
            raise FileExistsError(f"{path} exists. Give {option} a new file name.")
        path.parent.mkdir(parents=True, exist_ok=True)


def _read_model(model: str) -> Any:
    from .._decoding.decoder import Decoder, read_decoder
    from .._priors.motor import motor_prior

    return Decoder(prior=motor_prior()) if model == MOTOR else read_decoder(model)


def _open(path: Path, args: argparse.Namespace, decoder: Any = None) -> Any:
    from .._prediction import open_for
    from .._reading.periods import open_raw
    from .._reading.recordings import naming

    with naming(path):
        try:
            return open_raw(open_for(decoder, path, reader_options(args)))
        except TypeError as error:
            raise ValueError(error) from error


def _calibrate(args: argparse.Namespace) -> int:
    from .._decoding.calibrate import calibrate
    from .._reading.remembered import to_remember

    _require_new(args.out, "--out")
    prior = open_model(args.prior)
    if args.events is None and prior is None:
        raise ValueError(
            "Name the cues, as in --events T1=left,T2=right, or give --prior motor and "
            "a recording of rest."
        )
    decoder = calibrate(
        [_open(path, args) for path in args.files],
        events=args.events,
        rest=args.rest,
        false_per_minute=args.false_per_minute,
        duration=args.duration,
        prior=prior,
        picks=args.picks,
        **model_settings(args),
    )
    reading = to_remember(reader_options(args), args.files[0])
    decoder._with(replace(decoder._model, reading=reading)).save(args.out)
    print(f"Wrote {args.out}, with the classes {', '.join(decoder.class_names_)}.")
    print(decoder.verdict_)
    return 0


def _replay(args: argparse.Namespace) -> int:
    from .._files import atomic_path
    from .._live.replay import replay

    _require_new(args.figure, "--figure")
    decoder = _read_model(args.model)
    result = replay(
        decoder,
        _open(args.file, args, decoder),
        events=args.events,
        duration=args.duration,
        false_per_minute=args.false_per_minute,
        learn=args.learn,
    )
    print(result, flush=True)
    if args.figure is not None:
        with atomic_path(args.figure) as scratch:
            result.plot(show=False).savefig(scratch, dpi=150)
    return 0


def _make_link(args: argparse.Namespace) -> Any:
    from .._experiment.cued import online_decoder
    from .._experiment.marked import Marked
    from .._live.learner import FEWEST_LABELS, known_to_prior
    from .._live.link import Link
    from .._live.lsl import SelfPaced, inlet_for

    task: Any
    if args.markers is None:
        if args.events or args.out:
            raise ValueError("--events and --out are for cued trials. Add --markers.")
        start = _read_model(args.model)
        task = SelfPaced(start, args.false_per_minute)
    else:
        events = args.events or {"left": "left", "right": "right"}
        if len(classes := list(dict.fromkeys(events.values()))) < 2:
            raise ValueError(
                "--events must give two classes or more, as in 769=left,770=right."
            )
        start = open_model(args.model)
        decoder = online_decoder(args.duration, classes, prior=start)
        if not known_to_prior(decoder._recipe(), classes):
            warn(
                f"The prior does not know these classes. Decisions begin after "
                f"{FEWEST_LABELS} trials of each."
            )
        task = Marked(decoder, args.markers, events)
    inlet = inlet_for(start, args.stream, reader_options(args), args.source)
    return Link(inlet, task, args.name)


def _live(args: argparse.Namespace) -> int:
    log = args.log or Path(time.strftime("live-%Y%m%d-%H%M%S.csv"))
    _require_new(log, "--log")
    _require_new(args.out, "--out")
    link = _make_link(args)
    with closing(link):
        link.open(args.wait)
        print(f"Sending {args.name}-probabilities and {args.name}-commands.")
        print(f"Logging to {log}. Stop with Ctrl-C.", flush=True)
        # Each row is written through at once, so the log is whole however this ends.
        with log.open("x", buffering=1, encoding="utf-8", newline="") as file:
            count = _follow(link, csv.writer(file), args.seconds)
    print(f"Stopped. Commands: {count}. Log: {log}")
    if args.markers is not None:
        print(link.task.conclude(args.out))
    return 0


def _follow(link: Any, log: Any, seconds: float) -> int:
    """Log and show the session until its end or Ctrl-C, and count the commands."""
    from tqdm import tqdm

    names, count, last = link.task.class_names, 0, "none"
    log.writerow(
        ["time", "lsl_time", "state", "command", "evidence"]
        + [f"p({name})" for name in names]
    )
    status = tqdm(bar_format="{desc}", dynamic_ncols=True, leave=False, disable=None)
    with status, suppress(KeyboardInterrupt):
        for news in _until_ctrl_c(link.run(seconds)):
            if isinstance(news, str):
                status.set_description_str(news)
                continue
            stamp, (at, probabilities, evidence, command, state) = news
            numbers = [f"{value:.4f}" for value in (evidence, *probabilities)]
            log.writerow([f"{at:.3f}", f"{stamp:.3f}", state, _text(command), *numbers])
            if command is not None:
                count, last = count + 1, command
                if status.disable:  # no terminal, so no line to rewrite
                    print(f"{at:.2f} s: {command}", flush=True)
            shares = (f"{n} {p:.2f}" for n, p in zip(names, probabilities, strict=True))
            status.set_description_str(
                f"{at:.0f} s {state} | {' '.join(shares)} | {count} sent, last {last}"
            )
    return count


def _until_ctrl_c(items: Iterator[Any]) -> Iterator[Any]:
    """End between two items, so that what was sent is logged; twice ends at once."""
    pressed = False

    def note(*_: object) -> None:
        nonlocal pressed
        if pressed:
            raise KeyboardInterrupt
        pressed = True

    previous = signal.signal(signal.SIGINT, note)
    try:
        for item in items:
            yield item
            if pressed:
                return
    finally:
        signal.signal(signal.SIGINT, previous)


def _text(name: str | None) -> str:
    """Keep a spreadsheet from reading a class's name as a formula."""
    text = name or ""
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@")) else text
