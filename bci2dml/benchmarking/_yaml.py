"""The configuration files for ``moabb.benchmark``, and a step to name in them."""

import shutil
from pathlib import Path
from typing import Any

import moabb.paradigms
from sklearn.pipeline import Pipeline

from .._files import atomic_path
from ._pipelines import make_pipelines
from ._selection import find_datasets

_SHIPPED = Path(__file__).with_name("yaml")
_PROTOCOLS = ("leaderboard", "paper")


def copy_yaml(folder: str | Path, protocol: str = "leaderboard") -> dict[str, str]:
    """Copy the YAML files for ``moabb.benchmark`` to a folder of yours.

    MOABB writes lock files beside them, so it cannot be sent to the installed ones.
    A file that is already there is kept, with any changes that you made to it.

    Parameters
    ----------
    folder : path-like
        It gets ``contexts.yml``, and a file for each pipeline under ``pipelines/``.
    protocol : {"leaderboard", "paper"}
        MOABB's own settings, which are 8 to 32 Hz and the whole trial; or the paper's
        8 to 30 Hz and 1 to 2 s, whose files go into the subfolder ``paper``.

    Returns
    -------
    dict
        The keywords ``pipelines`` and ``contexts`` for ``moabb.benchmark``.
    """
    if protocol not in _PROTOCOLS:
        raise ValueError(f"protocol must be one of {_PROTOCOLS}, got {protocol!r}.")
    folder = Path(folder).expanduser() / ("paper" if protocol == "paper" else "")
    (folder / "pipelines").mkdir(parents=True, exist_ok=True)
    for shipped in (_SHIPPED / protocol).rglob("*.yml"):
        copy = folder / shipped.relative_to(_SHIPPED / protocol)
        if not copy.exists():
            with atomic_path(copy) as scratch:
                shutil.copyfile(shipped, scratch)
    return {
        "pipelines": str(folder / "pipelines"),
        "contexts": str(folder / "contexts.yml"),
    }


def dataset_decoder(
    dataset: str, paradigm: str = "LeftRightImagery", **settings: Any
) -> Pipeline:
    """Build a Decoder for one dataset from names alone, as a YAML file gives them.

    ``moabb.benchmark`` hands over arrays without their rate, channels or classes, all
    of which a prior needs. This loads the dataset's first subject to learn them.

    Parameters
    ----------
    dataset : str
        The name or the code of one of MOABB's datasets.
    paradigm : str
        The name of one of MOABB's paradigms, which must run with its own settings.
    **settings
        As for :class:`~bci2dml.Decoder`, such as ``prior="motor"`` or ``picks``.

    Returns
    -------
    sklearn.pipeline.Pipeline
        The ``"Decoder"`` of :func:`make_pipelines`.
    """
    if not hasattr(moabb.paradigms, paradigm):
        raise ValueError(f"MOABB has no paradigm {paradigm!r}. Try LeftRightImagery.")
    (found,) = find_datasets([dataset], None)
    pipelines = make_pipelines(
        found, getattr(moabb.paradigms, paradigm)(), names="Decoder"
    )
    pipelines["Decoder"]["decoder"].set_params(**settings)
    return pipelines["Decoder"]
