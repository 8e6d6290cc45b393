"""From files to labelled trials."""

import os
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, TypeAlias

import mne
import numpy as np
from sklearn.base import clone

from .._files import readable
from .._signal.bandpass import BandpassWindow
from .._signal.channels import list_names
from .._signal.labels import is_respelt
from .._signal.trials import load_epochs
from .bids import locate
from .broken_off import count_if_broken_off, join_short_runs
from .epoching import cut_trials, number_classes
from .events import (
    FOR_FILES,
    describe_events,
    event_names,
    events_for,
    list_events,
    match_events,
)
from .formats import Recording, open_recording
from .runs import join_runs, split_runs

Source: TypeAlias = str | os.PathLike[str] | Recording


@contextmanager
def naming(path: Path | str) -> Iterator[None]:
    """Put the file's name in front of any complaint about its contents."""
    try:
        yield
    except (ValueError, FileNotFoundError) as error:
        raise ValueError(readable(f"{path}: {error}")) from error


def read_session(
    sources: Sequence[Source],
    classes: Mapping[str, str] | None,
    window: BandpassWindow,
    options: Mapping[str, Any] | None = None,
) -> mne.BaseEpochs:
    """Take each source as one run, and return the trials that ``window`` needs.

    A source is a path, an ``mne_bids.BIDSPath``, a Raw or Epochs, which is not changed.
    ``classes`` gives the class of each event to use, and may be None for epochs.
    ``options`` go to `open_recording`. The result's ``event_id`` holds the classes,
    and its ``metadata["run"]`` the files' names, or else the sources' numbers.
    """
    runs: dict[str, mne.BaseEpochs] = {}
    found, broken_off = {}, {}
    spellings: list[str] = []
    for source, (name, title) in zip(sources, _name_runs(sources), strict=True):
        with naming(title):
            opened = isinstance(source, Recording)
            recording: Any = source if opened else open_recording(source, options)
            is_cut = isinstance(recording, mne.BaseEpochs)
            recording = load_epochs(recording) if is_cut else recording
            found[title] = events = list_events(recording)
            cues = {e: _usual_spelling(e, spellings) for e in events if is_cut}
            cues = events_for(classes, name) if classes else cues
            if (counts := count_if_broken_off(recording, events, cues)) is not None:
                broken_off[name] = counts
                if not counts.total():
                    continue
            epochs = cut_trials(recording, events, cues, window, name)
            for run, part in ({None: epochs} if opened else split_runs(epochs)).items():
                runs[name if run is None else f"{name} {run}"] = part
            # A dry run, for errors that name the file; warnings come with the real one.
            with warnings.catch_warnings(action="ignore"):
                clone(window).fit_transform(epochs)
    joined_to = join_short_runs(list(runs), broken_off)
    for key in classes or {}:
        pattern, _, event = key.rpartition(FOR_FILES)
        if not pattern or any(fnmatch(Path(name).name, pattern) for name in runs):
            require_events([event], found)
    codes = number_classes(
        {label for epochs in runs.values() for label in epochs.event_id}
    )
    for epochs in runs.values():
        epochs.events[:, 2] = [codes[label] for label in event_names(epochs)]
        epochs.event_id = codes
    joined = join_runs(runs)
    joined.metadata["run"] = joined.metadata["run"].replace(joined_to)
    return joined


def _usual_spelling(name: str, earlier: list[str]) -> str:
    """Note an event's name, and return the first spelling in which it came."""
    earlier.append(name)
    return next(other for other in earlier if is_respelt(other, name))


def require_one_task(names: Iterable[str], classes: Mapping[str, str] | None) -> None:
    """Refuse files of several BIDS tasks, unless each has events of its own."""
    patterns = {key.rpartition(FOR_FILES)[0] for key in classes or ()}
    files = (Path(name).name for name in names)
    plain = (name for name in files if not any(fnmatch(name, p) for p in patterns))
    found = (re.search(r"_task-([^\W_]+)", name) for name in plain)
    if len(tasks := sorted({match[1] for match in found if match})) > 1:
        raise ValueError(
            f"The tasks {list_names(tasks)} have the same events, and one score would "
            "mix them. Choose one, with --tasks or by its files. To pool them, name "
            "them all in --tasks, or give each its events with --events-for."
        )


def require_events(
    wanted: Sequence[str], found: Mapping[Any, Mapping[str, np.ndarray]]
) -> None:
    """Refuse an event that no file has, listing those that they do have."""
    for name in wanted:
        if not any(match_events(name, events) for events in found.values()):
            listed = (f"{p} has {describe_events(e)}" for p, e in found.items())
            raise ValueError(f"There is no event {name!r}. {'; '.join(listed)}.")


def _name_runs(sources: Sequence[Source]) -> list[tuple[str, str]]:
    """Return each run's name in the results, and its fuller name for errors."""
    paths = {
        n: locate(s) for n, s in enumerate(sources) if not isinstance(s, Recording)
    }
    resolved = [path.resolve() for path in paths.values()]
    for path, target in zip(paths.values(), resolved, strict=True):
        if resolved.count(target) > 1:
            raise ValueError(
                f"{path} is given twice, so its trials would be tested on themselves. "
                "Give each file once."
            )
    clash = len({path.name for path in paths.values()}) < len(paths)
    return [
        (readable(paths[n] if clash else paths[n].name), readable(paths[n]))
        if n in paths
        else (str(n + 1), f"Run {n + 1}")
        for n in range(len(sources))
    ]
