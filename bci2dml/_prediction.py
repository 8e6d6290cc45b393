"""Applying a saved decoder, or a prior, to a recording on disk."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import mne
import numpy as np
import pandas as pd
from sklearn.base import clone

from ._decoding.decoder import Decoder
from ._fitting.model import Fitted
from ._fitting.swap import describe_swap
from ._live.boundary import follow_boundary
from ._priors.classes import is_other_task
from ._priors.overlap import keep_out
from ._priors.people import is_motor
from ._reading.epoching import cut_trials
from ._reading.events import (
    FOR_FILES,
    event_names,
    events_for,
    list_events,
    match_events,
)
from ._reading.formats import Recording, open_recording
from ._reading.recordings import naming, require_events
from ._reading.remembered import open_as_before
from ._signal.bandpass import AUTO
from ._signal.channels import list_names
from ._signal.copies import find_known, fingerprint_trials
from ._signal.faults import find_decoded
from ._signal.labels import Classes, class_key
from ._signal.trials import read_trials
from ._warnings import LeftOutWarning, SwapWarning, warn


def save_with_events(
    decoder: Decoder,
    classes: Mapping[str, str],
    path: Path,
    reading: dict[str, Any] | None = None,
) -> None:
    """Save a decoder, with the cues of its classes and how its files were read."""
    model = decoder._model
    names = list(model.classes.names)
    cues = events_for(classes, "") or {
        cue.rpartition(FOR_FILES)[2]: name for cue, name in classes.items()
    }
    events = {cue: names.index(name) for cue, name in cues.items() if name in names}
    noted = replace(
        model, classes=replace(model.classes, events=events), reading=reading
    )
    decoder._with(noted).save(path, overwrite=True)


def open_for(
    decoder: Decoder, path: Path, options: Mapping[str, Any] | None
) -> Recording:
    """Open a file as a decoder's training files were, unless the options differ."""
    if not hasattr(decoder, "classes_") or decoder.window_ is None:
        return open_recording(path, options)
    return open_as_before(
        path, options, decoder._model.reading, decoder.window_.ch_names_
    )


def predict_recording(
    decoder: Decoder,
    path: Path,
    cues: Mapping[str, str] | None,
    options: Mapping[str, Any] | None = None,
    *,
    adapt: bool = False,
) -> pd.DataFrame:
    """Return a row for each trial: its event, the prediction and the probabilities.

    An unfitted decoder's prior is aligned to the trials, and with ``adapt`` so is a
    fitted decoder. ``cues`` gives the class of each event to use; None means the events
    of training. A column ``correct`` is filled for the classes that the decoder knows,
    in trials that it did not learn from. ``options`` go to the file's reader.
    """
    is_fitted = hasattr(decoder, "classes_")
    if is_fitted:
        window, classes = decoder.window_, decoder._model.classes
        optional: Collection[str] = ()
    else:
        recipe = decoder._recipe()
        window, prior = recipe.window, recipe.prior
        assert prior is not None
        classes, optional = prior._classes, prior._optional
    assert window is not None
    with naming(path):
        recording = open_for(decoder, path, options)
        found = list_events(recording)
        if cues is None:
            cues = _training_events(classes, optional, recording, found)
        else:
            require_events(list(cues), {path: found})
        cues = {cue: _spell(name, classes) for cue, name in cues.items()}
        epochs = cut_trials(recording, found, cues, window, path.name)
        events = pd.Series(event_names(epochs))
        if not is_fitted:
            pairs = zip(_names(classes), classes.names, strict=True)
            named = [own for name, own in pairs if (events == name).any()]
            if len(named) < 2:  # such as one hand against the feet
                named += filter(is_other_task, sorted(set(events) - {*_names(classes)}))
            if prior and is_motor(prior):  # the whole file shows best whose it is
                decoder = keep_out(decoder, [recording])
            decoder = clone(decoder).fit_unlabeled(
                _for_alignment(epochs, events, [*_names(classes), *named]),
                classes=named if len(named) > 1 else None,
            )
        elif adapt:
            decoder = decoder.adapt(_for_alignment(epochs, events, _names(classes)))
        model = decoder._model
        scores = model.scores(windows := model.windows(epochs))
        if model.n_unlabelled and is_fitted and not adapt:
            scores = follow_boundary(scores, model.n_unlabelled)
        probabilities = model.readout.probabilities(scores)

    names = _names(decoder._model.classes)
    table = pd.DataFrame({"trial": np.arange(len(epochs))})
    if isinstance(recording, mne.io.BaseRaw):
        samples = epochs.events[:, 0] - recording.first_samp
        table["onset"] = samples / recording.info["sfreq"]
    table["event"] = events
    table["prediction"] = np.array(names)[probabilities.argmax(axis=1)]
    is_scored = _can_be_scored(model, epochs) & find_decoded(windows)
    _mark_correct(table, names, is_scored)
    truth = events.map(lambda name: names.index(name) if name in names else -1)
    if model.n_unlabelled and (swap := describe_swap(scores, truth.to_numpy(), model)):
        warn(swap, SwapWarning)
    table[[f"p({name})" for name in names]] = probabilities
    return table


def _can_be_scored(model: Fitted, epochs: mne.BaseEpochs) -> np.ndarray:
    """Return a mask of the trials that are new to a model, and were not aborted."""
    assert model.window is not None
    trials = read_trials(epochs)
    found = find_known(fingerprint_trials(trials, model.window), model.fingerprints)
    if (seen := found.sum(axis=0) > 0).any():
        warn(
            f"The decoder or its prior learned from {seen.sum()} of these {len(seen)} "
            "trials, so those are predicted but not scored. For their held-out score, "
            "use decode.",
            LeftOutWarning,
        )
    if not model.kind.measures_power or model.window.tmax == AUTO:
        return ~seen  # an automatic window does not decode a trial that is too short
    return ~seen & model.window._find_complete(trials)


def _mark_correct(table: pd.DataFrame, names: list[str], is_fair: np.ndarray) -> None:
    events = table["event"]
    is_known = events.isin(names)
    if (scored := is_known & is_fair).any():
        table["correct"] = (events == table["prediction"]).where(scored)
    if is_known.any() and not is_known.all():
        warn(
            f"The classes are {list_names(names)}, so the trials of "
            f"{list_names(events[~is_known].unique())} are predicted but not scored.",
            LeftOutWarning,
        )


def _names(classes: Classes) -> list[str]:
    """Return the classes' names; an event code is called after its event."""
    aliases = map(classes.aliases, range(len(classes.names)))
    return [
        names[-1] if classes.are_event_codes and names[0].isdecimal() else names[0]
        for names in aliases
    ]


def _spell(name: str, classes: Classes) -> str:
    """Return the class that a name, an event of training or a label stands for."""
    names, labels = _names(classes), [str(label) for label in classes.labels]
    if name in names:
        return name
    if (index := classes.find(name)) >= 0:
        return names[index]
    return names[labels.index(name)] if name in labels else name


def _for_alignment(
    epochs: mne.BaseEpochs, events: pd.Series, names: Collection[str]
) -> mne.BaseEpochs:
    """Return the trials without those of other events, which would shift the scores."""
    known = events.isin(names)
    return epochs[known.to_numpy()] if events[known].nunique() > 1 else epochs


def _training_events(
    classes: Classes,
    optional: Collection[str],
    recording: Recording,
    found: Collection[str],
) -> dict[str, str]:
    """Return the file's events that stand for the classes, or else all."""
    names = _names(classes)
    noted = {event: names[index] for event, index in (classes.events or {}).items()}
    # Numbers that the user chose as labels are not the names of events.
    named = {n: n for n in names if n not in optional and not (noted and n.isdecimal())}
    for wanted in (noted, named):
        if cues := _find_cues(wanted, found):
            return cues
    if cues := _match_codes(classes, recording, found):
        return cues
    if found:
        warn(
            f"The file has none of the events of training ({list_names(noted or named)}"
            "), so every event is taken as a cue. Choose among them with --events."
        )
    return {event: event for event in found}


def _find_cues(wanted: Mapping[str, str], found: Collection[str]) -> dict[str, str]:
    """Return the wanted events that a file has, in its own spelling if need be."""
    cues = {cue: name for cue, name in wanted.items() if match_events(cue, found)}
    lacking = {class_key(cue): name for cue, name in wanted.items() if cue not in cues}
    for event in found:
        keys = lacking.keys() & map(class_key, [event, *event.split("/")])
        if len(keys) == 1:
            cues.setdefault(event, lacking[keys.pop()])
    return cues


def _match_codes(
    classes: Classes, recording: Recording, found: Collection[str]
) -> dict[str, str]:
    """Return the file's events whose codes the decoder was fitted on."""
    if classes.events and not classes.are_event_codes:
        return {}
    names = dict(zip(map(str, classes.labels), _names(classes), strict=True))
    if not isinstance(recording, mne.BaseEpochs):
        return _find_cues(names, found)
    codes = {event: str(code) for event, code in recording.event_id.items()}
    cues = {event: names[code] for event, code in codes.items() if code in names}
    if pairs := [f"{e}={n}" for e, n in cues.items() if codes[e] not in (e, n)]:
        raise ValueError(
            "No event has a class's name. If the codes are those of training, say so "
            f"with --events {','.join(pairs)}."
        )
    return cues
