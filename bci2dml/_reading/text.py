"""Bytes into text, whatever the encoding and the compression."""

import fileinput
from pathlib import Path
from typing import NamedTuple

import charset_normalizer

# What spreadsheets and recorders write. Among more, a lone µ could be any letter.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "utf_16_le"]
_HEAD_BYTES = 2**24


class Text(NamedTuple):
    """Some text, and the encoding that it came in."""

    text: str
    encoding: str


def decode(data: bytes) -> Text:
    """Return bytes as text."""
    found = charset_normalizer.from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=10, preemptive_behaviour=False
    )
    if not found:
        raise ValueError("It is not text in UTF-8, UTF-16 or Windows-1252")
    best = min(found, key=lambda m: ("\0" in str(m), _ENCODINGS.index(m.encoding)))
    return Text(str(best), best.encoding)


def read_head(path: Path) -> Text:
    """Return the beginning of a text file, or all of a short one."""
    with fileinput.hook_compressed(path, "rb") as file:
        return decode(file.read(_HEAD_BYTES))
