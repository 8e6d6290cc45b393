"""Joining the runs of a session into one Epochs."""

import math
from collections.abc import Mapping
from typing import Any

import mne
import numpy as np
import pandas as pd

from .._signal.bandpass import RATE_TOLERANCE
from .._signal.channels import list_names, match_channels
from .._signal.limits import require_memory
from .._signal.trial_ends import annotate_ends, find_ends
from .._signal.trials import load_epochs
from .._warnings import LeftOutWarning, warn
from .events import compose, event_names


def join_runs(runs: Mapping[str, mne.BaseEpochs]) -> mne.BaseEpochs:
    """Return the runs' trials in order, with each one's name in ``metadata["run"]``.

    Unlike ``mne.concatenate_epochs`` it matches classes and channels by name, and
    keeps the channels and the times that all runs have. A class keeps its first code
    unless another has it. A channel bad in one run is bad in all.
    """
    runs = {name: load_epochs(epochs) for name, epochs in runs.items()}
    parts = list(runs.values())
    info, channels = _shared_channels(runs)
    _require_one_rate(runs)
    start, windows = _shared_times(runs)
    counts = [len(epochs) for epochs in parts]
    shape = (sum(counts), len(info["ch_names"]), windows[0].stop - windows[0].start)
    require_memory(
        8 * math.prod(shape),
        task=f"Joining {len(runs)} runs",
        reduce="the sampling rate or the number of runs",
    )
    data = np.empty(shape)
    for target, epochs, rows, window in zip(
        np.split(data, np.cumsum(counts)[:-1]), parts, channels, windows, strict=True
    ):
        target[:] = epochs.get_data(copy=False)[:, rows, window]

    event_id, codes = _shared_classes(parts)
    events = np.concatenate([epochs.events for epochs in parts])
    events[:, 2] = codes
    events[:, 0] = np.arange(len(events)) * shape[2]
    joined = mne.EpochsArray(
        data,
        info,
        events=events,
        tmin=start,
        event_id=event_id,
        proj=False,
        on_missing="ignore",
        metadata=pd.DataFrame({"run": np.repeat(list(runs), counts)}),
        verbose="error",
    )
    return annotate_ends(joined, np.concatenate(find_ends(parts)))


def _shared_channels(runs: Mapping[str, mne.BaseEpochs]) -> tuple[mne.Info, np.ndarray]:
    first = next(iter(runs.values()))
    indices = np.array(
        [match_channels(first.ch_names, e.ch_names) for e in runs.values()]
    )
    indices = indices[:, (indices >= 0).all(axis=0)]
    if not indices.size:
        raise ValueError(
            f"No channel is in all of {list_names(runs)}. Give runs of one session, "
            "with the same channel names."
        )
    info = mne.pick_info(first.info, indices[0], verbose="error")
    bad = np.zeros(indices.shape[1], dtype=bool)
    for (name, epochs), rows in zip(runs.items(), indices, strict=True):
        names = np.array(epochs.ch_names)
        bad |= np.isin(names[rows], epochs.info["bads"])
        if len(rows) < len(names):
            warn(
                f"Left out channels of {name} that another run lacks: "
                f"{list_names(np.delete(names, rows))}.",
                LeftOutWarning,
            )
    info["bads"] = [info["ch_names"][i] for i in np.flatnonzero(bad)]
    return info, indices


def _require_one_rate(runs: Mapping[str, mne.BaseEpochs]) -> None:
    rates = {name: epochs.info["sfreq"] for name, epochs in runs.items()}
    if not math.isclose(
        min(rates.values()), max(rates.values()), rel_tol=RATE_TOLERANCE
    ):
        listed = list_names(f"{name} at {rate:g} Hz" for name, rate in rates.items())
        raise ValueError(
            f"The runs differ in sampling rate: {listed}. Resample them to one rate, "
            "or decode them apart."
        )


def _shared_times(runs: Mapping[str, mne.BaseEpochs]) -> tuple[float, list[slice]]:
    # Each run counts its samples at its own rate, as measured; the first one's is kept.
    parts = list(runs.values())
    starts = [round(epochs.tmin * epochs.info["sfreq"]) for epochs in parts]
    first = max(starts)
    stop = min(round(epochs.tmax * epochs.info["sfreq"]) + 1 for epochs in parts)
    # Runs cut from -1 s and from 2 s cannot be trusted to have the cue at one time.
    if stop <= first or min(starts) <= 0 < first:
        listed = list_names(
            f"{name} from {epochs.tmin:g} to {epochs.tmax:g} s"
            for name, epochs in runs.items()
        )
        raise ValueError(
            f"The runs' trials cover other times: {listed}. Cut them alike."
        )
    windows = [slice(first - start, stop - start) for start in starts]
    return first / parts[0].info["sfreq"], windows


def _shared_classes(parts: list[mne.BaseEpochs]) -> tuple[dict[str, int], list[int]]:
    """Return one ``event_id`` for all runs, and each trial's code in it."""
    own = [
        (compose(n), code) for epochs in parts for n, code in epochs.event_id.items()
    ]
    event_id: dict[str, int] = {}
    for name, code in own:
        if name != str(code) and name not in event_id:
            taken = [*event_id.values()]
            spare = max(*taken, code, *(other for _, other in own)) + 1
            event_id[name] = spare if code in taken else code
    # Epochs cut with no event_id are "named" by their codes, and so match by them.
    for name, code in own:
        if name not in event_id and code not in event_id.values():
            event_id[name] = code
    codes = [
        event_id.get(compose(name), code)
        for epochs in parts
        for name, code in zip(event_names(epochs), epochs.events[:, 2], strict=True)
    ]
    return event_id, codes


def split_runs(recording: Any) -> dict[Any, Any]:
    """Take apart Epochs whose metadata name several runs; anything else has no name."""
    if "run" not in getattr(getattr(recording, "metadata", None), "columns", ()):
        return {None: recording}
    epochs = load_epochs(recording)
    numbers, runs = epochs.metadata["run"].factorize(use_na_sentinel=False)
    if len(runs) < 2:
        return {None: epochs}
    return {str(run): epochs[numbers == number] for number, run in enumerate(runs)}
