"""Channels that are not EEG, are spelled oddly, move or go missing."""

import warnings

import matplotlib.pyplot as plt
import mne
import numpy as np
import pytest

from bci2dml import BandpassWindow, Decoder


@pytest.fixture
def giveaway(labels):
    """A channel whose power in the band tells the label."""
    return np.random.default_rng(0).standard_normal((48, 641)) * labels[:, None] ** 4


@pytest.mark.parametrize("kind", ["stim", "eog", "emg", "misc", "bad"])
def test_other_channels_are_left_out(
    epochs, add_channel, giveaway, held_out, clean, kind
):
    add_channel(epochs, "X1", "eeg" if kind == "bad" else kind, giveaway)
    epochs.info["bads"] = ["X1"] * (kind == "bad")
    np.testing.assert_allclose(held_out(epochs), clean)


@pytest.mark.parametrize(
    "name",
    [
        *[
            "EOG-left",
            "HEOG",
            "EEG EKG1-REF",
            "EMG chin",
            "STI 014",
            "Trigger",
            "Marker",
        ],
        *["EXG1", "Erg1", "Plet", "Temp", "EX8", "BIP 1", "CQ_AF3", "x_dir"],
    ],
)
def test_mistyped_channels_are_left_out(
    epochs, add_channel, giveaway, held_out, clean, name
):
    with pytest.warns(UserWarning, match=f"Left out {name}"):
        found = held_out(add_channel(epochs, name, "eeg", giveaway))
    np.testing.assert_allclose(found, clean)


def test_noise_with_the_label_in_a_stim_channel_scores_chance(
    epochs, add_channel, giveaway, held_out, labels
):
    rng = np.random.default_rng(1)
    epochs.apply_function(lambda x: rng.standard_normal(x.shape))
    found = held_out(add_channel(epochs, "STI", "stim", giveaway))
    assert np.mean(1 + (found > 0.5) == labels[24:]) < 0.72


@pytest.mark.parametrize("width", [1, 256])
def test_a_trigger_channel_in_disguise_is_left_out(
    epochs, add_channel, labels, held_out, clean, width
):
    trigger = np.zeros((48, 641))
    trigger[:, 128 : 128 + width] = labels[:, None]
    add_channel(epochs, "Ch9", "eeg", trigger)
    with pytest.warns(UserWarning, match="Left out Ch9"):
        np.testing.assert_allclose(held_out(epochs), clean)
    with pytest.warns(UserWarning, match="Left out channel 8"):
        found = held_out(epochs.get_data(), sfreq=128, cue=1)
    np.testing.assert_allclose(found, clean)


def test_nan_in_a_bad_channel_does_no_harm(epochs, add_channel, held_out, clean):
    add_channel(epochs, "Oz", "eeg", np.full((48, 641), np.nan)).info["bads"] = ["Oz"]
    np.testing.assert_allclose(held_out(epochs), clean)


@pytest.mark.parametrize(
    "spell", [lambda name: name.capitalize().ljust(4, "."), "EEG {}-REF".format]
)
def test_odd_spellings_without_a_montage_give_topomaps(epochs, decoder, spell):
    expected = decoder.predict_proba(epochs)
    epochs.set_montage(None).rename_channels(spell)
    assert np.array_equal(decoder.predict_proba(epochs), expected)
    figure = Decoder().fit(epochs).plot_patterns(show=False)
    assert any(axes.images for axes in figure.axes)
    plt.close(figure)


def test_unknown_names_decode_and_plotting_asks_for_a_montage(epochs, held_out, clean):
    epochs.set_montage(None).rename_channels("lead {}x".format)
    np.testing.assert_allclose(held_out(epochs), clean)
    with pytest.raises(ValueError, match="set_montage"):
        Decoder().fit(epochs).plot_patterns(show=False)


def test_reordered_and_extra_channels_at_predict_time(
    epochs, decoder, add_channel, giveaway
):
    expected = decoder.predict_proba(epochs)
    add_channel(epochs, "Oz", "eeg", giveaway).reorder_channels(epochs.ch_names[::-1])
    assert np.array_equal(decoder.predict_proba(epochs), expected)


def test_a_channel_lost_at_predict_time_is_named(epochs, decoder):
    with pytest.raises(ValueError, match="7 channels, but training used 8"):
        decoder.predict(epochs.get_data()[:, 1:])
    epochs.info["bads"] = ["C4"]
    with pytest.warns(UserWarning, match=r"C4 \(every trial\)"):
        marked = decoder.predict_proba(epochs)
    with pytest.warns(UserWarning, match=r"C4 \(every trial\)"):
        assert np.array_equal(decoder.predict_proba(epochs.drop_channels("C4")), marked)
    with pytest.raises(ValueError, match="used in training: C3, Cz, C4"):
        decoder.predict(epochs.drop_channels(["C3", "Cz"]))


@pytest.mark.parametrize("picks", [["C4"], ["C3", "C4"]])
def test_one_or_two_channels(epochs, held_out, labels, picks):
    assert np.mean(1 + (held_out(epochs, picks=picks) > 0.5) == labels[24:]) > 0.7


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize(
    "names",
    [
        ["C3a", "C3p", "C4a", "C4p", "Fz", "Pz"],
        ["C3'", "C3''", "pC1", "pC2", "Fz", "Pz"],
        ["C3A2", "C4A1", "O1M2", "Fp1A2", "Fz", "Pz"],
        ["C3-Ref1", "C4-Ref1", "O1-Ref2", "O2-Ref2", "Fz", "Pz"],
        ["C3", "C4", "Fz", "D3", "D4", "Ez"],
    ],
)
def test_names_of_built_in_montages_are_eeg(names):
    info = mne.create_info([*names, "EOG", "Temp"], 100, "eeg")
    data = np.random.default_rng(0).normal(size=(4, 8, 300))
    window = BandpassWindow().fit(mne.EpochsArray(data, info, verbose=False))
    assert window.picks_.tolist() == list(range(6))


def test_midline_channels_that_mne_types_as_misc_are_eeg():
    names = ["C3", "C4", "FZ", "CZ", "PZ", "Fp1", "XYZ"]
    info = mne.create_info(names, 100, ["eeg"] * 2 + ["misc"] * 5)
    data = np.random.default_rng(0).normal(size=(4, 7, 300))
    window = BandpassWindow().fit(mne.EpochsArray(data, info, verbose=False))
    assert window.ch_names_ == ["C3", "C4", "Fz", "Cz", "Pz"]


@pytest.mark.parametrize("name", ["both_hand", "Both Fists", "both-fist"])
def test_spellings_of_both_hands_match_the_motor_prior(epochs, name):
    def decode(class_name):
        labels = np.where(epochs.events[:, 2] == 1, class_name, "feet")
        return Decoder(prior="motor").fit(epochs, labels).predict_proba(epochs)

    with warnings.catch_warnings(action="ignore"):
        np.testing.assert_allclose(decode(name), decode("both_hands"))
