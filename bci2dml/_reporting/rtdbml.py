"""The report's section on a method that contains an RTDBMLFilter."""

from html import escape

import mne

from .._drawing.space import draw_maps
from .._drawing.time import plot_temporal
from .._evaluation.comparison import Comparison
from .._evaluation.reproduction import ComponentCheck
from .components import plot_components
from .page import add_picture, paragraph

_N_TOPOMAPS = 4


def add_rtdbml_section(
    report: mne.Report, comparison: Comparison, name: str, check: ComponentCheck
) -> None:
    """Add the score, U, V and component test of the method ``name`` to ``report``."""
    score, components = comparison.mean_scores.loc[name], check.components
    placing = {"section": f"rTDBML filters: {escape(name)}", "tags": "rtdbml"}
    summary = (
        f"{name} had a held-out accuracy of {score.accuracy:.1%} (chance level "
        f"{comparison.chance_level:.1%}) and a ROC-AUC of {score.roc_auc:.3f}. The "
        f"filters below were fitted on all trials. {check.reproduced.sum()} of their "
        f"{len(check.effects)} components were reproduced in held-out trials, against "
        f"{len(check.null_effects)} permutations. Interpret only those, since noise "
        "gives maps and curves too."
    )
    report.add_html(paragraph(summary), "Score", **placing)
    add_picture(
        report,
        draw_maps(components, "Pattern", _N_TOPOMAPS),
        "U: spatial patterns",
        "The forward model of each leading eigenvector of U, with its peak channel, "
        "its fraction of the eigenvalues and the class in which its power is lowest.",
        **placing,
    )
    add_picture(
        report,
        draw_maps(components, "Filter", _N_TOPOMAPS),
        "U: spatial filters",
        "The channel weights of the same components. They also cancel noise, so they "
        "do not locate a source.",
        **placing,
    )
    add_picture(
        report,
        plot_temporal(comparison.rtdbml_pipelines[name], show=False),
        "V: temporal filters",
        "Each class's V, as weights on bands of equal power and as a filter on the "
        "signal. The gain is higher in bands in which the EEG has less power.",
        **placing,
    )
    add_picture(
        report,
        plot_components(check, n_components=len(comparison.class_names), show=False),
        "Held-out test",
        "The leading components in held-out trials, with Cohen's d and its permutation "
        "p-value. A pattern that was not reproduced is grey.",
        **placing,
    )
