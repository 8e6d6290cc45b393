import json
import pickle
from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bci2dml import BandpassWindow, Decoder, read_decoder, read_prior
from bci2dml._storage import hdf5 as storage

VERSION_1 = Path(__file__).parent / "format_1"


@pytest.fixture
def saved(decoder, tmp_path):
    path = tmp_path / "é decoder.h5"
    decoder.save(path)
    return path


def test_a_loaded_decoder_is_the_same_and_plots(saved, decoder, epochs):
    loaded = read_decoder(str(saved))
    assert loaded.get_params() == decoder.get_params()
    assert_array_equal(loaded.predict_proba(epochs), decoder.predict_proba(epochs))
    assert_array_equal(loaded.patterns_, decoder.patterns_)
    assert_array_equal(loaded.frequency_response(), decoder.frequency_response())
    assert len(loaded.plot_patterns(show=False).axes) > 1


def test_no_fitted_attribute_is_left_out(saved, decoder):
    loaded = read_decoder(saved)
    for part in ("window_", "matrix_", "metric_"):
        assert vars(getattr(loaded, part)).keys() == vars(getattr(decoder, part)).keys()
    assert vars(loaded).keys() == vars(decoder).keys()


def test_a_prior_alone_and_inside_a_decoder(prior, epochs, tmp_path):
    prior.save(tmp_path / "prior.h5")
    assert read_prior(tmp_path / "prior.h5") == prior
    decoder = Decoder(prior=prior).fit(epochs[:20])
    decoder.save(tmp_path / "decoder.h5")
    loaded = read_decoder(tmp_path / "decoder.h5")
    assert loaded.prior == prior
    assert_array_equal(
        loaded.predict_proba(epochs[:9]), decoder.predict_proba(epochs[:9])
    )
    with pytest.raises(ValueError, match="Open it with read_prior"):
        read_decoder(tmp_path / "prior.h5")


@pytest.mark.parametrize("matrix", ["waveform", "covariance"])
def test_the_other_matrices(epochs, tmp_path, matrix):
    X = BandpassWindow().fit_transform(epochs[:20])
    X = X @ X.swapaxes(1, 2) if matrix == "covariance" else X
    settings = dict.fromkeys(["l_freq", "h_freq", "tmin", "tmax"])
    decoder = Decoder(**settings, matrix=matrix).fit(X, np.arange(20) % 2 == 0)
    decoder.save(tmp_path / "decoder.h5")
    loaded = read_decoder(tmp_path / "decoder.h5")
    assert_array_equal(loaded.predict_proba(X), decoder.predict_proba(X))
    assert loaded.predict(X).dtype == bool


def test_nothing_is_overwritten_unasked_or_by_a_failed_write(
    saved, decoder, monkeypatch
):
    before = saved.read_bytes()
    with pytest.raises(FileExistsError, match="overwrite=True"):
        decoder.save(saved)

    def full_disk(*_):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(storage, "_store", full_disk)
        with pytest.raises(OSError, match="No space"):
            decoder.save(saved, overwrite=True)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]
    saved.write_text("old")
    decoder.save(saved, overwrite=True)
    assert read_decoder(saved).class_names_ == decoder.class_names_


@pytest.mark.parametrize("share", [0.001, 0.5, 0.999])
def test_a_truncated_or_corrupted_file_is_named(saved, share):
    whole = saved.read_bytes()
    cut = int(share * len(whole))
    for broken in (whole[:cut], whole[:cut] + b"\x01" * (len(whole) - cut)):
        saved.write_bytes(broken)
        with pytest.raises(ValueError, match=r"decoder\.h5 is truncated or damaged"):
            read_decoder(saved)


def test_foreign_and_newer_files(saved, tmp_path):
    foreign = tmp_path / "foreign.h5"
    h5py.File(foreign, "w").close()
    for contents in (foreign.read_bytes(), b"", pickle.dumps(Decoder())):
        foreign.write_bytes(contents)
        with pytest.raises(ValueError, match="not a bci2dml file"):
            read_decoder(foreign)
    with h5py.File(saved, "r+") as file:
        file.attrs["format_version"] = storage.FORMAT_VERSION + 1
    with pytest.raises(ValueError, match="Upgrade bci2dml"):
        read_decoder(saved)
    with pytest.raises(FileNotFoundError, match="absent"):
        read_decoder(tmp_path / "absent.h5")


@pytest.mark.parametrize("name", ["power", "waveform", "covariance"])
def test_format_1_opens_and_predicts_as_when_it_was_saved(name):
    """Never write these files again: they stand for what users have saved."""
    decoder = read_decoder(VERSION_1 / f"{name}.h5")
    X = np.load(VERSION_1 / "simulated_trials.npy").astype(float)
    X = X @ X.swapaxes(1, 2) if name == "covariance" else X
    expected = json.loads((VERSION_1 / "expected.json").read_text())[name]
    assert_allclose(decoder.predict_proba(X), expected["probabilities"], atol=1e-6)
    assert decoder.predict(X).tolist() == expected["predictions"]


def test_format_1_prior_still_adapts(epochs):
    prior = read_prior(VERSION_1 / "prior.h5")
    assert read_decoder(VERSION_1 / "power.h5").prior == prior
    assert Decoder(prior=prior).fit_unlabeled(epochs).score(epochs) > 0.7


def test_any_flipped_bit_is_noticed(epochs, tmp_path):
    path = tmp_path / "decoder.h5"
    Decoder(picks=["C3", "C4"]).fit(epochs[:10]).save(path)
    whole = path.read_bytes()
    heap = whole.index(b"GCOL")
    places = np.random.default_rng(0).integers(len(whole), size=60)
    for place in [0, 20, 300, 512, *range(heap, heap + 90, 3), *places]:
        broken = bytearray(whole)
        broken[place] ^= 1 << place % 8
        path.write_bytes(broken)
        with pytest.raises(ValueError, match="damaged"):
            read_decoder(path)


@pytest.mark.parametrize("name", ["power", "waveform", "covariance"])
def test_format_1_is_saved_again_as_it_was(name, tmp_path):
    old = read_decoder(VERSION_1 / f"{name}.h5")
    old.save(tmp_path / "new.h5")
    new = read_decoder(tmp_path / "new.h5")
    X = np.load(VERSION_1 / "simulated_trials.npy").astype(float)
    X = X @ X.swapaxes(1, 2) if name == "covariance" else X
    assert new.get_params() == old.get_params()
    assert_array_equal(new.predict_proba(X), old.predict_proba(X))
    assert_array_equal(new.patterns_, old.patterns_)
