"""What the reports' pages share: tables, alerts and pictures."""

from html import escape

import matplotlib.pyplot as plt
import mne
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from .._drawing.style import settle

_CSS = """
#content :is(p, .alert, figcaption, ul) { max-width: 56rem; }
#content table { width: auto; font-variant-numeric: tabular-nums; }
#content :is(th, td) { padding-right: 0.9rem; font-size: 0.9rem; }
#content td:not(:first-child):not(:last-child) { white-space: nowrap; }
#content img { zoom: 0.78; }
#content :is(figure, figcaption, .figure-img) { margin-left: 0 !important; }
#content figcaption { text-align: left !important; margin-top: 0.6rem; }
"""
_DPI = 176
_HEADINGS = {
    "n_subjects": "n",
    "n_train": "labelled trials",
    "n_trials": "trials",
    "n_channels": "channels",
    "roc_auc": "ROC-AUC",
    "p_corrected": "corrected p",
}


def start_page(title: str) -> mne.Report:
    """Return an empty report."""
    report = mne.Report(title=title, image_format="png", verbose="error")
    report.add_custom_css(_CSS)
    return report


def add_picture(
    report: mne.Report, figure: Figure, title: str, caption: str, **placing: str
) -> None:
    """Add a figure to a report, and close it."""
    # MNE shears an image whose width is just short of a whole pixel.
    figure.set_size_inches(np.round(figure.get_size_inches() * 8) / 8)
    figure.set_dpi(_DPI)
    report.add_figure(settle(figure), title, caption=caption, **placing)
    plt.close(figure)


def paragraph(text: str) -> str:
    """Return text as a paragraph."""
    return f"<p>{escape(text)}</p>"


def alert(kind: str, text: str) -> str:
    """Return text in a box, whose kind is info, warning or danger."""
    return f'<div class="alert alert-{kind}">{escape(text)}</div>'


def lay_table(table: pd.DataFrame, markup: str = "") -> str:
    """Lay out a table, with all text escaped but that of the column ``markup``."""
    cells = table.astype(object).map(_cell)
    if markup:
        cells[markup] = table[markup]
    cells = cells.loc[:, (cells != "").any().to_numpy()]
    cells.columns = [escape(_HEADINGS.get(name, name)) for name in cells.columns]
    html = cells.to_html(
        index=False, escape=False, classes="table table-sm", border=0, justify="left"
    )
    return f'<div class="table-responsive">{html}</div>'


def with_spaces(table: pd.DataFrame) -> pd.DataFrame:
    """Turn our own columns' names into headings."""
    return table.rename(
        columns=lambda name: _HEADINGS.get(name, name.replace("_", " "))
    )


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "<b>yes</b>" if value else "no"
    if pd.isna(value):
        return ""
    if isinstance(value, float):
        return f"{value:.1e}" if 1e-300 < value < 5e-4 else f"{value:.3f}"
    return escape(str(value))


def describe_clusters(table: pd.DataFrame) -> dict[str, pd.Series]:
    """Return the columns that say each component's band and heaviest cluster."""

    def spans(start: str, stop: str, unit: str) -> pd.Series:
        ends = table.reindex(columns=[start, stop]).astype(float)
        text = ends.apply(lambda row: "{:.3g} to {:.3g} ".format(*row) + unit, axis=1)
        return text.where(ends[start].notna())

    sizes = table.reindex(columns=["cluster_difference"]).squeeze(axis=1)
    unit = "dB" if "low_hz" in table else "SD"
    return {
        "band": spans("low_hz", "high_hz", "Hz"),
        "cluster's p": table.reindex(columns=["cluster_p"]).squeeze(axis=1),
        "its frequencies": spans("cluster_from_hz", "cluster_to_hz", "Hz"),
        "its times": spans("cluster_from_s", "cluster_to_s", "s"),
        "its mean": sizes.map(f"{{:+.1f}} {unit}".format, na_action="ignore"),
    }
