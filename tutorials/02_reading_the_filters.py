"""
Reading the filters
===================

*Where, in which band and when do the classes differ, and can I believe it?*

:class:`~bci2dml.SpatioTemporalFilter` learns a few components. Each is a spatial filter
(U), which weighs the channels, followed by a temporal filter (V), which weighs the
frequencies. It learns them from noise too, so check them before you read them.
"""

# %%
# Of the eleven PhysioNet subjects on 64 channels, subject 7 is among the best and
# subject 11 is typical. Each imagined closing the left or the right fist, in three
# runs.

import mne
from mne.datasets import eegbci

import bci2dml
from bci2dml import viz

mne.set_log_level("warning")


def read_runs(subject):
    runs = []
    for path in eegbci.load_data(subject, [4, 8, 12], update_path=False):
        raw = mne.io.read_raw_edf(path)
        raw.annotations.rename({"T1": "left", "T2": "right"})
        runs.append(
            mne.Epochs(raw, event_id=["left", "right"], tmin=-1, tmax=4, baseline=None)
        )
    return runs


best, typical = read_runs(7), read_runs(11)

# %%
# The best subject
# ----------------
# :func:`~bci2dml.viz.check_components` learns the filters again without each run, and
# measures how far apart they put that run's classes (Cohen's d). It then does the same
# with shuffled labels. Nineteen shuffles keep this page quick; the default is 199.

step = bci2dml.SpatioTemporalFilter().fit(best)
check = viz.check_components(step, best, n_permutations=19)
print(check)
viz.plot_components(check)

# %%
# Read each row from left to right.
#
# - The **pattern** shows how the source reaches the scalp. An imagined movement weakens
#   the rhythm over the opposite motor cortex, so expect the left fist's on the right of
#   the head. A pattern at the back of the head may be real, but it is not motor: here
#   the cue appeared on the left or the right of a screen.
# - The **map** is one class's power less the other's, in trials that the filters did
#   not learn from. Clusters that pass a permutation test are outlined. The decoder's
#   own weights over time and frequency stand at its edges.
# - The **courses** show each class in the component's band, against the baseline.
#
# A grey component was not reproduced, and is no finding.
#
# A typical subject
# -----------------
# Expect less from most people: 45 trials on 64 channels seldom find a source alone. The
# motor prior gives them a start, here without this subject, who is one of its own. Its
# maps look motor even for noise, so the evidence is the held-out effect, and a map
# that the labels hardly changed is called the prior's.

prior = bci2dml.motor_prior(exclude=11)
other = bci2dml.SpatioTemporalFilter(prior=prior).fit(typical)
viz.plot_components(viz.check_components(other, typical, n_permutations=19))

# %%
# The same power comes as MNE's own :class:`~mne.time_frequency.EpochsTFR`, with a
# channel for each component.

tfr = bci2dml.component_tfr(best)
tfr["right"].average().plot(picks=[0], title=f"Right fist, component {tfr.ch_names[0]}")

# %%
# A component's own signal
# ------------------------
# A motor rhythm has peaks near 10 and 20 Hz, which fall after the cue in one class.
# These are the best subject's first two components.

viz.plot_dynamics(step, best, n_components=2)

# %%
# Their spatial filters also weigh channels that only help to cancel noise. They are
# what is applied to the signal, but no guide to where a source is.

step.plot_filters(components=[0, 1])

# %%
# When
# ----
# :class:`~bci2dml.Decoder` is the same filters with a read-out. Besides a pattern and a
# kernel, a component has a weight over time, which the last panel shows.

decoder = bci2dml.Decoder().fit(best)
decoder.plot_temporal()

# %%
# The patterns also come as an :class:`mne.EvokedArray`, ready for a
# dipole fit or an inverse operator.

components = viz.get_components(decoder)
print(components.peaks, components.to_evoked(), sep="\n")
