import mne
import numpy as np
import pytest

from bci2dml import BandpassWindow
from bci2dml._signal.channels import match_channels
from bci2dml._signal.positions import standard_positions


def noise(names, types="eeg"):
    data = np.random.default_rng(0).standard_normal((2, len(names), 400))
    return mne.EpochsArray(data, mne.create_info(names, 100, types), verbose="error")


@pytest.mark.parametrize(
    "spelling",
    [
        "C3..",
        "c3",
        "EEG C3-REF",
        "EEG-C3",
        "EEG C3-LE",
        "C3-A2",
        " C3 ",
        "EEG.C3",
        "RAW_C3",
        "C3_EEG",
        "C3 (uV)",
        "C3[µV]",
        "C3_mV",
        "EEG C3-REF (V)",
    ],
)
def test_spellings_match_and_get_the_standard_name_and_place(spelling):
    assert list(match_channels(["C3", "Pz"], ["Cz", spelling])) == [1, -1]
    window = BandpassWindow().fit(noise([spelling, "Fcz."]))
    assert window.ch_names_ == window.info_.ch_names == ["C3", "FCz"]
    position = window.info_.get_montage().get_positions()["ch_pos"]["C3"]
    np.testing.assert_allclose(position, standard_positions()["C3"])


def test_old_names_match_but_bipolar_and_ambiguous_ones_do_not():
    assert list(match_channels(["T7", "C3"], ["C3-P3", "T3"])) == [1, -1]
    assert list(match_channels(["C3"], ["C3-A1", "C3-A2"])) == [-1]
    assert list(match_channels(["C3-A2", "C3-A1"], ["C3-A1"])) == [-1, 0]


def test_two_references_of_one_electrode_stay_apart():
    epochs = noise(["C3-A1", "C3-A2", "Cz"])
    window = BandpassWindow().fit(epochs)
    assert window.ch_names_ == epochs.ch_names
    assert window.transform(epochs).shape == (2, 3, 100)


def test_biosemi_labels_are_not_taken_for_standard_ones():
    names = [f"{bank}{number}" for bank in "ABCD" for number in range(1, 33)]
    window = BandpassWindow(picks=["C3", "C4"]).fit(noise(names))
    assert np.isnan(window.positions_).all()


def test_the_users_own_montage_wins():
    epochs = noise(["C3", "C4", "Cz"]).set_montage("biosemi64")
    own = [channel["loc"][:3] for channel in epochs.info["chs"]]
    np.testing.assert_array_equal(BandpassWindow().fit(epochs).positions_, own)


@pytest.mark.parametrize(
    ("picks", "expected"),
    [
        (None, ["C3", "C4"]),
        ("eeg", ["C3", "C4"]),
        ("data", ["C3", "C4"]),
        ("all", ["C3", "C4", "VEOG"]),
        ("eog", ["VEOG"]),
        ("c4", ["C4"]),
        (["C4", "C3.", "Cz", "STI"], ["C4", "C3"]),
        (np.array(["C4", "VEOG"]), ["C4", "VEOG"]),
        ([2, 0, 2], ["C4", "C3"]),
        (slice(1, None), ["C4", "VEOG"]),
    ],
)
def test_picks_never_include_stim_or_bad_channels(picks, expected):
    epochs = noise(["C3", "Cz", "C4", "VEOG", "STI"], ["eeg"] * 3 + ["eog", "stim"])
    epochs.info["bads"] = ["Cz"]
    window = BandpassWindow(l_freq=None, h_freq=None, picks=picks)
    assert np.array_equal(
        window.fit_transform(epochs), epochs.get_data(expected)[..., 100:200]
    )
    assert window.ch_names_ == expected


@pytest.mark.parametrize(
    ("picks", "message"),
    [(["C3", "Pz"], "lack: Pz"), ([7], "0 to 1"), ([], "No good"), ("ecog", "types")],
)
def test_bad_picks_are_named(picks, message):
    with pytest.raises(ValueError, match=message):
        BandpassWindow(picks=picks).fit(noise(["C3", "C4"]))


def test_an_array_is_picked_by_index_only():
    data = noise(["C3", "C4"]).get_data()
    window = BandpassWindow(sfreq=100, cue=0, picks=[1])
    assert np.array_equal(window.fit_transform(data), window.transform(data[:, 1:]))
    with pytest.raises(ValueError, match=r"need mne\.Epochs"):
        window.set_params(picks=["C3"]).fit(data)


@pytest.mark.parametrize(
    ("names", "picks"),
    [
        (["C3", "EXG1", "Temp"], ["C3", "EXG1", "Temp"]),
        (["EXG Channel 0", "EXG Channel 1"], None),
        (["Temporal 1", "Temporal 2"], None),
    ],
)
@pytest.mark.filterwarnings("error")
def test_spare_electrodes_are_kept_if_picked_or_alone(names, picks):
    assert BandpassWindow(picks=picks).fit(noise(names)).ch_names_ == names


@pytest.mark.parametrize(
    "picks", ["meg", "mag", "grad", ["meg", "eeg"], ["mag", "ecg"]]
)
def test_meg_is_picked_as_in_mne(picks):
    types = ["grad", "grad", "mag", "ref_meg", "eeg", "stim"]
    epochs = noise([f"X{number}" for number in range(6)], types)
    expected = epochs.copy().pick(picks).ch_names
    assert BandpassWindow(picks=picks).fit(epochs).ch_names_ == expected
