"""What a recording holds, as far as can be seen before any decoding."""

import re
import warnings
from collections.abc import Mapping
from contextlib import suppress
from itertools import combinations

import mne
import numpy as np
import pandas as pd
from scipy.signal import detrend

from .._signal.channels import pick_channels
from .._signal.sensors import find_doubtful, judge_channels
from .._signal.trials import load_epochs
from .formats import Recording

_SECONDS = 20.0  # from the middle of a recording; enough for the channels' sizes
_PIECE = 2.0  # seconds
_FEWEST_CUES = 5
_NOT_A_TASK = re.compile(
    r"(.*\W)?(rest|t0|task\dt0|fix\w*|start\w*|end\w*|768|32\d{3}|33\d{3}|78[16]|800)",
    re.IGNORECASE,
)


def list_channels(recording: Recording) -> pd.DataFrame:
    """Return each channel's name, type and size, and whether it is decoded."""
    info = recording.info
    if isinstance(recording, mne.BaseEpochs):
        data = load_epochs(recording[:10]).get_data()
    else:
        half, middle = round(_SECONDS * info["sfreq"] / 2), recording.n_times // 2
        data = recording.get_data(start=max(middle - half, 0), stop=middle + half)[None]
    data = np.nan_to_num(data, posinf=0, neginf=0)
    types = info.get_channel_types()
    causes: dict[int, str] = {}
    with warnings.catch_warnings(action="ignore"), suppress(ValueError):
        picked = pick_channels(info, None, info["bads"])
        # A continuous recording is judged as trials are, in pieces.
        n_pieces = max(int(data.shape[2] / info["sfreq"] / _PIECE), 1)
        pieces = np.split(data[..., data.shape[2] % n_pieces :], n_pieces, axis=2)
        sampled = np.concatenate(pieces)[:, picked].swapaxes(0, 1)
        found = judge_channels(sampled, info["sfreq"], find_doubtful(info, picked))
        causes = dict(zip(picked, found, strict=True))

    rows = []
    sizes = np.median(detrend(data).std(axis=2), axis=0)
    for row, (name, kind, size) in enumerate(
        zip(info["ch_names"], types, sizes, strict=True)
    ):
        if causes.get(row) == "":
            use = "decoded" if np.ptp(data[:, row]) else "decoded, but flat"
        elif row in causes:
            use = f"left out: {causes[row]}"
        elif name in info["bads"]:
            use = "left out: marked bad"
        else:
            use = "left out: no electrode" if kind == "eeg" else "left out: not EEG"
        is_voltage = kind in ("eeg", "eog", "emg", "ecg", "ecog", "seeg")
        rows.append(
            (name, kind, f"{1e6 * size:.3g} uV" if is_voltage else f"{size:.3g}", use)
        )
    return pd.DataFrame(rows, columns=["channel", "type", "size (SD)", "use"])


def likely_cues(events: Mapping[str, np.ndarray]) -> list[str]:
    """Return the two events that look most like the cues of two classes."""
    counts = {name: len(samples) for name, samples in events.items()}
    tasks = [name for name in counts if not _NOT_A_TASK.fullmatch(name)]
    tasks = tasks if len(tasks) > 1 else list(counts)
    pairs = list(combinations(tasks, 2))
    common = [
        pair for pair in pairs if min(map(counts.__getitem__, pair)) >= _FEWEST_CUES
    ]
    return list(
        min(
            common or pairs,
            key=lambda p: abs(np.log(counts[p[0]] / counts[p[1]])),
            default=(),
        )
    )
