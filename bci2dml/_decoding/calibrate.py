"""From continuous recordings to a decoder that gives commands."""

from typing import Any

from .._live.calibration import fit_control, open_runs
from .._live.commands import check_rate
from .._live.self_paced import for_pieces
from .._priors.overlap import keep_out
from .decoder import Decoder


def calibrate(
    raws: Any,
    *,
    events: Any = None,
    rest: Any = None,
    false_per_minute: float = 2.0,
    duration: float | None = None,
    **settings: Any,
) -> Decoder:
    """Train a decoder for self-paced control, with rest as a class and a threshold.

    It learns from windows that slide through the tasks and the rests, filtered forward
    only, as they will be in use. The threshold comes from rest that was held out.

    Parameters
    ----------
    raws : mne.io.Raw, path-like, or a list of them
        Unfiltered continuous recordings of one person. They are not changed.
    events : dict, list or None
        Each task's cue and class, as in ``{"T1": "left", "T2": "right"}``. A cue is an
        annotation or a trigger code. None takes the recordings as rest, at least 20 s
        of it, and the classes from ``prior``.
    rest : str, int, list or None
        The events at which rest begins. None takes the time between the tasks.
    false_per_minute : float
        The commands that may be given by mistake in a minute of rest, on average.
    duration : float or None
        How long a task lasts after its cue, in seconds. None takes the annotation's
        duration if that is 2 s or more, and otherwise 4 s. The next cue always ends it.
    **settings
        As for :class:`Decoder`: ``prior``, ``picks``, ``l_freq``, ``h_freq``,
        ``matrix``, ``rank``, ``bipolar`` or ``check_electrodes``. The window lasts
        ``tmax - tmin`` seconds. The defaults here are 1 s and ``matrix="power"``. A
        PhysioNet subject is left out of the motor prior.

    Returns
    -------
    Decoder
        Fitted and causal, with the class ``"rest"`` beside the tasks. Use it with
        :func:`replay`, :meth:`Decoder.stream` or ``bci2dml live``. Print its
        ``verdict_`` for the hits to expect.

    Examples
    --------
    >>> import mne, numpy as np
    >>> from bci2dml import calibrate, simulate_motor_imagery
    >>> trials = simulate_motor_imagery(n_trials=20, span=(2, 4), depth=0.7)
    >>> raw = mne.io.RawArray(np.hstack(trials.get_data()[..., 1:]), trials.info,
    ...                       verbose=False)
    >>> _ = raw.annotations.append(2.5 + 5 * np.arange(20), 2.5, trials.events[:, 2])
    >>> calibrate(raw, events={1: "left", 2: "right"}).class_names_
    ['left', 'rest', 'right']
    """
    check_rate(false_per_minute)
    runs = open_runs(raws)
    decoder = keep_out(Decoder(**settings), list(runs.values()))._sliding()
    recipe = for_pieces(decoder._recipe())
    return decoder._with(
        fit_control(recipe, runs, events, rest, false_per_minute, duration)
    )
