"""Draw the README's figure of U and V, for PhysioNet's subject 7.

    python benchmarks/rtdbml_figure.py DATA docs/_static/rtdbml.png

See protocol.py for DATA. The filters are fitted to all 45 imagined trials.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import mne
from protocol import ALL_CHANNELS, Recording, read_trials

from bci2dml import RTDBMLFilter

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("output", type=Path)
    args = parser.parse_args()
    mne.set_log_level("error")
    epochs, _ = read_trials(args.data, Recording(ALL_CHANNELS, 7, "imagined"))
    step = RTDBMLFilter().fit(epochs)
    figure = plt.figure(figsize=(8.4, 4.8), layout="constrained")
    top, bottom = figure.subfigures(2, 1, height_ratios=(1, 1.1))
    axes = top.subplots(1, 4)
    step.plot_patterns(n_components=2, axes=axes[:2], show=False)
    step.plot_filters(n_components=2, axes=axes[2:], show=False)
    for ax, title in zip(axes, ["Pattern"] * 2 + ["Filter"] * 2, strict=True):
        ax.title.set_text(f"{title} {ax.get_title()}")
    step.plot_temporal(axes=bottom.subplots(1, 3), show=False)
    figure.savefig(args.output, dpi=130, bbox_inches="tight")
