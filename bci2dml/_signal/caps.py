"""One cap's channels as linear combinations of another's."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.spatial.distance import cdist

from .channels import list_names, match_channels
from .names import PAIR, channel_key
from .positions import standard_positions

# Metres. Two positions with one name are different electrodes if further apart.
_SAME_PLACE = 0.04
# A channel is interpolated if a source is within this share of the sources' spacing.
_REACH = 0.75


class Cap(NamedTuple):
    """Channels' names, and their positions in metres (NaN where unknown)."""

    names: Sequence[str]
    positions: np.ndarray


def map_cap(
    source: Cap, target: Cap, bipolar: Mapping[str, Sequence[str]] | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the target's channels that the source covers, and M for those.

    M is (n_covered, n_source_channels). A channel is found by its name, as the
    difference of two electrodes, or by interpolation at its position.
    """
    standard = {channel_key(n): place for n, place in standard_positions().items()}
    known = standard.keys() | set(map(channel_key, source.names))
    pairs = _find_pairs(target.names, known, bipolar)
    # A site's name with no position is a number, as BioSemi's C3 is among its 128. It
    # can stand only for the same channel of another such cap.
    unplaced = np.array(source.names)[np.isnan(source.positions).any(axis=1)]
    by_name = set(map(channel_key, unplaced))

    electrodes = []
    for index, (name, place) in enumerate(zip(*target, strict=True)):
        if index in pairs:
            ends = zip((1, -1), pairs[index], strict=True)
            nowhere = np.full(3, np.nan)
            electrodes += [
                (index, sign, end, standard.get(channel_key(end), nowhere))
                for sign, end in ends
            ]
        elif np.isfinite(place).all() or channel_key(name) in by_name:
            electrodes.append((index, 1, name, place))
    mapping = np.zeros((len(target.names), len(source.names)))
    covered = np.zeros(len(mapping), bool)
    if electrodes:
        indices, signs, names, places = map(np.array, zip(*electrodes, strict=True))
        rows, near = _find_electrodes(source, names.tolist(), places)
        np.add.at(mapping, indices, signs[:, None] * rows)
        covered[indices[near]] = True
    if not covered.any():
        raise ValueError(
            f"None of the channels ({list_names(target.names)}) lies among the "
            f"prior's ({list_names(source.names)}). Name them as in the 10-05 system, "
            "or give them positions with set_montage(). In a cap that numbers its "
            "channels, such as A1 to D32, C3 is no electrode's name."
        )
    return np.flatnonzero(covered), mapping[covered]


def _find_pairs(
    names: Sequence[str], known: set[str], stated: Mapping[str, Sequence[str]] | None
) -> dict[int, Sequence[str]]:
    """Return the two electrodes of each bipolar channel."""
    pairs: dict[int, Sequence[str]] = {}
    for index, name in enumerate(names):
        ends = PAIR.split(channel_key(name))
        if len(ends) == 2 and all(channel_key(end) in known for end in ends):
            pairs[index] = ends
    for name, given in (stated or {}).items():
        if np.shape(given) != (2,) or not {channel_key(e) for e in given} <= known:
            raise ValueError(
                "bipolar must give two electrodes of the 10-05 system for a channel, "
                "as "
                f'in {{"C3": ("FC3", "CP3")}}; got {given!r} for {name}.'
            )
        if (index := match_channels([name], names)[0]) < 0:
            raise ValueError(
                f"bipolar names {name}, which is not among the good channels that were "
                f"picked: {list_names(names)}."
            )
        pairs[index] = given
    return pairs


def _find_electrodes(
    source: Cap, names: list[str], places: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each electrode's weights on the source's, and whether it is among them."""
    rows, near = np.zeros((len(names), len(source.names))), np.zeros(len(names), bool)
    for index, (name, place) in enumerate(zip(names, places, strict=True)):
        same = match_channels([name], source.names)[0]
        if (
            same >= 0
            and not np.linalg.norm(source.positions[same] - place) > _SAME_PLACE
        ):
            rows[index, same], near[index] = 1, True
    _, placed = np.unique(source.positions, axis=0, return_index=True)
    placed = placed[np.isfinite(source.positions[placed]).all(axis=1)]
    rest = ~near & np.isfinite(places).all(axis=1)
    if len(placed) > 1 and rest.any():
        known = source.positions[placed]
        spacing = np.median(np.sort(cdist(known, known))[:, 1])
        spline = RBFInterpolator(
            known, np.eye(len(source.names))[placed], kernel="linear"
        )
        rows[rest] = spline(places[rest])
        near[rest] = cdist(places[rest], known).min(axis=1) <= _REACH * spacing
    return rows, near


def rereference(mapping: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Give mapped channels the reference that their covariance shows, if it does.

    A reference among the channels, or their average, is a sum that is always zero.
    """
    values, vectors = np.linalg.eigh(covariance)
    null = vectors[:, values < 1e-6 * np.median(values)]
    reference = null @ null.sum(axis=0)
    if reference.sum() < 0.5:
        return mapping
    return mapping - reference @ mapping / reference.sum()
