"""The cluster permutation test of Maris and Oostenveld (2007), on given t maps."""

import numpy as np
from scipy import ndimage, stats

from .chance import LEVEL


def corrected_p(values: np.ndarray, null_maxima: np.ndarray) -> np.ndarray:
    """Return the share of labellings, the true one too, whose best reaches each."""
    reached = null_maxima >= values[..., None] - 1e-9
    return (1 + reached.sum(axis=-1)) / (1 + len(null_maxima))


def weigh_clusters(
    t: np.ndarray, freedom: int, signs: tuple[int, ...] = (-1, 1)
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mass of each cell's cluster, and each shuffle's heaviest in any map.

    ``t`` is (n_labellings, n_maps, n_frequencies, n_times), with the true labelling
    first. A cluster is a patch in which t has one of the ``signs`` and p ≤ 0.05.
    """
    threshold = stats.t.isf(LEVEL / len(signs), max(freedom, 1))
    neighbours = np.zeros((3, 3, 3, 3), bool)
    neighbours[1, 1] = ndimage.generate_binary_structure(2, 1)
    masses = np.zeros(t.shape)
    for sign in signs:
        patches, _ = ndimage.label(inside := sign * t > threshold, neighbours)
        members = patches[inside]
        masses[inside] = np.bincount(members, abs(t[inside]))[members]
    return masses[0], masses[1:].max(axis=(1, 2, 3), initial=0)
