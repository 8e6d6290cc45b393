"""
A MOABB benchmark
=================

*How do the pipelines compare across subjects, under MOABB's standard evaluation?*

Three subjects keep this quick. For a result worth quoting, take them all.
"""

# %%
# Choose a dataset and a paradigm, as for any MOABB benchmark. This paradigm is the
# paper's: left against right hand, 8–30 Hz, 1–2 s after the cue.

import tempfile

import matplotlib.pyplot as plt
import mne
from moabb.datasets import PhysionetMI
from moabb.evaluations import WithinSessionEvaluation

from bci2dml.benchmarking import PaperTwoClass, make_pipelines

mne.set_log_level("error")

dataset = PhysionetMI(subjects=[1, 3, 7])
dataset.feet_runs = []  # not needed, so not downloaded
paradigm = PaperTwoClass()

# %%
# MOABB hands over arrays with no sampling rate.
# :func:`~bci2dml.benchmarking.make_pipelines` finds the rate and the channels, and
# does not filter a second time.

available = make_pipelines(dataset, paradigm)
pipelines = {name: available[name] for name in ["Paper's recipe", "CSP+LDA", "Decoder"]}

with tempfile.TemporaryDirectory() as cache:
    evaluation = WithinSessionEvaluation(
        paradigm, [dataset], random_state=0, hdf5_path=cache
    )
    results = evaluation.process(pipelines)

scores = results.pivot_table("score", "subject", "pipeline", observed=True)
scores = scores[list(pipelines)]
print(scores.round(2))

# %%
# Subjects differ more than methods do, so compare methods within a subject. These
# folds shuffle trials across runs, which is easier than leaving a run out.

figure, ax = plt.subplots(figsize=(6.5, 3.2), layout="constrained")
scores.plot.bar(ax=ax, rot=0, color=["#0072B2", "#E69F00", "#999999"], legend=False)
ax.axhline(0.5, color="k", linestyle="--", linewidth=0.8)
ax.set(ylim=(0, 1), xlabel="Subject", ylabel="Accuracy")
ax.spines[["top", "right"]].set_visible(False)
figure.legend(loc="outside right upper", frameon=False)
plt.show()
