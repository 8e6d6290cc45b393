"""XDF files, whose streams each keep their own time stamps."""

import struct

import numpy as np
import pytest
import pyxdf

from bci2dml._reading.events import list_events
from bci2dml._reading.formats import open_recording

ALL = list(range(8))


def chunk(tag, contents):
    return struct.pack("<BIH", 4, len(contents) + 2, tag) + contents


def write_xdf(path, *streams):
    parts = [b"XDF:", chunk(1, b"<info><version>1.0</version></info>")]
    for number, stream in enumerate(streams, start=1):
        rows, key = stream["rows"], struct.pack("<I", number)
        text = isinstance(rows, list)
        header = (
            f"<info><name>{stream['name']}</name><type>{stream['type']}</type>"
            f"<channel_count>{1 if text else rows.shape[1]}</channel_count>"
            f"<nominal_srate>{stream['rate']}</nominal_srate>"
            f"<channel_format>{'string' if text else 'double64'}</channel_format>"
            f"<desc>{stream.get('desc', '')}</desc></info>"
        )
        samples = (
            struct.pack("<Bd", 8, time)
            + (bytes([1, len(row)]) + row.encode() if text else row.tobytes())
            for time, row in zip(stream["times"], rows, strict=True)
        )
        parts += [
            chunk(2, key + header.encode()),
            chunk(3, key + struct.pack("<BI", 4, len(rows)) + b"".join(samples)),
            chunk(4, key + struct.pack("<dd", 0, stream.get("offset", 0))),
            chunk(6, key + b"<info><first_timestamp>0</first_timestamp></info>"),
        ]
    path.write_bytes(b"".join(parts))
    return path


def describe(unit, types=("EEG", "EEG", "EEG")):
    channels = (
        f"<channel><label>{name}</label><type>{kind}</type><unit>{unit}</unit></channel>"
        for name, kind in zip(("C3", "Cz", "C4"), types, strict=True)
    )
    return f"<channels>{''.join(channels)}</channels>"


@pytest.fixture
def streams(raw, cues):
    """Return the EEG and the markers, on a clock that gives each sample's time."""

    def make(clock):
        jitter = np.random.default_rng(0).uniform(-0.02, 0.02, len(clock))
        eeg = {"name": "Amp", "type": "EEG", "rate": 100, "times": clock + jitter}
        eeg |= {"rows": 1e6 * raw.get_data().T, "desc": describe("microvolts")}
        # The markers come from another computer, whose clock is 70 s behind.
        markers = {"name": "Task", "type": "Markers", "rate": 0, "offset": 70}
        markers |= {"times": clock[cues[0]] - 70, "rows": list(map(str, cues[1]))}
        return eeg, markers

    return make


@pytest.fixture
def clock():
    return 5000 + np.arange(5000) / 100.3  # a little faster than it says


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.xdf"


@pytest.mark.parametrize(
    ("unit", "scale"), [("microvolts", 1), ("", 1), ("mV", 1e-3), ("volts", 1e-6)]
)
def test_cues_fall_on_their_samples_in_any_unit(streams, clock, path, cut, unit, scale):
    eeg, markers = streams(clock)
    eeg |= {"rows": scale * eeg["rows"], "desc": describe(unit, ("EEG", "EOG", "AUX"))}
    assert cut(write_xdf(path, markers, eeg)) == ALL
    raw = open_recording(path)
    assert (raw.info["sfreq"], raw.get_channel_types()) == (100, ["eeg", "eog", "misc"])


def test_markers_as_numbers_or_as_a_sampled_line(streams, clock, cues, path, cut):
    eeg, markers = streams(clock)
    numbers = markers | {"rows": cues[1][:, None].astype(float), "rate": 100}
    assert cut(write_xdf(path, eeg, numbers)) == ALL
    line = np.zeros((5000, 1))
    for offset in range(5):
        line[cues[0] + offset, 0] = cues[1]
    sampled = numbers | {"rows": line, "times": clock - 70}
    assert cut(write_xdf(path, eeg, sampled)) == ALL


@pytest.mark.parametrize("gap", [0.5, 3, 60])
def test_a_dropout_moves_no_cue(streams, clock, path, cut, gap):
    clock[1500:] += gap
    with pytest.warns(UserWarning, match="1 BAD_pause"):
        assert cut(write_xdf(path, *streams(clock))) == [0, 1, 3, 4, 5, 6, 7]


def test_several_streams(streams, clock, path, cut, refusal):
    eeg, markers = streams(clock)
    keys = markers | {"name": "Keys", "times": markers["times"] + 1}
    other = eeg | {"name": "Other", "rows": -eeg["rows"]}
    write_xdf(path, other | {"type": "Gaze"}, eeg, markers, keys)
    assert cut(path, ("Task/1", "Task/2")) == ALL
    write_xdf(path, other, eeg, markers)
    assert "Other (1), Amp (2). Choose" in refusal(path)
    assert cut(path, stream="Amp") == cut(path, stream=2) == ALL
    assert "No stream in the file holds a signal" in refusal(write_xdf(path, markers))


def test_a_truncated_file_may_be_salvaged(streams, clock, path, cut, refusal):
    eeg, markers = streams(clock)
    write_xdf(path, eeg, markers, eeg | {"type": "Gaze"})
    path.write_bytes(path.read_bytes()[:-5000])
    assert "truncated" in refusal(path)
    assert cut(path, salvage=True) == ALL


def test_a_real_file_with_a_clock_reset(shared_data):
    path = shared_data / "files" / "clock_resets.xdf"
    with pytest.warns(UserWarning) as caught:
        raw = open_recording(path)
    assert "states 100 Hz, but its samples came at 93." in str(caught[0].message)
    pauses = raw.annotations.onset[raw.annotations.description == "BAD_pause"]
    assert 12876 in raw.time_as_index(pauses, use_rounding=True)
    (markers, eeg), _ = pyxdf.load_xdf(path)
    samples = np.sort(np.concatenate(list(list_events(raw).values())))
    assert len(samples) == 175
    np.testing.assert_allclose(
        eeg["time_stamps"][samples], markers["time_stamps"], rtol=0, atol=0.25
    )


def test_cues_stay_on_their_samples_when_stretches_are_lost(streams, clock, cues, path):
    eeg, markers = streams(clock)
    kept = np.ones(5000, bool)
    for start in range(100, 4900, 300):
        kept[start : start + 20] = False
    eeg |= {"rows": eeg["rows"][kept], "times": eeg["times"][kept]}
    events = list_events(open_recording(write_xdf(path, eeg, markers)))
    found = np.flatnonzero(kept)[np.sort(np.r_[events["1"], events["2"]])]
    assert abs(found - cues[0]).max() <= 1


def test_counts_with_a_scaling_factor(streams, clock, path, cut):
    eeg, markers = streams(clock)
    desc = eeg["desc"].replace(
        "</unit>", "</unit><scaling_factor>0.02</scaling_factor>"
    )
    eeg |= {"rows": 50 * eeg["rows"], "desc": desc}
    assert cut(write_xdf(path, eeg, markers)) == ALL


def test_channels_without_a_description(streams, clock, path, cut):
    eeg, markers = streams(clock)
    write_xdf(path, eeg | {"desc": ""}, markers)
    assert open_recording(path).ch_names == ["Ch1", "Ch2", "Ch3"]
    assert cut(path, channels=["C3", "Cz", "C4"]) == ALL
