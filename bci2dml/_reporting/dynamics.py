"""Each pattern beside its spectrum and its time course."""

from typing import Any

import mne
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from .._drawing.style import (
    GREY,
    draw_classes,
    finish,
    label,
    legend,
    make_axes,
    shade_outside,
)
from .._drawing.topomap import draw_map, title_component
from .._evaluation.effects import standard_error
from .._inspection.components import get_components
from .._inspection.inspected import Inspected, read_model
from .._inspection.sources import extract_sources, whole_trials
from .._inspection.time_frequency import PowerMap
from .._learner.base import check_count

_HIGHEST = 45.0  # Hz; just below the mains


def plot_dynamics(
    model: Any,
    epochs: Any,
    y: Any = None,
    *,
    info: mne.Info | None = None,
    n_components: int = 4,
    axes: Any = None,
    show: bool = True,
) -> Figure:
    """Draw each pattern beside its class-wise spectrum and ERD/ERS time course.

    The spectrum is that of the model's window, before the band-pass. The time course
    is the power in the model's band, in dB against the typical trial before
    the cue (or over their whole length, if they start too late); for a waveform model
    it is the mean waveform. Bands around the lines are standard errors over trials,
    and the model's own band and window are left unshaded.

    On the training trials the classes look further apart than they are, since the
    filters were fitted to tell them apart. :func:`plot_components` has held-out ones.

    Parameters
    ----------
    model : Decoder, RTDBMLFilter, SpatioTemporalFilter or sklearn.pipeline.Pipeline
        Fitted on signals with a sampling rate.
    epochs : mne.Epochs or ndarray
        Unfiltered trials, best with a second before the cue.
    y, info, n_components, show
        As for :func:`plot_patterns`.
    axes : array of matplotlib.axes.Axes or None
        Of shape (n_components, 3). None makes a figure.

    Returns
    -------
    matplotlib.figure.Figure
        A row for each component.
    """
    inspected = read_model(model)
    components = get_components(model, epochs, y, info=info)
    count = min(check_count("n_components", n_components), len(components.shares))
    codes, names = inspected.classes(epochs, y)
    sources = extract_sources(inspected, components.filters[:count], epochs)
    assert inspected.model.window is not None  # there would be no sources
    low, high = (
        inspected.model.window.l_freq or 0,
        inspected.model.window.h_freq or sources.sfreq / 2,
    )
    frequencies, spectra = sources.spectra()
    shown = frequencies <= max(_HIGHEST, 1.2 * high)
    decibels = 10 * np.log10(spectra[..., shown])
    decibels -= decibels.mean(axis=0).max(axis=1, keepdims=True)
    if not inspected.model.kind.measures_power:
        times, courses = sources.times, sources.waveforms()
        title, unit = "Mean waveform", "Amplitude (a.u.)"
    else:
        power, courses = _band_power(
            inspected, components.filters[:count], epochs, (low, high)
        )
        times, unit = power.times, "ERD/ERS (dB)"
        title = f"{low:g}–{high:g} Hz against {power.reference}"

    n_rows = n_components if np.size(axes) == 3 * n_components else count
    size = (8.4, 1.95 * n_rows + 0.65)
    figure, grid = make_axes(axes, (n_rows, 3), size, width_ratios=[1, 1.45, 1.9])
    for index in range(count):
        head, spectrum, course = grid[3 * index : 3 * index + 3]
        draw_map(head, components.patterns[index], components.info)
        title_component(head, components, index)
        lines = _draw_classes(spectrum, frequencies[shown], decibels[:, index], codes)
        _draw_classes(course, times, courses[:, index], codes)
        shade_outside(spectrum, low, high)
        shade_outside(course, *inspected.model.window.times_[[0, -1]])
        course.axhline(0, color=GREY, linewidth=0.7, zorder=1)
        course.axvline(0, color=GREY, linewidth=0.7, zorder=1)
        first, last = index == 0, index == count - 1
        label(
            spectrum,
            "Spectrum" if first else "",
            "Frequency (Hz)" if last else "",
            "Power (dB)",
        )
        label(
            course,
            title if first else "",
            "Time from the cue (s)" if last else "",
            unit,
        )
    # A component that does nothing must not fill its panel with noise.
    limits = np.array([ax.get_ylim() for ax in grid[2 : 3 * count : 3]])
    least = (-3, 1) if inspected.model.kind.measures_power else limits.T
    for ax, own in zip(grid[2 : 3 * count : 3], limits, strict=True):
        ax.set_ylim(min(own[0], np.min(least)), max(own[1], np.max(least)))
    for ax in grid[3 * count :]:
        ax.set_axis_off()
    names = [names[code] for code in np.unique(codes)]
    if axes is None:
        legend(figure, lines, names, loc="outside lower center", ncols=4)
        figure.align_ylabels()
    else:
        legend(grid[1], lines, names)
    return finish(figure, show)


def _draw_classes(
    ax: Axes, places: np.ndarray, values: np.ndarray, codes: np.ndarray
) -> list[Line2D]:
    present = np.unique(codes)
    means = np.array([values[codes == code].mean(axis=0) for code in present])
    errors = np.array([standard_error(values[codes == code]) for code in present])
    return draw_classes(ax, places, means, errors, present)


def _band_power(
    inspected: Inspected, filters: np.ndarray, epochs: Any, band: tuple[float, float]
) -> tuple[PowerMap, np.ndarray]:
    """Return each trial's dB in a band, (n_trials, n_components, n_times)."""
    signals, times, _ = whole_trials(inspected.model.window, inspected.prepare(epochs))
    grid = PowerMap.plan(inspected.model, signals, times)
    maps = grid.relative(grid.read(filters, grid.transform(signals)))
    beyond = abs(grid.frequencies - grid.frequencies.clip(*band))
    return grid, maps[:, :, beyond == beyond.min()].mean(axis=2).swapaxes(0, 1)
