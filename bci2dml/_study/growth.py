"""Following each person's filters and score from session to session."""

from typing import Any

import numpy as np
import pandas as pd

from .._evaluation.effects import half_power
from .._evaluation.trust import Checks
from .._meaning.temporal import component_spectra
from .._runner.tasks import Rows
from .._signal.names import channel_key
from .._signal.window_settings import finite_band

COLUMNS = ["subject", "session", "number", "roc_auc", "class", "peak", "effect", "p"]
COLUMNS += ["reproduced", "peak_hz", "low_hz", "high_hz"]
_DRAWN = ["ch_names", "positions", "pattern", "frequencies", "spectrum"]
_N_FREQUENCIES = 45


def session_rows(checks: Checks, day: str) -> Rows:
    """Return a row for each filter of a session, the most important first."""
    check, evidence = checks.components, checks.evidence
    if check is None or evidence is None or evidence.model.kind.is_linear:
        return []
    model, window = evidence.model, evidence.model.window
    assert window is not None and window.sfreq_ is not None
    frequencies = np.linspace(*finite_band(window), _N_FREQUENCIES)
    places, powers = component_spectra(model.matrix, model.metric, len(check.effects))
    rows = []
    for index, name in enumerate(check.components.drops or ()):
        power = np.interp(frequencies, places * window.sfreq_, powers[index])
        band = frequencies[half_power(power)]
        pattern = check.components.patterns[index]
        rows.append(
            {
                "kind": "filter",
                "session": day,
                "class": name,
                "peak": check.components.peaks[index],
                "effect": check.effects[index],
                "p": check.p_values[index],
                "reproduced": bool(check.reproduced[index]),
                "peak_hz": frequencies[power.argmax()],
                "low_hz": band[0],
                "high_hz": band[-1],
                "ch_names": window.ch_names_,
                "positions": window.positions_,
                "pattern": pattern / abs(pattern).max(),
                "frequencies": frequencies,
                "spectrum": np.sqrt(power / max(power.max(), 1e-300)),
            }
        )
    return rows


def follow_filters(filters: pd.DataFrame, checks: pd.DataFrame) -> pd.DataFrame:
    """Return one filter for each class and session, of everyone with several sessions.

    ``checks`` has a row for each session, in the order of recording.
    """
    days = checks.assign(number=checks.groupby("subject").cumcount() + 1)
    days = days[days.duplicated("subject", keep=False)]
    days = days[["subject", "session", "number"]].assign(roc_auc=days.get("score"))
    filters = filters.reindex(columns=[*COLUMNS[:2], *COLUMNS[4:], *_DRAWN])
    filters = filters[filters["subject"].isin(days["subject"])]
    matched = [
        row for _, own in filters.groupby(["subject", "class"]) for row in _match(own)
    ]
    matched_table = pd.DataFrame(matched, columns=filters.columns)
    return days.merge(matched_table, "left", ["subject", "session"])


def _match(candidates: pd.DataFrame) -> list[dict[str, Any]]:
    """Take each session's filter that is most like the sessions' first ones together.

    No held-out effect has a say, and no session counts more than another, so matching
    cannot make a trend.
    """
    by_channel = [
        dict(zip(map(channel_key, row.ch_names), row.pattern, strict=True))
        for row in candidates.itertuples()
    ]
    maps = pd.DataFrame(by_channel).fillna(0).to_numpy()
    maps = maps / np.linalg.norm(maps, axis=1, keepdims=True)
    days = candidates["session"]
    template = np.linalg.svd(maps[~days.duplicated()], full_matrices=False)[2][0]
    likeness = maps @ template * np.sign(template[abs(template).argmax()])
    rows = []
    for day in days.unique():
        best = np.argmax(np.where(days == day, abs(likeness), -1))
        row = candidates.iloc[best].to_dict()
        rows.append(
            row | {"pattern": np.copysign(1, likeness[best]) * np.array(row["pattern"])}
        )
    return rows


def slopes(sessions: pd.DataFrame, column: str) -> pd.Series:
    """Return each subject's change from one session to the next, by least squares."""
    means = sessions.groupby(["subject", "number"])[column].mean().dropna()
    return pd.Series(
        {
            subject: np.polyfit(
                own.index.get_level_values("number"), own.astype(float), 1
            )[0]
            for subject, own in means.groupby("subject")
            if len(own) > 1
        },
        dtype=float,
    )
