"""A run's files in a BIDS dataset, which are whole at every moment.

MNE-BIDS writes the headers and the sidecars before the run. BrainVision's header holds
no length, so the samples are then only appended, and a kill loses none that arrived.
"""

import json
import os
import warnings
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import mne
import mne_bids
import numpy as np
import pandas as pd

from .._files import atomic_path
from .._live.feed import bridge_short_gaps
from .._reading.bids import read_tsv
from .._reading.marks import UNFINISHED
from .._signal.channels import eeg_rows
from .._warnings import warn

BROKEN, DROPOUT = "BAD_broken_trial", "BAD_dropout"
SIMULATED = "Simulated EEG, from no person"
_COLUMNS = {
    "trial_type": "The cued class, or BAD_ and what went wrong",
    "cue": "The class that was cued, also in a broken trial",
    "decision": "The online decision, made before the trial was learned from",
    "probability": "The decision's probability",
}


class Recorder:
    """Writes one run."""

    def __init__(self, path: Any, info: mne.Info, simulated: bool) -> None:
        raw = mne.io.RawArray(np.zeros((info["nchan"], 2)), info, verbose="error")
        raw.set_meas_date(datetime.now(UTC))
        with warnings.catch_warnings(action="ignore"):  # of the events, still to come
            # The run is new; only the session's positions are written again.
            self.path = mne_bids.write_raw_bids(
                raw,
                path,
                format="BrainVision",
                allow_preload=True,
                overwrite=True,
                verbose="error",
            )
        # MNE-BIDS takes the format's maker for the amplifier's.
        _amend(self.path, Manufacturer="n/a")
        self._markers_file = self.path.fpath.with_suffix(".vmrk")
        self._markers_head = self._markers_file.read_text("utf-8").rstrip() + "\n"
        channels = mne.io.read_raw(self.path.fpath, verbose="error").info["chs"]
        self._steps = np.array([[each["cal"] * each["range"]] for each in channels])
        self._sfreq, self.n_samples = info["sfreq"], 0
        self._events, self._lost_until = [_event(0, 0, UNFINISHED)], -1
        self._eeg, self._last = eeg_rows(info), np.full((info["nchan"], 1), np.nan)
        if simulated:
            table = read_tsv(sidecar(self.path, "channels.tsv"))
            _write_tsv(
                table.assign(description=SIMULATED), sidecar(self.path, "channels.tsv")
            )
        described = {name: {"Description": text} for name, text in _COLUMNS.items()}
        write_json(described, sidecar(self.path, "events.json"))
        self._save()
        # Over the two zeros, which keep the file readable until samples come.
        self._file = self.path.fpath.with_suffix(".eeg").open("r+b")

    def append(self, signal: np.ndarray) -> bool:
        """Hand samples to the system at once, and tell whether they were unbroken.

        A long loss is marked, and saved as 0.
        """
        signal = bridge_short_gaps(signal, self._sfreq, self._last)
        self._last = signal[:, -1:]
        if len(lost := np.flatnonzero(np.isnan(signal[self._eeg]).all(axis=0))):
            self._mark_loss(self.n_samples + lost[0], self.n_samples + lost[-1] + 1)
        numbers = np.nan_to_num(signal / self._steps)
        self._file.write(numbers.T.astype("<f4").tobytes())
        self._file.flush()
        self.n_samples += signal.shape[1]
        return not len(lost)

    def mark_dropout(self) -> None:
        """Note that samples are missing here."""
        last = max(self.n_samples - 1, 0)
        self._mark_loss(last, last + 1)
        self._save_if_free()

    def _mark_loss(self, first: int, stop: int) -> None:
        if first > self._lost_until:
            self._loss = _event(first / self._sfreq, 0, DROPOUT)
            self._events.append(self._loss)
        self._loss["duration"] = stop / self._sfreq - self._loss["onset"]
        self._lost_until = stop

    def begin_trial(self, name: str) -> None:
        """Note a cue. Its trial counts as broken until it has ended."""
        onset = max(self.n_samples - 1, 0) / self._sfreq
        self._trial = _event(onset, 0, BROKEN) | {"cue": name}
        self._events.append(self._trial)
        self._save_if_free()

    def end_trial(
        self,
        n_since_cue: int,
        duration: float,
        decision: str | None,
        probability: float,
    ) -> None:
        """Note that the trial is whole, and that its cue was so many samples ago."""
        self._trial |= {
            "onset": (self.n_samples - n_since_cue) / self._sfreq,
            "duration": duration,
            "trial_type": self._trial["cue"],
            "decision": decision,
            "probability": round(probability, 4),
        }
        os.fsync(self._file.fileno())
        self._save_if_free()

    @property
    def table(self) -> pd.DataFrame:
        """The events so far."""
        return pd.DataFrame(self._events, columns=["onset", "duration", *_COLUMNS])

    def close(self, is_complete: bool) -> None:
        """End the run."""
        self._file.close()
        if is_complete:
            del self._events[0]
        self._save()
        note_length(self.path)

    def _save_if_free(self) -> None:
        try:
            self._save()
        except PermissionError as error:  # the next save holds these events too
            warn(f"Close the program that holds {error.filename2 or error.filename}.")

    def _save(self) -> None:
        # The table last, since it alone says which trials count.
        table = self.table.sort_values("onset", kind="stable")
        with atomic_path(self._markers_file) as scratch:
            text = _with_markers(self._markers_head, table, self._sfreq)
            scratch.write_text(text, "utf-8")
        _write_tsv(table, sidecar(self.path, "events.tsv"))


def _with_markers(head: str, table: pd.DataFrame, sfreq: float) -> str:
    """Return a marker file with these events, for programs that know no BIDS."""
    first, lines = head.count("\nMk") + 1, []
    for number, row in enumerate(table.itertuples(), start=first):
        name = row.trial_type.replace(",", r"\1")
        kind = "Bad Interval" if name.startswith("BAD_") else "Stimulus"
        place = round(row.onset * sfreq) + 1, round(row.duration * sfreq)
        lines.append(f"Mk{number}={kind},{name},{place[0]},{place[1]},0\n")
    return head + "".join(lines)


def _event(onset: float, duration: float, name: str) -> dict[str, Any]:
    return {"onset": onset, "duration": duration, "trial_type": name}


def sidecar(path: Any, ending: str) -> Path:
    """Return the file beside a run's header whose name ends otherwise."""
    return path.fpath.with_name(path.fpath.name.replace("eeg.vhdr", ending))


def note_length(path: Any) -> None:
    """Put a run's length into its sidecar, which was written before it."""
    raw = mne.io.read_raw(path.fpath, verbose="error")
    _amend(path, RecordingDuration=raw.n_times / raw.info["sfreq"])


def _amend(path: Any, **changes: Any) -> None:
    described = json.loads((file := sidecar(path, "eeg.json")).read_bytes())
    if described | changes != described:
        write_json(described | changes, file)


def _write_tsv(table: pd.DataFrame, path: Path) -> None:
    with atomic_path(path) as scratch:
        table.to_csv(scratch, sep="\t", index=False, na_rep="n/a", lineterminator="\n")


def write_json(contents: dict[str, Any], path: Path) -> None:
    """Write a small file whole."""
    with atomic_path(path) as scratch:
        scratch.write_text(json.dumps(contents, indent=4), encoding="utf-8")
