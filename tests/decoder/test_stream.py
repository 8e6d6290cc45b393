import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bci2dml import Decoder


@pytest.fixture(scope="module")
def causal(epochs):
    return Decoder(causal=True).fit(epochs[:80])


@pytest.fixture(scope="module")
def trials(epochs):
    """The later trials, each up to the end of the window."""
    return epochs[80:].get_data(tmax=4)


def decode(stream, trials):
    probabilities = []
    for trial in trials:
        stream.push(trial)
        probabilities.append(stream.predict_proba())
    return np.array(probabilities)


@pytest.mark.parametrize("n_chunks", [1, 7, 500])
def test_any_chunking_gives_the_offline_result(causal, epochs, trials, n_chunks):
    stream = causal.stream()
    for chunk in np.array_split(trials[0], n_chunks, axis=1):
        stream.push(chunk)
    assert_allclose(
        stream.predict_proba(), causal.predict_proba(epochs[80])[0], atol=1e-3
    )


def test_recentring_follows_drift_and_leaves_the_decoder_alone(causal, epochs, trials):
    drifted, y = trials.copy(), epochs.events[80:, 2]
    # One hemisphere's rhythm grows. A single louder channel would count as a fault.
    source = np.argmax(abs(causal.patterns_[:2, epochs.ch_names.index("C3")]))
    pattern, spatial = causal.patterns_[source], causal.filters_[source]
    drifted += 0.5 * np.outer(pattern, spatial) @ drifted / (pattern @ spatial)
    before = causal.predict_proba(epochs[:4])
    fixed, adaptive = (
        np.mean(decode(causal.stream(recenter=r), drifted).argmax(axis=1) + 1 == y)
        for r in (False, True)
    )
    assert adaptive > fixed + 0.05
    assert_array_equal(causal.predict_proba(epochs[:4]), before)


def test_asking_twice_changes_nothing_and_reset_forgets(causal, trials):
    stream = causal.stream(recenter=True)
    first = decode(stream, trials[:5])
    assert_array_equal(stream.predict_proba(), first[-1])
    stream.reset()
    with pytest.raises(ValueError, match="only 0 have been pushed"):
        stream.predict_proba()
    assert_array_equal(decode(stream, trials[:5]), first)


def test_a_refused_chunk_leaves_no_trace(causal, trials):
    stream, broken = causal.stream(), trials[1].copy()
    broken[12, 5] = np.nan
    stream.push(trials[0])
    with pytest.raises(ValueError, match="channel C3"):
        stream.push(broken)
    with pytest.raises(ValueError, match="32 channels"):
        stream.push(trials[1].T)
    assert_array_equal(
        decode(stream, trials[1:2])[0], decode(causal.stream(), trials[:2])[1]
    )


def test_picked_channels_are_found_in_arrays_and_in_raw(epochs, trials):
    decoder = Decoder(causal=True, picks=["C4", "Cz", "C3"]).fit(epochs[:40])
    raw = mne.io.RawArray(trials[0], epochs.info)
    raw.reorder_channels(epochs.ch_names[::-1])
    whole, *rest = (
        decode(decoder.stream(), [chunk])
        for chunk in (trials[0], trials[0][[16, 14, 12]], raw)
    )
    assert_allclose(rest, [whole, whole])


def test_a_zero_phase_decoder_cannot_stream(decoder):
    with pytest.raises(ValueError, match="causal=True"):
        decoder.stream()
