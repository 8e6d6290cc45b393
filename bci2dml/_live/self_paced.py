"""Models with rest as a class, and with a threshold from held-out signal.

They learn from pieces: stretches of one state that are two windows long. The windows
that slide through a piece are averaged, as a stream averages them, so a piece is one
nearly independent trial and its score is what the rule will see.
"""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import mne
import numpy as np
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold

from .._features.kind import Kind, Samples
from .._features.power import Power
from .._fitting.learning import learn_model
from .._fitting.model import Fitted
from .._fitting.probabilities import weigh_classes
from .._priors.prior import prior_from
from .._priors.recipe import Recipe
from .._reading.marks import find_bad_stretches
from .._reading.periods import REST, Period
from .._signal.bandpass import AUDIBLE_RINGING, BandpassWindow
from .._signal.butterworth import design_filter, settling_samples
from .._signal.channels import list_names
from .._signal.labels import Labels, class_key
from .._signal.quality import variance
from .._signal.trials import Trials, load_epochs, read_labelled, read_trials
from .._warnings import LeftOutWarning, warn
from .commands import Control
from .verdict import judge

N_FOLDS = 5
FEWEST_RESTS = 8  # pieces
# Seconds that a rhythm takes to follow a cue, and to return after a task.
_TASK_DELAY, _REST_DELAY = 0.5, 1.0
_LOUD = 4.0  # times the usual power, in the mean over the channels
_REST_SHARE = 0.75  # of the time, where no labels say


@dataclass(frozen=True)
class _Sliding(Power):
    """A window that slides has no early and late part to tell apart."""

    def make_matrix(self, band: Any, window: Any) -> Any:
        return super().make_matrix(band, window).set_params(n_windows=1)

    def penalties(self, n_channels: int) -> np.ndarray:
        # Task and rest differ along what varies most at rest, which a large penalty
        # keeps.
        return Kind.penalties(self, n_channels)


def for_pieces(recipe: Recipe) -> Recipe:
    """Return a decoder's settings as self-paced control needs them."""
    window = clone(recipe.window).set_params(causal=True, cue=0)
    if not (recipe.kind.takes_signal and recipe.kind.measures_power):
        raise ValueError(
            'Self-paced control follows rhythms, so matrix must be "power" or '
            f'"signal", not {recipe.kind.name!r}.'
        )
    if window.tmin is None or window.tmax is None or not window.tmin < window.tmax:
        raise ValueError(
            "The sliding window lasts from tmin to tmax, so give two rising times in "
            f"seconds; got {window.tmin} and {window.tmax}."
        )
    half = (window.tmax - window.tmin) / 2
    kind = _Sliding(recipe.kind.rank) if type(recipe.kind) is Power else recipe.kind
    span = window.tmin - half, window.tmax + half
    return replace(recipe, kind=kind, window=window, train_window=span)


def starting_from(model: Fitted) -> Recipe:
    """Return the recipe for pieces of a model's own channels, with it as the prior."""
    assert model.window is not None and model.electrodes is not None
    window = clone(model.window).set_params(picks=model.window.ch_names_)
    checks = model.electrodes.finds_failing
    return for_pieces(
        Recipe(model.kind, window, prior=prior_from(model), check_electrodes=checks)
    )


def place_pieces(start: float, stop: float, name: str, length: float) -> np.ndarray:
    """Return the starts of the pieces that cover a period; all are in seconds."""
    start += _REST_DELAY if name == REST else _TASK_DELAY
    if stop - start < length / 2:
        return np.empty(0)
    count = math.ceil((stop - start) / length - 0.25)
    return np.linspace(stop - length, start, count)[::-1]


def cut_pieces(
    recipe: Recipe, raw: mne.io.BaseRaw, periods: Sequence[Period], title: str
) -> mne.BaseEpochs | None:
    """Return a recording's pieces, with the filter's run-up, as trials."""
    assert recipe.train_window is not None
    first, last = recipe.train_window
    sfreq, lead = raw.info["sfreq"], run_up(recipe.window, raw.info["sfreq"])
    placed = {
        math.floor(start * sfreq): period
        for period in periods
        for start in place_pieces(*period[:3], last - first)
    }
    size = math.ceil((last - first) * sfreq)
    inside = [s for s in placed if raw.first_samp + lead <= s <= raw.last_samp - size]
    bad = find_bad_stretches(raw)
    kept = [
        s
        for s in inside
        if not placed[s].rejected
        and not any(start < s + size and stop > s - lead for start, stop, _ in bad)
    ]
    if len(kept) < len(inside):
        warn(
            f"{title}: Left out {len(inside) - len(kept)} of {len(inside)} stretches, "
            "which are marked bad or cross a break.",
            LeftOutWarning,
        )
    if not kept:
        return None
    names = sorted({placed[s].name for s in kept})
    epochs = mne.Epochs(
        raw,
        np.array([(s, 0, names.index(placed[s].name)) for s in kept]),
        {name: code for code, name in enumerate(names)},
        -lead / sfreq,
        size / sfreq,
        baseline=None,
        proj=False,
        reject_by_annotation=False,
        verbose="error",
    )
    return load_epochs(epochs).shift_time(first)


def run_up(window: BandpassWindow, sfreq: float) -> int:
    """Return how many samples the filter gets before a piece."""
    if window.l_freq is None and window.h_freq is None:
        return 1
    sos = design_filter(window.l_freq, window.h_freq, window.order, sfreq)
    return max(round(sfreq / 2), settling_samples(sos, AUDIBLE_RINGING) + 1)


def fit_cued(
    recipe: Recipe,
    pieces: Sequence[mne.BaseEpochs],
    cues: Mapping[str, str],
    false_per_minute: float,
) -> Fitted:
    """Learn the tasks and rest from their pieces, and set the threshold."""
    names = [list(part.event_id)[code] for part in pieces for code in part.events[:, 2]]
    _require_pieces(recipe, names, [*cues.values(), REST])
    # Each recording numbers the classes that it has, so only their names count.
    trials, labels = read_labelled(_numbered(pieces, sorted(set(names))), names)
    model = fit_pieces(recipe, trials, labels, false_per_minute)
    known = list(model.classes.names)
    events = {cue: known.index(name) for cue, name in cues.items()}
    return replace(model, classes=replace(model.classes, events=events))


def fit_pieces(
    recipe: Recipe, trials: Trials, labels: Labels, false_per_minute: float
) -> Fitted:
    """Do the same for pieces that have been read."""
    training, names = recipe.prepare(trials, labels), labels.classes.names
    _require_pieces(recipe, [names[code] for code in training.labels.codes], names)
    model, aligned = recipe.finish(training, trials), training.align()
    control = _hold_out(
        model,
        aligned.samples,
        training.labels.codes,
        training.start(aligned),
        false_per_minute,
    )
    return replace(model, control=asdict(control))


def _numbered(pieces: Sequence[mne.BaseEpochs], names: list[str]) -> list[Any]:
    for part in pieces:
        codes = np.array([names.index(name) for name in part.event_id])
        part.events[:, 2] = codes[part.events[:, 2]]
        part.event_id = dict(zip(part.event_id, codes.tolist(), strict=True))
    return list(pieces)


def _require_pieces(recipe: Recipe, found: list[str], wanted: Sequence[str]) -> None:
    assert recipe.train_window is not None
    length = np.ptp(recipe.train_window)
    for name in dict.fromkeys(wanted):
        fewest = FEWEST_RESTS if name == REST else N_FOLDS
        if (count := found.count(name)) < fewest:
            delay = _REST_DELAY if name == REST else _TASK_DELAY
            raise ValueError(
                f"The class {name!r} has {count} usable stretches of {length:g} s, and "
                f"needs {fewest}. Record more of it, in periods of at least "
                f"{delay + length / 2:g} s, or check events and duration."
            )


def fit_resting(recipe: Recipe, raw: mne.io.BaseRaw, false_per_minute: float) -> Fitted:
    """Align the prior to signal that is mostly rest, and set the threshold by it."""
    require_rest(recipe)
    assert recipe.prior is not None
    end = raw.last_samp / raw.info["sfreq"] - 1 / raw.info["sfreq"]
    pieces = cut_pieces(recipe, raw, [Period(raw.first_time, end, REST)], "The rest")
    _require_pieces(recipe, [REST] * len(pieces.events if pieces else ()), [REST])
    windows = recipe.cut(read_trials(pieces))
    windows = windows.select(_find_calm(windows.longer))
    _require_pieces(recipe, [REST] * len(windows.data), [REST])
    assert pieces is not None and windows.longer is not None
    pieces = pieces[windows.usable]
    # Every window of the pieces aligns, since there are so few.
    half = np.ptp(np.array(recipe.train_window)) / 4
    with warnings.catch_warnings(action="ignore"):
        shifted = [pieces.copy().shift_time(shift) for shift in (-half, 0, half)]
        unweighted = replace(recipe, class_weight=None)
        model = unweighted.fit_unlabelled(
            read_trials(shifted), recipe.prior.class_names
        )
        scores = np.mean([model.scores(w) for w in _slide(windows.longer, model)], 0)
    rest, n_tasks = rest_index(model), scores.shape[1] - 1
    control = Control.measure(
        scores, np.ones(len(scores), bool), rest, false_per_minute
    )
    offsets = np.full(n_tasks + 1, np.log((1 - _REST_SHARE) / n_tasks))
    offsets[rest] = np.log(_REST_SHARE)
    readout = replace(model.readout, offsets=offsets)
    model = replace(model, readout=readout, control=asdict(control), n_unlabelled=0)
    return weigh_classes(model, recipe.class_weight, offsets)


def _find_calm(pieces: Any) -> np.ndarray:
    """Return a mask of the pieces without a movement, which would rule so few."""
    powers = variance(pieces)
    loudness = (powers / np.median(powers, axis=0).clip(1e-300)).mean(axis=1)
    if (loud := loudness > _LOUD * np.median(loudness)).any():
        warn(
            f"Left out {loud.sum()} of {len(loud)} stretches of the rest, which are "
            "far louder than the others.",
            LeftOutWarning,
        )
    return ~loud


def require_rest(recipe: Recipe) -> None:
    """Refuse to go without labels unless the prior knows rest."""
    known = recipe.prior.class_names if recipe.prior else ()
    if REST not in map(class_key, known):
        has = f", and this one has {list_names(known)}" if known else ""
        raise ValueError(
            'Without cues the classes must come from a prior that has the class "rest"'
            f"{has}. Give events, or prior=motor_prior()."
        )


def rest_index(model: Fitted) -> int:
    """Return which of a model's classes is rest."""
    return [class_key(name) for name in model.classes.names].index(REST)


def _slide(pieces: np.ndarray, model: Fitted) -> list[np.ndarray]:
    """Return the first, the middle and the last window of each piece."""
    length = model.matrix.input_shape_[1]
    firsts = np.linspace(0, pieces.shape[2] - length, 3).round().astype(int)
    return [pieces[..., first : first + length] for first in firsts]


def _hold_out(
    model: Fitted,
    samples: Samples,
    codes: np.ndarray,
    start: Fitted | None,
    false_per_minute: float,
) -> Control:
    """Measure the evidence in each piece with a model that did not learn from it."""
    rest, unit = rest_index(model), _score_pieces(model, samples)[1]
    held_out = np.empty((len(codes), codes.max() + 1))
    for train, test in StratifiedKFold(N_FOLDS).split(codes, codes):
        refit = learn_model(
            model.kind,
            samples.select(train),
            codes[train],
            model.classes,
            start,
            calibrated=False,
        )
        scores, own_unit = _score_pieces(refit, samples)
        held_out[test] = (scores[test] - scores[train].mean(axis=0)) * unit / own_unit
    control = Control.measure(held_out, codes == rest, rest, false_per_minute)
    return replace(control, verdict=judge(held_out, codes, control))


def _score_pieces(model: Fitted, samples: Samples) -> tuple[np.ndarray, float]:
    """Return the pieces' scores, and a unit in which models can be compared.

    The unit is the standard deviation of the score within a piece, which no model has
    been fitted to.
    """
    scores = model.sample_scores(replace(samples, decoded=samples.training))
    within = model.sample_scores(samples) - scores
    return scores, float(np.sqrt(within.var(axis=0).sum())) or 1.0
