"""Trigger channels give every cue once, and none that was not sent."""

import edfio
import mne
import numpy as np
import pytest

from bci2dml._reading.events import list_events
from bci2dml._reading.formats import open_recording
from bci2dml._reading.triggers import find_cues

ALL = list(range(8))


def pulses(cues, width=10, idle=0):
    trigger = np.full(5000, idle)
    for sample, code in zip(*cues, strict=True):
        trigger[sample : sample + width] = code
    return trigger


def with_channels(raw, kind="stim", **channels):
    info = mne.create_info(list(channels), 100, kind)
    extra = mne.io.RawArray(np.array([*channels.values()], float), info, verbose=False)
    return raw.set_annotations(None).add_channels([extra])


def counts(recording):
    return {name: len(samples) for name, samples in list_events(recording).items()}


@pytest.mark.parametrize(
    ("levels", "lengths", "expected"),
    [
        ([0, 9, 1, 9, 2, 0], 5, {5: 9, 10: 1, 15: 9, 20: 2}),
        ([3, 1, 3, 2, 3], 5, {5: 1, 10: 3, 15: 2, 20: 3}),
        ([255, 1, 255, 2, 255], 5, {5: 1, 15: 2}),
        ([255, 254, 255, 253, 255], [5, 1, 5, 1, 5], {5: 254, 11: 253}),
        ([128, 129, 128], [50, 2, 50], {50: 129}),
        ([0xFF00, 0xFF01, 0xFF00, 0xFF02], 5, {5: 1, 15: 2}),
        ([0xFFFF, 0xFF01, 0xFFFF], 5, {5: 1}),
        ([2, 0, 1, 0], 5, {0: 2, 10: 1}),
        ([0, 1], 5, {5: 1}),
        ([0, 1, 0, 1, 0], [5, 5, 1, 5, 5], {5: 1, 11: 1}),
        ([0, 1, 0, 1, 0], 1, {1: 1, 3: 1}),
        ([0, 1, 2, 0], [5, 1, 1, 5], {5: 1, 6: 2}),
        ([0, 1, 3, 2, 0], [5, 1, 5, 1, 5], {6: 3}),
        ([0, 1, 3, 7, 0], [5, 1, 1, 5, 5], {7: 7}),
        ([0, 1, 3, 2, 0], [5, 5, 1, 5, 5], {5: 1, 11: 2}),
        ([255, 3, 2, 6, 255], [5, 1, 5, 1, 5], {6: 2}),
        ([0, 1, 257, 1, 0], 5, {5: 1, 10: 257}),
        ([0, 769, 768, 0], 5, {5: 769, 10: 768}),
        ([0, -1, 0, 1, 0], 5, {5: -1, 15: 1}),
        ([7], 5, {}),
    ],
    ids=str,
)
def test_cues_in_a_sequence_of_levels(levels, lengths, expected):
    samples, _, codes = find_cues(np.repeat(levels, lengths), 250).T
    assert dict(zip(samples, codes, strict=True)) == expected


def test_a_port_may_take_several_samples_to_settle_at_a_high_rate():
    events = find_cues(np.repeat([0, 1, 3, 0], [50, 3, 50, 50]), 5000)
    assert events[:, 2].tolist() == [3]


@pytest.mark.parametrize(("width", "idle"), [(1, 0), (10, 255), (300, 255), (300, 3)])
def test_trials_are_cut_at_the_triggers(raw, cues, cut, width, idle):
    with_channels(raw, STI=pulses(cues, width, idle)).crop(tmin=0.5)
    assert cut(raw) == ALL
    assert "255" not in counts(raw)


def test_a_code_may_be_given_with_the_bits_of_unwired_inputs(raw, cues, cut):
    with_channels(raw, Trigger=0xFF00 + pulses(cues))
    assert cut(raw) == cut(raw, ("65281", "65282")) == ALL


def test_cues_held_until_the_next_may_hide_repeats(raw, cues, cut):
    with pytest.raises(ValueError, match=r"repeats the one before .* 6 trials"):
        cut(with_channels(raw, STI=pulses(cues, 600)))


def test_a_cue_during_a_button_press_is_reported(raw, cues, cut):
    trigger = pulses(cues)
    trigger[190:220] += 256
    with pytest.warns(UserWarning, match=r"resemble '1': '257' \(1\)"):
        assert cut(with_channels(raw, Status=trigger)) == ALL[1:]


def test_biosemi_status_bits_are_no_cues_but_mark_a_pause(raw, cues, cut):
    status = pulses(cues, 300)
    status[:100] += 1 << 16
    status[850:900] += 1 << 20
    status[1500:1600] += 1 << 16
    assert counts(with_channels(raw, Status=status)) == {"1": 4, "2": 4}
    with pytest.warns(UserWarning, match="1 BAD_boundary"):
        assert cut(raw) == [0, 1, 3, 4, 5, 6, 7]


def test_a_real_biosemi_file(shared_data):
    with pytest.warns(UserWarning, match="Number of records"):
        raw = open_recording(shared_data / "files" / "biosemi_stepping_triggers.bdf")
    samples = list_events(raw)["254"]
    assert (len(samples), samples[0], samples[-1]) == (40, 212, 15025)


def test_several_trigger_channels_stay_apart(raw, cues, cut):
    samples, codes = cues
    lines = {f"DIN{n}": pulses((samples[codes == n], [1] * 4)) for n in (1, 2)}
    assert counts(with_channels(raw, **lines)) == {"DIN1/1": 4, "DIN2/1": 4}
    assert cut(raw, ("DIN1", "DIN2")) == ALL
    assert counts(with_channels(raw, STI101=pulses(cues))) == {"1": 4, "2": 4}


def test_a_note_does_not_hide_a_trigger_of_its_name(raw, cues, cut):
    with_channels(raw, STI=pulses(cues)).annotations.append(2, 0, "1")
    with pytest.warns(UserWarning, match=r"resemble '1': 'STI/1' \(4\)"):
        assert cut(raw) == [0, 1, 2, 5, 7]


def test_a_signal_named_like_a_trigger_gives_no_events(raw):
    assert counts(raw.rename_channels({"Cz": "Event lead"})) == {"1": 4, "2": 4}


@pytest.mark.parametrize("step", [1, 5])
@pytest.mark.parametrize("unit", ["", "uV"])
@pytest.mark.parametrize("name", ["MARKER", "Trigger", "TRG", "Ch4"])
def test_cues_in_a_channel_of_an_edf(raw, cues, cut, tmp_path, name, unit, step):
    eeg = edfio.EdfSignal(1e6 * raw[0][0][0], 100, label="C3", physical_dimension="uV")
    # In this range a 1 is stored as a little less than 1.
    marker = edfio.EdfSignal(
        pulses(cues)[::step].astype(float),
        100 / step,
        label=name,
        physical_dimension=unit,
        physical_range=(-3200, 3200),
    )
    edfio.Edf([eeg, marker]).write(tmp_path / "run.edf")
    options = {"stim_channel": name} if name == "Ch4" else {}
    assert cut(tmp_path / "run.edf", **options) == ALL


def test_a_trigger_channel_is_named_in_any_format(raw, cues, cut, refusal, tmp_path):
    path = tmp_path / "run.fif"
    with_channels(raw, STI=pulses(cues)[::-1])
    with_channels(raw, "misc", D11=pulses(cues)).save(path, verbose="error")
    assert cut(path, stim_channel="D11") == ALL
    assert "no channel D1 " in refusal(path, "--reader", "stim_channel=D1")
