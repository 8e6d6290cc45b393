"""Guards against losing accuracy; benchmarks/ has the measurements."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from bci2dml import Decoder


@pytest.mark.parametrize(("n_classes", "floor"), [(2, 0.88), (4, 0.80)])
def test_a09_from_one_session_to_the_next(shared_data, n_classes, floor):
    data = np.load(shared_data / "eeg" / "iv2a_A09_covariances.npz")
    C, y = data["C"], data["y"]
    train, test = ((data["session"] == s) & (y <= n_classes) for s in "TE")
    decoder = Decoder(matrix="covariance").fit(C[train], y[train])
    assert decoder.score(C[test], y[test]) >= floor


def test_p300_from_one_day_to_the_next(shared_data):
    first, second = (np.load(shared_data / f"eeg/muse_p300_day{d}.npz") for d in (1, 2))
    decoder = Decoder(
        l_freq=1, h_freq=20, tmin=None, tmax=None, sfreq=256, matrix="waveform"
    )
    with pytest.warns(UserWarning, match="ringing|trial"):
        scores = decoder.fit(first["X"], first["y"]).decision_function(second["X"])
    assert roc_auc_score(second["y"], scores) >= 0.72
