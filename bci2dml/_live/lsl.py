"""Self-paced control on an LSL stream, whose rate, cap and unit are checked."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from functools import partial
from typing import Any

import mne
import numpy as np

from .._fitting.model import Fitted
from .._reading.remembered import has_names
from .._signal.bandpass import RATE_TOLERANCE, STATED_TOLERANCE
from .._signal.channels import find_channels, list_names
from .._signal.description import UNITS, Description
from .._signal.faults import too_many
from .._signal.quality import variance
from .._warnings import warn
from .calibration import classes_of
from .commands import STEP
from .feed import Feed
from .inlet import Chunk, Inlet
from .link import News
from .stream import ALIGNING, Update

_LATE = 1.0  # seconds by which a command may trail its signal's arrival
_CHECKED = 2.0  # seconds of signal that show the unit
_OTHER_UNIT = 30.0  # times training's amplitude; units are 1000 apart
# A recording has the rate that was measured, and a stream may state one that is off.
_TIMED_TOLERANCE = 0.005
_TIMED = 5.0  # seconds of samples, whose stamps then show the true rate
_REMINDER = 20.0  # seconds of signal without a sound update


def inlet_for(
    start: Any, name: str, given: Mapping[str, Any], source: str | None = None
) -> Inlet:
    """Return an inlet that is described as given, or else as a decoder remembers."""
    model = start._model if hasattr(start, "metric_") else None
    return Inlet(name, partial(_as_before, Description(**given), model), source)


def _as_before(
    given: Description, model: Fitted | None, info: mne.Info
) -> tuple[Description, str | None]:
    """Return what was given now or at calibration, and the unit given then."""
    kept = dict((model and model.reading) or {})
    if model and model.window and has_names(info["ch_names"], model.window.ch_names_):
        kept.pop("channels", None)
        kept.pop("types", None)
    unit = kept.pop("unit", None)
    return Description.take(kept | {k: v for k, v in asdict(given).items() if v}), unit


class SelfPaced:
    """A link's task: commands whenever the evidence is there."""

    step = STEP

    def __init__(self, decoder: Any, false_per_minute: float | None) -> None:
        self.class_names = classes_of(decoder)[0].names
        self.stream = decoder.stream(false_per_minute=false_per_minute)
        self._model = decoder._model if hasattr(decoder, "metric_") else None
        self._info: Any = None  # the decoder's channels
        self._untimed: list[np.ndarray] | None = None  # stamps, until they show a rate
        # Seconds of signal: in all, at the last sound update, and before this
        # alignment.
        self._heard = self._sound_at = self._earlier = 0.0

    def begin(self, inlet: Inlet, wait: float) -> None:
        """Refuse another rate or cap."""
        self._inlet = inlet
        self._check(inlet.name, inlet.info)

    def close(self) -> None:
        """Do nothing, since nothing is held."""

    def take(self, chunk: Chunk) -> Iterator[News | str]:
        """Decode the next samples."""
        signal, stamps = chunk
        if self._untimed is not None:
            self._time_samples([*self._untimed, stamps] if len(stamps) else [])
            yield "measuring the sampling rate"
        elif len(stamps):
            rows = np.where(self._rows[:, None] < 0, np.nan, signal[self._rows])
            yield from self._decode(rows, stamps[-1])
        else:
            self.stream.interrupt()

    def _time_samples(self, parts: list[np.ndarray]) -> None:
        self._untimed, stamps = parts, np.hstack([[], *parts])
        if len(stamps) >= _TIMED * self._info["sfreq"]:
            rate = 1 / np.polyfit(np.arange(len(stamps)), stamps - stamps[0], 1)[0]
            self._require_rate(rate, _TIMED_TOLERANCE)
            self._untimed = None

    def _require_rate(self, rate: float, tolerance: float) -> None:
        if abs(rate / self._info["sfreq"] - 1) > tolerance:
            raise ValueError(
                f"{self._inlet.name!r} is sampled at {rate:.4g} Hz, but the decoder "
                f"expects {self._info['sfreq']:g} Hz. Set the amplifier to that rate, "
                "or calibrate on a recording at this one."
            )

    def _check(self, name: str, info: mne.Info) -> None:
        """Refuse another rate or cap, and note where the decoder's channels are."""
        window = self._model.window if self._model else None
        self._info = (window and window.info_) or info
        self._require_rate(info["sfreq"], STATED_TOLERANCE)
        if abs(info["sfreq"] / self._info["sfreq"] - 1) > RATE_TOLERANCE:
            self._untimed = []
        self._rows = find_channels(self._info["ch_names"], info)
        if too_many(self._rows < 0):
            missing = np.array(self._info["ch_names"])[self._rows < 0]
            raise ValueError(
                f"{name!r} lacks channels that the decoder uses: "
                f"{list_names(missing)}. It has {list_names(info['ch_names'])}. Name "
                "them in order with --channels, or calibrate with this cap."
            )
        self._unchecked = (
            Feed(window, round(_CHECKED * info["sfreq"])) if window else None
        )

    def _decode(self, signal: np.ndarray, stamp: float) -> Iterator[News | str]:
        arrived = time.monotonic()
        self._check_unit(signal)
        updates = self._update(signal)
        if np.isnan(self.stream.threshold):
            yield f"aligning, stay at rest: {self._heard:.0f} of {ALIGNING:g} s"
        for update in updates:
            # By what is still to be decoded, since an amplifier's stamps may be off.
            behind = self._heard - update.time
            if behind + self._inlet.backlog + time.monotonic() - arrived > _LATE:
                update = update._replace(command=None, state="late")
            elif self._inlet.is_slow:
                update = update._replace(command=None, state="slow")
            logged = update._replace(time=self._earlier + update.time)
            yield News(stamp - behind, update.probabilities, logged)
            if update.state == "ok":
                self._sound_at = update.time
        self._remind(updates[-1].state if updates else "full of gaps")

    def _update(self, signal: np.ndarray) -> list[Update]:
        is_aligning, chunk = np.isnan(self.stream.threshold), signal
        if self._model is None and not self._heard:
            chunk = mne.io.RawArray(signal, self._info, verbose="error")
        self._heard += signal.shape[1] / self._info["sfreq"]
        self._sound_at = self._heard if is_aligning else self._sound_at
        try:
            return self.stream.update(chunk)
        except ValueError as error:
            if not is_aligning:
                raise
            self._align_again(f"The prior could not be aligned. {error}")
            return []

    def _remind(self, state: str) -> None:
        """Say again and again why there are no commands."""
        if self._heard - self._sound_at < _REMINDER:
            return
        self._sound_at = self._heard
        message = (
            f"No command could be given for {_REMINDER:g} s: the signal is {state}."
        )
        if self._model is None and state == "swamped":  # or the alignment's signal was
            self._align_again(message)
        else:
            warn(message)

    def _align_again(self, reason: str) -> None:
        warn(f"{reason} Aligning again: stay at rest.")
        self.stream.reset()
        self._earlier += self._heard
        self._heard = self._sound_at = 0.0

    def _check_unit(self, signal: np.ndarray) -> None:
        if self._unchecked is None or self._model is None:
            return
        self._unchecked.append(signal)
        size = round(_CHECKED * self._info["sfreq"])
        if (seen := self._unchecked.latest(size)).shape[1] < size:
            return
        level = np.median(variance(seen[None, :, size // 2 :]))
        if not level:  # stalled, which says nothing of the unit
            return
        self._unchecked, ratio = None, np.sqrt(level / self._model.matrix.level_)
        if not 1 / _OTHER_UNIT < ratio < _OTHER_UNIT:
            assert self._inlet.scales is not None
            scale = np.median(self._inlet.scales[self._rows])
            read, fitting = (
                min(UNITS, key=lambda u: abs(np.log(UNITS[u] / wanted)))
                for wanted in (scale, scale / ratio)
            )
            advice = f"If its unit is {fitting}, pass --unit {fitting}. Otherwise check"
            raise ValueError(
                f"Read in {read}, {self._inlet.name!r} has {ratio:.2g} times the "
                f"amplitude of calibration. {advice if fitting != read else 'Check'} "
                "the amplifier's unit and gain, and the electrodes."
            )
