"""Writing a file whole or not at all, and writing its name."""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_WAITS = 0.01, 0.03, 0.1, 0.3, 1.0  # seconds


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path beside ``path``, and move it there if all went well."""
    # The suffix is kept because writers pick their format by it.
    scratch = path.with_name(f".partial-{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        _replace(scratch, path)
    finally:
        with suppress(PermissionError):
            scratch.unlink(missing_ok=True)


def _replace(scratch: Path, path: Path) -> None:
    """Try again, since Windows refuses while a scanner or a reader holds a file."""
    for seconds in _WAITS:
        with suppress(PermissionError):
            scratch.replace(path)
            return
        time.sleep(seconds)
    scratch.replace(path)


def readable(name: object) -> str:
    """Return a file name or an argument as text, with any stray byte spelled out."""
    return str(name).encode(errors="surrogateescape").decode(errors="backslashreplace")
