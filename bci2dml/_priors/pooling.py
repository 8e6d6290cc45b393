"""Learning a prior from several recordings, each aligned by itself."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from .._features.kind import Samples
from .._features.kinds import choose_kind
from .._features.spectra import ClassSpectra
from .._fitting.alignment import match_matrix, pool_samples
from .._fitting.learning import learn_model
from .._fitting.path import Training, measure_spectra
from .._signal.bandpass import BandpassWindow, Time
from .._signal.channels import list_names, match_channels
from .._signal.copies import fingerprint_trials
from .._signal.labels import Classes, Labels
from .._signal.limits import require_memory
from .._signal.trials import read_labelled
from .._warnings import LeftOutWarning, warn
from .classes import match_classes
from .prior import Prior, prior_from
from .recipe import Recipe


def fit_prior(
    recordings: Sequence[Any],
    y: Sequence[Any] | None = None,
    *,
    l_freq: float | None = 8,
    h_freq: float | None = 30,
    tmin: Time = "auto",
    tmax: Time = "auto",
    cue: float | None = None,
    sfreq: float | None = None,
    picks: Any = None,
    causal: bool = False,
    matrix: str = "auto",
    check_electrodes: bool = True,
) -> Prior:
    """Learn from other subjects or days, for ``Decoder(prior=...)`` to start from.

    Each recording is aligned by its own trials before they are pooled. Channels and
    classes are matched by name, and only the channels that all recordings have are
    used.

    Parameters
    ----------
    recordings : list of mne.Epochs or of arrays
        One item for each subject or day, as :meth:`Decoder.fit` takes it.
    y : list of array-like or None
        Each recording's labels. None takes the events.
    l_freq, h_freq, tmin, tmax, cue, sfreq, picks, causal, matrix, check_electrodes
        As for :class:`Decoder`. A prior of power or of filters suits other caps
        and windows, and any band within its own. One of waveforms or covariances needs
        a decoder with the same settings and channels.

    Returns
    -------
    Prior
        An immutable value that can be saved.

    Examples
    --------
    >>> from bci2dml import Decoder, fit_prior, simulate_motor_imagery
    >>> *others, new = (simulate_motor_imagery(subject=s) for s in (1, 2, 3))
    >>> Decoder(prior=fit_prior(others)).fit_unlabeled(new[:10]).class_names_
    ['left_hand', 'right_hand']
    """
    y, kind = _check_lists(recordings, y), choose_kind(matrix, picks)
    window = BandpassWindow(
        l_freq=l_freq,
        h_freq=h_freq,
        tmin=tmin,
        tmax=tmax,
        cue=cue,
        sfreq=sfreq,
        picks=picks,
        causal=causal,
        span=kind.span,
    )
    if kind.takes_signal:
        with warnings.catch_warnings(action="ignore"):  # the real fit gives the same
            fitted = [clone(window).fit(recording) for recording in recordings]
        if shared := _shared_channels([each.ch_names_ or [] for each in fitted]):
            window.picks = list(shared)
        # All recordings are read for as long as the shortest trials last.
        ends = [each.times_[-1] + 1 / (each.sfreq_ or 1) for each in fitted]
        window.span = kind.span[0], min(kind.span[1], round(min(ends), 2))

    recipe = Recipe(kind, window, check_electrodes=check_electrodes)
    parts: list[Samples] = []
    spectra: list[ClassSpectra | None] = []
    codes, prints = [], []
    for index, recording in enumerate(zip(recordings, y, strict=True)):
        trials, labels = read_labelled(*recording)
        windows = recipe.cut(trials)
        labels = labels.select(windows.usable)
        if index == 0:
            first, classes = windows.window, labels.classes
        else:
            windows = match_matrix(windows, parts[0].matrix, first and first.sfreq_)
            labels = _recode(labels, classes, index)
        aligned = Training(recipe, windows, labels).align()
        grid = spectra[0].frequencies if spectra and spectra[0] else None
        spectra.append(measure_spectra(kind, aligned.windows, labels, grid))
        parts.append(aligned.samples)
        codes.append(labels.codes)
        own = fingerprint_trials(trials, window, kind.takes_signal)
        prints.append(own.select(windows.usable))
        require_memory(
            parts[-1].training.nbytes * (2 * len(recordings) - len(parts)),
            task=f"Pooling {len(recordings)} recordings",
            reduce="the channels (with picks) or the recordings",
        )

    samples = pool_samples(parts)
    parts.clear()
    model = learn_model(kind, samples, np.concatenate(codes), classes)
    joined = spectra[0] and ClassSpectra.join([part for part in spectra if part])
    return prior_from(
        replace(model, window=first, spectra=joined, fingerprints=tuple(prints))
    )


def _recode(labels: Labels, classes: Classes, index: int) -> Labels:
    """Count a recording's classes as the first recording does."""
    who = f"recording {index}"
    found = match_classes(labels.classes, classes, who=who, other="recording 0")
    if sorted(found) != list(range(len(classes.names))):
        raise ValueError(
            f"The classes of {who} are {list_names(labels.classes.names)}, but those "
            f"of recording 0 are {list_names(classes.names)}. Give all the same "
            "classes."
        )
    return replace(labels, classes=classes, codes=found[labels.codes])


def _check_lists(recordings: Sequence[Any], y: Sequence[Any] | None) -> Sequence[Any]:
    if not isinstance(recordings, list | tuple) or not recordings:
        raise ValueError(
            "fit_prior takes a list with one item for each subject or day. For a "
            "single recording, pass [epochs]."
        )
    if y is not None and len(y) != len(recordings):
        raise ValueError(
            f"y must hold one array of labels for each of the {len(recordings)} "
            f"recordings, but it has {len(y)} items."
        )
    return [None] * len(recordings) if y is None else y


def _shared_channels(names: list[list[str]]) -> tuple[str, ...] | None:
    if not any(names):
        return None
    if not all(names):
        raise ValueError(
            "Some recordings are Epochs and some are arrays, so their channels cannot "
            "be matched. Give one kind."
        )
    found = np.all([match_channels(names[0], other) >= 0 for other in names], axis=0)
    shared = tuple(name for name, kept in zip(names[0], found, strict=True) if kept)
    if not shared:
        raise ValueError(
            "The recordings have no good channel in common. Rename their channels to "
            "one scheme with rename_channels()."
        )
    if len(shared) < max(map(len, names)):
        warn(
            f"The prior uses only the {len(shared)} good channels that all recordings "
            f"have: {list_names(shared)}.",
            LeftOutWarning,
        )
    return shared
