"""Only what lies on the scalp is decoded, unless the user picks more."""

import mne
import numpy as np
import pytest

from bci2dml import (
    BandpassWindow,
    Decoder,
    LeftOutWarning,
    read_decoder,
    simulate_motor_imagery,
)
from bci2dml._signal.names import read_cap

NAMED = ["Fz", "C3", "Cz", "C4"]
BIOSEMI = [f"{row}{n}" for row in "ABCD" for n in range(1, 33)]


def count(stem, n, first=1):
    return [f"{stem}{number}" for number in range(first, first + n)]


@pytest.mark.parametrize(
    ("cap", "others"),
    [
        (NAMED, ["HEO", "VEO", "FDS_L", "OR_TIME_STAMP_s", "Interpolate"]),
        (NAMED, ["Kraft", "AI1", "CO2", "IO1", "C3_quality"]),
        (NAMED, count("Ch", 12, 5)),
        (["EEG Fp1-F7", "C3-P3", "T8-P8-1", "EEG C4-REF"], ["LOC-ROC", "VNS"]),
        (["FAF5", "CFC7", "PCP1", "CB1", "FFC1h", "T3", "M1"], ["Zygomaticus"]),
        (BIOSEMI, [*count("EXG", 8), "GSR1", "Erg1"]),
        ([*count("E", 32), "Cz"], ["ECG", "DIN1"]),
        (count("EXG Channel ", 4, 0), count("Accel Channel ", 3, 0)),
        (count("EEG 00", 8), ["Grip", "AUX1"]),
        (["EEG-Fz", "EEG-0", "EEG-1", "EEG-C3", "EEG-2", "EEG-Cz"], ["EOG-left"]),
        (["#  1", "#  2", "C3", "#  4", "C4", "#  6"], []),
        ([*count("G", 16), *count("LTP", 4)], ["EKG"]),
        (["M1", "S1", "SMA", "precentral-lh"], []),
    ],
)
def test_the_cap_is_told_from_what_else_is_plugged_in(cap, others):
    assert read_cap((*cap, *others)).rows == tuple(range(len(cap)))


def test_a_stranger_is_left_out_despite_its_position_unless_picked(noise, tell_tale):
    epochs = tell_tale(noise(0), ["HEO"]).set_montage("easycap-M1", on_missing="ignore")
    epochs.info["chs"][-1]["loc"][:3] = [0.05, 0.08, 0]
    with pytest.warns(LeftOutWarning, match=r"HEO.*in picks"):
        assert "HEO" not in Decoder().fit(epochs).window_.ch_names_
    assert Decoder(picks=epochs.ch_names).fit(epochs[:12]).score(epochs[12:]) == 1


@pytest.mark.parametrize("as_array", [False, True])
def test_muscle_among_unnamed_channels_is_left_out(noise, tell_tale, as_array):
    epochs = tell_tale(noise(0, names=count("Ch", 6)), ["Ch7", "Ch8"])
    X, window = epochs, BandpassWindow()
    if as_array:
        X, window = epochs.get_data(), BandpassWindow(sfreq=100, cue=1)
    with pytest.warns(LeftOutWarning, match=r"(Ch7, Ch8|6, 7): .*muscle.*picks"):
        assert window.fit(X).picks_.tolist() == list(range(6))
    assert len(window.set_params(picks=range(8)).fit(X).picks_) == 8


def test_a_motion_sensor_among_unnamed_channels_is_left_out(noise):
    epochs = noise(0, names=count("Ch", 8))
    epochs.get_data(copy=False)[:, 7] = noise(1).get_data()[:, 0].cumsum(axis=1)
    with pytest.warns(LeftOutWarning, match="Ch8: it shares no signal"):
        assert len(BandpassWindow().fit(epochs).picks_) == 7


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["eeg", "ecog", "mag", "csd"])
def test_independent_sources_are_all_kept(kind):
    data = np.random.default_rng(0).normal(size=(12, 5, 500))
    names = ["precentral", "postcentral", "SMA", "insula", "V1"]
    epochs = mne.EpochsArray(data, mne.create_info(names, 100, kind), tmin=-1)
    assert BandpassWindow().fit(epochs).ch_names_ == names


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("kind", "scale"), [("mag", 1e-13), ("grad", 1e-11), ("misc", 9)]
)
def test_each_type_has_its_own_scale(noise, tell_tale, kind, scale, tmp_path):
    epochs = tell_tale(noise(0, 40), count("X", 3), kind, scale)
    decoder = Decoder(picks=["eeg", kind], causal=True).fit(epochs[:24])
    decoder.save(tmp_path / "decoder.h5")
    assert read_decoder(tmp_path / "decoder.h5").score(epochs[24:]) == 1
    stream = decoder.stream()
    stream.push(epochs.get_data()[30])
    np.testing.assert_allclose(
        stream.predict_proba(), decoder.predict_proba(epochs[30])[0], atol=1e-3
    )


def test_the_whole_cap_says_what_c3_means():
    names = count("A", 8) + count("B", 6) + count("C", 8)
    epochs = simulate_motor_imagery(n_trials=12).set_montage(None)
    epochs.rename_channels(dict(zip(epochs.ch_names, count("_", 99), strict=False)))
    epochs.rename_channels(dict(zip(epochs.ch_names, names[::-1], strict=False)))
    with pytest.raises(ValueError, match="C3 is no electrode's name"):
        Decoder(prior="motor", picks=["C3", "C4"]).fit_unlabeled(epochs)
    own = Decoder(picks=["C3", "C4"]).fit(epochs)
    assert np.isnan(own.window_.positions_).all()
