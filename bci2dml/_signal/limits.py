"""The sizes that are supported, and quick refusals of those that are not."""

import psutil

MAX_CHANNELS = 512
MAX_SFREQ = 10_000.0
MAX_TRIALS = 50_000

_GIB = 2**30
# Smaller jobs are not checked, since reading the free memory takes longer than they do.
_SMALL_REQUEST = 2**26


def check_size(n_trials: int, n_channels: int, sfreq: float | None) -> None:
    """Refuse a training set that is past the supported sizes."""
    if n_channels > MAX_CHANNELS:
        raise ValueError(
            f"The trials have {n_channels} channels, and at most {MAX_CHANNELS} are "
            "supported. Choose fewer with picks. If these are samples, not channels, "
            "put the axes in the order (n_trials, n_channels, n_times)."
        )
    if sfreq is not None and sfreq > MAX_SFREQ:
        raise ValueError(
            f"The sampling rate is {sfreq:g} Hz, and at most {MAX_SFREQ:g} Hz is "
            "supported. Resample first, for example with epochs.resample(250)."
        )
    if n_trials > MAX_TRIALS:
        raise ValueError(
            f"There are {n_trials} trials, and at most {MAX_TRIALS} are supported in "
            "one fit. Train on fewer trials."
        )


def _free_memory() -> int:
    """Return the bytes that are free, within any ``ulimit -v`` on this process."""
    free, process = psutil.virtual_memory().available, psutil.Process()
    if not hasattr(psutil, "RLIMIT_AS"):  # Windows and macOS have none
        return free
    if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) == psutil.RLIM_INFINITY:
        return free
    return min(free, limit - process.memory_info().vms)


def require_memory(n_bytes: float, *, task: str, reduce: str) -> None:
    """Raise MemoryError if ``task`` needs more memory than is free.

    The message reads "``task`` needs about N GiB ... Reduce ``reduce``."
    """
    if n_bytes < _SMALL_REQUEST:
        return
    available = _free_memory()
    if n_bytes > available:
        raise MemoryError(
            f"{task} needs about {n_bytes / _GIB:.1f} GiB of memory, and "
            f"{available / _GIB:.1f} GiB is free. Reduce {reduce}."
        )
