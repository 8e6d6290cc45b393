"""Recognising components that look like eyes, muscle or posterior alpha."""

import re
from collections.abc import Collection, Iterator

import numpy as np

from .components import Components
from .scalp import electrodes, region
from .sources import Sources

# Components with a smaller share than this hardly bear on a decision.
_SMALLEST_SHARE = 0.1
_NEAR_EYES = re.compile(r"N|Fp|AFp|AF[78]|AF(9|10)|F([78]|9|10)$")
_ALPHA, _ALPHA_FLANKS = (8, 13), ((4, 6.5), (15, 19))
# The brain's power falls from the first band to the second, and muscle's does not.
_MUSCLE_BANDS = ((7, 20), (28, 45))


def find_artefacts(
    components: Components, sources: Sources, reproduced: Collection[int] = ()
) -> Iterator[str]:
    """Yield a warning for each important component that may not be what is sought.

    These are rules of thumb, from where a pattern peaks and from its spectrum. A
    component that is ``reproduced`` counts however small its share.
    """
    assert components.info is not None
    sites = electrodes(components.info)
    frequencies, spectra = sources.spectra()
    typical = np.median(spectra, axis=0)
    for index, share in enumerate(components.shares):
        site = sites[abs(components.patterns[index]).argmax()]
        if site is None or (share < _SMALLEST_SHARE and index not in reproduced):
            continue
        if verdict := _judge(site, frequencies, typical[index], components.drops):
            yield (
                f"Component {index + 1} ({share:.0%} of the model) peaks at "
                f"{components.peaks[index]}, {verdict}"
            )


def _judge(
    site: str, frequencies: np.ndarray, spectrum: np.ndarray, drops: list[str] | None
) -> str | None:
    def power(band: tuple[float, float]) -> float:
        inside = (band[0] <= frequencies) & (frequencies <= band[1])
        return float(np.log(spectrum[inside]).mean()) if inside.any() else np.nan

    where = region(site)
    low, high = map(power, _MUSCLE_BANDS)
    if where not in ("central", "parietal") and high >= low:
        return (
            "and its power does not fall toward 45 Hz: it looks like muscle. Try "
            "leaving out the channels at the edge of the cap."
        )
    if _NEAR_EYES.match(site):
        return (
            "next to the eyes: it looks like blinks or eye movements. Try leaving "
            "out the frontal channels, or removing the eyes' activity first."
        )
    # Only a waveform has no drops, and its source may well be visual.
    if drops is None:
        return None
    alpha = power(_ALPHA) > np.mean([power(band) for band in _ALPHA_FLANKS])
    if where == "occipital" or (site in ("Pz", "PPOz") and alpha):
        place = "the occipital cortex" if where == "occipital" else "the midline"
        likeness = "looks like posterior alpha" if alpha else "may be visual"
        return (
            f"over {place}: it {likeness}, which follows gaze and attention rather "
            "than movement. See what the central channels score alone."
        )
    return None
