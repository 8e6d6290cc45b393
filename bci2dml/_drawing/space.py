"""Topomaps of what U learned."""

from typing import Any

import matplotlib.pyplot as plt
import mne
import numpy as np
from matplotlib.figure import Figure

from .._inspection.components import Components, get_components
from .style import finish, make_axes
from .topomap import (
    CMAP,
    add_colour_bar,
    choose_components,
    draw_map,
    require_positions,
    title_component,
)

PER_ROW = 4


def plot_patterns(
    model: Any,
    epochs: Any = None,
    y: Any = None,
    *,
    info: mne.Info | None = None,
    n_components: int = 4,
    components: Any = None,
    cmap: Any = CMAP,
    axes: Any = None,
    show: bool = True,
) -> Figure:
    """Draw where each component's source shows on the scalp.

    A map's title gives its number, its peak channel and its share of what U
    learned. Below it is the class in which its power drops. Fewer than five
    channels are drawn as bars. Noise gives maps too: :func:`check_components` tells
    which ones hold up.

    Parameters
    ----------
    model, epochs, y, info
        As for :func:`get_components`. Only a pipeline with ``RTDBML`` on [X, XXᵀ]
        needs more than ``model``.
    n_components : int
        The most components to draw, the most important first.
    components : int, array-like or None
        The indices of those to draw instead, or a mask. As in MNE and in
        ``patterns_``, they count from 0, so index 0 is the map titled 1.
    cmap : str or matplotlib.colors.Colormap
        The colours, from -1 to 1.
    axes : list of matplotlib.axes.Axes or None
        One for each component. None makes a figure, with a colour bar.
    show : bool
        Show the figure, if there is a screen.

    Returns
    -------
    matplotlib.figure.Figure
        Each map is scaled to a peak of 1.
    """
    found = get_components(model, epochs, y, info=info)
    require_positions(found.info)
    return finish(
        draw_maps(found, "Pattern", n_components, axes, components, cmap), show
    )


def plot_filters(
    model: Any,
    epochs: Any = None,
    y: Any = None,
    *,
    info: mne.Info | None = None,
    n_components: int = 4,
    components: Any = None,
    cmap: Any = CMAP,
    axes: Any = None,
    show: bool = True,
) -> Figure:
    """Draw the weights that extract each component from the channels.

    A filter also weighs channels to cancel noise, so it does not show where a source
    is. For that, use :func:`plot_patterns`.

    Parameters
    ----------
    model, epochs, y, info, n_components, components, cmap, axes, show
        As for :func:`plot_patterns`.

    Returns
    -------
    matplotlib.figure.Figure
        Each map is scaled to a peak of 1, and titled as its pattern is.
    """
    found = get_components(model, epochs, y, info=info)
    require_positions(found.info)
    return finish(
        draw_maps(found, "Filter", n_components, axes, components, cmap), show
    )


def draw_maps(
    components: Components,
    kind: str,
    n_components: int,
    axes: Any = None,
    chosen: Any = None,
    cmap: Any = CMAP,
) -> Figure:
    """Draw the chosen or the first maps of a ``kind``, "Pattern" or "Filter"."""
    maps = components.patterns if kind == "Pattern" else components.filters
    indices, asked = choose_components(chosen, n_components, len(maps))
    count, cmap = len(indices), plt.get_cmap(cmap)
    if axes is None:
        shape = (-(-count // PER_ROW), min(count, PER_ROW))
    else:
        # How many components a fit keeps is not known when the axes are made.
        shape = (1, asked if np.size(axes) == asked else count)
    figure, grid = make_axes(axes, shape, (1.85 * shape[1] + 0.8, 2.35 * shape[0]))
    for index, ax in zip(indices, grid, strict=False):
        draw_map(ax, maps[index], components.info, cmap)
        title_component(ax, components, index)
    for ax in grid[count:]:
        ax.set_axis_off()
    if axes is None:
        add_colour_bar(grid, kind, cmap, shrink=0.6 / shape[0], aspect=12, pad=0.02)
    return figure
