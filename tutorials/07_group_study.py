"""
A whole study
=============

*Does the decoder work in a group of people, and which source do they share?*

Eleven of PhysioNet's subjects imagined closing the left or the right fist, in three
runs each. Some are easy to decode, and several are at chance.
"""

# %%
# Write the recordings to a BIDS folder with mne-bids. If you have one, start below.

import mne
import mne_bids
from mne.datasets import eegbci

import bci2dml

mne.set_log_level("error")

for subject in range(1, 22, 2):
    paths = eegbci.load_data(subject, [4, 8, 12], update_path=False)
    for run, path in enumerate(paths, start=1):
        raw = mne.io.read_raw_edf(path)
        raw.annotations.rename({"T1": "left", "T2": "right"})
        target = mne_bids.BIDSPath(
            root="physionet", subject=f"{subject:02}", task="imagery", run=run
        )
        mne_bids.write_raw_bids(raw, target, overwrite=True)

# %%
# Decode everyone, starting from the motor prior. These very subjects made that prior,
# so the study leaves each one out of it in turn, and warns that it did. In a terminal,
# the same is::
#
#     bci2dml study physionet --events left,right --prior motor --out results
#
# Skipping the subjects' own reports, and shuffling less, keeps this page quick.

study = bci2dml.study(
    "physionet",
    events=["left", "right"],
    decoder=bci2dml.Decoder(prior=bci2dml.motor_prior()),
    out="results",
    reports="group",
    n_permutations=19,
)
print(study)

# %%
# Each dot is a subject. The subject is also the unit of the tests in ``study.tests``.

bci2dml.viz.plot_study(study, "scores")

# %%
# A mean hides who can use the decoder. A score should also come from the motor
# channels, and not from before the cue.

bci2dml.viz.plot_study(study, "subjects")

# %%
# Each subject's leading component for each class: the mean pattern, and the mean
# difference between the classes in held-out trials. With a prior all maps look motor,
# so a map is grey unless that effect holds up over the subjects.

bci2dml.viz.plot_study(study, "components")
bci2dml.viz.plot_study(study, "maps-1")

# %%
# Compare those with what the prior expects. ``results/report.html`` has all of the
# study's figures, with a methods paragraph.

bci2dml.viz.plot_prior(bci2dml.motor_prior())
