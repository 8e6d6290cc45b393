"""Reading a saved transformer of either type."""

from os import PathLike
from typing import Any

from .._priors.prior import load_prior
from .._storage import hdf5
from .._storage.records import Tree, load_filter
from .rtdbml import RTDBMLFilter
from .transformer import SpatioTemporalFilter


def read_filter(path: str | PathLike[str]) -> SpatioTemporalFilter | RTDBMLFilter:
    """Read the file of :meth:`RTDBMLFilter.save` or :meth:`SpatioTemporalFilter.save`.

    Parameters
    ----------
    path : path-like
        The file. It holds no pickle, so reading it runs no code.

    Returns
    -------
    RTDBMLFilter or SpatioTemporalFilter
        The fitted transformer, of the type that was saved.
    """
    return hdf5.read("filter", _load_transformer, path)


def _load_transformer(tree: Tree) -> SpatioTemporalFilter | RTDBMLFilter:
    estimator: Any = RTDBMLFilter if "U" in tree["metric"] else SpatioTemporalFilter
    step, model = load_filter(estimator, tree)
    if prior := tree["settings"].get("prior"):
        step.set_params(prior=load_prior(prior))
    return step._keep(model)
