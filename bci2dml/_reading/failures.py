"""Saying why a file cannot be read, and calling it truncated only on evidence."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import mne

from .._signal.limits import require_memory

_TABLES = (".csv", ".tsv", ".txt")
TRUNCATED = (
    "The file is truncated: it ends before its header or its markers say it should. "
    "Copy it again, or open it in MNE and save what is left as FIF."
)
ARRAYS = (".mat", ".npz")
_LARGEST = 8 * 2**30  # bytes
# On a truncated file their readers raise such errors as IndexError, which name no
# cause.
_UNCHECKED = (".gdf", ".set", ".vhdr", ".xdf", ".xdfz", *ARRAYS)
_DELIBERATE = (RuntimeError, TypeError, FileNotFoundError)
_MARKER_SLACK = 1.0  # s; a recorder may note a marker while it stops


def require_file(path: Path) -> None:
    """Refuse a path that is absent or empty, or is only a part of a recording."""
    if not path.exists():
        message = "No such file."
        if path.is_symlink():
            message += " It links to data that are not there. Fetch them (datalad get)."
        raise FileNotFoundError(message)
    if path.is_file() and not path.stat().st_size:
        raise ValueError("The file is empty.")
    for parts, header in (
        ((".eeg", ".vmrk", ".dat"), path.with_name(f"{path.stem}.vhdr")),
        ((".fdt",), path.with_name(f"{path.stem}.set")),
    ):
        if path.suffix.lower() in parts and header.exists():
            raise ValueError(f"This recording opens by its header: {header.name}.")


def is_table(path: Path) -> bool:
    """Tell whether a file is named as a text table, which may be compressed."""
    return path.name.lower().removesuffix(".gz").removesuffix(".bz2").endswith(_TABLES)


def require_room(n_bytes: int) -> None:
    """Refuse a file that must be read whole, if it is too large once unpacked."""
    if n_bytes > _LARGEST:
        raise ValueError(
            f"The file holds about {n_bytes / 2**30:.0f} GiB, and at most "
            f"{_LARGEST // 2**30} GiB are read in this format. Split it into runs, or "
            "save it as FIF."
        )
    require_memory(2 * n_bytes, task="Reading the file", reduce="it, as into runs")


@contextmanager
def explaining(path: Path) -> Iterator[None]:
    """Turn whatever a reader raises into a ValueError with a cause and a way out."""
    try:
        yield
    except (MemoryError, ImportError, PermissionError):
        raise
    except Exception as error:
        raise ValueError(f"Cannot read {_explain(path, error)}") from error


def _explain(path: Path, error: Exception) -> str:
    suffix = path.suffix.lower()
    if path.is_dir() and not suffix[1:].isalpha():
        if any(path.glob("sub-*")) or path.name.startswith(("sub-", "ses-")):
            return (
                "a folder of a BIDS dataset as one recording. Name one person's data "
                "files, as in sub-01/eeg/*_eeg.edf; their sidecars are read with them."
            )
        return "a folder. Name the recordings in it."
    if suffix in (".xls", ".xlsx"):
        return "a workbook. Save its sheet as CSV."
    if suffix == ".npy":
        return (
            "a single array, which has no labels. Save both with "
            "numpy.savez(name, X=trials, y=labels, sfreq=rate)."
        )
    if is_table(path) and isinstance(error, UnicodeError):
        return "the file as text. Name its encoding, as in --reader encoding=cp1252."
    said = f"The reader says: {str(error).strip('. ') or type(error).__name__}."
    if suffix in _UNCHECKED and not isinstance(error, _DELIBERATE):
        return f"the file, which may be truncated or of another format. {said}"
    return (
        f"the file. {said} Give the reader its arguments with --reader NAME=VALUE, or "
        "convert the recording to FIF, EDF or BrainVision."
    )


def require_whole_fif(path: Path) -> None:
    """Refuse a FIF file that ends too soon, which MNE would read up to there."""
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        try:
            with mne.use_log_level("warning"):
                mne.io.show_fiff(path, read_limit=0)
        except (RuntimeWarning, EOFError) as error:
            raise ValueError(TRUNCATED) from error
        except Exception:  # its reader says why
            return


def require_whole_data(path: Path, raw: mne.io.BaseRaw) -> None:
    """Refuse a recording whose data file ends before its header or its markers do."""
    try:
        raw.get_data(start=max(raw.n_times - 1, 0), verbose="error")
    except (ValueError, RuntimeError) as error:
        raise ValueError(TRUNCATED) from error
    if path.suffix.lower() != ".vhdr":
        return
    # MNE takes the length from the data file's size, and drops the markers beyond it.
    if (markers := path.with_suffix(".vmrk")).is_file():
        with mne.use_log_level("error"):
            onsets = mne.read_annotations(markers, raw.info["sfreq"]).onset
        if onsets.max(initial=0) > raw.times[-1] + _MARKER_SLACK:
            raise ValueError(TRUNCATED)
