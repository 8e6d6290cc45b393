"""The figure of each class's V in an RTDBMLFilter."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from .._fitting.model import Fitted
from .._meaning.temporal import Curve, weight_over_time
from .curves import Units, draw_curve
from .style import INK, colour, get_linestyle, label, legend, make_axes


def draw_metric_filters(
    model: Fitted, curves: dict[str, Curve], units: Units, axes: Any
) -> Figure:
    """Draw V's diagonal, gain and kernel for each class that has a component.

    ``curves`` holds each component's "gain" and "kernel". Two ``axes`` get only those.
    """
    metric, weights = model.metric, weight_over_time(model.matrix, model.metric)
    count = 3 + bool(np.ptp(weights)) if axes is None else np.clip(np.size(axes), 2, 4)
    figure, grid = make_axes(axes, (1, count), (2.8 * count, 2.9))
    names = (
        ["gain", "kernel"] if count == 2 else ["frequency", "gain", "kernel", "time"]
    )
    panels = dict(zip(names, grid, strict=False))

    classes = metric.log_odds_.argmin(axis=0)
    diagonals = metric.V_[classes] / metric.V_[classes].max(axis=1, keepdims=True)
    low, high = model.matrix.band_
    centres = np.linspace(low, high, diagonals.shape[1])
    curves = curves | {"frequency": Curve(centres, diagonals)}
    codes, first_components = np.unique(classes, return_index=True)
    for name in panels.keys() & curves.keys():
        positions, rows = units.convert(name, curves[name])
        for code, component in zip(codes, first_components, strict=True):
            draw_curve(
                panels[name],
                Curve(positions, rows[component]),
                colour(code),
                linestyle=get_linestyle(code),
                marker="o" if name == "frequency" else "",
                markersize=3.5,
            )
    if "time" in panels:
        curve = Curve(np.arange(len(weights)), weights / weights.max())
        draw_curve(panels["time"], units.convert("time", curve), INK)

    labels = {
        "frequency": ("V's diagonal", "Weight (peak 1)"),
        "gain": ("Frequency response", "Gain (peak 1)"),
        "kernel": ("FIR kernel", "Coefficient"),
        "time": ("Temporal weights", "Weight (peak 1)"),
    }
    for name, ax in panels.items():
        label(ax, labels[name][0], units.axis(name), labels[name][1])
        if name != "kernel":
            ax.set(ylim=(-0.03, 1.05), yticks=[0, 0.5, 1])
    units.mark_band(panels["gain"])
    if "frequency" in panels:
        panels["frequency"].set_xlim(panels["gain"].get_xlim())
        units.mark_band(panels["frequency"])
    legend(
        grid[-1],
        panels["kernel"].lines,
        [f"↓ {model.classes.display_names[code]}" for code in codes],
        loc="upper left",
        bbox_to_anchor=(1, 1),
    )
    return figure
