"""
A first decoding
================

*Which hand did the subject imagine moving, and which filters tell?*

This runs the paper's pipeline beside CSP and PCA. PhysioNet's subject 7 imagined
closing the left or the right fist, in three runs. This is an easy subject: several
others score at chance.
"""

# %%
# Epoch the runs; MNE downloads them the first time. Leave the trials unfiltered. Each
# pipeline applies an 8–30 Hz Butterworth filter, and reads 1–2 s after the cue.

import mne
import numpy as np
from mne.datasets import eegbci
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score

import bci2dml

mne.set_log_level("warning")

raws = [
    mne.io.read_raw_edf(path)
    for path in eegbci.load_data(7, [4, 8, 12], update_path=False)
]
run_ends = np.cumsum([raw.n_times for raw in raws])
raw = mne.concatenate_raws(raws, preload=True)
raw.annotations.rename({"T1": "left", "T2": "right"})
epochs = mne.Epochs(
    raw, event_id=["left", "right"], tmin=-1, tmax=4, baseline=None, preload=True
)
labels = epochs.events[:, 2]
runs = np.searchsorted(run_ends, epochs.events[:, 0], "right")

# %%
# :func:`~bci2dml.paper_pipeline` is an :class:`~bci2dml.RTDBMLFilter` followed by
# k-nearest neighbours. The two baselines share its band, window and classifier. Hold
# out each run in turn.

baselines = bci2dml.baselines.make_baselines()
pipelines = {
    "rTDBML": bci2dml.paper_pipeline(),
    "CSP": baselines["CSP+Euclidean"],
    "PCA": baselines["PCA+Euclidean"],
}
scores = {
    name: cross_val_score(pipeline, epochs, labels, groups=runs, cv=LeaveOneGroupOut())
    for name, pipeline in pipelines.items()
}
for name, accuracies in scores.items():
    print(f"{name}: accuracy {accuracies.mean():.2f}")

# %%
# U is the spatial filter. Its patterns show where each component's source lies, and ↓
# names the class in which the power drops.

rtdbml = pipelines["rTDBML"].fit(epochs, labels)["rtdbml"]
rtdbml.plot_patterns()

# %%
# V is the temporal filter, one for each class. It weighs the frequencies at which that
# class has less power.

rtdbml.plot_temporal()

# %%
# For more accuracy, :class:`~bci2dml.Decoder` reads the whole trial and replaces the
# neighbours with calibrated probabilities. :func:`~bci2dml.compare` cross-validates it
# beside other methods, and gives the chance level.

comparison = bci2dml.compare(epochs, methods=["paper"], runs=runs, progress=False)
print(comparison)

# %%
# For both models' filters, their permutation tests and a methods paragraph, add::
#
#     bci2dml.viz.make_report(comparison).save("report.html")
