"""Build the site with ``sphinx-build -W docs docs/_build``. It needs no network."""

import os
import re
import shutil
import warnings
from importlib.metadata import version as installed_version
from pathlib import Path
from typing import Any

import mne

_DOCS = Path(__file__).parent

project = "bci2dml"
author = copyright = "The bci2dml developers"
release = installed_version(project)

extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build", "_templates"]
templates_path = ["_templates"]
myst_heading_anchors = 3

html_theme = "furo"
html_title = f"{project} {release}"
html_static_path = ["_static"]

add_module_names = False
autodoc_typehints = "none"
numpydoc_show_class_members = False

# The catalogue lies beside the docs, where Sphinx does not look.
shutil.copytree(
    _DOCS.parent / "datasets", _DOCS / "generated" / "datasets", dirs_exist_ok=True
)


def _is_downloaded(*subjects: int) -> bool:
    """Tell whether these PhysioNet subjects' imagery runs are in MNE's data folder."""
    root = mne.get_config("MNE_DATASETS_EEGBCI_PATH") or mne.get_config(
        "MNE_DATA", "~/mne_data"
    )
    folder = Path(root).expanduser() / "MNE-eegbci-data/files/eegmmidb/1.0.0"
    return all(
        (folder / f"S{subject:03}" / f"S{subject:03}R{run:02}.edf").is_file()
        for subject in subjects
        for run in (4, 8, 12)
    )


# A tutorial whose recordings are not on disk is shown without its output.
_subjects = {"5": (), "136": (7,), "2": (7, 11), "4": (1, 3, 7), "7": range(1, 22, 2)}
_runnable = "".join(key for key, needs in _subjects.items() if _is_downloaded(*needs))
os.environ["MOABB_DOWNLOAD_PROVIDER"] = "upstream"  # else it asks a mirror first
os.environ["TQDM_DISABLE"] = "1"
warnings.filterwarnings("ignore", module="moabb")
sphinx_gallery_conf = {
    "examples_dirs": "../tutorials",
    "gallery_dirs": "gallery",
    "filename_pattern": rf"0[{_runnable}]_\w+\.py$",
    "within_subsection_order": "FileNameSortKey",
    "capture_repr": (),
    "download_all_examples": False,
    "image_srcset": ["2x"],
    "write_computation_times": False,
}


def _skip_foreign(app: Any, what: str, name: str, member: Any, *_: Any) -> bool | None:
    """Leave the methods inherited from scikit-learn and MOABB to their own manuals."""
    module = getattr(getattr(member, "fget", member), "__module__", None) or ""
    return None if module.startswith(project) else True


def _escape_shapes(app: Any, *details: Any) -> None:
    """Keep the underscore of ``shape (n_iter_,)`` from being read as a link."""
    lines = details[-1]
    lines[:] = [
        re.sub(r"_(?=[,)])", r"\\_", line) if "shape (" in line else line
        for line in lines
    ]


def setup(app: Any) -> None:
    """Connect the two hooks above."""
    app.connect("autodoc-skip-member", _skip_foreign)
    app.connect("autodoc-process-docstring", _escape_shapes)
