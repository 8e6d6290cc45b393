"""A text table as its author meant it: its rows in order, and its cut trials."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._signal.names import is_electrode
from .failures import require_room
from .text import read_head
from .triggers import is_trigger_name

_COMMENTS = ("%", "#", "sep=")  # the last is Excel's
_MOST_COMMENTS = 100  # lines before the names
CLOCK = re.compile(
    r"(lsl|unix)?[\W_]*time[\W_]*(stamps?)?[\W_]*(m?s|sec\w*)?\W*", re.IGNORECASE
)
_TRIAL = re.compile(r"(epoch|trial)s?[\W_]*(id|idx|index|n[or]|num\w*)?", re.IGNORECASE)
_FEWEST_TRIALS, _FEWEST_SAMPLES = 2, 16
_PACKING = 4  # about how much smaller a table of numbers gets by compression


def parse_table(path: Path, options: dict[str, Any]) -> tuple[str, pd.DataFrame]:
    """Return the comments above the names, and the table."""
    is_packed = path.suffix.lower() in (".gz", ".bz2")
    require_room(path.stat().st_size * (_PACKING if is_packed else 1))
    skipped, head = options.pop("skiprows", 0), read_head(path)
    lines = head.text[: 2**20].splitlines()[skipped : skipped + _MOST_COMMENTS]
    is_comment = [
        not line.strip(" ,;\t") or line.lstrip('"').startswith(_COMMENTS)
        for line in lines
    ]
    start = is_comment.index(False) if False in is_comment else 0
    separator = max("\t;,|", key=lines[start].count)
    if separator not in lines[start]:
        separator = r"\s+"
    usual = {"sep": separator, "skipinitialspace": True, "encoding": head.encoding}
    options = usual | options
    if options["sep"] != "," and re.search(r"\d,\d", "".join(lines[start + 1 :])):
        options.setdefault("decimal", ",")
    # A row with one cell more than the names begins with its own name, as R writes it,
    # unless that last cell is empty.
    if lines[start + 1 : start + 2] and lines[start + 1].rstrip(" ").endswith(
        separator
    ):
        options.setdefault("index_col", False)
    table = pd.read_csv(path, skiprows=skipped + start, **options)
    table.columns = [" ".join(str(name).split()) for name in table.columns]
    if (empty := table.isna().all(axis=1)).any():
        table = table[~empty]
    return "\n".join(lines[:start]), table


def in_order(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows from the oldest on, without a column of their names."""
    numeric = table.select_dtypes("number").columns
    # Without a column of times, the first may count the rows.
    clock = next(filter(CLOCK.fullmatch, numeric), table.columns[0])
    if clock in numeric:
        steps = np.diff(table[clock].dropna().to_numpy())
        if len(steps) and np.mean(steps <= 0) > 0.95 and np.mean(steps < 0) > 0.001:
            table = table[::-1]
    if re.fullmatch(r"Unnamed: 0|", table.columns[0]):
        table = table.iloc[:, 1:]
    return table.reset_index(drop=True)


def without_marker_rows(table: pd.DataFrame, cue_column: str) -> pd.DataFrame:
    """Move a marker that has a row to itself onto the sample that follows."""
    signals = [n for n in table if n != cue_column and not CLOCK.fullmatch(n)]
    is_blank = table[signals].isna().all(axis=1)
    is_marker = (
        is_blank & ~table[cue_column].isin([0, "0", ""]) & table[cue_column].notna()
    )
    if not is_marker.any():
        return table
    moved = table[cue_column].where(is_marker).ffill().where(is_marker.shift(1) == 1)
    cues = moved.where(moved.notna(), table[cue_column])
    return table.assign(**{cue_column: cues})[~is_marker].reset_index(drop=True)


def find_cut_trials(
    table: pd.DataFrame, cue_column: str | None
) -> dict[str, np.ndarray] | None:
    """Return a table of cut trials as a file's variables; None if it is continuous.

    Its trials are numbered in a column, or its times start again with each.
    """
    clock = next((n for n in table.select_dtypes("number") if CLOCK.fullmatch(n)), None)
    counter = next(filter(_TRIAL.fullmatch, table.columns), None)
    is_first = np.zeros(len(table), bool)
    if clock is not None:
        times = table[clock].to_numpy()
        is_first[1:] = times[1:] - times[:-1] < -np.ptp(times) / 2
    restarts = is_first.any()
    if counter is not None:
        is_first[1:] |= _changes(table[counter])
    starts = np.r_[0, np.flatnonzero(is_first)]
    lengths = np.diff(starts, append=len(table))
    if len(starts) < _FEWEST_TRIALS or np.median(lengths) < _FEWEST_SAMPLES:
        return None
    constant = [n for n in table if not (_changes(table[n]) & ~is_first[1:]).any()]
    named = [name for name in table if is_trigger_name(name)]
    cues = [cue_column] if cue_column else named
    # Markers within the trials show that it is a recording, whose trials are numbered.
    if not set(cues) <= set(constant) or not (restarts or set(constant) - {counter}):
        return None

    others = [name for name in table if name not in constant and name != clock]
    signals = [name for name in others if holds_numbers(name, table[name])]
    for name in (
        n for n in others if n not in signals and table[n].nunique() <= len(starts)
    ):
        row = 2 + np.argmax(_changes(table[name]) & ~is_first[1:])
        raise ValueError(
            f"The column {name} changes within a trial, in row {row}. Give all of a "
            "trial's rows the same class, or remove that column."
        )
    rows = starts[:, None] + np.arange(lengths.min())
    variables = {
        name: column.to_numpy()
        if name in table.select_dtypes("number")
        else _words(column)
        for name, column in table.loc[starts, constant].items()
        if name != counter or name == cue_column
    }
    variables["rows"] = table[signals].to_numpy(float)[rows].swapaxes(1, 2)
    variables["channels"] = np.array(signals, str)
    return variables | ({"time": table[clock].to_numpy(float)[rows]} if clock else {})


def holds_numbers(name: str, column: pd.Series) -> bool:
    """Tell a column of numbers from one of words, and refuse one that is neither."""
    if pd.api.types.is_numeric_dtype(column):
        return bool(column.notna().any())
    numbers = pd.to_numeric(column.astype(str).str.replace(",", "."), errors="coerce")
    if numbers.notna().mean() < 0.1 and not is_electrode(
        name
    ):  # such as formatted times
        return False
    odd = column[numbers.isna() & column.notna()]
    odd = odd if len(odd) else column.dropna()
    raise ValueError(
        f"The column {name} has {odd.iloc[0]!r} in row {odd.index[0] + 1}, which is "
        "not read as a number. Correct it, or say how to read it, as in --reader "
        "decimal=, or --reader na_values=TEXT."
    )


def _changes(column: pd.Series) -> np.ndarray:
    codes, values = pd.factorize(column, use_na_sentinel=False)
    if not pd.api.types.is_numeric_dtype(column):
        codes = pd.factorize(_words(values.to_series()))[0][codes]
    return np.diff(codes) != 0


def _words(column: pd.Series) -> np.ndarray:
    return np.char.strip(column.fillna("").to_numpy(str))
