"""Format 3's contents in the terms of format 4.

Filters of format 3 are today's with one step as long as the window, no floor under the
power, and no level taken out of a trial.
"""

import numpy as np

from .records import Tree


def from_format_3(trees: dict[str, Tree]) -> dict[str, Tree]:
    """Convert a decoder, filters or a prior in place."""
    for what, tree in trees.items():
        _convert_prior(tree if what == "prior" else tree["settings"]["prior"])
    if "decoder" in trees and (model := trees["decoder"]["model"])["kind"] == "signal":
        _convert_filters(model["matrix"], model)
    if "filter" in trees:
        _convert_filters(trees["filter"]["matrix"], trees["filter"])
        trees["filter"]["log_variance"] = True
    return trees


def _convert_prior(prior: Tree | None) -> None:
    if prior and prior["pooled"] and prior["facts"]["matrix"] == "signal":
        _convert_filters(prior["pooled"], prior["pooled"])


def _convert_filters(matrix: Tree, model: Tree) -> None:
    # Format 2 left a band's width to the code.
    matrix["settings"] = {"width": 0.75, **matrix["settings"], "any_gain": False}
    old, readout = model["metric"], model.get("readout")
    kept = {name: old[name] for name in ("L", "R", "block_weights", "shares")}
    count = len(old["L"])
    model["metric"] = kept | {
        "course": np.ones((count, 1)),
        "floor": 0.0,
        "log_odds": (
            readout["slope"] * readout["weights"] if readout else np.empty((0, count))
        ),
        "objective": old["objective"],
    }
