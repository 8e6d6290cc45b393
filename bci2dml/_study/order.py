"""The order in which a subject's sessions were recorded, which is never guessed."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import pandas as pd

from .._reading.bids import locate, read_tsv
from .subjects import Sessions, Subject

UNORDERED = (
    "The sessions have neither dates nor numbers, so nothing was done that needs their "
    "order. Give it with --sessions."
)


def find_order(subject: Subject, sessions: Sessions) -> list[str] | None:
    """Return the sessions from the first to the last, or None if that is unknown.

    A header's date may be that of a conversion, so the sessions' own numbers go first.
    """
    if subject.order == "chosen" or len(sessions) < 2:
        return list(sessions)
    is_numbered = len({re.sub(r"\d+", "0", day) for day in sessions}) == 1
    clues: list[Mapping[str, Any]] = [
        {day: _listed_date(subject.runs[day][0]) for day in sessions},
        {d: (*map(int, re.findall(r"\d+", d)),) for d in sessions if is_numbered},
        {day: epochs.info["meas_date"] for day, epochs in sessions.items()},
    ]
    for places in clues:
        if len(set(places.values()) - {None}) == len(sessions):
            return sorted(sessions, key=places.__getitem__)
    return list(sessions) if subject.order == "listed" else None


def _listed_date(run: Any) -> pd.Timestamp | None:
    """Return when a BIDS session began, by its scans.tsv or the sessions.tsv."""
    if not getattr(run, "session", None):
        return None
    folder = locate(run).parents[1]
    for table in [*folder.glob("*_scans.tsv"), *folder.parent.glob("*_sessions.tsv")]:
        with suppress(KeyError, ValueError):
            rows = read_tsv(table)
            if "session_id" in rows:
                rows = rows[rows["session_id"] == folder.name]
            times = pd.to_datetime(
                rows["acq_time"], errors="coerce", utc=True, format="ISO8601"
            )
            if times.notna().any():
                return times.min()
    return None
