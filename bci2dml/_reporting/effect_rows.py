"""The figure of where, in which band and when, for a person or for a group."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import mne
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from .._drawing.style import (
    GREY,
    INK,
    PALE,
    draw_classes,
    fade,
    for_print,
    make_axes,
    plain,
)
from .._drawing.topomap import CMAP, draw_map
from .._evaluation.effects import Effect

# In inches. The width is a journal's two columns, 181 mm.
_WIDTH, _ROW, _PLOT, _FOOT = 7.125, 1.5, 0.92, 0.625
_SCALP, _MAP, _COURSE = (0.3, 1.0), (2.0, 2.55), (5.35, 1.6)  # left edge and width
_EDGE = 0.15  # of a map's height, for the decoder's weights
_WEIGHTS: dict[str, Any] = {"color": "#A9A3CB", "linewidth": 0, "clip_on": False}
# In dB. Noise is not blown up to fill a scale, and no artefact flattens the other maps.
_LEAST_REACH, _MOST_REACH, _LEAST_DROP = {"trial": 5, "subject": 3}, 8, 3


class Row(NamedTuple):
    """A component, and what is said of it."""

    pattern: np.ndarray
    info: mne.Info | None
    title: str
    verdict: str
    is_finding: bool
    effect: Effect


def draw_rows(
    rows: Sequence[Row], unit: str, cmap: Any = CMAP, axes: Any = None
) -> Figure:
    """Draw each pattern, difference and course; errors are over each ``unit``."""
    is_power = rows[0].effect.frequencies is not None
    peak = max(np.quantile(abs(row.effect.difference), 0.99) for row in rows)
    reach = float(np.clip(np.ceil(1.2 * peak), _LEAST_REACH[unit], _MOST_REACH))
    with for_print():
        if axes is None:
            figure, grid = _lay_out(len(rows))
        else:
            figure, grid = make_axes(axes, (len(rows), 3), (0, 0))
        for index, row in enumerate(rows):
            scalp, middle, course = grid[3 * index : 3 * index + 3]
            _draw_pattern(scalp, row, cmap)
            if is_power:
                _draw_difference(middle, row.effect, reach)
            else:
                _draw_wave_difference(middle, row.effect)
            lines = _draw_courses(course, row.effect)
            _label_times(middle, course, row.effect, is_last=index == len(rows) - 1)
        if axes is None:
            _add_keys(figure, rows[0].effect, lines, unit)
            if scalp.images:
                _add_scale(figure, _SCALP, 1, cmap, "Pattern")
            if is_power:
                _add_scale(figure, (1.65, 1.0), reach, CMAP, "Difference (dB)")
    return figure


def _lay_out(n_rows: int) -> tuple[Figure, list[Axes]]:
    # By hand, since a layout engine takes longer than all the drawing.
    figure = plt.figure(figsize=(_WIDTH, n_rows * _ROW + _FOOT))
    grid = []
    for row in range(n_rows):
        bottom = _FOOT + (n_rows - 1 - row) * _ROW + 0.22
        grid.append(_add_axes(figure, _SCALP, bottom + 0.1, _PLOT + 0.04))
        grid += [_add_axes(figure, span, bottom, _PLOT) for span in (_MAP, _COURSE)]
    return figure, grid


def _add_axes(
    figure: Figure, span: tuple[float, float], bottom: float, height: float
) -> Axes:
    place = np.array([[span[0], bottom], [span[1], height]]) / figure.get_size_inches()
    return figure.add_axes(tuple(place.ravel()))


def _title(ax: Axes, text: str, **style: Any) -> None:
    # With a given height, Matplotlib need not measure all that the axes hold.
    usual: dict[str, Any] = {"y": 1 + _EDGE, "pad": 4, "loc": "left", "size": 7}
    ax.set_title(text, **usual | style)


def _draw_pattern(ax: Axes, row: Row, cmap: Any) -> None:
    if draw_map(ax, row.pattern, row.info, cmap) is None:  # too few channels: bars
        ax.tick_params(labelsize=6, length=1, pad=1)
        ax.set_title("", loc="left")
        ax.set_position(
            ax.get_position().shrunk(1, 0.8).anchored("N", ax.get_position())
        )
    for line in ax.lines:
        line.set_linewidth(0.5)
    _title(ax, row.title, y=1, loc="center", size=8, color=INK)
    ax.set_xlabel(row.verdict, size=7, labelpad=1)
    if not row.is_finding:
        fade(ax)


def _draw_difference(ax: Axes, effect: Effect, reach: float) -> None:
    times, frequencies = effect.times, effect.frequencies
    assert frequencies is not None
    x, y = (
        np.pad(places, 1, "reflect", reflect_type="odd")
        for places in (times, frequencies)
    )
    extent = tuple(np.mean(ends) for ends in (x[:2], x[-2:], y[:2], y[-2:]))
    ax.imshow(
        effect.difference,
        CMAP,
        Normalize(-reach, reach),
        aspect="auto",
        interpolation="bilinear",
        origin="lower",
        extent=extent,
    )
    if effect.supported.any():
        ax.contour(x, y, np.pad(effect.supported, 1), [0.5], colors=INK, linewidths=0.9)
    ax.set(xlim=extent[:2], ylim=extent[2:], ylabel="Frequency (Hz)")
    ax.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    beside = 1.008 + _EDGE / 2 * effect.frequency_weights
    ax.fill_betweenx(
        frequencies, 1.008, beside, transform=ax.get_yaxis_transform(), **_WEIGHTS
    )
    _finish_difference(ax, effect)


def _draw_wave_difference(ax: Axes, effect: Effect) -> None:
    ax.plot(effect.times, effect.difference[0], color=INK, linewidth=1)
    ax.axhline(0, color=GREY, linewidth=0.5)
    spans: Any = {"where": effect.supported[0], "transform": ax.get_xaxis_transform()}
    ax.fill_between(
        effect.times, 0, 1, facecolor=PALE, edgecolor=INK, zorder=0, **spans
    )
    ax.set(xlim=effect.times[[0, -1]], ylabel="Difference (SD)")
    _finish_difference(ax, effect)


def _finish_difference(ax: Axes, effect: Effect) -> None:
    above = 1.02 + (_EDGE - 0.02) * effect.time_weights
    ax.fill_between(
        effect.times, 1.02, above, transform=ax.get_xaxis_transform(), **_WEIGHTS
    )
    _title(ax, " − ".join(plain(name, 11, lines=1) for name in effect.contrast))
    found = f"cluster p = {effect.p_values.min():.2g}"
    found = found if effect.supported.any() else "no cluster"
    _title(ax, found, loc="right", weight="normal")


def _draw_courses(ax: Axes, effect: Effect) -> list[Line2D]:
    codes = range(len(effect.courses))
    lines = draw_classes(ax, effect.times, effect.courses, effect.errors, codes, 1.1)
    ax.axhline(0, color=GREY, linewidth=0.5, zorder=1)
    ax.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 4, 5, 10]))
    if effect.band is None:
        ax.set_ylabel("Amplitude (SD)")
        _title(ax, "Mean waveform")
        return lines
    low, high = ax.get_ylim()
    ax.set(ylim=(min(low, -_LEAST_DROP), max(high, 1)), ylabel="Power (dB)")
    band = "–".join(f"{edge:g}" for edge in dict.fromkeys(effect.band))
    _title(ax, f"{band} Hz")
    _title(
        ax, f"vs {effect.reference.removeprefix('the ')}", loc="right", weight="normal"
    )
    return lines


def _label_times(middle: Axes, course: Axes, effect: Effect, is_last: bool) -> None:
    for ax in (middle, course):
        if effect.times[0] < 0 < effect.times[-1]:
            ax.axvline(0, color=INK, linewidth=0.5, linestyle=":")
        ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        ax.tick_params(length=2, pad=2, labelsize=7)
        ax.set_xlabel("Time from the cue (s)" if is_last else "", labelpad=2)
        ax.yaxis.labelpad = 2


def _add_keys(figure: Figure, effect: Effect, lines: list[Line2D], unit: str) -> None:
    place: dict[str, Any] = {
        "handlelength": 1.4,
        "borderaxespad": 0,
        "labelspacing": 0.3,
    }
    height = figure.get_figheight()
    figure.legend(
        [Patch(facecolor="none", edgecolor=INK), Patch(color=_WEIGHTS["color"])],
        ["cluster, corrected p ≤ 0.05", "the decoder's weights"],
        loc="center left",
        bbox_to_anchor=(2.9 / _WIDTH, 0.25 / height),
        **place,
    )
    figure.legend(
        lines,
        [plain(name, 14, lines=1) for name in effect.class_names],
        title=f"Mean ± SE over {unit}s",
        loc="center right",
        bbox_to_anchor=(0.99, 0.25 / height),
        ncols=max(2, -(-len(lines) // 2)),
        columnspacing=1,
        **place,
    )


def _add_scale(
    figure: Figure, span: tuple[float, float], reach: float, cmap: Any, title: str
) -> None:
    ax = _add_axes(figure, span, 0.22, 0.06)
    scale = ScalarMappable(Normalize(-reach, reach), cmap)
    figure.colorbar(scale, ax, orientation="horizontal", ticks=[-reach, 0, reach])
    ax.tick_params(length=2, pad=1.5, labelsize=7)
    _title(ax, title, y=1, pad=3, loc="center", weight="normal")
