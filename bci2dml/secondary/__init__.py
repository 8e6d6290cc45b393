"""The rest of both papers: image benchmarks, GMML, LR-GMML and the bounds."""

from ._bounds import (
    GeneralizationBound,
    RademacherBounds,
    estimate_rademacher,
    generalization_bound,
    rademacher_bounds,
)
from ._deep import DeepNet
from ._gmml import GMML, LRGMML
from ._images import load_images
from ._lmnn2d import LMNN2D

__all__ = [
    "GMML",
    "LMNN2D",
    "LRGMML",
    "DeepNet",
    "GeneralizationBound",
    "RademacherBounds",
    "estimate_rademacher",
    "generalization_bound",
    "load_images",
    "rademacher_bounds",
]
