"""
Against CSP and PCA
===================

*Do Decoder and the learned filters beat the usual features on my recording?*

Every method gets the same band and folds. Each is a scikit-learn estimator,
so scikit-learn's own cross-validation does the work.
"""

# %%
# Load PhysioNet's subject 7, and note each trial's run. Trials of one run are alike,
# so a fair test holds out whole runs.

import matplotlib.pyplot as plt
import mne
import numpy as np
from mne.datasets import eegbci
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from sklearn.pipeline import make_pipeline

import bci2dml

mne.set_log_level("error")

paths = eegbci.load_data(7, [4, 8, 12], update_path=False)
raws = [mne.io.read_raw_edf(path) for path in paths]
ends = np.cumsum([raw.n_times for raw in raws])
raw = mne.concatenate_raws(raws, preload=True)
epochs = mne.Epochs(raw, event_id=["T1", "T2"], tmin=-1, tmax=4, baseline=None)
epochs.load_data()
labels, runs = epochs.events[:, 2], np.searchsorted(ends, epochs.events[:, 0], "right")

# %%
# :class:`~bci2dml.Decoder` is a whole classifier.
# :class:`~bci2dml.SpatioTemporalFilter` goes where you would put common spatial
# patterns (CSP): it gives a few log powers to a classifier of your choice, here linear
# discriminant analysis (LDA). Both filter and crop the trials themselves.

lda = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
methods = {
    "Decoder": bci2dml.Decoder(),
    "SpatioTemporalFilter+LDA": make_pipeline(bci2dml.SpatioTemporalFilter(), lda),
}

# %%
# :func:`~bci2dml.baselines.make_baselines` has the usual methods, with the same band.
# They weigh all moments alike, so they get the stretch in which the effect usually is.
# TS+LR is the Riemannian tangent space with logistic regression, and "Euclidean"
# is k-nearest neighbours.

baselines = bci2dml.baselines.make_baselines(tmin=0.5, tmax=3)
for name in ["TS+LR", "CSP+LDA", "CSP+Euclidean", "PCA+Euclidean"]:
    methods[name] = baselines[name]

scores = {
    name: cross_val_score(method, epochs, labels, groups=runs, cv=LeaveOneGroupOut())
    for name, method in methods.items()
}

# %%
# With 45 trials, the differences between the methods amount to a few trials. Ranking
# them takes many subjects.

figure, ax = plt.subplots(figsize=(7, 3.2), layout="constrained")
for place, (name, folds) in enumerate(scores.items()):
    ax.barh(name, folds.mean(), color="#56B4E9")
    ax.plot(folds, place + np.linspace(-0.2, 0.2, len(folds)), "k.", clip_on=False)
ax.axvline(0.5, color="k", linestyle="--", linewidth=0.8)
ax.set(xlim=(0, 1), xlabel="Accuracy (dots: held-out runs)")
ax.spines[["top", "right"]].set_visible(False)
ax.invert_yaxis()
plt.show()
