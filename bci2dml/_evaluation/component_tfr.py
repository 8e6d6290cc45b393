"""The components' power over time and frequency, as MNE's own container."""

from typing import Any

import mne
import numpy as np
from mne.time_frequency import EpochsTFR, EpochsTFRArray
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from .._decoding.decoder import Decoder
from .._decoding.filter_base import FilterTransformer
from .._inspection.components import require_components
from .._inspection.inspected import Inspected
from .._inspection.time_frequency import PowerMap
from .._priors.overlap import keep_out, recordings_in
from .._signal.bandpass import channel_names
from .._signal.trials import read_trials
from .held_out import Roles, find_classes, hold_out
from .refits import refits_in
from .responses import Responses
from .scoring import warn_once
from .session import make_session


def component_tfr(
    epochs: Any,
    y: Any = None,
    *,
    decoder: Decoder | FilterTransformer | Pipeline | None = None,
    baseline: tuple[float | None, float | None] | None = None,
    runs: Any = None,
) -> EpochsTFR:
    """Compute each component's power over time and frequency, in held-out trials.

    Each trial is seen through spatial filters that were learned without its run, or
    without its fold of a single run. The values are logarithms, so that ``average()``
    gives a mean that no loud trial rules. To test them, use
    :func:`bci2dml.viz.check_components`: a test that only shuffles these trials finds
    too much, since the folds learned from each other's labels.

    Parameters
    ----------
    epochs : mne.Epochs or list of mne.Epochs
        The trials, unfiltered, and best with a second before the cue. A list holds one
        Epochs for each run.
    y : array-like of shape (n_trials,) or None
        The labels to learn from. None takes the events.
    decoder : Decoder, RTDBMLFilter, SpatioTemporalFilter, Pipeline or None
        The settings; it is not changed. A pipeline must start with one of the others.
        None means ``Decoder()``.
    baseline : (float or None, float or None) or None
        What 0 dB is, in seconds from the cue; None for an end is that of the trials.
        None takes all before the cue or, if that is under 0.5 s, the whole trial.
    runs : array-like of shape (n_trials,) or None
        Each trial's run. None takes ``epochs.metadata["run"]`` if there is one.

    Returns
    -------
    mne.time_frequency.EpochsTFR
        Of shape (n_trials, n_components, n_frequencies, n_times), in dB, with the
        trials' events and metadata. Its channels are the components, the leading one
        first. Each is named by its number, its peak and the class that stands out in
        it, as in ``"1 C3 right_hand"``. Trials that are constant or absurdly loud are
        left out.

    Examples
    --------
    >>> from bci2dml import component_tfr, simulate_motor_imagery
    >>> tfr = component_tfr(simulate_motor_imagery(n_trials=60, depth=0.7))
    >>> sorted(name[2:] for name in tfr.ch_names[:2])
    ['C3 right_hand', 'C4 left_hand']
    >>> right = tfr["right_hand"].average()
    """
    decoder = Decoder() if decoder is None else decoder
    if isinstance(decoder, Pipeline):
        decoder = decoder[0]
    is_ours = isinstance(decoder, Decoder | FilterTransformer)
    if not is_ours or not decoder._recipe().kind.takes_signal:
        raise TypeError(
            "decoder must be a Decoder that takes signals, an RTDBMLFilter or a "
            f"SpatioTemporalFilter; got {decoder!r}."
        )
    session = make_session(epochs, y, runs)
    recipe = keep_out(clone(decoder), recordings_in(epochs))._recipe()
    with warn_once({}):
        windows = recipe.cut(read_trials(session.epochs))
        refits = refits_in(session, recipe, windows)
        trials, truth = session.select(windows.usable).epochs, refits.labellings()
        (whole,) = refits.fit(refits.everything, truth)
        model, patterns = whole.model, Inspected([], whole.model).learned.patterns
        require_components(patterns)
        roles = Roles.of(
            find_classes(model, [whole.samples.decoded], whole.train_codes)
        )
        fits = hold_out(refits, truth, roles)
        responses = Responses.of_power(model, trials, refits, fits, baseline)
        maps, _ = responses.look(patterns, truth[:, None] == roles.classes[:, None])

    grid, classes = responses.grid, refits.labels.classes.names
    assert isinstance(grid, PowerMap) and model.window is not None
    peaks = np.array(channel_names(model.window))[abs(patterns).argmax(axis=1)]
    names = [
        f"{index + 1} {peak} {classes[code]}"
        for index, (peak, code) in enumerate(zip(peaks, roles.classes, strict=True))
    ]
    info = mne.create_info(names, 1 / np.diff(grid.times)[0], "eeg")
    info["description"] = f"dB against {grid.reference}, in held-out trials"
    return EpochsTFRArray(
        info,
        maps.swapaxes(0, 1).astype(float),
        grid.times,
        grid.frequencies,
        method="welch",
        events=trials.events.copy(),
        event_id=dict(trials.event_id),
        selection=trials.selection.copy(),
        drop_log=trials.drop_log,
        metadata=None if trials.metadata is None else trials.metadata.copy(),
    )
