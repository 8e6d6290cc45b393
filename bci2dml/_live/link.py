"""Over Lab Streaming Layer: EEG in, and probabilities and commands out."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple, Protocol

import numpy as np
from threadpoolctl import threadpool_limits

from .inlet import Chunk, Inlet, offer
from .stream import Update

POLL = 0.005  # seconds between two looks for samples


class News(NamedTuple):
    """What a task found, at a time on LSL's clock."""

    stamp: float
    probabilities: np.ndarray | None  # to send
    update: Update | None = None  # to log; its command is sent
    cue: float | None = None  # a cued trial is logged at its cue's time


class Consumer(Protocol):
    """What is done with the samples: self-paced control, or deciding cued trials."""

    class_names: Sequence[str]
    step: float  # seconds between two probabilities

    def begin(self, inlet: Inlet, wait: float) -> None:
        """Check the stream, and find any other within ``wait`` seconds."""

    def take(self, chunk: Chunk) -> Iterator[News | str]:
        """Decode the next samples; a text says how things stand."""

    def close(self) -> None:
        """Let go of all that was begun."""


class Link:
    """A task between an LSL stream of EEG and two streams of its own."""

    def __init__(self, inlet: Inlet, task: Consumer, out: str) -> None:
        self.inlet, self.task, self._out = inlet, task, out
        self._probabilities: Any = None
        self._commands: Any = None
        self._held = ExitStack()

    def open(self, wait: float) -> None:
        """Find the EEG within ``wait`` seconds, check it, and offer the outputs."""
        self.inlet.open(wait)
        self.task.begin(self.inlet, wait)
        # Threads that wait for a busy core delay so small a job.
        self._held.enter_context(threadpool_limits(1))
        names, rate = list(self.task.class_names), 1 / self.task.step
        self._probabilities = offer(f"{self._out}-probabilities", names, rate)
        self._commands = offer(f"{self._out}-commands", ["command"])

    def close(self) -> None:
        """Let go of the streams and the task."""
        self.inlet.close()
        self.task.close()
        self._held.close()
        self._probabilities = self._commands = None

    def run(self, seconds: float = np.inf) -> Iterator[tuple[float, Update] | str]:
        """Yield each update with its LSL time, or else how things stand."""
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            if not self.inlet.is_connected:
                yield "waiting for the stream"
                self.inlet.connect()
                continue
            yield from self.poll()
            if not self.inlet.backlog:
                time.sleep(POLL)

    def poll(self) -> Iterator[tuple[float, Update] | str]:
        """Do the same for the samples that have arrived, without waiting."""
        for news in (n for chunk in self.inlet.pull() for n in self.task.take(chunk)):
            if isinstance(news, str):
                yield news
                continue
            stamp, probabilities, update, cue = news
            if probabilities is not None:
                self._probabilities.push_sample(probabilities.astype("f4"), stamp)
            if update is not None:
                if update.command is not None:
                    self._commands.push_sample([update.command], stamp)
                yield cue or stamp, update
