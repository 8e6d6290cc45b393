"""An amplifier's LSL stream: its channels in volts, on this computer's clock."""

import ctypes
import os
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import mne
import numpy as np

from .._signal.channels import list_names
from .._signal.description import (
    Description,
    choose_scales,
    numbered_names,
    stated_type,
    volts_in,
)
from .._warnings import SignalWarning, warn

_SILENT = 2.0  # seconds without a sample, after which a stream has dropped out
_GAP = 0.5  # seconds between two samples' stamps, beyond any jitter
_OFF_CLOCK = 0.25  # seconds by which stamps may differ from their arrival
_RATE_SECONDS, _SLOWEST = 4.0, 0.75  # of arrivals, and the share that must come
_SECONDS_FOR_UNIT = 0.25
_SETTINGS_FOLDERS = ".", "~/lsl_api", "/etc/lsl_api"
_MOST_SAMPLES = 4096  # at a time

# From the stream's own channels: a description, and the unit to assume if none is
# stated.
Describe = Callable[[mne.Info], tuple[Description, str | None]]


class Chunk(NamedTuple):
    """The next samples, or with none of them, the news that some were lost."""

    signal: np.ndarray  # (n_channels, n_samples)
    stamps: np.ndarray


_LOST = Chunk(np.empty((0, 0)), np.empty(0))


class Inlet:
    """One stream of EEG, which may drop out and come back."""

    def __init__(
        self, name: str, describe: Describe, source: str | None = None
    ) -> None:
        self.name, self._describe, self._source = name, describe, source
        self.lsl = import_lsl()
        self.info: Any = None
        self.scales: np.ndarray | None = None  # to volts
        self.is_slow = False  # whether far fewer samples come than the rate says
        self._inlet: Any = None
        self._identity: tuple[Any, ...] | None = None
        self._has_dropped, self._shift = False, 0.0
        self._said: set[str] = set()

    @property
    def is_connected(self) -> bool:
        """Whether samples may come without another call of :meth:`connect`."""
        return self._inlet is not None

    @property
    def trouble(self) -> str:
        """Why the samples cannot be relied on now; no text if they can."""
        if self._has_dropped or not self.is_connected:
            return "the amplifier dropped out"
        return "the amplifier sends too few samples" if self.is_slow else ""

    def on_our_clock(self, stamp: float, longest_delay: float) -> float:
        """Return the time of a marker that has just come, whatever clock stamped it."""
        now = self.lsl.local_clock()
        times = (
            t for t in (stamp, stamp + self._shift) if abs(t - now) < longest_delay
        )
        # A clock that is neither LSL's nor the amplifier's says nothing.
        return min(times, key=lambda time: abs(time - now), default=now)

    @property
    def backlog(self) -> float:
        """The seconds of signal that have arrived and were not pulled yet."""
        return self._inlet.samples_available / self.info["sfreq"] if self._inlet else 0

    def open(self, wait: float) -> None:
        """Find the stream within ``wait`` seconds."""
        deadline = time.monotonic() + wait
        while not self.connect():
            if time.monotonic() > deadline:
                raise not_found(
                    self.name,
                    wait,
                    "Start the amplifier's stream, or correct --stream.",
                )

    def close(self) -> None:
        """Let go of the stream."""
        self._inlet = None

    def connect(self) -> bool:
        """Look for the stream for a second; later on, only for the same amplifier."""
        if (found := self._choose(find_streams(self.name))) is None:
            return False
        if found.dtype == "string" or not found.sfreq:
            raise ValueError(
                f"{self.name!r} carries markers or has no sampling rate. Give --stream "
                "the name of the EEG."
            )
        inlet = self.lsl.StreamInlet(
            found, max_buffered=30, recover=False, processing_flags=["clocksync"]
        )
        with suppress(TimeoutError, RuntimeError):  # it went away again
            inlet.open_stream(5.0)
            inlet.time_correction(5.0)
            if self.info is None:
                self._read_description(inlet.get_sinfo(5.0))
            inlet.flush()
            self._identity, self._heard = _identity(found), time.monotonic()
            self._unscaled: list[Chunk] = []
            self._lags: deque[tuple[float, float]] = deque()
            self._counted: tuple[float, int] | None = None  # since when, and how many
            self._shift, self._last = 0.0, np.nan
            self._inlet = inlet
        return self.is_connected

    def pull(self) -> list[Chunk]:
        """Return what has arrived, without waiting."""
        try:
            data, stamps = self._inlet.pull_chunk(0.0, _MOST_SAMPLES)
        except (TimeoutError, RuntimeError):  # LSL's "lost" is a RuntimeError
            return self._drop_out()
        if not len(stamps):
            return self._drop_out() if time.monotonic() - self._heard > _SILENT else []
        self._heard = time.monotonic()
        if self._has_dropped:
            self._has_dropped = False
            warn(f"{self.name!r} is back.", SignalWarning)
        signal, stamps = data.T.astype(float), stamps.copy()
        if self.scales is None:  # a unit that nobody states shows in the first samples
            self._unscaled.append(Chunk(signal, stamps))
            signal, stamps = map(np.hstack, zip(*self._unscaled, strict=True))
            if len(stamps) < _SECONDS_FOR_UNIT * self.info["sfreq"]:
                return []
            self.scales = self._choose_scales(np.nan_to_num(signal))
        return self._split(signal * self.scales[:, None], stamps)

    def _choose(self, streams: list[Any]) -> Any:
        ours = [s for s in streams if self._source in (None, *_marks(s))]
        if self._identity is not None:  # a session must not end over this
            ours = [s for s in streams if _identity(s) == self._identity]
            if len(streams) > len(ours) or len(ours) > 1:
                self._say_once(
                    "stranger",
                    f"Another amplifier is named {self.name!r} too, and is not used. "
                    f"To use it, start again with --source: {_list(streams)}.",
                )
        elif len(ours) > 1 or (streams and not ours):
            raise ValueError(
                f"{len(streams)} LSL stream(s) are named {self.name!r}. Choose one by "
                f"giving --source its ID, its computer or its UID: {_list(streams)}."
            )
        return ours[0] if len(ours) == 1 else None

    def _read_description(self, found: Any) -> None:
        count = found.n_channels
        labels = _per_channel(found.get_channel_names(), count)
        if not any(labels):
            labels = _per_channel(_listed(found, "name"), count)
        if len(set(labels)) < len(labels):  # names that repeat tell nothing
            labels = [None] * count
        types = map(stated_type, _per_channel(found.get_channel_types(), count))
        info = mne.create_info(numbered_names(labels), found.sfreq, list(types))
        description, unit = self._describe(info)
        probe = mne.io.RawArray(np.zeros((count, 1)), info, verbose="error")
        description.apply(probe)
        self._unit = description.unit
        self._units = [
            stated if volts_in(stated) else unit
            for stated in _per_channel(found.get_channel_units(), count)
        ]
        factors = _per_channel(_listed(found, "scaling_factor"), count)
        self._factors = np.array([float(factor or 1) for factor in factors])
        self.info = probe.info

    def _choose_scales(self, signal: np.ndarray) -> np.ndarray:
        numbers = signal * self._factors[:, None]
        scales = choose_scales(self.info, self._unit, self._units, numbers.__getitem__)
        return self._factors * np.nan_to_num(scales, nan=1)

    def _drop_out(self) -> list[Chunk]:
        self._inlet = None
        if not self._has_dropped:
            self._has_dropped = True
            warn(
                f"{self.name!r} dropped out, or sends nothing. Nothing is decoded "
                "until its samples come.",
                SignalWarning,
            )
        return [_LOST]

    def _split(self, signal: np.ndarray, stamps: np.ndarray) -> list[Chunk]:
        """Cut at the gaps, and move stamps that have left the clock back onto it."""
        steps = np.diff(stamps, prepend=self._last)
        self._last = stamps[-1]
        back = np.where(steps < -_OFF_CLOCK, 1 / self.info["sfreq"] - steps, 0).cumsum()
        stamps = stamps + self._shift + back
        self._shift += back[-1]
        if back[-1]:
            self._lags.clear()
        gaps = np.flatnonzero(steps > _GAP)
        stamps += self._follow_clock(stamps[-1])
        self._watch_rate(len(stamps), len(gaps) > 0)
        chunks = []
        for index, part in enumerate(np.split(np.arange(len(stamps)), gaps)):
            chunks += [_LOST] if index else []
            chunks += [Chunk(signal[:, part], stamps[part])] if len(part) else []
        return chunks

    def _follow_clock(self, stamp: float) -> float:
        """Return the seconds to add, if even the promptest samples' stamps are off."""
        now, lags = self.lsl.local_clock(), self._lags
        lags.append((now, now - stamp - self.backlog))
        while len(lags) > 1 and lags[1][0] < now - _SILENT:
            lags.popleft()
        least = min(lag for _, lag in lags)
        # A late sample may only have been held up, but an early one proves it at once.
        if not (
            least < -_OFF_CLOCK or (least > _OFF_CLOCK and now - lags[0][0] >= _SILENT)
        ):
            return 0.0
        self._say_once(
            "clock",
            f"The time stamps of {self.name!r} are {abs(least):.1f} s off this "
            "computer's clock, so the samples' arrival is used instead.",
        )
        self._shift += least
        lags.clear()
        return least

    def _watch_rate(self, n_samples: int, has_gap: bool) -> None:
        now, stated = time.monotonic(), self.info["sfreq"]
        if self._counted is None or has_gap:
            self._counted = now, 0
            return
        since, count = self._counted[0], self._counted[1] + n_samples
        self._counted = since, count
        if now - since < _RATE_SECONDS or self.backlog > _OFF_CLOCK:
            return
        rate, self._counted = count / (now - since), (now, 0)
        was_slow, self.is_slow = self.is_slow, rate < _SLOWEST * stated
        message = (
            f"{self.name!r} states {stated:g} Hz, but its samples come at {rate:.0f} "
            "Hz, so its decoding cannot be trusted. Check the amplifier's rate and its "
            "link."
        )
        if self.is_slow and not was_slow:
            warn(message, SignalWarning)
        elif rate > stated / _SLOWEST:
            self._say_once("fast", message)

    def _say_once(self, kind: str, message: str) -> None:
        if kind not in self._said:
            self._said.add(kind)
            warn(message, SignalWarning)


def import_lsl() -> Any:
    """Return mne-lsl's bindings."""
    try:
        from mne_lsl import lsl
    except ImportError as error:
        raise ImportError(
            'Reading an LSL stream needs mne-lsl: pip install "bci2dml[live]".'
        ) from error
    # LSL's log would bury our own messages. A lab's own settings decide for themselves.
    if "LSLAPICFG" not in os.environ and not any(
        Path(folder, "lsl_api.cfg").expanduser().exists()
        for folder in _SETTINGS_FOLDERS
    ):
        with suppress(NotImplementedError):  # an older liblsl
            lsl.set_config_content("[log]\nlevel = -3\n")
    return lsl


def find_streams(name: str) -> list[Any]:
    """Return the streams of a name that answer within a second.

    mne-lsl's own search stops at the first, and merges two amplifiers of one make.
    """
    from mne_lsl.lsl.load_liblsl import lib
    from mne_lsl.lsl.stream_info import _BaseStreamInfo

    room = (ctypes.c_void_p * 1024)()
    count = lib.lsl_resolve_all(ctypes.byref(room), len(room), ctypes.c_double(1.0))
    found = map(_BaseStreamInfo, room[:count])
    return list({s.uid: s for s in found if s.name == name}.values())


def not_found(name: str, wait: float, advice: str) -> TimeoutError:
    """Return the error for a stream that did not answer, which lists the others."""
    others = sorted({stream.name for stream in import_lsl().resolve_streams(1.0)})
    found = f"There is {list_names(map(repr, others))}. " if others else ""
    return TimeoutError(
        f"No LSL stream named {name!r} answered in {wait:g} s. {found}{advice}"
    )


def offer(name: str, channels: list[str], rate: float = 0.0) -> Any:
    """Return an outlet: of probabilities at a rate in Hz, or else of text markers."""
    lsl = import_lsl()
    kind, dtype = ("Probabilities", "float32") if rate else ("Markers", "string")
    info = lsl.StreamInfo(name, kind, len(channels), rate, dtype, name)
    info.set_channel_names(channels)
    return lsl.StreamOutlet(info)


def _marks(stream: Any) -> tuple[str, str, str]:
    return stream.source_id, stream.hostname, stream.uid


def _identity(stream: Any) -> tuple[Any, ...]:
    """Return what stays the same when an amplifier's program starts again."""
    return stream.source_id, stream.hostname, stream.n_channels, stream.sfreq


def _list(streams: list[Any]) -> str:
    return "; ".join("ID {!r} on {}, UID {}".format(*_marks(each)) for each in streams)


def _listed(found: Any, field: str) -> list[str | None]:
    channel, values = found.desc.child("channels").child("channel"), []
    while not channel.empty():
        values.append(channel.child_value(field) or None)
        channel = channel.next_sibling()
    return values


def _per_channel(values: list[str | None] | None, count: int) -> list[str | None]:
    return values if values and len(values) == count else [None] * count
