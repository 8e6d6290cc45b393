"""What a decoder keeps of how its training files were read, for the next ones."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .._signal.channels import match_channels
from .._signal.faults import too_many
from .formats import Recording, open_recording

_KEPT: tuple[str, ...] = ("channels", "types", "unit", "montage", "sfreq", "cue_column")
_KEPT += ("signal", "names", "axes")  # of a file of cut trials


def to_remember(
    options: Mapping[str, Any] | None, source: Any
) -> dict[str, Any] | None:
    """Return what the user said about a file's channels, with that file's format."""
    kept = {key: value for key, value in (options or {}).items() if key in _KEPT}
    return kept | {"format": _format(source)} if kept else None


def open_as_before(
    path: Path,
    options: Mapping[str, Any] | None,
    remembered: Mapping[str, Any] | None,
    trained_on: Sequence[str] | None,
) -> Recording:
    """Open a file with what is remembered, unless the options say otherwise.

    A file in another format may have been converted, and then only lacks the names.
    """
    given, kept = dict(options or {}), dict(remembered or {})
    if kept.pop("format", None) != _format(path):
        kept = {
            key: kept[key] for key in kept.keys() & {"channels", "types", "montage"}
        }
    if "channels" in kept and "channels" not in given:
        with warnings.catch_warnings(action="ignore"):
            plain = open_recording(
                path,
                {
                    k: v
                    for k, v in (kept | given).items()
                    if k not in ("channels", "types", "montage")
                },
            )
        if has_names(plain.ch_names, trained_on):
            kept = {key: kept[key] for key in kept.keys() - {"channels", "types"}}
        del plain
    return open_recording(path, kept | given)


def has_names(names: Sequence[str], trained_on: Sequence[str] | None) -> bool:
    """Tell whether a source already names most of a decoder's channels."""
    return bool(trained_on) and not too_many(
        match_channels(trained_on or (), names) < 0
    )


def _format(source: Any) -> str:
    return Path(source).suffix.lower() if isinstance(source, str | os.PathLike) else ""
