"""Filters in space, frequency and time, from the paper's loss on trials' power.

A trial's squared distance from the zero matrix, tr(U X V Xᵀ), is its power through U
and V. This learner minimises the loss by Newton's method; rtdbml.py does so by the
paper's algorithms.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from .atoms import find_atoms
from .bands import Bands
from .boosting import Labelled, boost
from .course import has_course
from .filters import make_filters
from .model import BoostedFilters

_BATCH_NUMBERS = 2**19  # of the labellings that are learned together


def learn_filters(
    bands: Bands,
    labelled: Labelled,
    course: NDArray,
    n_components: int,
    *,
    prior: NDArray | None = None,
    temperature: float = 1.0,
    learns_course: bool = True,
) -> Iterator[BoostedFilters]:
    """Yield filters for each labelling, by steps 4 to 7 from a chosen course.

    ``prior``, (n_classes, n_bands, m, m), is how each class is expected to differ.
    """
    matrices = bands.make_band_matrices(course)
    rows, labellings, weights = labelled
    size = (labellings.max() + 1) * max(matrices.rows[0].size, len(rows) ** 2)
    step = max(_BATCH_NUMBERS // max(size, 8 * bands.matrices[:, 0].size), 1)
    for codes in np.split(labellings, range(step, len(labellings), step)):
        some = Labelled(rows, codes, weights)
        M, objectives = boost(matrices, some, prior, temperature)
        atoms = find_atoms(M, n_components)
        timed = some if learns_course and has_course(len(course)) else None
        yield from make_filters(bands, atoms, course, timed, objectives)
