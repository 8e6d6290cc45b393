"""What an experiment's runs and trials are."""

import re
from dataclasses import dataclass

import numpy as np

from .._learner.base import check_count
from .._signal.labels import class_key
from .cued import FIRST_UPDATE, LEAD

_LONGEST = 30.0  # seconds, for any part of a trial
_MOST_CLASSES = 6


@dataclass(frozen=True)
class Design:
    """The classes, the counts, and the times in seconds."""

    classes: tuple[str, ...] = ("left", "right")
    n_runs: int = 3
    n_trials: int = 20  # in a run
    fixation: float = 2.0
    cue: float = 1.5
    imagery: float = 3.0
    pause: tuple[float, float] = (1.5, 2.5)  # the shortest and the longest

    def __post_init__(self) -> None:
        names = self.classes
        if not 2 <= len(set(map(class_key, names))) == len(names) <= _MOST_CLASSES:
            raise ValueError(
                f"Give 2 to {_MOST_CLASSES} different classes, as in --classes "
                "left,right."
            )
        for name in names:
            if (
                re.search(r"^([=+@-]|bad|edge|n/a$)|[\"\\/]", name, re.I)
                or not name.isprintable()
            ):
                raise ValueError(
                    f"{name!r} cannot name a class, since BIDS, MNE or a spreadsheet "
                    "would take it for something else. Choose a plain word."
                )
        check_count("--runs", self.n_runs)
        if check_count("--trials", self.n_trials, len(names)) % len(names):
            raise ValueError(
                f"--trials must be a multiple of the {len(names)} classes, so that "
                f"each comes equally often; got {self.n_trials}."
            )
        times = (self.fixation, self.cue, self.imagery, *self.pause)
        if not (
            0 <= min(times) <= max(times) <= _LONGEST and self.pause[0] <= self.pause[1]
        ):
            raise ValueError(
                f"Times must lie between 0 and {_LONGEST:g} s, with the shortest pause "
                "first."
            )
        if self.duration < FIRST_UPDATE or self.fixation + self.pause[0] < LEAD:
            raise ValueError(
                f"The cue and the imagery must last {FIRST_UPDATE:g} s or more "
                f"together, and the pause and the fixation {LEAD:g} s."
            )

    @property
    def duration(self) -> float:
        """The seconds from a cue to the end of its task."""
        return self.cue + self.imagery

    def draw_order(self, remaining: np.ndarray, rng: np.random.Generator) -> list[int]:
        """Return a run's classes, shuffled, from how many of each are still to come."""
        counts = np.minimum(remaining, self.n_trials // len(self.classes))
        return rng.permutation(np.arange(len(self.classes)).repeat(counts)).tolist()
