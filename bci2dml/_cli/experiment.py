"""``bci2dml experiment``: cued trials with feedback, from an LSL stream to BIDS."""

import argparse
import threading
import warnings
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

from .._warnings import warn
from .options import (
    MOTOR,
    add_channel_options,
    add_prior_details,
    add_stream_options,
    name_list,
    number,
    open_model,
    reader_options,
)

_LAST, _NONE = "last", "none"
_TIMES = {
    "fixation": (2.0, "the cross before the cue"),
    "cue": (1.5, "the cue, with which the imagery begins"),
    "imagery": (3.0, "the further imagery, with its bar"),
}


def add_parsers(subparsers: Any) -> None:
    """Add the ``experiment`` command."""
    parser = subparsers.add_parser(
        "experiment",
        help="run cued trials with feedback in the browser, and record them in BIDS",
        description="Check the electrodes, give cues and feedback from the first "
        "trial, and leave a BIDS dataset with a decoder and its report. The same "
        "command resumes a session of today that broke off.",
    )
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--stream", metavar="NAME", help="the LSL stream of EEG")
    source.add_argument(
        "--simulate", action="store_true", help="try it with a simulated participant"
    )
    parser.add_argument("--subject", required=True, metavar="LABEL", help="such as 01")
    parser.add_argument(
        "--session", metavar="LABEL", help="(default: the subject's next number)"
    )
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="BIDS_ROOT",
        help="a new folder, or a dataset",
    )
    parser.add_argument(
        "--classes",
        type=name_list,
        default=["left", "right"],
        metavar="NAME,...",
        help="(default: left,right)",
    )
    parser.add_argument("--runs", type=int, default=3, metavar="N", help="(default: 3)")
    parser.add_argument(
        "--trials", type=int, default=20, metavar="N", help="in each run (default: 20)"
    )
    for name, (default, what) in _TIMES.items():
        parser.add_argument(
            f"--{name}",
            type=number,
            default=default,
            metavar="SECONDS",
            help=f"{what} (default: {default:g})",
        )
    parser.add_argument(
        "--pause",
        nargs=2,
        type=number,
        default=(1.5, 2.5),
        metavar=("LEAST", "MOST"),
        help="the seconds after a trial, drawn at random (default: 1.5 2.5)",
    )
    parser.add_argument(
        "--prior",
        default=_LAST,
        metavar="last|motor|none|FILE",
        help="what the feedback starts from (default: the subject's last session, or "
        "else the motor prior)",
    )
    add_prior_details(parser, exclude=False)
    parser.add_argument(
        "--picks", type=name_list, metavar="NAME,...", help="the channels to decode"
    )
    add_stream_options(parser, "NAME-markers")
    add_channel_options(parser)
    parser.add_argument(
        "--port", type=int, default=0, help="the page's (default: any free one)"
    )
    parser.add_argument(
        "--no-browser", action="store_true", help="only print the page's address"
    )
    parser.set_defaults(run=_experiment)


def _experiment(args: argparse.Namespace) -> int:
    try:
        import pybv  # noqa: F401

        from .._experiment import conductor  # noqa: F401
    except ImportError as error:
        raise ImportError(
            f'{error}. An experiment needs: pip install "bci2dml[live]".'
        ) from error
    from .._experiment.cued import online_decoder
    from .._experiment.design import Design
    from .._experiment.session import SessionFolder

    times = args.fixation, args.cue, args.imagery, tuple(args.pause)
    given = Design(tuple(args.classes), args.runs, args.trials, *times)
    folder = SessionFolder(args.out, args.subject, args.session, given, args.simulate)
    if (design := folder.design) != given:
        print(
            f"Session {folder.session} keeps the counts and times that it began with."
        )
    name = (folder.last_decoder or MOTOR) if args.prior == _LAST else args.prior
    start: Any = None if name == _NONE else open_model(str(name))
    settings = {"prior": start, "picks": args.picks, "bipolar": args.bipolar}
    decoder = online_decoder(design.duration, design.classes, **settings)
    learned = None
    with folder.claimed():
        if folder.awaits_results:
            print(f"Session {folder.session} has ended. Its results are written now.")
        else:
            with ExitStack() as stack:
                source = "the motor prior" if name == MOTOR else name
                learned = _conduct(args, folder, decoder, start, source, stack)
        if not folder.runs:
            print("Nothing was recorded.")
            return 0
        folder.note(ended=True)
        _write_results(folder, decoder, learned, reader_options(args))
        folder.note(ended=True, finished=True)
    return 0


def _conduct(
    args: argparse.Namespace,
    folder: Any,
    decoder: Any,
    start: Any,
    source: Any,
    stack: ExitStack,
) -> Any:
    """Run the session, and return the last model that it learned."""
    import asyncio
    import webbrowser

    from .._experiment.conductor import Conductor
    from .._experiment.simulated import SimulatedParticipant
    from .._live.learner import FEWEST_LABELS
    from .._live.link import Link
    from .._live.lsl import inlet_for

    tell, stream = partial(print, flush=True), args.stream
    conductor = Conductor(decoder, folder, f"{args.name}-markers", tell)
    if conductor.waits_for_labels:
        tell(f"The feedback begins after {FEWEST_LABELS} trials of each class.")
    else:
        tell(f"The feedback starts from {source}.")
    if args.simulate:
        (participant := SimulatedParticipant(folder.design.classes)).start()
        stack.callback(participant.close)
        stream, conductor.on_cue = participant.stream, participant.see
        tell("The participant is simulated. Nothing here is real EEG.")
    inlet = inlet_for(start, stream, reader_options(args), args.source)
    link = stack.enter_context(closing(Link(inlet, conductor, args.name)))
    link.open(args.wait)
    shown = warnings.showwarning

    def show_warning(message: Any, *more: Any, **named: Any) -> None:
        shown(message, *more, **named)
        conductor.note(str(message))

    def on_ready(address: str) -> None:
        tell(f"Session {folder.session} of subject {folder.subject} is at {address}")
        if not args.no_browser:  # in a thread, since some browsers do not return
            threading.Thread(
                target=webbrowser.open, args=[address], daemon=True
            ).start()

    warnings.showwarning = show_warning
    stack.callback(setattr, warnings, "showwarning", shown)
    asyncio.run(conductor.run(link, args.port, on_ready))
    return conductor.decoding.learned.model


def _write_results(
    folder: Any, decoder: Any, learned: Any, reading: dict[str, Any]
) -> None:
    from .._evaluation.comparison import compare
    from .._experiment.session import DECODER_FILE
    from .._prediction import save_with_events
    from .._reading.recordings import read_session
    from .._signal.window_settings import window_to_read
    from .results import write_results

    events = {name: name for name in folder.design.classes}
    kept = reading | {"format": "lsl"} if reading else None
    online = folder.describe_scores()
    if len(online) > 1:
        print(online[-1])
    print(f"Signal:  {folder.runs[0].directory}", flush=True)
    try:
        epochs = read_session(folder.runs, events, window_to_read(decoder))
        comparison = compare(epochs, decoder=decoder)
    except ValueError as error:
        warn(f"There is no report. {error}")
        if learned is not None and not (path := folder.results / DECODER_FILE).exists():
            save_with_events(decoder._with(learned), events, path, kept)
            print(f"Decoder: {path}")
        return
    print(comparison)
    title = f"Subject {folder.subject}, session {folder.session}"
    write_results(comparison, events, folder.results, kept, title=title, online=online)
