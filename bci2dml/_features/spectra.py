"""Each class's mean cross-spectra, from which a prior fits other caps and bands.

They are linear in the channels: if new channels are M times the old, their
cross-spectra are M C Mᵀ.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from scipy.fft import rfftfreq

from .fourier import cross_spectra, fourier_coefficients, usual_size
from .tiles import Band

_SPACING = 1.0  # Hz; people's rhythms differ by more than this
_MOST_FREQUENCIES = 41
_FINE = 257
_MOST_REMEMBERED = 8
_REMEMBERED: "WeakKeyDictionary[ClassSpectra, dict[Any, np.ndarray]]" = (
    WeakKeyDictionary()
)


@dataclass(frozen=True, eq=False)
class ClassSpectra:
    """The real cross-spectra of several sources: people, or days."""

    frequencies: np.ndarray  # in Hz, evenly spaced
    values: np.ndarray  # (n_sources, n_classes, n_frequencies, n_channels, n_channels)
    positions: np.ndarray | None  # of the channels
    # The order of the classes and of the channels in a source's mirror image, if used.
    mirror: tuple[np.ndarray, np.ndarray] | None = None

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Put the sources of several together."""
        return replace(parts[0], values=np.concatenate([part.values for part in parts]))


def spectrum_grid(low: float, high: float) -> np.ndarray:
    """Return the frequencies at which a band's cross-spectra are kept, in Hz."""
    count = np.clip(round((high - low) / _SPACING) + 1, 2, _MOST_FREQUENCIES)
    return np.linspace(low, high, count)


def class_spectra(
    windows: np.ndarray, codes: np.ndarray, grid: np.ndarray
) -> np.ndarray:
    """Return one source's values, at frequencies in cycles per sample."""
    bins = rfftfreq(windows.shape[2])
    reach = max(grid[1] - grid[0], bins[1])
    weights = (1 - abs(bins - grid[:, None]) / reach).clip(0)
    weights[:, 0] *= 1e-12  # an offset is no rhythm
    used = weights.any(axis=0)
    values = np.zeros((codes.max() + 1, len(grid), *2 * windows.shape[1:2]))
    first, last = np.flatnonzero(used)[[0, -1]]
    inside = slice(first, last + 1)
    shares = weights[:, inside] / weights.sum(axis=1, keepdims=True)
    spectra = fourier_coefficients(
        windows, windows.shape[2], inside, usual_size(windows)
    )
    for code, mean in enumerate(values):
        own = spectra[codes == code]
        flat = own.view(np.float32).reshape(len(own), -1)
        mean[:] = np.tensordot(shares, cross_spectra(own, np.vecdot(flat, flat)), 1)
    return (values / np.einsum("cfii->", values)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class MappedSpectra:
    """A prior's spectra as another recording's channels, rate and classes see them."""

    spectra: ClassSpectra
    sfreq: float
    mapping: np.ndarray  # M, (n_covered, n_source_channels)
    covered: np.ndarray  # the recording's channels that it reaches
    mixing: np.ndarray  # each of the recording's classes as a mean of the prior's

    def remember(self, key: Any, compute: Callable[[], np.ndarray]) -> np.ndarray:
        """Return what depends only on this and a key, and so suits all folds."""
        known = _REMEMBERED.setdefault(self.spectra, {})
        key = key, self.sfreq, self.mapping.tobytes(), self.mixing.tobytes()
        if (found := known.get(key)) is None:
            if len(known) >= _MOST_REMEMBERED:
                known.clear()
            found = known[key] = compute()
        return found.copy()

    def through(
        self, band: Band, powers: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """Return covariances, (n_sources, n_classes, n_filters, n_covered, n_covered).

        ``powers`` gives each filter's squared gain at frequencies in cycles per sample.
        As for a trial, the slope of each source's spectrum is halved first.
        """
        spectra, fine = self.spectra, np.linspace(*band, _FINE)
        grid = spectra.frequencies / self.sfreq
        spread = [np.interp(fine, grid, unit, 0, 0) for unit in np.eye(len(grid))]
        weights = powers(fine) @ np.transpose(spread)
        if not weights.any():
            raise ValueError(
                "The prior holds nothing in this band. Use the prior's band."
            )
        n_sources, n_classes, _, size, _ = spectra.values.shape
        levels = np.einsum("scfii->sf", spectra.values).astype(float)
        flattened = weights * levels.clip(1e-12)[:, None, None] ** -0.5
        means = flattened @ spectra.values.reshape(n_sources, n_classes, len(grid), -1)
        means = means.reshape(n_sources, n_classes, -1, size, size)
        if spectra.mirror is not None:
            classes, channels = spectra.mirror
            means = np.concatenate(
                [means, means[:, classes][..., channels[:, None], channels]]
            )
        means = np.einsum("oc,sc...->so...", self.mixing, means)
        return self.mapping @ means @ self.mapping.T
