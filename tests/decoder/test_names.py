"""Classes are known by their names; codes are only how one file numbers them."""

import mne
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from bci2dml import Decoder, read_decoder


def numbered(epochs, left, right, names=("left_hand", "right_hand")):
    epochs = epochs.copy()
    epochs.events[:, 2] = np.where(epochs.events[:, 2] == 1, left, right)
    epochs.event_id = dict(zip(names, (left, right), strict=True))
    return epochs


@pytest.mark.parametrize("codes", [(2, 4), (2, 1)])
def test_another_files_codes_give_the_same_score(decoder, epochs, codes, tmp_path):
    decoder.save(tmp_path / "decoder.h5")
    loaded, day = read_decoder(tmp_path / "decoder.h5"), numbered(epochs[80:], *codes)
    assert loaded.score(day) == decoder.score(epochs[80:])
    assert loaded.score(day, day.events[:, 2]) == decoder.score(epochs[80:])
    with pytest.raises(ValueError, match="a score by codes would be wrong"):
        loaded.predict(day)


def test_runs_with_swapped_codes_train_as_with_equal_ones(decoder, epochs):
    runs = [epochs[:40], numbered(epochs[40:80], 2, 1)]
    for y in (None, np.concatenate([run.events[:, 2] for run in runs])):
        assert_array_equal(
            Decoder().fit(runs, y).predict_proba(epochs), decoder.predict_proba(epochs)
        )


def test_own_labels_are_scored_through_their_events(decoder, epochs):
    own = Decoder().fit(epochs[:80], 2 - epochs.events[:80, 2])
    assert own.score(epochs[80:]) == decoder.score(epochs[80:])
    with pytest.raises(ValueError, match="Pass y"):
        own.score(numbered(epochs[80:], 1, 2, ("T1", "T2")))


def test_labels_that_the_events_do_not_give_must_be_passed(epochs):
    blind = mne.EpochsArray(epochs.get_data()[:20], epochs.info, tmin=-1)
    decoder = Decoder().fit(blind, epochs.events[:20, 2] - 1)
    for trials in (blind, epochs):
        with pytest.raises(ValueError, match="Pass y"):
            decoder.score(trials)


def test_other_names_under_the_same_codes_are_refused(decoder, epochs):
    with pytest.raises(ValueError, match="Say which is which"):
        decoder.score(numbered(epochs[80:], 1, 2, ("feet", "tongue")))
    with pytest.raises(ValueError, match="knows no class feet"):
        decoder.score(numbered(epochs[80:], 1, 2, ("left_hand", "feet")))
