"""XDF, as Lab Streaming Layer records it: one stream of signal, and its markers."""

import logging
import math
import re
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import mne
import numpy as np
import pyxdf
from scipy.ndimage import median_filter

from .._signal.channels import list_names
from .._signal.description import numbered_names, stated_type
from .._warnings import warn
from .failures import explaining
from .marks import annotate_by_clock
from .triggers import find_cues

Stream = dict[str, Any]

_PAUSE = 0.25  # seconds between two samples; a shorter gap loses no trial
_SMOOTHING = 1.0  # seconds of time stamps, over which their jitter is taken out
_NOMINAL_ENOUGH = 0.01  # a measured rate this close is the amplifier's nominal one
_MARKER_TYPE = re.compile(r"marker|event|trig|trg|stim", re.IGNORECASE)


def read_xdf(path: Path, options: dict[str, Any]) -> tuple[Any, dict[str, str]]:
    """Return the EEG stream with the markers as annotations, and its stated units.

    The option ``stream`` names the stream to open, and ``salvage`` accepts what is
    left of a damaged file. The others go to ``pyxdf.load_xdf``.
    """
    # pyxdf would lay one line through the stamps, which hides lost samples.
    options = {"dejitter_timestamps": False} | options
    pause = options.pop("jitter_break_threshold_seconds", _PAUSE)
    wanted, salvage = options.pop("stream", None), options.pop("salvage", False)
    streams = [s for s in _load(path, options, salvage) if len(s["time_stamps"])]
    signal = _choose_signal(streams, wanted)
    if "footer" not in signal:
        warn("The recording was not closed, so its end may be missing.")
    names, types, units, scales = _describe_channels(signal)
    rate = _choose_rate(signal, pause)
    raw = mne.io.RawArray(
        np.multiply(signal["time_series"].T, scales[:, None], order="C"),
        mne.create_info(names, rate, types),
    )

    markers = [s for s in streams if s is not signal and _holds_markers(s)]
    marks = mne.Annotations([], [], [])
    for stream in markers:
        times, texts = _read_markers(stream)
        prefix = f"{_field(stream['info'], 'name')}/" if len(markers) > 1 else ""
        marks.append(times, 0, [prefix + text for text in texts])
    annotate_by_clock(raw, _without_jitter(signal["time_stamps"], rate), marks, pause)
    return raw, dict(zip(raw.ch_names, units, strict=True))


def _load(path: Path, options: dict[str, Any], salvage: bool) -> list[Stream]:
    # pyxdf reports a broken chunk only to its log, and reads on.
    log, logger = BufferingHandler(capacity=2**31), logging.getLogger("pyxdf")
    log.setLevel(logging.ERROR)
    logger.addHandler(log)
    try:
        with explaining(path):
            streams, _ = pyxdf.load_xdf(path, **options)
    finally:
        logger.removeHandler(log)
    if log.buffer and not salvage:
        raise ValueError(
            "The file is truncated or damaged: a chunk of it cannot be read. Copy it "
            "again, or use what is left with --reader salvage=true."
        )
    return streams


def _field(element: Any, *path: str) -> Any:
    """Return the first value under a path of XML tags, or "" where there is none."""
    for tag in path:
        element = (element.get(tag) or [""])[0] if isinstance(element, dict) else ""
    return element or ""


def _nominal_rate(stream: Stream) -> float:
    return float(_field(stream["info"], "nominal_srate"))


def _holds_markers(stream: Stream) -> bool:
    info = stream["info"]
    return bool(
        _field(info, "channel_format") == "string"
        or _MARKER_TYPE.search(_field(info, "type"))
        or (not _nominal_rate(stream) and int(_field(info, "channel_count")) == 1)
    )


def _choose_signal(streams: list[Stream], wanted: object) -> Stream:
    signals = [
        s for s in streams if not _holds_markers(s) and len(s["time_stamps"]) > 1
    ]
    if wanted is None:
        eeg = [s for s in signals if _field(s["info"], "type").lower() == "eeg"]
        chosen = eeg or signals
    else:
        chosen = [
            s
            for s in signals
            if str(wanted) in (_field(s["info"], "name"), str(s["info"]["stream_id"]))
        ]
    if len(chosen) == 1:
        return chosen[0]
    if not signals:
        raise ValueError(
            "No stream in the file holds a signal. Check that the amplifier's stream "
            "was among those recorded."
        )
    listed = (
        f"{_field(s['info'], 'name')} ({s['info']['stream_id']})" for s in signals
    )
    raise ValueError(
        f"The file's streams of signal are {list_names(listed)}. Choose one by its "
        "name or its number, with --reader stream=NAME."
    )


def _describe_channels(
    stream: Stream,
) -> tuple[list[str], list[str], list[str], np.ndarray]:
    """Return the channels' names, types in MNE, units and the factors to those."""
    n_channels = stream["time_series"].shape[1]
    listing = _field(stream["info"], "desc", "channels")
    channels = listing.get("channel", []) if isinstance(listing, dict) else []
    if channels and len(channels) != n_channels:
        warn(f"{len(channels)} of {n_channels} channels are described, so none is.")
    if len(channels) != n_channels:
        channels = [{}] * n_channels
    names = numbered_names([_field(c, "label") or _field(c, "name") for c in channels])
    types = [stated_type(_field(channel, "type")) for channel in channels]
    # Counts become the stated unit by a factor of their own.
    scales = np.array([float(_field(c, "scaling_factor") or 1) for c in channels])
    return names, types, [_field(channel, "unit") for channel in channels], scales


def _without_jitter(stamps: np.ndarray, rate: float) -> np.ndarray:
    """Smooth time stamps by a running median, which keeps the steps of lost samples."""
    steady = np.arange(len(stamps)) / rate
    size = min(round(_SMOOTHING * rate), len(stamps)) | 1
    return steady + median_filter(stamps - steady, size, mode="reflect")


def _choose_rate(stream: Stream, pause: float) -> float:
    """Prefer the nominal rate, which runs share; cues are placed by time anyway."""
    stamps, nominal = stream["time_stamps"], _nominal_rate(stream)
    # Over many short spans, of which few hold a pause or a lost stretch.
    span = max(min(round(4 * pause * (nominal or 100)), len(stamps) // 2), 1)
    seconds = np.median(stamps[span:] - stamps[:-span])
    measured = span / seconds if seconds > 0 else nominal
    if math.isclose(measured, nominal, rel_tol=_NOMINAL_ENOUGH):
        return nominal
    warn(
        f"The stream states {nominal:g} Hz, but its samples came at {measured:.2f} Hz, "
        "which is taken as its rate. Samples may have been lost."
    )
    return measured


def _read_markers(stream: Stream) -> tuple[np.ndarray, list[str]]:
    times, rows = stream["time_stamps"], stream["time_series"]
    rate = _nominal_rate(stream)
    if isinstance(rows, list):
        texts = ["/".join(filter(None, map(str.strip, row))) for row in rows]
    elif rate and len(times) > 1 + rate * np.ptp(times) / 2:  # sampled without a stop
        samples, _, codes = find_cues(rows[:, 0].round().astype(int), rate).T
        times, texts = times[samples], list(map(str, codes))
    else:
        texts = ["/".join(f"{value:.10g}" for value in row) for row in rows]
    return times[[bool(text) for text in texts]], list(filter(None, texts))
