"""Draw the learning curve, from no labels to all, from the scores of imagery.py.

python benchmarks/imagery.py DATA --sets confirmation motor IV-2b --csv scores.csv
python benchmarks/learning_curve.py scores.csv

A point is the mean ROC-AUC over a set's recordings and folds. At 0, a
method has ten of the person's trials and none of their labels.
"""

import argparse
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MultipleLocator

OUT = Path(__file__).parents[1] / "docs" / "_static" / "learning_curve.png"
SETS = {
    "confirmation": "PhysioNet, 15 people (confirmation)",
    "motor": "PhysioNet, 11 people (development)",
    "IV-2b": "Competition IV-2b (development)",
}
# By the names in imagery.py: the legend's text, the colour and the marker.
METHODS = {
    "Decoder+prior": ("Decoder with the motor prior", "#D55E00", "o"),
    "Decoder": ("Decoder alone", "#0072B2", "o"),
    "TS+LR": ("TS+LR", "#555555", "s"),
    "CSP+LDA": ("CSP+LDA", "#AAAAAA", "^"),
}


def read_curves(path: Path) -> pd.DataFrame:
    """Return a row for each set and number of labels, and a column for each method."""
    scores = pd.read_csv(path)
    found = scores["method"].str.extract(r"^([^,]+)(?:, (\d+))?$")
    scores = scores.assign(method=found[0], labels=found[1].fillna("all"))
    drawn = scores[scores["method"].isin(METHODS)]
    if drawn.empty:
        raise SystemExit(f"{path} has none of the methods {', '.join(METHODS)}.")
    return drawn.pivot_table("ROC-AUC", ["set", "labels"], "method") / 100


def draw(curves: pd.DataFrame) -> Figure:
    """Draw a panel for each set."""
    sets = [name for name in SETS if name in curves.index.unique("set")]
    counts = sorted(
        curves.index.unique("labels"), key=lambda n: float(n.replace("all", "inf"))
    )
    figure = Figure((9, 3.3), dpi=160, layout="constrained")
    panels = figure.subplots(1, len(sets), sharey=True, squeeze=False)[0]
    for axes, name in zip(panels, sets, strict=True):
        table = curves.loc[name].reindex(index=counts)
        for method in filter(table.columns.__contains__, METHODS):
            label, colour, marker = METHODS[method]
            ours = method.startswith("Decoder")
            axes.plot(
                range(len(counts)),
                table[method],
                label=label,
                color=colour,
                marker=marker,
                markersize=5.5 if ours else 4.5,
                linewidth=2.4 if ours else 1.4,
                linestyle="-" if table[method].count() > 1 else "",
                zorder=3 if ours else 2,
            )
        axes.axhline(0.5, color="0.6", linewidth=0.8, linestyle=":")
        axes.set_xticks(range(len(counts)), counts)
        axes.set_title(SETS[name], size="medium")
        axes.set_xlabel("Labelled trials")
        axes.yaxis.set_major_locator(MultipleLocator(0.1))
        axes.grid(axis="y", color="0.93")
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("ROC-AUC")
    figure.legend(
        *panels[0].get_legend_handles_labels(),
        loc="outside lower center",
        ncols=len(METHODS),
        frameon=False,
        fontsize=9,
        columnspacing=1.4,
    )
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", type=Path)
    parser.add_argument("--out", type=Path, default=OUT)
    args = parser.parse_args()
    args.out.parent.mkdir(parents=True, exist_ok=True)
    draw(read_curves(args.csv)).savefig(args.out)
    print(f"Wrote {args.out}")
