"""Format 4's contents in the terms of format 5."""

from .records import Tree

_LATE_START = 2.0  # seconds; as in BandpassWindow


def from_format_4(trees: dict[str, Tree]) -> dict[str, Tree]:
    """Convert a decoder or filters in place; a prior is the same in both formats."""
    steps = trees["decoder"]["model"] if "decoder" in trees else trees.get("filter")
    if steps is None:
        return trees
    steps["preprocessing"] = None
    if (window := steps["window"]) is not None:
        settings, start = window["settings"], window["input_start"]
        is_automatic = settings["tmin"] == settings["tmax"] == "auto"
        # Only band-passed Epochs could start after 0 without a cue. They were not
        # filtered again, and their times counted from the trigger.
        if is_automatic and settings["cue"] is None and start > 1e-9:
            window["sos"] = None
            if start >= _LATE_START - 1e-6:
                window["times"] = window["times"] - start
        if electrodes := steps["electrodes"]:
            n_channels = len(electrodes["covariance"])
            electrodes["has_full_rank"] = _count_samples(window) > 1.5 * n_channels
    return trees


def _count_samples(window: Tree) -> float:
    """Return the number of independent samples of a window in its band."""
    settings, sfreq = window["settings"], window["sfreq"]
    if sfreq is None:
        return float(window["input_shape"][1])
    bandwidth = (settings["h_freq"] or sfreq / 2) - (settings["l_freq"] or 0)
    return float(2 * bandwidth * len(window["times"]) / sfreq)
