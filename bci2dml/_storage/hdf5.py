"""Trees of saved state in HDF5 files; docs/file-format.md describes the layout."""

import hashlib
import io
import json
from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import h5py
import numpy as np

from .. import __version__
from .._files import atomic_path
from .format_1 import from_format_1
from .format_2 import from_format_2
from .format_3 import from_format_3
from .format_4 import from_format_4
from .records import Tree

FORMAT_VERSION = 5

_HDF5 = b"\x89HDF\r\n\x1a\n"
_MARK = b"bci2dml sha256 "
_WORTH_PACKING = 4096  # bytes; a smaller array grows by the index of its chunks
_HEAD = 512  # bytes that HDF5 leaves to the writer

Model = TypeVar("Model")


def write(what: str, tree: Tree, path: str | PathLike[str], overwrite: bool) -> None:
    """Save a decoder, filter or prior whole, or leave the path as it was."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Give the name of a file.")
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists. Pass overwrite=True to replace it.")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"The folder {path.parent} does not exist. Create it.")
    arrays: dict[str, np.ndarray] = {}
    contents = json.dumps(_encode({what: tree}, "/arrays", arrays)).encode()
    buffer = io.BytesIO()
    with h5py.File(buffer, "w", libver="v110", userblock_size=_HEAD) as file:
        file.attrs["format"] = "bci2dml"
        file.attrs["format_version"] = FORMAT_VERSION
        file.attrs["written_by"] = f"bci2dml {__version__}"
        for name, array in {
            "contents": np.frombuffer(contents, np.uint8),
            **arrays,
        }.items():
            _store(file, name, array)
    body = buffer.getbuffer()[_HEAD:]
    with atomic_path(path) as scratch, scratch.open("wb") as out:
        out.writelines([_head(body), body])


def read(what: str, load: Callable[[Tree], Model], path: str | PathLike[str]) -> Model:
    """Check a file, and ``load`` the decoder, filter or prior that it should hold."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    with path.open("rb") as file:
        head = file.read(_HEAD + len(_HDF5))
    version = 0
    trees: dict[str, Tree] = {}
    try:
        if head.startswith((_MARK, _HDF5)) or head[_HEAD:] == _HDF5:
            version, trees = _read_trees(path.read_bytes())
        if what in trees:
            return load(trees[what])
    except PermissionError:
        raise
    except (OSError, LookupError, TypeError, ValueError, RuntimeError) as error:
        raise ValueError(
            f"{path} is truncated or damaged ({error}). Copy it again from where it "
            "was saved."
        ) from error
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, and this bci2dml ({__version__}) "
            f"reads up to {FORMAT_VERSION}. Upgrade bci2dml."
        )
    for found in trees:
        raise ValueError(f"{path} holds a {found}. Open it with read_{found}.")
    raise ValueError(f"{path} is not a bci2dml file. Give one that save() wrote.")


def digest(tree: Tree) -> str:
    """Return a hash of a tree's contents, which saving and reading do not change."""
    arrays: dict[str, np.ndarray] = {}
    hashed = hashlib.sha256(
        json.dumps(_encode(tree, "", arrays), sort_keys=True).encode()
    )
    for name in sorted(arrays):
        hashed.update(arrays[name].tobytes())
    return hashed.hexdigest()


def _head(body: bytes | memoryview) -> bytes:
    return (_MARK + hashlib.sha256(body).hexdigest().encode() + b"\n").ljust(
        _HEAD, b"\0"
    )


def _store(file: h5py.File, name: str, array: np.ndarray) -> None:
    if array.nbytes < _WORTH_PACKING:
        file.create_dataset(name, data=array)
    else:
        file.create_dataset(name, data=array, compression="gzip", shuffle=True)


def _read_trees(data: bytes) -> tuple[int, dict[str, Tree]]:
    # Text attributes are never read, since HDF5 can hang on a damaged one.
    with h5py.File(io.BytesIO(data), "r") as file:
        ours = "format_version" in file.attrs and "written_by" in file.attrs
        version = int(file.attrs["format_version"]) if ours else 0
        if version > FORMAT_VERSION or not (ours or data.startswith(_MARK)):
            return version, {}
        plain = version == 1 and data.startswith(_HDF5)
        if not plain and data[:_HEAD] != _head(memoryview(data)[_HEAD:]):
            raise ValueError("its checksum does not match")
        tree = _decode(json.loads(file["contents"][()].tobytes()), file)
        if version < 2:
            tree = from_format_1(tree, data if "events" in file.attrs else None)
        if version < 3:
            tree = from_format_2(tree)
        if version < 4:
            tree = from_format_3(tree)
        if version < 5:
            tree = from_format_4(tree)
        return version, tree


def _encode(value: Any, name: str, arrays: dict[str, np.ndarray]) -> Any:
    """Return a value in JSON's terms, putting its numeric arrays aside."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, slice):
        return {"slice": _encode([value.start, value.stop, value.step], name, arrays)}
    if isinstance(value, list | tuple):
        items = [_encode(item, f"{name}/{i}", arrays) for i, item in enumerate(value)]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, Mapping):
        if all(isinstance(key, str) and key not in _FORMS for key in value):
            return {k: _encode(v, f"{name}/{k}", arrays) for k, v in value.items()}
        return {"pairs": _encode([list(pair) for pair in value.items()], name, arrays)}
    array = np.asarray(value)
    if not array.ndim:
        raise TypeError(f"{name} is a {type(value).__name__}, which cannot be saved.")
    if array.dtype.kind not in "biuf":
        return {"strings": _encode(array.tolist(), name, arrays)}
    arrays[name] = array
    return {"array": name}


_FORMS: dict[str, Callable[[Any, h5py.File], Any]] = {
    "tuple": lambda items, _: tuple(items),
    "slice": lambda items, _: slice(*items),
    "pairs": lambda items, _: dict(items),
    "strings": lambda items, _: np.array(items),
    "array": lambda name, file: file[name][()],
}


def _decode(value: Any, file: h5py.File) -> Any:
    if isinstance(value, list):
        return [_decode(item, file) for item in value]
    if not isinstance(value, dict):
        return value
    decoded = {key: _decode(item, file) for key, item in value.items()}
    for form in decoded.keys() & _FORMS.keys():
        return _FORMS[form](decoded[form], file)
    return decoded
