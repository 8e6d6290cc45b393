"""Reading a recording of a BIDS dataset with its sidecars."""

import csv
import json
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import mne
import numpy as np
import pandas as pd

from .._signal.channels import list_names
from .._signal.description import set_types, stated_type
from .._warnings import LeftOutWarning, warn
from .marks import PAUSE, find_bad_stretches, is_cue
from .text import read_head
from .triggers import find_triggers

_IN_DATASET = re.compile(
    r"/(sub-\w+)/(ses-\w+/)?(i?eeg|meg)/\1_[^/]*\3\.(edf|EDF|bdf|vhdr|set|fif|ds|con)$"
)

_NOSE_ALONG_X = ("CTF", "EEGLAB", "EEGLAB-HJ", "4DBti", "KitYokogawa")


def locate(source: Any) -> Path:
    """Return the file that a path or an ``mne_bids.BIDSPath`` stands for."""
    if hasattr(source, "datatype"):  # without both, a BIDSPath also finds the sidecars
        kind = source.datatype or source.suffix or "eeg"
        source = source.copy().update(datatype=kind, suffix=source.suffix or kind)
    return Path(source)


def _absolute(path: Path) -> Path:
    # Links stay unresolved, since DataLad keeps the data outside the dataset's tree.
    return Path(os.path.normpath(path.absolute()))


def is_in_dataset(path: Path) -> bool:
    """Tell whether a file is named and placed as a recording of a BIDS dataset."""
    return bool(_IN_DATASET.search(_absolute(path).as_posix()))


def warn_of_unread_sidecars(path: Path) -> None:
    """Name the sidecars beside a file that cannot be read with it."""
    stem = path.name.rpartition("_")[0]
    names = [f"{stem}_{kind}.tsv" for kind in ("events", "channels")]
    if beside := [name for name in names if path.with_name(name).exists()]:
        warn(
            f"Did not read {' or '.join(beside)}. Sidecars are read for continuous "
            "data in a format and a folder that BIDS allows, as in "
            "sub-01/eeg/sub-01_task-imagery_eeg.edf."
        )


def apply_sidecars(
    path: Path, raw: mne.io.BaseRaw, keep_triggers: bool, on_ch_mismatch: str = "raise"
) -> None:
    """Give a recording its sidecars' channels, positions and cues, in place.

    No other sidecar is read, and one of positions is skipped if it cannot be.
    """
    import mne_bids  # slow to import, and needed only here

    bids_path = mne_bids.get_bids_path_from_fname(_absolute(path), check=False)

    def find(kind: str, extension: str = ".tsv") -> Path | None:
        return bids_path.find_matching_sidecar(kind, extension, on_error="ignore")

    if table := find("channels"):
        with _reading_sidecar(table):
            _apply_channels(raw, read_tsv(table), on_ch_mismatch)
    if table := find("electrodes"):
        try:
            with _reading_sidecar(table):
                _apply_positions(raw, read_tsv(table), find("coordsystem", ".json"))
        except ValueError as error:
            warn(f"The positions are not used. {error}", LeftOutWarning)
    if table := find("events"):
        _apply_events(path, raw, table, keep_triggers)


def _apply_events(
    path: Path, raw: mne.io.BaseRaw, table: Path, keep_triggers: bool
) -> None:
    import mne_bids

    if path.suffix.lower() in (".edf", ".bdf") and PAUSE in raw.annotations.description:
        raise ValueError(
            "The recording has pauses (EDF+D), and BIDS does not say whether the times "
            "in events.tsv include them. Use the file's own cues, with --reader "
            "bids=false."
        )
    with _reading_sidecar(table):
        with tempfile.TemporaryDirectory() as folder:
            plain = Path(folder, table.name)
            _timed_rows(table).to_csv(
                plain, sep="\t", index=False, quoting=csv.QUOTE_NONE
            )
            listed = mne_bids.events_file_to_annotation_kwargs(plain)
        cues = mne.Annotations(
            listed["onset"], listed["duration"], listed["description"]
        )
    if not len(cues):
        warn(f"{table.name} is empty.")
    # The table takes the place of the file's cues, but not of its breaks and bad marks.
    sfreq, stretches = raw.info["sfreq"], find_bad_stretches(raw)
    for start, stop, name in stretches:
        label = name if name.lower().startswith("bad") else f"BAD: {name}"
        cues.append(start / sfreq - raw.first_time, (stop - start) / sfreq, label)
    raw.set_annotations(cues)
    if not keep_triggers and any(map(is_cue, raw.annotations.description)):
        # The table corrects the triggers, so they must not come back as events.
        while triggers := find_triggers(raw):
            raw.drop_channels(list(triggers))


def _timed_rows(path: Path) -> pd.DataFrame:
    """Return the events that have a time, without quotes; BIDS lets one have none."""
    table = read_tsv(path).replace({r'["\t\n]': " ", "^$": "n/a"}, regex=True)
    is_timed = np.isfinite(pd.to_numeric(table["onset"], errors="coerce"))
    if len(wrong := table["onset"][~is_timed & (table["onset"] != "n/a")]):
        raise ValueError(f"Row {wrong.index[0] + 1} has the onset {wrong.iloc[0]!r}")
    if not is_timed.all():
        warn(
            f"Left out row {list_names(table.index[~is_timed] + 1)} of {path.name}, "
            "whose onset is n/a.",
            LeftOutWarning,
        )
    return table[is_timed]


@contextmanager
def _reading_sidecar(path: Path) -> Iterator[None]:
    try:
        yield
    except (MemoryError, PermissionError):
        raise
    except Exception as error:
        said = (
            f"It has no column or field {error}"
            if isinstance(error, KeyError)
            else error
        )
        raise ValueError(
            f"Cannot read {path.name}, one of the recording's BIDS sidecars. "
            f"{str(said).rstrip('.')}. Check it with the BIDS validator (a table is "
            "plain text with tabs, under one row of column names), or leave the "
            "sidecars unread with --reader bids=false."
        ) from error


def read_tsv(path: Path) -> pd.DataFrame:
    """Read a sidecar's table as text."""
    table = pd.read_csv(
        path,
        sep="\t",
        dtype=str,
        keep_default_na=False,
        index_col=False,
        encoding=read_head(path).encoding,
    )
    return table.rename(columns=str.strip).map(str.strip)


def _apply_channels(raw: mne.io.BaseRaw, table: pd.DataFrame, on_mismatch: str) -> None:
    names = table["name"].tolist()
    if on_mismatch == "rename" and len(names) == len(raw.ch_names):
        raw.rename_channels(dict(zip(raw.ch_names, names, strict=True)))
    strangers = set(names) - set(raw.ch_names)
    if strangers and (unlisted := set(raw.ch_names) - set(names) - {"STI 014"}):
        raise ValueError(
            f"It lists {list_names(sorted(strangers))}, where the recording has "
            f"{list_names(sorted(unlisted))}. To take its names in their order, give "
            "--reader on_ch_mismatch=rename"
        )
    table = table[table["name"].isin(raw.ch_names)].set_index("name")
    # Where the table names no type, or one of MEG's, the file's own holds.
    types = {
        raw.ch_names.index(name): stated_type(kind)
        for name, kind in table.get("type", pd.Series()).items()
        if kind.lower() not in ("", "n/a") and not kind.upper().startswith("MEG")
    }
    set_types(raw, types)
    if table.get("description", pd.Series(dtype=str)).str.startswith("Simulated").any():
        raw.info["description"] = "Simulated recording"
    status = table.get("status", pd.Series()).map(str.lower)
    own = [name for name in raw.info["bads"] if status.get(name) != "good"]
    raw.info["bads"] = list(dict.fromkeys([*own, *status.index[status == "bad"]]))


def _apply_positions(
    raw: mne.io.BaseRaw, table: pd.DataFrame, frame: Path | None
) -> None:
    """Set the positions as they are; they are fitted to a head where they are used."""
    places = table.set_index("name")[["x", "y", "z"]].apply(
        pd.to_numeric, errors="coerce"
    )
    system = (
        json.loads(frame.read_bytes()).get("EEGCoordinateSystem", "") if frame else ""
    )
    for channel, kind in zip(raw.info["chs"], raw.get_channel_types(), strict=True):
        if kind == "eeg" and channel["ch_name"] in places.index:
            x, y, z = places.loc[channel["ch_name"]]
            channel["loc"][:3] = (-y, x, z) if system in _NOSE_ALONG_X else (x, y, z)
