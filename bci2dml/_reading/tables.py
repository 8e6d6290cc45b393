"""Text tables: the OpenBCI GUI's, OpenViBE's, and any other with a row of names."""

import re
from pathlib import Path
from typing import Any

import mne
import numpy as np
import pandas as pd

from .._learner.base import check_positive
from .._signal.bandpass import STATED_TOLERANCE
from .._signal.channels import eeg_rows, list_names
from .._signal.description import set_types
from .._signal.names import is_electrode
from .._signal.sensors import find_steppers
from .cut_trials import AXES, find_trials
from .failures import explaining
from .marks import PAUSE, annotate_by_clock
from .rows import (
    CLOCK,
    find_cut_trials,
    holds_numbers,
    in_order,
    parse_table,
    without_marker_rows,
)
from .triggers import find_cues, is_trigger_name, require_parted

_OPENBCI_RATE = re.compile(r"%\s*Sample Rate\s*=\s*([\d.]+)", re.IGNORECASE)
_OPENVIBE_RATE = re.compile(r"Time:([\d.]+)Hz")
_OPENVIBE_EVENTS = ["Event Id", "Event Date", "Event Duration"]
_SKIP_TITLE = "If a title stands above their names, skip it with --reader skiprows=N."
_PAUSE = 1.001  # seconds; some programs stamp their rows to the second only


def read_table(path: Path, options: dict[str, Any]) -> tuple[Any, dict[str, str]]:
    """Open a table that has a row for each sample and a column for each channel.

    Return a Raw, or Epochs for cut trials, and the units that the format implies. The
    options ``sfreq`` and ``cue_column`` say what the file does not. The others go
    to ``pandas.read_csv``.
    """
    options = dict(options)
    sfreq, cue_column = options.pop("sfreq", None), options.pop("cue_column", None)
    with explaining(path):
        comments, table = parse_table(path, options)
    table = in_order(table)
    openbci = _OPENBCI_RATE.search(comments)
    openvibe = _OPENVIBE_RATE.fullmatch(table.columns[0])
    if stated := openbci or openvibe:
        sfreq = sfreq or float(stated[1])
    elif (epochs := _as_cut_trials(table, sfreq, cue_column)) is not None:
        return epochs, {}
    if sfreq is None:
        raise ValueError(
            "A table does not state its sampling rate. Give it with --sfreq, and the "
            "column of the cues with --cue-column. The columns are "
            f"{list_names(table.columns, 80)}. {_SKIP_TITLE}"
        )
    check_positive("The sampling rate", sfreq)
    if table.empty:
        raise ValueError("The table has no row of samples.")

    clock = marks = None
    if openvibe and cue_column is None:
        clock, marks = table.iloc[:, 0].to_numpy(float), _openvibe_marks(table)
    elif (cue_column := _find_cue_column(table, cue_column)) is not None:
        table = without_marker_rows(table, cue_column)
        marks = _column_marks(table.pop(cue_column), sfreq)
    raw = _to_raw(table, sfreq)
    if clock is not None and marks is not None:
        annotate_by_clock(raw, clock, marks, 2 / sfreq)
    elif marks is not None:
        raw.set_annotations(marks)
    if not openvibe:
        raw.annotations.append(_check_clock(table, sfreq) / sfreq, 0, PAUSE)
    return raw, dict.fromkeys(raw.ch_names if openbci else (), "uV")


def _as_cut_trials(table: pd.DataFrame, sfreq: Any, wanted: Any) -> Any:
    named = wanted and _find_cue_column(table, wanted)
    if table.empty or (variables := find_cut_trials(table, named)) is None:
        return None
    given = {"sfreq": sfreq, "cue_column": named, "axes": list(AXES)}
    return find_trials(variables, {key: value for key, value in given.items() if value})


def _find_cue_column(table: pd.DataFrame, wanted: Any) -> str | None:
    if wanted is None:
        named = [
            n for n in table.columns if is_trigger_name(n) and table[n].nunique() > 1
        ]
        return named[0] if len(named) == 1 else None
    by_key = {name.casefold(): name for name in table.columns}
    if (found := by_key.get(str(wanted).strip().casefold())) is None:
        raise ValueError(
            f"There is no column {wanted!r} for the cues. The columns are "
            f"{list_names(table.columns, 80)}. {_SKIP_TITLE}"
        )
    return found


def _column_marks(column: pd.Series, sfreq: float) -> mne.Annotations:
    """Return a cue wherever a column changes to anything but 0 or a blank."""
    if pd.api.types.is_numeric_dtype(column):
        values = column.fillna(0).to_numpy(float)
        if (values == values.round()).all():
            samples, _, codes = find_cues(values.astype(np.int64), sfreq).T
            require_parted(column.name, samples, values[samples - 1], codes)
            return mne.Annotations(samples / sfreq, 0, codes.astype(str))
    texts = (
        column.fillna("").astype(str).str.strip().replace(["0", "0.0"], "").to_numpy()
    )
    samples = np.flatnonzero((texts != np.r_[[""], texts[:-1]]) & (texts != ""))
    require_parted(column.name, samples, texts[samples - 1], texts[samples])
    return mne.Annotations(samples / sfreq, 0, list(texts[samples]))


def _check_clock(table: pd.DataFrame, sfreq: float) -> np.ndarray:
    """Refuse a rate that the times contradict, and return the rows after pauses."""
    names = [n for n in table.select_dtypes("number") if CLOCK.fullmatch(n)]
    stride, none = round(2 * sfreq) + 1, np.empty(0)
    if not names or len(table) <= stride:
        return none
    clock = table[names[0]].to_numpy(float)
    step = np.median(clock[stride:] - clock[:-stride]) / stride
    if not step > 0 or step == 1:  # no times, or perhaps the samples' numbers
        return none
    clock = clock / 1000 ** np.round(np.log10(step * sfreq) / 3)  # ms or µs to seconds
    steps = np.diff(clock)
    jumps = np.flatnonzero(abs(steps) > _PAUSE)
    # Samples that were only delivered late catch up again.
    later = np.minimum(jumps + stride, len(clock) - 1)
    pauses = jumps[abs(clock[later] - clock[jumps] - (later - jumps) / sfreq) > _PAUSE]
    interval = np.delete(steps, pauses).mean()
    if interval > 0 and abs(interval * sfreq - 1) > STATED_TOLERANCE:
        raise ValueError(
            f"The column {names[0]} shows {1 / interval:.4g} samples a second, but "
            f"they are read as {sfreq:g}. Check --sfreq, or whether samples were lost."
        )
    return pauses + 1


def _openvibe_marks(table: pd.DataFrame) -> mne.Annotations:
    if not set(_OPENVIBE_EVENTS) <= set(table.columns):
        raise ValueError(
            f"OpenViBE's columns {list_names(_OPENVIBE_EVENTS)} are missing."
        )
    marks: list[tuple[str, str]] = []
    cells = pd.concat([table.pop(name) for name in _OPENVIBE_EVENTS], axis=1)
    for names, dates, _ in (
        cells.dropna(subset=_OPENVIBE_EVENTS[:2]).astype(str).to_numpy()
    ):
        # Events of one block are joined, as 33282:769.
        marks += zip(dates.split(":"), names.split(":"), strict=True)
    names = [name.strip().removesuffix(".0") for _, name in marks]
    return mne.Annotations(
        [float(date.replace(",", ".")) for date, _ in marks], 0, names
    )


def _to_raw(table: pd.DataFrame, sfreq: float) -> mne.io.BaseRaw:
    names = [name for name in table.columns if holds_numbers(name, table[name])]
    are_samples = [re.fullmatch(r"-?\d+[.,]\d.*|-\d+", name) for name in names]
    if 2 * sum(map(bool, are_samples)) >= len(names):
        raise ValueError(
            "The table's first row must name its columns, above rows of numbers. Skip "
            "any title with --reader skiprows=N, or number the columns with --reader "
            "header=none."
        )
    data = np.empty((len(names), len(table)))
    for row, name in enumerate(names):
        data[row] = table[name]
    info = mne.create_info(names, sfreq, "eeg", verbose="error")
    # Before any names are given to them in order, the columns must be the cap's alone.
    steps = find_steppers(np.nan_to_num(data[:, None, :5000]))
    others = [
        i for i, n in enumerate(names) if CLOCK.fullmatch(n) or is_trigger_name(n)
    ]
    steps[others] = True
    eeg = [row for row in eeg_rows(info) if is_electrode(names[row]) or not steps[row]]
    raw = mne.io.RawArray(data, info, verbose="error")
    set_types(raw, dict.fromkeys(set(range(len(names))) - set(eeg), "misc"))
    return raw
