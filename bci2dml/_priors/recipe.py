"""An estimator's checked settings, and the fits that start from its prior."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._fitting.alignment import match_matrix
from .._fitting.model import Fitted
from .._fitting.path import Settings, Training, align_unlabelled
from .._fitting.probabilities import weigh_classes
from .._fitting.windows import Windows, filter_and_window
from .._signal.bandpass import BandpassWindow
from .._signal.copies import fingerprint_trials
from .._signal.labels import Labels
from .._signal.trials import Trials
from .prior import Prior
from .route import find_route


@dataclass(frozen=True, eq=False)
class Recipe(Settings):
    """All that a fit depends on, other than the trials and their labels."""

    window: BandpassWindow  # unfitted
    train_window: Sequence[float] | None = None
    prior: Prior | None = None
    bipolar: Mapping[str, Sequence[str]] | None = None

    def cut(self, trials: Trials) -> Windows:
        """Return the usable windows; a prior has a say in their channels and tiles."""
        if self.prior is None:
            return filter_and_window(self.kind, self.window, trials, self.train_window)
        route, window = find_route(self.prior, self, self.window, self.bipolar, trials)
        windows = filter_and_window(self.kind, window, trials, self.train_window)
        if route.pooled is not None:
            windows = match_matrix(windows, route.pooled.matrix, self.prior.sfreq)
        return replace(windows, route=route)

    def prepare(self, trials: Trials, labels: Labels) -> Training:
        """Take the labelled trials that are usable and have some weight."""
        windows = self.cut(trials)
        if not labels.weights.all():
            windows = windows.select(labels.weights[windows.usable] > 0)
        return Training(self, windows, labels.select(windows.usable))

    def fit(self, trials: Trials, labels: Labels) -> Fitted:
        """Learn from labelled trials."""
        return self.finish(self.prepare(trials, labels), trials)

    def finish(self, training: Training, trials: Trials) -> Fitted:
        """Fit, and keep the fingerprints of these trials and of the prior's."""
        model, labels = training.fit(), training.labels
        prints = fingerprint_trials(trials, self.window, self.kind.takes_signal)
        prints = prints.select(training.windows.usable)
        # As in measure_spectra, where only the groups with all classes have a row.
        masks = [labels.groups == group for group in np.unique(labels.groups)]
        n_classes = len(labels.classes.names)
        masks.sort(key=lambda mask: len(set(labels.codes[mask])) < n_classes)
        own = tuple(prints.select(mask) for mask in masks)
        earlier = self.prior._fingerprints if self.prior else ()
        return replace(model, fingerprints=own + earlier)

    def fit_unlabelled(self, trials: Trials, names: Sequence[str] | None) -> Fitted:
        """Align the prior to trials, for the named classes or its usual ones."""
        if self.prior is None:
            raise ValueError(
                "Without labels the classes must come from a prior: give "
                "prior=motor_prior() or prior=fit_prior([...])."
            )
        aligned = align_unlabelled(self, replace(self, train_window=None).cut(trials))
        windows, classes = aligned.windows, self.prior._choose_classes(names)
        assert windows.route is not None
        model = replace(
            windows.route.start(self.kind, windows, aligned.samples, *classes),
            expected=None,
            n_unlabelled=len(windows.data),
            fingerprints=self.prior._fingerprints,
        )
        model = weigh_classes(model, self.class_weight, model.readout.offsets)
        return aligned.centre(model)
