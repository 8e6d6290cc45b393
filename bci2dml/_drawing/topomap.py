"""Drawing one value a channel: as a topomap, or as bars where none is possible."""

from typing import Any

import matplotlib.pyplot as plt
import mne
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PathCollection
from matplotlib.colors import Normalize
from matplotlib.image import AxesImage

from .._inspection.components import Components
from .._inspection.scalp import mappable, positions
from .._learner.base import check_count
from .._signal.channels import list_names
from .._signal.positions import standard_positions
from .._warnings import warn
from .style import INK, MEDIUM, SMALL, label, plain

CMAP = "RdBu_r"
_HEAD_RADIUS = 0.095  # of the outline that MNE draws
_MOST_NAMED_BARS = 16


def draw_map(
    ax: Axes,
    values: np.ndarray,
    info: mne.Info | None,
    cmap: Any = CMAP,
    sensors: bool = True,
) -> AxesImage | None:
    """Draw the values that are not NaN over their peak; return any topomap's image."""
    if len(known := np.flatnonzero(np.isfinite(values))) < len(values):
        values, info = (
            values[known],
            info and mne.pick_info(info, known, verbose="error"),
        )
    values = values / (abs(values).max() or 1)
    shown = mappable(info)
    if info is None or not len(shown):
        _draw_bars(ax, values, info, plt.get_cmap(cmap))
        return None
    info = mne.pick_info(info, shown, verbose="error")
    image, contours = mne.viz.plot_topomap(
        values[shown],
        _layout(info),
        axes=ax,
        cmap=plt.get_cmap(cmap),
        vlim=(-1, 1),
        contours=np.linspace(-0.75, 0.75, 7),
        res=96,
        sensors=sensors,
        show=False,
        # Channels on a part of the scalp say nothing about the rest.
        extrapolate="head" if _covers_scalp(info) else "local",
    )
    if contours is not None:
        contours.set(linewidth=0.4, alpha=0.5)
    for dots in ax.collections:
        if isinstance(dots, PathCollection):
            dots.set(sizes=[1], linewidth=0, facecolor=INK)
    return image


def title_component(ax: Axes, components: Components, index: int) -> None:
    """Name a map by its number, peak and share, and the class whose power drops."""
    peak, share = plain(components.peaks[index], 12), components.shares[index]
    title = f"{index + 1} · {peak} · {share:.0%}"
    ax.set_title(title, fontsize=MEDIUM, fontweight="bold", color=INK)
    if components.drops is not None:
        ax.set_xlabel(f"↓ {plain(components.drops[index], 18)}", fontsize=MEDIUM)


def add_colour_bar(grid: list[Axes], what: str, cmap: Any, **placing: Any) -> None:
    """Add the scale of the maps in these axes; bars have theirs already."""
    if grid[0].images:
        scale = ScalarMappable(Normalize(-1, 1), cmap)
        bar = grid[0].figure.colorbar(scale, ax=grid, ticks=[-1, 0, 1], **placing)
        bar.set_label(f"{what} (peak 1)", fontsize=SMALL)
        bar.ax.tick_params(labelsize=SMALL)
    else:
        grid[0].set_ylabel(f"{what} (peak 1)", fontsize=MEDIUM)


def choose_components(chosen: Any, most: int, available: int) -> tuple[list[int], int]:
    """Return the indices to draw, and how many a user may have made axes for."""
    if chosen is None:
        most = check_count("n_components", most)
        return list(range(min(most, available))), most
    indices = np.ravel(chosen)
    if indices.dtype.kind == "b" and len(indices) == available:
        indices = np.flatnonzero(indices)
    if indices.dtype.kind not in "iu" or not (
        len(indices) and -available <= indices.min() <= indices.max() < available
    ):
        raise ValueError(
            f"components must be one or more indices from 0 to {available - 1}, or a "
            f"mask of all {available}; got {chosen!r}."
        )
    return (indices % available).tolist(), len(indices)


def require_positions(info: mne.Info | None) -> None:
    """Refuse channels that lie nowhere, and warn of those that a map leaves out."""
    if info is None:
        raise ValueError(
            "The model was fitted on arrays, so its channels' positions are unknown. "
            "Pass info=epochs.info."
        )
    if np.isnan(positions(info)).all():
        raise ValueError(
            f"The channels ({list_names(info['ch_names'], 3)}) have no positions. "
            "Give the Epochs a montage with set_montage(), then fit again or pass "
            "info=epochs.info."
        )
    if message := describe_gaps(info):
        warn(message)


def describe_gaps(info: mne.Info) -> str | None:
    """Name the channels that have no place on the maps, if there are any."""
    shown = mappable(info)
    if not len(shown):  # bars show them all
        shown = np.flatnonzero(np.isfinite(positions(info)[:, 0]))
    if missing := [n for i, n in enumerate(info["ch_names"]) if i not in shown]:
        return (
            f"No position of their own is known for {list_names(missing)}, so no "
            "topomap shows them. Give them one with set_montage()."
        )
    return None


def _layout(info: mne.Info) -> mne.Info | np.ndarray:
    """Flatten the 10-05 system as textbooks do; leave other montages to MNE.

    MNE's own projection would put the frontal electrodes outside the head.
    """
    standard, places = standard_positions(), positions(info)
    usual = [standard.get(name, np.zeros(3)) for name in info["ch_names"]]
    if not np.allclose(places, usual, atol=1e-3):
        return info
    right, left, front, back, top = (
        standard[name] for name in ("T8", "T7", "Fpz", "Oz", "Cz")
    )
    centre = (right + left + front + back) / 4
    frame = np.array([(right - left) / 2, (front - back) / 2, top - centre])
    x, y, z = np.linalg.solve(frame.T, (places - centre).T)
    angles = np.arctan2(np.hypot(x, y), z)  # from the vertex
    radii = _HEAD_RADIUS * angles / max(0.56 * np.pi, 1.03 * angles.max())
    return radii[:, None] * np.c_[x, y] / np.hypot(x, y).clip(1e-9)[:, None]


def _covers_scalp(info: mne.Info) -> bool:
    standard = standard_positions()
    ring = np.array([standard[name] for name in ("Fpz", "T8", "Oz", "T7")])
    return bool(
        all(np.ptp(positions(info), axis=0)[:2] > 0.7 * np.ptp(ring, axis=0)[:2])
    )


def _draw_bars(ax: Axes, values: np.ndarray, info: mne.Info | None, cmap: Any) -> None:
    ax.bar(np.arange(len(values)), values, color=cmap(0.5 + 0.35 * np.sign(values)))
    ax.set_box_aspect(1)
    ax.axhline(0, color=INK, linewidth=0.8)
    ax.set(ylim=(-1.05, 1.05), yticks=[-1, 0, 1])
    label(ax)
    if info is not None and len(values) <= _MOST_NAMED_BARS:
        names = [plain(name, 8) for name in info["ch_names"]]
        crowded = len(names) * max(map(len, names)) > 12
        ax.set_xticks(
            np.arange(len(values)), names, rotation=90 * crowded, fontsize=SMALL - 1
        )
    else:
        ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
