"""Finished results on disk, each under a hash of all that it depends on."""

import ast
import json
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib.metadata import PackageNotFoundError, version
from itertools import count
from pathlib import Path

import joblib

from .._files import atomic_path
from .tasks import Failure, Result, Rows, Task, Workers

_LIBRARIES = ("mne", "numpy", "pymanopt", "pyriemann", "scikit-learn", "scipy", "torch")


def source_hash() -> str:
    """Hash the package's code and data, which can change while its version does not."""
    files = sorted(Path(__file__).parents[1].rglob("*"), key=Path.as_posix)
    code = [_bare_code(file.read_bytes()) for file in files if file.suffix == ".py"]
    data = [file.read_bytes() for file in files if file.suffix in (".h5", ".npz")]
    return _digest(b"".join(code + data))


def library_versions() -> str:
    """List the numerical libraries that are installed here."""
    found = []
    for name in _LIBRARIES:
        with suppress(PackageNotFoundError):
            found.append(f"{name} {version(name)}")
    return ", ".join(found)


class Store:
    """A small JSON file for each finished task: its rows, and its files' hashes."""

    def __init__(self, out: Path, remote_versions: Iterable[str]) -> None:
        (out / ".finished").mkdir(parents=True, exist_ok=True)
        self._out = out
        self._code = [source_hash(), *sorted({library_versions(), *remote_versions})]
        self._written = _written_files(out)
        self._current: set[str] = set()

    def fetch(self, task: Task, workers: Workers) -> Rows | Failure:
        """Return a task's saved rows; run it if they or its files have changed."""
        given = task.fingerprint or dict(task.arguments)
        call = (task.function, dict(task.label), given, task.folder)
        digest = joblib.hash((self._code, call), hash_name="sha1", coerce_mmap=True)
        key = f".finished/{digest}.json"
        with suppress(FileNotFoundError, ValueError):
            rows, hashes = json.loads((self._out / key).read_bytes())
            if hashes == {n: _digest((self._out / n).read_bytes()) for n in hashes}:
                self._current.update(hashes)
                return rows
        try:
            result = workers.run(task)
        except Exception as error:  # the task or its result could not be sent
            result = Failure.from_error(task.label, error)
        return result if isinstance(result, Failure) else self.write(key, result)

    def write(self, key: str, result: Result) -> Rows:
        """Save a result, and return its rows as they will be read back."""
        hashes = {name: _digest(content) for name, content in result.files.items()}
        text = json.dumps([result.rows, hashes], default=lambda array: array.tolist())
        self._current.update(hashes)
        for name in hashes:
            if (self._out / name).exists() and not self._is_ours(name):
                _set_aside(self._out / name)
        for name, content in {**result.files, key: text.encode()}.items():
            (self._out / name).parent.mkdir(parents=True, exist_ok=True)
            with atomic_path(self._out / name) as scratch:
                scratch.write_bytes(content)
        return json.loads(text)[0]

    def retire(self, folders: Collection[str]) -> None:
        """Set aside what earlier runs wrote in some folders, and this one did not."""
        for name in {name for name, _ in self._written} - self._current:
            if name.partition("/")[0] in folders and self._is_ours(name):
                _set_aside(self._out / name)

    def _is_ours(self, name: str) -> bool:
        path = self._out / name
        return path.is_file() and (name, _digest(path.read_bytes())) in self._written


def _written_files(out: Path) -> set[tuple[str, str]]:
    """Return the name and the hash of every file that a task has written here."""
    files: set[tuple[str, str]] = set()
    for path in (out / ".finished").glob("[!.]*.json"):
        with suppress(ValueError):
            files.update(json.loads(path.read_bytes())[1].items())
    return files


def _set_aside(path: Path) -> None:
    places = (path.parent / f"earlier-{number}" / path.name for number in count(1))
    place = next(place for place in places if not place.exists())
    place.parent.mkdir(exist_ok=True)
    path.rename(place)


def _digest(content: bytes) -> str:
    return sha256(content).hexdigest()


@cache
def _bare_code(source: bytes) -> bytes:
    """Drop comments, docstrings and layout, which change no result."""
    tree, documented = ast.parse(source), (ast.Module, ast.ClassDef, ast.FunctionDef)
    for node in ast.walk(tree):
        if isinstance(node, documented) and ast.get_docstring(node):
            del node.body[0]
    return ast.unparse(tree).encode()
