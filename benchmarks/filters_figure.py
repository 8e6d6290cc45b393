"""Draw the README's figure: the filters of a typical person and of the best.

    python benchmarks/filters_figure.py DATA

DATA is as for protocol.py. The confirmation set's people are ranked by the ROC-AUC of
Decoder with the motor prior, each run left out in turn. The
typical one has the median. Writes docs/_static/filters.png.
"""

import argparse
from io import BytesIO
from pathlib import Path

import mne
import numpy as np
import pandas as pd
from matplotlib.transforms import Bbox
from PIL import Image
from protocol import CONFIRMATION, list_recordings, read_trials
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score

from bci2dml import Decoder, viz

TARGET = Path(__file__).parents[1] / "docs" / "_static" / "filters.png"


def read_subjects(data: Path) -> dict[int, tuple[mne.BaseEpochs, np.ndarray]]:
    """Return each subject's imagined trials, and their runs."""
    subjects = {}
    for recording in list_recordings(data, [CONFIRMATION]):
        subject, (epochs, runs) = recording.subject, read_trials(data, recording)
        epochs.event_id = {"left hand": 1, "right hand": 2}
        subjects[subject] = epochs, runs
    return subjects


def score(model: object, epochs: mne.BaseEpochs, runs: np.ndarray) -> float:
    """Return the mean ROC-AUC over the runs."""
    return cross_val_score(
        model,
        epochs,
        epochs.events[:, 2],
        groups=runs,
        cv=LeaveOneGroupOut(),
        scoring="roc_auc",
    ).mean()


def main() -> None:
    """Rank the subjects, and draw the first two components of two of them."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    mne.set_log_level("error")
    subjects = read_subjects(parser.parse_args().data)
    scores = pd.Series(
        {n: score(Decoder(prior="motor"), *trials) for n, trials in subjects.items()}
    ).sort_values()
    print(scores.round(2).to_string())

    pictures = []
    for rank, place in (("The best", -1), ("The median", len(scores) // 2)):
        subject = scores.index[place]
        epochs, runs = subjects[subject]
        step = Decoder(prior="motor").fit(epochs)
        check = viz.check_components(step, epochs, runs=runs)
        print(f"\nSubject {subject}\n{check}")
        figure = viz.plot_components(check, n_components=2, show=False)
        figure.text(
            0.01,
            1.02,
            f"{rank} of {len(scores)} people: subject {subject}, "
            f"ROC-AUC {scores[subject]:.2f}",
            fontweight="bold",
        )
        width, height = figure.get_size_inches()
        area = Bbox([[0, 0], [width, height + 0.3]])  # with room for that line
        figure.savefig(file := BytesIO(), dpi=176, bbox_inches=area)
        pictures.append(Image.open(file).convert("RGB"))
    Image.fromarray(np.vstack(pictures)).save(TARGET, optimize=True)
    print(f"\n{TARGET}: {TARGET.stat().st_size / 1000:.0f} kB")


if __name__ == "__main__":
    main()
