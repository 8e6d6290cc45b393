"""Recognising the people of a motor prior, which holds only their averages.

A recording is taken for one of the prior's subjects if its file has PhysioNet's name
for it, or if its signal is like that subject's. A study's own name for a subject only
adds to what the signal shows, since most studies have a subject 01.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

import mne
import numpy as np
from scipy.linalg import eigvalsh, helmert
from scipy.signal import detrend

from .._features.spectra import ClassSpectra, class_spectra
from .._signal.channels import find_channels, get_channel_types
from .._signal.trials import is_simulated, load_epochs
from .motor import PHYSIONET_RATE, motor_prior, packaged_subjects
from .prior import Prior

_PHYSIONET_FILE = re.compile(r"S(\d{3})R\d\d\b", re.IGNORECASE)
_BAND = (8, 30)  # Hz; which a recording's own filters are likely to have left alone
_FEWEST_ALONE = 8  # trials; smaller Epochs, as splitters make them, are judged together
_PIECE, _MOST_PIECES = 3.0, 60  # seconds; what is read of a recording
# The spread of the log-eigenvalues between two covariances, for this many channels or
# more. With 21, PhysioNet's subjects are up to 0.7 from themselves and from 0.8 up from
# each other; with 5, up to 0.3 and from 0.2 up.
_SAME_COVARIANCE = {16: 0.7, 10: 0.4, 5: 0.2}
# The RMS difference between two log spectra, which survives ICA and interpolation and
# needs few channels. Subjects are up to 0.26 from themselves, and from 0.2 up from each
# other. The higher limit is for a recording whose name has that subject's number.
_SAME_SPECTRUM, _SAME_SPECTRUM_IF_NAMED = 0.18, 0.27


def is_motor(prior: Prior) -> bool:
    """Tell whether a prior is the packaged one, or was built as that is."""
    return prior._model is None and bool(prior._spectra and prior._spectra.mirror)


@lru_cache(maxsize=16)
def motor_subjects(prior: Prior) -> tuple[int, ...]:
    """Return a prior's packaged subjects, in its order; none if it has others."""
    if not is_motor(prior):
        return ()
    spectra, packaged = _spectra_of(prior).values, _spectra_of(motor_prior()).values
    if spectra.shape[1:] != packaged.shape[1:]:
        return ()
    members = tuple(
        subject
        for values in spectra
        for subject, source in zip(packaged_subjects(), packaged, strict=True)
        if np.allclose(source, values, 1e-3, 1e-7)
    )
    return members if len(members) == len(spectra) else ()


def find_people(prior: Prior, recordings: Iterable[Any], name: str = "") -> set[int]:
    """Return the rows of a motor prior's people who may be recorded here.

    ``recordings`` are Raw or Epochs, and ``name`` is a study's name for their subject.
    """
    given = [r for r in recordings if isinstance(r, mne.io.BaseRaw | mne.BaseEpochs)]
    # Among all the packaged people, a person who is left out already finds themselves.
    members = motor_subjects(prior)
    people = motor_prior() if members else prior
    numbers = packaged_subjects() if members else []
    named = [n for n in map(int, re.findall(r"\d+", name)[:1]) if n in numbers]
    rows = set()
    for parts in _group(given):
        rows |= _recognise(people, parts, {numbers.index(number) for number in named})
    if not members:
        return rows
    files = (_PHYSIONET_FILE.match(n) for each in given for n in _file_names(each))
    found = {int(match[1]) for match in files if match} | {numbers[row] for row in rows}
    return {row for row, subject in enumerate(members) if subject in found}


def _group(recordings: list[Any]) -> list[list[Any]]:
    """Return each recording by itself, but small Epochs of one layout together."""
    groups = defaultdict(list)
    for index, each in enumerate(recordings):
        is_small = len(getattr(each, "events", range(_FEWEST_ALONE))) < _FEWEST_ALONE
        layout = (*each.ch_names, each.info["sfreq"], len(each.times))
        groups[layout if is_small else index].append(each)
    return list(groups.values())


def _spectra_of(prior: Prior) -> ClassSpectra:
    assert prior._spectra is not None
    return prior._spectra


def _recognise(people: Prior, parts: list[Any], named: set[int]) -> set[int]:
    """Return the rows of the people whose recording this may be."""
    info = parts[0].info
    if is_simulated(info):
        return set()
    at_its_rate = info["sfreq"] == PHYSIONET_RATE
    spectra = _cross_spectra(people, parts)
    if spectra is None:  # losing a subject in vain costs less than keeping one
        return named if at_its_rate else set()

    found, n_channels = set(), spectra.shape[-1]
    limit = next((v for count, v in _SAME_COVARIANCE.items() if n_channels >= count), 0)
    distances = _covariance_distances(spectra)
    if distances.min() < limit:
        found.add(int(distances.argmin()))
    distances = _spectrum_distances(spectra)
    nearest = int(distances.argmin())
    limit = _SAME_SPECTRUM_IF_NAMED if nearest in named else _SAME_SPECTRUM
    if at_its_rate and distances.min() < limit:
        found.add(nearest)
    return found


def _file_names(recording: Any) -> list[str]:
    if isinstance(recording, mne.io.BaseRaw):
        paths = list(recording.filenames)
    else:  # trials that were read from files have those as their runs
        runs = {} if recording.metadata is None else recording.metadata
        paths = [recording.filename, *set(runs.get("run", ()))]
    return [Path(str(path)).name for path in paths]


def _cross_spectra(people: Prior, parts: list[Any]) -> np.ndarray | None:
    """Return the recording's spectra and then each subject's, on the shared channels.

    The shape is (1 + n_subjects, n_frequencies, n_shared, n_shared). None means that
    the two cannot be compared.
    """
    info, packaged = parts[0].info, _spectra_of(people)
    rows = find_channels(people.ch_names or (), info)
    is_eeg = np.array(get_channel_types(info))[rows] == "eeg"
    shared = np.flatnonzero((rows >= 0) & is_eeg)
    inside = (_BAND[0] <= packaged.frequencies) & (packaged.frequencies <= _BAND[1])
    grid = packaged.frequencies[inside] / info["sfreq"]
    if len(shared) < 2 or grid[-1] > 0.5:
        return None
    parts = parts[:: math.ceil(len(parts) / _MOST_PIECES)]
    pieces = np.concatenate([_some_pieces(part, rows[shared]) for part in parts])
    pieces = pieces[np.isfinite(pieces).all(axis=(1, 2))]
    if not pieces.size or not np.ptp(pieces, axis=2).any():
        return None
    own = class_spectra(detrend(pieces), np.zeros(len(pieces), int), grid)
    theirs = packaged.values.mean(axis=1)[:, inside][..., shared[:, None], shared]
    return np.concatenate([own, theirs], dtype=float)


def _some_pieces(recording: Any, rows: np.ndarray) -> np.ndarray:
    if isinstance(recording, mne.BaseEpochs):
        data = load_epochs(recording).get_data(copy=False, verbose="error")
        return data[:: math.ceil(len(data) / _MOST_PIECES) or 1, rows]
    size = min(round(_PIECE * recording.info["sfreq"]), recording.n_times)
    count = min(recording.n_times // size, _MOST_PIECES)
    starts = np.linspace(0, recording.n_times - size, count).astype(int)
    return np.array([recording.get_data(rows, s, s + size) for s in starts])


def _covariance_distances(spectra: np.ndarray) -> np.ndarray:
    spectra = spectra / np.einsum("sfii->sf", spectra)[..., None, None].clip(1e-300)
    contrasts = helmert(spectra.shape[-1])  # which no reference changes
    own, *others = contrasts @ spectra.mean(axis=1) @ contrasts.T
    return np.array([np.log(eigvalsh(own, other).clip(1e-9)).std() for other in others])


def _spectrum_distances(spectra: np.ndarray) -> np.ndarray:
    size = spectra.shape[-1]
    centring = np.eye(size) - 1 / size  # to the average reference
    # Less the band's edges, where an earlier band-pass begins to fall.
    powers = np.einsum("sfii->sfi", centring @ spectra[:, 1:-2] @ centring)
    logs = np.log(powers.clip(1e-300))
    logs -= logs.mean(axis=1, keepdims=True)
    return np.sqrt(np.median(np.square(logs[1:] - logs[0]).mean(axis=1), axis=1))
