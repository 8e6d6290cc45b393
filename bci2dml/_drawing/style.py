"""What all figures share: colours, axes and text."""

import textwrap
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from mne.viz.utils import plt_show

# Okabe and Ito's palette, which stays distinct with every kind of colour blindness.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS, _DASHES = "osD^vP<>", ("-", "--", "-.", ":")
INK, GREY, PALE = "#30343B", "#8C9199", "#F0F1F3"
VIOLET = "#5B4FA0"  # for what belongs to no class
_FAINT = "#70757D"  # text that is greyed out, yet readable
SMALL, MEDIUM = 9, 10  # font sizes
_PRINT: Any = {
    "font.size": 7,
    "axes.titlesize": 8,
    "axes.titleweight": "bold",
    "figure.titlesize": 8,
    "figure.titleweight": "bold",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,  # text stays text
    "svg.fonttype": "none",
    "savefig.bbox": "standard",
}


def for_print() -> AbstractContextManager[None]:
    """Set the style of figures that have their size on paper, whatever the user's."""
    return plt.style.context(["default", _PRINT])


def colour(code: int) -> str:
    """Return a class's colour."""
    return _COLOURS[code % len(_COLOURS)]


def marker(code: int) -> str:
    """Return a class's marker, which tells it apart in grey print too."""
    return _MARKERS[code % len(_MARKERS)]


def get_linestyle(code: int) -> str:
    """Return the line style of the class with index ``code``."""
    return _DASHES[code % len(_DASHES)]


def plain(name: str, width: int = 22, lines: int = 2) -> str:
    """Wrap a user's name for a figure, and keep it from being read as a formula."""
    if lines == 1 and len(name) > width:  # long names often differ only at their ends
        name = f"{name[: (width - 1) // 2]}…{name[-(width // 2) :]}"
    text = textwrap.fill(name, width, max_lines=lines, placeholder="…")
    return text.replace("$", r"\$")


def make_axes(
    axes: Any, shape: tuple[int, int], size: tuple[float, float], **layout: Any
) -> tuple[Figure, list[Axes]]:
    """Return a new grid of axes of this size in inches, or check the user's."""
    if axes is None:
        figure, grid = plt.subplots(
            *shape, figsize=size, layout="constrained", squeeze=False, **layout
        )
        figure.set_layout_engine("constrained", hspace=0.08, wspace=0.06)
        return figure, list(grid.flat)
    given = list(np.ravel(axes))
    if len(given) != np.prod(shape) or not all(isinstance(ax, Axes) for ax in given):
        raise ValueError(
            f"axes must be {np.prod(shape)} Matplotlib axes, got {len(given)} of type "
            f"{', '.join(sorted({type(ax).__name__ for ax in given})) or 'none'}."
        )
    return given[0].get_figure(root=True), given


def label(ax: Axes, title: str = "", x: str = "", y: str = "") -> None:
    """Title the axes and give them the common look."""
    ax.set_title(title, fontsize=MEDIUM, loc="left", fontweight="bold", color=INK)
    ax.set_xlabel(x, fontsize=MEDIUM)
    ax.set_ylabel(y, fontsize=MEDIUM)
    ax.tick_params(labelsize=SMALL, length=3)
    ax.spines[["top", "right"]].set_visible(False)


def draw_classes(
    ax: Axes,
    places: np.ndarray,
    means: np.ndarray,
    errors: np.ndarray,
    codes: Iterable[int],
    width: float = 1.4,
) -> list[Line2D]:
    """Draw each class's mean and error, in a style that grey print keeps apart."""
    lines = []
    for mean, error, code in zip(means, errors, codes, strict=True):
        tint, dashes = colour(code), get_linestyle(code)
        ax.fill_between(places, mean - error, mean + error, color=tint, alpha=0.2, lw=0)
        lines += ax.plot(places, mean, dashes, color=tint, linewidth=width)
    ax.set_xlim(places[0], places[-1])
    return lines


def shade_outside(ax: Axes, start: float, stop: float) -> None:
    """Grey out what lies beyond a band or a window."""
    low, high = ax.get_xlim()
    for span in ((min(low, start), start), (stop, max(high, stop))):
        ax.axvspan(*span, color=PALE, linewidth=0, zorder=0)
    ax.set_xlim(low, high)


def fade(ax: Axes) -> None:
    """Grey out what is drawn, so that it does not pass for a finding."""
    for image in ax.images:
        image.set(cmap="Greys", alpha=0.4)
    for bar in (bar for bars in ax.containers for bar in bars):
        bar.set_color(GREY)
    for drawn in (*ax.lines, *ax.collections, *ax.patches):
        drawn.set_alpha(0.4 * (drawn.get_alpha() or 1))
    for text in (ax.title, ax.xaxis.label) if ax.get_title() else ():
        text.set_color(_FAINT)


def legend(
    ax: Axes | Figure, handles: Sequence[Artist], names: Sequence[str], **placing: Any
) -> None:
    """Add a frameless legend."""
    texts = [plain(name, 30) for name in names]
    ax.legend(handles, texts, fontsize=SMALL, frameon=False, **placing)


def finish(figure: Figure, show: bool) -> Figure:
    """Show the figure if there is a screen, and return it."""
    plt_show(show)
    return figure


def settle(figure: Figure) -> Figure:
    """Lay a figure out for good, so that saving it need not draw it twice."""
    if (engine := figure.get_layout_engine()) is not None:
        engine.execute(figure)
        figure.set_layout_engine(None)
    return figure
