"""What changes from session to session, in a group and in one person."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .._drawing.style import GREY, INK, PALE, colour, fade, plain
from .._drawing.topomap import draw_map
from .._evaluation.chance import format_effect
from .._signal.positions import make_info

_MOST_SESSIONS = 12  # in one person's figure, evenly spread


def plot_growth(sessions: pd.DataFrame) -> Figure:
    """Draw each subject's score and mean effect over their sessions."""
    figure, axes = plt.subplots(1, 2, figsize=(3.375, 1.875), layout="constrained")
    panels = [
        ("roc_auc", "Decoder's ROC-AUC", 0.5),
        ("effect", "Filters' held-out d", 0),
    ]
    for ax, (column, title, chance) in zip(axes, panels, strict=True):
        table = sessions.groupby(["number", "subject"])[column].mean().unstack()
        table = table.astype(float)
        ax.plot(table, color=GREY, linewidth=0.5)
        ax.plot(table.mean(axis=1), "o-", color=INK, linewidth=1.4)
        ax.axhline(chance, color=GREY, linestyle=":", linewidth=0.8)
        ax.set(xlabel="Session", ylabel=title)
        ax.locator_params(axis="x", integer=True, min_n_ticks=2)
    return figure


def plot_sessions(own: pd.DataFrame) -> Figure:
    """Draw one subject's matched filters, with a column for each session."""
    numbers, classes = own["number"].unique(), sorted(own["class"].unique())
    kept = np.linspace(0, len(numbers) - 1, min(len(numbers), _MOST_SESSIONS))
    numbers = numbers[kept.round().astype(int)].tolist()
    width, height = 0.75 + 1.125 * len(numbers), 0.375 + 1.875 * len(classes)
    figure = plt.figure(figsize=(width, height))
    # Laid out by hand, since a study draws this for every subject.
    rows = figure.add_gridspec(
        len(classes),
        1,
        left=0.6 / width,
        right=0.98,
        top=1 - 0.55 / height,
        bottom=0.35 / height,
        hspace=0.5,
    )
    title = plain(f"Subject {own['subject'].iloc[0]}", 30)
    figure.suptitle(title, x=0.02, y=1 - 0.05 / height, ha="left")
    for code, name in enumerate(classes):
        grid = rows[code].subgridspec(
            2, len(numbers), height_ratios=[1.6, 1], hspace=0.3
        )
        for row in own[
            (own["class"] == name) & own["number"].isin(numbers)
        ].itertuples():
            column = numbers.index(row.number)
            scalp, band = (figure.add_subplot(grid[part, column]) for part in (0, 1))
            _draw_filter(scalp, band, row, colour(code), column == 0)
        middle = np.mean(rows[code].get_position(figure).intervaly)
        figure.text(
            0.02,
            middle,
            f"↓ {plain(name, 16)}",
            rotation=90,
            va="center",
            weight="bold",
        )
    return figure


def _draw_filter(scalp: Axes, band: Axes, row: Any, tint: str, is_first: bool) -> None:
    info = make_info(row.ch_names, np.array(row.positions, float), 1.0)
    if draw_map(scalp, np.array(row.pattern), info) is None:  # too few channels: bars
        scalp.set(ylim=(-1.05, 1.05), yticks=[-1, 0, 1] if is_first else [], ylabel="")
        scalp.tick_params(labelsize=6, length=1, pad=1)
    for line in scalp.lines:
        line.set_linewidth(0.5)
    title = f"{plain(row.session, 16)}\n{plain(format_effect(row.effect, row.p), 20)}"
    scalp.set_title(title, fontsize=7, fontweight="normal", pad=4)
    if not row.reproduced:
        fade(scalp)
    if pd.notna(row.low_hz):
        band.axvspan(row.low_hz, row.high_hz, color=PALE, linewidth=0)
        band.plot(row.frequencies, row.spectrum, color=tint if row.reproduced else GREY)
    band.set(xlim=(row.frequencies[0], row.frequencies[-1]), ylim=(0, 1.05))
    band.set_yticks([0, 1] if is_first else [])
    band.set_xlabel("Hz", labelpad=1)
