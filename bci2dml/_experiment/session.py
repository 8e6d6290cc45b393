"""Where a session lies in its BIDS dataset, and what it has recorded so far."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from datetime import date
from pathlib import Path
from typing import Any

import mne
import mne_bids
import numpy as np
import pandas as pd
from filelock import FileLock, Timeout

from .. import __version__
from .._live.learner import Trial
from .._reading.bids import read_tsv
from .cued import LEAD, describe_score
from .design import Design
from .recorder import note_length, sidecar, write_json

_TASK, _STATE, DECODER_FILE = "imagery", "session.json", "decoder.h5"
_DESCRIPTION = "dataset_description.json"
_LITTER = re.compile(
    r"[.$].*|thumbs\.db|desktop\.ini|lost\+found|icon\r", re.IGNORECASE
)


class SessionFolder:
    """One session of one subject: a new one, or today's if that was not finished."""

    def __init__(
        self,
        root: Path,
        subject: str,
        session: str | None,
        design: Design,
        simulated: bool,
    ) -> None:
        self.root, self.simulated = root.expanduser(), simulated
        self.subject = _label("sub", subject, self.root)
        self._home = self.root / "derivatives" / "bci2dml" / f"sub-{self.subject}"
        self._require_dataset()
        self._states = {
            path.parent.name.removeprefix("ses-"): json.loads(path.read_bytes())
            for path in sorted(
                self._home.glob(f"ses-*/{_STATE}"), key=lambda p: p.stat().st_mtime
            )
        }
        own = self.root / f"sub-{self.subject}"
        self.session = (
            self._choose() if session is None else _label("ses", session, own)
        )
        self.results = self._home / f"ses-{self.session}"
        if self.session not in self._states and _holds_files(self._data):
            raise FileExistsError(
                f"{self._data} holds a recording that this command did not make. Give "
                "another --session."
            )
        state = self._states[self.session] if self.runs else {}
        if tuple(state.get("classes", design.classes)) != design.classes:
            raise ValueError(
                f"Session {self.session} has the classes "
                f"{', '.join(state['classes'])}. Give those, or another --session."
            )
        # A session keeps the counts and the times with which it began.
        kept = state.get("design", {})
        self.design = replace(
            design, **kept | {"pause": (*kept.get("pause", design.pause),)}
        )
        self._has_ended = state.get("ended", False) and not state["finished"]

    @property
    def _data(self) -> Path:
        return self.root / f"sub-{self.subject}" / f"ses-{self.session}" / "eeg"

    @property
    def last_decoder(self) -> Path | None:
        """The decoder of the subject's latest other session with these classes."""
        paths = (
            self._home / f"ses-{label}" / DECODER_FILE
            for label, state in reversed(self._states.items())
            if label != self.session
            and set(state["classes"]) == set(self.design.classes)
        )
        return next(filter(Path.exists, paths), None)

    @property
    def runs(self) -> list[Any]:
        """The paths of the runs that have begun."""
        paths = map(self._run, range(1, self._n_runs() + 1))
        return [path for path in paths if sidecar(path, "events.tsv").exists()]

    @property
    def awaits_results(self) -> bool:
        """Whether no more trials are to come."""
        return self._has_ended or not self.remaining().any()

    def trials(self, paths: Sequence[Any] | None = None) -> pd.DataFrame:
        """Return the whole trials' events, with the number of each one's ``run``."""
        tables = [
            read_tsv(sidecar(path, "events.tsv")).assign(run=int(path.run))
            for path in (self.runs if paths is None else paths)
        ]
        empty = pd.DataFrame(columns=["onset", "trial_type", "decision", "run"])
        table = pd.concat(tables) if tables else empty
        return table[table["trial_type"].isin(self.design.classes)]

    def remaining(self) -> np.ndarray:
        """Return how many trials of each class are still to come."""
        design, done = self.design, self.trials()["trial_type"].tolist()
        each = design.n_runs * design.n_trials // len(design.classes)
        return np.array([max(each - done.count(name), 0) for name in design.classes])

    def describe_scores(self) -> list[str]:
        """Return the online score of each run, and of all, from the files."""

        def describe(trials: pd.DataFrame) -> str:
            names = self.design.classes
            decided = [name if name in names else None for name in trials["decision"]]
            return describe_score(trials["trial_type"].tolist(), decided)

        trials = self.trials()
        lines = [f"Run {run}: {describe(own)}" for run, own in trials.groupby("run")]
        return lines + [f"All {len(trials)} trials: {describe(trials)}"] * (
            len(lines) > 1
        )

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other commands out; a session that records nothing leaves nothing."""
        described = [folder / _DESCRIPTION for folder in (self.root, self._home.parent)]
        wanted = [*described, *self.results.parents]
        made = [path for path in wanted if not path.exists()]
        self.results.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.results / ".running")
        try:
            lock.acquire(timeout=0)
        except Timeout as error:
            raise OSError(
                f"Session {self.session} is running in another window."
            ) from error
        try:
            self._describe_dataset(*described)
            self.note(ended=self._has_ended)
            for path in self.runs:  # a run that was killed could not
                note_length(path)
            yield
        finally:
            lock.release()
            if not _holds_files(self._data):
                self._remove([self.results / _STATE, Path(lock.lock_file)], made)

    def _remove(self, own: list[Path], made: list[Path]) -> None:
        for path in own:
            path.unlink(missing_ok=True)
        # Another subject's session may have begun in this dataset meanwhile.
        is_shared = any(self._home.parent.glob(f"*/*/{_STATE}"))
        for path in [self.results, *made]:
            with suppress(OSError):  # such as a folder that holds something
                if path.is_dir():
                    path.rmdir()
                elif not is_shared:
                    path.unlink()

    def _describe_dataset(self, own: Path, derived: Path) -> None:
        if not own.exists():
            name = "Simulated motor imagery" if self.simulated else "Motor imagery"
            mne_bids.make_dataset_description(
                path=self.root, name=name, verbose="error"
            )
        if not derived.exists():
            made_by = [{"Name": "bci2dml", "Version": __version__}]
            contents = {"Name": "Decoders and reports", "BIDSVersion": "1.9.0"}
            contents |= {"DatasetType": "derivative"}
            write_json(contents | {"GeneratedBy": made_by}, derived)

    def note(self, *, ended: bool, finished: bool = False) -> None:
        """Save whether the trials have ended, and whether their results are written."""
        design = asdict(self.design)
        state = {"classes": design.pop("classes"), "simulated": self.simulated}
        state |= {"date": date.today().isoformat(), "design": design}
        state |= {"ended": ended, "finished": finished}
        write_json(state, self.results / _STATE)

    def next_run(self) -> Any:
        """Return the path of a run that does not exist yet."""
        return self._run(self._n_runs() + 1)

    def recorded_trials(self, info: mne.Info) -> Iterator[Trial]:
        """Yield the whole trials of the earlier runs."""
        lead, length = (round(t * info["sfreq"]) for t in (LEAD, self.design.duration))
        for path in self.runs:
            raw = mne.io.read_raw(path.fpath, verbose="error")
            if raw.ch_names != info["ch_names"] or not np.isclose(
                raw.info["sfreq"], info["sfreq"]
            ):
                raise ValueError(
                    f"Session {self.session} began with other channels or another "
                    "rate. Use the same amplifier, or give another --session."
                )
            for row in self.trials([path]).itertuples():
                cue = round(float(row.onset) * info["sfreq"])
                if lead <= cue < raw.n_times - length:
                    signal = raw.get_data(start=cue - lead, stop=cue + length + 1)
                    yield Trial(signal, self.design.classes.index(row.trial_type))

    def _run(self, number: int) -> Any:
        return mne_bids.BIDSPath(
            self.subject,
            self.session,
            _TASK,
            run=f"{number:02d}",
            root=self.root,
            datatype="eeg",
            suffix="eeg",
            extension=".vhdr",
        )

    def _n_runs(self) -> int:
        found = (re.search(r"_run-(\d+)_", path.name) for path in self._data.glob("*"))
        return max((int(match[1]) for match in found if match), default=0)

    def _choose(self) -> str:
        own = self.root / f"sub-{self.subject}"
        for label, state in list(self._states.items())[-1:]:
            is_open = state.get("ended") or state["date"] == date.today().isoformat()
            if (is_open and not state["finished"]) or not (
                own / f"ses-{label}"
            ).exists():
                return label
        taken = [path.name[4:] for path in own.glob("ses-*")]
        numbers = [int(label) for label in (*taken, *self._states) if label.isdecimal()]
        return f"{max(numbers, default=0) + 1:02d}"

    def _require_dataset(self) -> None:
        if _holds_files(self.root) and not (self.root / _DESCRIPTION).exists():
            raise FileExistsError(
                f"{self.root} holds files, and is no BIDS dataset. Give --out a new "
                "folder, or the root of a dataset."
            )
        states = (
            json.loads(p.read_bytes()) for p in self._home.parent.glob(f"*/*/{_STATE}")
        )
        kinds = {state["simulated"] for state in states}
        if (kinds or ({False} if any(self.root.glob("sub-*")) else set())) - {
            self.simulated
        }:
            raise ValueError(
                f"Simulated and real sessions must not share {self.root}. Give --out "
                "another folder."
            )


def _holds_files(folder: Path) -> bool:
    """Tell whether there is more than the file managers and the system leave."""
    return any(not _LITTER.fullmatch(path.name) for path in folder.glob("*"))


def _label(entity: str, given: str, folder: Path) -> str:
    label = given.removeprefix(f"{entity}-")
    if not re.fullmatch(r"[A-Za-z0-9]{1,64}", label):
        raise ValueError(
            f"BIDS labels hold only letters and digits, such as 01; got {given!r}."
        )
    for other in (path.name for path in folder.glob(f"{entity}-*")):
        if other != (name := f"{entity}-{label}") and other.lower() == name.lower():
            raise ValueError(
                f"There is {other}, and BIDS allows no label that differs only in its "
                "case. Give that label, or another."
            )
    return label
