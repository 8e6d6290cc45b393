"""Decoder, its priors and their peers, set up for a MOABB paradigm."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import mne
import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from .._decoding.decoder import Decoder
from .._evaluation.methods import (
    ALIGNED,
    AUGMENTED,
    BASELINES,
    DECODER,
    FILTERS,
    METHODS,
    NO_PRIOR,
    PAPER,
    PAPER_AUGMENTED,
    PEERS,
    PRIOR_ALONE,
    RECENTRED,
    SIGNAL,
    UNALIGNED,
    WHITENED,
    WITH_PRIOR,
)
from .._priors.classes import stand_ins
from .._priors.motor import motor_prior
from .._priors.prior import Prior
from .._signal.channels import list_names
from .._signal.labels import Classes
from .._warnings import warn
from ._adapter import CuedEpochs
from ._loading import cue_time, load_subject, physionet_subjects
from ._routing import TransferPipeline

_USUAL = (DECODER, PAPER, *BASELINES, PAPER_AUGMENTED, WHITENED)
# The methods that use what MOABB offers beside the training trials, and their steps.
_TRANSFER = {
    DECODER: "decoder",
    NO_PRIOR: "decoder",
    SIGNAL: "decoder",
    WITH_PRIOR: "decoder",
    PRIOR_ALONE: "alone",
    UNALIGNED: "unaligned",
} | dict.fromkeys(ALIGNED.values(), "recentred")


def make_pipelines(
    dataset: Any,
    paradigm: Any,
    *,
    tmin: float | None = None,
    tmax: float | None = None,
    prior: Prior | Decoder | str | None = None,
    names: Sequence[str] | None = None,
) -> dict[str, Pipeline]:
    """Build the pipelines for a MOABB evaluation, on arrays or on Epochs.

    The first subject is loaded, to learn the sampling rate, the channels, the classes
    and the cue's time. The band is the paradigm's: the pipelines do not filter again.

    Parameters
    ----------
    dataset : moabb.datasets.base.BaseDataset
        The dataset of the evaluation.
    paradigm : moabb.paradigms.base.BaseParadigm
        Its paradigm, ours or MOABB's, with a single band.
    tmin, tmax : float or None
        A window ``[tmin, tmax)`` within the paradigm's, in seconds from the cue.
        None keeps that end of the paradigm's window.
    prior : Prior, "motor", fitted Decoder or None
        The prior of ``"Decoder"``, which is then also there as ``"Decoder+prior"``. It
        adds ``"Decoder, no prior"``; ``"Prior alone"``, which reads no label, if the
        prior knows the classes; and their peer ``"Re-centred TS+LR"``. On PhysioNet,
        the tested subject is left out of :func:`~bci2dml.motor_prior`.
    names : list of str or None
        The pipelines to build, by any names that :func:`~bci2dml.compare` knows.
        ``"Decoder+prior"``
        and ``"Prior alone"`` take the motor prior if ``prior`` is None.

    Returns
    -------
    dict of str to sklearn.pipeline.Pipeline
        By default ``"Decoder"``, ``"Paper's recipe"``, ``"Augmented rTDBML"``,
        ``"Whitened recipe"``, and the baselines under their names in
        :func:`~bci2dml.baselines.make_baselines`. Pass it, or a part of it, to an
        evaluation's ``process``.
    """
    if not (hasattr(dataset, "subject_list") and hasattr(paradigm, "filters")):
        raise TypeError(
            "make_pipelines takes one MOABB dataset and then a paradigm, got "
            f"{type(dataset).__name__} and {type(paradigm).__name__}."
        )
    if len(paradigm.filters) != 1:
        raise ValueError(
            f"{type(paradigm).__name__} is a filter bank, and these pipelines take one "
            "band. Use a paradigm such as LeftRightImagery or PaperTwoClass."
        )
    if not paradigm.is_valid(dataset):
        raise ValueError(
            f"{type(paradigm).__name__} does not suit {dataset.code}, whose classes "
            f"are {', '.join(dataset.event_id)}. Choose another paradigm."
        )
    # As a Prior, whose repr tells MOABB's cache what was learned.
    prior = Decoder(prior=prior)._prior()
    epochs, y, _ = load_subject(dataset, paradigm, dataset.subject_list[0])
    adapter = adapter_for(
        epochs, y, cue_time(dataset), physionet_subjects(dataset, dataset.subject_list)
    )
    if names is None:
        names = usual_names(adapter.classes, prior)
    else:
        names = [names] if isinstance(names, str) else names
        warn_if_twice(names, prior)
    return pipelines_for(adapter, names, prior=prior, tmin=tmin, tmax=tmax)


def usual_names(classes: Sequence[str], prior: Prior | None) -> list[str]:
    """Return the pipelines that run unless others are named."""
    names = list(_USUAL)
    if prior is None:
        return names
    names.append(WITH_PRIOR)
    with suppress(ValueError):
        stand_ins(Classes(np.array(classes), classes), prior)
        names.append(PRIOR_ALONE)
    return [*names, RECENTRED, NO_PRIOR]


def leaderboard_names(n_classes: int, prior: Any) -> list[str]:
    """Return the pipelines that are set beside MOABB's published ones."""
    other = [NO_PRIOR] if prior else [WITH_PRIOR] if n_classes == 2 else []
    return [DECODER, *other, *PEERS, AUGMENTED]


def warn_if_twice(names: Sequence[str], prior: Prior | None) -> None:
    """Warn if the names ask for a comparison of a method with itself."""
    if prior is not None and {DECODER, WITH_PRIOR} <= set(names):
        warn(
            f"With a prior, {DECODER!r} and {WITH_PRIOR!r} are the same method. To see "
            f"what the prior adds, ask for {NO_PRIOR!r}."
        )


def adapter_for(
    epochs: mne.BaseEpochs, y: np.ndarray, cue: float, physionet: tuple[int, ...]
) -> CuedEpochs:
    """Return the first step for trials that are laid out and named as these."""
    return CuedEpochs(
        channels=tuple(zip(epochs.ch_names, epochs.get_channel_types(), strict=True)),
        sfreq=float(epochs.info["sfreq"]),
        start=round(float(epochs.tmin - cue), 9),
        # After MOABB's resampling, epochs.times can be longer than the data.
        n_times=epochs.get_data(copy=False).shape[2],
        classes=tuple(map(str, np.unique(y))),
        physionet=physionet,
    )


def pipelines_for(
    adapter: CuedEpochs,
    names: Sequence[str],
    *,
    prior: Prior | None = None,
    bipolar: Mapping[str, Sequence[str]] | None = None,
    tmin: float | None = None,
    tmax: float | None = None,
) -> dict[str, Pipeline]:
    """Build the named pipelines, for trials that are already filtered."""
    if unknown := [name for name in names if name not in METHODS]:
        raise ValueError(
            f"There is no pipeline named {unknown[0]!r}. Choose from "
            f"{list_names(METHODS, limit=60)}."
        )
    decoder = Decoder(l_freq=None, h_freq=None, tmin=tmin, tmax=tmax, cue=0)
    decoder.set_params(prior=prior, bipolar=bipolar)
    if prior or {WITH_PRIOR, PRIOR_ALONE} & set(names):
        # A prior stores its hash, which must not change a task's key later on.
        hash(prior or motor_prior())
    # The subjects are part of MOABB's cache key, so only those that need them get them.
    plain = clone(adapter).set_params(physionet=())
    pipelines = {}
    for name in names:
        method = METHODS[name](decoder)
        if name in _TRANSFER:
            steps = [("epochs", clone(adapter)), (_TRANSFER[name], method)]
            pipelines[name] = TransferPipeline(steps)
        elif name == FILTERS and prior is not None:
            pipelines[name] = TransferPipeline(
                [("epochs", clone(adapter)), *method.steps]
            )
        else:
            steps = getattr(method, "steps", [("bank", method)])
            pipelines[name] = Pipeline([("epochs", clone(plain)), *steps])
    return pipelines
