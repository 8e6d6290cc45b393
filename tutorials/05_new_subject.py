"""
A new person, from no labels to all
===================================

*How much calibration does the motor prior save?*

The person here is simulated, and the prior comes from real recordings on another cap.
The :doc:`results </results>` give the same curve for real people.
"""

# %%
# :func:`~bci2dml.motor_prior` holds what moving or imagining each hand did to the
# rhythms of PhysioNet's subjects. Ten trials align it to a new person. Their labels are
# not read, but both hands should be among them.

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.metrics import roc_auc_score

import bci2dml
from bci2dml.baselines import make_baselines

calibration = bci2dml.simulate_motor_imagery(subject=6, n_trials=80, n_runs=8)
later = bci2dml.simulate_motor_imagery(subject=6, n_trials=200, random_state=1)


def auc(model):
    return roc_auc_score(later.events[:, 2], model.predict_proba(later)[:, 1])


prior = bci2dml.motor_prior()
unlabeled = bci2dml.Decoder(prior=prior).fit_unlabeled(calibration[:10])
print(f"{unlabeled.class_names_}, with no labels: ROC-AUC {auc(unlabeled):.2f}")

# %%
# With labels, ``fit`` starts from the prior, and the person's own trials take over as
# they grow in number. Classes are matched to the prior's by name. The other methods
# start from nothing.

peers = make_baselines(tmin=0.5, tmax=3)
methods = {
    "Decoder with the prior": bci2dml.Decoder(prior=prior),
    "Decoder": bci2dml.Decoder(),
    "TS+LR": peers["TS+LR"],
    "CSP+LDA": peers["CSP+LDA"],
}
curves = pd.DataFrame({"Decoder with the prior": {0: auc(unlabeled)}})
for size in (10, 20, 40, 80):
    trials = calibration[:size]
    for name, method in methods.items():
        curves.loc[size, name] = auc(method.fit(trials, trials.events[:, 2]))

figure, ax = plt.subplots(figsize=(6.5, 3.4), layout="constrained")
curves.plot(ax=ax, marker="o", color=["#0072B2", "#56B4E9", "#999999", "#E69F00"])
ax.set(xlabel="Labelled trials", ylabel="ROC-AUC (simulated)", xticks=curves.index)
ax.set_ylim(0.4, 1)
ax.spines[["top", "right"]].set_visible(False)
ax.legend(frameon=False, loc="lower right", ncols=2)
plt.show()

# %%
# On another day the electrodes sit and conduct differently. Here the left hemisphere's
# have become half as loud again, which pushes the predictions towards one class.
# :meth:`~bci2dml.Decoder.adapt` aligns a copy of the decoder to the day's first trials,
# again without labels.

decoder = methods["Decoder with the prior"]
left = [name for name in later.ch_names if name[-1] in "1357"]
next_day = later.copy().apply_function(lambda signal: 1.5 * signal, picks=left)
first, others = next_day[:20], next_day[20:]
stale, adapted = decoder.score(others), decoder.adapt(first).score(others)
print(f"Accuracy on the next day: {stale:.2f} as it was, {adapted:.2f} adapted")

# %%
# Your own recordings make a prior too, for any classes: see :func:`~bci2dml.fit_prior`.
# On the command line, these three steps are ``bci2dml predict motor``,
# ``bci2dml decode --prior motor`` and ``bci2dml predict --adapt``.
