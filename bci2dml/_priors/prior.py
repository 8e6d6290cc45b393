"""What was learned from other people's recordings, as an immutable value."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Any, Self

import numpy as np

from .._features.spectra import ClassSpectra
from .._fitting.alignment import like
from .._fitting.model import Fitted
from .._signal.bandpass import AUTO, BAND_AND_WINDOW, Time
from .._signal.fingerprints import Fingerprints
from .._signal.labels import Classes
from .._storage import hdf5
from .._storage.records import Tree, prior_fields, save_prior
from .classes import choose_classes


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Prior:
    """What was learned from other people or days, for a decoder to start from.

    Made by :func:`motor_prior`, :func:`fit_prior`, :meth:`Decoder.to_prior` or
    :func:`read_prior`, and used as ``Decoder(prior=...)``. Two priors with the same
    contents are equal.

    Attributes
    ----------
    ch_names : tuple of str or None
        The channels, or None if it was learned from arrays.
    classes : tuple
        The labels, sorted.
    class_names : tuple of str
        Their names in ``event_id``, or else the labels as text.
    matrix : str
        The kind of trial matrix.
    l_freq, h_freq : float or None
        The band, in Hz.
    tmin, tmax : float, "auto" or None
        The window, in seconds from the cue.
    sfreq : float or None
        The first recording's sampling rate, in Hz.
    n_recordings, n_trials : int
        What it was learned from.
    """

    ch_names: tuple[str, ...] | None
    classes: tuple[Any, ...]
    class_names: tuple[str, ...]
    matrix: str
    l_freq: float | None
    h_freq: float | None
    tmin: Time
    tmax: Time
    sfreq: float | None
    n_recordings: int
    n_trials: int
    _classes: Classes
    # It holds a model of all its sources, for their own channels, band and window; or
    # spectra, which suit other caps too; or both.
    _model: Fitted | None
    _spectra: ClassSpectra | None
    # Of its recordings, in the order of the spectra; then of any others.
    _fingerprints: tuple[Fingerprints, ...] = ()
    _optional: tuple[str, ...] = ()  # classes that are decoded only where asked for

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write the prior to an HDF5 file, for :func:`read_prior`.

        Parameters
        ----------
        path : path-like
            The file; ``.h5`` is the usual ending.
        overwrite : bool
            Whether to replace a file that exists.
        """
        hdf5.write("prior", save_prior(self), path, overwrite)

    def __repr__(self) -> str:
        channels = f", {len(self.ch_names)} channels" if self.ch_names else ""
        return (
            f"<Prior {self._digest} | {self.n_trials} trials of {self.n_recordings} "
            f"recordings{channels}>"
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Prior) and self._digest == other._digest

    def __hash__(self) -> int:
        return hash(self._digest)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def _choose_classes(
        self, names: Sequence[str] | None
    ) -> tuple[Classes, np.ndarray]:
        """Return the named classes, or else the usual ones, and their mixing."""
        if names is None:
            names = [name for name in self.class_names if name not in self._optional]
        listed = [names] if isinstance(names, str) else [str(name) for name in names]
        return choose_classes(listed, self._classes)

    @cached_property
    def _digest(self) -> str:
        return hdf5.digest(save_prior(self))[:16]


def prior_from(model: Fitted) -> Prior:
    """Return a fitted model as a prior."""
    window, classes = model.window, model.classes
    limits: dict[str, Any] = {
        name: getattr(window, name, None) for name in BAND_AND_WINDOW
    }
    limits |= {n: float(v) for n, v in limits.items() if v not in (None, AUTO)}
    pooled = Fitted(
        kind=model.kind,
        matrix=like(model.matrix),
        metric=model.metric,
        readout=model.readout,
    )
    return Prior(
        ch_names=tuple(window.ch_names_) if window and window.ch_names_ else None,
        classes=tuple(classes.labels.tolist()),
        class_names=tuple(classes.names),
        matrix=model.kind.name,
        **limits,
        sfreq=window.sfreq_ if window else None,
        n_recordings=model.n_recordings,
        n_trials=model.n_trials,
        _classes=classes,
        _model=pooled,
        _spectra=model.spectra,
        _fingerprints=model.fingerprints,
    )


def read_prior(path: str | PathLike[str]) -> Prior:
    """Read a prior that :meth:`Prior.save` wrote.

    Parameters
    ----------
    path : path-like
        The file. It holds no pickle, so reading it runs no code.

    Returns
    -------
    Prior
        Equal to the saved one.
    """
    return hdf5.read("prior", load_prior, path)


def load_prior(tree: Tree) -> Prior:
    """Return the prior in a saved record."""
    return Prior(**prior_fields(tree))
