"""Opening a recording, if it is whole: MNE's formats, XDF, tables and arrays."""

import os
import shutil
import tempfile
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import mne
import numpy as np

from .._files import readable
from .._signal.channels import list_names
from .._signal.description import UNITS, Description, choose_scales
from .._signal.names import unit_in_name
from .._warnings import as_ours, pass_on
from .bci2000 import is_bci2000, read_bci2000
from .bids import apply_sidecars, is_in_dataset, locate, warn_of_unread_sidecars
from .cut_trials import find_trials
from .edf import choose_stim_channels, read_edf, read_units
from .eeglab import read_eeglab
from .failures import (
    ARRAYS,
    explaining,
    is_table,
    require_file,
    require_whole_data,
    require_whole_fif,
)
from .tables import read_table
from .variables import read_variables
from .xdf import read_xdf

Recording: TypeAlias = mne.io.BaseRaw | mne.BaseEpochs

_PRELOAD_BYTES = 2**30
# MNE opens these only in lower case, so it gets a copy, beside the files it refers to.
_LOWER_CASE_ONLY = (".vhdr", ".ahdr", ".set", ".gz")
_COMPANIONS = (".eeg", ".vmrk", ".amrk", ".dat", ".seg", ".fdt")
# Where mne.io.read_raw has several readers it tries each, hides why they failed, and
# may crash in the wrong one; it has no .raw.
_READERS = {".cnt": "cnt", ".dat": "curry", ".raw": "egi"}
_SECONDS_FOR_UNIT = 20


class Unit(NamedTuple):
    """What a file says of a channel's numbers, and what its reader made of them."""

    stated: str | None
    applied: float = 1.0  # the factor that is already in the data


def open_recording(
    source: str | os.PathLike[str], options: Mapping[str, Any] | None = None
) -> Recording:
    """Open continuous data or epochs; a file that is not whole is a ValueError.

    ``source`` is a path or an ``mne_bids.BIDSPath``, and a file in a BIDS dataset is
    read with its sidecars either way. ``options`` go to the format's reader, but for
    ``stim_channel``, which names trigger channels in any format, ``bids=False``,
    which leaves the sidecars unread, and the fields of a ``Description``.
    """
    path, options = locate(source), dict(options or {})
    require_file(path)
    description = Description.take(options)
    if not _has_columns(path):
        options.pop("sfreq", None)
        if column := options.pop("cue_column", None):
            options.setdefault("stim_channel", column)
    triggers = options.pop("stim_channel", None) or []
    triggers = triggers if isinstance(triggers, list) else [str(triggers)]
    if path.suffix.lower() == ".edf":
        options["stim_channel"] = choose_stim_channels(path, triggers)
    with warnings.catch_warnings(record=True) as caught, mne.use_log_level("warning"):
        warnings.simplefilter("always")
        recording, units = _read_in_context(path, options, description, bool(triggers))
        if triggers:
            _set_triggers(recording, triggers)
        stated = [units.get(name) for name in recording.ch_names]
        description.apply(recording)
        _scale(recording, stated, description.unit)
        # A long recording stays on disk, and only its trials are read.
        if isinstance(recording, mne.io.BaseRaw) and (
            8 * recording.n_times * len(recording.ch_names) < _PRELOAD_BYTES
        ):
            with explaining(path):
                recording.load_data()
    for note in as_ours(caught):
        pass_on(type(note)(note.finding, readable(path.name), note.kind))
    return recording


def _set_triggers(recording: Recording, names: list[str]) -> None:
    if lacking := set(names) - set(recording.ch_names):
        raise ValueError(
            f"There is no channel {list_names(lacking)} to take as stim_channel. "
            f"The file has {list_names(recording.ch_names, limit=128)}."
        )
    types = dict(zip(recording.ch_names, recording.get_channel_types(), strict=True))
    others = {name: "misc" for name, kind in types.items() if kind == "stim"}
    recording.set_channel_types(
        others | dict.fromkeys(names, "stim"), on_unit_change="ignore"
    )


def _has_columns(path: Path) -> bool:
    suffix = path.suffix.lower()
    return path.is_file() and (
        is_table(path) or suffix in ARRAYS or (suffix == ".dat" and is_bci2000(path))
    )


def _read_in_context(
    path: Path, options: dict[str, Any], description: Description, keep_triggers: bool
) -> tuple[Recording, dict[str, Unit]]:
    """Read a file with its channels' units, and with its sidecars if it has any."""
    use_sidecars = options.pop("bids", True)
    own = {key: options.pop(key) for key in options.keys() & {"on_ch_mismatch"}}
    recording: Any = None
    stated: dict[str, str] = {}
    if path.suffix.lower() in ARRAYS:
        count = description.channels and len(description.channels)
        recording = find_trials(read_variables(path), options, count or None)
    elif is_table(path):
        recording, stated = read_table(path, options)
    elif _has_columns(path):
        recording, stated = read_bci2000(path, options)
    elif path.name.lower().endswith((".xdf", ".xdfz", ".xdf.gz")):
        recording, stated = read_xdf(path, options)
    if recording is not None:
        names = recording.ch_names
        return recording, {n: Unit(stated.get(n) or unit_in_name(n)) for n in names}

    recording = _read_any_case(path, options)
    # "units" is MNE's own way to give EDF a unit.
    found = {} if "units" in options else _read_units(path, recording)
    units = [
        (channel, found.get(channel["ch_name"])) for channel in recording.info["chs"]
    ]
    if use_sidecars and is_in_dataset(path) and isinstance(recording, mne.io.BaseRaw):
        apply_sidecars(path, recording, keep_triggers, **own)
    elif use_sidecars:
        warn_of_unread_sidecars(path)
    # By the channels' present names, which a sidecar may have changed.
    return recording, {channel["ch_name"]: unit for channel, unit in units if unit}


def _read_units(path: Path, recording: Recording) -> dict[str, Unit]:
    """Return what MNE took each channel's unit for, which is volts if in doubt."""
    suffix, names = path.suffix.lower(), recording.ch_names
    if suffix in (".edf", ".bdf"):
        return {name: Unit(*unit) for name, unit in read_units(path).items()}
    known = {volts: unit for unit, volts in UNITS.items()}
    if suffix == ".gdf":
        factors = recording._raw_extras[0]["units"]  # noqa: SLF001
        known.pop(1.0)
    elif suffix == ".vhdr":
        factors = [channel["range"] for channel in recording.info["chs"]]
    else:
        factors = [1.0 if ".fif" in path.name.lower() else UNITS["uV"]] * len(names)
    return {n: Unit(known.get(f), f) for n, f in zip(names, factors, strict=False)}


def _scale(recording: Recording, units: list[Unit | None], given: str | None) -> None:
    """Bring the channels to volts, now that it is settled which are electrodes."""
    applied = np.array([unit.applied if unit else np.nan for unit in units])

    def read(rows: list[int]) -> np.ndarray:
        if isinstance(recording, mne.BaseEpochs):
            some = np.hstack(list(recording[:10].get_data(rows)))
        else:
            stop = round(_SECONDS_FOR_UNIT * recording.info["sfreq"])
            middle = max((recording.n_times - stop) // 2, 0)
            some = recording.get_data(rows, middle, middle + stop)
        return some / applied[rows, None]

    stated = [unit.stated if unit else "V" for unit in units]
    factors = choose_scales(recording.info, given, stated, read) / applied
    for factor in set(factors[np.isfinite(factors) & ~np.isclose(factors, 1, atol=0)]):
        rows = np.flatnonzero(factors == factor)
        recording.load_data().apply_function(lambda x, f=factor: f * x, rows)


def _read_any_case(path: Path, options: dict[str, Any]) -> Recording:
    if path.suffix.islower() or path.suffix.lower() not in _LOWER_CASE_ONLY:
        return _read(path, options)
    with tempfile.TemporaryDirectory() as folder:
        header = path.read_bytes() if path.suffix.lower().endswith("hdr") else b""
        for part in path.parent.iterdir():
            is_own = part.stem == path.stem or os.fsencode(part.name) in header
            if is_own and part.suffix.lower() in _COMPANIONS:
                shutil.copyfile(part, Path(folder, part.name))
        recording = _read(
            shutil.copyfile(path, Path(folder, path.name.lower())), options
        )
        with explaining(path):
            return recording.load_data()


def _read(path: Path, options: dict[str, Any]) -> Recording:
    name = path.name.lower()
    if name.endswith((".edf", ".bdf")):
        return read_edf(path, options)
    if name.endswith((".fif", ".fif.gz")):
        return _read_fif(path, options)
    with explaining(path):
        if name.endswith(".set"):
            recording = read_eeglab(path, options)
        elif path.suffix.lower() in _READERS:
            recording = _choose_reader(path)(path, **options)
        else:
            recording = mne.io.read_raw(path, **options)
    if isinstance(recording, mne.io.BaseRaw):
        require_whole_data(path, recording)
    return recording


def _choose_reader(path: Path) -> Callable[..., mne.io.BaseRaw]:
    with path.open("rb") as file:  # ANT's .cnt is not Neuroscan's
        is_ants = file.read(4) in (b"RIFF", b"RF64")
    kind = "ant" if is_ants else _READERS[path.suffix.lower()]
    return getattr(mne.io, f"read_raw_{kind}")


def _read_fif(path: Path, options: dict[str, Any]) -> Recording:
    require_whole_fif(path)
    options = {"verbose": "error"} | options  # MNE warns of any name but its own
    with explaining(path):
        try:
            raw = mne.io.read_raw_fif(path, **options)
        except ValueError:
            # Nothing but its contents tells epochs from raw data.
            if mne.what(path) != "epochs":
                raise
            return mne.read_epochs(path, **options)
    for part in raw.filenames[1:]:
        require_whole_fif(Path(part))
    return raw
