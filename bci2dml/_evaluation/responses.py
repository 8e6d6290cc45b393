"""One person's components over frequency and time, in trials that they never saw.

Each fold's filters learned from the other folds' labels, so the folds' errors go
together, and shuffling the labels of finished maps would find too much. Every shuffle
therefore has maps of its own, through the filters that were learned from it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._fitting.model import Fitted
from .._inspection.sources import whole_trials
from .._inspection.time_frequency import PowerMap, WaveMap
from .._meaning.temporal import component_spectra, weight_over_time
from .clusters import corrected_p, weigh_clusters
from .effects import Effect, describe_courses
from .held_out import FoldFits, Roles
from .refits import Refits

_BATCH_NUMBERS = 2**20


class Contrast:
    """One class against the others, summed over folds that each have their level."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        """Prepare for (n_labellings, n_components, n_cells)."""
        self._products, self._squares = np.zeros((2, *shape))
        self._sizes = np.zeros((*shape[:2], 1))

    def add(self, rows: slice, values: np.ndarray, is_own: np.ndarray) -> None:
        """Add a fold's (..., n_trials, n_cells) values, under some labellings."""
        n = is_own.shape[2]
        signs = is_own - is_own.mean(axis=2, keepdims=True)
        weights = np.stack([signs, np.full_like(signs, n**-0.5)], axis=2)
        sums = (weights.astype(values.dtype) @ values).astype(float)
        self._products[rows] += sums[:, :, 0]
        self._squares[rows] += np.einsum("lknc,lknc->lkc", values, values)
        self._squares[rows] -= np.square(sums[:, :, 1])
        self._sizes[rows] += np.square(signs).sum(axis=2, keepdims=True)

    @property
    def difference(self) -> np.ndarray:
        """The class's mean less the others'."""
        return self._products / self._sizes.clip(1e-12)

    def cohens_d(self, freedom: int) -> np.ndarray:
        """Return the difference in standard deviations within a class."""
        residuals = self._squares - self.difference * self._products
        return self.difference / np.sqrt(residuals / max(freedom, 1)).clip(1e-3)

    def t(self, freedom: int) -> np.ndarray:
        """Return Student's t."""
        return self.cohens_d(freedom) * np.sqrt(self._sizes)


@dataclass(frozen=True, eq=False)
class Responses:
    """A recording's trials, to be seen through the filters of each fold."""

    grid: PowerMap | WaveMap
    signals: np.ndarray  # (n_windows, n_channels, n_times)
    fits: list[FoldFits]

    @classmethod
    def of_power(
        cls,
        model: Fitted,
        epochs: Any,
        refits: Refits,
        fits: list[FoldFits],
        baseline: Any = None,
    ) -> Self:
        """Take the whole, unfiltered trials that the refits' windows were cut from."""
        signals, times, _ = whole_trials(refits.windows.window, epochs)
        if len(usable := refits.windows.usable) < len(signals):
            signals = signals[usable]
        return cls(PowerMap.plan(model, signals, times, baseline), signals, fits)

    @classmethod
    def of_waves(cls, refits: Refits, fits: list[FoldFits]) -> Self:
        """Take the filtered windows."""
        assert refits.windows.window is not None
        return cls(
            WaveMap.plan(refits.windows.window.times_), refits.windows.data, fits
        )

    def look(self, own: np.ndarray, is_own: np.ndarray) -> tuple[np.ndarray, Contrast]:
        """Return each trial's maps under the true labels, and each labelling's sums.

        ``own`` holds the model's patterns. ``is_own``, (n_labellings, n_components,
        n_trials), marks the class that stands out.
        """
        maps, contrast = [], None
        for fold, filters in zip(self.fits, self._filters(own), strict=True):
            parts = self.grid.transform(self._mend(fold))
            step = max(_BATCH_NUMBERS // (len(own) * parts[0].size), 1)
            for first in range(0, len(is_own), step):
                rows = slice(first, min(first + step, len(is_own)))
                values = self.grid.read(np.concatenate(filters[rows]), parts)
                if first == 0:
                    maps.append(self.grid.relative(values[: len(own)]))
                values = values.reshape(-1, len(own), len(fold.test), values[0, 0].size)
                contrast = contrast or Contrast((*is_own.shape[:2], values.shape[3]))
                contrast.add(rows, values, is_own[rows][..., fold.test])
        assert contrast is not None
        order = np.argsort(np.concatenate([fold.test for fold in self.fits]))
        return np.concatenate(maps, axis=1)[:, order], contrast

    def _filters(self, own: np.ndarray) -> Iterator[np.ndarray]:
        """Yield each fold's filters; a waveform's have the same sign in all folds."""
        casts = [fold.learned for fold in self.fits if fold.learned is not None]
        first = (
            casts[0].patterns * np.sign(np.vecdot(casts[0].patterns, own))[..., None]
        )
        for cast in casts:
            yield (
                cast.filters * np.copysign(1, np.vecdot(cast.filters, first))[..., None]
            )

    def _mend(self, fold: FoldFits) -> np.ndarray:
        """Return the held-out trials with failing channels rebuilt from the others."""
        signals, held_out = self.signals[fold.test], fold.true.held_out
        electrodes = fold.true.model.electrodes
        assert held_out and held_out.faults and electrodes
        for trial, bad in zip(signals, held_out.faults.failing, strict=True):
            if bad.any() and not bad.all():
                trial[:] = electrodes.regression(bad) @ trial[~bad]
        return signals


def measure_effects(
    model: Fitted,
    patterns: np.ndarray,
    roles: Roles,
    responses: Responses,
    labellings: np.ndarray,
    class_names: list[str],
) -> list[Effect]:
    """Return each component's effect, tested against any shuffles in ``labellings``."""
    grid, codes, window = responses.grid, labellings[0], model.window
    assert window is not None and window.sfreq_ is not None
    maps, contrast = responses.look(
        patterns, labellings[:, None] == roles.classes[:, None]
    )
    shape, freedom = (len(maps), *maps.shape[2:]), len(codes) - len(responses.fits) - 1
    masses, null = weigh_clusters(contrast.t(freedom).reshape(-1, *shape), freedom)
    differences = contrast.difference[0].reshape(shape)

    spectra = np.ones((len(maps), 1))
    if grid.frequencies is not None:
        places, curves = component_spectra(model.matrix, model.metric, len(maps))
        hertz = places * window.sfreq_
        spectra = np.array(
            [np.interp(grid.frequencies, hertz, c, 0, 0) for c in curves]
        )
    course = weight_over_time(model.matrix, model.metric)
    course = np.interp(grid.times, window.times_, course / course.max(), 0, 0)
    return [
        Effect(
            class_names=class_names,
            code=int(code),
            times=grid.times,
            reference=grid.reference,
            difference=differences[index],
            masses=masses[index],
            p_values=corrected_p(masses[index], null),
            time_weights=course,
            **describe_courses(
                [maps[index, codes == each] for each in range(len(class_names))],
                grid.frequencies,
                spectra[index],
            ),
        )
        for index, code in enumerate(roles.classes)
    ]
