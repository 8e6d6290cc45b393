"""Decoding cued trials from the signal as it arrives; each is scored, then learned."""

import warnings
from collections import deque
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import mne
import numpy as np
from scipy.signal import sosfilt

from .._decoding.decoder import Decoder
from .._evaluation.chance import TOO_FEW
from .._evaluation.folds import chance_level
from .._live.feed import bridge_short_gaps
from .._live.learner import FEWEST_TO_ALIGN, Learned, Learner, Trial
from .._live.stream import Stream
from .._priors.classes import mix_classes
from .._signal.butterworth import design_filter
from .._signal.channels import eeg_rows
from .._signal.labels import Classes
from .._signal.quality import find_odd_powers, variance
from .._signal.trials import read_trials
from .._signal.window_settings import widest_times
from .._warnings import BCI2DMLWarning, ElectrodeWarning, as_ours, pass_on, warn

LEAD = 1.0  # seconds of a trial before its cue, in which the filter settles
FIRST_UPDATE = 1.5  # seconds after the cue; a rhythm has then followed it for a second
STEP = 0.1  # seconds between two updates of the feedback
BASELINE = 10.0  # seconds of signal before the first cue, which align the prior
_BAND, _POWERS_KEPT = (8, 30), 40  # in Hz; and the trials that show its usual power
# A report judges quarters, perhaps of another window. Each holds some of these whole.
_N_PARTS = 16
LONGEST_DELAY = 5.0  # seconds by which a cue may arrive after its signal


def online_decoder(duration: float, classes: Sequence[str], **settings: Any) -> Decoder:
    """Return the unfitted decoder for tasks that end ``duration`` s after their cue."""
    if not duration >= FIRST_UPDATE:
        raise ValueError(
            f"A task must last {FIRST_UPDATE:g} s or more from its cue; got "
            f"{duration:g}."
        )
    # The classes come equally often in the end, whatever their counts so far.
    usual: Any = {"causal": True, "matrix": "signal", "class_weight": "balanced"}
    decoder = Decoder(tmin=0, tmax=duration, **usual, **settings)
    if (prior := decoder._prior()) is not None:
        try:
            ours = Classes(np.array(classes), classes)
            mix_classes(ours, prior._classes, prior._optional)
        except ValueError:
            decoder.set_params(prior=None, bipolar=None)
    return decoder


def cued_learner(decoder: Decoder, classes: Sequence[str], info: mne.Info) -> Learner:
    """Return a learner, or before any trial refuse a cap or a rate that is no use."""
    sfreq, recipe = info["sfreq"], decoder._recipe()
    shape = info["nchan"], round((LEAD + widest_times(recipe.window)[1]) * sfreq) + 1
    noise = np.random.default_rng(0).normal(0, 1e-5, (FEWEST_TO_ALIGN, *shape))
    start = -round(LEAD * sfreq) / sfreq
    epochs = mne.EpochsArray(noise, info, tmin=start, verbose="error")
    with warnings.catch_warnings(action="ignore"):  # the first fit gives them
        recipe.cut(read_trials(epochs))
    return Learner(recipe, classes, info, start)


class CuedTrial(NamedTuple):
    """A trial so far, or at its end."""

    time: float  # of its cue, on the clock of the samples
    code: int  # its class
    probabilities: np.ndarray | None  # None if it could not be decoded
    n_since_cue: int  # the samples from its cue on, once they have come
    state: str  # "running", or at its end "ok", "no decoder", "no signal" or "broken"

    @property
    def decision(self) -> int | None:
        """The most probable class."""
        return None if self.probabilities is None else int(self.probabilities.argmax())


@dataclass
class _Running:
    time: float
    code: int
    first: int | None = None  # the number of its first sample, once that has come
    n_pushed: int = 0
    stream: Stream | None = None
    columns: Sequence[int] = ()
    probabilities: np.ndarray | None = None

    def outcome(self, state: str, n_since_cue: int = 0) -> CuedTrial:
        return CuedTrial(self.time, self.code, self.probabilities, n_since_cue, state)


class CuedDecoding:
    """Turns samples and cues into feedback and decisions, and feeds a learner.

    ``learner`` has the methods ``add`` and ``poll`` of a ``BackgroundLearner``.
    """

    def __init__(self, learner: Any, info: mne.Info, duration: float) -> None:
        self._learner, self._eeg = learner, eeg_rows(info)
        self._sfreq = sfreq = info["sfreq"]
        self._sos = design_filter(*_BAND, 5, sfreq)
        self._powers: deque[np.ndarray] = deque(maxlen=_POWERS_KEPT)
        self._lead = round(LEAD * sfreq)
        self._size = self._lead + round(duration * sfreq) + 1
        ends = np.arange(duration, FIRST_UPDATE - 1e-6, -STEP)[::-1]
        self._ends = (self._lead + np.round(ends * sfreq).astype(int)).tolist()
        self._kept = max(
            self._size + round(LONGEST_DELAY * sfreq), round(BASELINE * sfreq)
        )
        self._chunks: deque[tuple[np.ndarray, np.ndarray]] = deque()
        self._n_samples = self._n_kept = self._aligned_at = 0
        self._running: list[_Running] = []
        self._said: set[Hashable] = set()
        self.learned = Learned()
        self.failure = ""  # why the latest fit gave no model
        self.wants_baseline = True

    def align_again(self) -> None:
        """Take the next seconds as the baseline, since those so far may be unsound."""
        self._aligned_at, self.wants_baseline = self._n_samples, True
        self._powers.clear()

    def cue(self, time: float, code: int) -> None:
        """Begin a trial, whose cue was at a time on the clock of the samples."""
        self._running.append(_Running(time, code))

    def abandon(self) -> list[CuedTrial]:
        """End the trials that are running, with no decision and nothing learned."""
        running, self._running = self._running, []
        return [
            CuedTrial(trial.time, trial.code, None, 0, "broken") for trial in running
        ]

    def interrupt(self) -> list[CuedTrial]:
        """Note that samples were lost, which breaks the trials that are running."""
        self._chunks.clear()
        self._n_kept = 0
        return self.abandon()

    def push(self, signal: np.ndarray, stamps: np.ndarray) -> list[CuedTrial]:
        """Take the next samples, (n_channels, n_samples), and their times."""
        self._chunks.append((signal.astype(np.float32), stamps))
        self._n_samples += len(stamps)
        self._n_kept += len(stamps)
        if (learned := self._learner.poll()) is not None:
            self._say([n for n in learned.notes if not isinstance(n, ElectrodeWarning)])
            if learned.failure and not self.failure:
                warn(learned.failure)
            self.failure = learned.failure
            self.learned = learned if learned.model else self.learned
        self._offer_baseline()
        outcomes = [each for trial in [*self._running] for each in self._advance(trial)]
        while self._n_kept - len(self._chunks[0][1]) >= self._kept:
            self._n_kept -= len(self._chunks.popleft()[1])
        return outcomes

    def recent(self, seconds: float) -> np.ndarray | None:
        """Return the last unbroken stretch of signal, if it is that long yet."""
        count = round(seconds * self._sfreq)
        return self._latest(count)[0] if self._n_kept >= count else None

    def _latest(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the last samples and their times, joining no more than needed."""
        parts, found = [], 0
        for chunk in reversed(self._chunks):
            parts.append(chunk)
            if (found := found + len(chunk[1])) >= count:
                break
        signal, stamps = map(np.hstack, zip(*parts[::-1], strict=True))
        return signal[:, -count:], stamps[-count:]

    def _offer_baseline(self) -> None:
        """Align to the latest signal, again and again until that has worked."""
        count = round(BASELINE * self._sfreq)
        fresh = min(self._n_kept, self._n_samples - self._aligned_at)
        is_wanted = self.wants_baseline or self.learned.model is None
        if is_wanted and fresh >= max(count, self._size):
            self.wants_baseline = False
            self._aligned_at, signal = self._n_samples, self._latest(fresh)[0]
            starts = np.linspace(0, fresh - self._size, FEWEST_TO_ALIGN).astype(int)
            parts = [signal[:, start : start + self._size] for start in starts]
            self._learn_from([*filter(self._is_usable, parts)], None)

    def _advance(self, trial: _Running) -> Iterator[CuedTrial]:
        if trial.first is None:
            if self._chunks[-1][1][-1] < trial.time:
                return
            stamps = self._latest(self._n_kept)[1]
            after_cue = np.sum(stamps >= trial.time - 0.5 / self._sfreq)
            if after_cue + self._lead > self._n_kept:  # too soon after a gap
                self._running.remove(trial)
                yield trial.outcome("broken")
                return
            trial.first = self._n_samples - int(after_cue) - self._lead
            if (model := self.learned.model) is not None:
                trial.stream, trial.columns = Stream(model, False), self.learned.columns
        count = self._n_samples - trial.first
        for end in self._ends:
            if trial.stream is not None and trial.n_pushed < end <= count:
                part = self._latest(count - trial.n_pushed)[0][
                    :, : end - trial.n_pushed
                ]
                self._decode(trial, trial.stream, part, end - self._lead)
                trial.n_pushed = end
                yield trial.outcome("running")
        if count >= self._size:
            self._running.remove(trial)
            signal = self._latest(count)[0][:, : self._size]
            if not self._is_usable(signal):
                yield CuedTrial(trial.time, trial.code, None, 0, "broken")
                return
            self._learn_from([signal], trial.code)
            state = "ok" if trial.probabilities is not None else "no signal"
            yield trial.outcome(
                state if trial.stream else "no decoder", count - self._lead
            )

    def _is_usable(self, signal: np.ndarray) -> bool:
        """Tell whether a trial is neither constant nor too loud, as a report will."""
        eeg = np.nan_to_num(bridge_short_gaps(signal[self._eeg], self._sfreq))
        window = sosfilt(self._sos, eeg - eeg[:, :1])[None, :, self._lead :]
        parts = np.array_split(window, _N_PARTS, axis=2)
        self._powers.append(np.array([variance(part).sum(axis=1) for part in parts]))
        return not np.any(find_odd_powers(np.hstack(self._powers)), axis=0)[-1]

    def _decode(
        self, trial: _Running, stream: Stream, signal: np.ndarray, n_since_cue: int
    ) -> None:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            found = stream._trial_so_far(signal, n_since_cue)
        self._say(as_ours(caught))
        trial.probabilities = None if found is None else found[list(trial.columns)]

    def _learn_from(self, signals: Sequence[np.ndarray], code: int | None) -> None:
        # A channel with a longer loss becomes flat, which the fit works around.
        bridged = (bridge_short_gaps(signal, self._sfreq) for signal in signals)
        self._learner.add(
            [
                Trial(np.where(np.isnan(s).any(axis=1, keepdims=True), 0, s), code)
                for s in bridged
            ]
        )

    def _say(self, notes: Sequence[BCI2DMLWarning]) -> None:
        for note in notes:
            if note.kind not in self._said:
                self._said.add(note.kind)
                # Each trial's stream counts its own time, so that is left out.
                pass_on(type(note)(note.finding))


def describe_score(cued: Sequence[Any], decided: Sequence[Any]) -> str:
    """Set the right decisions against chance; an undecided trial has None."""
    pairs = [pair for pair in zip(cued, decided, strict=True) if pair[1] is not None]
    count, right = len(pairs), sum(cue == decision for cue, decision in pairs)
    if not count:
        return f"{len(cued)} trials, all without feedback."
    luck = round(count * chance_level(np.array([cue for cue, _ in pairs])))
    score = f"{right} of {count} right ({right / count:.0%})"
    if count < len(cued):
        score = f"{len(cued) - count} without feedback, and {score}"
    if luck >= count:
        return f"{score}: {TOO_FEW}."
    verdict = "above chance" if right > luck else "not above chance"
    return f"{score}, {verdict}: up to {luck} may be luck."
