"""CSV files that a spreadsheet opens without running anything."""

from pathlib import Path

import pandas as pd

from .._files import atomic_path

_FORMULA_STARTS = ("=", "+", "-", "@")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write ``table`` without its index, whole or not at all.

    Text that a spreadsheet would take for a formula gets a leading apostrophe.
    Numbers are written as they are.
    """
    inert = table.astype(object).map(_as_text).rename(columns=_as_text)
    with atomic_path(path) as scratch:
        # With both characters in the terminator, a cell that holds either is quoted.
        inert.to_csv(scratch, index=False, lineterminator="\r\n")


def _as_text(cell: object) -> object:
    if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS):
        return f"'{cell}"
    return cell
