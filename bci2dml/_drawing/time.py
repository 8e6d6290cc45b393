"""Figures of what V learned."""

from typing import Any

import mne
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .._filter_learner.model import MetricFilters
from .._inspection.inspected import read_model
from .._meaning.temporal import Curve, read_temporal, weight_over_time
from .curves import Units, draw_curve
from .metric_filters import draw_metric_filters
from .style import (
    GREY,
    INK,
    SMALL,
    VIOLET,
    finish,
    get_linestyle,
    label,
    legend,
    make_axes,
)
from .topomap import draw_map

_HUES = INK, VIOLET, GREY
# Of V's trace; below it the waveform block hardly affects distances.
_MIN_WAVEFORM_FRACTION = 0.05


def plot_temporal(
    model: Any, *, info: mne.Info | None = None, axes: Any = None, show: bool = True
) -> Figure:
    """Draw V's weight over frequency and over time.

    Filters on the signal are drawn as their gains, their kernels and their weight over
    time, and tiles as steps. Both leave out the band-pass, and frequencies that it
    removes are shaded. Noise gives such curves too: :func:`plot_components` shows
    what folds and shuffled labels make of them.

    For :class:`~bci2dml.RTDBMLFilter`, each class's V is drawn as its diagonal, its
    frequency response and its FIR kernel. A fourth panel has the weights over time,
    unless they are flat.

    For the matrix [X, XXᵀ] the curves are those of V's waveform block, and a third
    panel shows its covariance block, whose columns are channels. The curves are
    omitted if the waveform block has less than 5% of V's trace.

    Parameters
    ----------
    model : Decoder, RTDBMLFilter, SpatioTemporalFilter or sklearn.pipeline.Pipeline
        Fitted on signals; precomputed covariances have no temporal axis.
    info : mne.Info or None
        The sampling rate and channels, for a model that lacks them. With no rate,
        the axes are in samples.
    axes : list of matplotlib.axes.Axes or None
        Two, or three for [X, XXᵀ]. Filters take two for the gain and the kernel alone,
        or one for each panel. None makes a figure.
    show : bool
        Show the figure, if there is a screen.

    Returns
    -------
    matplotlib.figure.Figure
        Each gain or curve of weights has a peak of 1, as has the heaviest tile.
    """
    inspected = read_model(model)
    channels = inspected.channels(info)
    units = Units(
        inspected.model.window, inspected.model.sfreq or (info and info["sfreq"])
    )
    curves = read_temporal(inspected.model.matrix, inspected.model.metric)
    if isinstance(inspected.model.metric, MetricFilters):
        return finish(draw_metric_filters(inspected.model, curves, units, axes), show)
    if "channels" in curves:
        return finish(_draw_augmented(curves, units, channels, axes), show)
    if "kernel" in curves:
        count = 3 if axes is None else np.size(axes)
        figure, grid = make_axes(axes, (1, np.clip(count, 2, 3)), (8.2, 2.7))
        _draw_filters(grid, curves, units)
        weights = weight_over_time(inspected.model.matrix, inspected.model.metric)
        course = Curve(np.arange(len(weights)), weights / weights.max())
        for ax in grid[2:]:
            draw_curve(ax, units.convert("time", course), INK)
            ax.set(ylim=(0, 1.05), yticks=[0, 0.5, 1])
            label(ax, "Time, for all", units.axis("time"), "Weight (peak 1)")
        return finish(figure, show)

    figure, grid = make_axes(axes, (1, 2), (8.2, 2.7))
    _draw_weights(grid, curves, units, ("V over frequency", "V over time"))
    return finish(figure, show)


def _draw_augmented(
    curves: dict[str, Curve], units: Units, channels: mne.Info | None, axes: Any
) -> Figure:
    """Draw the two blocks of the V that was learned on [X, XXᵀ]."""
    waveform, covariance = curves["time"].values, curves["channels"].values
    fraction = waveform.sum() / (waveform.sum() + covariance.sum())
    has_waveform = fraction >= _MIN_WAVEFORM_FRACTION
    count = 3 if has_waveform or axes is not None else 1
    figure, grid = make_axes(axes, (1, count), (8.2 if count == 3 else 3.8, 2.7))
    draw_map(grid[-1], covariance, channels)
    caption = "Weight by channel"
    if has_waveform:
        titles = f"Waveform block, {fraction:.0%} of V", "The same, over time"
        _draw_weights(grid, curves, units, titles)
    else:
        caption += f"\nNo temporal filter: time has {fraction:.1%} of V"
        for ax in grid[:-1]:
            ax.set_axis_off()
    label(grid[-1], f"Covariance block, {1 - fraction:.0%} of V", caption)
    return figure


def _draw_weights(
    grid: list[Axes], curves: dict[str, Curve], units: Units, titles: tuple[str, str]
) -> None:
    """Draw V's weight over frequency and over time, in the first two axes."""
    heaviest = max(curve.values.max() for curve in curves.values())
    for ax, name, title in zip(grid, ("frequency", "time"), titles, strict=False):
        places, weights = curve = units.convert(name, curves[name])
        peak = heaviest if curve.stepped else weights.max()
        draw_curve(ax, Curve(places, weights / (peak or 1)), INK)
        ax.set(ylim=(0, 1.05), yticks=[0, 0.5, 1])
        label(ax, title, units.axis(name), "Weight (peak 1)" if ax is grid[0] else "")
    units.mark_band(grid[0])
    if "whole" in curves:
        level = curves["whole"].values[0] / heaviest
        for ax in grid:
            line = ax.axhline(level, color=GREY, linestyle="--", linewidth=1)
        placing = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderpad": 0}
        legend(grid[1], [line], ["whole band and window"], **placing)


def _draw_filters(grid: list[Axes], curves: dict[str, Curve], units: Units) -> None:
    """Draw each filter once, though components may share one."""
    kernels = curves["kernel"].values
    firsts = (kernels[:, None] == kernels).all(axis=2).argmax(axis=1)
    for ax, name in zip(grid[:2], ("gain", "kernel"), strict=True):
        places, rows = units.convert(name, curves[name])
        for place, first in enumerate(np.unique(firsts)):
            draw_curve(
                ax,
                Curve(places, rows[first]),
                _HUES[place % len(_HUES)],
                linestyle=get_linestyle(place),
                label=", ".join(map(str, np.flatnonzero(firsts == first) + 1)),
            )
    grid[0].set(ylim=(0, 1.05), yticks=[0, 0.5, 1])
    units.mark_band(grid[0])
    label(grid[0], "Gain", units.axis("gain"), "Gain (peak 1)")
    label(grid[1], "Kernel", units.axis("kernel"), "Coefficient")
    legend(
        grid[-1],
        *grid[1].get_legend_handles_labels(),
        title="Components",
        title_fontsize=SMALL,
        loc="upper left",
        bbox_to_anchor=(1, 1),
    )
