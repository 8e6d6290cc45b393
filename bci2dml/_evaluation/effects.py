"""Where, in which band and when: one component's effect in held-out trials."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .chance import LEVEL

TABLES = ("components", "map", "courses")


@dataclass(frozen=True, eq=False, kw_only=True)
class Effect:
    """A person's or a group's row in the figure of components."""

    class_names: Sequence[str]
    code: int  # the class that stands out
    times: np.ndarray  # in seconds from the cue
    frequencies: np.ndarray | None  # in Hz; None for a waveform, which has one row
    reference: str  # what 0 dB is
    means: np.ndarray  # (n_classes, n_frequencies, n_times)
    difference: np.ndarray  # that class less the others, (n_frequencies, n_times)
    masses: np.ndarray  # of each cell's cluster
    p_values: np.ndarray  # of the same; 1 where there is none
    band: tuple[float, float] | None  # in Hz
    courses: np.ndarray  # in that band, (n_classes, n_times)
    errors: np.ndarray  # their standard errors
    frequency_weights: np.ndarray  # the decoder's, with a peak of 1
    time_weights: np.ndarray

    @property
    def supported(self) -> np.ndarray:
        """The cells in clusters that pass the test."""
        return self.p_values <= LEVEL

    @property
    def contrast(self) -> tuple[str, str]:
        """The two sides of the difference."""
        names = self.class_names
        rest = names[1 - self.code] if len(names) == 2 else "the others"
        return names[self.code], rest

    def summarise(self) -> dict[str, float]:
        """Return the band, and the heaviest cluster's p and, if it passes, extent."""
        row = dict(zip(("low_hz", "high_hz"), self.band or (), strict=False))
        row["cluster_p"] = float(self.p_values.min())
        if not self.supported.any():
            return row
        inside = self.masses == self.masses.max()
        sizes = abs(self.difference) * inside
        for places, axis, names in (
            (self.frequencies, 1, ("from_hz", "to_hz", "peak_hz")),
            (self.times, 0, ("from_s", "to_s", "peak_s")),
        ):
            if places is not None:
                ends = places[inside.any(axis=axis)][[0, -1]]
                found = (*ends, places[sizes.sum(axis=axis).argmax()])
                row |= {f"cluster_{n}": v for n, v in zip(names, found, strict=True)}
        return row | {"cluster_difference": float(self.difference[inside].mean())}

    def tabulate(self, table: str) -> pd.DataFrame:
        """Return the "map" with a row for each cell, or the "courses"."""
        columns: dict[str, Any]
        if table == "courses":
            names = np.array(self.class_names)[:, None]
            columns = {"class": names, "time": self.times}
            columns |= {"mean": self.courses, "error": self.errors}
        else:
            hertz = np.nan if self.frequencies is None else self.frequencies[:, None]
            columns = {"frequency": hertz, "time": self.times}
            columns |= {"difference": self.difference, "cluster_p": self.p_values}
            columns["frequency_weight"] = self.frequency_weights[:, None]
            columns["time_weight"] = self.time_weights
        arrays = np.broadcast_arrays(*columns.values())
        return pd.DataFrame(dict(zip(columns, map(np.ravel, arrays), strict=True)))


def check_table(table: str) -> None:
    """Refuse the name of a table that there is not."""
    if table not in TABLES:
        raise ValueError(f"table must be one of {TABLES}, got {table!r}.")


def half_power(weights: np.ndarray) -> slice:
    """Return the stretch around a spectrum's peak that has half its power or more."""
    peak = weights.argmax()
    is_high = weights >= weights[peak] / 2
    stretches = np.cumsum(~is_high)
    inside = np.flatnonzero(is_high & (stretches == stretches[peak]))
    return slice(inside[0], inside[-1] + 1)


def standard_error(values: np.ndarray) -> np.ndarray:
    """Return that of the mean over the first axis."""
    return values.std(axis=0) / np.sqrt(max(len(values) - 1, 1))


def describe_courses(
    by_class: Sequence[np.ndarray], frequencies: np.ndarray | None, weights: np.ndarray
) -> dict[str, Any]:
    """Return an effect's means, band and courses, from each class's trials or people.

    Those are (n_units, n_frequencies, n_times), and ``weights`` decide the band.
    """
    band = half_power(weights)
    in_band = [values[:, band].mean(axis=1) for values in by_class]
    edges = None if frequencies is None else tuple(frequencies[band][[0, -1]].tolist())
    return {
        "frequencies": frequencies,
        "frequency_weights": weights / (weights.max() or 1),
        "means": np.array([values.mean(axis=0) for values in by_class]),
        "band": edges,
        "courses": np.array([each.mean(axis=0) for each in in_band]),
        "errors": np.array([standard_error(each) for each in in_band]),
    }
