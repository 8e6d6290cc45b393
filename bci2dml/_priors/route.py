"""A prior as one recording sees it: where U, V and the read-out start."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.base import clone

from .._features.kind import Kind, Samples
from .._features.spectra import ClassSpectra, MappedSpectra
from .._fitting.model import Fitted
from .._fitting.path import Settings
from .._fitting.readout import Readout
from .._fitting.windows import Windows
from .._signal.bandpass import BAND_AND_WINDOW, BandpassWindow, channel_names
from .._signal.caps import Cap, map_cap, rereference
from .._signal.channels import list_names, match_channels
from .._signal.labels import Classes
from .._signal.positions import standard_positions
from .._signal.trials import Trials
from .._warnings import warn
from .classes import find_unseen, mix_classes
from .prior import Prior

# The class means of few sources differ partly by noise. So the standard deviation of a
# prior's log-odds over new trials is held to this, times the root of their number.
_MOST_SPREAD = 0.6

_HAND_AREA = 0.042  # metres around C3 and C4, which takes in their four neighbours


@dataclass(frozen=True, eq=False)
class PriorRoute:
    """How a prior reaches a recording: by its pooled model, or else by its spectra."""

    prior: Prior
    pooled: Fitted | None
    bipolar: Mapping[str, Sequence[str]] | None

    def start(
        self,
        kind: Kind,
        windows: Windows,
        samples: Samples,
        classes: Classes,
        mixing: np.ndarray | None = None,
    ) -> Fitted:
        """Return the prior as a model of these aligned windows and these classes.

        ``mixing`` gives each class as a mean of the prior's. None matches the classes
        of labelled trials by name.
        """
        prior, window, pooled = self.prior, windows.window, self.pooled
        if mixing is None:
            mixing = mix_classes(classes, prior._classes, prior._optional)
            # Labels move the class means, of which pooled filters keep only a part.
            if not kind.is_linear and prior._spectra and window and window.sfreq_:
                pooled = None
        # Filters over a whole trial suit only trials that are as long.
        if pooled and prior._spectra and _shape(pooled) != samples.decoded.shape[1:]:
            pooled = None
        if pooled is None:
            model = self._from_spectra(kind, windows, samples, mixing)
        else:
            model = self._from_pooled(pooled, windows, samples, mixing)
        return replace(
            model,
            kind=kind,
            matrix=samples.matrix,
            classes=classes,
            n_trials=prior.n_trials,
            n_recordings=prior.n_recordings,
            unseen_classes=find_unseen(classes, prior._classes, mixing),
        )

    def _from_spectra(
        self, kind: Kind, windows: Windows, samples: Samples, mixing: np.ndarray
    ) -> Fitted:
        metric, weights, expected = kind.from_spectra(
            samples, self._map(windows, mixing)
        )
        readout = Readout.from_logits(weights, np.zeros(len(mixing)))
        model = Fitted(
            kind=kind,
            matrix=samples.matrix,
            metric=metric,
            readout=readout,
            expected=expected,
        )
        variances = readout.logits(model.sample_scores(samples)).var(axis=0)
        spread = np.sqrt(2 * variances.sum() / (len(mixing) - 1))
        most = _MOST_SPREAD * np.sqrt(self.prior.n_recordings)
        narrowed = readout.weights * most / max(spread, most)
        return replace(model, readout=replace(readout, weights=narrowed))

    def _from_pooled(
        self, pooled: Fitted, windows: Windows, samples: Samples, mixing: np.ndarray
    ) -> Fitted:
        shape, its = samples.decoded.shape[1:], _shape(pooled)
        if shape != its:
            raise ValueError(
                f"These trials give matrices of {shape[0]} channels and {shape[1]} "
                f"columns, but the prior's have {its[0]} and {its[1]}. Give the "
                "same channels, and for waveforms the same sampling rate."
            )
        weights = mixing @ pooled.readout.weights
        weights -= weights.mean(axis=0)
        readout = Readout(
            weights, pooled.readout.slope, mixing @ pooled.readout.offsets
        )
        # On the prior's own channels its spectra hold too, and can be passed on.
        spectra, window = self.prior._spectra, windows.window
        if spectra is None or window is None or mixing.max(axis=1).min() < 1:
            return replace(pooled, readout=readout)
        values = spectra.values[:, mixing.argmax(axis=1)]
        spectra = replace(spectra, values=values, positions=window.positions_)
        return replace(pooled, readout=readout, spectra=spectra)

    def _map(self, windows: Windows, mixing: np.ndarray) -> MappedSpectra:
        prior, window = self.prior, windows.window
        spectra = prior._spectra
        assert spectra is not None and window is not None
        if window.sfreq_ is None:
            raise ValueError(
                "This prior needs the sampling rate: pass sfreq, or Epochs. In a YAML "
                "file for moabb.benchmark, use bci2dml.benchmarking.dataset_decoder."
            )
        covered, mapping = self._map_channels(spectra, window)
        if spectra.mirror is not None:  # only a motor prior has its mirror images
            _warn_if_far_from_hands(
                spectra, mapping, np.array(channel_names(window))[covered]
            )
        some = np.hstack(
            list(windows.data[:: max(len(windows.data) // 10, 1), covered])
        )
        if some.shape[1] > 2 * len(covered):
            mapping = rereference(mapping, some @ some.T)
        return MappedSpectra(spectra, window.sfreq_, mapping, covered, mixing)

    def _map_channels(
        self, spectra: ClassSpectra, window: BandpassWindow
    ) -> tuple[np.ndarray, np.ndarray]:
        names, size = self.prior.ch_names, spectra.values.shape[4]
        if names and window.ch_names_:
            assert spectra.positions is not None and window.positions_ is not None
            target = Cap(window.ch_names_, window.positions_)
            return map_cap(Cap(names, spectra.positions), target, self.bipolar)
        if len(window.picks_) != size or self.prior._model is None:
            raise ValueError(
                f"These trials have {len(window.picks_)} channels and the prior has "
                f"{size}, and an array has no names to match them by. Give mne.Epochs, "
                "or in a YAML file use bci2dml.benchmarking.dataset_decoder."
            )
        return np.arange(size), np.eye(size)


def _shape(model: Fitted) -> tuple[int, int]:
    """Return the shape of the trial matrices that a model takes."""
    return model.metric.L_.shape[1], model.metric.R_.shape[1]


def find_route(
    prior: Prior,
    settings: Settings,
    window: BandpassWindow,
    bipolar: Mapping[str, Sequence[str]] | None,
    trials: Trials,
) -> tuple[PriorRoute, BandpassWindow]:
    """Choose how to use a prior; return that with the window that suits it.

    The pooled model knows more, such as when the classes differ, but only about the
    prior's own channels, band and window.
    """
    kind = settings.kind
    # A transformer has its own number of filters and its own resolution.
    needs_spectra = prior._spectra and (bipolar or not settings.reads_out)
    wrong = {"matrix": kind.name} if kind.name != prior.matrix else {}
    if kind.takes_signal:
        wrong |= {
            n: getattr(window, n)
            for n in BAND_AND_WINDOW
            if getattr(window, n) != getattr(prior, n)
        }
    missing, picks = [], window.picks
    if prior.ch_names and trials.events is not None and prior._model and not wrong:
        with warnings.catch_warnings(action="ignore"):  # the real fit gives the same
            names = clone(window).fit(trials).ch_names_
        places = match_channels(prior.ch_names, names)
        missing = [
            n for n, place in zip(prior.ch_names, places, strict=True) if place < 0
        ]
        picks = [names[place] for place in places]
    if prior._model and not (wrong or missing or needs_spectra):
        return PriorRoute(prior, prior._model, None), clone(window).set_params(
            picks=picks
        )
    if prior._spectra and kind.takes_spectra:
        _require_band(prior, window)
        return PriorRoute(prior, None, bipolar), window
    if missing:
        raise ValueError(
            "The prior has channels that here are absent, bad or not picked: "
            f"{list_names(missing)}. Interpolate them, or call fit_prior again with "
            "picks set to the channels that these trials have."
        )
    ours = ", ".join(f"{name}={value!r}" for name, value in wrong.items())
    theirs = ", ".join(f"{name}={getattr(prior, name)!r}" for name in wrong)
    raise ValueError(
        f"The decoder has {ours}, but its prior was learned with {theirs}. Give "
        "Decoder and fit_prior the same settings."
    )


def _require_band(prior: Prior, window: BandpassWindow) -> None:
    low, high = prior.l_freq or 0, prior.h_freq or np.inf
    edges = [edge for edge in (window.l_freq, window.h_freq) if edge is not None]
    if not all(low <= edge <= high for edge in edges):
        raise ValueError(
            f"The band from l_freq={window.l_freq} to h_freq={window.h_freq} Hz is not "
            f"within the prior's, {low:g} to {high:g} Hz. Narrow it."
        )


def _warn_if_far_from_hands(
    spectra: ClassSpectra, mapping: np.ndarray, names: np.ndarray
) -> None:
    assert spectra.positions is not None
    unseen = []
    for area in ("C3", "C4"):
        near = cdist(spectra.positions, [standard_positions()[area]])[:, 0] < _HAND_AREA
        if abs(mapping[:, near]).sum(axis=1).max() < 0.5:
            unseen.append(area)
    if unseen:
        both = len(unseen) > 1
        warn(
            f"The cap cannot see {'the' if both else 'one of the'} hand areas: its "
            f"motor channels ({list_names(names)}) are all far from "
            f"{' and '.join(unseen)}. The prior "
            f"{'can then hardly tell' if both else 'is then worse at telling'} the "
            "hands apart."
        )
