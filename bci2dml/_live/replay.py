"""Rehearsing self-paced control on a recording."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import mne
import numpy as np
import pandas as pd

from .._fitting.model import Fitted
from .._priors.overlap import keep_out
from .._reading.events import describe_events, list_events, match_events
from .._reading.marks import find_breaks
from .._reading.periods import REST, Period, find_periods, name_cues, open_raw
from .._signal.channels import list_names
from .._signal.copies import find_known, fingerprint_trials
from .._signal.fingerprints import LONGEST
from .._warnings import LeftOutWarning, warn
from .calibration import classes_of
from .stream import Stream, Update

if TYPE_CHECKING:
    from matplotlib.figure import Figure


_REACTION = 0.5  # seconds; no command that soon after a cue answers it
_SETTLING = 1.5  # seconds after a task, in which a command is not yet false
_READ = 10.0  # seconds of a file at a time


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Replay:
    """What a stream did with a recording. Made by :func:`replay`.

    Times are in seconds, on the clock of ``raw.annotations``.

    Attributes
    ----------
    times : ndarray of shape (n_updates,)
        The end of each window.
    probabilities : ndarray of shape (n_updates, n_classes)
        Each window's own, in the order of ``class_names``.
    class_names : list of str
        The tasks and ``"rest"``.
    evidence, threshold : ndarray of shape (n_updates,)
        For the leading task, in standard deviations above rest. The evidence is NaN
        where no command could be given.
    commands : mne.Annotations
        Each command's time and class.
    trials : pandas.DataFrame
        Each task's ``onset``, ``duration`` and ``task``; and the first ``command`` from
        0.5 s after its cue to 0.5 s after its end, with its ``delay`` from the cue.
    false_commands : mne.Annotations
        The commands at rest, which is from 1.5 s after a task to the next cue.
    rest_minutes : float
        How much of that rest there was while commands could be given.
    """

    times: np.ndarray
    probabilities: np.ndarray
    class_names: list[str]
    evidence: np.ndarray
    threshold: np.ndarray
    commands: mne.Annotations
    trials: pd.DataFrame
    false_commands: mne.Annotations
    rest_minutes: float

    @property
    def hits(self) -> float:
        """The share of the tasks whose first command was right; NaN if none."""
        return float((self.trials["command"] == self.trials["task"]).mean())

    @property
    def false_per_minute(self) -> float:
        """The false commands in a minute of rest; NaN if there was no rest."""
        return len(self.false_commands) / (self.rest_minutes or np.nan)

    @property
    def delay(self) -> float:
        """The median seconds from a cue to its hit; NaN if there was none."""
        right = self.trials["command"] == self.trials["task"]
        return float(self.trials["delay"][right].median())

    def plot(self, **kwargs: Any) -> "Figure":
        """Draw the session; see :func:`bci2dml.viz.plot_session`."""
        from .._drawing.session import plot_session

        return plot_session(self, **kwargs)

    def __repr__(self) -> str:
        lines = [f"Commands: {len(self.commands)}"]
        if len(self.trials):
            lines.append(f"Hits: {self.hits:.0%} of {len(self.trials)} tasks")
        if self.hits > 0:
            lines.append(f"Delay: {self.delay:.1f} s from the cue (median)")
        if self.rest_minutes:
            lines.append(
                f"False commands: {self.false_per_minute:.1f} a minute "
                f"({len(self.false_commands)} in "
                f"{60 * self.rest_minutes:.0f} s of rest)"
            )
        return "\n".join(lines)


def replay(
    decoder: Any,
    raw: Any,
    *,
    events: Any = None,
    duration: float | None = None,
    false_per_minute: float | None = None,
    learn: bool = False,
) -> Replay:
    """Run a recording through a stream, as if it were live, and score the commands.

    Parameters
    ----------
    decoder : Decoder
        From :func:`calibrate`, or an unfitted ``Decoder(prior=motor_prior())``, which
        gives no command in the first 30 s and from which a PhysioNet subject is left
        out. It does not change.
    raw : mne.io.Raw or path-like
        An unfiltered recording. One that the decoder was trained on is refused.
    events : dict, list or None
        Each task's cue and class. None takes those of calibration. A recording with no
        events counts as rest throughout.
    duration : float or None
        How long a task lasts, in seconds. None takes it as calibration did.
    false_per_minute : float or None
        Another rate of false commands to ask for.
    learn : bool
        Tell the stream each task's and each rest's label when it is over. Otherwise
        the cues serve only for scoring.

    Returns
    -------
    Replay
        The ``times``, ``probabilities`` and ``commands``, with the ``hits``,
        ``false_per_minute`` and ``delay``. Print it, or call its ``plot()``.
    """
    raw = open_raw(raw)
    names, cues, calibrated = _describe(decoder, events)
    if not hasattr(decoder, "metric_"):
        decoder = keep_out(decoder, [raw])
    else:
        _require_new(decoder._model, raw)
    stream = decoder.stream(false_per_minute=false_per_minute)
    periods = find_periods(raw, cues, duration or calibrated, "The recording")
    updates, thresholds = _play(stream, raw, periods if learn else ())
    if not updates:
        raise ValueError(
            f"The recording lasts {raw.times[-1]:.1f} s, too short for one decision. A "
            "prior alone needs over 30 s."
        )
    times = raw.first_time + _pace(stream, raw) * np.array([u.time for u in updates])
    given = [i for i, update in enumerate(updates) if update.command is not None]
    commands = mne.Annotations(
        times[given], 0, [updates[i].command for i in given], raw.annotations.orig_time
    )
    evidence = np.array([update.evidence for update in updates])
    trials, resting = score_commands(times, commands, periods)
    resting &= _knows_rest(raw, cues, are_given=events is not None)
    step = np.median(np.diff(times)) if len(times) > 1 else 0
    return Replay(
        times=times,
        probabilities=np.array([update.probabilities for update in updates]),
        class_names=names,
        evidence=evidence,
        threshold=np.array(thresholds),
        commands=commands,
        trials=trials,
        false_commands=commands[resting[given]],
        rest_minutes=float(np.isfinite(evidence[resting]).sum() * step / 60),
    )


def _require_new(model: Fitted, raw: mne.io.BaseRaw) -> None:
    found = find_known(fingerprint_trials(raw, model.window), model.fingerprints)
    if found.any():
        first, last = LONGEST * np.flatnonzero(found.any(axis=0))[[0, -1]]
        raise ValueError(
            f"The decoder learned from this recording, between {first} and "
            f"{last + LONGEST} s, so its hits would be too many. Replay another "
            "recording, or crop that part away."
        )


def _knows_rest(raw: mne.io.BaseRaw, cues: Mapping[str, str], are_given: bool) -> bool:
    """Tell whether the time outside the tasks is rest, and no task of another name."""
    found = list_events(raw)
    absent = [cue for cue in cues if not match_events(cue, found)]
    used = {name for cue in cues for name in match_events(cue, found)}
    others = {name: samples for name, samples in found.items() if name not in used}
    # A recording of rest may have a single mark, as at its start.
    is_doubtful = (
        absent and (are_given or not used) and sum(map(len, others.values())) > 1
    )
    if is_doubtful:
        warn(
            f"There is no event {list_names(absent)}, and there may be tasks among "
            f"{describe_events(others)}. So false commands are not counted. Name the "
            "recording's tasks in events, or remove its annotations if it is all rest.",
            LeftOutWarning,
        )
    return not is_doubtful


def _pace(stream: Stream, raw: mne.io.BaseRaw) -> float:
    """Return the recording's seconds in one of the stream's; rates differ a little."""
    window = stream.to_decoder().window_
    assert window is not None and window.sfreq_ is not None
    return window.sfreq_ / raw.info["sfreq"]


def _describe(
    decoder: Any, events: Any
) -> tuple[list[str], Mapping[str, str], float | None]:
    """Return the classes' names, each task's cue and class, and the tasks' duration."""
    classes, duration = classes_of(decoder)
    names = list(classes.names)
    if events is None:
        noted = classes.events or {name: i for i, name in enumerate(names)}
        return names, {cue: names[index] for cue, index in noted.items()}, duration
    cues = name_cues(events)
    if unknown := [name for name in cues.values() if classes.find(name) < 0]:
        raise ValueError(
            f"The decoder knows no class {list_names(unknown)}. Give each event one of "
            f"{list_names(names)}."
        )
    cues = {cue: names[classes.find(name)] for cue, name in cues.items()}
    return names, cues, duration


def _play(
    stream: Stream, raw: mne.io.BaseRaw, labelled: Sequence[Period]
) -> tuple[list[Update], list[float]]:
    sfreq = raw.info["sfreq"]
    ends = {round(p.stop * sfreq) - raw.first_samp: p for p in labelled}
    breaks = set((find_breaks(raw).round().astype(int) - raw.first_samp).tolist())
    stops = {*range(0, raw.n_times, round(_READ * sfreq)), raw.n_times, *ends, *breaks}
    updates, thresholds = [], []
    for start, stop in pairwise(sorted(s for s in stops if 0 <= s <= raw.n_times)):
        data = raw.get_data(start=start, stop=stop)
        updates += (
            new := stream.update(mne.io.RawArray(data, raw.info, verbose="error"))
        )
        thresholds += [stream.threshold] * len(new)
        if (period := ends.get(stop)) and updates and not period.rejected:
            stream.learn(period.name, period.stop - period.start)
        if stop in breaks:
            stream.interrupt()
    return updates, thresholds


def score_commands(
    times: np.ndarray, commands: mne.Annotations, periods: Sequence[Period]
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return a row for each task, and a mask of the ``times`` that are rest."""
    rows, resting = [], np.ones(len(times), bool)
    for start, stop, name, _ in periods:
        if name == REST:
            continue
        resting[(times >= start) & (times < stop + _SETTLING)] = False
        if stop < times[0]:  # over before the stream was ready
            continue
        first = np.searchsorted(commands.onset, start + _REACTION)
        answer = None, np.nan
        if first < len(commands) and commands.onset[first] <= stop + _REACTION:
            answer = commands.description[first], commands.onset[first] - start
        rows.append((start, stop - start, name, *answer))
    columns = ["onset", "duration", "task", "command", "delay"]
    return pd.DataFrame(rows, columns=columns), resting
