"""``bci2dml decode`` and ``bci2dml demo``: from trials to scores and a report."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .options import (
    add_events_for_option,
    add_events_option,
    add_model_options,
    add_prior_options,
    add_reader_option,
    add_signal_options,
    all_events,
    model_settings,
    name_list,
    number,
    prior_settings,
    reader_options,
    signal_settings,
)


def add_parsers(subparsers: Any) -> None:
    """Add the ``demo`` and ``decode`` commands."""
    demo = subparsers.add_parser(
        "demo",
        help="decode simulated motor imagery, with no download",
        description="Cross-validate the paper's pipeline beside CSP, PCA and Decoder "
        "on simulated motor imagery, and write a report with its filters.",
    )
    _add_out_option(demo)
    demo.add_argument(
        "--seed", type=int, default=0, help="the simulation's seed (default: 0)"
    )
    demo.set_defaults(run=_demo)

    decode = subparsers.add_parser(
        "decode",
        help="cross-validate on your recordings and write a report",
        description="Cross-validate Decoder beside CSP+LDA and TS+LR. "
        "With several files, each is a run and is left out in turn.",
    )
    decode.add_argument(
        "files",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="continuous data or epochs, in XDF, a table or any format that MNE reads; "
        "a file of a BIDS dataset is read with its sidecars",
    )
    add_events_option(decode, "all events of a file of epochs")
    add_events_for_option(decode)
    _add_out_option(decode)
    add_signal_options(decode)
    add_prior_options(decode)
    add_model_options(decode)
    decode.add_argument(
        "--matrix",
        choices=("power", "signal", "waveform"),
        help="what Decoder learns from: signal for rhythms through learned filters, "
        "power for rhythms in tiles, waveform for evoked responses (default: "
        "signal, or your own prior's)",
    )
    decode.add_argument(
        "--train-window",
        nargs=2,
        type=number,
        metavar=("TMIN", "TMAX"),
        help="a longer stretch for Decoder to learn from, in seconds from the cue",
    )
    decode.add_argument(
        "--class-weight",
        type=_class_weights,
        metavar="balanced|CLASS=WEIGHT,...",
        help="how much each class counts in Decoder's predictions; balanced treats all "
        "as equally common",
    )
    decode.add_argument(
        "--methods",
        type=name_list,
        metavar="NAME,...",
        help="what to score beside Decoder, such as paper,TS+LR; Decoder by itself "
        "is the quickest (default: CSP+LDA, TS+LR and, for the two hands, Decoder with "
        "the motor prior)",
    )
    add_reader_option(decode)
    decode.set_defaults(run=_decode)


def _add_out_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="DIR",
        help="folder for scores.csv, report.html and decoder.h5; earlier results in "
        "it are moved to a subfolder",
    )


def _class_weights(text: str) -> str | dict[str, float]:
    if text == "balanced":
        return text
    parts = [item.rpartition("=") for item in name_list(text)]
    try:
        weights = {name.strip(): number(weight) for name, _, weight in parts}
    except ValueError:
        weights = {}
    if len(weights) < len(parts) or "" in weights:
        raise argparse.ArgumentTypeError(
            "give balanced, or one weight for each class, as in target=5,other=1"
        )
    return weights


def _demo(args: argparse.Namespace) -> int:
    from .._evaluation.comparison import cross_validate
    from .._evaluation.methods import make_demo_methods
    from .._evaluation.session import make_session
    from .._reading.events import event_names
    from .._simulation import simulate_motor_imagery
    from .results import check_folder

    if args.seed < 0:
        raise ValueError(f"--seed must be 0 or more, got {args.seed}.")
    check_folder(args.out)
    print("Simulated motor imagery: these scores are not from a real recording.")
    epochs = simulate_motor_imagery(random_state=args.seed)
    events = {name: name for name in epochs.event_id}
    session = make_session(epochs, event_names(epochs), None)
    comparison = cross_validate(session, make_demo_methods(), progress=True)
    return _write_comparison(comparison, events, args.out)


def _decode(args: argparse.Namespace) -> int:
    from .._decoding.decoder import Decoder
    from .._evaluation.comparison import compare
    from .._evaluation.methods import PEERS, WITH_PRIOR, suits_motor_prior
    from .._reading.events import event_names, flatten_events
    from .._reading.recordings import read_session, require_one_task
    from .._reading.remembered import to_remember
    from .._signal.window_settings import window_to_read
    from .results import check_folder

    check_folder(args.out)
    settings = prior_settings(args) | model_settings(args)
    settings |= signal_settings(args, settings["prior"])
    if args.matrix:
        settings["matrix"] = args.matrix
    longer = args.train_window and tuple(args.train_window)
    decoder = Decoder(**settings, train_window=longer, class_weight=args.class_weight)
    window = window_to_read(decoder)
    options, events = reader_options(args), flatten_events(all_events(args) or {})
    epochs = read_session(args.files, events or None, window, options)
    require_one_task(set(epochs.metadata["run"]), events)
    events = events or {name: name for name in epochs.event_id}
    reading = to_remember(options, args.files[0])
    methods = args.methods
    if methods is None:
        methods = (
            [WITH_PRIOR, *PEERS] if suits_motor_prior(decoder, epochs) else [*PEERS]
        )
    # With names for labels, the saved decoder predicts in the user's own words.
    comparison = compare(epochs, event_names(epochs), decoder=decoder, methods=methods)
    return _write_comparison(comparison, events, args.out, reading, args.files)


def _write_comparison(
    comparison: Any,
    events: dict[str, str],
    out: Path,
    reading: dict[str, Any] | None = None,
    files: Sequence[Path] = (),
) -> int:
    from .results import write_results

    try:
        print(comparison, flush=True)
    finally:  # a closed pipe must not cost the results
        write_results(comparison, events, out, reading, files)
    return 0
