"""Names, patterns and marks as people type them and as makers write them."""

import mne
import numpy as np
import pytest

from bci2dml._cli import main
from bci2dml._reading.formats import open_recording
from bci2dml._reading.marks import is_cue
from bci2dml._reading.typed import read_event_classes
from bci2dml._signal.description import stated_type
from bci2dml._signal.limits import require_memory


@pytest.fixture
def inspect(raw, tmp_path, capsys):
    raw.rename_channels({"C3": "Ch1", "Cz": "Ch2", "C4": "Ch3"})
    raw.save(tmp_path / "a_raw.fif", verbose=False)

    def run(*words, name="a_raw.fif"):
        assert main(["inspect", str(tmp_path / name), *map(str, words)]) == 0
        lines = capsys.readouterr().out.splitlines()
        return [line.split()[0] for line in lines if line.endswith("decoded")]

    return run


def test_channels_with_spaces_in_a_file_or_after_a_skip(inspect, tmp_path):
    (tmp_path / "names.txt").write_text("C3\r\nCz\r\nC4\r\n", "utf-16")
    for typed in ("C3 Cz C4", "C3;Cz; C4", tmp_path / "names.txt"):
        assert inspect("--channels", typed) == ["C3", "Cz", "C4"]
    assert inspect("--channels", "-,Cz,C4") == ["Cz", "C4"]


def test_a_wildcard_that_no_shell_expanded(inspect, tmp_path, refusal):
    assert len(inspect(name="*_raw.fif")) == 3
    assert "a_raw.fif: There is no event" in refusal(
        tmp_path / "?_raw.fif", "--events", "x,y"
    )


def test_a_montage_file(inspect, tmp_path):
    (path := tmp_path / "cap.sfp").write_text("Ch1 -5 0 7\nCh2 0 0 9\nCh3 5 0 7\n")
    raw = open_recording(tmp_path / "a_raw.fif", {"montage": str(path)})
    assert [np.sign(channel["loc"][0]) for channel in raw.info["chs"]] == [-1, 0, 1]


@pytest.mark.parametrize(
    ("typed", "known", "expected"),
    [
        (
            "side=l,side=r",
            ["side=l", "side=r"],
            {"side=l": "side=l", "side=r": "side=r"},
        ),
        ("cue,1=a, cue,2=b", ["cue,1", "cue,2", "cue"], {"cue,1": "a", "cue,2": "b"}),
        ("a=b=c,T2=d", ["a=b", "T2"], {"a=b": "c", "T2": "d"}),
        ("T1=left", ["T1", "T1=leftward"], {"T1": "left"}),
    ],
)
def test_a_whole_name_is_matched_first(typed, known, expected):
    assert read_event_classes(typed, known) == expected


@pytest.mark.filterwarnings("ignore")
def test_markers_with_commas_reach_decode(raw, tmp_path, capsys, unrendered):
    raw.annotations.rename({"1": "cue, side=left", "2": "cue, side=right"})
    raw.save(path := tmp_path / "a_raw.fif", verbose=False)
    words = ["--events", "cue, side=left=a,cue, side=right=b", "--methods=Decoder"]
    assert main(["decode", str(path), *words, "--out", str(tmp_path)]) == 0
    assert "8 trials (4 a, 4 b)" in capsys.readouterr().out


@pytest.mark.parametrize(
    "mark",
    [
        "Recording starts",
        "REC START",
        "Comment/recording paused",
        "Amplifier disconnected",
        "Start Recording",
        "acq_resumed",
        "Discontinuity",
    ],
)
def test_any_makers_mark_of_a_joint_costs_its_trial(raw, cut, mark):
    raw.annotations.append(9, 0, mark)
    with pytest.warns(UserWarning, match="1 of 8 trials"):
        assert cut(raw) == [0, *range(2, 8)]


def test_cues_that_only_sound_like_joints():
    assert all(map(is_cue, ["start", "trial_end", "rest", "correct stop", "rectangle"]))


def test_a_type_that_says_nothing_leaves_it_to_the_name():
    assert {*map(stated_type, ["signal", "ExG", "", "raw EEG"])} == {"eeg"}
    assert {*map(stated_type, ["AUX", "accelerometer"])} == {"misc"}


def test_upper_case_needs_no_links(raw, tmp_path, cut, monkeypatch):
    raw.export(tmp_path / "run.vhdr", verbose="error")
    monkeypatch.delattr("os.symlink")
    assert len(cut((tmp_path / "run.vhdr").rename(tmp_path / "RUN.VHDR"))) == 8


def test_inspect_takes_a_raw_that_has_an_event_id(inspect, raw, monkeypatch):
    monkeypatch.setattr(mne.io.BaseRaw, "event_id", {"1": 1}, raising=False)  # as EGI's
    assert len(inspect()) == 3


def test_neuroscans_cnt_never_reaches_ants_reader(tmp_path, refusal, monkeypatch):
    monkeypatch.setattr(mne.io, "read_raw_ant", pytest.fail)
    (tmp_path / "run.cnt").write_bytes(b"Version 3.0".ljust(2000, b"\0"))
    assert "--reader" in refusal(tmp_path / "run.cnt")


def test_a_limit_on_the_address_space_is_seen():
    resource, psutil = pytest.importorskip("resource"), pytest.importorskip("psutil")
    before = resource.getrlimit(resource.RLIMIT_AS)
    limit = psutil.Process().memory_info().vms + 2**29
    resource.setrlimit(resource.RLIMIT_AS, (limit, before[1]))
    try:
        with pytest.raises(MemoryError, match=r"0\.5 GiB is free"):
            require_memory(2**30, task="It", reduce="it")
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)
