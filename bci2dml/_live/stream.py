"""Online decoding: the latest window's probabilities, drift, commands and learning."""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any, Generic, NamedTuple, TypeVar

import mne
import numpy as np

from .._fitting.model import Fitted
from .._priors.recipe import Recipe
from .._signal.bandpass import AUTO, MIN_COVERAGE
from .._signal.butterworth import mirrored, mirrored_before
from .._signal.channels import list_names
from .._signal.faults import describe_loudness
from .._signal.quality import ODD_POWER
from .._warnings import BCI2DMLWarning, ElectrodeWarning, SignalWarning, pass_on
from .boundary import Boundary
from .commands import STEP, Commands, Control, check_rate
from .feed import Feed, bridge_short_gaps
from .learner import Learned, Learner, Trial
from .self_paced import fit_resting, place_pieces, require_rest, run_up, starting_from

Wrapped = TypeVar("Wrapped")  # the estimator that made a stream

ALIGNING = 30.0  # seconds of signal on which a prior is aligned
KEPT = 10.0  # seconds of signal that a label can reach back
_WINDOWS_FOR_LOUDNESS = 8  # the first ones, which show another gain

NO_THRESHOLD = (
    "This decoder has no class for rest and no threshold, so it cannot give commands. "
    "Train it with bci2dml.calibrate(raws, events=...) or `bci2dml calibrate`."
)


class Update(NamedTuple):
    """What a stream found at one moment; see :meth:`Stream.update`.

    Attributes
    ----------
    time : float
        The window's end, in seconds of signal since the stream began.
    probabilities : ndarray of shape (n_classes,)
        The window's own, in the order of the decoder's ``classes_``.
    evidence : float
        For the leading task, in standard deviations above rest. NaN until enough
        sound windows have followed each other.
    command : str or None
        The name of the class to act on.
    state : {"ok", "stalled", "swamped"}
        Whether the window could be trusted.
    """

    time: float
    probabilities: np.ndarray
    evidence: float
    command: str | None
    state: str


class Stream(Generic[Wrapped]):
    """A decoder's online state. Made by :meth:`Decoder.stream`.

    For self-paced control, hand each chunk to :meth:`update`. For cued trials,
    :meth:`push` the signal and call :meth:`predict_proba` when the decoder's window
    ends, which is ``decoder.window_.times_[-1]`` seconds after the cue.

    Examples
    --------
    >>> from bci2dml import Decoder, simulate_motor_imagery
    >>> epochs = simulate_motor_imagery(n_trials=40, n_runs=1)
    >>> stream = Decoder(causal=True).fit(epochs[:30]).stream()
    >>> stream.push(epochs[30].get_data()[0])
    >>> stream.predict_proba().shape
    (2,)
    """

    def __init__(
        self,
        decoder: Fitted | Recipe,
        recenter: bool,
        false_per_minute: float | None = None,
        wrap: Callable[[Fitted], Wrapped] | None = None,
    ) -> None:
        if false_per_minute is not None:
            check_rate(false_per_minute)
        if isinstance(decoder, Recipe):
            require_rest(decoder)
        elif decoder.window is None:
            raise ValueError(
                "A stream takes the signal, but this decoder was fitted on "
                "covariances. Fit one on the signals."
            )
        elif decoder.window.sos_ is not None and not decoder.window.causal:
            raise ValueError(
                "A stream cannot filter backward in time, as this decoder did in "
                "training. Fit Decoder(causal=True), or for commands use calibrate."
            )
        elif false_per_minute is not None:
            if decoder.control is None:
                raise ValueError(NO_THRESHOLD)
            control = decoder.control | {"false_per_minute": false_per_minute}
            decoder = replace(decoder, control=control)
        self._source, self._recenter, self._wrap = decoder, recenter, wrap
        self._false_per_minute = false_per_minute or 2.0
        self.reset()

    def reset(self) -> None:
        """Forget the signal, the drift and the labels, as for a new recording."""
        self._n_samples = self._n_fresh = 0
        self._state = "ok"
        self._named: set[int] = set()
        self._loudness: list[float] = []
        self._early: list[np.ndarray] = []
        self._info: mne.Info | None = None
        self._is_aligned = False
        if isinstance(self._source, Fitted):
            self._begin(self._source)

    def _begin(self, model: Fitted) -> None:
        assert model.window is not None
        self._first = self._model = model
        self._window, self._length = model.window, len(model.window.times_)
        self._sfreq = model.window.sfreq_ or 1.0
        kept = round((KEPT + 1) * self._sfreq) if model.control else 0
        self._feed = Feed(model.window, self._length + kept)
        self._boundary = Boundary(len(model.classes.names), model.n_unlabelled)
        self._commands = Commands(Control(**model.control)) if model.control else None
        self._learner: Learner | None = None
        self._sound_from = self._n_samples
        self._is_aligned = True

    def interrupt(self) -> None:
        """Note that samples were lost. No window or command spans the gap."""
        if self._is_aligned:
            self._feed.restart()
            self._distrust()

    def push(self, chunk: Any) -> None:
        """Take the next samples.

        Parameters
        ----------
        chunk : ndarray of shape (n_channels, n_samples) or mne.io.Raw
            Unfiltered, at the training rate and in the training units. An array has
            the training input's channels, or only those that were used, in their
            order. A chunk that is refused leaves the stream as it was.
        """
        if (signal := self._read(chunk, gaps=False)) is not None:
            self._append(signal)

    def predict_proba(self) -> np.ndarray:
        """Decode the window that ends at the latest sample.

        Returns
        -------
        ndarray of shape (n_classes,)
            The probabilities, in the order of the decoder's ``classes_``.
        """
        self._require_alignment()
        # As offline, a whole trial is decoded as far as there is one.
        is_whole = self._window.tmax == AUTO
        least = int(MIN_COVERAGE * self._length) if is_whole else self._length
        if (count := self._feed.latest(self._length).shape[1]) < least:
            raise ValueError(
                f"The window is {self._length} samples long, and only {count} have "
                "been pushed. Push more first."
            )
        return self._probabilities(self._decode())

    def _trial_so_far(self, chunk: Any, n_since_cue: int) -> np.ndarray | None:
        """Take samples, some perhaps lost, and decode a trial unless it is faulty."""
        self._append(self._feed.read(chunk, gaps=True))
        scores = self._decode(n_since_cue)
        return self._probabilities(scores) if self._state == "ok" else None

    def update(self, chunk: Any) -> list[Update]:
        """Take the next samples, and decide on a command every 0.25 s of signal.

        Parameters
        ----------
        chunk : ndarray of shape (n_channels, n_samples) or mne.io.Raw
            As for :meth:`push`, of any length. NaN marks a sample that was lost.

        Returns
        -------
        list of Update
            One for each moment of decision in the chunk, and none while a prior is
            being aligned. They do not depend on how the signal is cut into chunks.
        """
        if self._is_aligned and self._commands is None:
            raise ValueError(NO_THRESHOLD)
        if (signal := self._read(chunk, gaps=True)) is None:
            return []
        step, updates = STEP * self._sfreq, []
        while signal.shape[1]:
            due = round(((self._n_samples + 0.5) // step + 1) * step)
            part, signal = np.split(signal, [max(due - self._n_samples, 1)], axis=1)
            self._append(part)
            is_full = self._feed.latest(self._length).shape[1] == self._length
            if self._n_samples >= due and is_full:
                updates.append(self._decide())
        return updates

    def learn(self, label: str, duration: float) -> None:
        """Learn from a trial or a rest that ends at the latest sample.

        The model and its threshold are renewed once every class has been labelled a
        few times, and from then on at each call. Only the latest trials are kept.

        Parameters
        ----------
        label : str
            The class, such as ``"left"`` or ``"rest"``.
        duration : float
            How long ago its cue was, in seconds. At most the last 10 s are used.
        """
        self._require_alignment()
        if self._commands is None:
            raise ValueError(NO_THRESHOLD)
        names = self._model.classes.names
        if (code := self._model.classes.find(str(label))) < 0:
            raise ValueError(
                f"label must be one of {list_names(names)}, got {label!r}."
            )
        if not 0 < duration < np.inf:
            raise ValueError(f"duration must be above 0 seconds, got {duration!r}.")
        lead = run_up(self._window, self._sfreq)
        size, sound = 2 * self._length, self._n_samples - self._sound_from
        pieces = []
        for start in place_pieces(
            -min(duration, KEPT), 0, names[code], size / self._sfreq
        ):
            back = max(round(-start * self._sfreq), size)
            signal = self._feed.latest(back + lead, raw=True)
            if back <= sound and signal.shape[1] == back + lead:
                pieces.append(Trial(signal[:, : lead + size], code))
        if self._learner is None:
            recipe = starting_from(self._first)
            assert recipe.train_window is not None
            start = recipe.train_window[0] - lead / self._sfreq
            rate = self._commands.control.false_per_minute
            self._learner = Learner(recipe, names, self._window.info_, start, rate)
        self._learner.add(pieces)
        if pieces and self._learner.uses_labels:
            self._renew(self._learner.learn(), self._commands)

    def _renew(self, learned: Learned, commands: Commands) -> None:
        if (model := learned.model) is None or model.control is None:
            self._warn(learned.failure)
            return
        first, control = self._first, Control(**model.control)
        commands.renew(replace(control, duration=commands.control.duration))
        self._model = replace(
            model,
            window=first.window,
            classes=first.classes,
            reading=first.reading,
            control=asdict(commands.control),
        )

    @property
    def threshold(self) -> float:
        """The evidence that gives a command; NaN if there is none, or none yet."""
        commands = self._commands if self._is_aligned else None
        return commands.control.threshold if commands else np.nan

    def to_decoder(self) -> Wrapped:
        """Return a decoder with what the stream has aligned and learned so far."""
        self._require_alignment()
        assert self._wrap is not None
        return self._wrap(self._model)

    def _read(self, chunk: Any, gaps: bool) -> np.ndarray | None:
        """Return the signal to decode; None if it all went into aligning the prior."""
        if self._is_aligned:
            return self._feed.read(chunk, gaps=gaps)
        if isinstance(chunk, mne.io.BaseRaw):
            info = self._info or chunk.info
            data = chunk.get_data(info["ch_names"])
        elif (info := self._info) is not None:
            data = np.array(chunk, float)
        if info is None or data.ndim != 2 or len(data) != info["nchan"]:
            raise ValueError(
                "A prior needs the channels' names and the rate, so give the first "
                "chunk as an mne.io.Raw. Later ones may be arrays with its channels."
            )
        self._info = info
        needed = round(ALIGNING * info["sfreq"]) - sum(d.shape[1] for d in self._early)
        self._early.append(data[:, :needed])
        self._n_samples += self._early[-1].shape[1]
        if data.shape[1] < needed:
            return None
        self._align(np.hstack(self._early), info)
        return self._read(data[:, needed:], gaps)

    def _align(self, signal: np.ndarray, info: mne.Info) -> None:
        assert isinstance(self._source, Recipe)
        self._early = []
        bridged = bridge_short_gaps(signal, info["sfreq"])
        finite = np.isfinite(bridged)
        raw = mne.io.RawArray(np.where(finite, bridged, 0), info, verbose="error")
        dead = ~finite.any(axis=1)
        raw.info["bads"] = sorted(
            {*info["bads"], *np.array(raw.ch_names)[dead].tolist()}
        )
        edges = np.flatnonzero(np.diff(np.r_[1, finite[~dead].all(axis=0), 1]))
        starts, stops = edges.reshape(-1, 2).T / info["sfreq"]
        raw.annotations.append(starts, stops - starts, ["BAD_lost"] * len(starts))
        self._begin(fit_resting(self._source, raw, self._false_per_minute))
        self._feed.append(self._feed.read(signal, gaps=True))

    def _require_alignment(self) -> None:
        if not self._is_aligned:
            raise ValueError(
                f"The prior is aligned on the first {ALIGNING:g} s of signal, which "
                "should be mostly rest. Push more first."
            )

    def _append(self, signal: np.ndarray) -> None:
        self._feed.append(signal)
        self._n_samples += signal.shape[1]
        self._n_fresh += signal.shape[1]

    def _decode(self, n_since_cue: int | None = None) -> np.ndarray:
        """Return the latest window's scores, and say once what is newly wrong.

        Of a trial that is still running, only the moments so far have a weight.
        """
        model, size = self._model, n_since_cue or self._length
        signals = [self._feed.latest(size, raw=raw) for raw in (False, True)]
        absent = self._feed.whole_for < (count := signals[0].shape[1])
        if count < self._length:
            fill = mirrored if n_since_cue else mirrored_before
            signals = [s[:, fill(count, self._length)] for s in signals]
            if n_since_cue:
                model = replace(model, metric=model.metric.until(count / self._length))
        window, faults = model.screen(signals[0][None], absent, signals[1][None])
        stalled = faults.stalled[0] or absent.all()
        state = "stalled" if stalled else "swamped" if faults.swamped[0] else "ok"
        if self._has_amplitude_jump(signals[0][None]):
            state = "swamped"
        failing = set(np.flatnonzero(faults.failing[0]).tolist())
        if state != "ok":
            self._distrust()
            if self._state == "ok":
                self._warn(_TROUBLE[state] + " Its probabilities mean nothing.")
        elif new := sorted(failing - self._named):
            self._named.update(new)
            names = self._window.ch_names_ or self._window.picks_
            self._warn(
                "Decoding without channels that are missing, marked bad or failing: "
                f"{list_names(names[row] for row in new)}. Check their contact.",
                ElectrodeWarning,
            )
        self._state = state
        self._watch_loudness(window)
        return model.scores(window)[0]

    def _distrust(self) -> None:
        self._sound_from = self._n_samples
        if self._commands:
            self._commands.pause()

    def _watch_loudness(self, window: np.ndarray) -> None:
        assert self._model.electrodes is not None
        if len(self._loudness) < _WINDOWS_FOR_LOUDNESS and self._state == "ok":
            self._loudness.append(self._model.electrodes.loudness(window)[0])
            is_last = len(self._loudness) == _WINDOWS_FOR_LOUDNESS
            is_checked = is_last and not self._model.any_gain
            if is_checked and (message := describe_loudness(np.array(self._loudness))):
                self._warn(message)

    def _has_amplitude_jump(self, window: np.ndarray) -> bool:
        """Return True if ``window`` has over 20 times the first windows' amplitude."""
        assert self._model.electrodes is not None
        amplitude = self._model.electrodes.loudness(window)[0]
        return amplitude > ODD_POWER**0.5 * np.median(self._loudness or np.inf)

    def _warn(
        self, message: str, category: type[BCI2DMLWarning] = SignalWarning
    ) -> None:
        unit = "s" if self._window.sfreq_ else "samples"
        when = f"At {self._n_samples / self._sfreq:.1f} {unit}"
        pass_on(category(message, when))

    def _probabilities(self, scores: np.ndarray) -> np.ndarray:
        if self._recenter:
            # A window counts by its new samples, so asking often changes little.
            weight = (
                min(self._n_fresh / self._length, 1.0) if self._state == "ok" else 0
            )
            scores = self._boundary.follow(scores, weight)
        self._n_fresh = 0
        return self._model.readout.probabilities(scores)

    def _decide(self) -> Update:
        assert self._commands is not None
        scores = self._decode()
        sound = self._state == "ok"
        evidence, code = self._commands.decide(scores) if sound else (np.nan, None)
        return Update(
            self._n_samples / self._sfreq,
            self._probabilities(scores),
            float(evidence),
            None if code is None else self._model.classes.names[code],
            self._state,
        )


_TROUBLE = {
    "stalled": "The signal is stalled in this window: it stops or repeats one value.",
    "swamped": "The signal is swamped in this window: too many channels fail, or it is "
    "far louder or quieter than in training, as in other units.",
}
