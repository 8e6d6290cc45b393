"""What MNE leaves unread in BCI2000's files: names, gains, and most state variables."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import mne
import numpy as np

from .._signal.channels import list_names
from .._signal.description import volts_in
from .._warnings import warn
from .failures import explaining
from .marks import BREAK

# The states in which applications put their cues, in order of preference.
_CUE_STATES = ("StimulusCode", "TargetCode")
_STATE = re.compile(r"^(\w+) +(\d+) +\d+ +(\d+) +(\d+)\s*$", re.MULTILINE)


def is_bci2000(path: Path) -> bool:
    """Tell whether a ``.dat`` file begins as BCI2000's do."""
    with path.open("rb") as file:
        return b"HeaderLen=" in file.read(64)


def read_bci2000(path: Path, options: dict[str, Any]) -> tuple[Any, dict[str, str]]:
    """Return a run with the state ``cue_column`` as its triggers, and its units."""
    options = dict(options)
    wanted = options.pop("cue_column", None)
    with explaining(path):
        raw = mne.io.read_raw_bci2k(path, **options | {"preload": True}).pick("eeg")
        with path.open("rb") as file:
            sizes = dict(re.findall(rb"(\w+)=\s*(\w+)", file.readline()))
            file.seek(0)
            header = file.read(int(sizes[b"HeaderLen"])).decode("latin1")
        states = _read_states(path, header, raw.n_times, int(sizes[b"StatevectorLen"]))

    count = len(raw.ch_names)
    names = [unquote(name) for name in _parameter(header, "ChannelNames")]
    if len(names) == len(set(names)):
        raw.rename_channels(dict(zip(raw.ch_names, names, strict=False)))
    # A gain is in microvolts unless it carries its own unit.
    gains = [
        re.fullmatch(r"(.*\d\.?)(\D*)", g) for g in _parameter(header, "SourceChGain")
    ]
    scales = [float(g[1]) * (volts_in(g[2]) or 1e-6) / 1e-6 for g in gains[:count] if g]
    units = dict.fromkeys(raw.ch_names if len(scales) == count else (), "uV")
    if abs(raw.get_data(stop=min(5000, raw.n_times))).max() < 1:
        units = dict.fromkeys(units, "V")  # a later MNE has applied the gains itself
    elif units:
        raw.apply_function(lambda x: x * np.array(scales)[:, None], channel_wise=False)

    changing = [name for name, values in states.items() if np.ptp(values)]
    wanted = wanted or next((name for name in _CUE_STATES if name in changing), None)
    if wanted not in states:
        problem = (
            f"There is no state {wanted}" if wanted else "No usual state holds cues"
        )
        message = (
            f"{problem}. Choose among {list_names(changing, 60)} with --cue-column."
        )
        if wanted:
            raise ValueError(message)
        warn(message)
        return raw, units
    info = mne.create_info([wanted], raw.info["sfreq"], "stim")
    cues = mne.io.RawArray(states[wanted][None], info)
    if "Running" in states:  # each run of a file, and each pause, ends with 0
        resumed = np.flatnonzero(np.diff(states["Running"]) > 0) + 1
        raw.annotations.append(resumed / raw.info["sfreq"], 0, [BREAK] * len(resumed))
    return raw.add_channels([cues], force_update_info=True), units


def _parameter(header: str, name: str) -> list[str]:
    """Return a list parameter's values, which follow their count."""
    found = re.search(rf"\s{name}=\s+(\d+)([^\r\n]*)", header)
    return found[2].split()[: int(found[1])] if found else []


def _read_states(
    path: Path, header: str, n_samples: int, width: int
) -> dict[str, np.ndarray]:
    """Return each state, from the ``width`` bytes that end each sample."""
    frame = (path.stat().st_size - len(header)) // n_samples
    frames = np.memmap(path, np.uint8, "r", len(header), (n_samples, frame))
    bits = np.unpackbits(frames[:, -width:], axis=1, bitorder="little")
    states = {}
    for name, *numbers in _STATE.findall(header):
        length, byte, bit = map(int, numbers)
        first = 8 * byte + bit
        states[name] = bits[:, first : first + length] @ 2 ** np.arange(length)
    return states
