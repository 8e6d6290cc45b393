"""Whether a model's components come back in other trials, and not in shuffled ones.

Folds share most of their training trials, so even on noise they learn similar maps.
The evidence is therefore how each fold's version of a component separates the trials
that the fold held out.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import mne
import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from .._features.filters import RTDBMLSignal
from .._fitting.alignment import like
from .._fitting.model import Fitted
from .._inspection.components import Components, get_components
from .._inspection.inspected import Inspected, read_model
from .._learner.base import check_count
from .._meaning.spatial import Spatial, correlate_patterns
from .._priors.overlap import recordings_in, without_tested
from .._signal.labels import Classes
from .._signal.trials import read_trials
from .._warnings import warn
from .chance import LEVEL
from .clusters import corrected_p
from .effects import Effect, check_table
from .held_out import FoldFits, Roles, find_classes, hold_out
from .refits import Refits, refits_in
from .responses import Contrast, Responses, measure_effects
from .session import make_session

ALIKE = 0.7  # patterns that correlate this well share half of their variance
UNCHANGED = 0.9  # a map that correlates so well with a prior's is called the prior's
FEWEST_SHUFFLES = 19  # which can just reach p = 0.05
USUAL_SHUFFLES = 199  # which resolve p in steps of 0.005
_RTDBML_PERMUTATIONS = 99  # each is a separate run of Algorithm 1
# The samples that shuffles may read in all, where each is a fit of its own.
_BUDGET = 1.7e8
_LEAST_FREEDOM = 7  # for a spread within the classes; with less, d has no bound


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ComponentCheck:
    """What :func:`check_components` found. Print it for a table.

    Attributes
    ----------
    components : Components
        The model's own.
    effects : ndarray of shape (n_components,)
        Cohen's d in the held-out trials, between the class that stands out and the
        others. It is negative if the difference turned round, and NaN if the trials
        are too few.
    null_effects : ndarray of shape (n_permutations,)
        The largest effect of any component, for each shuffle of the labels.
    stability : ndarray of shape (n_components, n_folds)
        The absolute correlation of each pattern with its match in each fold.
    changes : ndarray of shape (n_components, n_channels) or None
        With a prior, what the labels changed: each pattern less the prior's, with the
        pattern scaled to a peak of 1.
    gains : ndarray of shape (n_components,) or None
        With a prior, how much each effect exceeds that of the prior's own component.
    null_gains : ndarray of shape (n_permutations,) or None
        The largest gain of any component, for each shuffle.
    prior_patterns : ndarray of shape (n_components, n_channels) or None
        With a prior, the patterns that it gives with no labels.
    details : list
        Each component's numbers over frequency and time; see :meth:`to_data_frame`.
    """

    components: Components
    effects: np.ndarray
    null_effects: np.ndarray
    stability: np.ndarray
    changes: np.ndarray | None = None
    gains: np.ndarray | None = None
    null_gains: np.ndarray | None = None
    prior_patterns: np.ndarray | None = None
    details: list[Effect] = field(default_factory=list)  # none without a time axis

    @property
    def p_values(self) -> np.ndarray:
        """Each effect's p-value, corrected for the number of components."""
        p_values = corrected_p(self.effects, self.null_effects)
        return np.where(np.isnan(self.effects), np.nan, p_values)

    @property
    def reproduced(self) -> np.ndarray:
        """Whether each has p ≤ 0.05 and a median stability of 0.7 or more."""
        return (self.p_values <= LEVEL) & (np.median(self.stability, axis=1) >= ALIKE)

    @property
    def own(self) -> np.ndarray:
        """Whether each is reproduced and is more than a prior's.

        With a prior, its gain must have p ≤ 0.05 too.
        """
        if self.gains is None or self.null_gains is None:
            return self.reproduced
        return self.reproduced & (corrected_p(self.gains, self.null_gains) <= LEVEL)

    def to_data_frame(self, table: str = "components") -> pd.DataFrame:
        """Return the numbers of :func:`plot_components`.

        Parameters
        ----------
        table : {"components", "map", "courses"}
            "components" has a row for each, with its band and its heaviest cluster.
            "map" has the classes' ``difference`` in dB at each ``frequency`` and
            ``time``, with its cluster's p and the decoder's weights. "courses" has each
            class's ``mean`` and standard ``error`` in the component's band.

        Returns
        -------
        pandas.DataFrame
            Components count from 1, as in the figure.
        """
        check_table(table)
        numbers = pd.RangeIndex(1, len(self.effects) + 1, name="component")
        if table != "components":
            if not self.details:
                raise ValueError(f"A {table} needs signals with a sampling rate.")
            parts = [row.tabulate(table) for row in self.details]
            return pd.concat(parts, keys=numbers).reset_index(0).reset_index(drop=True)
        columns = {
            "peak": self.components.peaks,
            "class": self.components.drops,
            "share": self.components.shares,
            "d": self.effects,
            "p": self.p_values,
            "stability": np.median(self.stability, axis=1),
            "reproduced": self.reproduced,
        }
        if self.gains is not None:
            columns |= {"gain_over_prior": self.gains, "own": self.own}
            columns["like_prior"] = self.like_prior
        clusters = [row.summarise() for row in self.details] or None
        frame = pd.DataFrame(columns, numbers).join(pd.DataFrame(clusters, numbers))
        return frame.reset_index()

    @property
    def like_prior(self) -> np.ndarray:
        """Each pattern's correlation with the one that a prior gives with no labels."""
        if self.prior_patterns is None:
            return np.zeros(len(self.effects))
        return abs(correlate_patterns(self.components.patterns, self.prior_patterns))

    def __repr__(self) -> str:
        table = self.to_data_frame().set_index("component").rename_axis(None)
        table = table.filter(regex="^(?!cluster_[^p]|cluster_peak|like_|share)")
        names = {"d": "held-out d", "gain_over_prior": "gain over prior"}
        return table.round(3).rename(columns=names).to_string()


def check_components(
    model: Any,
    epochs: Any,
    y: Any = None,
    *,
    runs: Any = None,
    info: mne.Info | None = None,
    n_permutations: int | None = None,
    random_state: int | None = 0,
) -> ComponentCheck:
    """Find which of a model's components hold up in trials that they have not seen.

    The model is learned again in each fold, with the true labels and with shuffled
    ones. A component is reproduced if the folds find its pattern again, and if their
    versions of it separate the held-out trials better than the best component does in
    95% of the shuffles. With a prior every map looks motor, even for noise, so it also
    tests whether the labels made a component better than the prior's. The same shuffles
    give a cluster test of the classes' difference over frequency and time.

    Parameters
    ----------
    model : RTDBMLFilter, SpatioTemporalFilter, Decoder or sklearn.pipeline.Pipeline
        Fitted; it does not change. A pipeline's earlier steps are not learned again,
        so they must not learn from labels.
    epochs : mne.Epochs, list of Epochs or ndarray
        The trials that it was fitted on. A list holds one Epochs for each run.
    y : array-like of shape (n_trials,) or None
        Their labels. None takes the event codes.
    runs : array-like of shape (n_trials,) or None
        Each trial's run. None takes the list's parts, or ``epochs.metadata["run"]``.
        Each run is left out in turn; a single run is cut into contiguous folds.
    info : mne.Info or None
        The channels' names and positions, for a model that lacks them.
    n_permutations : int or None
        How many times to shuffle the labels within each run or fold; at least 19.
        None takes 199, 99 for RTDBMLFilter, or as few as 19 for tiles or waveforms of a
        large recording.
        Where the classes come in blocks, whole blocks change their labels.
    random_state : int or None
        Seeds the shuffles.

    Returns
    -------
    ComponentCheck
        Draw it with :func:`plot_components`.

    Examples
    --------
    >>> from bci2dml import SpatioTemporalFilter, simulate_motor_imagery, viz
    >>> epochs = simulate_motor_imagery(n_trials=60, n_runs=2, depth=0.7)
    >>> step = SpatioTemporalFilter(n_components=2).fit(epochs)
    >>> viz.check_components(step, epochs, n_permutations=19).reproduced.tolist()
    [True, True]
    """
    inspected = read_model(model)
    refits, trials = _read_trials(inspected, epochs, y, runs)
    components = get_components(model, epochs, y, info=info)
    labellings = refits.labellings(count_shuffles(n_permutations, refits), random_state)
    (whole,) = refits.fit(refits.everything, labellings[:1])
    relearned = Inspected([], whole.model).learned
    match = _match(inspected.learned, relearned)
    likeness = correlate_patterns(components.patterns, relearned.patterns[match])
    if abs(likeness[:2]).min() < 0.99:
        warn(
            "Learning from these trials gives other components than the model's: it "
            "was fitted on other trials or labels, on none, or with groups or weights. "
            "The check tells only whether these trials find its components too."
        )
    roles = Roles.of(
        find_classes(whole.model, [whole.samples.decoded], whole.train_codes)
    )
    roles = Roles(roles.classes[match], roles.ranks[match])
    fits = hold_out(refits, labellings, roles)
    evidence = Evidence(inspected.model, trials, refits, labellings, roles, fits)
    return evidence.with_effects(evidence.judge(components))


def count_shuffles(asked: int | None, refits: Refits) -> int:
    """Return how many shuffles to make; only filters can share their work."""
    if asked is not None:
        return check_count("n_permutations", asked, FEWEST_SHUFFLES)
    if isinstance(refits.recipe.kind, RTDBMLSignal):
        return _RTDBML_PERMUTATIONS
    if not refits.recipe.kind.is_linear:
        return USUAL_SHUFFLES
    work = sum(len(train) for train, _ in refits.folds) * refits.windows.data[0].size
    return int(np.clip(_BUDGET / work // 20 * 20 - 1, FEWEST_SHUFFLES, USUAL_SHUFFLES))


@dataclass(frozen=True, eq=False)
class Evidence:
    """A model's components as each fold learned them, from true and shuffled labels."""

    model: Fitted
    epochs: Any  # that the refits' windows were cut from
    refits: Refits
    labellings: np.ndarray
    roles: Roles
    fits: list[FoldFits]

    def judge(self, components: Components) -> ComponentCheck:
        """Test the components against those of shuffled labels."""
        learned = [fold.learned for fold in self.fits if fold.learned is not None]
        priors = [fold.prior for fold in self.fits if fold.prior is not None]
        effects, own = (
            self._effects([cast.scores for cast in learned]),
            components.patterns,
        )
        if components.drops is not None:
            names = self.refits.labels.classes.names
            components = replace(
                components, drops=[names[c] for c in self.roles.classes]
            )
        check = ComponentCheck(
            components=components,
            effects=effects[0],
            null_effects=effects[1:].max(axis=1),
            stability=abs(
                np.transpose([correlate_patterns(own, c.patterns[0]) for c in learned])
            ),
        )
        if not priors:
            return check
        gains = effects - self._effects([cast.scores for cast in priors]).clip(0)
        maps = _to_peak(own)
        folds = _to_peak(np.array([cast.patterns[0] for cast in priors]))
        theirs = np.mean(folds * np.sign(np.vecdot(folds, maps))[..., None], axis=0)
        scales = np.vecdot(maps, theirs) / np.vecdot(theirs, theirs).clip(1e-300)
        return replace(
            check,
            changes=maps - scales[:, None] * theirs,
            gains=gains[0],
            null_gains=gains[1:].max(axis=1),
            prior_patterns=theirs,
        )

    def with_effects(self, check: ComponentCheck, test: bool = True) -> ComponentCheck:
        """Add the maps over frequency and time; their ``test`` is most of the work."""
        model, refits = self.model, self.refits
        if model.sfreq is None:
            return check
        if model.kind.measures_power:
            responses = Responses.of_power(model, self.epochs, refits, self.fits)
        else:
            responses = Responses.of_waves(refits, self.fits)
        rows = measure_effects(
            model,
            check.components.patterns,
            self.roles,
            responses,
            self.labellings if test else self.labellings[:1],
            list(refits.labels.classes.names),
        )
        return replace(check, details=rows)

    def _effects(self, scores: list[np.ndarray]) -> np.ndarray:
        """Return Cohen's d over all folds, (n_labellings, n_components)."""
        is_own = self.labellings[:, None] == self.roles.classes[:, None]
        # Each fold spends a mean and a spread.
        freedom = is_own.shape[2] - 2 * len(self.fits)
        if freedom < _LEAST_FREEDOM:
            return np.full(is_own.shape[:2], np.nan)
        contrast = Contrast((*is_own.shape[:2], 1))
        for fold, values in zip(self.fits, scores, strict=True):
            values = values / values.std(axis=2, keepdims=True).clip(1e-12)
            contrast.add(slice(None), values[..., None], is_own[..., fold.test])
        return -contrast.cohens_d(is_own.shape[2])[..., 0]


def _to_peak(maps: np.ndarray) -> np.ndarray:
    return maps / abs(maps).max(axis=-1, keepdims=True).clip(1e-300)


def _read_trials(
    inspected: Inspected, epochs: Any, y: Any, runs: Any
) -> tuple[Refits, Any]:
    """Check the trials that a model is said to have been fitted on."""
    recipe, model = inspected.recipe, inspected.model
    codes, names = inspected.classes(epochs, y)
    if not np.ptp(codes):
        raise ValueError("The trials hold only one class. Give all training trials.")
    session = make_session(epochs, y, runs, allow_array=True)
    # The model's own classes, with the events by which its prior may know them.
    classes = Classes(np.arange(len(names)), names, model.classes.events)
    labels = replace(session.labels, classes=classes, codes=codes)
    session = replace(
        session,
        epochs=inspected.prepare(session.epochs),
        labels=labels.select(np.arange(len(codes))),
    )

    recipe = without_tested(recipe, recordings_in(epochs))
    windows = recipe.cut(read_trials(session.epochs))
    channels = [
        window and window.ch_names_ for window in (windows.window, model.window)
    ]
    if windows.data.shape[1:] != tuple(model.matrix.input_shape_) or (
        all(channels) and channels[0] != channels[1]
    ):
        raise ValueError(
            "These trials' channels or sampling rate are not those that the model was "
            "fitted on. Give its training trials."
        )
    # Every fold gets the model's own tiles or bumps.
    refits = refits_in(session, recipe, replace(windows, matrix=like(model.matrix)))
    return refits, session.select(windows.usable).epochs


def _match(own: Spatial, other: Spatial) -> np.ndarray:
    """Pair components by their signals, one to one as far as there are enough."""
    # Each filter applied to the other's pattern: the signals' squared correlation.
    shared = abs((own.filters @ other.patterns.T) * (own.patterns @ other.filters.T))
    rows, columns = linear_sum_assignment(shared, maximize=True)
    match = shared.argmax(axis=1)
    match[rows] = columns
    return match
