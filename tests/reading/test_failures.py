"""A file that cannot be read gets its real cause, and a whole one is not blamed."""

import sys
import tracemalloc

import mne
import pytest

from bci2dml._reading.formats import open_recording


def test_a_latin_1_note_is_read_beside_one_in_utf_8(raw, tmp_path, refusal):
    path = tmp_path / "run.edf"
    raw.annotations.append([1, 3], 0, ["d_but", "été"])
    raw.export(path, verbose="error")
    path.write_bytes(path.read_bytes().replace(b"d_but", "début".encode("latin1")))
    assert "'début' (1), 'été' (1)" in refusal(path)
    error = refusal(path, "--reader", "encodin=latin1")
    assert "'encodin'" in error
    assert "truncated" not in error


@pytest.mark.parametrize(
    ("name", "causes"),
    [
        ("OpenBCI-RAW.txt", ["sampling rate", "--sfreq"]),
        ("muse.csv", ["sampling rate", "--sfreq"]),
        ("session.xlsx", ["CSV"]),
        ("session.npy", ["numpy.savez"]),
        ("run.poly5", ["Unsupported", "convert"]),
        ("run.cnt", ["--reader"]),
        ("run.mff", ["MFF", "pip install "]),
        ("run.data", ["ch_type", "--reader"]),
    ],
)
def test_other_formats(tmp_path, refusal, monkeypatch, name, causes):
    for package in ("antio", "mffpy"):
        monkeypatch.setitem(sys.modules, package, None)
    path = tmp_path / name
    if path.suffix == ".mff":
        path.mkdir()
    else:
        path.write_text("%OpenBCI Raw EEG Data\n0, 1.5, 2.5\n" * 50)
    error = refusal(path).replace(str(tmp_path), "")
    assert all(cause in error for cause in causes)
    assert "truncated" not in error
    assert "damaged" not in error


def test_whole_files_of_another_kind(raw, tmp_path, refusal):
    raw.export(tmp_path / "run.bdf", verbose="error")
    misnamed = (tmp_path / "run.bdf").rename(tmp_path / "run.edf")
    assert "Rename it to .bdf" in refusal(misnamed)
    mne.EvokedArray(raw.get_data(), raw.info).save(tmp_path / "run-ave.fif")
    assert "No raw data" in refusal(tmp_path / "run-ave.fif")


def test_a_marker_just_past_the_end_is_no_damage(raw, tmp_path, cut):
    raw.export(tmp_path / "run.vhdr", verbose="error")
    with (tmp_path / "run.vmrk").open("a") as file:
        file.write("Mk99=Comment,stop,5010,1,0\n")
    with pytest.warns(UserWarning, match="Omitted 1"):
        assert len(cut(tmp_path / "run.vhdr")) == 8


def test_a_later_part_of_a_split_file_is_checked(tmp_path):
    info = mne.create_info(30, 100, "eeg")
    raw = mne.io.RawArray([[0.0] * 10_000] * 30, info, verbose=False)
    first, *_, last = raw.save(tmp_path / "raw.fif", split_size="2MB", verbose=False)
    assert open_recording(first).n_times == 10_000
    last.write_bytes(last.read_bytes()[:-20_000])
    with pytest.raises(ValueError, match="truncated"):
        open_recording(first)


@pytest.mark.parametrize("words", ["--window 0 1e6", "--window 0 1e308", "--cue 1e30"])
def test_an_absurd_window_is_refused_without_memory(raw, tmp_path, refusal, words):
    raw.save(tmp_path / "raw.fif", verbose=False)
    refusal(tmp_path / "raw.fif")  # so that imports are not counted
    tracemalloc.start()
    error = refusal(tmp_path / "raw.fif", "--events", "1,2", *words.split())
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert "8 too near an end" in error
    assert peak < 2**24
