"""``bci2dml benchmark``: the paper's EEG experiments, on any MOABB dataset."""

import argparse
import math
from pathlib import Path
from typing import Any

from .._evaluation.protocols import (
    ACROSS_RECORDINGS,
    CURVE,
    FORWARD,
    PROTOCOLS,
    RANDOM,
    SESSIONS,
    SHUFFLED,
    SUBJECTS,
)
from .options import add_prior_options, name_list, number, prior_settings
from .running import add_run_options, report_failures

_EVALUATIONS = [name for name in PROTOCOLS if name != FORWARD]
_RATIOS = (0.1, 0.3, 0.5, 0.7, 0.9)
# MOABB's cross-subject modes, with the share of the tested subject's trials in %.
_TARGETS = ("unlabeled-20", "unlabeled-50", "unlabeled-100", "labeled-20", "labeled-50")
_NO_TARGET = "none"


def add_parsers(subparsers: Any) -> None:
    """Add the ``benchmark`` command."""
    parser = subparsers.add_parser(
        "benchmark",
        help="compare the pipelines on the BCI competitions or other MOABB datasets",
        description="Compare the pipelines at 8-30 Hz, 1-2 s after the cue. With no "
        "dataset named, this is the paper's Table 5. Results go to DIR/EVALUATION.",
    )
    parser.add_argument(
        "datasets",
        nargs="*",
        metavar="DATASET",
        help="BCI3IIIa, BCI3IVa, BCI4IIa (default: all three), PhysioNet, or any "
        "other motor-imagery dataset of MOABB",
    )
    parser.add_argument(
        "--protocol",
        choices=("paper", "leaderboard"),
        default="paper",
        help="leaderboard takes MOABB's own paradigm (8-32 Hz, the whole trial), its "
        "shuffled folds and its strongest pipelines (default: paper)",
    )
    parser.add_argument(
        "--evaluation",
        choices=_EVALUATIONS,
        help="; ".join(f"{name}: {PROTOCOLS[name]}" for name in _EVALUATIONS)
        + " (default: fixed-split for the competitions, else within-session)",
    )
    parser.add_argument(
        "--target",
        choices=(*_TARGETS, _NO_TARGET),
        help="across sessions or subjects, offer the pipelines this percentage of the "
        "tested trials, as MOABB's cs_mode does (default: unlabeled-100, as in a "
        "study; none for the leaderboard)",
    )
    parser.add_argument(
        "--subjects",
        type=name_list,
        metavar="1,2,...",
        help="numbers, or the competitions' names such as aa (default: all)",
    )
    parser.add_argument(
        "--pipelines",
        type=name_list,
        metavar="NAME,...",
        help="for example Decoder,paper,CSP+LDA, or Decoder+prior, Decoder-no-prior, "
        "prior-alone, recentred-TS+LR and SpatioTemporalFilter+LDA (default: the "
        "twelve usual ones; --prior adds all of these but the last)",
    )
    add_prior_options(parser, exclude=False)
    parser.add_argument(
        "--classes",
        type=int,
        choices=(2, 4),
        default=2,
        help="2: left against right hand, or else right hand against feet (default); "
        "4: both hands, feet and tongue",
    )
    for flag, default, end in (("--tmin", 1, "start"), ("--tmax", 2, "end")):
        parser.add_argument(
            flag,
            type=number,
            default=default,
            metavar="SECONDS",
            help=f"the window's {end}, from the cue (default: {default})",
        )
    parser.add_argument(
        "--ratios",
        type=_ratios,
        metavar="R,...",
        help="a curve's shares of training trials "
        f"(default: {','.join(map(str, _RATIOS))})",
    )
    parser.add_argument(
        "--path",
        type=Path,
        metavar="FOLDER",
        help="the competitions' files, fetched by hand, zipped or not",
    )
    parser.add_argument(
        "--accept-licence",
        action="store_true",
        help="accept the licence of a dataset that asks for it, such as Shin2017A",
    )
    add_run_options(parser)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    if args.ratios and args.evaluation not in (CURVE, RANDOM):
        raise ValueError(f"--ratios needs --evaluation {CURVE} or {RANDOM}.")
    if args.target and args.evaluation not in ACROSS_RECORDINGS:
        raise ValueError(f"--target needs --evaluation {SUBJECTS} or {SESSIONS}.")
    if args.protocol == "leaderboard" and (args.tmin, args.tmax) != (1, 2):
        raise ValueError(
            "The leaderboard takes the whole trial. Drop --tmin and --tmax."
        )
    if args.tmin >= args.tmax:
        raise ValueError(f"--tmin {args.tmin:g} must be before --tmax {args.tmax:g}.")

    from .._runner.pool import open_pool

    with open_pool(args.jobs, preload="bci2dml.benchmarking._pipelines"):
        return _benchmark(args)


def _benchmark(args: argparse.Namespace) -> int:
    from .._runner.experiment import run_tasks
    from ..benchmarking import PaperFourClass, PaperTwoClass, _selection
    from ..benchmarking._paradigms import leaderboard_paradigm
    from ..benchmarking._pipelines import leaderboard_names
    from ..benchmarking._plan import BenchmarkPlan
    from ..benchmarking._report import write_report

    paradigm = PaperTwoClass if args.classes == 2 else PaperFourClass
    protocol = paradigm(tmin=args.tmin, tmax=args.tmax)
    datasets = _selection.find_datasets(
        args.datasets or [dataset.code for dataset in protocol.datasets], args.path
    )
    evaluation = args.evaluation or _selection.usual_evaluation(datasets)
    if is_leaderboard := args.protocol == "leaderboard":
        protocol = leaderboard_paradigm(args.classes)
        evaluation = args.evaluation or SHUFFLED
        if not args.datasets:
            datasets = [dataset for dataset in datasets if protocol.is_valid(dataset)]
        args.pipelines = args.pipelines or leaderboard_names(args.classes, args.prior)
    _selection.settle_licences(datasets, accept=args.accept_licence)
    if args.subjects:
        _selection.keep_subjects(datasets, args.subjects)
    names = args.pipelines and _selection.find_pipelines(args.pipelines)
    start = _read_prior(args, names)
    aligns = evaluation in ACROSS_RECORDINGS and not is_leaderboard
    target = args.target or ("unlabeled-100" if aligns else _NO_TARGET)
    labeled, _, percent = target.partition("-")
    plan = BenchmarkPlan(
        datasets=datasets,
        paradigm=protocol,
        evaluation=evaluation,
        pipelines=names,
        ratios=args.ratios or _RATIOS,
        start=start,
        target_share=int(percent or 0) / 100,
        target_labeled=labeled == "labeled",
    )
    parts = [is_leaderboard and args.protocol, plan.evaluation, args.target]
    out = args.out / "-".join(filter(None, parts))
    outcome = run_tasks(
        plan.tasks(),
        out=out,
        jobs=args.jobs,
        scheduler=args.scheduler,
        description=plan.evaluation,
        n_tasks=plan.n_tasks,
    )
    print(write_report(plan, outcome.table, out))
    return report_failures(outcome.failures, out)


def _read_prior(args: argparse.Namespace, names: list[str] | None) -> dict[str, Any]:
    """Return the ``prior`` and ``bipolar`` that the pipelines get."""
    from .._evaluation.methods import DECODER, FILTERS, PRIOR_ALONE, SIGNAL, WITH_PRIOR
    from ..benchmarking._pipelines import warn_if_twice

    if not names:
        return prior_settings(args)
    if args.prior is None and {WITH_PRIOR, PRIOR_ALONE} & set(names):
        return {"bipolar": args.bipolar}  # these two take the motor prior by themselves
    if args.prior and not {DECODER, WITH_PRIOR, PRIOR_ALONE, SIGNAL, FILTERS} & set(
        names
    ):
        raise ValueError(
            f"None of these pipelines uses --prior. Add {DECODER} or prior-alone."
        )
    settings = prior_settings(args)
    warn_if_twice(names, settings["prior"])
    return settings


def _ratios(text: str) -> list[float]:
    try:
        ratios = sorted({float(item) for item in name_list(text)})
    except ValueError:
        ratios = [math.nan]
    if not all(0 < ratio < 1 for ratio in ratios):
        raise argparse.ArgumentTypeError(
            f"{text!r}: give shares between 0 and 1, such as 0.2,0.5"
        )
    return ratios
