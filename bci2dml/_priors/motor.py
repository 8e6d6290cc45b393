"""The motor prior: PhysioNet's class means over the sensorimotor cortex."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from os import PathLike
from pathlib import Path

import mne
import numpy as np
from tqdm.auto import tqdm

from .._features.power import Power
from .._features.spectra import ClassSpectra, spectrum_grid
from .._fitting.path import measure_spectra
from .._fitting.windows import filter_and_window
from .._reading.formats import open_recording
from .._signal.bandpass import BandpassWindow
from .._signal.labels import Classes
from .._signal.trials import read_labelled
from .._storage import hdf5
from .._storage.records import Tree, save_prior
from .._warnings import LeftOutWarning, warn
from .prior import Prior, load_prior

_PACKAGED = Path(__file__).with_name("motor_prior.h5")
_CREDIT = (
    "Averages of the EEG Motor Movement/Imagery Dataset 1.0.0 (Schalk et al., 2004), "
    "from PhysioNet (Goldberger et al., 2000), under the Open Data Commons Attribution "
    "License 1.0: https://physionet.org/content/eegmmidb/1.0.0/"
)
PHYSIONET_RATE = 160.0  # Hz
_N_SUBJECTS = 109
_RUNS = (3, 4, 7, 8, 11, 12)  # one fist, moved or imagined
_EVENTS = {"left_hand": "T1", "rest": "T0", "right_hand": "T2"}
# The cue appears on the left or the right of a screen. So the prior has no occipital
# channel, nothing below 4 Hz, where the eyes move, and nothing from the first second.
_CHANNELS = [row + side for row in ("FC", "C", "CP") for side in "531z246"]
_BAND, _WINDOW = (4.0, 40.0), (1.0, 4.0)


def motor_prior(*, exclude: int | Iterable[int] = ()) -> Prior:
    """Return the prior for motor imagery that comes with the package.

    Its classes are ``"left_hand"``, ``"right_hand"`` and, where asked for, ``"rest"``.
    It needs named channels near C3 and C4, and a band within 4 to 40 Hz.

    Parameters
    ----------
    exclude : int or list of int
        PhysioNet subjects, from 1 to 109, to leave out: those that are to be tested.

    Returns
    -------
    Prior
        For ``Decoder(prior=...)``.

    Notes
    -----
    It holds each class's mean cross-spectra on 21 FC, C and CP channels, for subjects
    1, 3, ..., 21 of the EEG Motor Movement/Imagery Dataset, which is licensed under
    ODC-By 1.0. If you use it, cite both references.

    References
    ----------
    Schalk et al. (2004), BCI2000, IEEE Transactions on Biomedical Engineering 51(6).

    Goldberger et al. (2000), PhysioBank, PhysioToolkit, and PhysioNet, Circulation
    101(23).

    Examples
    --------
    >>> from bci2dml import motor_prior
    >>> motor_prior(exclude=[7]).n_recordings
    10
    """
    return _without(_read_subjects(exclude))


def packaged_subjects() -> list[int]:
    """Return the PhysioNet subjects of the whole motor prior, in its order."""
    return _packaged()["subjects"].tolist()


def _read_subjects(subjects: int | Iterable[int]) -> frozenset[int]:
    listed = list(subjects) if isinstance(subjects, Iterable) else [subjects]
    if not all(subject in range(1, _N_SUBJECTS + 1) for subject in listed):
        raise ValueError(
            f"exclude takes PhysioNet's subjects as numbers from 1 to {_N_SUBJECTS}, "
            f"got {subjects!r}."
        )
    return frozenset(listed)


@lru_cache(maxsize=16)
def _without(excluded: frozenset[int]) -> Prior:
    return _select(_packaged(), excluded)


@lru_cache(maxsize=1)
def _packaged() -> Tree:
    return hdf5.read("prior", dict, _PACKAGED)


def _select(tree: Tree, excluded: frozenset[int]) -> Prior:
    kept = ~np.isin(tree["subjects"], list(excluded))
    if not kept.any():
        raise ValueError(
            "That leaves out every subject of the prior. Keep at least one."
        )
    counts = {
        "n_recordings": int(kept.sum()),
        "n_trials": int(tree["trials"][kept].sum()),
    }
    spectra = tree["spectra"] | {"values": tree["spectra"]["values"][kept]}
    return load_prior(tree | {"facts": tree["facts"] | counts, "spectra": spectra})


def build_motor_prior(
    folder: Path, out: str | PathLike[str], exclude: Iterable[int] = ()
) -> Prior:
    """Average the PhysioNet subjects under a folder, and save them as a prior."""
    excluded = _read_subjects(exclude)
    files: dict[int, dict[int, Path]] = {}
    for path in sorted(folder.rglob("*")):
        if match := re.fullmatch(r"S(\d{3})R(\d\d)\.edf", path.name, re.IGNORECASE):
            subject, run = map(int, match.groups())
            if run in _RUNS and subject not in excluded:
                files.setdefault(subject, {})[run] = path
    sources, counts = {}, []
    for subject, runs in tqdm(
        sorted(files.items()), "Averaging", unit="subject", disable=None
    ):
        trials, labels = read_labelled([_read_run(path) for path in runs.values()])
        windows = filter_and_window(
            Power(),
            BandpassWindow(l_freq=None, h_freq=None, tmin=None, tmax=None),
            trials,
        )
        labels = labels.select(windows.usable)
        if len(labels.classes.names) < len(_EVENTS):
            warn(
                f"Left out subject {subject}, whose rests are too short.",
                LeftOutWarning,
            )
            continue
        sources[subject] = measure_spectra(
            Power(), windows, labels, spectrum_grid(*_BAND)
        )
        counts.append(len(labels.codes))
    if not sources:
        raise ValueError(
            f"There is no file such as S001R04.edf under {folder}. Fetch runs "
            f"{_RUNS} of some subjects with mne.datasets.eegbci.load_data."
        )
    names = tuple(_EVENTS)
    across = np.arange(len(_CHANNELS)).reshape(3, -1)[:, ::-1].ravel()
    spectra = ClassSpectra.join([source for source in sources.values() if source])
    spectra = replace(spectra, mirror=(np.array([2, 1, 0]), across))
    prior = Prior(
        ch_names=tuple(_CHANNELS),
        classes=names,
        class_names=names,
        matrix="power",
        l_freq=_BAND[0],
        h_freq=_BAND[1],
        tmin=_WINDOW[0],
        tmax=_WINDOW[1],
        sfreq=PHYSIONET_RATE,
        n_recordings=len(sources),
        n_trials=sum(counts),
        _classes=Classes(np.array(names), list(names)),
        _model=None,
        _spectra=spectra,
        _optional=("rest",),
    )
    about = {
        "credit": _CREDIT,
        "subjects": np.array(list(sources)),
        "trials": np.array(counts),
    }
    hdf5.write("prior", save_prior(prior) | about, out, overwrite=False)
    return prior


def _read_run(path: Path) -> mne.BaseEpochs:
    with mne.use_log_level("error"):
        raw = open_recording(path)
        mne.datasets.eegbci.standardize(raw)
        raw.pick(_CHANNELS).load_data().filter(_BAND[0] / 2, None, method="iir")
        raw.annotations.delete(raw.annotations.duration < _WINDOW[1])
        codes = {event: code for code, event in enumerate(_EVENTS.values(), start=1)}
        events, _ = mne.events_from_annotations(raw, codes)
        event_id = {name: codes[event] for name, event in _EVENTS.items()}
        last = _WINDOW[1] - 1 / raw.info["sfreq"]
        return mne.Epochs(
            raw,
            events,
            event_id,
            _WINDOW[0],
            last,
            None,
            preload=True,
            on_missing="ignore",
        )
