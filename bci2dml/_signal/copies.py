"""Finding trials again by their fingerprints: the one detector of copies.

Two trials are one if, at some shift, their phases agree far beyond chance, and far
better than with the next most similar trials. The second condition keeps what all
trials share, such as an evoked wave, from counting.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from numbers import Real
from typing import Any

import mne
import numpy as np
from scipy.fft import irfft, rfft

from .bandpass import BandpassWindow
from .channels import brain_rows
from .fingerprints import LONGEST, RATE, Fingerprints, take_fingerprints
from .trials import read_trials

# In standard normal terms. The first is one in 10¹³ tries. The second is enough for
# pairs that keep their order, as the trials of a copied recording do.
_SURE, _LIKELY = 7.5, 4.5
_LEAST_OVERLAP = 0.15  # of the phases, which trials have if they share a quarter
_N_TWINS = 3  # the best matches that may all be copies; the next is the background
_FEWEST_PAIRS = 3  # a copied recording has many; one could be a repeated artefact
_OFTEN = 0.05  # of neighbouring trials
# All pairs are tried up to this many. Beyond it, a search starts from every so many
# trials, which are in every run, and goes on only where one of those is found.
_MOST_PAIRS, _EVERY, _MOST_PROBES = 50_000, 15, 32
_USUAL_RATE = 128.0  # Hz; for an array that has none, since any rate finds a copy
_BLOCK = 4096  # pairs at a time

_N_FFT = 2 * LONGEST * RATE
# From a cross-spectrum's real and imaginary parts to the sums at each shift. Those go
# in half steps, or a shift between two moments would be missed.
_WAVES = 2 * irfft(np.eye(_N_FFT + 2, dtype="f4").view("c8"), 2 * _N_FFT)
_NO_PAIRS = np.empty((0, 3), int)  # two trials, and whether they surely are one


def fingerprint_trials(
    X: Any, window: BandpassWindow | None, is_signal: bool = True
) -> Fingerprints:
    """Return the fingerprints of trials, or of a Raw's consecutive stretches.

    They are of the whole cap and of the seconds around a window, which may be unfitted.
    So the band, the picks and the exact times are of no account.
    """
    if isinstance(X, mne.io.BaseRaw):
        X = mne.make_fixed_length_epochs(
            X, min(LONGEST, X.times[-1]), reject_by_annotation=False, verbose="error"
        )
    parts = []
    for data, info, start, _ in read_trials(X).arrays:
        rows = np.arange(data.shape[1]) if info is None else brain_rows(info)
        if window is None or not is_signal:
            parts.append(take_fingerprints(data, rows, None))
            continue
        sfreq = info["sfreq"] if info else window.sfreq or _USUAL_RATE
        tmin = window.tmin if isinstance(window.tmin, Real) else 0
        first = round(((window.cue or 0) + max(tmin - 1, 0) - start) * sfreq)
        size = round(LONGEST * sfreq)
        first = max(min(first, data.shape[2] - size), 0)
        parts.append(take_fingerprints(data[..., first : first + size], rows, sfreq))
    return Fingerprints.join(parts)


def find_known(new: Fingerprints, known: Sequence[Fingerprints]) -> np.ndarray:
    """Return which known recordings hold each new trial, (n_known, n_new)."""
    found = np.zeros((len(known), len(new)), bool)
    n_known = sum(map(len, known))
    ours, probes = _Search(new), _Search(new, n_known)
    for row, prints in zip(found, known, strict=True):
        theirs = _Search(prints)
        # The smaller of the two is the more likely to lie wholly within the other.
        if len(new) < len(prints):
            clues = probes.find(theirs)
        else:
            clues = _Search(prints, len(new) * n_known // len(prints)).find(ours)
        if len(_confirm(clues, fewest=1)):
            pairs = ours.find(theirs)
            if len(_confirm(pairs, min(_FEWEST_PAIRS, len(new), len(prints)))):
                row[pairs[:, 0]] = True
        row |= np.isin(new.digests, prints.digests) & (new.digests > 0)
    return found


def find_repeats(prints: Fingerprints) -> np.ndarray:
    """Return pairs of one recording's trials that are the same, (n_pairs, 2).

    The trials are in the order of recording. Those that overlap their neighbours, as
    with rapid stimuli, are no copies.
    """
    _, firsts, kinds = np.unique(prints.digests, True, True)
    is_again = (firsts[kinds] < np.arange(len(prints))) & (prints.digests > 0)
    if is_again.any():
        return np.c_[firsts[kinds][is_again], np.flatnonzero(is_again)]
    probes = _Search(prints, len(prints))
    pairs = probes.find(_Search(prints))
    gaps = abs(pairs[:, 1] - pairs[:, 0])
    is_usual = np.bincount(gaps, minlength=len(prints) + 1) > _OFTEN * len(probes.rows)
    # Twice the gap at which neighbours stop overlapping allows for uneven spacing.
    reach = 2 * (1 + is_usual[1:].argmin())
    pairs = _confirm(pairs[gaps > reach], fewest=1)
    pairs = np.unique(np.sort(pairs[:, :2]), axis=0)
    return pairs if len(pairs) >= _FEWEST_PAIRS else pairs[:0]


class _Search:
    """A recording's fingerprints, in the form in which all shifts are tried at once.

    Against ``n_others`` trials, only some of its ``rows`` may be tried.
    """

    def __init__(self, prints: Fingerprints, n_others: int = 0) -> None:
        count = n_trials = len(prints)
        if n_others:
            fewest = min(math.ceil(n_trials / _EVERY) + 1, _MOST_PROBES)
            count = min(max(_MOST_PAIRS // n_others, fewest), n_trials)
        self.prints = prints
        self.rows = ((np.arange(count) + 0.5) * n_trials / count).astype(int)

    @cached_property
    def spectra(self) -> np.ndarray:
        """Of shape (n_frequencies, n_features, n_rows)."""
        directions = self.prints.select(self.rows).directions()
        return np.ascontiguousarray(rfft(directions, _N_FFT).T)

    @cached_property
    def presence(self) -> np.ndarray:
        """The spectra of how often each phase is there, (n_frequencies, n_phases)."""
        return rfft(np.mean(self.prints.phases[self.rows] > 0, axis=0), _N_FFT).T

    def find(self, other: "_Search") -> np.ndarray:
        """Return each of these rows that has a likely copy in the other, with it."""
        if not (self.prints.phases.size and other.prints.phases.size):
            return _NO_PAIRS
        counts = 2 * irfft(np.vecdot(self.presence, other.presence), 2 * _N_FFT)
        shifts = np.flatnonzero(counts > max(_LEAST_OVERLAP * counts.max(), 1))
        if not len(shifts):
            return _NO_PAIRS
        counts, pairs = counts[shifts].astype("f4"), []
        waves = _WAVES[:, shifts] / np.sqrt(counts)
        step = max(_BLOCK // len(other.rows), 1)
        for first in range(0, len(self.rows), step):
            rows = self.rows[first : first + step]
            products = self.spectra[..., first : first + step].conj().mT @ other.spectra
            flat = np.ascontiguousarray(np.moveaxis(products, 0, 2)).view("f4")
            sums = flat.reshape(-1, len(waves)) @ waves
            sums = sums.reshape(len(rows), len(other.rows), len(shifts))
            if other.prints is self.prints:
                sums[np.arange(len(rows)), rows] = 0
            found = _stand_out(sums, counts)
            pairs.append(np.c_[rows[found[:, 0]], found[:, 1:]])
        return np.concatenate(pairs)


def _stand_out(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the pairs for which (n_probes, n_trials, n_shifts) shows a likely copy.

    Each sum of ``counts`` products of phases is divided by the root of that number.
    Neighbouring phases are alike, so the sums' own spread says how many are free.
    """
    spread = max(1.48 * float(np.median(abs(sums[:8, :64, ::3]))), 1)
    free = counts / spread**2
    # The correlations that so many free numbers pass as seldom as a normal one these.
    likely, sure = (np.sqrt(-np.expm1(-(z**2) / free)) for z in (_LIKELY, _SURE))
    probes, shifts = np.nonzero(sums.max(axis=1) > likely * np.sqrt(counts))
    r = sums[probes, :, shifts] / np.sqrt(counts[shifts, None])
    if r.shape[1] > _N_TWINS:
        background = np.partition(r, -1 - _N_TWINS)[:, [-1 - _N_TWINS]].clip(0, 0.99)
        r = (r - background) / (1 - background)
    rows, twins = np.nonzero(r > likely[shifts, None])
    grades = np.zeros(sums.shape[:2], int)
    np.maximum.at(
        grades, (probes[rows], twins), 1 + (r[rows, twins] > sure[shifts[rows]])
    )
    return np.c_[np.argwhere(grades), grades[grades > 0] - 1]


def _confirm(pairs: np.ndarray, fewest: int) -> np.ndarray:
    """Return the pairs that are sure or keep their order, if there are so many."""
    offsets = pairs[:, 1] - pairs[:, 0]
    _, kinds, counts = np.unique(offsets, return_inverse=True, return_counts=True)
    kept = pairs[(pairs[:, 2] > 0) | (counts[kinds] > _FEWEST_PAIRS)]
    return kept if len(set(kept[:, 0])) >= fewest else _NO_PAIRS
