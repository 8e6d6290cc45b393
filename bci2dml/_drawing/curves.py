"""Drawing V's curves in Hz and seconds."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .._meaning.temporal import Curve
from .._signal.bandpass import BandpassWindow
from .style import shade_outside


@dataclass(frozen=True)
class Units:
    """What turns samples into seconds, and cycles per sample into Hz."""

    window: BandpassWindow | None
    sfreq: float | None

    def convert(self, name: str, curve: Curve) -> Curve:
        """Return one of V's curves along the axis that :meth:`axis` names."""
        rate = self.sfreq or 1
        if name in ("frequency", "gain"):
            return curve._replace(places=curve.places * rate)
        start = self._start if name == "time" else None
        return curve._replace(places=curve.places / rate + (start or 0))

    def axis(self, name: str) -> str:
        """Return the label of a curve's horizontal axis."""
        unit = "s" if self.sfreq else "samples"
        if name in ("frequency", "gain"):
            return f"Frequency ({'Hz' if self.sfreq else 'cycles per sample'})"
        if name == "kernel":
            return f"Lag ({unit})"
        origin = "in the window" if self._start is None else "from the cue"
        return f"Time {origin} ({unit})"

    def mark_band(self, ax: Axes) -> None:
        """Show the band with a margin, and shade what the band-pass removes."""
        ax.locator_params(axis="x", steps=[1, 2, 5, 10], nbins=8)
        if self.window is not None:
            low, high = ax.get_xlim()
            start, stop = self.window.l_freq or 0, self.window.h_freq or high
            margin = (stop - start) / 5
            ax.set_xlim(max(low, start - margin), min(high, stop + margin))
            shade_outside(ax, start, stop)

    @property
    def _start(self) -> float | None:
        window = self.window
        return window.times_[0] if window is not None and window.sfreq_ else None


def draw_curve(ax: Axes, curve: Curve, color: str, **style: Any) -> Any:
    """Draw a line, or steps with a dot for each weight."""
    places, values = curve
    if curve.stepped:
        ax.stairs(values, places, baseline=None, color=color, linewidth=1.6, zorder=3)
        places = (places[1:] + places[:-1]) / 2
    if curve.stepped or len(places) == 1:
        style |= {"marker": "o", "markersize": 3.5, "linestyle": ""}
    (line,) = ax.plot(places, values, color=color, linewidth=1.6, zorder=3, **style)
    if np.ptp(curve.places):
        ax.set_xlim(curve.places[0], curve.places[-1])
    return line
