"""Running a session: the electrode check, the runs, and their trials."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from .._decoding.decoder import Decoder
from .._live.inlet import Chunk, Inlet, offer
from .._live.learner import FEWEST_LABELS, known_to_prior
from .._live.link import POLL, Link, News
from .._reading.broken_off import FEWEST_IN_RUN
from .._signal.channels import eeg_rows
from .._signal.labels import class_key
from .._warnings import SignalWarning, warn
from . import contact
from .cued import BASELINE, LEAD, CuedTrial
from .recorder import Recorder
from .server import Screen
from .session import SessionFolder
from .task import Cued

_CONTACT_EVERY = 0.5  # seconds
_LONGEST_FRAME = 1.0  # seconds; a page that takes longer to draw a cue is hidden
_LONGEST_WAIT = 3.0  # seconds for a trial's last samples
_TAIL = 4.2  # seconds after the last cue, which a report's figure shows
_LOST_PAGE = {"closed": "the page was closed", "hidden": "the page could not be seen"}


class _Interrupted(Exception):
    """A trial cannot go on."""


class Conductor(Cued):
    """A link's task: it leads a participant through the remaining trials."""

    def __init__(
        self,
        decoder: Decoder,
        folder: SessionFolder,
        markers: str,
        tell: Callable[[str], None],
    ) -> None:
        super().__init__(decoder, folder.design.classes)
        self._design, self._folder = folder.design, folder
        self._markers_name, self._tell = markers, tell
        self.on_cue: Callable[[float, int, float], None] = lambda *_: None
        self._rng = np.random.default_rng()
        self._recorder: Recorder | None = None
        self._order: list[int] = []  # the run's trials to come, from the last on
        self._outcome: CuedTrial | None = None
        self._hold: str | None = ""  # why no trial may run; None if they may
        self._is_asking = self._is_stopped = self._in_trial = False
        self._is_first = True  # of the trials since this command began
        self._note = ""  # the latest warning, until a trial goes well
        self.waits_for_labels = not known_to_prior(decoder._recipe(), self.class_names)

    def begin(self, inlet: Inlet, wait: float) -> None:
        """Start the learner, with the trials that the session has."""
        super().begin(inlet, wait)
        assert self._learner is not None
        self._learner.add(self._folder.recorded_trials(inlet.info))
        self._clock: Callable[[], float] = inlet.lsl.local_clock

    async def run(self, link: Link, port: int, on_ready: Callable[[str], None]) -> None:
        """Serve the page until all trials are done, or the operator ends them."""
        self._markers = offer(self._markers_name, ["marker"])
        self.screen = Screen(port, self._press, self._clock)
        (cap, placed), folder = contact.lay_out_cap(self._inlet.info), self._folder
        self.screen.update(
            who=f"Subject {folder.subject}, session {folder.session}",
            simulated=folder.simulated,
            cap=cap,
            placed=placed,
        )
        on_ready(self.screen.address)
        jobs = self._listen(link), self._session()
        tasks = [asyncio.create_task(job) for job in jobs]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
            self._show_scores()
            text = "The terminal will name the recording and the report."
            self.screen.update(
                phase="ended",
                title="The session is over",
                text=text if folder.runs else "Nothing was recorded.",
                note="",
            )
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            self.screen.close()

    def note(self, text: str) -> None:
        """Show a warning on the page."""
        self._note = text

    def _press(self, key: str) -> None:
        if key in _LOST_PAGE:
            self._put_on_hold(f"Paused, since {_LOST_PAGE[key]}")
        elif key == "stop":
            self._put_on_hold("Paused")
            self._is_stopped |= self._is_asking
            self._is_asking = True
        elif self._is_asking:
            self._is_asking = False
        elif self._hold is None:
            self._put_on_hold("Paused")
        elif not (self._inlet.trouble or self._is_stopped):
            self._hold = None
        self.screen.update(asking=self._is_asking and not self._is_stopped)

    def _put_on_hold(self, reason: str) -> None:
        """Give up any trial at once, so that its last samples cannot still end it."""
        if self._hold is None:
            self._hold = reason
            self.decoding.abandon()

    async def _listen(self, link: Link) -> None:
        """Record and decode the samples as they come, and show how things stand."""
        checked = 0.0
        while True:
            if self._inlet.is_connected:
                list(link.poll())
            if not self._in_trial and self._clock() > checked + _CONTACT_EVERY:
                checked = self._clock()
                self._show_state()
            if not self._inlet.is_connected:
                await asyncio.to_thread(self._inlet.connect)
            await asyncio.sleep(POLL)

    def _show_state(self) -> None:
        info, states, notes = self._inlet.info, [], []
        if (recent := self.decoding.recent(contact.SECONDS)) is not None:
            states = contact.judge_contact(recent[eeg_rows(info)], info["sfreq"])
        if self._inlet.trouble:
            notes.append("Space does nothing until the amplifier's samples come again.")
        if self.waits_for_labels and self.decoding.learned.model is None:
            notes.append(f"Feedback begins after {FEWEST_LABELS} trials of each class.")
        notes.append(self.decoding.failure or self._note)
        self.screen.update(contact=states, note=" ".join(notes).strip())

    def _show_scores(self) -> None:
        self.screen.update(scores="\n".join(self._folder.describe_scores()))

    def take(self, chunk: Chunk) -> Iterator[News]:
        """Record and decode the next samples."""
        if self._recorder and not len(chunk.stamps):
            self._recorder.mark_dropout()
        elif self._recorder and not self._recorder.append(chunk.signal):
            chunk = chunk._replace(stamps=chunk.stamps[:0])
        if self._inlet.trouble:
            self._put_on_hold(f"Paused, since {self._inlet.trouble}")
        for outcome in self.decode(chunk):
            if outcome.state != "running":
                self._end_trial(outcome)
            elif outcome.probabilities is not None:
                guess = 1 / len(outcome.probabilities)
                lead = (outcome.probabilities[outcome.code] - guess) / (1 - guess)
                self.screen.update(bar=round(max(float(lead), 0), 3))
            yield self.announce(outcome)

    def _end_trial(self, outcome: CuedTrial) -> None:
        self._outcome = outcome
        if outcome.state == "broken" or self._recorder is None:
            return
        name, probability = None, np.nan
        if outcome.probabilities is not None:
            name = self._design.classes[outcome.probabilities.argmax()]
            probability = float(outcome.probabilities.max())
            self._mark(f"decision/{name}")
        self._recorder.end_trial(
            outcome.n_since_cue, self._design.duration, name, probability
        )
        self._order.pop()
        self._note = ""

    def _mark(self, text: str, time: float | None = None) -> None:
        self._markers.push_sample([text], time or self._clock())

    async def _session(self) -> None:
        text = "Fix any electrode that is not sound. Press Space to start."
        if n_done := len(self._folder.trials()):
            text = f"This session goes on after {n_done} trials. {text}"
        title = "Check the electrodes"
        while (remaining := self._folder.remaining()).any():
            if not await self._wait_for_space(title, text):
                return
            self._order = self._design.draw_order(remaining, self._rng)
            await self._run()
            title, text = "Take a break", "Press Space to start the next run."
            self._hold = ""

    async def _wait_for_space(self, title: str, text: str) -> bool:
        """Show the electrodes until the operator goes on; False if they stop."""
        self._show_scores()
        self.screen.update(phase="waiting", title=title, text=text)
        while not self._is_stopped:
            if self._hold is None and self.decoding.recent(LEAD) is not None:
                return True
            await asyncio.sleep(POLL)
        return False

    async def _run(self) -> None:
        path, counts = self._folder.next_run(), Counter(self._order)
        # What is left after a broken run may be too little to stand by itself.
        is_full = len(self._order) == self._design.n_trials or all(
            counts[code] >= FEWEST_IN_RUN for code in range(len(self.class_names))
        )
        info, simulated = self._inlet.info, self._folder.simulated
        self._recorder = recorder = await asyncio.to_thread(
            Recorder, path, info, simulated
        )
        self._mark("run/start")
        try:
            is_settled = False
            while self._order and not self._is_stopped:
                try:
                    if not is_settled:
                        await self._settle()
                    await self._trial(self._order[-1])
                    is_settled = True
                    await self._pause(is_last=not self._order)
                except _Interrupted:
                    is_settled = False
                    await self._recover()
        finally:
            self._recorder, self._in_trial = None, False
            recorder.close(is_complete=is_full and not self._order)
        self._mark("run/end")
        for line in self._folder.describe_scores():
            if line.startswith(f"Run {int(path.run)}:"):
                self._tell(line)

    async def _recover(self) -> None:
        """Give up the trial in hand, which comes again later, and wait if need be."""
        self.decoding.abandon()
        self._mark("interrupted")
        self._rng.shuffle(self._order)
        self._in_trial = False
        if self._order and self._hold is not None:
            await self._wait_for_space(self._hold, "Press Space to go on.")

    async def _settle(self) -> None:
        """Record some rest, which before the first trial also aligns the prior."""
        self._in_trial, learner = True, self._learner
        assert learner is not None
        self.screen.update(phase="fixation")
        if self._is_first:  # until now, the operator may have been at the cap
            self.decoding.align_again()
            longest = 2 * max(BASELINE, self._design.duration)
            with suppress(TimeoutError):  # the trials do without feedback, then
                await self._until(lambda: not self.decoding.wants_baseline, longest)
                await self._until(lambda: not learner.is_busy, BASELINE)
            self._is_first = False
        await self._sleep(LEAD)

    async def _trial(self, code: int) -> None:
        design, name = self._design, self._design.classes[code]
        assert self._recorder is not None
        self.screen.update(phase="fixation", bar=0)
        self._mark("fixation")
        await self._sleep(design.fixation)
        # First, since a slow disk must not delay a cue.
        self._recorder.begin_trial(name)
        has_feedback = self.decoding.learned.model is not None
        shown = self.screen.show(
            phase="cue", cue=name, key=class_key(name), feedback=has_feedback
        )
        try:
            await self._until(shown.done, _LONGEST_FRAME)
        except TimeoutError:
            self._press("hidden")
            raise _Interrupted from None
        self._outcome, time = None, shown.result()
        self._mark(name, time)
        self.decoding.cue(time, code)
        self.on_cue(time, code, design.duration)
        await self._sleep(time + design.cue - self._clock())
        self.screen.update(phase="imagery")
        self._mark("imagery")
        with suppress(TimeoutError):
            await self._until(
                lambda: self._outcome is not None, design.imagery + _LONGEST_WAIT
            )
        outcome: Any = self._outcome
        if outcome is None or outcome.state == "broken":
            warn(
                "A trial's signal was lost, flat or far too loud. It will come again.",
                SignalWarning,
            )
            raise _Interrupted

    async def _pause(self, is_last: bool) -> None:
        self.screen.update(phase="pause")
        self._mark("pause")
        seconds = self._rng.uniform(*self._design.pause)
        await self._sleep(
            max(seconds, _TAIL - self._design.duration) if is_last else seconds
        )

    async def _sleep(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await self._until(lambda: False, seconds)

    async def _until(self, condition: Callable[[], bool], seconds: float) -> None:
        """Wait for a condition, unless the trials are put on hold first."""
        end = self._clock() + seconds
        while self._hold is None and not condition():
            if self._clock() >= end:
                raise TimeoutError
            await asyncio.sleep(POLL)
        if self._hold is not None:
            raise _Interrupted
