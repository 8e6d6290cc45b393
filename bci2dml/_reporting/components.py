"""Each of one person's components, with the evidence for it."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from .._drawing.space import draw_maps
from .._drawing.style import SMALL, fade, finish, plain
from .._drawing.topomap import CMAP, choose_components
from .._evaluation.chance import LEVEL, TOO_FEW, format_effect
from .._evaluation.reproduction import UNCHANGED, ComponentCheck
from .effect_rows import Row, draw_rows


def plot_components(
    check: ComponentCheck,
    *,
    n_components: int = 4,
    components: Any = None,
    cmap: Any = CMAP,
    axes: Any = None,
    show: bool = True,
) -> Figure:
    """Draw where, in which band and when each component tells the classes apart.

    A row has the pattern; the classes' difference in power over frequency and time,
    with the clusters that pass a permutation test outlined and the decoder's own
    weights at its edges; and each class's course in the component's band. The last two
    come from held-out trials. A pattern that was not reproduced is grey.

    A waveform decoder has waveforms in place of power. A model without a sampling rate
    has only the patterns. ``check.to_data_frame()`` gives the numbers.

    Parameters
    ----------
    check : ComponentCheck
        From :func:`check_components`.
    n_components, components, cmap, show
        As for :func:`plot_patterns`.
    axes : array of matplotlib.axes.Axes or None
        Three for each component, or one if it has only a pattern. None makes a figure
        that is 181 mm wide, with keys.

    Returns
    -------
    matplotlib.figure.Figure
        Channels that are too few for a topomap, or have no positions, are bars.
    """
    if not isinstance(check, ComponentCheck):
        raise TypeError(
            "Expected what check_components(model, epochs) returns, got "
            f"{type(check).__name__}."
        )
    found = check.components
    indices, _ = choose_components(components, n_components, len(check.effects))
    if not check.details:
        figure = draw_maps(found, "Pattern", n_components, axes, indices, cmap)
        heads = figure.axes if axes is None else list(axes)
        for ax, index in zip(heads, indices, strict=False):
            ax.set_xlabel(f"{ax.get_xlabel()}\n{_verdict(check, index)}", size=SMALL)
            if not check.reproduced[index]:
                fade(ax)
        return finish(figure, show)
    rows = [
        Row(
            found.patterns[index],
            found.info,
            f"{index + 1} · {plain(found.peaks[index], 12, lines=1)}",
            _verdict(check, index),
            check.reproduced[index],
            check.details[index],
        )
        for index in indices
    ]
    return finish(draw_rows(rows, "trial", cmap, axes), show)


def _verdict(check: ComponentCheck, index: int) -> str:
    if np.isnan(p_value := check.p_values[index]):
        return TOO_FEW
    text = format_effect(check.effects[index], p_value)
    is_priors = check.like_prior[index] >= UNCHANGED
    if check.reproduced[index]:
        return f"{text}\nthe prior's map" if is_priors else text
    if p_value <= LEVEL:
        return f"{text}\nmap not reproduced"
    return f"{text}\nonly the prior's" if is_priors else f"{text}\nnot reproduced"
