"""Electrodes that fail after training: finding them, and doing without them.

Neighbouring electrodes see much the same sources, so the others predict each one. What
they leave, its residual, is small whatever the brain does, and large in a fault.
The thresholds were chosen on the development trials of ``benchmarks/protocol.py``.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.fft import irfft, rfft

from .faults import (
    MAX_VARIANCE_RATIO,
    Faults,
    find_holds,
    find_hum,
    find_silence,
    roughness,
    too_many,
)
from .quality import ODD_POWER, variance
from .reference import remove_channel_mean

_MOST_TRIALS = 40  # enough for a covariance, and next to nothing of a fit's time
# Residuals count as at least this share of a typical channel's variance, since
# interpolation or ICA can leave none at all.
_RIDGE = 0.01
# A channel fails if the mean or the peak of its squared residual exceeds its mean in
# training by these factors, times the root of the number of channels. That root is
# there because a larger cap has more bursts of muscle.
_MEAN, _PEAK = 2.5, 60.0
_FEWEST = 8  # a smaller cap is judged as one of this many channels
# A channel's gain is wrong if it differs from what the others predict by the first
# factor. The part of the residual that this explains must also exceed training's mean
# squared residual by the second factor, and be at least the third share of the
# residual.
_GAIN, _GAIN_ERROR, _GAIN_SHARE = 1.6, 4.0, 0.6
_FLAT = 0.02  # of a channel's usual variance, beside the others'
# A channel is a combination of others, as after bridging or interpolation, if this much
# more of it than usual lies in directions with under the second fraction of a typical
# residual's variance.
_DEPENDENT, _NULL_VARIANCE = 0.35, 0.005
_MAX_NULLITY = 1.0  # such directions in a training window; more would mimic a fault
# A channel that keeps this fraction of its correlations in training has at most
# changed its gain.
_MIN_CORRELATION = 0.5
_MAX_GAIN = 10.0  # times the other channels' gain; beyond it a channel is always bad
_HEADROOM = 2.0  # beyond what a channel did in training
# In a window that is louder as a whole, the limits rise with it, up to this factor.
_MOST_WIDENED = 4.0
# Of several suspect channels, one is cleared if its residual, given the sound channels
# alone, is under this many usual ones.
_CLEARED = 3.0


@dataclass(frozen=True, eq=False)
class Electrodes:
    """How the channels of filtered windows go together when all is well."""

    covariance: np.ndarray  # (n_channels, n_channels)
    offsets: np.ndarray  # (n_channels,); a window's usual mean
    # Each channel's extremes in training: its residual as a share of the limit, and its
    # lowest variance beside the other channels'.
    highs: np.ndarray
    lows: np.ndarray
    roughness: np.ndarray | None = None  # unfiltered; without it hum goes unnoticed
    # If not, only the channels that a recording lacks or marks as bad are rebuilt.
    finds_failing: bool = True
    reference_free: bool = False  # whether the model discards the channel mean
    # Whether a window has enough independent samples to show a dependent channel.
    has_full_rank: bool = False

    @classmethod
    def learn(
        cls,
        windows: np.ndarray,
        raw: np.ndarray | None = None,
        finds_failing: bool = True,
        reference_free: bool = False,
    ) -> Self:
        """Describe sound windows, (n_trials, n_channels, n_times), two or more.

        ``raw`` holds the same windows unfiltered.
        """
        step = math.ceil(len(windows) / _MOST_TRIALS)
        some = windows[::step]
        means = some.mean(axis=2, keepdims=True)
        halves = np.array_split(some - means, 2)
        first, second = (
            replace(
                cls.from_covariance(_covariance(half)), reference_free=reference_free
            )
            for half in halves
        )
        # Each half is judged by the other, since a few trials predict themselves well.
        extremes = map(cls._extremes, (second, first), halves)
        highs, lows = map(np.concatenate, zip(*extremes, strict=True))
        rough = None if raw is None else np.median(roughness(raw[::step]), axis=0)
        model = cls(
            (first.covariance + second.covariance) / 2,
            np.median(means[..., 0], axis=0),
            np.quantile(highs, 0.9, axis=0),
            np.quantile(lows, 0.1, axis=0),
            None if rough is None else rough.clip(max(np.median(rough), 1e-300)),
            finds_failing,
            reference_free,
        )
        sample = (some if raw is None else raw[::step])[:: math.ceil(len(some) / 8)]
        nullity = model._measure_nullity(sample, np.ones(len(sample))).sum(axis=1)
        return replace(model, has_full_rank=bool(np.median(nullity) < _MAX_NULLITY))

    @classmethod
    def from_covariance(cls, covariance: np.ndarray) -> Self:
        """Describe channels of which nothing else is known."""
        zeros = np.zeros(len(covariance))
        return cls(covariance, zeros, zeros, (covariance.diagonal() > 0).astype(float))

    def screen(
        self,
        signals: np.ndarray,
        absent: np.ndarray | None = None,
        raw: np.ndarray | None = None,
        *,
        for_power: bool,
        any_gain: bool = False,
        every: int = 1,
        second: float = np.inf,
        inside: slice = slice(None),
    ) -> tuple[np.ndarray, Faults]:
        """Return filtered signals with their faults repaired, and those faults.

        The window is ``signals[..., inside]``, and ``raw`` is the same unfiltered.
        Sound windows stay exactly as they are, and hopeless ones become all zero.
        With ``any_gain``, each is judged as if it were as loud as those in training.
        Filtered windows are judged by ``every`` so many samples, and stalls as if
        the window had at most ``second`` samples.
        """
        signals = self._apply_average_reference(signals, absent)
        windows = signals[..., inside]
        absent = np.broadcast_to(False if absent is None else absent, windows.shape[:2])
        centred = np.array(windows[..., ::every])
        centred -= centred.mean(axis=2, keepdims=True)
        centred[absent] = 0
        ratios, middle, level = self._measure_levels(centred, absent)
        power = middle
        if any_gain:
            centred /= np.sqrt(np.where(middle > 0, middle, 1))[:, None, None]
            middle, level = np.sign(middle), np.ones(len(middle))
        held = np.zeros((len(windows), windows.shape[2]), bool)
        railed = humming = np.zeros_like(absent)
        if raw is not None:
            held, railed = find_holds(raw, absent, second)
        stalled = held.any(axis=1) | find_silence(centred, self._typical)
        odd = (middle > ODD_POWER) | (middle < 1 / ODD_POWER)
        lost = odd | (held.mean(axis=1) > 0.5)

        known = absent.copy()
        loud = suspect = np.zeros_like(known)
        if self.finds_failing:
            if raw is not None and self.roughness is not None:
                humming = find_hum(raw, self.roughness, ratios)
            sizes, suspect = self._test_residuals(centred, self._precision, level)
            flat = ratios < self._flat
            loud = (ratios > MAX_VARIANCE_RATIO) & (self.highs < 1)
            # Another reference can make a good channel flat or loud.
            fits = (self.reference_free & (flat | loud)) | (self.is_average & railed)
            fits &= sizes <= _CLEARED
            known |= (flat | (railed & (self.lows > _FLAT**2))) & ~fits
            known |= self._find_dependent(windows if raw is None else raw, power)
            loud &= ~fits
            known |= loud & (ratios > _MAX_GAIN**2)
            known[lost] = absent[lost]
        is_troubled = (suspect | loud | known).any(axis=1) | stalled
        troubled = np.flatnonzero(is_troubled & ~lost)
        signals = signals.copy() if len(troubled) or lost.any() else signals
        for index in troubled:
            live = ~held[index]
            if self.finds_failing:
                known[index] = self._find_failing(
                    centred[index][:, live[::every]],
                    known[index],
                    loud[index],
                    level[index],
                )
            if not too_many(known[index]):
                signals[index] = self.replace(signals[index], known[index], for_power)
                self._bridge_stall(signals[index, :, inside], live, for_power)
        swamped = too_many(known) | (odd & ~stalled)
        if (lost := lost | swamped).any():
            signals[lost] = 0
        return signals, Faults(known | (humming & ~lost[:, None]), stalled, swamped)

    def replace(
        self, signal: np.ndarray, bad: np.ndarray, for_power: bool
    ) -> np.ndarray:
        """Rebuild some channels of a signal, (n_channels, n_times), from the others."""
        if not bad.any():
            return signal
        regression = self.regression(bad)
        signal = regression @ (signal[~bad] - self.offsets[~bad, None])
        if for_power:
            # A prediction lacks the channel's own part, and that lack looks like ERD.
            rows = self._precision[bad]
            unmixing = np.linalg.solve(rows[:, bad], rows)
            values, vectors = np.linalg.eigh(unmixing @ self.covariance @ unmixing.T)
            root = vectors * np.sqrt(values.clip(0)) @ vectors.T
            signal[bad] += root @ self._residual_noise(signal, bad)
        return signal + self.offsets[:, None]

    def loudness(self, windows: np.ndarray) -> np.ndarray:
        """Return each window's amplitude over training's, in its median channel."""
        if not self.finds_failing:  # a loud electrode may have set training's level
            return np.ones(len(windows))
        ratios = np.sort(variance(windows) / self._variances, axis=1)
        return np.sqrt(ratios[:, ratios.shape[1] // 2])

    def regression(self, bad: np.ndarray) -> np.ndarray:
        """Return the map from the sound channels to all, (n_channels, n_sound)."""
        rows, weights = self._precision[bad], np.eye(len(bad))[:, ~bad]
        weights[bad] = -np.linalg.solve(rows[:, bad], rows[:, ~bad])
        if self.is_average and bad.any():
            weights -= weights.mean(axis=0)
        return weights

    @cached_property
    def _typical(self) -> float:
        variances = self.covariance.diagonal()
        return float(np.median(variances[variances > 1e-12 * variances.max()]))

    @cached_property
    def _variances(self) -> np.ndarray:
        return self.covariance.diagonal().clip(1e-12 * self._typical)

    @cached_property
    def is_average(self) -> bool:
        """Whether the channels sum to zero, as after an average reference."""
        return len(self.offsets) > 2 and self.covariance.sum() < 1e-4 * self._typical

    @cached_property
    def _precision(self) -> np.ndarray:
        # An average reference spreads a fault over all channels, and their sum would
        # rebuild the fault itself. So what they have in common is not used.
        common = 1e3 if self.is_average or self.reference_free else 0
        extra = _RIDGE * np.eye(len(self.offsets)) + common
        return np.linalg.inv(self.covariance + self._typical * extra)

    @cached_property
    def _flat(self) -> np.ndarray:
        limits = np.minimum(_FLAT, self.lows / _HEADROOM**2)
        return np.where(self.lows > _FLAT**2, limits, 0)  # 0 if it was flat in training

    @cached_property
    def _limits(self) -> np.ndarray:
        """The limits for a mean, a peak and a gain's error, in usual residuals."""
        # The others predict the cap's rim worst, and that is where the muscles are.
        residuals = 1 / self._precision.diagonal()
        rim = (residuals / np.median(residuals)).clip(1, 2)
        size, ones = math.sqrt(max(len(rim), _FEWEST)), np.ones(len(rim))
        limits = np.array(
            [_MEAN * size * rim**2, _PEAK * size * rim, _GAIN_ERROR * ones]
        )
        return limits * (_HEADROOM * self.highs).clip(1)

    def _find_dependent(self, windows: np.ndarray, power: np.ndarray) -> np.ndarray:
        """Return a mask of the channels that are a linear combination of others.

        ``power`` is each window's power relative to training.
        """
        if not self.has_full_rank:
            return np.zeros(windows.shape[:2], bool)
        excess = self._measure_nullity(windows, power)
        # A stalled window has null directions that involve all channels.
        is_stalled = np.sort(excess)[:, [len(self.offsets) // 4]] > _DEPENDENT / 4
        return ~is_stalled & (excess > _DEPENDENT)

    def _measure_nullity(self, windows: np.ndarray, power: np.ndarray) -> np.ndarray:
        """Return each channel's fraction in the null space, beyond that in training."""
        step = max(windows.shape[2] // (4 * len(self.offsets)), 1)
        some = windows[..., ::step].astype(float)
        some -= some.mean(axis=2, keepdims=True)
        scales = some.shape[2] * np.where(power > 0, power, 1)[:, None, None]
        fractions = self._measure_null_fractions(some @ some.mT / scales)
        return fractions - self._null_fractions

    def _measure_null_fractions(self, covariances: np.ndarray) -> np.ndarray:
        """Return how much of each channel lies in the null space, from 0 to 1."""
        if self.is_average or self.reference_free:
            covariances = covariances + self._typical
        scaled = covariances * np.median(self._precision.diagonal()) / _NULL_VARIANCE
        return np.linalg.inv(scaled + np.eye(len(self.offsets))).diagonal(0, -2, -1)

    @cached_property
    def _null_fractions(self) -> np.ndarray:
        return self._measure_null_fractions(self.covariance)

    def _apply_average_reference(
        self, signals: np.ndarray, absent: np.ndarray | None
    ) -> np.ndarray:
        """Give ``signals`` the average reference, if the training trials had it."""
        if not self.is_average:
            return signals
        is_live = self.lows > _FLAT**2
        means = signals[:, is_live].mean(axis=1, keepdims=True)
        if absent is not None:  # interpolation applies the average reference itself
            means *= ~np.any(absent, axis=-1).reshape(-1, 1, 1)
        return signals - is_live[:, None] * means

    def _measure_levels(
        self, centred: np.ndarray, absent: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Compare the variances of ``centred`` with those in training.

        Returns each channel's ratio over the window's median ratio, that median, and
        the factor by which the window's limits are widened.
        """
        ratios = variance(centred) / self._variances
        middle, level = _levels(ratios, absent)
        ratios /= middle[:, None].clip(1e-300)
        if self.reference_free:
            count = (~absent).sum(axis=1).clip(1)[:, None, None]
            variances = variance(centred - centred.sum(axis=1, keepdims=True) / count)
            middle, level = _levels(variances / self._average_variances, absent)
        return ratios, middle, level

    @cached_property
    def _average_variances(self) -> np.ndarray:
        variances = remove_channel_mean(self.covariance).diagonal()
        return variances.clip(1e-12 * self._typical)

    def _extremes(self, centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        absent = np.zeros(centred.shape[:2], bool)
        ratios, _, level = self._measure_levels(centred, absent)
        squares = np.square(self._precision @ centred)
        mean, peak, _ = self._limits
        share_of_limit = np.maximum(
            squares.mean(axis=2) / mean, squares.max(axis=2) / peak
        )
        return (
            share_of_limit / self._precision.diagonal() / level[:, None],
            ratios,
        )

    def _test_residuals(
        self,
        centred: np.ndarray,
        precision: np.ndarray,
        level: np.ndarray,
        sound: np.ndarray | slice = slice(None),
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the residuals' variances, in usual ones, and which are suspect."""
        weights = precision.diagonal()
        residuals = precision @ centred / weights[:, None]
        predicted = centred - residuals
        squares = np.square(residuals)
        mean, peak, gain = (
            level[..., None] * row / weights for row in self._limits[:, sound]
        )
        size = squares.mean(axis=-1)
        shared = np.vecdot(residuals, predicted)
        excess = shared / np.vecdot(predicted, predicted).clip(1e-300)
        error = excess * shared / centred.shape[-1]
        wrong_gain = ((excess > _GAIN - 1) | (excess < 1 / _GAIN - 1)) & (
            error > np.maximum(gain, _GAIN_SHARE * size)
        )
        loud = (size > mean) | (squares.max(axis=-1) > peak)
        return size * weights, wrong_gain | loud

    def _find_failing(
        self,
        centred: np.ndarray,
        known: np.ndarray,
        loud: np.ndarray,
        level: np.ndarray,
    ) -> np.ndarray:
        """Add the worst channel in turn, since it spoils its neighbours' residuals."""
        bad = known | loud
        while not too_many(bad, spare=2) and not bad.all():
            sizes, suspect = self._test_residuals(
                centred[~bad], self._among(~bad), level, ~bad
            )
            if not suspect.any():
                break
            sound = np.flatnonzero(~bad)
            worst, largest = sound[(sizes * suspect).argmax()], sound[sizes.argmax()]
            # A fault just within its own limits can push a neighbour past theirs.
            rest = ~bad & (np.arange(len(bad)) != largest)
            if worst != largest:
                left = self._test_residuals(
                    centred[rest], self._among(rest), level, rest
                )[1]
                worst = worst if left[rest[:worst].sum()] else largest
            bad[worst] = True
        if (bad & ~known).sum() > 1 and not bad.all():
            spread = np.linalg.inv(self._precision[np.ix_(bad, bad)])
            sizes = (spread @ self._precision[bad] @ centred).var(axis=1)
            bad[bad] = known[bad] | (sizes > _CLEARED * level * spread.diagonal())
        # Without enough good neighbours, interpolation is worse than a wrong gain.
        if len(bad) < _FEWEST or too_many(bad):
            bad &= known | self._find_decorrelated(centred)
        return bad

    def _find_decorrelated(self, centred: np.ndarray) -> np.ndarray:
        """Return a mask of the channels that lost their correlations in training."""
        expected, observed = map(_correlations, (self.covariance, centred @ centred.T))
        # Correlations whose squares add up to under 0.1 are too weak to show that.
        retained = np.vecdot(observed, expected)
        return retained < _MIN_CORRELATION * np.vecdot(expected, expected).clip(0.1)

    def _among(self, sound: np.ndarray) -> np.ndarray:
        """Return the precision matrix of some channels alone."""
        rows = self._precision[~sound]
        lost = rows[:, sound].T @ np.linalg.solve(rows[:, ~sound], rows[:, sound])
        return self._precision[np.ix_(sound, sound)] - lost

    def _residual_noise(self, signal: np.ndarray, bad: np.ndarray) -> np.ndarray:
        """Return fixed noise with the sound residuals' spectrum and relative level."""
        precision, n_times = self._among(~bad), signal.shape[1]
        # The ridge is in the precision matrix, but not in the signal.
        ridge = _RIDGE * self._typical * np.square(precision).sum(axis=1)
        usual = np.maximum(precision.diagonal() - ridge, 0.1 * ridge)
        powers = abs(rfft(precision @ signal[~bad])) ** 2 / usual[:, None]
        powers[:, 0] = 0
        totals = powers.sum(axis=1, keepdims=True).clip(1e-300)
        spectrum = np.sqrt(np.median(totals) * (powers / totals).mean(axis=0))
        phases = np.random.default_rng(0).random((bad.sum(), len(spectrum)))
        return irfft(spectrum * np.exp(2j * np.pi * phases), n_times)

    def _bridge_stall(
        self, window: np.ndarray, live: np.ndarray, for_power: bool
    ) -> None:
        """Fill a stall with the rest of the window, or for waveforms with no wave."""
        rest = np.resize(np.flatnonzero(live), np.sum(~live))
        window[:, ~live] = window[:, rest] if for_power else self.offsets[:, None]


def _covariance(centred: np.ndarray) -> np.ndarray:
    """Return the mean covariance, in which a loud trial counts as any other."""
    powers = np.vecdot(centred, centred).sum(axis=1)
    weights = (
        np.median(powers) / powers.clip(1e-300) / (centred.size / centred.shape[1])
    )
    rows = np.hstack(list(centred * np.sqrt(weights)[:, None, None]))
    return rows @ rows.T


def _correlations(covariance: np.ndarray) -> np.ndarray:
    """Return the correlation matrix of ``covariance``, with a diagonal of zeros."""
    norms = np.sqrt(covariance.diagonal()).clip(1e-150)
    return covariance / np.outer(norms, norms) * (1 - np.eye(len(norms)))


def _levels(ratios: np.ndarray, absent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return windows' median variance ratio, and the factor that widens the limits."""
    ranked = np.sort(np.where(absent, np.inf, ratios), axis=1)
    rows, counts = np.arange(len(ranked)), (~absent).sum(axis=1)
    return ranked[rows, counts // 2], ranked[rows, counts // 4].clip(1, _MOST_WIDENED)
