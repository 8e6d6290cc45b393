"""Scores from what should hold less: one scalp region, or the signal before the cue."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.base import clone

from .._fitting.windows import Windows
from .._inspection.scalp import REGIONS, electrodes, region
from .._signal.butterworth import filter_window
from .._signal.trials import Trials
from .refits import Refits

_SHORTEST_REST = 0.3  # seconds
_FEWEST_CHANNELS = 2
BEFORE_CUE = "before the cue"


def score_controls(refits: Refits, trials: Trials) -> pd.DataFrame:
    """Return each control's ``n_channels`` and ``roc_auc``, fitted without a prior."""
    rows, truth = {}, refits.labellings()
    for name, windows in _controls(refits.windows, trials):
        # A dead region or a zeroed baseline has no score.
        if windows.data.std(axis=0).max() > 1e-6 * refits.windows.data[:10].std():
            control = replace(refits, windows=windows)
            fits = (fit for fold in control.folds for fit in control.fit(fold, truth))
            scores = [fit.score().roc_auc for fit in fits]
            rows[name] = windows.data.shape[1], np.mean(scores)
    return pd.DataFrame.from_dict(rows, "index", columns=["n_channels", "roc_auc"])


def _controls(windows: Windows, trials: Trials) -> Iterator[tuple[str, Windows]]:
    info = windows.window and windows.window.info_
    assert info is not None
    regions = np.array([region(name) for name in electrodes(info)])
    for name in REGIONS:
        if _FEWEST_CHANNELS <= np.sum(regions == name) < len(regions):
            yield name, windows.pick(regions == name)
    if (rest := before_cue(windows, trials)) is not None:
        yield BEFORE_CUE, rest


def before_cue(windows: Windows, trials: Trials) -> Windows | None:
    """Return windows that end at the cue, if the trials begin early enough."""
    window, (part,) = windows.window, trials.arrays
    assert window is not None and window.sfreq_ is not None
    channels, inside = window._locate(part)
    cue = inside.start - round(window.times_[0] * window.sfreq_)
    if window.times_[0] < 0 or cue < _SHORTEST_REST * window.sfreq_:
        return None
    # Cut first, or a zero-phase filter would carry the response back in time.
    early = part.data[windows.usable, :, :cue]
    last = slice(max(cue - len(window.times_), 0), cue)
    data = raw = early[:, channels, last]
    if window.sos_ is not None:
        data = filter_window(early, channels, last, window.sos_, window.causal)
    data, raw = window._scale(data), window._scale(raw)
    matrix = clone(windows.matrix)
    if "onset" in matrix.get_params():  # no course starts here
        matrix.set_params(onset=None)
    return replace(windows, matrix=matrix, data=data, raw=raw, longer=None, route=None)
