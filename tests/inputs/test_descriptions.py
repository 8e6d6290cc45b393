"""Names, types, units and positions: as a source states them, or as the user gives."""

import shlex
import shutil

import mne
import numpy as np
import pandas as pd
import pytest

from bci2dml import BandpassWindow, Decoder, motor_prior, simulate_motor_imagery
from bci2dml._cli import main
from bci2dml._reading.events import list_events
from bci2dml._reading.formats import open_recording

CLASSES = ["left_hand", "right_hand"]


@pytest.fixture(scope="module")
def cap():
    return simulate_motor_imagery(n_trials=24, n_runs=1, depth=0.8)


def from_prior(epochs):
    decoder = Decoder(prior=motor_prior()).fit_unlabeled(epochs, classes=CLASSES)
    return decoder.predict_proba(epochs)


def moved(epochs, move):
    epochs = epochs.copy()
    for channel in epochs.info["chs"]:
        channel["loc"][:3] = move(*channel["loc"][:3])
    return epochs


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "move",
    [
        lambda x, y, z: (y, -x, z),  # the nose along x
        lambda x, y, z: (1000 * x, 1000 * y, 1000 * z),
        lambda x, y, z: (10 * x, 10 * y - 0.1, 10 * z - 0.4),  # around the origin
    ],
)
def test_positions_in_any_frame_and_unit(cap, move):
    np.testing.assert_allclose(from_prior(moved(cap, move)), from_prior(cap), atol=0.02)


def test_positions_that_disagree_with_the_names(cap):
    with pytest.warns(UserWarning, match="mirror image of their names"):
        found = from_prior(moved(cap, lambda x, y, z: (-x, y, z)))
    np.testing.assert_allclose(found, from_prior(cap), atol=0.02)
    swapped = cap.copy()
    c3, c4 = (swapped.info["chs"][cap.ch_names.index(n)]["loc"] for n in ("C3", "C4"))
    c3[0], c4[0] = c4[0], c3[0]
    with pytest.warns(UserWarning, match="positions of C3, C4 disagree"):
        np.testing.assert_allclose(from_prior(swapped), from_prior(cap), atol=0.02)


def test_a_montage_around_the_origin(cap):
    if "spherical_1005" not in mne.channels.get_builtin_montages():
        pytest.skip("needs a later MNE's spherical montage")
    on_sphere = cap.copy().set_montage("spherical_1005")
    np.testing.assert_allclose(from_prior(on_sphere), from_prior(cap), atol=0.02)


def test_a_cap_whose_numbers_look_like_electrodes(epochs):
    epochs.set_montage(None).rename_channels(
        {name: f"C{number}" for number, name in enumerate(epochs.ch_names, 1)}
    )
    assert np.isnan(BandpassWindow().fit(epochs).positions_).all()


def test_a_cap_that_cannot_see_the_hands(cap):
    with pytest.warns(UserWarning, match="cannot see the hand areas"):
        from_prior(cap.copy().pick(["Fz", "Cz", "Pz"]))
    with pytest.warns(UserWarning, match=r"one of the hand areas.* far from C4"):
        from_prior(cap.copy().pick(["C3", "Cz", "Pz"]))


def test_a_counter_typed_as_eeg_is_left_out(epochs, add_channel):
    clock = np.arange(epochs.get_data("C3").size).reshape(len(epochs), -1) % 256.0
    with pytest.warns(UserWarning, match="Left out channel O1"):
        window = BandpassWindow().fit(add_channel(epochs, "O1", "eeg", clock))
    assert "O1" not in window.ch_names_


def test_a_much_quieter_cap_is_refused_where_it_matters(epochs):
    decoder = Decoder(matrix="waveform").fit(epochs)
    with pytest.raises(ValueError, match=r"quieter than in training.*adapt"):
        decoder.predict(epochs.apply_function(lambda x: x / 8))


def test_scores_of_a_decoder_without_labels(cap):
    decoder = Decoder(prior=motor_prior()).fit_unlabeled(cap, classes=CLASSES)
    codes = cap.events[:, 2]
    names = np.array(["left", "right"])[codes - 1]
    assert decoder.score(cap, codes) == decoder.score(cap, names) > 0.8


@pytest.mark.parametrize(("unit", "factor"), [("nV", 1e-3), ("uv", 1), ("", 1)])
def test_units_of_edf(make_raws, tmp_path, unit, factor):
    raw, path = make_raws()[0], tmp_path / "run.edf"
    raw.export(path, verbose="error")
    path.write_bytes(path.read_bytes().replace(b"uV      ", unit.ljust(8).encode()))
    for options, expected in (({}, factor), ({"unit": "mV"}, 1e3)):
        size = open_recording(path, options).get_data("eeg").std()
        assert size == pytest.approx(expected * raw.get_data().std(), rel=0.01)


def test_a_montage_by_its_name_or_from_a_file(tmp_path):
    path, places = tmp_path / "run_raw.fif", tmp_path / "cap.sfp"
    info = mne.create_info(["A1", "A19", "C21", "D19"], 128, "eeg")
    mne.io.RawArray(1e-5 * np.random.default_rng(0).normal(size=(4, 256)), info).save(
        path
    )
    places.write_text("A1 0 0 9\nA19 0 -6 6\nC21 0 6 6\nD19 -6 0 6\n")
    for montage in ("BioSemi128", str(places)):
        raw = open_recording(path, {"montage": montage})
        top, back, front, left = (channel["loc"] for channel in raw.info["chs"])
        assert back[1] < top[1] < front[1] and left[0] < top[0]
    with pytest.raises(ValueError, match=r"no montage or file.*biosemi128"):
        open_recording(path, {"montage": "biosemi129"})


def test_a_gdf_whose_unit_mne_does_not_know(shared_data):
    raw = open_recording(shared_data / "files" / "graz_imagery.gdf")
    assert 1e-6 < raw.get_data().std() < 1e-4


def test_a_decoder_remembers_how_its_files_were_read(make_raws, tmp_path, decode):
    paths = [tmp_path / f"run{number}.csv" for number in (1, 2)]
    for raw, path in zip(make_raws(), paths, strict=True):
        table = pd.DataFrame(1e3 * raw.get_data().T).add_prefix("Ch")
        table["gyro"] = table["Ch0"][::-1].to_numpy()
        table.loc[128 + 768 * np.arange(24), "what"] = raw.annotations.description
        table.to_csv(path, index=False)
    flags = ["--sfreq=128", "--cue-column=what", "--unit=mV"]
    names = ",".join(raw.ch_names)
    named = decode(paths, *flags, f"--channels={names}")
    words = [named.out / "decoder.h5", paths[1], "--out", tmp_path / "again.csv"]
    assert main(["predict", *map(str, words)]) == 0
    again = pd.read_csv(tmp_path / "again.csv")
    assert (again["prediction"] == again["event"]).mean() > 0.9


def test_events_that_differ_from_file_to_file(make_raws, save, decode):
    first, second = make_raws()[0], make_raws(("go, right", "T1=x"))[1]
    own = "'go, right'=left,'T1=x'=right"
    scores = decode(save([first, second]), "--events-for", "run2*", own).scores
    assert scores.query("method == 'Decoder'")["roc_auc"].mean() > 0.9


def test_inspect_proposes_a_command_that_works(
    make_raws, save, add_channel, capsys, decode
):
    raw = make_raws(("T1", "it's, T2"))[0]
    raw.annotations.append(np.arange(30), 0, "T0")
    add_channel(raw, "Battery", "eeg", np.linspace(4, 3.9, raw.n_times))
    raw.info["bads"] = ["Pz"]
    (path,) = save([raw])
    assert main(["inspect", str(path), "--types", "FC1=eog"]) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[0].endswith("128 Hz, 144.0 s")
    uses = {line.split()[0]: line for line in lines if line}
    assert uses["C3"].endswith("uV decoded") and "marked bad" in uses["Pz"]
    assert "left out" in uses["Battery"] and "left out" in uses["FC1"]
    assert "30 'T0'" in lines
    result = decode([], *shlex.split(lines[-1])[2:-2], events=None)
    assert result.scores.query("method == 'Decoder'")["roc_auc"].mean() > 0.8
    assert "bci2dml inspect" in decode([path], events="a,b").error


def test_a_renamed_brainvision_triplet(make_raws, tmp_path):
    make_raws()[0].export(tmp_path / "old.vhdr", verbose="error")
    for path in list(tmp_path.iterdir()):
        path.rename(path.with_stem("new"))
    with pytest.raises((ValueError, OSError), match=r"old\.eeg.*renamed|renamed.*old"):
        open_recording(tmp_path / "new.vhdr")


def test_openneuros_copy_of_physionet(shared_data, tmp_path):
    (source,) = (shared_data / "mne_data").rglob("S007R04.edf")
    raw = mne.io.read_raw(source, preload=True, verbose="error")
    raw.rename_channels(lambda name: name.strip("."))
    root = shutil.copytree(
        shared_data / "files" / "ds004362",
        tmp_path / "ds",
        copy_function=shutil.copyfile,
    )
    (folder := root / "sub-007" / "eeg").chmod(0o755)
    raw.export(path := folder / "sub-007_task-motion_run-4_eeg.set", verbose="error")
    read = open_recording(path)
    assert len(list_events(read)["TASK2T1"]) + len(list_events(read)["TASK2T2"]) == 15
    found, plain = (
        from_prior(mne.make_fixed_length_epochs(each, 4, preload=True, verbose="error"))
        for each in (read, raw)
    )
    np.testing.assert_allclose(found, plain, atol=0.02)
