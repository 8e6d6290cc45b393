"""Figures of what a model learned, checks of whether to trust it, and the report."""

from ._drawing.over_time import plot_over_time
from ._drawing.prior import plot_prior
from ._drawing.session import plot_session
from ._drawing.signatures import plot_explanation, plot_signatures
from ._drawing.space import plot_filters, plot_patterns
from ._drawing.time import plot_temporal
from ._evaluation.reproduction import ComponentCheck, check_components
from ._evaluation.trust import Trust, check_trust
from ._inspection.components import Components, get_components
from ._inspection.signatures import Explanation, explain_trial, get_signatures
from ._reporting.components import plot_components
from ._reporting.dynamics import plot_dynamics
from ._reporting.report import make_report
from ._reporting.trust import plot_scores, plot_trust
from ._study.figures import plot_study

__all__ = [
    "ComponentCheck",
    "Components",
    "Explanation",
    "Trust",
    "check_components",
    "check_trust",
    "explain_trial",
    "get_components",
    "get_signatures",
    "make_report",
    "plot_components",
    "plot_dynamics",
    "plot_explanation",
    "plot_filters",
    "plot_over_time",
    "plot_patterns",
    "plot_prior",
    "plot_scores",
    "plot_session",
    "plot_signatures",
    "plot_study",
    "plot_temporal",
    "plot_trust",
]
