"""The variables of a MATLAB or NumPy file, by flat names such as ``data.trial``."""

import zipfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from pymatreader import read_mat

from .failures import explaining, require_room

_HISTORY = "cfg"  # FieldTrip keeps every earlier step's settings there


def read_variables(path: Path) -> dict[str, np.ndarray]:
    """Return the arrays of numbers or text; cells of one shape become a first axis."""
    with explaining(path):
        is_npz = path.suffix.lower() == ".npz"
        size = _unpacked_size(path) if is_npz else path.stat().st_size
    require_room(size)
    with explaining(path):
        return dict(_flatten("", _read_npz(path) if is_npz else read_mat(path)))


def _unpacked_size(path: Path) -> int:
    with zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())


def _read_npz(path: Path) -> dict[str, np.ndarray]:
    arrays = {}
    with np.load(path, allow_pickle=False) as archive:
        for name in archive.files:
            arrays[name] = np.empty(0, object)
            with suppress(ValueError):  # Python objects, whose loading would run code
                arrays[name] = np.squeeze(archive[name])
    return arrays


def _flatten(name: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            if key != _HISTORY and not key.startswith("__"):
                yield from _flatten(f"{name}.{key}" if name else key, item)
    elif isinstance(value, list):
        yield from _flatten_cells(name, value)
    elif (array := np.asarray(value)).dtype.names:
        yield from _flatten(name, {key: array[key] for key in array.dtype.names})
    else:
        is_text = array.dtype.kind in "SU"
        yield name, np.char.strip(array.astype(str)) if is_text else array


def _flatten_cells(name: str, cells: list[Any]) -> Iterator[tuple[str, np.ndarray]]:
    if cells and all(isinstance(cell, Mapping) for cell in cells):
        shared = [key for key in cells[0] if all(key in cell for cell in cells)]
        yield from _flatten(
            name, {key: [cell[key] for cell in cells] for key in shared}
        )
        return
    parts = [dict(_flatten("", cell)).get("") for cell in cells]
    arrays = [part for part in parts if part is not None]
    if not arrays or len(arrays) < len(cells) or len({a.ndim for a in arrays}) > 1:
        return
    if arrays[0].ndim > 2:  # such as one for each session
        yield from ((f"{name}{{{n}}}", a) for n, a in enumerate(arrays, start=1))
        return
    # Trials of unequal length are filled up with NaN, which marks where they end.
    shapes = np.array([array.shape for array in arrays], int)
    if (shapes == shapes[0]).all():
        yield name, np.array(arrays)
    elif all(array.dtype.kind == "f" for array in arrays):
        stacked = np.full((len(arrays), *shapes.max(axis=0)), np.nan)
        for target, array in zip(stacked, arrays, strict=True):
            target[tuple(map(slice, array.shape))] = array
        yield name, stacked
