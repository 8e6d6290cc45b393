"""Triplets (anchor, target, impostor): mined as in LMNN, or the user's own."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.multiclass import check_classification_targets

# Anchors searched at once. It keeps the search's memory linear in the samples.
_BLOCK = 256


def mine_triplets(
    X: NDArray, y: NDArray, n_neighbors: int, n_impostors: int
) -> NDArray:
    """Set each sample's nearest classmates against its nearest of other classes.

    ``X`` is (n_samples, ...), centred. Returns sample indices, (n_triplets, 3).
    A small class uses the neighbours that it has; a class of one is only ever
    an impostor.
    """
    points = X.reshape(len(X), -1)
    _, labels = np.unique(y, return_inverse=True)
    half_norms = np.einsum("ij,ij->i", points, points) / 2
    found = []
    for start in range(0, len(points), _BLOCK):
        block = slice(start, start + _BLOCK)
        anchors = np.arange(len(points))[block]
        # Along a row this ranks as the distance does.
        remoteness = half_norms - points[block] @ points.T
        remoteness[anchors - start, anchors] = np.inf
        same = labels[block, None] == labels
        targets = _nearest(np.where(same, remoteness, np.inf), n_neighbors)
        impostors = _nearest(np.where(same, np.inf, remoteness), n_impostors)
        grid = np.broadcast_arrays(
            anchors[:, None, None], targets[:, :, None], impostors[:, None, :]
        )
        triplets = np.stack(grid, axis=-1).reshape(-1, 3)
        found.append(triplets[(triplets >= 0).all(axis=1)])
    return np.concatenate(found)


def _nearest(remoteness: NDArray, count: int) -> NDArray:
    """Take each row's smallest entries; -1 where the finite ones run out."""
    rows = np.arange(len(remoteness))
    nearest = []
    # Unlike a partition, repeated argmin breaks ties alike on every machine.
    for _ in range(min(count, remoteness.shape[1])):
        columns = remoteness.argmin(axis=1)
        nearest.append(np.where(np.isfinite(remoteness[rows, columns]), columns, -1))
        remoteness[rows, columns] = np.inf
    return np.column_stack(nearest)


def check_labels(y: NDArray) -> None:
    """Refuse labels from which no triplet can be made."""
    check_classification_targets(y)
    _, counts = np.unique(y, return_counts=True)
    if len(counts) < 2:
        raise ValueError(
            f"y has only one class ({y[0]}); a metric needs at least two to separate."
        )
    if counts.max() < 2:
        raise ValueError(
            "Every class in y has a single sample. At least one class needs two, "
            "or pass your own triplets."
        )


def check_triplets(triplets: ArrayLike, n_samples: int) -> NDArray:
    """Return a copy of the user's triplets as indices, (n_triplets, 3)."""
    indices = np.asarray(triplets)
    if indices.ndim != 2 or indices.shape[1] != 3 or len(indices) == 0:
        raise ValueError(
            "triplets must have shape (n_triplets, 3), each row the indices of an "
            f"anchor, a sample to draw near and one to push away; got {indices.shape}."
        )
    if not np.issubdtype(indices.dtype, np.integer):
        raise ValueError(
            f"triplets must be integer indices into X, not {indices.dtype} values."
        )
    outside = ((indices < 0) | (indices >= n_samples)).any(axis=1)
    repeated = (indices == np.roll(indices, 1, axis=1)).any(axis=1)
    for faulty, rule in (
        (outside, f"indices run from 0 to {n_samples - 1}, the last sample of X"),
        (repeated, "a triplet needs three different samples"),
    ):
        if faulty.any():
            row = faulty.argmax()
            raise ValueError(f"triplets[{row}] is {indices[row].tolist()}, but {rule}.")
    return indices.astype(np.intp)
