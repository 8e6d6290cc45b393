"""Where, in which band and when the group's classes differ, with subjects as units.

Maps prove nothing: posterior alpha recurs whatever the labels, and with a prior all
look motor. The claim rests on each subject's effect in held-out trials, which needs no
band or time in common. A cluster test then shows where they have one.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import mne
import numpy as np
import pandas as pd
from scipy.interpolate import make_interp_spline

from .._evaluation.chance import LEVEL
from .._evaluation.clusters import corrected_p, weigh_clusters
from .._evaluation.effects import Effect, check_table, describe_courses
from .._evaluation.group import holm, t_test
from .._evaluation.protocols import WITHIN
from .._evaluation.reproduction import UNCHANGED
from .._learner.subproblem import peak_signs
from .._meaning.spatial import correlate_patterns
from .._signal.caps import Cap
from .._signal.names import channel_key
from .._signal.positions import make_info
from .leading import WAVEFORM, Leading, read_leading
from .transfer import interpolate_cap

MOST_FLIPS = 1024  # with up to ten subjects, that is all there are
_FEWEST_FOR_AN_AVERAGE = 5  # channels, to serve as a reference

Subjects = dict[str, list[Leading]]  # each one's sessions


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupComponent:
    """One component as every subject has it; see :class:`bci2dml.StudyResult`."""

    name: str
    subjects: list[str]
    info: mne.Info
    patterns: np.ndarray  # (n_subjects, n_channels); NaN beyond a subject's cap
    frequencies: np.ndarray
    gains: np.ndarray  # (n_subjects, n_frequencies)
    effects: np.ndarray  # each subject's held-out Cohen's d, (n_subjects,)
    p_corrected: float  # of their mean
    reliable: bool
    like_prior: float  # the mean map's correlation with that of no labels, or NaN
    details: Effect

    @property
    def from_prior(self) -> bool:
        """Whether the map is a prior's, which the labels hardly changed."""
        return self.like_prior >= UNCHANGED

    @property
    def pattern(self) -> np.ndarray:
        """The grand average, (n_channels,)."""
        return _masked(self.patterns).mean(axis=0).filled(np.nan)

    @property
    def pattern_sd(self) -> np.ndarray:
        """The standard deviation over subjects, (n_channels,)."""
        return _masked(self.patterns).std(axis=0, ddof=1).filled(np.nan)

    @property
    def gain(self) -> np.ndarray:
        """The mean gain of the temporal filters, (n_frequencies,)."""
        return self.gains.mean(axis=0)

    @property
    def peak(self) -> str:
        """The channel at which the grand average is largest."""
        return self.info["ch_names"][np.nanargmax(self.pattern)]

    def to_data_frame(self, table: str = "components") -> pd.DataFrame:
        """Return the figure's numbers, as ``ComponentCheck.to_data_frame`` does."""
        check_table(table)
        if table != "components":
            return self.details.tabulate(table)
        row = {"class": self.name, "n_subjects": len(self.subjects), "peak": self.peak}
        row |= {"d": self.effects.mean(), "p_corrected": self.p_corrected}
        row |= {"reliable": self.reliable, "like_prior": self.like_prior}
        return pd.DataFrame([row | self.details.summarise()])


def _masked(values: np.ndarray) -> Any:
    return np.ma.masked_invalid(values)


def group_components(
    files: dict[str, Path], decodable: bool
) -> dict[str, GroupComponent]:
    """Return a group component for each class, from the subjects' leading ones.

    None is ``reliable`` unless the study found the classes ``decodable``, which keeps
    this test from adding to its false alarms.
    """
    saved = {subject: read_leading(path) for subject, path in files.items()}
    everything = [each for own in saved.values() for each in own]
    cap = _common_cap([_cap(own[0]) for own in saved.values()])
    axes = [
        _common_axis([getattr(e, a) for e in everything])
        for a in ("frequencies", "times")
    ]
    if not cap.names or len(axes[1]) < 2 or not len(axes[0]):
        return {}
    classes = max((each.class_names.tolist() for each in everything), key=len)
    by_name: dict[str, Subjects] = defaultdict(lambda: defaultdict(list))
    for subject, own in saved.items():
        for each in (_on_grid(each, cap, *axes) for each in own):
            if each.class_names.tolist() == classes and np.isfinite(each.pattern).any():
                by_name[str(each.name)][subject].append(each)
    by_name = {name: _align_signs(by_name[name]) for name in sorted(by_name)}
    if not by_name:
        return {}

    flips = _sign_flips(len(saved))
    signs = (-1, 1) if WAVEFORM in by_name else (-1,)
    tests = [
        _test(
            _stack(subjects, "difference"),
            flips[:, np.isin([*saved], [*subjects])],
            signs,
        )
        for subjects in by_name.values()
    ]
    null = np.max([heaviest for _, heaviest in tests], axis=0)
    p_values = holm([_p_above_zero(_stack(each, "d")) for each in by_name.values()])
    found = {}
    for name, (masses, _), p in zip(by_name, tests, p_values, strict=True):
        is_reliable = bool(decodable and p <= LEVEL)
        clusters = corrected_p(masses, null) if is_reliable else np.ones(masses.shape)
        details = _average_effect(by_name[name], masses, clusters)
        found[name] = _average_maps(name, by_name[name], cap, details, p, is_reliable)
    return found


def _p_above_zero(effects: np.ndarray) -> float:
    mean, *_, p = t_test(effects, WITHIN)
    return float(np.nan_to_num(p / 2 if mean > 0 else 1 - p / 2, nan=1))


def _sign_flips(n_subjects: int) -> np.ndarray:
    """Return (n_flips, n_subjects) signs; the first row flips none."""
    if 2**n_subjects <= MOST_FLIPS:
        return np.array(list(product((1, -1), repeat=n_subjects)))
    flips = np.random.default_rng(0).choice((1, -1), (MOST_FLIPS, n_subjects))
    flips[0] = 1
    return flips


def _test(
    differences: np.ndarray, flips: np.ndarray, signs: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """Weigh the clusters of the subjects' mean difference, under each flip."""
    n, means = len(differences), np.tensordot(flips, differences, 1) / len(differences)
    variances = np.square(differences).mean(axis=0) - np.square(means)
    t = means * np.sqrt((n - 1) / variances.clip(1e-12))
    masses, null = weigh_clusters(t[:, None], n - 1, signs)
    return masses[0], null


def _stack(subjects: Subjects, part: str) -> np.ndarray:
    """Return each subject's mean over their sessions."""
    means = [
        _masked(np.array([getattr(each, part) for each in own])).mean(axis=0)
        for own in subjects.values()
    ]
    return np.array([np.ma.filled(mean, np.nan) for mean in means])


def _average_effect(
    subjects: Subjects, masses: np.ndarray, p_values: np.ndarray
) -> Effect:
    first = next(iter(subjects.values()))[0]
    course = _stack(subjects, "time_weights").mean(axis=0)
    return Effect(
        class_names=first.class_names.tolist(),
        code=int(first.code),
        times=first.times,
        reference=str(first.reference),
        difference=_stack(subjects, "difference").mean(axis=0),
        masses=masses,
        p_values=p_values,
        time_weights=course / (course.max() or 1),
        **describe_courses(
            list(_stack(subjects, "means").swapaxes(0, 1)),
            None if first.name == WAVEFORM else first.frequencies,
            _stack(subjects, "frequency_weights").mean(axis=0),
        ),
    )


def _average_maps(
    name: str, subjects: Subjects, cap: Cap, details: Effect, p: float, reliable: bool
) -> GroupComponent:
    patterns, priors = (_stack(subjects, part) for part in ("pattern", "prior_pattern"))
    patterns /= np.nanmax(abs(patterns), axis=1, keepdims=True).clip(1e-300)
    own, prior = (_masked(each).mean(axis=0).filled(0) for each in (patterns, priors))
    return GroupComponent(
        name=name,
        subjects=list(subjects),
        info=make_info(*cap, 1.0),
        patterns=patterns,
        frequencies=next(iter(subjects.values()))[0].gain_frequencies,
        gains=_stack(subjects, "gain"),
        effects=_stack(subjects, "d"),
        p_corrected=float(p),
        reliable=reliable,
        like_prior=float(correlate_patterns(own, prior)) if prior.any() else np.nan,
        details=details,
    )


def _align_signs(subjects: Subjects) -> Subjects:
    """Give all patterns the sign of what they share; a waveform turns with its own."""
    maps = np.nan_to_num([each.pattern for own in subjects.values() for each in own])
    template = np.linalg.svd(maps, full_matrices=False)[2][:1]
    template = (peak_signs(template) * template)[0]

    def turn(each: Leading) -> Leading:
        sign = np.copysign(1, np.nan_to_num(each.pattern) @ template)
        parts = ["pattern", "prior_pattern"]
        parts += ["means", "difference"] if each.name == WAVEFORM else []
        return each._replace(**{part: sign * getattr(each, part) for part in parts})

    return {subject: list(map(turn, own)) for subject, own in subjects.items()}


def _cap(component: Leading) -> Cap:
    return Cap(component.ch_names.tolist(), component.positions)


def _common_axis(axes: Sequence[np.ndarray]) -> np.ndarray:
    """Return the first's frequencies or times that lie within everyone's."""
    low, high = max(axis[0] for axis in axes), min(axis[-1] for axis in axes)
    return axes[0][~((axes[0] < low - 1e-9) | (axes[0] > high + 1e-9))]


def _on_grid(
    component: Leading, cap: Cap, frequencies: np.ndarray, times: np.ndarray
) -> Leading:
    """Move to shared axes, and to the average reference with NaN beyond its own cap."""

    def resample(
        values: np.ndarray, old: np.ndarray, new: np.ndarray, axis: int
    ) -> Any:
        if np.array_equal(old, new, equal_nan=True):
            return values
        return make_interp_spline(old, values, 1, axis=axis)(new)

    covered, weights = interpolate_cap(_cap(component), cap)
    if covered.sum() >= _FEWEST_FOR_AN_AVERAGE:
        weights[covered] -= weights[covered].mean(axis=0)
    parts = component._asdict() | {"frequencies": frequencies, "times": times}
    for name in ("pattern", "prior_pattern"):
        moved = weights @ parts[name]
        parts[name] = np.where(covered, moved / (abs(moved).max() or 1), np.nan)
    for name, axis in (("means", 1), ("difference", 0), ("frequency_weights", 0)):
        parts[name] = resample(parts[name], component.frequencies, frequencies, axis)
    for name in ("means", "difference", "time_weights"):
        parts[name] = resample(parts[name], component.times, times, -1)
    return Leading(**parts)


def _common_cap(caps: Sequence[Cap]) -> Cap:
    """Return everyone's electrodes that lie within at least half of the caps."""
    union: dict[str, tuple[str, np.ndarray]] = {}
    for cap in sorted(caps, key=lambda cap: -np.isfinite(cap.positions).sum()):
        for name, place in zip(*cap, strict=True):
            union.setdefault(channel_key(name), (name, place))
    names = [name for name, _ in union.values()]
    grid = Cap(names, np.array([place for _, place in union.values()]))
    counts = np.sum([interpolate_cap(cap, grid)[0] for cap in caps], axis=0)
    kept = counts >= max(len(caps) / 2, min(len(caps), 2))
    return Cap(np.array(names)[kept].tolist(), grid.positions[kept])
