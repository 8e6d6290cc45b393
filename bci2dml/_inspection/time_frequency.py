"""Trials through any spatial filters, as power over frequency and time or as waves.

The channels are transformed once. Since that is linear, the filters of each fold and
each shuffle then cost one product.
"""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.signal import detrend
from scipy.signal.windows import hann
from scipy.stats import trim_mean

from .._fitting.model import Fitted
from .._signal.window_settings import finite_band

_FRAME = 0.5  # seconds: short enough for a response's onset, and yet mu is resolved
_FEWEST_CYCLES = 2  # in a frame
HOPS = 4  # in a frame
_MARGINS = 4, 5  # Hz that are shown below and above the model's band
_MOST_FREQUENCIES, _MOST_SAMPLES = 48, 128
_LOUDEST = 0.9  # the quantile of the trials that no other's loudness may exceed
_SILENT = 0.01  # of a trial's usual power; such a frame is a stall or padding


@dataclass(frozen=True, eq=False)
class PowerMap:
    """Power in dB, from Hann frames that overlap by three quarters."""

    times: np.ndarray  # the frames' middles, in seconds from the cue
    frequencies: np.ndarray  # in Hz
    baseline: np.ndarray  # which of the times
    _frames: np.ndarray  # (n_times, n_samples); indices into a trial
    _waves: np.ndarray  # (n_samples, 2 * n_frequencies); tapered cosines and sines

    @classmethod
    def plan(
        cls, model: Fitted, signals: np.ndarray, times: np.ndarray, baseline: Any = None
    ) -> Self:
        """Cover trials that are sampled at ``times``, around a model's band."""
        window, rate = model.window, model.sfreq
        assert window is not None and rate is not None
        low, high = finite_band(window)
        if hasattr(model.matrix, "band_"):
            low, high = np.round(np.multiply(model.matrix.band_, rate), 6)
        first, stop = _recorded(signals)
        length = min(max(_FRAME, 2 * _FEWEST_CYCLES / high), (stop - first) / rate / 2)
        top = min(math.ceil(high + _MARGINS[1]), math.ceil(rate / 2) - 1)
        bottom = min(
            math.floor(max(low - _MARGINS[0], _FEWEST_CYCLES / length)), top - 1
        )
        step = math.ceil((top - bottom + 1) / _MOST_FREQUENCIES)
        frequencies = np.arange(max(bottom, 1), top + 1.0, step)

        size, hop = max(round(length * rate), 3), length / HOPS
        middles = hop * np.arange(math.floor(times[0] / hop), times[-1] / hop)
        starts = np.round((middles - times[0]) * rate - size / 2).astype(int)
        fits = (starts >= first) & (starts + size <= stop)
        phases = 2 * np.pi * np.outer(np.arange(size) / rate, frequencies)
        waves = np.stack([np.cos(phases), np.sin(phases)], axis=2).reshape(size, -1)
        return cls(
            middles[fits].round(9) + 0.0,
            frequencies,
            _find_baseline(middles[fits], length, baseline),
            starts[fits, None] + np.arange(size),
            # Waves without a trend see no amplifier's offset or drift.
            detrend(waves * hann(size, sym=False)[:, None], axis=0),
        )

    @property
    def reference(self) -> str:
        """What 0 dB is, in words."""
        return "the whole trial" if self.baseline.all() else "the baseline"

    def transform(self, signals: np.ndarray) -> np.ndarray:
        """Return trials' coefficients, (n_channels, n_trials, n_frequencies, ...)."""
        n_trials, m, _ = signals.shape
        shape = m, n_trials, len(self.frequencies), 2, len(self.times)
        parts, unit = np.empty(shape, np.float32), np.diff(signals[:9]).std() or 1.0
        for index, trial in enumerate(signals):
            frames = (trial / unit).take(self._frames, axis=1)
            products = frames.reshape(-1, len(self._waves)) @ self._waves
            parts[:, index] = np.moveaxis(products.reshape(m, shape[4], -1, 2), 1, 3)
        return _even_out(parts).reshape(*shape[:3], -1)

    def read(self, filters: np.ndarray, parts: np.ndarray) -> np.ndarray:
        """Return dB, (n_filters, n_trials, n_frequencies, n_times), at any level."""
        filters = filters / abs(filters).max(axis=1, keepdims=True).clip(1e-300)
        outputs = filters.astype(np.float32) @ parts.reshape(len(parts), -1)
        # A frame's power is averaged with its neighbours', as in Welch's method.
        steps = np.arange(len(self.times))
        near = np.tile(abs(steps - steps[:, None]) <= 1, (2, 1))
        means = (near / near.sum(axis=0)).astype(np.float32)
        powers = np.square(outputs, out=outputs).reshape(-1, len(near)) @ means
        powers += 1e-12  # a stalled signal has none
        decibels = np.log(powers, out=powers)
        decibels *= 10 / math.log(10)
        return decibels.reshape(len(filters), *parts.shape[1:3], -1)

    def relative(self, values: np.ndarray) -> np.ndarray:
        """Refer dB to the typical trial's baseline at each frequency."""
        levels = values[..., self.baseline].mean(axis=3, keepdims=True)
        # A trimmed mean, since one loud channel can still make a trial stand out.
        return values - trim_mean(levels, 1 - _LOUDEST + 1e-9, axis=1)[:, None]


def _recorded(signals: np.ndarray) -> tuple[int, int]:
    """Return the first sample and the stop, without padding that most trials have."""
    some = signals[:: math.ceil(len(signals) / 20)]
    moving = np.flatnonzero(np.diff(some).any(axis=1).mean(axis=0) >= 0.5)
    return (moving[0], moving[-1] + 2) if len(moving) else (0, signals.shape[2])


def _even_out(parts: np.ndarray) -> np.ndarray:
    """Keep a frame in which the whole cap is loud or silent from ruling a mean."""
    loudness = np.median(np.einsum("cnfpt,cnfpt->cnt", parts, parts), axis=0)
    is_silent = loudness < _SILENT * np.median(loudness, axis=1, keepdims=True)
    for trial in np.flatnonzero(is_silent.any(axis=1)):
        _, (nearest,) = distance_transform_edt(is_silent[trial], return_indices=True)
        parts[:, trial] = parts[:, trial][..., nearest]
        loudness[trial] = loudness[trial, nearest]
    limits = np.quantile(loudness, _LOUDEST, axis=0, method="lower")
    too_loud = (loudness > limits) & (limits > 0)
    gains = np.divide(limits, loudness, np.ones_like(loudness), where=too_loud)
    parts *= np.sqrt(gains)[:, None, None]
    return parts


def _find_baseline(middles: np.ndarray, length: float, given: Any) -> np.ndarray:
    """Return the frames that lie wholly within a baseline, or else centre in it."""
    if given is None:
        before = middles + length / 2 <= 1e-9
        return before if before.any() else ~before
    try:
        start, stop = (
            end if time is None else float(time)
            for time, end in zip(given, (-np.inf, np.inf), strict=True)
        )
    except (TypeError, ValueError):
        raise ValueError(
            f"baseline must be (start, stop) in seconds from the cue, got {given!r}."
        ) from None
    for reach in (length / 2 - 1e-9, -1e-9):
        if (inside := (start + reach <= middles) & (middles <= stop - reach)).any():
            return inside
    raise ValueError(
        f"The baseline {given!r} holds none of the times at which power is known, "
        f"{middles[0]:g} to {middles[-1]:g} s. Move it, or cut longer trials."
    )


@dataclass(frozen=True, eq=False)
class WaveMap:
    """The filtered signal itself, as a map with a single row."""

    times: np.ndarray
    _step: int
    frequencies = None
    reference = ""

    @classmethod
    def plan(cls, times: np.ndarray) -> Self:
        """Cover windows that are sampled at ``times``."""
        step = math.ceil(len(times) / _MOST_SAMPLES)
        return cls(times[::step], step)

    def transform(self, windows: np.ndarray) -> np.ndarray:
        """Return (n_channels, n_trials, 1, n_times)."""
        return np.ascontiguousarray(windows.swapaxes(0, 1)[:, :, None, :: self._step])

    def read(self, filters: np.ndarray, parts: np.ndarray) -> np.ndarray:
        """Return the outputs, in standard deviations of a typical trial."""
        outputs = np.tensordot(filters, parts, 1)
        spreads = np.median(outputs.std(axis=(2, 3)), axis=1).clip(1e-300)
        return outputs / spreads[:, None, None, None]

    def relative(self, values: np.ndarray) -> np.ndarray:
        """Return the values as they are, since the band-pass has centred them."""
        return values
