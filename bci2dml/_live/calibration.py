"""From continuous recordings to a model that gives commands."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import mne

from .._fitting.model import Fitted
from .._priors.recipe import Recipe
from .._reading.events import list_events
from .._reading.periods import find_periods, name_cues, open_raw
from .._reading.recordings import naming, require_events
from .._signal.labels import Classes
from .self_paced import cut_pieces, fit_cued, fit_resting
from .stream import NO_THRESHOLD


def open_runs(raws: Any) -> dict[str, mne.io.BaseRaw]:
    """Return one recording or several, by a title for messages."""
    listed = raws if isinstance(raws, list | tuple) else [raws]
    if not listed:
        raise ValueError("raws is empty. Give one recording or more.")
    return {f"Recording {n}": open_raw(raw) for n, raw in enumerate(listed, start=1)}


def fit_control(
    recipe: Recipe,
    runs: Mapping[str, mne.io.BaseRaw],
    events: Any,
    rest: Any,
    false_per_minute: float,
    duration: float | None,
) -> Fitted:
    """Learn from the cued tasks or, without ``events``, align the prior to rest."""
    if events is None:
        copies = [raw.copy() for raw in runs.values()]
        joined = mne.concatenate_raws(copies, verbose="error")
        return fit_resting(recipe, joined, false_per_minute)

    cues = name_cues(events, rest)
    require_events(list(cues), {title: list_events(raw) for title, raw in runs.items()})
    pieces = []
    for title, raw in runs.items():
        with naming(title):
            periods = find_periods(raw, cues, duration, title)
            if not periods:
                require_events(list(cues), {"It": list_events(raw)})
            if (part := cut_pieces(recipe, raw, periods, title)) is not None:
                pieces.append(part)
    model = fit_cued(recipe, pieces, cues, false_per_minute)
    assert model.control is not None
    return replace(model, control=model.control | {"duration": duration})


def classes_of(decoder: Any) -> tuple[Classes, float | None]:
    """Return the classes of a decoder that gives commands, and any task's duration."""
    if not hasattr(decoder, "stream"):
        raise TypeError(
            "Expected a decoder from calibrate, or Decoder(prior=motor_prior()); got "
            f"{type(decoder).__name__}."
        )
    if not hasattr(decoder, "metric_") and (prior := decoder._recipe().prior):
        return prior._classes, None
    if (model := decoder._model).control is None:
        raise ValueError(NO_THRESHOLD)
    return model.classes, model.control["duration"]
