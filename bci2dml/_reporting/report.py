"""The report: four questions about one recording, on one self-contained page."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import mne
import numpy as np
import pandas as pd

from .._drawing.topomap import describe_gaps
from .._evaluation.chance import TOO_FEW
from .._evaluation.comparison import Comparison
from .._evaluation.controls import BEFORE_CUE
from .._evaluation.methods import DECODER, WITH_PRIOR
from .._evaluation.reproduction import ComponentCheck, check_components
from .._evaluation.trust import Checks, Trust, chance_limit, run_checks
from .._inspection.inspected import read_model
from .._signal.trials import is_simulated
from .components import plot_components
from .page import (
    add_picture,
    alert,
    describe_clusters,
    lay_table,
    paragraph,
    start_page,
)
from .paragraph import (
    describe_components,
    describe_rtdbml,
    list_references,
    write_methods,
)
from .rtdbml import add_rtdbml_section

_SCORE, _WHERE = "Does it decode?", "Where and when?"
_TRUST, _METHODS = "Can I trust it?", "How was it done?"
_MOST_COMPONENTS, _MOST_FILES = 8, 3
_BAR = (
    '<div style="width:14rem;height:1.2rem;background:linear-gradient(to right,'
    '#DDDFE3 {limit:.1%},#30343B 0 calc({limit:.1%} + 1px),white 0);padding:0.35rem 0">'
    '<div style="width:{score:.1%};height:100%;background:#8E86B8"></div></div>'
)


def make_report(
    comparison: Comparison,
    *,
    title: str | None = None,
    n_permutations: int | None = None,
) -> mne.Report:
    """Say on one page whether it decodes, where and when, how surely, and by what.

    The score, the figure and ``comparison.decoder`` are one model's. Each method that
    contains an :class:`~bci2dml.RTDBMLFilter` gets a section with its U and V.

    Parameters
    ----------
    comparison : Comparison
        From :func:`bci2dml.compare`.
    title : str or None
        The page's heading. None names the recording by its files, or else its trials.
    n_permutations : int or None
        As for :func:`check_trust`.

    Returns
    -------
    mne.Report
        Add to it if you like; ``save("report.html")`` writes one file that needs no
        network.
    """
    checks = run_checks(comparison, n_permutations).with_effects()
    rtdbml_checks = {
        name: check_components(
            pipeline,
            comparison.epochs,
            comparison.labels,
            runs=comparison.runs,
            n_permutations=n_permutations,
        )
        for name, pipeline in comparison.rtdbml_pipelines.items()
    }
    title = title or name_recording(comparison)
    return draw_report(comparison, checks, title, rtdbml_checks)


def draw_report(
    comparison: Comparison,
    checks: Checks,
    title: str,
    rtdbml_checks: Mapping[str, ComponentCheck] | None = None,
) -> mne.Report:
    """Make the page from checks that have been run."""
    (trust, check, _), report = checks, start_page(title)
    report.add_html(_does_it_decode(comparison, trust), _SCORE, tags="scores")
    methods = [write_methods(comparison, trust)]
    for name, rtdbml_check in (rtdbml_checks or {}).items():
        pipeline = comparison.rtdbml_pipelines[name]
        add_rtdbml_section(report, comparison, name, rtdbml_check)
        methods.append(describe_rtdbml(name, read_model(pipeline).estimator))
    if check is not None:
        figure = plot_components(check, n_components=_MOST_COMPONENTS, show=False)
        caption = _explain_figure(check, trust)
        add_picture(report, figure, "Components", caption, section=_WHERE, tags="model")
        numbers = _tabulate(comparison, check)
        report.add_html(numbers, "In numbers", section=_WHERE, tags="model")
        methods.append(describe_components(check))
    report.add_html(_can_i_trust_it(comparison, trust), _TRUST, tags="checks")
    texts = [*methods, *list_references(" ".join(methods))]
    report.add_html("".join(map(paragraph, texts)), _METHODS, tags="methods")
    return report


def name_recording(comparison: Comparison, files: Sequence[Path] = ()) -> str:
    """Return a title from the classes and the files, which the trials may tell."""
    epochs, names = comparison.epochs, " against ".join(comparison.class_names.values())
    if not files:  # trials that were read from several have those as their runs
        runs = (
            () if comparison.runs is None else dict.fromkeys(comparison.runs.tolist())
        )
        paths = [
            Path(str(name)) for name in ([epochs.filename] if epochs.filename else runs)
        ]
        files = [path for path in paths if path.suffix[1:2].isalpha()]
    if len(files) > _MOST_FILES:
        return f"{files[0].name} to {files[-1].name}: {names}"
    if files:
        return f"{', '.join(path.name for path in files)}: {names}"
    kind = "simulated trials" if is_simulated(epochs.info) else "trials"
    return f"{len(comparison.labels)} {kind}: {names}"


def _bars(scores: pd.Series, limit: float) -> list[str]:
    return [_BAR.format(score=score, limit=limit) for score in scores]


def _does_it_decode(comparison: Comparison, trust: Trust) -> str:
    mean = comparison.mean_scores.loc[DECODER]
    names = comparison.class_names
    parts = [alert("warning", text) for text in comparison.warnings]
    if is_simulated(comparison.epochs.info):
        parts.insert(
            0, alert("info", "These trials are simulated, not a real recording.")
        )
    if not trust.above_chance:
        parts.append(alert("danger", trust.warnings[-1]))
    verdict = "Yes" if trust.above_chance else "Not beyond chance"
    parts.append(
        paragraph(
            f"{verdict if trust.testable else TOO_FEW.capitalize()}. On "
            f"{len(comparison.labels)} trials ({', '.join(names.values())}), Decoder's "
            f"held-out ROC-AUC was {mean.roc_auc:.3f} (p = {trust.p_value:.2g} by "
            f"{len(trust.null_scores)} permutations). Its accuracy, which is the "
            f"coarser measure, was {mean.accuracy:.1%}, where up to "
            f"{comparison.chance_level:.1%} may be luck."
        )
    )
    table = comparison.mean_scores[["roc_auc", "accuracy"]].reset_index()
    table[" "] = _bars(table["accuracy"], comparison.chance_level)
    folds = comparison.scores.groupby("method", sort=False)["accuracy"]
    unit = "fold" if comparison.runs is None else "run"
    table[f"in each {unit}"] = [", ".join(f"{a:.2f}" for a in own) for _, own in folds]
    note = "Every method had the same folds. Accuracies in the grey range may be luck."
    if WITH_PRIOR in comparison.methods and comparison.decoder.prior is None:
        note += f" {WITH_PRIOR} shows what --prior motor would give."
    guesses = comparison.predictions[DECODER]
    confusions = pd.DataFrame(
        [
            [name, *(np.sum(guesses[comparison.labels == true] == g) for g in names)]
            for true, name in names.items()
        ],
        columns=[
            "held-out trials of",
            *(f"decoded as {name}" for name in names.values()),
        ],
    )
    return "".join(
        [*parts, lay_table(table, " "), paragraph(note), lay_table(confusions)]
    )


def _explain_figure(check: ComponentCheck, trust: Trust) -> str:
    count, rows = len(check.null_effects), check.details
    doubt = "The score is at chance" if trust.testable else f"There are {TOO_FEW}"
    sentences = [
        "" if trust.above_chance else f"{doubt}, so this figure means nothing.",
        "The components that give Decoder's score. Left: where each one's source lies, "
        "with its peak channel. d is its effect in held-out trials (Cohen's d), and p "
        f"compares that with the best component of each of {count} shuffles of the "
        f"labels. {check.reproduced.sum()} of the {len(check.effects)} components had "
        "p ≤ 0.05 and a map that the folds found again; any others are grey.",
    ]
    if rows and rows[0].frequencies is not None:
        sentences.append(
            "Middle: one class's power less the others', so that blue is "
            "desynchronisation. Outlined clusters pass a permutation test, which shows "
            "that there is an effect, and not where exactly it ends. The decoder's own "
            "weights over time and frequency stand at the edges. Right: each class in "
            "the band that the component reads."
        )
    elif rows:
        sentences.append(
            "Middle: one class's waveform less the others', with the stretches that "
            "pass a cluster permutation test, and the decoder's weight over time. "
            "Right: each class's mean waveform."
        )
    sentences.append("Every trial is seen through filters that did not learn from it.")
    if check.gains is not None:
        sentences.append(
            "With a prior, maps look motor even for noise, so the evidence is the "
            "effect. A map that the labels hardly changed is marked as the prior's."
        )
    return " ".join(filter(None, sentences))


def _tabulate(comparison: Comparison, check: ComponentCheck) -> str:
    numbers = check.to_data_frame()
    table = numbers[["component", "peak", "class", "d", "p", "reproduced"]]
    table = table.rename(columns={"class": "lowest in"})
    table = table.assign(
        d=table["d"].map("{:.2f}".format, "ignore"), **describe_clusters(numbers)
    )
    channels = read_model(comparison.decoder).channels(None)
    gaps = channels and describe_gaps(channels)
    return lay_table(table) + (alert("info", gaps) if gaps else "")


def _can_i_trust_it(comparison: Comparison, trust: Trust) -> str:
    doubts = [text for text in trust.warnings if text not in comparison.warnings]
    parts = [alert("warning", text) for text in doubts if trust.above_chance]
    if not trust.warnings:
        parts.append(
            paragraph("The checks below and of the components found no fault.")
        )
    scores = {"all channels": trust.score}
    for name, row in trust.controls.iterrows():
        alone = f"{name} channels alone ({row.n_channels:.0f})"
        scores[name if name == BEFORE_CUE else alone] = row.roc_auc
    table = pd.Series(scores, name="roc_auc").rename_axis("decoded from").reset_index()
    limit = chance_limit(trust)
    table[" "] = _bars(table["roc_auc"], limit)
    in_blocks = ", in whole blocks" if comparison.layout.blocked else ""
    note = (
        f"The labels were shuffled {len(trust.null_scores)} times within each run or "
        f"fold{in_blocks}, and 95% of those scores stayed in the grey range, up to "
        f"{limit:.3f}. The score should come from where the task is, and be at chance "
        "before the cue. These controls use no prior."
    )
    return "".join([*parts, lay_table(table, " "), paragraph(note)])
