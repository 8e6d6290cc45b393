"""``bci2dml secondary``: the image, GMML and bound experiments."""

import argparse
import importlib.util
import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .running import add_run_options, report_failures

# Spelled out here, so that --help loads no scientific library.
SETS = ("coil100", "coil20", "mnist", "orl", "usps", "yaleb", "imm")
METHODS = ("euclidean", "boostmetric", "lmnn", "2dlmnn", "deep", "tdbml", "rtdbml")


def add_parsers(subparsers: Any) -> None:
    """Add ``secondary`` and a subcommand for each experiment."""
    summary = "image benchmarks, low-rank GMML and the bounds"
    parser = subparsers.add_parser("secondary", help=summary, description=summary)
    experiments = parser.add_subparsers(dest="experiment", required=True)

    def add(name: str, summary: str, splits: int, sets: Sequence[str] = ()) -> Any:
        command = experiments.add_parser(name, help=summary, description=summary)
        command.set_defaults(run=_run)
        add_run_options(command)
        command.add_argument(
            "--splits",
            type=_count,
            default=splits,
            metavar="N",
            help="random repeats to average over (default: %(default)s)",
        )
        if sets:
            command.add_argument(
                "--data",
                type=Path,
                metavar="DIR",
                help="folder that holds the image sets (default: download them)",
            )
            _add_list(command, "--sets", sets, type=str.lower, choices=SETS)
        return command

    for command in (
        add("errors", "error of every method (Table 3)", 10, SETS),
        add("ratios", "error against the training share (Figure 2)", 10, SETS),
    ):
        command.add_argument(
            "--methods",
            nargs="+",
            type=str.lower,
            choices=METHODS,
            help="default: all, but deep only where PyTorch is installed",
        )
    command = add("timing", "time to fit against the matrix size (Figure 3)", 3)
    _add_list(command, "--sizes", (10, 20, 30, 40, 50), type=_count)
    _add_list(command, "--samples", (10, 300), type=_count)
    command = add("convergence", "objective and error by round (Figure 4)", 1, SETS[:2])
    _add_list(command, "--rounds", (1, 2, 3, 5, 10, 20, 50, 100), type=_count)
    command = add("regularization", "TDBML's error against lambda (Table 4)", 10, SETS)
    _add_list(command, "--weights", (1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2), type=_weight)
    command = add("rank", "rTDBML's error by rank (Figure 5)", 10, ("coil100", "yaleb"))
    _add_list(command, "--ranks", (2, 5, 10, 15, 20, 25, 30), type=_count)
    add("bounds", "Rademacher complexity under its bounds", 3, ("coil20", "mnist"))
    command = add("gmml", "LR-GMML's error against its rank", 5)
    command.add_argument(
        "--data",
        type=Path,
        metavar="PATH",
        help=".npz file with X and y, or a folder of them (default: iris and wine)",
    )
    command.add_argument(
        "--ranks", nargs="+", type=_count, help="default: six, from 1 to at most 50"
    )


def _add_list(
    parser: argparse.ArgumentParser, flag: str, default: Sequence[Any], **rules: Any
) -> None:
    listed = " ".join(map(str, default))
    parser.add_argument(
        flag, nargs="+", default=list(default), help=f"default: {listed}", **rules
    )


def _count(text: str) -> int:
    if text.isdecimal() and int(text) > 0:
        return int(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")


def _weight(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0, such as 1e-4")


def _usable_methods(chosen: list[str] | None) -> list[str]:
    from ..secondary._deep import import_torch

    methods = chosen or list(METHODS)
    if chosen is None and importlib.util.find_spec("torch") is None:
        print("Leaving out the deep nets: PyTorch is not installed.", file=sys.stderr)
        methods.remove("deep")
    if "deep" in methods:
        # Fails before any work, and lets the runner see PyTorch's threads.
        import_torch()
    return methods


def _run(args: argparse.Namespace) -> int:
    from ..secondary import _experiments
    from ..secondary._grassmann import import_pymanopt
    from ..secondary._images import IMAGE_SETS, load_images

    if args.experiment == "gmml":
        import_pymanopt()  # fails once, and not in every task
    options: dict[str, Any] = {"splits": args.splits}
    for name in ("methods", "sizes", "samples", "rounds", "weights", "ranks"):
        if name in args:
            values = getattr(args, name)
            options[name] = values and list(dict.fromkeys(values))
    if "methods" in options:
        options["methods"] = _usable_methods(options["methods"])
    if "sets" in args:
        options["sets"] = {
            IMAGE_SETS[name].title: load_images(name, path=args.data)
            for name in args.sets
        }
    elif "data" in args:
        options["sets"] = _experiments.load_vectors(args.data)
    experiment = getattr(_experiments, args.experiment)(**options)
    summary, failures = experiment.run(
        args.experiment, out=args.out, jobs=args.jobs, scheduler=args.scheduler
    )
    if not summary.empty:
        print(summary.to_string(index=False, float_format="{:.4g}".format, na_rep=""))
        print(f"Tables and the figure are in {args.out}")
    return report_failures(failures, args.out)
