"""Drawing what a prior expects."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .._inspection.priors import inspect_prior
from .._priors.prior import Prior
from .style import GREY, INK, MEDIUM, colour, finish, label, legend, make_axes, plain
from .topomap import draw_map


def plot_prior(prior: Prior, *, show: bool = True) -> Figure:
    """Draw a prior's patterns and spectra.

    For each class, the map is the source whose power falls the most in it, averaged
    over the prior's recordings. Beside it is that source's power in every class, as the
    mean ± its standard error. The maps were fitted to those recordings, which widens
    the gaps. A prior without spectra (of waveforms, of covariances, or from the first
    file format) shows U's components on aligned channels instead, and for power V's
    weight over frequency.

    Parameters
    ----------
    prior : Prior
        From :func:`bci2dml.motor_prior`, :func:`bci2dml.fit_prior` or a decoder.
    show : bool
        Show the figure.

    Returns
    -------
    matplotlib.figure.Figure
        The figure.

    Examples
    --------
    >>> from bci2dml import motor_prior, viz
    >>> figure = viz.plot_prior(motor_prior(), show=False)
    """
    found = inspect_prior(prior)
    count = len(found.maps)
    if found.spectra is None:
        widths = [1] * count
        if found.weights is not None:
            widths.append(2)
        size = (1.5 * sum(widths) + 0.5, 2.3)
        figure, axes = make_axes(None, (1, len(widths)), size, width_ratios=widths)
        figure.suptitle("U on aligned channels", fontsize=MEDIUM, x=0.02, ha="left")
        maps = axes[:count]
        if found.weights is not None and found.frequencies is not None:
            axes[-1].plot(found.frequencies, found.weights, color=INK)
            axes[-1].set_ylim(0, 1.05)
            label(axes[-1], "V", "Frequency (Hz)", "Weight")
    else:
        size = (7, 2.1 * count + 0.4)
        figure, axes = make_axes(None, (count, 2), size, width_ratios=[1, 2])
        maps = axes[::2]
        for ax, spectra in zip(axes[1::2], found.spectra, strict=True):
            lines = _draw_spectra(ax, found.frequencies, spectra)
        names = prior.class_names
        legend(
            figure, lines, names, loc="outside lower right", ncols=min(len(names), 4)
        )
    for ax, title, values in zip(maps, found.titles, found.maps, strict=True):
        draw_map(ax, values, found.info)
        text = plain(title) if found.spectra is None else f"↓ {plain(title)}"
        ax.set_title(text, fontsize=MEDIUM, fontweight="bold", color=INK)
    return finish(figure, show)


def _draw_spectra(ax: Axes, frequencies: Any, spectra: np.ndarray) -> list[Any]:
    ax.axhline(0, color=GREY, linewidth=0.8)
    lines = []
    for code, sources in enumerate(spectra.swapaxes(0, 1)):
        mean = sources.mean(axis=0)
        lines += ax.plot(frequencies, mean, color=colour(code))
        if len(sources) > 1:
            error = sources.std(axis=0, ddof=1) / np.sqrt(len(sources))
            band: Any = {"color": colour(code), "alpha": 0.2, "linewidth": 0}
            ax.fill_between(frequencies, mean - error, mean + error, **band)
    label(ax, "", "Frequency (Hz)", "Relative power (dB)")
    return lines
