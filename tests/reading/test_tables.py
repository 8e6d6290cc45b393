"""Text tables, as amplifiers' programs and spreadsheets write them."""

import re

import numpy as np
import pandas as pd
import pytest

from bci2dml._reading.events import list_events
from bci2dml._reading.formats import open_recording

ALL = list(range(8))


@pytest.fixture
def table(raw, cues):
    table = pd.DataFrame(1e6 * raw.get_data().T, columns=raw.ch_names)
    table["cue"] = 0
    table.loc[cues[0], "cue"] = cues[1]
    return table


@pytest.mark.parametrize(
    "style",
    [
        {},
        {"sep": "\t"},
        {"sep": " "},
        {"sep": ";", "decimal": ","},
        {"encoding": "utf-8-sig", "lineterminator": "\r\n", "quoting": 1},
    ],
)
def test_a_table_in_any_style(table, tmp_path, cut, style):
    table.to_csv(tmp_path / "run.csv", index=False, **style)
    assert cut(tmp_path / "run.csv", sfreq=100, cue_column="Cue") == ALL


@pytest.mark.parametrize(("unit", "factor"), [(None, 1e-6), ("mV", 1e-3), (None, 1e3)])
def test_the_unit_is_given_or_shows_in_the_size(table, tmp_path, cut, unit, factor):
    table.iloc[:, :3] *= factor
    table.to_csv(tmp_path / "run.csv", index=False)
    assert cut(tmp_path / "run.csv", sfreq=100, cue_column="cue", unit=unit) == ALL


def test_cues_as_words_that_last_through_the_task(table, cues, tmp_path, cut):
    table["cue"] = ""
    for sample, code in zip(*cues, strict=True):
        table.loc[sample : sample + 400, "cue"] = ["left", "right"][code - 1]
    table.insert(0, "time", np.arange(5000) / 100)
    table.to_csv(path := tmp_path / "run.csv", index=False)
    options = {"sfreq": 100, "cue_column": "cue"}
    assert cut(path, ("left", "right"), **options) == ALL
    assert open_recording(path, options).get_channel_types()[0] == "misc"


def test_openvibe(table, cues, tmp_path, cut):
    table = table.drop(columns="cue")
    table.insert(0, "Epoch", np.arange(5000) // 32)
    table.insert(0, "Time:100Hz", np.arange(5000) / 100)
    table[["Event Id", "Event Date", "Event Duration"]] = ""
    for sample, code in zip(*cues, strict=True):  # listed in the block's first row
        date = sample / 100
        table.iloc[sample - sample % 32, -3:] = (
            f"33282:{768 + code}",
            f"{date}:{date}",
            "0:0",
        )
    table.to_csv(tmp_path / "run.csv", index=False)
    assert cut(tmp_path / "run.csv", ("769", "770")) == ALL


def test_the_openbci_gui(table, tmp_path, cut):
    table.columns = [*(f"EXG Channel {n}" for n in range(3)), "Marker Channel"]
    table.insert(0, "Sample Index", np.arange(5000) % 256)
    table["Accel Channel 0"] = table["Marker Channel"] / 7
    head = "%OpenBCI Raw EXG Data\n%Sample Rate = 100 Hz\n"
    path = tmp_path / "run.txt"
    path.write_text(head + table.to_csv(index=False).replace(",", ", "))
    assert cut(path, channels=["C3", "Cz", "C4"]) == ALL


def test_a_real_file_of_the_openbci_gui(shared_data):
    path = shared_data / "files" / "openbci_gui_v6.txt"
    raw, table = open_recording(path), pd.read_csv(path, comment="%")
    assert (raw.info["sfreq"], raw.get_channel_types().count("eeg")) == (250, 8)
    np.testing.assert_allclose(1e6 * raw.get_data("eeg").T, table.iloc[:, 1:9])


def test_what_a_table_lacks_is_asked_for(table, tmp_path):
    table.to_csv(path := tmp_path / "run.csv", index=False)
    with pytest.raises(ValueError, match=r"--sfreq.* C3, Cz, C4, cue"):
        open_recording(path)
    with pytest.raises(ValueError, match="no column 'label'"):
        open_recording(path, {"sfreq": 100, "cue_column": "label"})
    table.to_csv(path, index=False, header=False)
    with pytest.raises(ValueError, match="first row must name"):
        open_recording(path, {"sfreq": 100})
    table = table.astype(object)
    table.loc[7, "Cz"] = "error"
    table.to_csv(path, index=False)
    with pytest.raises(ValueError, match="Cz has 'error' in row 8"):
        open_recording(path, {"sfreq": 100})


def test_bci2000(shared_data, tmp_path):
    path = shared_data / "files" / "bci2000_imagery.dat"
    raw = open_recording(path)
    assert {name: len(at) for name, at in list_events(raw).items()} == {"1": 8, "2": 7}
    assert 5e-6 < np.median(raw.get_data("eeg").std(axis=1)) < 1e-4
    with pytest.raises(ValueError, match=r"no state Cue. Choose among .*StimulusCode"):
        open_recording(path, {"cue_column": "Cue"})

    other = tmp_path / "other.dat"
    other.write_bytes(path.read_bytes().replace(b"StimulusCode ", b"TargetCode   "))
    assert list_events(open_recording(other)).keys() == {"1", "2"}


def test_a_unit_in_the_names_is_believed(table, tmp_path):
    # Too small for millivolts, so that a guess would take them for volts.
    (table.add_suffix(" (mV)") / 1e6).to_csv(path := tmp_path / "run.csv", index=False)
    raw = open_recording(path, {"sfreq": 100})
    np.testing.assert_allclose(raw.get_data()[0], 1e-9 * table["C3"])


@pytest.mark.parametrize(("name", "scale"), [("time", 1), ("Timestamp (ms)", 1000)])
def test_a_column_of_times_shows_pauses_and_a_wrong_rate(
    table, tmp_path, cut, name, scale
):
    seconds = 1.7e9 + np.arange(5000) / 100
    seconds[300:450] = seconds[450]  # delivered late, with nothing lost
    seconds[1500:] += 5
    table[name] = scale * seconds
    table.to_csv(path := tmp_path / "run.csv", index=False)
    with pytest.warns(UserWarning, match="1 BAD_pause"):
        assert cut(path, sfreq=100, cue_column="cue") == [0, 1, 3, 4, 5, 6, 7]
    with pytest.raises(ValueError, match=r"shows 10\d\S* samples a second.* as 250"):
        open_recording(path, {"sfreq": 250})


def test_blank_cells_cost_only_their_trial(table, tmp_path, cut):
    table.loc[850:852, "Cz"] = np.nan
    table.to_csv(path := tmp_path / "run.csv", index=False)
    with pytest.warns(UserWarning, match="1 of 8 trials.* 1 with missing samples"):
        assert cut(path, sfreq=100, cue_column="cue") == [0, *range(2, 8)]
    table.loc[::50, "Cz"] = np.nan
    table.to_csv(path, index=False)
    with pytest.raises(ValueError, match=r"channel Cz.*picks"):
        cut(path, sfreq=100, cue_column="cue")


@pytest.mark.parametrize("name", ["run.csv", "run.csv.gz", "run.TXT.bz2"])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8"])
def test_any_encoding_and_compression(table, tmp_path, cut, encoding, name):
    table["cue"] = table["cue"].map({0: "", 1: "côté", 2: "Füße"})
    named = table.rename(columns=lambda n: n if n in ("C3", "cue") else f"{n} [µV]")
    named.to_csv(path := tmp_path / name, index=False, encoding=encoding)
    assert cut(path, ("côté", "Füße"), sfreq=100, cue_column="cue") == ALL
    assert open_recording(path, {"sfreq": 100}).ch_names[1] == "Cz [µV]"


def with_marker_rows(table):
    markers = table.loc[table["cue"] > 0, ["cue"]]
    return pd.concat([markers, table.assign(cue=np.nan)]).sort_index(kind="stable")


@pytest.mark.parametrize(
    ("change", "style"),
    [
        (lambda t: t, {"index": True}),
        (lambda t: t.rename(index="row{}".format), {"index": True}),
        (lambda t: t, {"index": True, "index_label": False, "sep": " "}),
        (lambda t: t, {"index": True, "index_label": "Nr"}),
        (lambda t: t, {"lineterminator": ",\n"}),
        (with_marker_rows, {}),
        (lambda t: t.assign(time=np.arange(5000) / 100)[::-1], {}),
        (lambda t: t[::-1], {"index": True, "index_label": "sample"}),
    ],
)
def test_rows_as_other_programs_write_them(table, tmp_path, cut, change, style):
    table = table.rename(columns={"C3": "left", "Cz": "mid", "C4": "right"})
    change(table).to_csv(path := tmp_path / "run.csv", **{"index": False} | style)
    assert cut(path, sfreq=100, cue_column="cue", channels=["C3", "Cz", "C4"]) == ALL


@pytest.mark.parametrize("hum", [0, 1e3, 3e4])
def test_hum_and_offsets_do_not_change_the_unit(table, tmp_path, hum):
    wave = hum * (1 + np.sin(2 * np.pi * 50 / 250 * np.arange(5000)))
    table.iloc[:, :3] += wave[:, None]
    table.to_csv(path := tmp_path / "run.csv", index=False)
    found = open_recording(path, {"sfreq": 250}).get_data("C3")[0]
    np.testing.assert_allclose(found, 1e-6 * table["C3"])


@pytest.mark.parametrize("names", [[1, 2], ["left", "right"]])
def test_a_label_that_is_held_until_the_next_cue(table, tmp_path, names):
    held = table["cue"].replace(0, np.nan).ffill().bfill()
    table["cue"] = np.array(names)[held.astype(int) - 1]
    table.to_csv(path := tmp_path / "run.csv", index=False)
    with pytest.raises(ValueError, match="holds each cue until the next"):
        open_recording(path, {"sfreq": 100, "cue_column": "cue"})


def test_bci2000_with_fewer_names_than_channels(shared_data, tmp_path):
    data = (shared_data / "files" / "bci2000_imagery.dat").read_bytes()
    line = re.search(rb"\n(Storage[^\r\n]{50,})", data)[1]
    names = b"Source list ChannelNames= 2 C3 C4 // ".ljust(len(line))
    (tmp_path / "run.dat").write_bytes(data.replace(line, names))
    assert open_recording(tmp_path / "run.dat").ch_names[:3] == ["C3", "C4", "EEG3"]
