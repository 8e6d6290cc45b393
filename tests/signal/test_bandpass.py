import tracemalloc

import mne
import numpy as np
import pytest
from scipy.signal import butter, sosfilt, sosfilt_zi, sosfiltfilt
from sklearn.exceptions import NotFittedError

from bci2dml import BandpassWindow, simulate_motor_imagery

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
UNTOUCHED = {"l_freq": None, "h_freq": None, "tmin": None, "tmax": None}


@pytest.fixture
def epochs():
    return simulate_motor_imagery(n_trials=12, sfreq=100)


@pytest.mark.parametrize("window", [(1, 2), (0.5, 3.5), (-0.5, 0)])
@pytest.mark.parametrize(
    ("band", "edges", "kind"),
    [((8, 30), (8, 30), "band"), ((None, 30), 30, "low"), ((8, None), 8, "high")],
)
def test_equals_filtering_whole_trials_then_cropping(epochs, window, band, edges, kind):
    data = epochs.get_data() + 0.03  # as a DC-coupled amplifier records
    whole = sosfiltfilt(butter(5, edges, kind, fs=100, output="sos"), data)
    expected = whole[..., round(100 * window[0]) + 100 : round(100 * window[1]) + 100]
    found = BandpassWindow(
        l_freq=band[0], h_freq=band[1], tmin=window[0], tmax=window[1], cue=1, sfreq=100
    ).fit_transform(data)
    np.testing.assert_allclose(found, expected, rtol=0, atol=2e-3 * expected.std())


def test_causal_is_forward_only_and_ignores_the_future(epochs):
    window = BandpassWindow(causal=True).fit(epochs)
    data = epochs.get_data()
    state = sosfilt_zi(window.sos_)[:, None, None] * data[..., :1]
    expected = sosfilt(window.sos_, data, zi=state)[0][..., 200:300]
    found = window.transform(epochs)
    np.testing.assert_allclose(found, expected, atol=2e-3 * expected.std())
    assert np.array_equal(found, window.transform(epochs.copy().crop(tmax=1.99)))


@pytest.mark.parametrize(
    ("tmin", "tmax", "samples"),
    [(1, 2, (200, 300)), (0.29, 0.57, (129, 157)), (0.013, None, (102, 501))],
)
def test_the_window_is_half_open(epochs, tmin, tmax, samples):
    window = BandpassWindow(l_freq=None, h_freq=None, tmin=tmin, tmax=tmax)
    found = window.fit_transform(epochs)
    assert np.array_equal(found, epochs.get_data()[..., slice(*samples)])
    np.testing.assert_allclose(window.times_, epochs.times[slice(*samples)])


def test_the_cue_places_the_window(epochs):
    expected = BandpassWindow().fit_transform(epochs)
    late = epochs.copy().shift_time(3)
    assert np.array_equal(BandpassWindow(cue=3).fit_transform(late), expected)
    on_array = BandpassWindow(cue=1, sfreq=100).fit_transform(epochs.get_data())
    assert np.array_equal(on_array, expected)
    with pytest.raises(ValueError, match=r"no time axis.*Pass cue"):
        BandpassWindow(sfreq=100).fit(epochs.get_data())


def test_arrays_and_epochs_swap_without_shifting_the_window(epochs):
    expected, data = BandpassWindow().fit_transform(epochs), epochs.get_data()
    assert np.array_equal(BandpassWindow().fit(epochs).transform(data), expected)
    on_array = BandpassWindow(cue=1, sfreq=100).fit(data)
    assert np.array_equal(on_array.transform(epochs), expected)
    with pytest.raises(ValueError, match=r"401 samples.*501"):
        BandpassWindow().fit(epochs).transform(data[..., 100:])


def test_new_epochs_may_be_cut_differently(epochs):
    window = BandpassWindow().fit(epochs)
    expected = window.transform(epochs)
    found = window.transform(epochs.copy().crop(0, 3))
    np.testing.assert_allclose(found, expected, atol=2e-3 * expected.std())
    with pytest.raises(ValueError, match=r"cover only -1 to 1\.5 s"):
        window.transform(epochs.copy().crop(tmax=1.5))
    with pytest.warns(UserWarning, match="ringing"):
        window.transform(epochs.copy().crop(tmax=2))


def test_a_cue_that_was_given_for_another_axis_is_refused(epochs):
    window = BandpassWindow(cue=1).fit(epochs.copy().shift_time(1))
    with pytest.raises(ValueError, match="cue=1"):
        window.transform(epochs)


def test_no_rate_is_needed_for_no_band_and_no_window(epochs):
    data = epochs.get_data()
    window = BandpassWindow(**UNTOUCHED)
    found = window.fit_transform(data)
    assert np.array_equal(found, data)
    assert not np.shares_memory(found, data)
    assert window.sfreq_ is window.sos_ is window.ch_names_ is window.info_ is None
    assert list(window.times_) == list(range(501))


def test_a_wide_earlier_filter_is_no_second_filter(epochs):
    wide = epochs.filter(1, 40, method="iir", verbose=False)
    assert BandpassWindow().fit_transform(wide).shape == (12, 32, 100)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"l_freq": 30, "h_freq": 8}, "below h_freq"),
        ({"l_freq": 0}, "None"),
        ({"h_freq": "30"}, "h_freq must be a number"),
        ({"tmin": np.nan}, "tmin must be a number"),
        ({"order": 0}, "order"),
        ({"tmin": 2, "tmax": 1}, "later than tmin"),
        ({"tmin": 1000, "tmax": 2000}, "1000 to 2000 s"),
        ({"sfreq": 250}, "250 Hz.*100 Hz"),
    ],
)
def test_bad_settings_are_named_and_leave_it_unfitted(epochs, bad, message):
    window = BandpassWindow().fit(epochs).set_params(**bad)
    with pytest.raises(ValueError, match=message):
        window.fit(epochs)
    with pytest.raises(NotFittedError):
        window.transform(epochs)


def test_filtering_needs_little_memory_beyond_its_result():
    data = np.random.default_rng(0).standard_normal((200, 32, 500))
    epochs = mne.EpochsArray(data, mne.create_info(32, 100, "eeg"), tmin=-1, verbose=0)
    window = BandpassWindow().fit(epochs)
    tracemalloc.start()
    result = window.transform(epochs)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < result.nbytes + data.nbytes / 4
