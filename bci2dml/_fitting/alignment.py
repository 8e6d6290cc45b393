"""From windows to trial matrices, with each person or day aligned by itself."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from sklearn.base import clone

from .._features.kind import Kind, Samples
from .._features.matrix import TrialMatrix
from .._signal.channels import list_names
from .windows import Windows

MIN_UNLABELED = 4  # trials, to align a recording by
_MOST_SLIDES = 12
_MOST_FOR_ALIGNMENT = 200  # trials, of several groups


def align_windows(
    kind: Kind, windows: Windows, groups: np.ndarray | None = None
) -> Samples:
    """Make trial matrices, aligning each group by itself.

    New trials belong to none of the groups, so they get the alignment of all together.
    """
    if groups is None or not np.ptp(groups):
        matrix = clone(windows.matrix)
        decoded = training = matrix._fit_compact(windows.data)
        if windows.longer is not None:
            training = kind.lengthen(_slide(matrix, windows.longer))
        return Samples(matrix, training, decoded, np.zeros(len(decoded), int))

    _, groups, counts = np.unique(groups, return_inverse=True, return_counts=True)
    if counts.min() < MIN_UNLABELED:
        raise ValueError(
            f"Each group is aligned by its own trials, which takes at least "
            f"{MIN_UNLABELED}, and one has {counts.min()}. Give a group for each "
            "person or day, or leave the small ones out."
        )
    matrix = clone(windows.matrix)
    matrix._fit_compact(windows.data[:: math.ceil(len(groups) / _MOST_FOR_ALIGNMENT)])
    windows = replace(windows, matrix=like(matrix))
    parts = (
        align_windows(kind, windows.select(groups == g)) for g in range(len(counts))
    )
    return replace(pool_samples(parts, groups), matrix=matrix)


def pool_samples(parts: Iterable[Samples], groups: np.ndarray | None = None) -> Samples:
    """Join samples that were aligned apart, in the places that ``groups`` gives."""
    parts = list(parts)
    if len(shapes := {part.decoded.shape[1:] for part in parts}) > 1:
        raise ValueError(
            f"The recordings' trial matrices differ in shape: {list_names(shapes)}. "
            "Give them the same channels, and for waveforms the same sampling rate."
        )
    if groups is None:
        groups = np.repeat(np.arange(len(parts)), [len(p.groups) for p in parts])

    def join(arrays: list[np.ndarray]) -> np.ndarray:
        joined = np.empty((len(groups), *arrays[0].shape[1:]), arrays[0].dtype)
        for group, array in enumerate(arrays):
            joined[groups == group] = array
        return joined

    decoded = training = join([part.decoded for part in parts])
    if parts[0].training is not parts[0].decoded:
        training = join([part.training for part in parts])
    return Samples(parts[0].matrix, training, decoded, groups)


def like(matrix: TrialMatrix) -> TrialMatrix:
    """Return an unfitted matrix whose columns will match a fitted one's."""
    twin = clone(matrix)
    return twin.set_params(band=matrix.band_) if hasattr(matrix, "band_") else twin


def match_matrix(windows: Windows, other: TrialMatrix, sfreq: float | None) -> Windows:
    """Give windows the matrix of another recording, which was sampled at ``sfreq``."""
    own, rate = windows.matrix.get_params(), windows.window and windows.window.sfreq_
    settings = like(other).get_params()
    if "onset" in own:
        settings["onset"] = own["onset"]
    if rate and sfreq and rate != sfreq:
        # These count in samples.
        settings |= {
            name: own[name] for name in ("decimate", "spacing", "step") if name in own
        }
        if band := settings.get("band"):
            scaled = band[0] * sfreq / rate, min(band[1] * sfreq / rate, 0.5)
            settings["band"] = own["band"] or scaled
    return replace(windows, matrix=type(windows.matrix)(**settings))


def _slide(matrix: TrialMatrix, stretch: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the matrices of windows that overlap by half or more, if few enough."""
    length, spare = matrix.input_shape_[1], stretch.shape[2] - matrix.input_shape_[1]
    count = min(math.ceil(2 * spare / length) + 1, _MOST_SLIDES)
    for first in np.linspace(0, spare, count).round().astype(int):
        batches = matrix._in_batches(stretch[..., first : first + length])
        yield np.concatenate([batch.astype(np.float32) for batch in batches])
