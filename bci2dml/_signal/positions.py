"""Where channels are. Their names count first, and positions are fitted to those."""

from collections.abc import Sequence
from functools import cache, lru_cache

import mne
import numpy as np
from scipy.linalg import orthogonal_procrustes

from .._warnings import warn
from .channels import get_channel_types, list_names
from .names import bare_name, read_cap

# Metres. Heads and montages differ by less than this at one electrode.
_SAME_SITE = 0.03
_FEWEST_TO_FIT = 4  # electrodes; any three can be turned to fit
_HEAD_RADIUS, HEAD_CENTRE = 0.095, np.array([0, 0.012, 0.042])


@cache
def standard_positions() -> dict[str, np.ndarray]:
    """Return the 10-05 system's electrodes in head coordinates, in metres."""
    renamed = "colin27_1005" in mne.channels.get_builtin_montages()
    montage = mne.channels.make_standard_montage(
        "colin27_1005" if renamed else "standard_1005"
    )
    montage.apply_trans(mne.channels.compute_native_head_t(montage))
    return dict(montage.get_positions()["ch_pos"])


def locate_channels(
    info: mne.Info, indices: np.ndarray
) -> tuple[list[str], np.ndarray]:
    """Return the picked channels' names and head coordinates (NaN where unknown).

    Positions that agree with the standard names are kept. Others are first moved,
    turned and scaled to fit those names. With no positions, standard names get their
    usual spelling and place.
    """
    rows = np.union1d(indices, mne.pick_types(info, eeg=True, exclude=())).astype(int)
    given = np.array([info["chs"][row]["loc"][:3] for row in rows], float)
    is_eeg = tuple(kind == "eeg" for kind in np.array(get_channel_types(info))[rows])
    names, positions, warning = _locate(
        tuple(info["ch_names"][row] for row in rows), is_eeg, given.tobytes()
    )
    if warning:
        warn(warning)
    picked = np.searchsorted(rows, indices)
    return [names[place] for place in picked], positions[picked]


@lru_cache(maxsize=32)
def _locate(
    names: tuple[str, ...], is_eeg: tuple[bool, ...], locations: bytes
) -> tuple[list[str], np.ndarray, str]:
    given = np.frombuffer(locations).reshape(-1, 3).copy()
    given[~(given.any(axis=1) & np.isfinite(given).all(axis=1))] = np.nan
    standard = standard_positions()
    spelling = {name.lower(): name for name in standard}
    spelt = [spelling.get(bare_name(name)) for name in names]
    spelt = [name if spelt.count(name) == 1 else None for name in spelt]
    usual = np.array([standard.get(name or "", np.full(3, np.nan)) for name in spelt])
    # The whole cap says what its names mean, whichever channels were picked.
    cap = tuple(name for name, kind in zip(names, is_eeg, strict=True) if kind)
    are_sites = read_cap(cap).are_sites and bool(cap)

    if np.isfinite(given).any():
        if not all(is_eeg) and np.isfinite(given[~np.array(is_eeg)]).any():
            # Such as MEG's sensors, which are off the scalp.
            return list(names), given, ""
        return list(names), *_fit_to_names(names, given, usual, are_sites)
    if not are_sites:
        return list(names), given, ""
    return [new or old for new, old in zip(spelt, names, strict=True)], usual, ""


def _fit_to_names(
    names: Sequence[str], given: np.ndarray, usual: np.ndarray, names_hold: bool
) -> tuple[np.ndarray, str]:
    """Return positions in head coordinates, and any warning."""
    named = np.isfinite(usual).all(axis=1)
    both = named & np.isfinite(given).all(axis=1)
    fitted, mirrored = given, False
    errors = np.linalg.norm(given - usual, axis=1)
    if both.sum() >= _FEWEST_TO_FIT and not np.median(errors[both]) < _SAME_SITE / 2:
        fitted, mirrored = _fit_similarity(given, usual, both)
        errors = np.linalg.norm(fitted - usual, axis=1)
    elif not both.any():
        return _on_a_head(given), ""
    # Too few to be fitted keep the offset of their own head model.
    slack = 2 / 3 if both.sum() >= _FEWEST_TO_FIT else 1
    agree = np.median(errors[both]) < slack * _SAME_SITE
    if not names_hold:
        return fitted if agree else _on_a_head(given), ""

    wrong = both & (errors > 1.5 * _SAME_SITE)
    by_name = named & (wrong | ~both | (fitted is not given or not agree))
    positions = np.where(by_name[:, None], usual, fitted if agree else np.nan)
    if mirrored and agree:
        found = "The channels' positions are the mirror image of their names"
    elif wrong.any() and both.sum() >= _FEWEST_TO_FIT:
        listed = list_names(np.array(names)[wrong])
        found = f"The names and the positions of {listed} disagree"
    else:
        return positions, ""
    return positions, f"{found}, so the names are used. Check the montage."


def _fit_similarity(
    given: np.ndarray, usual: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, bool]:
    """Move, turn and scale positions onto others; say if it took a mirror too."""
    for _ in range(2):  # the second time without the worst, which may be mislabelled
        centre, target = given[rows].mean(axis=0), usual[rows].mean(axis=0)
        rotation, overlap = orthogonal_procrustes(
            given[rows] - centre, usual[rows] - target
        )
        scale = overlap / np.square(given[rows] - centre).sum().clip(1e-300)
        fitted = target + scale * (given - centre) @ rotation
        errors = np.linalg.norm(fitted - usual, axis=1)
        rows = rows & (errors <= 3 * np.median(errors[rows]))
    # A flat patch of electrodes fits as well from either side.
    depth = np.linalg.svd(usual[rows] - target, compute_uv=False)[-1] / np.sqrt(
        rows.sum()
    )
    return fitted, bool(np.linalg.det(rotation) < 0 and depth > np.median(errors[rows]))


def _on_a_head(given: np.ndarray) -> np.ndarray:
    """Bring positions in other units, or around the origin, to a usual head."""
    known = given[np.isfinite(given).all(axis=1)]
    design = np.c_[2 * known, np.ones(len(known))]
    sphere, _, rank, _ = np.linalg.lstsq(
        design, np.square(known).sum(axis=1), rcond=1e-6
    )
    if rank < 4 or len(known) < 8:
        return given
    centre = sphere[:3]
    radius = np.median(np.linalg.norm(known - centre, axis=1))
    if 0.05 < radius < 0.15 and np.linalg.norm(centre) > 0.01:
        return given
    return HEAD_CENTRE + (given - centre) * _HEAD_RADIUS / radius


def make_info(names: Sequence[str], positions: np.ndarray, sfreq: float) -> mne.Info:
    """Build an Info of EEG channels, with nothing in it about the participant."""
    return _make_info(tuple(names), positions.tobytes(), sfreq).copy()


@lru_cache(maxsize=8)  # setting a montage takes as long as a small fit
def _make_info(names: tuple[str, ...], positions: bytes, sfreq: float) -> mne.Info:
    info = mne.create_info(list(names), sfreq, "eeg")
    rows = np.frombuffer(positions).reshape(-1, 3)
    known = {n: p for n, p in zip(names, rows, strict=True) if np.isfinite(p).all()}
    if known:
        montage = mne.channels.make_dig_montage(known, coord_frame="head")
        info.set_montage(montage, on_missing="ignore", verbose="error")
    return info
