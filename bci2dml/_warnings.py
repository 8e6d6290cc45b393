"""The package's warnings. Each says what was done; none excuses a wrong number."""

import inspect
import warnings
from collections.abc import Hashable, Iterable
from pathlib import Path

_PACKAGE = str(Path(__file__).parent)


class BCI2DMLWarning(UserWarning):
    """Something was done to the input, or seen in it, that is worth knowing.

    All of the package's warnings are of this class, so one filter catches them.

    Parameters
    ----------
    finding : str
        What was seen or done.
    where : str
        The file or the moment, which is written before the finding.
    kind : hashable
        What the repeats of one warning share, whatever their trials and counts.

    Examples
    --------
    >>> import warnings, bci2dml
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", bci2dml.BCI2DMLWarning)
    ...     warnings.simplefilter("ignore", bci2dml.ElectrodeWarning)
    """

    def __init__(self, finding: str, where: str = "", kind: Hashable = None) -> None:
        super().__init__(f"{where}: {finding}" if where else finding)
        self.finding, self.kind = finding, kind or finding


class LeftOutWarning(BCI2DMLWarning):
    """Some trials, channels, events, runs or people were not used, or not scored."""


class ElectrodeWarning(BCI2DMLWarning):
    """Missing, bad or failing channels were rebuilt from the others."""


class SignalWarning(BCI2DMLWarning):
    """The signal has a fault, such as a flat channel, a stall or an earlier filter."""


class DesignWarning(BCI2DMLWarning):
    """The order or the number of the trials limits what a score can show."""


class SwapWarning(BCI2DMLWarning):
    """The labels contradict the prior, as if two classes or sides were exchanged."""


def warn(
    finding: str, category: type[BCI2DMLWarning] = BCI2DMLWarning, where: str = ""
) -> None:
    """Give a warning whose kind is the line that gives it."""
    caller = inspect.currentframe().f_back  # type: ignore[union-attr]
    assert caller is not None
    pass_on(category(finding, where, (caller.f_code.co_filename, caller.f_lineno)))


def pass_on(warning: Warning | str) -> None:
    """Give a warning, as coming from the line that called the package."""
    frame, level, outermost = inspect.currentframe(), 1, 1
    while frame is not None:
        if frame.f_code.co_filename.startswith(_PACKAGE):
            outermost = level
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=outermost + 1)


def as_ours(caught: Iterable[warnings.WarningMessage]) -> list[BCI2DMLWarning]:
    """Return the warnings that are about the data, ours and MNE's, each once."""
    found = {
        str(each.message): each.message
        for each in caught
        if issubclass(each.category, UserWarning | RuntimeWarning)
    }
    return [
        each if isinstance(each, BCI2DMLWarning) else BCI2DMLWarning(text)
        for text, each in found.items()
    ]
