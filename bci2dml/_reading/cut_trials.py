"""Trials that a lab has cut itself, found among a file's variables by their shapes.

Names only settle a tie, and tell the sampling rate from other single numbers. What two
readings leave open is asked for.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import permutations
from typing import Any, NamedTuple

import mne
import numpy as np
import pandas as pd

from .._learner.base import check_positive
from .._signal.bandpass import STATED_TOLERANCE
from .._signal.channels import list_names
from .._signal.description import numbered_names
from .._signal.limits import MAX_CHANNELS, require_memory

Variables = Mapping[str, np.ndarray]

AXES = ("trials", "channels", "times")
_OPTIONS = {"signal", "cue_column", "names", "axes", "sfreq"}
_LABELS = re.compile(
    r"(true|class|trial)?(y|labels?|class(es)?|targets?|conditions?|trialinfo)"
    r"(train|test|\(:,1\))?"
)
_NAMES = re.compile(r"(ch(an(nel)?)?s?|electrodes?)(names?|labels?|locs)?|labels?|clab")
_RATE = re.compile(r"(samp\w*|s)?(rate|freq(uency)?|fs|hz)(hz)?|sr|sf|fsamp(le)?")
_START = re.compile(r"[tx]min|tstart")
_RUNS = re.compile(r"(run|session)s?(ids?|idx|index|numbers?)?")
_MOST_CLASSES = 32
_TIMES_LONGER = 4  # an axis that is so much longer than the other is time
_NO_LABEL = "unlabelled"


class Findings(NamedTuple):
    """How a file of cut trials was read. It travels in ``info["temp"]``."""

    summary: str
    start: float | None  # the first sample's time from the cue, if the file says


def find_trials(
    variables: Variables, options: Mapping[str, Any], n_named: int | None = None
) -> mne.BaseEpochs:
    """Return Epochs whose axis starts at 0, in the file's own numbers.

    ``n_named`` is how many channels the user has named, if any.
    """
    if unknown := options.keys() - _OPTIONS:
        raise ValueError(
            f"A file of cut trials takes no {list_names(sorted(unknown))}. With "
            "--reader it takes signal, names and axes."
        )
    file = _File(_with_columns(variables), options)
    signal = file.find_signal()
    shape = variables[signal].shape
    labels = file.choose("cue_column", file.label_candidates(shape), _LABELS, signal)
    unique = file.name_candidates(shape)
    names = file.choose(
        "names", [name for name in unique if name != labels], _NAMES, signal
    )
    times = file.find_times(shape)
    n_labels, n_names = [
        len(file.variables[name]) if name else None for name in (labels, names)
    ]
    axes = file.order_axes(signal, n_labels, n_names, times, n_named)
    data = variables[signal].transpose(axes)
    times = times if times is not None and times.shape[-1] == data.shape[2] else None
    sfreq, source = file.find_rate(times)
    data, start = _shared_stretch(data, times, sfreq)
    if start is None and (stated := file.scalars(_START)):
        start = float(variables[stated[0]])

    require_memory(8 * data.size, task="Reading the trials", reduce="their number")
    texts = (
        _as_text(file.variables[labels]) if labels else np.full(len(data), _NO_LABEL)
    )
    classes, codes = np.unique(texts, return_inverse=True)
    runs = file.find_runs(len(data), labels)
    channels = file.variables[names].tolist() if names else [None] * data.shape[1]
    epochs = mne.EpochsArray(
        np.array(data, float, order="C"),
        mne.create_info(numbered_names(channels), sfreq, "eeg"),
        np.c_[data.shape[2] * np.arange(len(data)), 0 * codes, codes + 1],
        event_id={str(name): code for code, name in enumerate(classes, start=1)},
        metadata=runs and pd.DataFrame({"run": _as_text(file.variables[runs])}),
        verbose="error",
    )
    order = " x ".join(f"{n} {AXES[axes.index(a)]}" for a, n in enumerate(shape))
    found = {
        "signal": f"{signal} ({order})",
        "labels": labels,
        "channels' names": names,
    }
    found |= {"sampling rate": source, "runs": runs}
    found["cue"] = None if start is None else f"{-start + 0:g} s after the first sample"
    lines = (f"{key + ':':<17}{value or 'not found'}" for key, value in found.items())
    epochs.info["temp"] = Findings("\n".join(lines), start)
    return epochs


def findings_of(recording: Any) -> Findings | None:
    """Return how a recording was read, if it came from such a file."""
    found = recording.info.get("temp")
    return found if isinstance(found, Findings) else None


class _File:
    """A file's variables, with what the user said about them."""

    def __init__(self, variables: Variables, options: Mapping[str, Any]) -> None:
        self.variables, self._options = variables, options

    def find_signal(self) -> str:
        """Return the one large array of numbers with three axes."""
        sizes = {
            name: array.size
            for name, array in self.variables.items()
            if array.ndim == 3 and array.dtype.kind in "fiu"
        }
        if not any(sizes.values()):
            raise ValueError(
                "No variable holds cut trials, as an array of three axes or a cell for "
                f"each trial. There are {self._list(self.variables)}. Save a "
                "continuous recording as a table, or from MNE as FIF."
            )
        large = [n for n, size in sizes.items() if 20 * size > max(sizes.values())]
        given = "signal" in self._options
        return self.choose("signal", list(sizes) if given else large, None, "") or ""

    def label_candidates(self, shape: Sequence[int]) -> list[str]:
        """Return the vectors, as long as an axis, of a few words or whole numbers."""
        found = []
        for name, array in self.variables.items():
            if array.ndim == 1 and len(array) in shape and array.dtype.kind in "fiubU":
                known = array[~pd.isna(array)]
                count = len(np.unique(known))
                is_whole = array.dtype.kind != "f" or (known == known.round()).all()
                fewest = 0 if _LABELS.fullmatch(_key(name)) else 2
                is_few = fewest <= count <= min(len(array) - 1, _MOST_CLASSES)
                if name == self._options.get("cue_column") or (
                    is_whole and is_few and not _RUNS.fullmatch(_key(name))
                ):
                    found.append(name)
        return found

    def name_candidates(self, shape: Sequence[int]) -> list[str]:
        """Return the vectors, as long as an axis, of words that each occur once."""
        return [
            name
            for name, array in self.variables.items()
            if array.ndim == 1
            and array.dtype.kind == "U"
            and len(set(array)) == len(array)
            and len(array) in shape
        ]

    def choose(
        self, option: str, fitting: list[str], usual: re.Pattern[str] | None, near: str
    ) -> str | None:
        """Return the variable that was asked for, or the only one that fits best."""
        flag = "--cue-column " if option == "cue_column" else f"--reader {option}="
        if (asked := self._options.get(option)) is not None:
            found = [n for n in fitting if str(asked) in (n, n.rpartition(".")[2])]
            if len(found) != 1:
                raise ValueError(
                    f"{flag}{asked} must name one variable of the right shape. There "
                    f"are {self._list(fitting or self.variables)}."
                )
            return found[0]
        home = near.rpartition(".")[0]
        for is_better in (
            lambda name: usual and usual.fullmatch(_key(name)),
            lambda name: near and name.rpartition(".")[0] == home,
            # Such as y_train for X_train.
            lambda name: _key(near)[1:] and _key(name).endswith(_key(near)[1:]),
        ):
            fitting = list(filter(is_better, fitting)) or fitting
        arrays = [self.variables[name] for name in fitting]
        if not all(np.array_equal(array, arrays[0]) for array in arrays[1:]):
            what = {"cue_column": "labels", "names": "channels' names"}.get(option)
            raise ValueError(
                f"The {what or 'trials'} may be any of {self._list(fitting)}. Choose "
                f"with {flag}{fitting[0]}."
            )
        return fitting[0] if fitting else None

    def find_times(self, shape: Sequence[int]) -> np.ndarray | None:
        """Return times that rise evenly: one row for all trials, or one for each."""
        for name, array in self.variables.items():
            fits = array.ndim in (1, 2) and array.shape[-1] in shape and array.size > 2
            if fits and array.dtype.kind in "fi" and re.match(r"t$|time", _key(name)):
                steps = np.diff(array.astype(float))
                if 0 < np.nanmin(steps) > np.nanmax(steps) / 2:
                    return array.astype(float)
        return None

    def order_axes(
        self,
        signal: str,
        n_labels: int | None,
        n_names: int | None,
        times: np.ndarray | None,
        n_named: int | None,
    ) -> tuple[int, ...]:
        """Return where the signal has its trials, its channels and its times."""
        shape = self.variables[signal].shape
        orders = [
            order
            for order in permutations(range(3))
            if n_labels in (None, shape[order[0]])
            and n_names in (None, shape[order[1]])
        ]
        if (given := self._options.get("axes")) is not None:
            if sorted(given) != sorted(AXES):
                raise ValueError(f"axes must be {','.join(AXES)}, in the file's order.")
            orders = [o for o in orders if [given[axis] for axis in o] == [*AXES]]
        for is_better in (
            lambda n: times is not None and n[2] == times.shape[-1],
            lambda n: n[1] == n_named,
            lambda n: n[1] <= MAX_CHANNELS,
            lambda n: n[2] >= _TIMES_LONGER * n[1],
            lambda n: n_labels is None and n[2] >= _TIMES_LONGER * n[0],
        ):
            better = [o for o in orders if is_better([shape[axis] for axis in o])]
            orders = better or orders
        if len(orders) != 1:
            raise ValueError(
                f"The labels and the names do not settle the axes of "
                f"{self._list([signal])}. Give them in the file's order, as in "
                f"--reader axes={','.join(AXES)}. There are "
                f"{self._list(self.variables)}."
            )
        return orders[0]

    def scalars(self, pattern: re.Pattern[str]) -> list[str]:
        """Return the single numbers that are named so."""
        return [
            name
            for name, array in self.variables.items()
            if array.ndim < 2
            and array.dtype.kind in "fiu"
            and len(np.unique(array)) == 1
            and pattern.fullmatch(_key(name))
        ]

    def find_rate(self, times: np.ndarray | None) -> tuple[float, str]:
        """Return the sampling rate in Hz, and where it came from."""
        # The outermost, since a header within a struct may be from before resampling.
        names = sorted(self.scalars(_RATE), key=lambda name: name.count("."))
        names = [name for name in names if name.count(".") == names[0].count(".")]
        rates = {name: float(self.variables[name].flat[0]) for name in names}
        if (given := self._options.get("sfreq")) is not None:
            rates = {"--sfreq": given}
        step = None if times is None else float(np.nanmean(np.diff(times)))
        if not rates and step and step != 1:  # 1 may only count the samples
            rate = (1 if step < 0.1 else 1000) / step
            is_whole = abs(rate - round(rate)) < 1e-3 * rate
            rates = {"the times": round(rate) if is_whole else rate}
        if len(set(rates.values())) != 1:
            raise ValueError(
                "The file does not state one sampling rate. Give it with --sfreq. "
                f"There are {self._list(names or self.variables)}."
            )
        source, rate = next(iter(rates.items()))
        check_positive("The sampling rate", rate)
        if step and step != 1 and not _unit_of_time(step, rate):
            raise ValueError(
                f"The times are {step:g} apart, which does not fit {rate:g} Hz from "
                f"{source}. Correct that, or leave out --sfreq."
            )
        return rate, source

    def find_runs(self, n_trials: int, labels: str | None) -> str | None:
        """Return the variable that gives each trial's run, or else its session."""
        found = (
            name
            for name, array in sorted(self.variables.items(), key=lambda v: _key(v[0]))
            if name != labels
            and array.shape == (n_trials,)
            and _RUNS.fullmatch(_key(name))
            and len(np.unique(array)) > 1
        )
        return next(found, None)

    def _list(self, names: Any) -> str:
        def describe(array: np.ndarray) -> str:
            if array.dtype.kind == "O":
                return "Python objects, which are never unpickled"
            return " x ".join(map(str, array.shape)) or str(array)[:20]

        return list_names((f"{n} ({describe(self.variables[n])})" for n in names), 30)


def _key(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.rpartition(".")[2]).casefold()


def _with_columns(variables: Variables) -> dict[str, np.ndarray]:
    """Add each column of a narrow table, or the class that its ones mark."""
    found = dict(variables)
    for name, array in variables.items():
        if array.ndim == 2 and array.dtype.kind in "fiub" and min(array.shape) <= 16:
            rows = array if len(array) > array.shape[1] else array.T
            if np.isin(rows, (0, 1)).all() and (rows.sum(axis=1) == 1).all():
                found[name] = rows.argmax(axis=1) + 1
            elif _LABELS.fullmatch(_key(name)):
                found |= {f"{name}(:,{n})": c for n, c in enumerate(rows.T, start=1)}
    return found


def _as_text(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "f":
        return np.array([_NO_LABEL if np.isnan(v) else f"{v:.10g}" for v in values])
    return np.where(values.astype(str) == "", _NO_LABEL, values.astype(str))


def _unit_of_time(step: float, sfreq: float) -> float | None:
    """Return the seconds in the unit in which samples lie ``step`` apart."""
    fitting = (u for u in (1, 1e-3) if abs(step * u * sfreq - 1) < STATED_TOLERANCE)
    return next(fitting, None)


def _shared_stretch(
    data: np.ndarray, times: np.ndarray | None, sfreq: float
) -> tuple[np.ndarray, float | None]:
    """Return the stretch that all trials have, and its start if the times tell."""
    is_there = np.isfinite(data[:, 0]) | np.isfinite(data[:, -1])
    stops = data.shape[2] - is_there[:, ::-1].argmax(axis=1)
    offsets, start = np.zeros(len(data), int), None
    unit = (
        None
        if times is None
        else _unit_of_time(float(np.nanmean(np.diff(times))), sfreq)
    )
    if times is not None and unit:
        firsts = unit * np.broadcast_to(times[..., 0], len(data))
        # Times that go on from trial to trial are the recording's, and not the cue's.
        if firsts.max() <= 0 or not np.ptp(firsts):
            start = float(firsts.max())
            offsets = np.rint((start - firsts) * sfreq).astype(int)
    length = (stops - offsets).min()
    if offsets.any():
        data = np.array(
            [t[:, o : o + length] for t, o in zip(data, offsets, strict=True)]
        )
    return data[..., :length], start
