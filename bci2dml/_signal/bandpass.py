"""The first step of every EEG pipeline: pick channels, filter, cut the window."""

import math
import warnings
from collections.abc import Iterator
from numbers import Real
from typing import Any, Literal, NamedTuple, Self

import mne
import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._warnings import LeftOutWarning, SignalWarning, warn
from .butterworth import (
    design_filter,
    filter_to_end,
    filter_window,
    mirrored,
    settling_samples,
)
from .channels import (
    find_channels,
    get_channel_types,
    is_by_type,
    list_names,
    list_trials,
    pick_channels,
    pick_indices,
    require_channels,
)
from .faults import too_many
from .limits import check_size, require_memory
from .positions import locate_channels, make_info
from .sensors import (
    find_doubtful,
    judge_channels,
    match_scales,
    require_axes,
    sample_trials,
    warn_of_sensors,
)
from .trial_ends import LONGEST_TASK, SHORTEST_TASK, select_window_end
from .trials import TrialArray, Trials, read_trials, require_finite

_BATCH_SAMPLES = 2**17  # a batch and its copies stay in the processor's cache
AUDIBLE_RINGING = 0.1
_IN_MOABB = (
    "In MOABB, evaluate with return_epochs=True, or use "
    "bci2dml.benchmarking.make_pipelines(dataset, paradigm, "
    'names="Decoder").'
)
# Rates that LSL measures differ by this much, which shifts 30 Hz by 0.03 Hz at most.
RATE_TOLERANCE = 1e-3
STATED_TOLERANCE = 0.05  # by which a rate that a file or a device states may be off
_NEAR_EDGE = 1.2  # an earlier filter's edge within this factor of ours duplicates it
BAND_AND_WINDOW = ("l_freq", "h_freq", "tmin", "tmax")

Time = float | Literal["auto"] | None  # one end of a window
AUTO: Literal["auto"] = "auto"
# What "auto" stands for, in seconds from the cue: in the paper; for methods that weigh
# all moments alike, as their users choose it; and for those that weigh them apart.
PAPER_SPAN, USUAL_SPAN, WHOLE_SPAN = (1.0, 2.0), (0.5, 3.0), (0.0, LONGEST_TASK)
_GRAIN = 0.02  # seconds; an end that was found is rounded down to this
# Seconds. MOABB's Epochs count from a trigger, and start this late or later if the cue
# follows it. Epochs that a user cropped after the cue start earlier.
_LATE_START = 2.0
MIN_COVERAGE = 0.5  # the fraction of an automatic window that a trial must cover


class Batch(NamedTuple):
    """A few trials' channels in training's order, with zeros for the absent ones."""

    signals: np.ndarray  # filtered; the window with any margin
    inside: slice  # the window's samples among them
    raw: np.ndarray  # the window, unfiltered
    absent: np.ndarray  # (n_channels,)
    info: mne.Info | None


class BandpassWindow(TransformerMixin, BaseEstimator):
    """Band-pass each trial, then cut out a window after the cue.

    It takes :class:`mne.Epochs`, a list of them, or an array of shape
    ``(n_trials, n_channels, n_times)``, and never changes them. The filter is applied
    to every input, with a warning for Epochs that were band-passed at about its edges.

    Parameters
    ----------
    l_freq, h_freq : float or None
        The band's edges in Hz. None leaves that side unfiltered.
    order : int
        The order of the Butterworth filter.
    tmin, tmax : float, "auto" or None
        The window ``[tmin, tmax)``, in seconds from the cue. None leaves that end
        of the trial as it is. "auto" takes that end of ``span``, but never goes past
        the trials, the next cue, or cue annotations that vary in length.
    cue : float or None
        The cue's time on the input's axis, in seconds; an array's axis starts at 0.
        None means 0, or the first sample of Epochs that start at 2 s or later, as some
        of MOABB's do. It is an error for those unless both times are "auto", and for an
        array unless the window is all of it.
    sfreq : float or None
        An array's sampling rate in Hz, needed for a band or a window.
    picks : str, list, slice or None
        Channel names (in any usual spelling), types or indices. None takes the cap's
        electrodes. Stim channels and those in ``info["bads"]`` are always left out.
    causal : bool
        Filter forward only, as online use must, instead of with zero phase.
    span : (float, float)
        The times that "auto" stands for, in seconds from the cue.

    Attributes
    ----------
    sfreq_ : float or None
        The sampling rate in Hz.
    sos_ : ndarray of shape (n_sections, 6) or None
        The filter, as second-order sections.
    times_ : ndarray of shape (n_times,)
        The window's samples in seconds from the cue, or their indices if there is no
        sampling rate.
    ch_names_ : list of str or None
        The picked channels, or None after a fit on an array.
    positions_ : ndarray of shape (n_channels, 3) or None
        Their positions in head coordinates, in metres; NaN where unknown.
    picks_ : ndarray of shape (n_channels,)
        Their indices in the training input.
    scales_ : ndarray of shape (n_channels,) or None
        If channels of several types were picked, the powers of ten that bring each type
        near the size of the first; None if they are.
    input_shape_ : tuple of int
        The number of channels and of samples in a training trial.
    input_start_ : float
        The time of a training trial's first sample, on its own axis.

    Examples
    --------
    >>> from bci2dml import BandpassWindow, simulate_motor_imagery
    >>> epochs = simulate_motor_imagery(n_trials=20, n_runs=1)  # at 128 Hz
    >>> BandpassWindow(picks=["C3", "C4"]).fit_transform(epochs).shape
    (20, 2, 128)
    """

    ch_names_: list[str] | None
    positions_: np.ndarray | None
    scales_: np.ndarray | None

    def __init__(
        self,
        *,
        l_freq: float | None = 8,
        h_freq: float | None = 30,
        order: int = 5,
        tmin: Time = 1,
        tmax: Time = 2,
        cue: float | None = None,
        sfreq: float | None = None,
        picks: Any = None,
        causal: bool = False,
        span: tuple[float, float] = USUAL_SPAN,
    ) -> None:
        self.l_freq = l_freq
        self.h_freq = h_freq
        self.order = order
        self.tmin = tmin
        self.tmax = tmax
        self.cue = cue
        self.sfreq = sfreq
        self.picks = picks
        self.causal = causal
        self.span = span

    @property
    def info_(self) -> mne.Info | None:
        """The picked channels and their positions; None after a fit on an array."""
        if self.ch_names_ is None or self.positions_ is None or self.sfreq_ is None:
            return None
        return make_info(self.ch_names_, self.positions_, self.sfreq_)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose the channels and design the filter; ``y`` is ignored."""
        self._fit(read_trials(X).arrays)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit and transform, reading the trials only once."""
        parts = read_trials(X).arrays
        self._fit(parts)
        return self._transform(parts)

    def transform(self, X: Any) -> np.ndarray:
        """Return the windows, of shape ``(n_trials, n_channels, n_times)``.

        Channels of Epochs are matched by name. An array given after a fit on Epochs,
        or the reverse, must be laid out as the training trials were.
        """
        if not hasattr(self, "times_"):
            check_is_fitted(self, "times_")
        return self._transform(self._read(X).arrays)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags

    @property
    def _has_window(self) -> bool:
        return self.tmin is not None or self.tmax is not None

    def _read(self, X: Any) -> Trials:
        if isinstance(X, np.ndarray) and X.shape == tuple(self.input_shape_):
            X = X[np.newaxis]
        return read_trials(X)

    def _fit(self, parts: list[TrialArray]) -> None:
        # A failed fit must not pass for a finished one.
        self.__dict__.pop("times_", None)
        self._check_numbers()
        first = parts[0]
        self.sfreq_ = self._read_sfreq(first)
        self.input_shape_ = first.data.shape[1:]
        self.input_start_ = float(first.start)
        self._choose_channels(parts)
        check_size(sum(len(p.data) for p in parts), len(self.picks_), self.sfreq_)

        self.sos_ = None
        if self.sfreq_ is None:
            self.times_ = np.arange(first.data.shape[2], dtype=float)
            return
        if self.l_freq is not None or self.h_freq is not None:
            self.sos_ = design_filter(self.l_freq, self.h_freq, self.order, self.sfreq_)
        window = self._choose_window(parts, self.sfreq_)
        spare = first.data.shape[2] - (window.stop - window.start)
        if first.info is None and self.cue is None and spare > _GRAIN * self.sfreq_ + 1:
            raise ValueError(
                "An array has no time axis, so the window cannot be placed. Pass cue, "
                "the cue's time in seconds from the first sample: for "
                "epochs.get_data(), cue=-epochs.tmin. To use all of each trial, set "
                f"tmin and tmax to None. {_IN_MOABB}"
            )
        samples = np.arange(window.start, window.stop)
        self.times_ = self._first_time(first) + samples / self.sfreq_
        if self._is_filtered(first.info):
            warn(
                "The Epochs are already band-passed, and are filtered a second time. "
                "To skip that, set l_freq and h_freq to None. If their band is "
                "narrower, set those to its edges instead, which is more accurate.",
                SignalWarning,
            )
        self._warn_of_ringing(first, window)

    def _choose_channels(self, parts: list[TrialArray]) -> None:
        info = parts[0].info
        if info is None:
            picked = pick_indices(self.input_shape_[0], self.picks)
        else:
            bads = {name for p in parts if p.info for name in p.info["bads"]}
            picked = pick_channels(info, self.picks, bads)
        sampled = sample_trials(parts, picked)
        if info is None:
            require_axes(sampled)
        doubtful = find_doubtful(info, picked) & is_by_type(self.picks, info)
        causes = judge_channels(sampled, self.sfreq_, doubtful)
        warn_of_sensors(causes, [info["ch_names"][i] if info else i for i in picked])
        self.picks_, self.scales_ = picked[causes == ""], None
        if info is not None:
            types = np.array(get_channel_types(info))[self.picks_]
            self.scales_ = match_scales(sampled[causes == ""], types)
        self.ch_names_, self.positions_ = (
            (None, None) if info is None else locate_channels(info, self.picks_)
        )

    def _check_numbers(self) -> None:
        for name in (*BAND_AND_WINDOW, "cue", "sfreq"):
            value = getattr(self, name)
            if name in ("tmin", "tmax") and isinstance(value, str):
                if value != AUTO:
                    raise ValueError(
                        f'{name} must be a number, "auto" or None, got {value!r}.'
                    )
            elif not (
                value is None or (isinstance(value, Real) and math.isfinite(value))
            ):
                raise ValueError(f"{name} must be a number or None, got {value!r}.")
        if self.sfreq is not None and self.sfreq <= 0:
            raise ValueError(f"sfreq must be above 0 Hz, got {self.sfreq:g}.")

    def _read_sfreq(self, part: TrialArray) -> float | None:
        if part.info is not None:
            sfreq = float(part.info["sfreq"])
            if not math.isclose(self.sfreq or sfreq, sfreq, rel_tol=RATE_TOLERANCE):
                raise ValueError(
                    f"sfreq={self.sfreq:g} Hz, but the Epochs are sampled at {sfreq:g} "
                    "Hz. Leave sfreq out for Epochs."
                )
            return sfreq
        if self.sfreq is not None:
            return float(self.sfreq)
        if self._has_window or self.l_freq is not None or self.h_freq is not None:
            raise ValueError(
                "An array has no sampling rate: pass sfreq in Hz, or give mne.Epochs. "
                "If it is already filtered and cropped, set l_freq, h_freq, tmin and "
                f"tmax to None. {_IN_MOABB}"
            )
        return None

    def _get_cue(self, start: float) -> float:
        """Return the cue's time for trials whose first sample is at ``start``."""
        if self.cue is not None or not self._has_window or start < _LATE_START - 1e-6:
            return self.cue or 0.0
        if self.tmin == self.tmax == AUTO:
            return start
        raise ValueError(
            f"The Epochs start at {start:g} s, so the cue's time is unclear. Pass "
            f"cue={start:g} if they start at the cue, or cue=0 if they were cropped "
            "after it. For MOABB's Epochs pass dataset.interval[0], whatever the "
            f"paradigm's tmin. {_IN_MOABB}"
        )

    def _first_time(self, part: TrialArray) -> float:
        """Return the time of the trials' first sample, counted from the cue."""
        return part.start - self._get_cue(part.start)

    def _choose_window(self, parts: list[TrialArray], sfreq: float) -> slice:
        part = parts[0]
        origin, tmin, tmax = self._first_time(part), self.tmin, self.tmax
        if tmax == AUTO:
            limit = self.span[1] + max(origin - self.span[0], 0)
            ends = np.concatenate([self._ends(each) for each in parts]).clip(max=limit)
            end = select_window_end(ends, max(origin, 0))
            tmax = math.floor(end / _GRAIN + 1e-6) * _GRAIN
        if tmin == AUTO:
            end = np.inf if tmax is None else tmax
            tmin = max(origin, 0, min(self.span[0], end / 2, end - SHORTEST_TASK))
        # The allowance keeps rounding errors from moving an edge by a sample.
        start, stop = (
            default if time is None else math.ceil((time - origin) * sfreq - 0.01)
            for time, default in ((tmin, 0), (tmax, part.data.shape[2]))
        )
        if self.tmax == AUTO and stop - start < 0.9 * SHORTEST_TASK * sfreq:
            raise ValueError(
                f"The window would start at {tmin:g} s after the cue, but the trials "
                f"end by {tmax:g} s. Cut longer trials, or give both tmin and tmax."
                + _axes_advice(part)
            )
        self._require_cover(part, start, stop, sfreq)
        if stop - start < 2:
            raise ValueError(
                f"The window from tmin={self.tmin} to tmax={self.tmax} s holds fewer "
                f"than two samples at {sfreq:g} Hz. Make tmax later than tmin."
            )
        return slice(start, stop)

    def _ends(self, part: TrialArray) -> np.ndarray:
        """Return when each trial ends, in seconds from the cue."""
        last = self._first_time(part) + part.data.shape[2] / (self.sfreq_ or 1)
        if part.ends is None:
            return np.full(len(part.data), last)
        ends = part.ends - self._get_cue(part.start)
        # The annotation of an event before the cue may also end before the cue.
        return np.where(ends <= 0, last, ends.clip(max=last))

    def _find_complete(self, trials: Trials) -> np.ndarray:
        """Return a mask of the trials that last long enough, and warn of the others."""
        if self.sfreq_ is None or not self._has_window:
            return np.ones(len(trials), bool)
        ends = np.concatenate(
            [
                np.full(len(part.data), np.inf)
                if part.ends is None
                else self._ends(part)
                for part in trials.arrays
            ]
        )
        start, stop = self.times_[[0, -1]]
        is_short = ends < start + MIN_COVERAGE * (stop - start)
        if self.tmax != AUTO:
            # A tmax that most trials do not reach was chosen to lie beyond their ends.
            is_short = ends < 0.9 * stop
            is_short &= 2 * is_short.sum() <= len(ends)
        if is_short.any():
            warn(
                f"Left out {is_short.sum()} of {len(ends)} trials, whose task ends too "
                f"soon for the window: {list_trials(np.flatnonzero(is_short))} "
                "(counting from 0).",
                LeftOutWarning,
            )
        return ~is_short

    def _continued(self, part: TrialArray, window: slice) -> np.ndarray:
        """Return the trials, with a mirror image in place of what is past an end."""
        data = part.data
        if self.tmax != AUTO or self.sfreq_ is None:
            return data
        late = (self._ends(part) - self.times_[0]) * self.sfreq_
        stops = window.start + np.ceil(late - 0.01).astype(int)
        if stops.min() >= window.stop:
            return data
        stops = stops.clip(window.start + 2, window.stop)
        return np.array(
            [
                trial[:, mirrored(stop, window.stop)]
                for trial, stop in zip(data, stops, strict=True)
            ]
        )

    def _require_cover(
        self, part: TrialArray, start: int, stop: int, sfreq: float
    ) -> None:
        n_times = part.data.shape[2]
        if min(start, stop) >= 0 and max(start, stop) <= n_times:
            return
        times = self._first_time(part) + np.array([start, stop, 0, n_times - 1]) / sfreq
        advice = "Cut longer trials, or change tmin, tmax or cue." + _axes_advice(part)
        raise ValueError(
            "The window runs from {:g} to {:g} s after the cue, but the trials cover "
            "only {:g} to {:g} s. ".format(*times.round(4))
            + advice
        )

    def _is_filtered(self, info: mne.Info | None) -> bool:
        """Tell whether Epochs were band-passed as this would, or more narrowly."""
        if info is None or not (self.l_freq or self.h_freq):
            return False
        low, high = (
            (self.l_freq or 0) / _NEAR_EDGE,
            (self.h_freq or np.inf) * _NEAR_EDGE,
        )
        # MNE gives the Nyquist frequency where there was no low-pass.
        has_high = not self.h_freq or info["lowpass"] < 0.49 * info["sfreq"]
        return has_high and low <= info["highpass"] and info["lowpass"] <= high

    def _warn_of_ringing(self, part: TrialArray, window: slice) -> None:
        if self.sos_ is None or self.sfreq_ is None:
            return
        needed = settling_samples(self.sos_, AUDIBLE_RINGING)
        before = needed if self.tmin == AUTO else window.start
        after = part.data.shape[2] - window.stop
        if min(before, needed if self.causal or self.tmax == AUTO else after) < needed:
            warn(
                "The filter's edge ringing reaches into the window: it needs "
                f"{needed / self.sfreq_:.2f} s of signal beyond it. Cut longer trials, "
                "or filter the continuous recording and set l_freq and h_freq to None.",
                SignalWarning,
            )

    def _transform(self, parts: list[TrialArray]) -> np.ndarray:
        windows, done = np.empty(self._require_memory(parts)), 0
        for part in parts:
            window, channels = self._find_window(part), self._find_channels(part)
            for _, filtered in self._filter(part, channels, window, done):
                windows[done : done + len(filtered)] = filtered
                done += len(filtered)
        return windows

    def _locate(self, part: TrialArray) -> tuple[np.ndarray, slice]:
        """Return where the fitted channels and samples are in some trials."""
        return self._find_channels(part), self._find_window(part)

    def _unfiltered(self, trials: Trials) -> np.ndarray:
        """Return the training trials' windows as they were recorded."""
        with warnings.catch_warnings(action="ignore"):  # filtering gave the same ones
            found = [(part, *self._locate(part)) for part in trials.arrays]
        places = [(self._continued(p, span), rows, span) for p, rows, span in found]
        # All channels in their own order need no copy.
        windows = [
            data[..., span]
            if np.array_equal(rows, np.arange(data.shape[1]))
            else data[:, rows, span]
            for data, rows, span in places
        ]
        return self._scale(windows[0] if len(windows) == 1 else np.concatenate(windows))

    def _batches(self, X: Any, margin: int = 0) -> Iterator[Batch]:
        """Filter new trials, which may lack channels, with a margin in samples."""
        parts, done = self._read(X).arrays, 0
        self._require_memory(parts)
        for part in parts:
            window = self._find_window(part)
            if part.info is None or self.ch_names_ is None:
                channels = self._find_channels(part)
            else:
                channels = find_enough_channels(self.ch_names_, part.info)
            absent = channels < 0
            channels = np.where(absent, channels.max(), channels)
            length = max(part.data.shape[2], window.stop)
            stretch, inside = with_margin(window, margin, length)
            for batch, filtered in self._filter(part, channels, stretch, done):
                raw = self._scale(batch[..., window].take(channels, axis=1))
                if absent.any():
                    filtered[:, absent] = raw[:, absent] = 0
                yield Batch(filtered, inside, raw, absent, part.info)
            done += len(part.data)

    def _require_memory(self, parts: list[TrialArray]) -> tuple[int, int, int]:
        shape = (sum(len(p.data) for p in parts), len(self.picks_), len(self.times_))
        require_memory(
            8 * math.prod(shape),
            task="Windowing {} trials of {} channels and {} samples".format(*shape),
            reduce="the sampling rate, the window, the channels or the trials",
        )
        return shape

    def _filter(
        self, part: TrialArray, channels: np.ndarray, window: slice, done: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield batches of whole trials, each with its filtered window."""
        names = None if part.info is None else part.info["ch_names"]
        step = max(1, _BATCH_SAMPLES // part.data[0].size)
        data = self._continued(part, window)
        for first in range(0, len(data), step):
            batch = data[first : first + step]
            require_finite(batch, channels, names, done + first)
            if self.sos_ is None:
                filtered = batch[:, channels, window]
            elif self.tmax == AUTO and not self.causal:
                filtered = filter_to_end(batch, channels, window, self.sos_)
            else:
                filtered = filter_window(
                    batch, channels, window, self.sos_, self.causal
                )
            yield batch, self._scale(np.ascontiguousarray(filtered, float))

    def _scale(self, signals: np.ndarray) -> np.ndarray:
        """Give each type of the picked channels, on the last axis but one, one size."""
        return signals if self.scales_ is None else signals * self.scales_[:, None]

    def _find_channels(self, part: TrialArray) -> np.ndarray:
        n_channels = part.data.shape[1]
        if part.info is not None and self.ch_names_ is not None:
            return require_channels(self.ch_names_, part.info)
        if part.info is not None:
            channels = pick_channels(part.info, self.picks, part.info["bads"])
        elif n_channels == self.input_shape_[0]:
            channels = self.picks_
        else:
            channels = np.arange(n_channels)
        if len(channels) != len(self.picks_):
            raise ValueError(
                f"The trials have {len(channels)} channels, but training used "
                f"{len(self.picks_)}. Give the same channels in the same order."
            )
        return channels

    def _find_window(self, part: TrialArray) -> slice:
        n_times, sfreq = part.data.shape[2], self.sfreq_
        if part.info is not None:
            require_rate(self, part.info["sfreq"])
        # An array has no time axis, so only training's can say where its cue is.
        if part.info is None or self.ch_names_ is None or not self._has_window:
            if n_times != self.input_shape_[1]:
                raise ValueError(
                    f"The trials have {n_times} samples, but those in training had "
                    f"{self.input_shape_[1]}, and nothing says how the two line up. "
                    "Cut them as the training trials were cut." + _axes_advice(part)
                )
            part = part._replace(start=self.input_start_)
        if sfreq is None:
            return slice(0, n_times)
        cues = self._get_cue(self.input_start_), self._get_cue(part.start)
        if any(cues) and abs(part.start - self.input_start_) > 0.5 / sfreq:
            raise ValueError(
                f"cue={cues[0]:g} was used for Epochs that start at "
                f"{self.input_start_:g} s, and these start at {part.start:g} s, so "
                "their cue may be at another time. Give them the same start, with "
                "shift_time() or crop()."
            )
        start = round((self.times_[0] - self._first_time(part)) * sfreq)
        window = slice(start, start + len(self.times_))
        min_length = start + math.floor(MIN_COVERAGE * len(self.times_))
        if not (self.tmax == AUTO and start >= 0 and min_length <= n_times):
            self._require_cover(part, window.start, window.stop, sfreq)
        if (n_times, part.start) != (self.input_shape_[1], self.input_start_):
            self._warn_of_ringing(part, window)
        return window


def _axes_advice(part: TrialArray) -> str:
    _, n_channels, n_times = part.data.shape
    is_turned = part.info is None and n_channels > n_times
    return " Are the axes (n_trials, n_channels, n_times)?" if is_turned else ""


def require_rate(window: BandpassWindow, rate: float) -> None:
    """Refuse a signal that is not sampled as the window's training trials were."""
    if not math.isclose(rate, sfreq := window.sfreq_ or rate, rel_tol=RATE_TOLERANCE):
        raise ValueError(
            f"The signal is sampled at {rate:g} Hz, but training was at {sfreq:g} Hz. "
            f"Use resample({sfreq:g})."
        )


def with_margin(window: slice, margin: int, n_times: int) -> tuple[slice, slice]:
    """Return a window with as much of a margin as there is, and its place in that."""
    first = max(window.start - margin, 0)
    stretch = slice(first, min(window.stop + margin, n_times))
    return stretch, slice(window.start - first, window.stop - first)


def find_enough_channels(wanted: list[str], info: mne.Info) -> np.ndarray:
    """Return the training channels' indices, with -1 for the few that are absent."""
    channels = find_channels(wanted, info)
    if too_many(channels < 0):
        raise ValueError(
            "The signal lacks, or marks as bad, over a third of the channels that were "
            f"used in training: {list_names(np.array(wanted)[channels < 0])}. Add "
            "them, or fit again with picks set to the channels that both have."
        )
    return channels


def channel_names(window: BandpassWindow) -> list[Any]:
    """Return a fitted window's channels for a message: their names, or indices."""
    return window.ch_names_ or window.picks_.tolist()
