"""Detecting that new trials were preprocessed differently from the training trials.

It covers only what a model cannot be invariant to: another channel type, an earlier
filter that removes part of the band, and the reference of a small montage.
"""

from dataclasses import dataclass, replace
from typing import Self

import mne
import numpy as np
from scipy.fft import rfft, rfftfreq

from .bandpass import BandpassWindow
from .channels import match_channels
from .reference import MIN_CHANNELS
from .window_settings import finite_band

_N_BANDS = 6
_MIN_FREQUENCY = 2.0  # Hz; drift below it varies between runs
_N_SPECTRUM_CHANNELS = 5
_FLOOR = 1e-4  # of the largest power; a stopband is below it
# Differences from training, in dB, beyond which new trials are rejected. The first
# exceeds the differences between real subjects. The second applies if the Epochs' info
# states a difference too; the info alone is often lost or stale.
_MAX_DIFFERENCE, _MAX_STATED_DIFFERENCE = 25.0, 3.0
_EDGE_TOLERANCE = 0.1  # of a passband's edge


@dataclass(frozen=True, eq=False)
class Preprocessing:
    """What the signal and the info of some trials show of their preprocessing."""

    band_levels: np.ndarray  # (n_trials, n_bands), in dB below the strongest band
    # (n_trials,), the power of the channel mean over that of the remainder, in dB.
    common_levels: np.ndarray
    # From the info, and so None for an array.
    is_csd: bool | None = None
    is_rereferenced: bool | None = None
    passband: tuple[float, float] | None = None  # in Hz, within the window's band

    @classmethod
    def measure(
        cls, signals: np.ndarray, window: BandpassWindow, info: mne.Info | None
    ) -> Self:
        """Describe ``signals``, (n_trials, n_channels, n_times), cut by ``window``."""
        centred = signals - signals.mean(axis=2, keepdims=True)
        common = np.square(centred.mean(axis=1)).sum(axis=1)
        total = np.vecdot(centred, centred).mean(axis=1).clip(1e-300)
        common_levels = _to_decibels(common / (total - common).clip(_FLOOR * total))
        band_levels = _measure_bands(centred, window)
        if info is None or window.ch_names_ is None:
            return cls(band_levels, common_levels)
        index = match_channels(window.ch_names_, info["ch_names"]).max()
        has_projector = any(
            projector["active"] and "average eeg" in projector["desc"].lower()
            for projector in info["projs"]
        )
        return cls(
            band_levels,
            common_levels,
            mne.channel_type(info, index) == "csd",
            bool(info["custom_ref_applied"] or has_projector),
            tuple(np.clip([info["highpass"], info["lowpass"]], *finite_band(window))),
        )

    def summarize(self) -> Self:
        """Return the median over the trials, as a model stores it."""
        return replace(
            self,
            band_levels=np.median(self.band_levels, axis=0, keepdims=True),
            common_levels=np.median(self.common_levels, keepdims=True),
        )

    def require_same(self, parts: list[Self], any_reference: bool) -> None:
        """Raise ValueError if the new trials in ``parts`` were preprocessed otherwise.

        This must be a summary. ``any_reference`` states that the model is invariant to
        the reference.
        """
        groups: dict[tuple, list[Self]] = {}
        for part in parts:
            key = part.is_csd, part.is_rereferenced, part.passband
            groups.setdefault(key, []).append(part)
        for (is_csd, is_rereferenced, passband), group in groups.items():
            if {is_csd, self.is_csd} == {True, False}:
                raise ValueError(
                    f"The {'new' if is_csd else 'training'} trials are current source "
                    "densities (channel type csd), and the others are voltages. Apply "
                    "compute_current_source_density to both or to neither."
                )
            self._require_passband(np.vstack([p.band_levels for p in group]), passband)
            if not any_reference:
                levels = np.concatenate([part.common_levels for part in group])
                self._require_reference(levels, is_rereferenced)

    def _require_passband(
        self, levels: np.ndarray, passband: tuple[float, float] | None
    ) -> None:
        shifts = np.median(levels, axis=0) - self.band_levels[0]
        limit, stated = _MAX_DIFFERENCE, ""
        old, new = self.passband, passband
        if old and new and not np.allclose(old, new, _EDGE_TOLERANCE, atol=0.5):
            limit = _MAX_STATED_DIFFERENCE
            stated = ", and their passbands are {:g}–{:g} and {:g}–{:g} Hz".format(
                *old, *new
            )
        if np.ptp(shifts) > limit:
            raise ValueError(
                "The training trials and the new trials were filtered differently: "
                f"their spectra differ by {np.ptp(shifts):.0f} dB within the band"
                f"{stated}. Apply the same filter to both, or fit on unfiltered trials "
                "with l_freq and h_freq set to the band that both have."
            )

    def _require_reference(
        self, levels: np.ndarray, is_rereferenced: bool | None
    ) -> None:
        shift = abs(np.median(levels) - self.common_levels[0])
        is_stated = {is_rereferenced, self.is_rereferenced} == {True, False}
        if shift > (_MAX_STATED_DIFFERENCE if is_stated else _MAX_DIFFERENCE):
            raise ValueError(
                "The training trials and the new trials have different EEG references: "
                f"the power of the channel mean differs by {shift:.0f} dB. Waveform "
                f"models, and those of fewer than {MIN_CHANNELS} channels, depend on "
                "the reference. Apply the same set_eeg_reference to both."
            )


def _measure_bands(centred: np.ndarray, window: BandpassWindow) -> np.ndarray:
    """Return the level of equal sub-bands in the median of a few channels, in dB."""
    n_trials, n_channels, n_times = centred.shape
    if window.sfreq_ is None:
        return np.zeros((n_trials, 1))
    frequencies = rfftfreq(n_times, 1 / window.sfreq_)
    low, high = finite_band(window)
    bins = np.flatnonzero(
        (max(low, _MIN_FREQUENCY) <= frequencies) & (frequencies <= high)
    )
    if len(bins) < _N_BANDS:
        return np.zeros((n_trials, 1))
    rows = centred[:, :: max(n_channels // _N_SPECTRUM_CHANNELS, 1)]
    powers = np.square(abs(rfft(rows * np.hanning(n_times))[..., bins]))
    starts = np.linspace(0, len(bins), _N_BANDS, endpoint=False).astype(int)
    bands = np.median(np.add.reduceat(powers, starts, axis=2), axis=1)
    return _to_decibels(bands / bands.max(axis=1, keepdims=True).clip(1e-300))


def _to_decibels(ratios: np.ndarray) -> np.ndarray:
    return 10 * np.log10(ratios.clip(_FLOOR))
