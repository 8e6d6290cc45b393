"""``bci2dml study``: from a BIDS folder to group statistics and a report."""

import argparse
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
    prior_settings,
    reader_options,
    signal_settings,
)
from .running import add_run_options, report_failures

_ENTITIES = {"subjects": "01,02", "sessions": "pre", "tasks": "imagery", "runs": "1,2"}


def add_parsers(subparsers: Any) -> None:
    """Add the ``study`` command."""
    parser = subparsers.add_parser(
        "study",
        help="decode every subject of a BIDS dataset, with group statistics and maps",
        description="Score Decoder and its peers on every subject, and write tables, "
        "group figures, a report and each subject's decoder.",
    )
    parser.add_argument(
        "root",
        type=Path,
        metavar="BIDS_ROOT|TABLE",
        help="the dataset, or a CSV file with the columns subject, session, path "
        "and optionally events",
    )
    add_events_option(parser, "none; continuous data needs them")
    add_events_for_option(parser)
    add_run_options(parser)
    for entity, example in _ENTITIES.items():
        parser.add_argument(
            f"--{entity}",
            type=name_list,
            metavar="LABEL,...",
            help=f"the {entity} to use, such as {example} (default: all)",
        )
    parser.add_argument(
        "--evaluations",
        type=name_list,
        metavar="NAME,...",
        help="any of within-session, cross-session, forward, cross-subject and "
        "learning-curve (default: within-session)",
    )
    parser.add_argument(
        "--primary",
        metavar="EVALUATION[:RIVAL]",
        help="the one test that the study is for, such as forward:TS+LR or growth "
        "(default: Decoder against chance in the first evaluation)",
    )
    parser.add_argument(
        "--methods",
        type=name_list,
        metavar="NAME,...",
        help="what to score beside Decoder, such as paper,CSP+LDA (default: CSP+LDA, "
        "TS+LR and, with a prior, Decoder without it)",
    )
    add_signal_options(parser)
    add_prior_options(parser)
    add_model_options(parser)
    parser.add_argument(
        "--train-sizes",
        type=trial_counts,
        metavar="N,...",
        help="labelled trials on the learning curve (default: 10,20,40,80,160)",
    )
    parser.add_argument(
        "--max-trials",
        type=int,
        metavar="N",
        help="about the most trials of other subjects to train on (default: 1000)",
    )
    parser.add_argument(
        "--permutations",
        type=int,
        dest="n_permutations",
        metavar="N",
        help="shuffles of each session's labels (default: 199)",
    )
    parser.add_argument(
        "--reports",
        choices=("all", "group", "none"),
        help="group skips the subjects' own reports (default: all)",
    )
    add_reader_option(parser)
    parser.set_defaults(run=_study)


def trial_counts(text: str) -> list[int]:
    """Read numbers of trials."""
    return [int(name) for name in name_list(text)]


def _study(args: argparse.Namespace) -> int:
    from .._runner.pool import open_pool

    with open_pool(args.jobs, preload="bci2dml._study.examination"):
        return _run_study(args)


def _run_study(args: argparse.Namespace) -> int:
    from .._decoding.decoder import Decoder
    from .._study.run import study
    from .results import check_folder

    args.events = all_events(args)
    if args.events is None and not args.root.is_file():
        raise ValueError("Name the cues with --events, as in --events left,right.")
    check_folder(args.out)
    settings = prior_settings(args) | model_settings(args)
    names = [*_ENTITIES, "events", "out", "jobs", "scheduler", "evaluations", "methods"]
    names += ["train_sizes", "max_trials", "n_permutations", "reports", "primary"]
    result = study(
        args.root,
        decoder=Decoder(**settings, **signal_settings(args, settings["prior"])),
        reader=reader_options(args),
        **{name: value for name in names if (value := getattr(args, name)) is not None},
    )
    print(result)
    print(f"Scores:  {args.out / 'scores.csv'}")
    if args.reports != "none":
        print(f"Report:  {args.out / 'report.html'}")
    failures = [
        f"subject {row.subject}, {row.evaluation}: {row.error}"
        for row in result.failures.itertuples()
    ]
    return report_failures(failures, args.out)
