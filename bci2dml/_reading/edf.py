"""What MNE leaves unread in EDF and BDF files: their length, pauses and codes."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import mne
import numpy as np

from .failures import TRUNCATED, explaining
from .marks import annotate_by_clock
from .text import decode
from .triggers import is_trigger_name

_NOTES = ("EDF Annotations", "BDF Annotations")
# An onset, perhaps a duration, and texts that each end in the byte 20.
_TIMED_NOTES = re.compile(rb"([+-][\d.]+)(?:\x15([\d.]*))?\x14([^\0]*)")
_CLOCK_ROUNDING = 0.002  # s; some recorders note a record's time to the millisecond

_SCALED_BY_MNE = {"uV": 1e-6, "µV": 1e-6, "\x83\xcaV": 1e-6, "mV": 1e-3}


class _Header(NamedTuple):
    size: int  # in bytes
    labels: list[str]
    widths: np.ndarray  # each signal's bytes in one record
    may_pause: bool
    units: list[str]


def read_edf(path: Path, options: dict[str, Any]) -> mne.io.BaseRaw:
    """Open an EDF or BDF file, with each annotation on its own sample."""
    header = _read_header(path)
    if header.may_pause:  # MNE would report the last cues as lost
        options = {"verbose": "error"} | options
    with explaining(path):
        # Latin-1 keeps each byte, so that each note can be read in its own encoding.
        raw = mne.io.read_raw(path, **{"encoding": "latin1"} | options)
    if path.suffix.lower() == ".edf":  # whatever choose_stim_channels left untyped
        stim = [name for name in raw.ch_names if name.lower() in ("status", "trigger")]
        raw.set_channel_types(dict.fromkeys(stim, "stim"), on_unit_change="ignore")
    if header.may_pause:
        _follow_pauses(raw, path, header, options.get("encoding", "latin1"))
    if "encoding" not in options:
        notes = {note for note in raw.annotations.description if not note.isascii()}
        with explaining(path):
            raw.annotations.rename({n: decode(n.encode("latin1")).text for n in notes})
    return raw


def choose_stim_channels(path: Path, named: list[str]) -> list[str] | bool:
    """Return the ``stim_channel`` with which MNE leaves an EDF's triggers intact.

    It reads a stim channel's 1.9999 as 1, and makes any other channel ring if it has
    to resample it. So only the triggers at a lower rate are opened as stim.
    """
    header = _read_header(path)
    widths = dict(zip(header.labels, header.widths, strict=True))
    widest = max((widths[label] for label in widths.keys() - _NOTES), default=0)
    triggers = named or filter(is_trigger_name, widths)
    return [label for label in triggers if widths.get(label, widest) < widest] or False


def read_units(path: Path) -> dict[str, tuple[str, float]]:
    """Return each signal's stated unit, and the factor by which MNE has scaled it."""
    header = _read_header(path)
    return {
        label: (unit, _SCALED_BY_MNE.get(unit, 1.0))
        for label, unit in zip(header.labels, header.units, strict=True)
    }


def _read_header(path: Path) -> _Header:
    kind, n_bytes = path.suffix[1:].upper(), path.stat().st_size
    with path.open("rb") as file:
        text = file.read(256).replace(b"\0", b" ").decode("latin1")
        if not text.startswith(("0", "\xff")):
            raise ValueError(f"Cannot read the file: its header is not that of {kind}.")
        if (found := "BDF" if text[0] == "\xff" else "EDF") != kind:
            raise ValueError(f"The file holds {found}. Rename it to .{found.lower()}.")
        if len(text) < 256:
            raise ValueError(TRUNCATED)
        with explaining(path):
            n_records, n_signals = int(text[236:244]), int(text[252:256])
            fields = file.read(256 * n_signals).replace(b"\0", b" ")
    size = 256 * (n_signals + 1)
    if n_bytes <= size:
        raise ValueError(TRUNCATED)
    with explaining(path):
        labels = np.frombuffer(fields, "S16", n_signals)
        units = np.frombuffer(fields, "S8", n_signals, 96 * n_signals)
        counts = np.frombuffer(fields, "S8", n_signals, 216 * n_signals).astype(int)
    widths = counts * (3 if kind == "BDF" else 2)
    # A recording that was not stopped states -1 records, and passes this test.
    if n_bytes < size + n_records * widths.sum():
        raise ValueError(TRUNCATED)
    names = [label.strip().decode("latin1") for label in labels]
    return _Header(
        size,
        names,
        widths,
        text[192:197] == f"{kind}+D",
        [unit.strip().decode("latin1") for unit in units],
    )


def _follow_pauses(
    raw: mne.io.BaseRaw, path: Path, header: _Header, encoding: str
) -> None:
    """Place the annotations of EDF+D, whose records each state when they begin."""
    width = header.widths.sum()
    shape = ((path.stat().st_size - header.size) // width, width)
    records = np.memmap(path, np.uint8, "r", header.size, shape)
    columns = np.repeat(np.isin(header.labels, _NOTES), header.widths)
    starts, marks = [], []
    for record in records[:, columns]:
        notes = _TIMED_NOTES.findall(record.tobytes())
        if not notes:
            raise ValueError(
                "The file is discontinuous (EDF+D), but does not say when its records "
                "begin. Export each part of it as a continuous file."
            )
        starts.append(float(notes[0][0]))
        marks += [
            (float(onset), float(duration or 0), text.decode(encoding))
            for onset, duration, texts in notes
            for text in filter(None, texts.split(b"\x14"))
        ]
    step = 1 / raw.info["sfreq"]
    clock = np.add.outer(starts, step * np.arange(raw.n_times // len(starts))).ravel()
    onsets, durations, names = zip(*marks, strict=True) if marks else ([], [], [])
    annotations = mne.Annotations(onsets, durations, names)
    annotate_by_clock(raw, clock, annotations, step + _CLOCK_ROUNDING)
