"""Cued decisions for a lab's own stimulus program, whose markers come over LSL."""

import time
from collections.abc import Iterator, Mapping
from operator import eq
from pathlib import Path
from typing import Any

from .._decoding.decoder import Decoder
from .._live.inlet import Chunk, Inlet, find_streams, not_found
from .._live.link import News
from .._prediction import save_with_events
from .._reading.events import match_events
from .._warnings import warn
from .cued import LONGEST_DELAY, describe_score
from .task import Cued


class Marked(Cued):
    """A link's task: it decides once for each marker of a cue, and learns from it."""

    def __init__(
        self, decoder: Decoder, markers: str, events: Mapping[str, str]
    ) -> None:
        super().__init__(decoder, list(dict.fromkeys(events.values())))
        self._name, self._events = markers, events
        self._cued: list[int] = []
        self._decided: list[int | None] = []
        self._others: set[str] = set()

    def begin(self, inlet: Inlet, wait: float) -> None:
        """Find the markers within ``wait`` seconds, and start the learner."""
        deadline = time.monotonic() + wait
        while not (found := find_streams(self._name)):
            if time.monotonic() > deadline:
                advice = "Start the stimulus program, or correct --markers."
                raise not_found(self._name, wait, advice)
        if len(found) > 1:
            raise ValueError(
                f"{len(found)} LSL streams are named {self._name!r}. Stop all but one."
            )
        self._markers = inlet.lsl.StreamInlet(found[0], processing_flags=["clocksync"])
        self._markers.open_stream(5.0)
        self._markers.time_correction(5.0)
        super().begin(inlet, wait)

    def take(self, chunk: Chunk) -> Iterator[News | str]:
        """Read the markers, and decode the samples."""
        self._read_markers()
        for outcome in self.decode(chunk):
            if outcome.state != "running":
                self._cued.append(outcome.code)
                self._decided.append(outcome.decision)
            yield self.announce(outcome)
        if self.decoding.learned.model is None:
            yield "no decoder yet; it needs 10 s of signal, or without a prior trials"
        else:
            right = sum(map(eq, self._cued, self._decided))
            yield f"{right} of {len(self._cued)} cues right"

    def conclude(self, path: Path | None) -> str:
        """Return the score in words, and save the latest model if given a path."""
        text = f"Cued trials: {describe_score(self._cued, self._decided)}"
        if path is None or (model := self.decoding.learned.model) is None:
            return text
        save_with_events(self._decoder._with(model), self._events, path)
        return f"{text}\nWrote {path}."

    def _read_markers(self) -> None:
        try:
            rows, stamps = self._markers.pull_chunk(0.0, 64)
        except (TimeoutError, RuntimeError) as error:  # LSL's "lost"
            raise OSError(
                f"The markers of {self._name!r} are gone. Start again."
            ) from error
        for row, stamp in zip(rows, stamps, strict=True):
            text = _as_text(row[0])
            if names := [
                n for cue, n in self._events.items() if match_events(cue, [text])
            ]:
                at = self._inlet.on_our_clock(stamp, LONGEST_DELAY)
                self.decoding.cue(at, self.class_names.index(names[0]))
            elif not self._cued and len(self._others) < 10 and text not in self._others:
                self._others.add(text)
                warn(f"The marker {text!r} is no cue of --events.")


def _as_text(marker: Any) -> str:
    return marker if isinstance(marker, str) else f"{marker:.10g}"
