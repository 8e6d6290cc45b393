"""Filters on the signal: each a spatial filter, a kernel and a weight over time."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from .._filter_learner.atoms import find_atoms
from .._filter_learner.bands import MEAN_EIGENVALUE, Bands, levels
from .._filter_learner.boosting import Labelled
from .._filter_learner.course import STEP, Moments, has_course, usual_course
from .._filter_learner.filters import make_filters
from .._filter_learner.learn import learn_filters
from .._filter_learner.model import BoostedFilters
from .._filter_learner.rtdbml import fit_metric_filters
from .._learner.rank import choose_rank
from .._signal.bandpass import AUTO, WHOLE_SPAN
from . import tiles
from .kind import Expected, Kind, Samples, Shrunk
from .matrix import require_room
from .spectra import MappedSpectra
from .spectrum import WhitenedSpectrum
from .whitening import whitener

RESOLUTION = 2.0  # Hz between bands: about the width of one person's mu rhythm
_WIDTH = 0.6  # a band's standard deviation, in spacings
# A filter for one of several classes may need a direction with little power.
_SHRINKAGE = 0.005
PER_CLASS = 2


@dataclass(frozen=True)
class Signal(Kind):
    """Log power through filters that are boosted for each class."""

    exact: bool = False  # whether rank is the number of components, not a limit
    resolution: float | None = RESOLUTION
    temperature: float = 1.0
    course: tuple[float, ...] | None = None  # to start from; None takes the usual one

    name = "signal"
    matrix_type = WhitenedSpectrum
    takes_spectra = True
    is_linear = False
    span = WHOLE_SPAN

    def make_matrix(self, band: tiles.Band | None, window: Any) -> Any:
        """Return the unfitted step for a fitted window, whose band this is."""
        sfreq = window.sfreq_
        spacing = (
            math.inf if self.resolution is None else sfreq and self.resolution / sfreq
        )
        knows_cue = (window.tmin, window.tmax, window.cue) != (None, None, None)
        # A short window that the user chose may be moved to other times, so it is flat.
        is_timed = (
            bool(sfreq)
            and knows_cue
            and (
                window.tmin == AUTO
                or has_course(round(len(window.times_) / sfreq / STEP))
            )
        )
        onset = round(float(window.times_[0]), 6)
        return WhitenedSpectrum(
            band=band,
            spacing=spacing,
            width=_WIDTH,
            shrinkage=_SHRINKAGE,
            any_gain=True,
            step=sfreq and STEP * sfreq,
            onset=onset if is_timed else None,
        )

    def lengthen(self, stretches: Iterable[np.ndarray]) -> np.ndarray:
        """Put the windows that slide through each trial side by side."""
        return np.concatenate(list(stretches), axis=2)

    def learn(
        self,
        samples: Samples,
        trials: np.ndarray,
        codes: np.ndarray,
        prior: Shrunk | None = None,
    ) -> BoostedFilters:
        """Learn filters from some trials, starting from any prior's differences."""
        (filters,) = self.learn_each(samples, trials, codes[None], prior)
        return filters

    def learn_each(
        self,
        samples: Samples,
        trials: np.ndarray,
        labellings: np.ndarray,
        prior: Shrunk | None = None,
    ) -> Iterator[BoostedFilters]:
        """Do the same under each of (n_labellings, n_trials), sharing most work."""
        labelled = Labelled(trials, labellings, _weights(samples)[trials])
        course = np.array(self.course) if self.course else _usual_course(samples)
        return self._fit_filters(samples, labelled, course, prior)

    def _fit_filters(
        self,
        samples: Samples,
        labelled: Labelled,
        course: np.ndarray,
        prior: Shrunk | None,
    ) -> Iterator[BoostedFilters]:
        start = None
        if prior is not None:
            start = (
                _on_all_channels(prior.expected, samples) * prior.factors[:, None, None]
            )
        return learn_filters(
            _bands(samples),
            labelled,
            course,
            self._count(labelled.codes.max() + 1),
            prior=start,
            temperature=self.temperature,
            learns_course=not _slides(samples),
        )

    def prepare(self, samples: Samples, codes: np.ndarray) -> Self:
        """Search the trials for the time of the effect, and start the course there."""
        usual, cache = _usual_course(samples), samples.cache
        if _slides(samples) or not has_course(len(usual)):
            return self
        if "moments" not in cache:
            cache["moments"] = Moments(_bands(samples), len(usual))
        if (course := cache.get(key := ("course", codes.tobytes()))) is None:
            course = cache["moments"].choose_course(codes, _weights(samples), usual)
            cache[key] = course
        return replace(self, course=tuple(course))

    def _count(self, n_classes: int) -> int:
        if self.exact:
            return int(self.rank)
        return int(np.clip(self.rank, n_classes, PER_CLASS * n_classes))

    def design(self, metric: Any, matrices: np.ndarray, groups: np.ndarray) -> Any:
        """Return the log powers, centred in each group."""
        features = metric._project(matrices)
        for group in np.unique(groups):
            features[groups == group] -= features[groups == group].mean(axis=0)
        return features

    def objective(self, metric: Any, samples: Samples, codes: np.ndarray) -> np.ndarray:
        """Return the loss with its penalty, at the start and after each Newton step."""
        return metric.objective_

    def expect(self, samples: Samples, metric: Any, weights: np.ndarray) -> Expected:
        """Return the class means that differ only along a model's filters."""
        sources = metric.L_.astype(np.float32) @ samples.training
        powers = _bands(samples).powers(sources).mean(axis=0) * metric.block_weights_
        shapes = powers / np.linalg.norm(powers, axis=1, keepdims=True)
        atoms = np.einsum("ki,kj->kij", metric.L_, metric.L_).reshape(len(shapes), -1)
        means = np.einsum("ck,kb,kp->cbp", weights, shapes, atoms)
        return Expected(means, np.arange(metric.L_.shape[1]))

    def from_spectra(
        self, samples: Samples, spectra: MappedSpectra
    ) -> tuple[BoostedFilters, np.ndarray, Expected]:
        """Take each source's class means through the steps that a person's take."""
        matrix: Any = samples.matrix
        key = self.name, matrix.band_, matrix.n_bumps_, matrix.width
        differences = spectra.remember(
            key, partial(_class_differences, matrix, spectra)
        )
        differences *= matrix.nearness_[np.ix_(spectra.covered, spectra.covered)]
        expected = Expected(
            differences.reshape(*differences.shape[:2], -1), spectra.covered
        )
        M = -_on_all_channels(expected, samples)[None]
        atoms = find_atoms(M, self._count(len(differences)))
        (metric,) = make_filters(_bands(samples), atoms, _usual_course(samples))
        return metric, metric.log_odds_, expected


@dataclass(frozen=True)
class RTDBMLSignal(Signal):
    """Log power through the U and V that rTDBML learns for each class."""

    ranks: tuple[int, int] | None = None  # of U and V; None cross-validates them
    n_components: int | None = None

    def prepare(self, samples: Samples, codes: np.ndarray) -> Self:
        """Select the initial temporal weights, and the rank if it is not given."""
        prepared = super().prepare(samples, codes)
        if self.ranks is not None:
            return prepared

        def embed_trials(rank: int, train: np.ndarray, _: Any) -> np.ndarray:
            learner = replace(prepared, ranks=(rank, rank))
            return learner.learn(samples, train, codes[train])._project(samples.decoded)

        shape = *samples.training.shape[:2], len(_bands(samples).profiles)
        rank = choose_rank(embed_trials, shape, codes, None, 0)
        return replace(prepared, ranks=(rank, rank))

    def _fit_filters(
        self,
        samples: Samples,
        labelled: Labelled,
        course: np.ndarray,
        prior: Shrunk | None,
    ) -> Iterator[BoostedFilters]:
        assert self.ranks is not None
        return fit_metric_filters(
            _bands(samples),
            labelled,
            course,
            self.ranks,
            self.n_components,
            self.temperature,
        )


def _bands(samples: Samples) -> Bands:
    matrix: Any = samples.matrix
    if "bands" not in samples.cache:
        # Half a covariance for each band, under two courses.
        m = samples.training.shape[1]
        require_room(samples.training, matrix.n_bumps_ * m * m // 4)
        samples.cache["bands"] = Bands(
            samples.training, matrix.bumps(), matrix.nearness_
        )
    return samples.cache["bands"]


def _weights(samples: Samples) -> np.ndarray:
    return np.ones(len(samples.groups)) if samples.weights is None else samples.weights


def _slides(samples: Samples) -> bool:
    """Tell whether windows slide through the trials, so that none has a time."""
    return samples.training.shape != samples.decoded.shape


def _usual_course(samples: Samples) -> np.ndarray:
    matrix: Any = samples.matrix
    return usual_course(matrix.n_steps, None if _slides(samples) else matrix.onset)


def _class_differences(matrix: Any, spectra: MappedSpectra) -> np.ndarray:
    """Return the sources' mean of their classes' band matrices, centred."""
    means = spectra.through(matrix.band_, matrix.bumps)
    white = whitener(means.mean(axis=1).sum(axis=1), any_reference=matrix.any_gain)[
        :, None, None
    ]
    means = white @ means @ white
    powers = np.einsum("scbii->scb", means).clip(1e-300)
    relative = powers / levels(powers)[..., None]
    scales = MEAN_EIGENVALUE * means.shape[3] / relative.mean(axis=1, keepdims=True)
    means *= (scales * relative / powers)[..., None, None]
    squashed = -np.linalg.inv(np.eye(means.shape[3]) + means).mean(axis=0)
    return squashed - squashed.mean(axis=0)


def _on_all_channels(expected: Expected, samples: Samples) -> np.ndarray:
    """Return class means, (n_classes, n_bands, m, m); 0 beyond the prior's cap."""
    (means, covered), m = expected, samples.training.shape[1]
    whole = np.zeros((*means.shape[:2], m, m), np.float32)
    whole[..., covered[:, None], covered] = means.reshape(
        *means.shape[:2], len(covered), -1
    )
    return whole
