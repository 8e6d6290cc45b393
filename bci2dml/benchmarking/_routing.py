"""A pipeline that prepares what MOABB passes beside the training trials."""

from functools import partial
from typing import Any, Self

from sklearn.pipeline import Pipeline

from .._priors.overlap import require_unseen, warn_if_unknown, without
from .._priors.people import motor_subjects
from ._adapter import CuedEpochs

_TARGETS = ("X_target_unlabeled", "X_target_labeled")


class TransferPipeline(Pipeline):
    """Adapt the target's trials too, and keep the tested subject out of the prior.

    scikit-learn's ``transform_input`` would refuse every fit outside MOABB, where
    metadata routing is off, and would not name the target's classes.
    """

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Fit the steps; ``params`` are routed, or are named ``step__parameter``."""
        adapter = self[0]
        if not isinstance(adapter, CuedEpochs):  # a slice of the pipeline
            return super().fit(X, y, **params)
        given = {key.rpartition("__")[2]: value for key, value in params.items()}
        for key, trials in params.items():
            if key.endswith(_TARGETS) and trials is not None:
                params[key] = adapter.label(trials, given.get("y_target_labeled"))
        step = self.named_steps.get("filters", self[-1])
        decoder = getattr(step, "decoder", step)
        given_prior = getattr(decoder, "prior", None)
        if given_prior is None:
            return super().fit(X, y, **params)
        adapter.require_names(y)
        prior, trained = decoder._prior(), params.get("subjects")
        warn_if_unknown(prior)
        tested = set(adapter.physionet).difference([] if trained is None else trained)
        rows = {row for row, n in enumerate(motor_subjects(prior)) if n in tested}
        if rows and (rest := without(prior, rows)):
            decoder.prior = rest
        elif (
            rows and trained is not None
        ):  # else the fit knows the person by the signal
            raise ValueError(
                "Every subject of this motor prior may be the one who is tested. Use a "
                "prior that has other subjects."
            )
        try:
            super().fit(X, y, **params)
        finally:  # the next fit may test another subject
            decoder.prior = given_prior
        # Across subjects, the fit has not seen the trials that are tested next.
        fitted = getattr(step, "decoder_", step)
        adapter.check_ = partial(require_unseen, fitted._model, prior)
        return self
