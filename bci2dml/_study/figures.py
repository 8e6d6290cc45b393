"""A study's figures, as wide as a journal's column or, for components, as two."""

from collections.abc import Callable
from functools import partial
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .._drawing.style import GREY, INK, colour, finish, for_print, marker, plain
from .._drawing.topomap import draw_map
from .._evaluation.chance import TOO_FEW, format_effect
from .._evaluation.group import t_test
from .._evaluation.protocols import CURVE
from .._reporting.effect_rows import Row, draw_rows
from .._signal.channels import list_names
from .components import GroupComponent
from .growth_figures import plot_growth, plot_sessions
from .plan import CHANCE, NO_CHANGE
from .results import StudyResult
from .statistics import FEWEST_SUBJECTS, subject_scores

_COLUMN = 3.375  # inches: 86 mm
_ROW = 0.125  # inches for a line of text
_MAPS_ACROSS, _MAPS_A_PAGE, _SUBJECTS_A_PAGE = 6, 54, 56


def plot_study(
    study: StudyResult, figure: str = "scores", *, show: bool = True
) -> Figure:
    """Draw one of a study's figures, 86 mm wide; "components" is 181 mm.

    Parameters
    ----------
    study : StudyResult
        From :func:`bci2dml.study`.
    figure : str
        ``"scores"``, ``"differences"``, ``"learning-curve"``, ``"subjects"``,
        ``"components"``, or ``"maps-1"`` for each subject's own map of the first
        component. With several sessions there are ``"growth"``, and ``"sessions-1"``
        for the first subject's filters in each.
        With over 50 subjects, further pages are ``"subjects-page-2"`` and
        ``"maps-1-page-2"``. These are also the names of the files in ``figures``.
    show : bool
        Show the figure.

    Returns
    -------
    matplotlib.figure.Figure
        The figure.
    """
    if not isinstance(study, StudyResult):
        raise TypeError(
            f"Expected what bci2dml.study returns, got {type(study).__name__}."
        )
    if figure not in (drawers := list_figures(study)):
        raise ValueError(
            f"This study's figures are {list_names(drawers)}; got {figure!r}."
        )
    with for_print():
        return finish(drawers[figure](), show)


def list_figures(study: StudyResult) -> dict[str, Callable[[], Figure]]:
    """Return what draws each figure that the study has results for."""
    evaluations, drawers = study.scores["evaluation"].unique().tolist(), {}
    if study.components:
        drawers["components"] = partial(_components, [*study.components.values()])
    drawers["scores"] = partial(_scores, study, evaluations)
    if len(_pairs(study)):
        drawers["differences"] = partial(_differences, study)
    if CURVE in evaluations:
        drawers[CURVE] = partial(_curve, study)
    for name, page in _pages("subjects", len(study.subjects), _SUBJECTS_A_PAGE):
        drawers[name] = partial(_subjects, study.subjects[page])
    for number, each in enumerate(study.components.values(), start=1):
        for name, page in _pages(f"maps-{number}", len(each.subjects), _MAPS_A_PAGE):
            drawers[name] = partial(_maps, each, page)
    if len(study.sessions):
        drawers["growth"] = partial(plot_growth, study.sessions)
        followed = study._followed.dropna(subset="class").groupby("subject", sort=False)
        for number, (_, own) in enumerate(followed, start=1):
            drawers[f"sessions-{number}"] = partial(plot_sessions, own)
    return dict(drawers)


def _pairs(study: StudyResult) -> Any:
    return study.tests[~study.tests["versus"].isin([CHANCE, NO_CHANGE])]


def _pages(name: str, count: int, size: int) -> list[tuple[str, slice]]:
    return [
        (f"{name}-page-{page}" if page > 1 else name, slice(first, first + size))
        for page, first in enumerate(range(0, count, size), start=1)
    ]


def _shorten(name: str, length: int) -> str:
    return f"{name[:length]}…" if len(name) > length else name


def _grid(rows: int, columns: int, height: float, **options: Any) -> tuple[Figure, Any]:
    return plt.subplots(
        rows,
        columns,
        figsize=(_COLUMN, np.ceil(8 * height) / 8),  # a whole number of pixels
        layout="constrained",
        squeeze=False,
        **options,
    )


def _name_rows(ax: Axes, names: Any, width: int = 20) -> None:
    ax.set_yticks(range(len(names)), [plain(name, width) for name in names])
    ax.set_ylim(len(names) - 0.4, -0.6)


def _scores(study: StudyResult, evaluations: list[str]) -> Figure:
    count = study.scores["method"].nunique()
    height = len(evaluations) * (0.3 * count + 0.3) + 0.4
    figure, axes = _grid(len(evaluations), 1, height, sharex=True)
    for ax, evaluation in zip(axes.flat, evaluations, strict=True):
        table = subject_scores(study.scores, evaluation)
        rows = np.arange(table.shape[1])[:, None] + np.linspace(-0.2, 0.2, len(table))
        ax.plot(table.to_numpy().T, rows, color=GREY, linewidth=0.4, alpha=0.4)
        for row, method in enumerate(table):
            ax.plot(table[method], rows[row], ".", color=colour(row), alpha=0.7)
            ends = t_test(table[method].dropna(), evaluation)[:3]
            _interval(ax, row, np.clip(ends, 0, 1), filled=True)
        ax.axvline(0.5, color=GREY, linestyle=":", linewidth=0.8)
        _name_rows(ax, table.columns)
        mean = ", mean" if evaluation == CURVE else ""
        ax.set_title(f"{evaluation.capitalize()}{mean} (n = {len(table)})", loc="left")
    ax.set(xlabel="ROC-AUC", xlim=(max(ax.get_xlim()[0], -0.02), 1.02))
    return figure


def _interval(ax: Axes, row: int, ends: np.ndarray, filled: bool) -> None:
    mean, low, high = ends
    ax.plot([low, high], [row, row], color=INK, linewidth=1.2)
    ax.plot(mean, row, "D", color=INK, markerfacecolor=INK if filled else "white")


def _differences(study: StudyResult) -> Figure:
    pairs = _pairs(study)
    parts = list(pairs.groupby("evaluation", sort=False))
    height = 0.27 * len(pairs) + 0.3 * len(parts) + 0.45
    figure, axes = _grid(len(parts), 1, height, sharex=True)
    for ax, (evaluation, tests) in zip(axes.flat, parts, strict=True):
        table = subject_scores(study.scores, evaluation)
        offsets = np.linspace(-0.25, 0.25, len(table))
        for row, test in enumerate(tests.itertuples()):
            gains = table[test.method] - table[test.versus]
            ax.plot(gains, row + offsets, ".", color=GREY, alpha=0.7)
            ends = test.difference, test.ci_low, test.ci_high
            _interval(ax, row, np.clip(ends, -1, 1), filled=test.significant)
        ax.axvline(0, color=GREY, linestyle=":", linewidth=0.8)
        _name_rows(ax, tests["versus"])
        ax.set_title(evaluation.capitalize(), loc="left")
    ax.set_xlabel("Decoder's lead (ROC-AUC)")
    return figure


def _curve(study: StudyResult) -> Figure:
    means = study.means[study.means["evaluation"] == CURVE]
    means = means[means["n_subjects"] == means["n_subjects"].max()]
    figure, ((ax,),) = _grid(1, 1, 2.3 + _ROW * means["method"].nunique() / 2)
    sizes = sorted(set(means["n_train"]))
    methods = list(means.groupby("method", sort=False))
    # Side by side, since bands that overlap cannot be read.
    shifts = 0.07 * (np.arange(len(methods)) - (len(methods) - 1) / 2)
    lines, names = [], []
    for code, (method, part) in enumerate(methods):
        part = part.astype({"n_train": int}).sort_values("n_train")
        places = np.searchsorted(sizes, part["n_train"]) + shifts[code]
        shade = {"color": colour(code)}
        lines += ax.plot(places, part["roc_auc"], marker=marker(code), **shade)
        if part["n_subjects"].max() >= FEWEST_SUBJECTS:
            ends = part["roc_auc_low"], part["roc_auc_high"]
            ax.vlines(places, *ends, linewidth=0.7, **shade)
        names.append(plain(method))
    ax.axhline(0.5, color=GREY, linestyle=":", linewidth=0.8)
    ax.set(xlabel="Labelled trials", ylabel="ROC-AUC")
    ax.set_xticks(range(len(sizes)), sizes)
    figure.legend(lines, names, loc="outside lower center", ncols=2)
    return figure


def _subjects(table: Any) -> Figure:
    figure, ((ax,),) = _grid(1, 1, _ROW * len(table) + 1.1)
    rows, above = np.arange(len(table)), table["above_chance"].to_numpy()
    tested = table["testable"].to_numpy()
    ax.hlines(rows, 0, 1, color=GREY, linewidth=0.3, alpha=0.5)
    ax.axvline(0.5, color=GREY, linestyle=":", linewidth=0.8)
    for name, column, shape, code in (
        ("motor channels", "roc_auc_motor", "+", 2),
        ("best other region", "roc_auc_other", "x", 1),
        ("before the cue", "roc_auc_before_cue", "|", 3),
    ):
        if table[column].notna().any():
            ax.plot(table[column], rows, shape, color=colour(code), label=name, ms=4.5)
    kinds = [
        ("above chance", above, INK),
        ("not above chance", tested & ~above, "white"),
    ]
    kinds += [] if tested.all() else [(TOO_FEW, ~tested, GREY)]
    for title, chosen, face in kinds:
        scores = table["roc_auc"][chosen]
        ax.plot(scores, rows[chosen], "o", color=INK, mfc=face, label=title, zorder=1.9)
    _name_rows(ax, [_shorten(name, 15) for name in table["subject"]])
    ax.set(xlabel="Within-session ROC-AUC", ylabel="Subject", xlim=(0, 1.02))
    figure.legend(loc="outside lower center", ncols=2, columnspacing=0.5)
    return figure


def _components(components: list[GroupComponent]) -> Figure:
    rows = []
    for each in components:
        effect = format_effect(each.effects.mean(), each.p_corrected)
        notes = [
            f"{effect}, n = {len(each.subjects)}",
            "" if each.reliable else "may be noise",
        ]
        if each.from_prior:
            whose = "the prior's map" if each.reliable else "only the prior's"
            notes[1] = f"{whose} (r = {each.like_prior:.2f})"
        title = f"{plain(each.name, 12, lines=1)} · {plain(each.peak, 8, lines=1)}"
        verdict = "\n".join(filter(None, notes))
        rows.append(
            Row(each.pattern, each.info, title, verdict, each.reliable, each.details)
        )
    return draw_rows(rows, "subject")


def _title(component: GroupComponent) -> str:
    place = component.peak if component.reliable else "may be noise"
    name = plain(component.name, 24).split("\n")[0]
    return f"{name}: {plain(place)} (n = {len(component.subjects)})"


def _map(ax: Axes, values: np.ndarray, of: GroupComponent, title: str) -> None:
    if draw_map(ax, values, of.info, sensors=False) is None:  # too few: bars
        ax.set_title("", loc="left")
        ax.tick_params(labelsize=5, length=1, pad=1)
        ax.set_yticks([])
    ax.set_title(title, fontsize=7, fontweight="normal", pad=1, y=1)
    for line in ax.lines:
        line.set_linewidth(0.5)


def _maps(component: GroupComponent, page: slice) -> Figure:
    names, patterns = component.subjects[page], component.patterns[page]
    across = min(max(int(np.ceil(np.sqrt(len(names)))), 3), _MAPS_ACROSS)
    down, side = -(-len(names) // across), _COLUMN / across
    height = np.ceil(8 * (down * (side + _ROW) + 0.25)) / 8
    # Laid out by hand, since a layout engine takes seconds for this many axes.
    margins = {"left": 0.02, "right": 0.98, "wspace": 0.1, "hspace": 0.35}
    margins |= {"top": 1 - 0.38 / height, "bottom": 0.15 / height}
    figure, axes = plt.subplots(
        down, across, figsize=(_COLUMN, height), gridspec_kw=margins, squeeze=False
    )
    figure.suptitle(_title(component), x=0.02, y=1 - 0.05 / height, ha="left")
    room = int(15 * side)
    for ax, name, values in zip(axes.flat, names, patterns, strict=False):
        _map(ax, values, component, plain(_shorten(name, room)))
    for ax in axes.flat[len(names) :]:
        ax.set_axis_off()
    return figure
