"""One description of channels, for files and streams: names, types, unit, positions.

What the user gives wins, then what the source states. A unit that nobody states is
taken from the size of the signal.
"""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import mne
import numpy as np
from scipy.signal import welch

from .._warnings import LeftOutWarning, warn
from .channels import brain_rows, eeg_rows, list_names, match_channels
from .names import is_electrode

UNITS = {"V": 1.0, "mV": 1e-3, "uV": 1e-6, "nV": 1e-9}
SKIPPED = "-"  # in a list of names, a channel that is not to be decoded
# MNE-LSL writes a unit as its power of ten.
_SPELLINGS = {
    "V": ("v", "volt", "0"),
    "mV": ("mv", "millivolt", "-3"),
    "uV": ("uv", "μv", "microvolt", "muv", "-6"),
    "nV": ("nv", "nanovolt", "-9"),
}
# Of EEG in that band, in V/√Hz. Rough will do: units are 1000 apart.
_USUAL_DENSITY, _BAND = 1.5e-6, (4, 30)
_BRAIN, _BODY = ("eeg", "ecog", "seeg", "dbs"), ("eog", "ecg", "emg")
_ANY_SIGNAL = re.compile(
    r"|(raw|bio)?[\W_]*(signal|data|voltage|potential)?|exg|unknown|none|n/a|.*\beeg\b.*"
)


@dataclass(frozen=True)
class Description:
    """What the user says about a source's channels; None leaves it to the source."""

    channels: Sequence[str] | None = None  # the electrodes' names, in order
    types: Mapping[str, str] | None = None  # MNE's types, by the channels' final names
    unit: str | None = None  # of the numbers in the source
    montage: str | None = None  # MNE's name for one, or a file that MNE reads

    def __post_init__(self) -> None:
        if self.unit is not None and volts_in(self.unit) is None:
            raise ValueError(
                f"unit must be one of {list_names(UNITS)}, got {self.unit!r}."
            )
        names = [name for name in self.channels or () if name != SKIPPED]
        if isinstance(self.channels, str) or len(set(names)) < len(names):
            raise ValueError(
                "channels must be a list that has each name once, got "
                f"{self.channels!r}."
            )

    @classmethod
    def take(cls, options: dict[str, Any]) -> Self:
        """Remove a description's entries from a reader's options, and return them."""
        return cls(**{f.name: options.pop(f.name, None) for f in fields(cls)})

    def apply(self, recording: Any) -> None:
        """Give a Raw or Epochs these names, types and positions, in place."""
        if self.channels is not None:
            self._rename(recording)
        if self.types:
            rows = match_channels(list(self.types), recording.ch_names)
            if rows.min() < 0:
                raise ValueError(
                    f"types names a channel {list(self.types)[rows.argmin()]} that is "
                    f"not among {list_names(recording.ch_names, 128)}."
                )
            kinds = [kind.lower() for kind in self.types.values()]
            set_types(recording, dict(zip(rows, kinds, strict=True)))
        if self.montage is not None:
            _set_montage(recording, self.montage)

    def _rename(self, recording: Any) -> None:
        names, old = list(self.channels or ()), recording.ch_names
        rows = eeg_rows(recording.info)
        if len(names) > len(rows) or len(names) == len(old):
            rows = list(range(len(old)))
        if len(names) > len(rows):
            raise ValueError(
                f"{len(names)} names were given for the channels, but there are "
                f"{len(old)}: {list_names(old, 128)}."
            )
        given = dict(zip(rows, names, strict=False))
        if extra := sorted(set(rows[len(names) :]) & set(eeg_rows(recording.info))):
            warn(
                f"The names stand for the first {len(names)} channels, so these are "
                f"left out: {list_names(old[row] for row in extra)}.",
                LeftOutWarning,
            )
        types = recording.get_channel_types()
        named = {row: name for row, name in given.items() if name != SKIPPED}
        unused = [row for row in rows if row not in named and types[row] == "eeg"]
        renamed = {old[row]: name for row, name in named.items()}
        # Another channel may already have one of the new names.
        renamed |= {n: f"{n} (unused)" for n in set(old) - renamed.keys() if n in names}
        if changed := [row for row, name in named.items() if old[row] != name]:
            recording.rename_channels(renamed)
        for row in changed:  # a position belonged to the old name
            recording.info["chs"][row]["loc"][:3] = np.nan
        now_eeg = [
            r for r, n in named.items() if types[r] == "misc" and is_electrode(n)
        ]
        set_types(
            recording, dict.fromkeys(unused, "misc") | dict.fromkeys(now_eeg, "eeg")
        )


def set_types(recording: Any, types: Mapping[int, str]) -> None:
    """Give the channels in some rows a type."""
    named = {recording.ch_names[row]: kind for row, kind in types.items()}
    recording.set_channel_types(named, on_unit_change="ignore", verbose="error")


def volts_in(unit: str | None) -> float | None:
    """Return the volts in a unit, however it is spelt; None if it is no voltage."""
    spelt = (
        unicodedata.normalize("NFKC", unit or "").strip().casefold().removesuffix("s")
    )
    return next((UNITS[u] for u, ways in _SPELLINGS.items() if spelt in ways), None)


def guess_volts(signal: np.ndarray, sfreq: float) -> float:
    """Return the volts in the unit that gives a signal, (m, n), the size of EEG.

    That size is the median over the band, which no hum, offset or drift reaches.
    """
    finite = np.nan_to_num(signal, posinf=0, neginf=0).astype(float)
    size = min(round(sfreq), finite.shape[1])
    frequencies, power = welch(finite, sfreq, nperseg=size, average="median")
    inside = (_BAND[0] <= frequencies) & (frequencies <= _BAND[1])
    densities = np.sqrt(np.median(power[:, inside if inside.any() else ...], axis=1))
    alive = densities > 1e-12 * abs(finite).max(axis=1)
    if not alive.any():
        return UNITS["uV"]
    wanted = _USUAL_DENSITY / np.median(densities[alive])
    return min(UNITS.values(), key=lambda volts: abs(np.log(volts / wanted)))


def choose_scales(
    info: mne.Info,
    given: str | None,
    stated: Sequence[str | None],
    read: Callable[[list[int]], np.ndarray],
) -> np.ndarray:
    """Return each channel's factor to volts, once its type is settled; NaN for none.

    ``read`` gives some of the source's numbers in these rows, to judge their size by.
    """
    types = np.array(info.get_channel_types())
    is_brain = np.isin(types, _BRAIN)
    scales = np.array([volts_in(unit) or np.nan for unit in stated])
    scales[~(is_brain | np.isin(types, _BODY))] = np.nan
    # Other electrodes of the same amplifier have the unit of the cap.
    unknown = np.isnan(scales) & (is_brain | np.isin(types, _BODY))
    if given is not None:
        scales[is_brain | unknown] = volts_in(given)
    elif rows := [row for row in brain_rows(info) if unknown[row]]:
        scales[unknown] = guess_volts(read(rows), info["sfreq"])
    return scales


def stated_type(text: str | None) -> str:
    """Return MNE's type for what a stream or a sidecar says.

    A word that says only that there is a signal, or no word, leaves it to the name.
    """
    kind = (text or "").strip().lower()
    kind = {"heog": "eog", "veog": "eog", "ekg": "ecg"}.get(kind, kind)
    if kind in (*_BRAIN, *_BODY):
        return kind
    if _ANY_SIGNAL.fullmatch(kind):
        return "eeg"
    return "stim" if re.search("marker|event|trig|trg|stim", kind) else "misc"


def numbered_names(labels: Sequence[str | None]) -> list[str]:
    """Return a source's labels, with Ch1, Ch2 and so on for those that it lacks."""
    return [label or f"Ch{number}" for number, label in enumerate(labels, start=1)]


def _read_montage(name: str) -> mne.channels.DigMontage:
    if Path(name).is_file():
        try:
            return mne.channels.read_custom_montage(name)
        except Exception as error:
            raise ValueError(f"Cannot read the montage {name}: {error}") from error
    known = {each.casefold(): each for each in mne.channels.get_builtin_montages()}
    # Newer releases of MNE have renamed these.
    known |= {key.replace("colin27", "standard"): each for key, each in known.items()}
    if name.casefold() not in known:
        raise ValueError(
            f"There is no montage or file {name!r}. MNE has "
            f"{list_names(sorted(set(known.values())), 60)}."
        )
    return mne.channels.make_standard_montage(known[name.casefold()])


def _set_montage(recording: Any, name: str) -> None:
    montage = _read_montage(name)
    places = match_channels(montage.ch_names, recording.ch_names)
    if places.max() < 0:
        raise ValueError(
            f"No channel has a name of the montage {name} "
            f"({list_names(montage.ch_names)}): they are "
            f"{list_names(recording.ch_names)}. Name them with --channels."
        )
    spelt = {
        m: recording.ch_names[i]
        for m, i in zip(montage.ch_names, places, strict=True)
        if i >= 0
    }
    montage.rename_channels(spelt)
    recording.set_montage(montage, on_missing="ignore", verbose="error")
