"""Whether the classes are tied to runs or to time, and what chance then is.

EEG drifts, so a decoder can tell when a trial was recorded. Whatever that says about
the trial's class must not count as decoding.
"""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.signal import convolve
from scipy.stats import binom, chi2_contingency, norm
from scipy.stats.contingency import crosstab

from .._fitting.learning import Fold
from .._signal.channels import list_names
from .folds import cut_stretches, fold_streaks, make_folds

LEVEL = 0.05
TOO_FEW = "too few trials to test"  # the verdict wherever no score could pass
# Of two trials in different folds, each helps to predict the other, so a chance
# likeness counts twice. That about doubles the variance of a cross-validated score.
_VARIANCE = 2
# Blocks, runs and time are each tested at this p, so 1% of random orders seem tied.
_TIED = 0.004
_N_SHUFFLES = 999
_SMALL_RUN = 1 / 3  # of the mean run's trials
_FINEST_GRID = 2**16


@dataclass(frozen=True, eq=False, kw_only=True)
class Layout:
    """A recording's folds, and what the order of its trials gives away."""

    folds: dict[str, Fold]
    # For each trial:
    units: np.ndarray  # trials of one unit count as one observation
    strata: np.ndarray  # labels can change places only within a stratum
    odds: np.ndarray  # of guessing it, knowing only when it was recorded
    blocked: bool  # whether units are streaks of one class
    by_time: bool  # whether strata are parts of runs
    is_tied: bool  # to runs or to time
    warnings: tuple[str, ...]

    def chance_level(self, n_tests: int = 1) -> float:
        """Return the mean of the folds' accuracies that luck exceeds 5% of the time.

        With ``n_tests`` scores, that is how often any of them exceeds it.
        """
        sizes = [len(test) * len(self.folds) for _, test in self.folds.values()]
        grid = min(math.lcm(*sizes), _FINEST_GRID)
        kinds: Counter[tuple[float, float]] = Counter()
        for size, (_, test) in zip(sizes, self.folds.values(), strict=True):
            _, first, counts = np.unique(self.units[test], True, return_counts=True)
            kinds.update(zip(counts * grid / size, self.odds[test[first]], strict=True))
        masses = np.ones(1)
        for (weight, odds), count in kinds.items():
            hits = np.arange(count + 1)
            steps = np.ceil(hits * weight).astype(int)
            masses = convolve(masses, np.bincount(steps, binom.pmf(hits, count, odds)))
        within = norm.cdf(math.sqrt(_VARIANCE) * norm.isf(LEVEL / n_tests))
        level = np.searchsorted(masses.clip(0).cumsum(), within) / grid
        # A score that equals the level must not pass it by a rounding error.
        return min(float(level) + 1e-12, 1.0)

    def roc_auc_level(self, codes: np.ndarray, n_tests: int = 1) -> float:
        """Return the same for the ROC-AUC, from Mann and Whitney's variance."""
        if self.by_time or self.odds.max() == 1:  # drift alone could rank the classes
            return 1.0
        spreads = []
        for _, test in self.folds.values():
            sizes = crosstab(codes[test], self.units[test]).count
            own, squares = sizes.sum(axis=1), np.square(sizes).sum(axis=1)
            # Units of unequal sizes count as fewer of equal size.
            ones = own**2 / squares
            others = (own.sum() - own) ** 2 / (squares.sum() - squares)
            spreads.append(np.sqrt((ones + others + 1) / (12 * ones * others)).mean())
        spread = math.sqrt(_VARIANCE) * np.linalg.norm(spreads) / len(spreads)
        return min(float(0.5 + spread * norm.isf(LEVEL / n_tests)), 1.0)

    def shuffle(
        self, codes: np.ndarray, count: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Return labellings, (count, n_trials), that are tied as the true one is."""
        _, first, units = np.unique(self.units, True, True)
        return _shuffle_within(codes[first], self.strata[first], count, rng)[:, units]


def lay_out(
    names: np.ndarray, runs: np.ndarray | None, order: np.ndarray | None = None
) -> Layout:
    """Choose folds for trials of the classes ``names``, and find what chance is.

    ``order`` sorts the trials by run and time, if they are not sorted so.
    """
    order = np.arange(len(names)) if order is None else order
    names, runs = names[order], None if runs is None else runs[order]
    folds = make_folds(names, runs)
    classes, codes = np.unique(names, return_inverse=True)
    run = _number(np.zeros(len(names)) if runs is None else runs)
    starts, lengths = np.searchsorted(run, run), np.bincount(run)[run]
    part = (np.arange(len(run)) - starts) * 2 * len(classes) // lengths
    streaks = _number(codes, run)

    blocked, by_run = _has_long_streaks(codes, run), _differ(codes, run)
    by_time = _differ(codes, part)
    if blocked and by_time:
        # A few blocks often fall unevenly by chance, which shuffling them allows for.
        sequences = {codes[run == number].tobytes() for number in range(run[-1] + 1)}
        length = np.median(np.bincount(streaks))
        by_time = bool(run[-1] > 0 and len(sequences) == 1) or _differ(
            codes, part, length, LEVEL
        )
    if blocked and runs is None:
        folds = fold_streaks(codes, streaks) or folds
    elif runs is None:
        folds = cut_stretches(codes) or folds
    fold = np.empty(len(codes), int)
    for number, (_, test) in enumerate(folds.values()):
        fold[test] = number

    # Folds that overlap in time can be shuffled only within their unbroken stretches.
    strata = _combine(_number(fold), part * by_time)
    units = _combine(streaks, strata) if blocked else np.arange(len(codes))
    # A block that is partly trained on is recognised, whatever its class.
    is_cut = blocked & (crosstab(streaks, fold).count.astype(bool).sum(1) > 1)[streaks]
    strata = _combine(strata, is_cut * (1 + units))
    cells, odds = _combine(run, part * by_time), np.ones(len(codes))
    if not is_cut.all():
        odds[~is_cut] = _odds(codes[~is_cut], cells[~is_cut], by_run or by_time)

    back = np.argsort(order)
    messages = (
        _describe_time(names, streaks, blocked, by_time),
        _describe_runs(names, runs) if by_run and runs is not None else "",
        "" if runs is None else _describe_small_runs(folds),
    )
    return Layout(
        folds={
            name: (np.sort(order[train]), np.sort(order[test]))
            for name, (train, test) in folds.items()
        },
        units=units[back],
        strata=strata[back],
        odds=odds[back],
        blocked=blocked,
        by_time=by_time,
        is_tied=blocked or by_time or by_run,
        warnings=tuple(filter(None, messages)),
    )


def least_p(labellings: np.ndarray, scores: np.ndarray) -> float:
    """Return the p-value of a perfect score, from the true labelling and its shuffles.

    Shuffles reach it if they are perfect by luck, or only rename the true classes.
    """
    truth, n_classes = labellings[0], labellings.max() + 1
    n_pairs = [len(np.unique(truth * n_classes + codes)) for codes in labellings]
    return float(np.mean((np.array(n_pairs) == n_pairs[0]) | (scores > 1 - 1e-9)))


def describe_level(n_trials: int, level: float) -> str:
    """Say what a chance level means."""
    if level >= 1:
        return (
            f"Chance level: with these {n_trials} trials, any accuracy up to 1.000 may "
            f"be luck: {TOO_FEW} it, in this order."
        )
    return (
        f"Chance level: with {n_trials} trials, an accuracy up to {level:.3f} may be "
        f"luck (p > {LEVEL})."
    )


def _number(*columns: np.ndarray) -> np.ndarray:
    """Count up from 0 wherever any column changes."""
    changes = np.any([column[1:] != column[:-1] for column in columns], axis=0)
    return np.r_[0, changes.cumsum()]


def _combine(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Give each pair of numbers that occurs a number of its own."""
    return np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]


def _differ(
    codes: np.ndarray, groups: np.ndarray, length: Any = 1, level: float = _TIED
) -> bool:
    """Tell whether the classes' shares differ, if ``length`` trials count as one."""
    table = crosstab(groups, codes).count / length
    return bool(chi2_contingency(table, correction=False).pvalue < level)


def _odds(codes: np.ndarray, cells: np.ndarray, is_tied: bool) -> np.ndarray:
    """Return the share of the commonest class in each trial's cell.

    With no proof of a tie, the cells' shares count as far as they vary beyond chance.
    """
    cells = np.unique(cells, return_inverse=True)[1]
    table = crosstab(cells, codes).count
    spread, _, freedom, _ = chi2_contingency(table, correction=False)
    weight = 1 if is_tied else 1 - freedom / max(spread, freedom, 1)
    own, common = table / table.sum(axis=1)[:, None], table.sum(axis=0) / len(codes)
    return (common + weight * (own - common)).max(axis=1)[cells].clip(max=1)


def _has_long_streaks(codes: np.ndarray, run: np.ndarray) -> bool:
    """Tell whether the class changes less often than in a shuffle of each run."""
    changes = np.count_nonzero(np.diff(codes))
    if changes == codes.max():  # one block of each, which few trials could not prove
        return True
    rng = np.random.default_rng(0)
    shuffled = _shuffle_within(codes.astype(np.int16), run, _N_SHUFFLES, rng)
    return bool(np.mean(np.count_nonzero(np.diff(shuffled), axis=1) <= changes) < _TIED)


def _shuffle_within(
    codes: np.ndarray, strata: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    labellings = np.tile(codes, (count, 1))
    for stratum in np.unique(strata):
        inside = strata == stratum
        labellings[:, inside] = rng.permuted(labellings[:, inside], axis=1)
    return labellings


def _describe_time(
    names: np.ndarray, streaks: np.ndarray, blocked: bool, by_time: bool
) -> str:
    findings = []
    if blocked:
        findings.append(
            f"the {len(names)} trials come in only {streaks[-1] + 1} blocks of one "
            "class"
        )
    if by_time:
        findings.append("some classes come earlier in a run than others")
    if not findings:
        return ""
    return (
        f"The classes are tied to time: {', and '.join(findings)}. Drift can then tell "
        "them apart, so the chance level is raised. Mix the classes when recording; if "
        "the trials were only sorted afterwards, give them in their recorded order."
    )


def _describe_runs(names: np.ndarray, runs: np.ndarray) -> str:
    (titles, classes), counts = crosstab(runs, names)
    shares = counts / counts.sum(axis=1, keepdims=True)
    worst = np.ptp(shares, axis=0).argmax()
    most, least = shares[:, worst].argmax(), shares[:, worst].argmin()
    return (
        f"The classes are tied to runs: {classes[worst]} is {shares[most, worst]:.0%} "
        f"of run {titles[most]} and {shares[least, worst]:.0%} of run {titles[least]}. "
        "Telling runs apart then helps to guess the class, so the chance level is "
        "raised. Compare classes that were recorded in the same runs."
    )


def _describe_small_runs(folds: dict[str, Fold]) -> str:
    sizes = {run: len(test) for run, (_, test) in folds.items()}
    least = _SMALL_RUN * np.mean(list(sizes.values()))
    small = [f"run {run} has {n} trials" for run, n in sizes.items() if n < least]
    if not small:
        return ""
    return (
        f"Every run counts the same in the mean score, though {list_names(small)}, so "
        "the chance level is raised. Leave small runs out, or join them to others."
    )


def format_effect(effect: float, p_value: float) -> str:
    """Format Cohen's d and its p-value; NaN in either means too few trials."""
    if np.isnan([effect, p_value]).any():
        return TOO_FEW
    return f"d = {effect:.1f}, p = {p_value:.2g}".replace("-", "−")
