"""The seven image sets, from their original files or from ``.npz`` copies."""

import io
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from PIL import Image

from .._warnings import warn

_CAI = "http://www.cad.zju.edu.cn/home/dengcai/Data"
_IMM = "https://www2.imm.dtu.dk/~aam/datasets"
# The first number is the person; the letter is their sex.
_IMM_NAME = re.compile(r"(\d+)-\d[mf]\.jpe?g", re.IGNORECASE)


@dataclass(frozen=True)
class ImageSet:
    """Where a set comes from, and what it should hold."""

    title: str
    url: str
    n_images: int
    shape: tuple[int, int]
    copy: str
    by_rows: bool = False  # how the .mat flattens an image; MATLAB's way is by columns

    @property
    def original(self) -> str:
        """The name of the file as it is published."""
        return self.url.rpartition("/")[2]


IMAGE_SETS = {
    "coil100": ImageSet(
        "COIL100", f"{_CAI}/COIL20/COIL100.mat", 7200, (32, 32), "coil100.npz"
    ),
    "coil20": ImageSet(
        "COIL20", f"{_CAI}/COIL20/COIL20.mat", 1440, (32, 32), "coil20.npz"
    ),
    "mnist": ImageSet(
        "MNIST", f"{_CAI}/MNIST/2k2k.mat", 4000, (28, 28), "mnist2k2k.npz", by_rows=True
    ),
    "orl": ImageSet("ORL", f"{_CAI}/ORL/ORL_32x32.mat", 400, (32, 32), "orl.npz"),
    "usps": ImageSet(
        "USPS", f"{_CAI}/USPS/USPS.mat", 9298, (16, 16), "usps.npz", by_rows=True
    ),
    "yaleb": ImageSet(
        "Yale B", f"{_CAI}/YaleB/YaleB_32x32.mat", 2414, (32, 32), "yaleb.npz"
    ),
    "imm": ImageSet("IMM", f"{_IMM}/imm_face_db.tar.gz", 240, (480, 640), "imm.npz"),
}


def load_images(
    name: str, *, path: str | Path | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Load one of the seven image sets on which TDBML was published.

    Parameters
    ----------
    name : {"coil100", "coil20", "mnist", "orl", "usps", "yaleb", "imm"}
        The set, in any letter case.
    path : path-like or None
        Its file, or a folder that holds it at most two levels down: the original
        ``.mat``, IMM's tar or zip archive or its JPEGs, or a ``.npz`` copy with ``X``
        and ``y``. None downloads the original once, to ``bci2dml-images`` in MNE's
        data folder.

    Returns
    -------
    X : ndarray of shape (n_images, height, width)
        Upright grey images, in the file's own type and range.
    y : ndarray of shape (n_images,)
        Classes, counted from 0.
    """
    if name.lower() not in IMAGE_SETS:
        raise ValueError(f"No image set {name!r}; choose from {', '.join(IMAGE_SETS)}.")
    entry = IMAGE_SETS[name.lower()]
    source = _fetch(entry) if path is None else _find(entry, Path(path).expanduser())
    X, y = read_labelled(source, entry.shape)
    if entry.by_rows and source.suffix.lower() == ".mat":
        X = np.ascontiguousarray(X.transpose(0, 2, 1))  # these sets are square
    if len(X) != entry.n_images:
        warn(
            f"{source} holds {len(X)} images, but {entry.title} has {entry.n_images}; "
            "errors on it cannot be compared with published ones."
        )
    return X, y


def read_labelled(
    path: Path, shape: tuple[int, int] | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Read images of ``shape``, or vectors if it is None, with labels from 0."""
    try:
        X, y = _read(path, shape)
    except MemoryError:
        raise
    except Exception as error:  # Readers of foreign formats raise anything.
        raise ValueError(
            f"Could not read {path} ({error}). Replace it with a whole copy."
        ) from error
    fits = X.shape[1:] == shape if shape else X.ndim == 2
    if not fits or y.shape != X.shape[:1]:
        kind = f"images of {shape[0]} × {shape[1]}" if shape else "vectors"
        raise ValueError(
            f"{path} should hold {kind} with one label each, but has data of shape "
            f"{X.shape} and {y.size} labels. Is it another set?"
        )
    return np.ascontiguousarray(X), np.unique(y, return_inverse=True)[1]


def _fetch(entry: ImageSet) -> Path:
    from .._download import data_folder, download

    target = data_folder("bci2dml-images") / entry.original
    return download(
        entry.url, target, check=lambda new: read_labelled(new, entry.shape)
    )


def _find(entry: ImageSet, path: Path) -> Path:
    if path.is_file():
        return path
    if not path.is_dir():
        raise FileNotFoundError(f"There is no file or folder {path}.")
    original = entry.original.lower()
    names = (original, original.replace(".tar.gz", ".zip"), entry.copy)
    for pattern in ("*", "*/*", "*/*/*"):
        for file in sorted(path.glob(pattern)):
            if file.name.lower() in names:
                return file
            if entry.title == "IMM" and _IMM_NAME.fullmatch(file.name):
                return file.parent
    raise FileNotFoundError(
        f"{path} holds neither {entry.original} nor {entry.copy}. Put {entry.url} "
        "there, or give no folder to have it downloaded."
    )


def _read(path: Path, shape: tuple[int, int] | None) -> tuple[np.ndarray, np.ndarray]:
    if path.is_dir():
        files = {file.as_posix(): file for file in path.iterdir()}
        return _read_faces(files, lambda name: files[name].read_bytes())
    if path.suffix.lower() == ".npz":
        with path.open("rb") as file, np.load(file) as arrays:
            return arrays["X"], arrays["y"].ravel()
    if path.suffix.lower() == ".mat":
        return _read_mat(path, shape)
    # Read in memory, so that no name inside the archive ever becomes a path.
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as packed:
            return _read_faces(packed.namelist(), packed.read)
    with tarfile.open(path) as archive:
        names = [member.name for member in archive if member.isfile()]
        open_member: Any = archive.extractfile
        return _read_faces(names, lambda name: open_member(name).read())


def _read_mat(
    path: Path, shape: tuple[int, int] | None
) -> tuple[np.ndarray, np.ndarray]:
    from pymatreader import read_mat

    variables = read_mat(path, variable_names=["fea", "gnd"])
    if not {"fea", "gnd"} <= variables.keys():
        raise ValueError("it lacks the variables fea and gnd")
    rows = np.atleast_2d(variables["fea"])
    if shape and rows.shape[1] == shape[0] * shape[1]:
        rows = rows.reshape(len(rows), shape[1], shape[0]).transpose(0, 2, 1)
    return rows, np.ravel(variables["gnd"])


def _read_faces(
    members: Iterable[str], read_member: Callable[[str], bytes]
) -> tuple[np.ndarray, np.ndarray]:
    faces = {}
    for member in members:  # in the archive's order, in which a tar file reads fast
        if match := _IMM_NAME.fullmatch(name := PurePosixPath(member).name):
            try:
                # Pillow 13.1 calls fileno(), which a tar member does not have.
                with Image.open(io.BytesIO(read_member(member))) as image:
                    faces[name] = np.asarray(image.convert("L")), int(match[1])
            except OSError as error:
                raise ValueError(f"{name} is damaged") from error
    if not faces:
        raise ValueError("it has no image named like 01-1m.jpg")
    images, people = zip(*(faces[name] for name in sorted(faces)), strict=True)
    return np.stack(images), np.array(people)
