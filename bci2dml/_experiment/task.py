"""Cued trials as a link's task, whoever gives the cues."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._decoding.decoder import Decoder
from .._live.inlet import Chunk, Inlet
from .._live.link import News
from .._live.stream import Update
from .background import BackgroundLearner
from .cued import STEP, CuedDecoding, CuedTrial, cued_learner


class Cued:
    """What an experiment and a lab's own stimulus program have in common."""

    step = STEP

    def __init__(self, decoder: Decoder, classes: Sequence[str]) -> None:
        self._decoder, self.class_names = decoder, classes
        self._learner: BackgroundLearner | None = None

    def begin(self, inlet: Inlet, wait: float) -> None:
        """Check the stream, and start the learner."""
        self._inlet, self._began = inlet, inlet.lsl.local_clock()
        learner = cued_learner(self._decoder, self.class_names, inlet.info)
        self._learner = BackgroundLearner(learner)
        duration: Any = self._decoder.tmax
        self.decoding = CuedDecoding(self._learner, inlet.info, duration)

    def close(self) -> None:
        """End the learner."""
        if self._learner is not None:
            self._learner.close()

    def decode(self, chunk: Chunk) -> list[CuedTrial]:
        """Return what the next samples do to the trials that are running."""
        if len(chunk.stamps) and not self._inlet.is_slow:
            return self.decoding.push(*chunk)
        return self.decoding.interrupt()

    def announce(self, outcome: CuedTrial) -> News:
        """Return a trial's probabilities so far, or at its end its decision."""
        now, names = self._inlet.lsl.local_clock(), self.class_names
        if outcome.state == "running":
            return News(now, outcome.probabilities)
        name, probabilities = None, np.full(len(names), np.nan)
        if outcome.probabilities is not None:
            probabilities = outcome.probabilities
            name = names[int(probabilities.argmax())]
        state = f"{outcome.state}, cue {names[outcome.code]}"
        update = Update(outcome.time - self._began, probabilities, np.nan, name, state)
        return News(now, None, update, outcome.time)
