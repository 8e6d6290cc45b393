"""The spatial components of any model, with what labels them."""

from dataclasses import dataclass
from typing import Any

import mne
import numpy as np
from mne.decoding import SpatialFilter

from .._learner.subproblem import peak_signs
from .._meaning.spatial import (
    class_slopes,
    component_powers,
    haufe_patterns,
    lowest_classes,
)
from .._signal.trials import as_epochs_list
from .inspected import Inspected, read_model


@dataclass(frozen=True, eq=False, kw_only=True)
class Components:
    """What U learned, in sensor space. Made by :func:`get_components`.

    The most important component comes first, and each pattern's largest entry is
    positive.

    Attributes
    ----------
    filters : ndarray of shape (n_components, n_channels)
        The weights that extract each component from the channels.
    patterns : ndarray of shape (n_components, n_channels)
        Their forward models (Haufe et al., 2014): how each component shows on the
        scalp, in the data's units.
    shares : ndarray of shape (n_components,)
        Each one's share of what U learned; they add up to 1.
    drops : list of str or None
        For each component, the class in which its power is lowest. None for
        waveforms, and for a pipeline without labelled trials.
    info : mne.Info or None
        The channels, or None if the model was fitted on arrays and none were given.
    """

    filters: np.ndarray
    patterns: np.ndarray
    shares: np.ndarray
    drops: list[str] | None
    info: mne.Info | None

    @property
    def peaks(self) -> list[str]:
        """The channel at which each pattern is largest."""
        indices = abs(self.patterns).argmax(axis=1)
        if self.info is None:
            return [f"channel {index}" for index in indices]
        return [self.info["ch_names"][index] for index in indices]

    def to_evoked(self) -> mne.EvokedArray:
        """Return the patterns as an Evoked, for source localisation.

        Returns
        -------
        mne.EvokedArray
            Sampled at 1 Hz, so that component 1 is at 1 s, component 2 at 2 s, and
            so on. It has the training data's reference.
        """
        known = self._require_info()
        info = mne.create_info(known["ch_names"], 1.0, "eeg")
        info.set_montage(known.get_montage(), on_missing="ignore", verbose="error")
        info["dev_head_t"] = mne.Transform("meg", "head")  # MNE 1.11 fits need one
        return mne.EvokedArray(self.patterns.T, info, tmin=1, comment="Patterns")

    def to_spatial_filter(self) -> SpatialFilter:
        """Return the components in MNE's container for spatial filters.

        Returns
        -------
        mne.decoding.SpatialFilter
            With the shares as its eigenvalues.
        """
        return SpatialFilter(
            self._require_info(),
            self.filters,
            evals=self.shares,
            patterns=self.patterns,
        )

    def _require_info(self) -> mne.Info:
        if self.info is None:
            raise ValueError(
                "The model was fitted on arrays, so its channels are unknown. Pass "
                "info=epochs.info to get_components."
            )
        return self.info


def get_components(
    model: Any, epochs: Any = None, y: Any = None, *, info: mne.Info | None = None
) -> Components:
    """Read a model's spatial filters and patterns.

    Parameters
    ----------
    model : Decoder, RTDBMLFilter, SpatioTemporalFilter or sklearn.pipeline.Pipeline
        Fitted. In a pipeline, ``RTDBML`` or ``TDBML`` must follow a trial matrix.
    epochs : mne.Epochs, ndarray, mne.Info or None
        An Info stands for ``info``. Otherwise trials as the model takes them. A
        pipeline on [X, XXᵀ] needs its training trials. With any model, they show in
        which class each power drops; without them, that is read from the model.
    y : array-like of shape (n_trials,) or None
        Their labels. None takes the event codes.
    info : mne.Info or None
        The channels' names and positions, for a model that lacks them.

    Returns
    -------
    Components
        Arrays that also convert to MNE's objects.
    """
    inspected = read_model(model)
    if isinstance(epochs, mne.Info):  # where MNE's own plots take it
        epochs, info = None, epochs
    windows = None if epochs is None else inspected.windows(epochs)
    filters, patterns = inspected.learned.filters, inspected.learned.patterns
    require_components(filters)
    if not len(patterns):
        filters, patterns = _paper_maps(filters, windows)

    given = as_epochs_list(epochs)
    if not inspected.model.kind.measures_power:
        drops = None
    elif inspected.transformer is not None and windows is None:
        classes = inspected.model.classes
        names = dict(zip(classes.names, classes.display_names, strict=True))
        drops = [names[name] for name in inspected.transformer.drops_]
    elif windows is not None and (given or y is not None):
        drops = _drops_in_trials(
            inspected, filters, windows, *inspected.classes(epochs, y)
        )
    else:
        drops = _drops_in_readout(inspected, patterns)
    channels = inspected.channels(info)
    if channels is None and given:
        channels = inspected.channels(given[0].info)
    return Components(
        filters=filters,
        patterns=patterns,
        shares=inspected.learned.shares,
        drops=drops,
        info=channels,
    )


def require_components(maps: np.ndarray) -> None:
    """Refuse a model that has no filters or patterns."""
    if not len(maps):
        raise ValueError(
            "The model learned no metric, as with rank=0, so it has no components. "
            "Fit it with a rank above 0."
        )


def _paper_maps(
    filters: np.ndarray, windows: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return filters whose outputs have unit variance, and their patterns."""
    if windows is None:
        raise ValueError(
            "A pipeline on [X, XXᵀ] keeps no covariance, which patterns need. Pass its "
            "training trials too, as in plot_patterns(pipeline, epochs)."
        )
    covariance = np.tensordot(windows, windows, ((0, 2), (0, 2))) / windows[:, 0].size
    filters = filters / np.sqrt(np.diag(filters @ covariance @ filters.T))[:, None]
    patterns = haufe_patterns(filters, covariance)
    signs = peak_signs(patterns)
    return signs * filters, signs * patterns


def _drops_in_trials(
    inspected: Inspected,
    filters: np.ndarray,
    windows: np.ndarray,
    codes: np.ndarray,
    names: list[str],
) -> list[str] | None:
    if not np.ptp(codes):
        return None
    powers = component_powers(
        inspected.model.matrix, inspected.model.metric, filters, windows
    )
    logs = np.log(powers.clip(1e-12 * powers.max()))
    return [names[code] for code in lowest_classes(logs, codes)]


def _drops_in_readout(inspected: Inspected, patterns: np.ndarray) -> list[str] | None:
    """Find the class whose score falls most when a source grows louder."""
    if not (model := inspected.model).has_readout:
        return None
    slopes = class_slopes(model.matrix, model.metric, model.readout.weights, patterns)
    return [model.classes.display_names[code] for code in slopes.argmin(axis=0)]
