"""Finding a study's subjects, and reading one of them."""

import os
import re
import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

import joblib
import mne
import numpy as np
import pandas as pd

from .._files import readable
from .._inspection.scalp import positions
from .._reading.broken_off import TooShortError
from .._reading.events import FOR_FILES, compose, events_for, list_events, match_events
from .._reading.failures import is_table
from .._reading.formats import Recording, open_recording
from .._reading.recordings import naming, read_session
from .._reading.runs import split_runs
from .._signal.channels import list_names
from .._signal.window_settings import window_to_read
from .._warnings import BCI2DMLWarning, LeftOutWarning, as_ours, warn
from .listing import read_listing
from .plan import StudyPlan, as_names

Sessions = dict[str, mne.BaseEpochs]  # "" names the only one

# In order of preference; a study reads one kind.
_DATATYPES = ("eeg", "ieeg", "meg")
_HEADERS = (".edf", ".bdf", ".vhdr", ".set", ".fif", ".ds", ".con")
_VARIANTS = ("acquisitions", "descriptions", "processings")  # of one run
_LONGEST_NAME = 100
# Warnings and pyplot belong to the whole process, and a Dask worker may have threads.
_ONE_AT_A_TIME = threading.RLock()


@dataclass(frozen=True)
class Subject:
    """Where one person's recordings are."""

    name: str
    runs: dict[str, list[Any]]  # of each session
    sift: bool = False  # whether runs without the events belong to other tasks
    # The events that a table gives for single files, by session.
    events: Mapping[str, dict[str, str]] = field(default_factory=dict)
    # Who put the sessions in their order: the user on purpose, a list, or the alphabet.
    order: Literal["chosen", "listed", "sorted"] = "listed"


def folder_name(entity: str, name: str) -> str:
    """Return the folder of a subject or a session, whatever its name holds."""
    safe = quote(name.removeprefix(f"{entity}-"), safe="").replace(".", "%2E")
    if len(safe) > _LONGEST_NAME:
        safe = safe[:_LONGEST_NAME] + sha256(safe.encode()).hexdigest()[:8]
    return f"{entity}-{safe}"


def find_subjects(data: Any, chosen: Mapping[str, Any]) -> list[Subject]:
    """List the ``chosen`` subjects, sessions, tasks and runs of a root or a mapping."""
    wanted = {key: as_names(names) for key, names in chosen.items()}
    wanted = {key: names for key, names in wanted.items() if names is not None}
    if isinstance(data, Mapping):
        found = _from_mapping(data, wanted)
    elif isinstance(data, pd.DataFrame) or _is_table(data):
        table = data if isinstance(data, pd.DataFrame) else Path(data).expanduser()
        files, events = read_listing(table)
        found = [
            replace(subject, events=dict(events[subject.name]))
            for subject in _from_mapping(files, wanted)
        ]
    elif hasattr(data, "entities"):  # a BIDSPath selects by those that it has
        own = {f"{k}s": as_names(v) for k, v in data.entities.items() if v}
        own = {k: names for k, names in own.items() if k in (*chosen, *_VARIANTS)}
        found = _from_bids(Path(data.root or "."), own | wanted)
    elif isinstance(data, str | os.PathLike):
        found = _from_bids(Path(data).expanduser(), wanted)
    else:
        raise TypeError(
            "A study takes a BIDS folder, a table of files, or a dict from each "
            "subject to their runs, "
            f'such as {{"01": [raw1, raw2]}}; got {type(data).__name__}.'
        )
    if not found:
        raise ValueError("No subject has a recording that fits the whole selection.")
    return [_order_sessions(subject, wanted) for subject in found]


def _is_table(data: Any) -> bool:
    return isinstance(data, str | Path) and is_table(Path(data))


def _order_sessions(subject: Subject, wanted: dict[str, Any]) -> Subject:
    """Put the sessions in the order in which the user chose them, if they did."""
    if "sessions" not in wanted:
        return subject
    runs: dict[str, list[Any]] = {}
    for label in wanted["sessions"]:
        with suppress(ValueError):  # this subject lacks it
            days = _choose("sessions", {"sessions": [label]}, set(subject.runs))
            runs |= {day: subject.runs[day] for day in sorted(days)}
    return replace(subject, runs=runs, order="chosen")


def _from_mapping(data: Mapping[Any, Any], wanted: dict[str, Any]) -> list[Subject]:
    if extra := wanted.keys() & {"tasks", "runs"}:
        raise ValueError(
            f"{list_names(sorted(extra))} can only be chosen in a BIDS folder. Put "
            "just the runs that you want in the dict."
        )
    everyone = {
        name: _by_name("ses", runs if isinstance(runs, Mapping) else {"": runs})
        for name, runs in _by_name("sub", data).items()
    }
    names = _choose("subjects", wanted, set(everyone))
    days = _choose("sessions", wanted, {d for runs in everyone.values() for d in runs})
    return [
        Subject(name, {day: _as_list(runs[day]) for day in runs if day in days})
        for name, runs in everyone.items()
        if name in names and (days & runs.keys() or not runs)
    ]


def _by_name(entity: str, given: Mapping[Any, Any]) -> dict[str, Any]:
    names = [compose(readable(key)) for key in given]
    folders = [folder_name(entity, name).casefold() for name in names]
    if clash := [
        n for n, f in zip(names, folders, strict=True) if folders.count(f) > 1
    ]:
        raise ValueError(f"{list_names(clash)} would share a folder. Rename one.")
    return dict(zip(names, given.values(), strict=True))


def _as_list(runs: Any) -> list[Any]:
    one = isinstance(runs, str | Recording | np.ndarray)
    return list(runs) if not one and hasattr(runs, "__iter__") else [runs]


def _from_bids(root: Path, wanted: dict[str, Any]) -> list[Subject]:
    import mne_bids  # slow to import

    if not root.is_dir():
        raise FileNotFoundError(f"There is no folder {readable(root)}.")
    # By their names, since DataLad leaves a broken link for a file that is not fetched.
    files = (
        file for depth in ("*", "ses-*/*") for file in root.glob(f"sub-*/{depth}/sub-*")
    )
    found = (
        mne_bids.get_bids_path_from_fname(file.absolute(), check=False)
        for file in files
        if file.suffix.lower() in _HEADERS and file.parent.name in _DATATYPES
    )
    paths = [p for p in found if p.suffix in _DATATYPES and int(p.split or 1) == 1]
    if not paths:
        raise ValueError(
            f"{readable(root)} holds no recording such as "
            "sub-01/eeg/sub-01_task-imagery_eeg.edf. Give the root of a BIDS dataset, "
            "as mne_bids.write_raw_bids writes it."
        )
    datatype = min({path.datatype for path in paths}, key=_DATATYPES.index)
    everything = paths = [path for path in paths if path.datatype == datatype]
    for key in wanted:
        present = {getattr(path, key[:-1]) for path in everything} - {None}
        labels = _choose(key, wanted, present)
        paths = [path for path in paths if getattr(path, key[:-1]) in labels]
    runs: dict[str, dict[str, list[Any]]] = {}
    for path in sorted(_one_variant(paths), key=_recorded):
        runs.setdefault(path.subject, {}).setdefault(path.session or "", []).append(
            path
        )
    sift = len({path.task for path in paths}) > 1 and "tasks" not in wanted
    asked = _choose("subjects", wanted, {path.subject for path in everything})
    if runs and (lacking := asked - runs.keys()):
        warn(
            f"Subjects {list_names(sorted(lacking))} have no recording that fits the "
            "selection, and are left out.",
            LeftOutWarning,
        )
    return [Subject(name, days, sift, order="sorted") for name, days in runs.items()]


def _recorded(path: Any) -> list[str]:
    """Order files by their labels, with run 2 before run 10."""
    labels = [part or "" for part in (path.subject, path.session, path.run, path.task)]
    padded = (re.sub(r"\d+", lambda number: number[0].zfill(9), s) for s in labels)
    return [*padded, path.basename]


def _one_variant(paths: list[Any]) -> Iterator[Any]:
    """Yield one file of each run: the plainest, where it has several versions."""
    by_run: dict[Any, list[Any]] = {}
    for path in sorted(paths, key=lambda path: (len(path.basename), path.basename)):
        by_run.setdefault((path.subject, path.session, path.task, path.run), []).append(
            path
        )
    if unused := [path.basename for _, *others in by_run.values() for path in others]:
        warn(
            f"Left out other versions of the same runs: {list_names(unused, 4)}. To "
            "choose them instead, give a BIDSPath with their acquisition or "
            "description.",
            LeftOutWarning,
        )
    return (first for first, *_ in by_run.values())


def _choose(key: str, wanted: dict[str, Any], present: set[str]) -> set[str]:
    """Match labels such as 01, sub-01 and 1."""
    if key not in wanted:
        return present
    chosen = set()
    for given in wanted[key]:
        name = given.removeprefix({"tasks": "task-"}.get(key, f"{key[:3]}-"))
        same = {given, name} & present or {
            label
            for label in present
            if label.isdecimal() and name.isdecimal() and int(label) == int(name)
        }
        if not same:
            raise ValueError(
                f"There is no {key[:-1]} {given!r}. The {key} are: "
                f"{list_names(sorted(present - {''}), 24) or 'none'}."
            )
        chosen |= same
    return chosen


def read_subject(
    subject: Subject, plan: StudyPlan, options: Mapping[str, Any] | None
) -> Sessions:
    """Return the trials of each of a subject's sessions."""
    sessions, window = {}, window_to_read(plan.decoder)
    lacking = "There is no run with any of the events."
    for day, runs in subject.runs.items():
        if plan.events and (subject.sift or _differ_by_file(plan.events, runs)):
            runs = [run for run in runs if _has_cues(run, plan.events, options)]
        if parts := [part for run in runs for part in _split(run)]:
            events = (plan.events or {}) | subject.events.get(day, {})
            try:
                sessions[day] = read_session(parts, events or None, window, options)
            except TooShortError as error:
                lacking = str(error)
                warn(f"Left out session {day}. {error}", LeftOutWarning)
    if not sessions:
        raise ValueError(lacking)
    return sessions


def _has_cues(run: Any, events: Mapping[str, str], options: Any) -> bool:
    with naming(run.basename), warnings.catch_warnings(action="ignore"):
        found = list_events(open_recording(run, options))
    if not (
        has := any(
            match_events(event, found) for event in events_for(events, run.basename)
        )
    ):
        warn(f"Left out {run.basename}: it has no such event.", LeftOutWarning)
    return has


def _differ_by_file(events: Mapping[str, str], runs: list[Any]) -> bool:
    """Tell whether BIDS runs may have been left without events on purpose."""
    return any(FOR_FILES in key for key in events) and all(
        hasattr(run, "basename") for run in runs
    )


def _split(run: Any) -> list[Any]:
    """Take apart Epochs whose metadata number their runs."""
    if not isinstance(run, str | os.PathLike | Recording):
        raise TypeError(
            f"A run must be a path, a Raw or Epochs, got {type(run).__name__}. Wrap an "
            "array with mne.EpochsArray."
        )
    return list(split_runs(run).values())


def fingerprint(sessions: Sessions) -> str:
    """Hash all that was read, so that a changed file or sidecar is noticed."""
    return joblib.hash(
        [
            (
                day,
                epochs.get_data(copy=False),
                epochs.times,
                epochs.events,
                epochs.event_id,
                epochs.metadata["run"].tolist(),
                epochs.ch_names,
                epochs.get_channel_types(),
                positions(epochs.info),
                list(epochs.info["bads"]),
                epochs.info["description"],
            )
            for day, epochs in sessions.items()
        ]
    )


@contextmanager
def noting() -> Iterator[list[BCI2DMLWarning]]:
    """Yield a list that ends up with the block's warnings, each once."""
    notes: list[BCI2DMLWarning] = []
    with (
        _ONE_AT_A_TIME,
        warnings.catch_warnings(record=True) as caught,
        mne.use_log_level("warning"),
    ):
        warnings.simplefilter("always")
        yield notes
    notes.extend(as_ours(caught))
