"""Choosing channels, and matching them across spellings."""

from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import Any

import mne
import numpy as np

from .._warnings import LeftOutWarning, warn
from .names import channel_key, extend_to_montage, is_electrode, read_cap

# In order of preference; one kind is used, since their units differ.
_BRAIN_TYPES = ("eeg", "csd", "ecog", "seeg", "dbs", "grad", "mag")
_TYPES = {"meg", *mne.io.get_channel_type_constants()}


def list_names(names: Iterable[object], limit: int = 12) -> str:
    """Join names for a message, cutting a long list short."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - limit} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest


def list_trials(names: Any, limit: int = 12) -> str:
    """Return "trial 3" or "trials 3, 5", for a message."""
    noun = "trials" if len(names) > 1 else "trial"
    return f"{noun} {list_names(names, limit)}"


def match_channels(wanted: Sequence[str], available: Sequence[str]) -> np.ndarray:
    """Return the index in ``available`` of each wanted channel, or -1 if absent.

    The exact name wins; another spelling counts only where it is unambiguous. The
    result is cached, and so read-only.
    """
    return _match_channels(tuple(wanted), tuple(available))


@lru_cache(maxsize=64)
def _match_channels(wanted: tuple[str, ...], available: tuple[str, ...]) -> np.ndarray:
    exact = {name: i for i, name in enumerate(available)}
    by_key: dict[str, int] = {}
    for name in exact.keys() - set(wanted):
        key = channel_key(name)
        by_key[key] = -1 if key in by_key else exact[name]
    indices = np.array(
        [exact[n] if n in exact else by_key.pop(channel_key(n), -1) for n in wanted],
        dtype=int,
    )
    indices.flags.writeable = False
    return indices


def find_channels(wanted: Sequence[str], info: mne.Info) -> np.ndarray:
    """Return the indices of the training channels, with -1 if missing or marked bad."""
    names = info["ch_names"]
    indices = match_channels(wanted, names)
    if not info["bads"]:
        return indices
    return np.where(np.isin(indices, match_channels(info["bads"], names)), -1, indices)


def require_channels(wanted: Sequence[str], info: mne.Info) -> np.ndarray:
    """Return the indices of the training channels, which must be there and good."""
    names = info["ch_names"]
    indices = match_channels(wanted, names)
    if indices.min() < 0:
        missing = list_names(n for n, i in zip(wanted, indices, strict=True) if i < 0)
        raise ValueError(
            f"The trials lack channels that were used in training: {missing}. "
            "Add them, or fit again with picks set to the channels that both have."
        )
    if info["bads"] and (
        bad := [names[i] for i in indices if names[i] in info["bads"]]
    ):
        raise ValueError(
            f"Channels that were used in training are marked bad: {list_names(bad)}. "
            "Repair them with interpolate_bads(), or fit again without them."
        )
    return indices


def pick_channels(info: mne.Info, picks: Any, bads: Collection[str]) -> np.ndarray:
    """Return the indices that ``picks`` asks for, less stim and bad channels."""
    names, types = info["ch_names"], get_channel_types(info)
    asked = picks
    if picks is None or isinstance(picks, str):
        brain = next((kind for kind in _BRAIN_TYPES if kind in types), "eeg")
        asked = {None: [brain], "data": [brain], "all": types}.get(picks, [picks])
    if isinstance(asked, slice) or not all(isinstance(p, str) for p in np.ravel(asked)):
        indices = pick_indices(len(names), asked)
    elif all(p in types or (p in _TYPES and p not in names) for p in asked):
        indices = _pick_types(names, types, asked)
    else:
        indices = _pick_names(names, asked)
    left_out = set(match_channels(sorted(bads), names))
    kept = [i for i in indices if types[i] != "stim" and i not in left_out]
    if not kept:
        raise ValueError(
            f"No good channel is left by picks={picks!r}: the channels' types are "
            f"{list_names(sorted(set(types)))}, and {len(bads)} are marked bad. Set "
            "the types with set_channel_types(), or name the channels in picks."
        )
    return np.array(kept)


def pick_indices(n_channels: int, picks: Any) -> np.ndarray:
    """Resolve picks given as indices, a slice or a mask."""
    if picks is None:
        return np.arange(n_channels)
    try:
        chosen = picks if isinstance(picks, slice) else np.ravel(picks)
        indices = np.arange(n_channels)[chosen]
    except IndexError:
        indices = np.array([], dtype=int)
    if not len(indices):
        raise ValueError(
            f"picks={picks!r} does not choose among {n_channels} channels. Give "
            f"indices from 0 to {n_channels - 1}; names and types need mne.Epochs."
        )
    return np.array(list(dict.fromkeys(indices)))


def _pick_types(names: list[str], types: list[str], asked: list[str]) -> np.ndarray:
    kinds = {*asked, "mag", "grad"} if "meg" in asked else set(asked)
    indices = [i for i, kind in enumerate(types) if kind in kinds]
    eeg = [i for i in indices if types[i] == "eeg"]
    if strangers := sorted(set(eeg) - set(_cap_rows(names, eeg))):
        warn(
            f"Left out {list_names(names[i] for i in strangers)}: typed as "
            "EEG, but not named as the cap's electrodes are. To use them, name every "
            "channel in picks.",
            LeftOutWarning,
        )
    return np.setdiff1d(indices, strangers).astype(int)


def _cap_rows(names: list[str], typed: list[int]) -> list[int]:
    eeg_names = tuple(names[i] for i in typed)
    rows = extend_to_montage(eeg_names, read_cap(eeg_names).rows)
    return [typed[row] for row in rows]


def get_channel_types(info: mne.Info) -> list[str]:
    """Return the channel types of ``info``, with FZ, CZ and PZ typed as EEG.

    MNE's Nihon Kohden reader gives the type misc to every name with a capital Z.
    """
    return [
        "eeg" if kind == "misc" and "Z" in name and is_electrode(name) else kind
        for name, kind in zip(info["ch_names"], info.get_channel_types(), strict=True)
    ]


def eeg_rows(info: mne.Info) -> list[int]:
    """Return the channels that are typed as EEG and named as part of the cap."""
    typed = [i for i, kind in enumerate(get_channel_types(info)) if kind == "eeg"]
    return _cap_rows(info["ch_names"], typed)


def brain_rows(info: mne.Info) -> np.ndarray:
    """Return the channels that are decoded by default, or else all that hold signal."""
    types = np.array(get_channel_types(info))
    brain = next((kind for kind in _BRAIN_TYPES if kind in types), None)
    rows = eeg_rows(info) if brain == "eeg" else np.flatnonzero(types == brain)
    return np.array(rows) if len(rows) else np.arange(len(types))


def is_by_type(picks: Any, info: mne.Info | None) -> bool:
    """Tell whether picks leave the choice of single channels to us."""
    if picks is None or info is None or isinstance(picks, slice):
        return picks is None
    kinds = {*_TYPES, "data", "all"}.difference(info["ch_names"])
    return all(isinstance(p, str) and p in kinds for p in np.ravel(picks))


def _pick_names(names: list[str], asked: Iterable[str]) -> np.ndarray:
    wanted = list(dict.fromkeys(asked))
    indices = match_channels(wanted, names)
    if indices.min() < 0:
        missing = list_names(n for n, i in zip(wanted, indices, strict=True) if i < 0)
        raise ValueError(
            f"picks names channels that the trials lack: {missing}. "
            f"They have {list_names(names, limit=128)}."
        )
    return indices
