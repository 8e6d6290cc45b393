"""Reading V: its weight over frequency and time, and its FIR filters."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.fft import irfft, rfftfreq
from scipy.signal.windows import tukey

from .._features import tiles
from .._features.augmentation import CovarianceAugmentation
from .._features.log_covariance import BandLogCovariance, LogCovariance
from .._features.spectrum import WhitenedSpectrum
from .._features.waveform import WhitenedWaveform
from .spatial import block_weights

_N_FREQUENCIES = 512  # of a filter's gain, or a waveform's spectrum
_N_IN_BAND = 257  # of a weight within the band


class Curve(NamedTuple):
    """Values along frequency, in cycles per sample, or along time, in samples."""

    places: np.ndarray  # for steps, their edges
    values: np.ndarray  # along the last axis

    @property
    def stepped(self) -> bool:
        """Whether each value holds from one place to the next."""
        return len(self.places) > self.values.shape[-1]


def weight_over_frequency(matrix: Any, metric: Any) -> Curve:
    """Return V's weight at frequencies in cycles per sample."""
    _require_time_axis(matrix)
    if isinstance(matrix, WhitenedWaveform):
        return _spectrum(metric.R_, matrix.decimate)
    if isinstance(matrix, WhitenedSpectrum):
        frequencies, powers = component_spectra(matrix, metric, len(metric.L_))
        return Curve(frequencies, metric.shares_ @ powers)
    frequencies = np.linspace(*tiles.analysis_range(matrix.band_), _N_IN_BAND)
    shapes = tiles.band_shapes(matrix.band_, frequencies, matrix.n_bands)
    whole, bands, _ = _tile_weights(matrix, metric)
    return Curve(frequencies, _average_tiles(whole, bands, shapes))


def component_spectra(matrix: Any, metric: Any, count: int) -> Curve:
    """Return the weight over frequency of each of ``count`` components; peaks are 1.

    For filters it is where their power comes from in a typical trial. A gain alone
    would mislead, since it is high where the EEG is faint. Other kinds share V.
    """
    if isinstance(matrix, WhitenedSpectrum):
        frequencies = np.linspace(*tiles.analysis_range(matrix.band_), _N_IN_BAND)
        filters = metric.L_ @ matrix.whiteners_[0]
        in_bands = np.vecdot(filters @ matrix.covariances_, filters).T
        powers = (metric.block_weights_ * in_bands) @ matrix.bumps(frequencies)
    else:
        frequencies, shared = weight_over_frequency(matrix, metric)
        powers = np.tile(shared, (count, 1))
    return Curve(frequencies, powers / powers.max(axis=1, keepdims=True))


def weight_over_time(matrix: Any, metric: Any) -> np.ndarray:
    """Return V's weight at each sample of the window."""
    _require_time_axis(matrix)
    n_times = matrix.input_shape_[1]
    if isinstance(matrix, WhitenedWaveform):
        return np.square(metric.R_).sum(axis=0).repeat(matrix.decimate)[:n_times]
    if isinstance(matrix, WhitenedSpectrum):
        course = metric.shares_ @ metric.course_
        return course[np.arange(n_times) * len(course) // n_times]
    whole, _, windows = _tile_weights(matrix, metric)
    shapes = tiles.window_shapes(n_times, matrix.n_windows)
    return _average_tiles(whole, windows, shapes)


def fir_kernels(matrix: WhitenedSpectrum, metric: Any) -> np.ndarray:
    """Return each component's symmetric FIR filter, with a peak gain of 1."""
    if matrix.n_bumps_ == 1:
        return np.ones((len(metric.L_), 1))
    # The root of a bump has decayed to a thousandth within this many samples.
    half = math.ceil(
        0.45 / matrix.width * (matrix.n_bumps_ - 1) / np.ptp(matrix.band_) - 1e-9
    )
    gains = np.sqrt(metric.block_weights_ @ matrix.bumps(rfftfreq(16 * half)))
    taps = irfft(gains / gains.max(axis=1, keepdims=True))[:, : half + 1]
    taps *= tukey(2 * half + 3, 0.25)[half + 1 : -1]
    return np.hstack([taps[:, :0:-1], taps])


def read_temporal(matrix: Any, metric: Any) -> dict[str, Curve]:
    """Return V's curves by name, in which 1 is a filter's peak or V's starting weight.

    Filters have a "kernel" and a "gain", with a row for each component. In other
    kinds all components share the weights over "frequency" and "time", and tiles
    have a "whole" one too. The paper's V has a block over "channels".
    """
    if isinstance(matrix, CovarianceAugmentation):
        waveform, covariance = np.hsplit(metric.R_, [matrix.n_times_])
        return {
            "frequency": _spectrum(waveform),
            "time": _in_order(np.square(waveform).sum(axis=0)),
            "channels": _in_order(np.square(covariance).sum(axis=0)),
        }
    if isinstance(matrix, WhitenedSpectrum):
        kernels = fir_kernels(matrix, metric)
        lags = np.arange(kernels.shape[1]) - kernels.shape[1] // 2
        frequencies = np.linspace(0, min(2 * matrix.band_[1], 0.5), _N_FREQUENCIES)
        gains = abs(kernels @ np.cos(2 * np.pi * np.outer(lags, frequencies)))
        gains /= gains.max(axis=1, keepdims=True)
        return {"kernel": Curve(lags, kernels), "gain": Curve(frequencies, gains)}
    if isinstance(matrix, BandLogCovariance):
        whole, bands, windows = _tile_weights(matrix, metric)
        # Neighbouring tiles overlap, so a step ends where the next tile counts more.
        low, high = matrix.band_
        edges = np.linspace(low, high, 2 * len(bands) + 3)[1::2]
        edges[[0, -1]] = low, high
        moments = np.linspace(0, matrix.input_shape_[1], len(windows) + 1)
        return {
            "frequency": Curve(edges, bands),
            "time": Curve(moments, windows),
            "whole": Curve(np.arange(2), whole),
        }
    frequencies, spectrum = weight_over_frequency(matrix, metric)
    return {
        "frequency": Curve(frequencies, spectrum / metric.R_.shape[1]),
        "time": _in_order(weight_over_time(matrix, metric)),
    }


def _in_order(values: np.ndarray) -> Curve:
    return Curve(np.arange(len(values)), values)


def _require_time_axis(matrix: Any) -> None:
    if isinstance(matrix, LogCovariance):
        raise ValueError(
            "Precomputed covariances have no temporal axis. Fit on the signals to "
            "see weight over frequency and time."
        )


def _spectrum(rows: np.ndarray, decimate: int = 1) -> Curve:
    """Return the summed power spectra of filters over samples."""
    n_fft = max(_N_FREQUENCIES, rows.shape[1])
    powers = np.square(abs(np.fft.rfft(rows, n_fft))).sum(axis=0)
    return Curve(np.fft.rfftfreq(n_fft, decimate), powers)


def _tile_weights(matrix: BandLogCovariance, metric: Any) -> list[np.ndarray]:
    """Return the weights of the whole, of the sub-bands and of the sub-windows."""
    return np.split(block_weights(matrix, metric), [1, 1 + matrix.n_bands])


def _average_tiles(
    whole: np.ndarray, weights: np.ndarray, shapes: np.ndarray
) -> np.ndarray:
    """At each point, average the weights of the tiles that cover it.

    Beyond the outer tiles it falls to the lowest weight. The tile of the whole
    window and band is spread evenly.
    """
    cover, lowest = shapes**2, weights.min()
    average = (weights - lowest) @ cover / cover.sum(axis=0).clip(1)
    return average + lowest + whole / len(shapes)
