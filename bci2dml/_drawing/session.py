"""A replayed session: the tasks, the evidence and the commands over time."""

from typing import Any

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from .._reading.periods import REST
from .style import GREY, INK, colour, finish, label, legend, make_axes, marker


def plot_session(result: Any, *, axes: Any = None, show: bool = True) -> Figure:
    """Draw a session's evidence and commands above its probabilities.

    Shading marks the tasks. A marker is a command, and a cross on it a false one.

    Parameters
    ----------
    result : Replay
        From :func:`bci2dml.replay`.
    axes : two Matplotlib axes or None
        Where to draw.
    show : bool
        Whether to show the figure.

    Returns
    -------
    matplotlib.figure.Figure
        The figure.
    """
    figure, (upper, lower) = make_axes(axes, (2, 1), (10, 4.6), sharex=True)
    tasks = [name for name in result.class_names if name != REST]
    times, commands, false = result.times, result.commands, result.false_commands
    on_top: dict[str, Any] = {
        "transform": upper.get_xaxis_transform(),
        "linestyle": "none",
    }
    handles: list[Any] = []
    for code, name in enumerate(tasks):
        tint = colour(code)
        for trial in result.trials[result.trials["task"] == name].itertuples():
            span = trial.onset, trial.onset + trial.duration
            for ax in (upper, lower):
                ax.axvspan(*span, color=tint, alpha=0.18, linewidth=0)
        given = commands.onset[commands.description == name]
        (dots,) = upper.plot(
            given, [0.95] * len(given), marker=marker(code), color=tint, **on_top
        )
        handles.append((Patch(color=tint, alpha=0.18), dots))
        column = result.probabilities[:, result.class_names.index(name)]
        lower.plot(times, column, color=tint, linewidth=1)
    handles += upper.plot(
        false.onset, [0.95] * len(false), marker="x", ms=10, color=INK, **on_top
    )
    upper.plot(times, result.evidence, color=INK, linewidth=1)
    handles += upper.plot(times, result.threshold, color=GREY, linestyle="--")
    upper.margins(y=0.15)
    for ax in (upper, lower):
        ax.set_xlim(times[0] - 1, times[-1] + 1)
    lower.set_ylim(0, 1)
    label(upper, "Commands", y="Evidence (SD above rest)")
    label(lower, "Each window by itself", "Time (s)", "Probability")
    names = [*tasks, "false command", "threshold"]
    legend(upper, handles, names, loc="upper left", bbox_to_anchor=(1, 1))
    return finish(figure, show)
