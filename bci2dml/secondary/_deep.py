"""The two convolutional baselines, which need the optional PyTorch extra."""

from itertools import pairwise
from types import ModuleType
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state, gen_batches
from sklearn.utils.validation import check_is_fitted, validate_data

from .._learner.base import check_count
from .._learner.triplets import check_labels

_BATCH = 32
_LEARNING_RATE = 3e-3
# The size to which each network averages its input.
_INPUTS = {"lenet": (32, 32), "alexnet": (96, 128)}


def import_torch() -> ModuleType:
    """Return PyTorch, or say how to get it."""
    try:
        import torch
    except ImportError as error:
        raise ImportError(
            "The deep nets need PyTorch: pip install 'bci2dml[deep]'"
        ) from error
    return torch


class DeepNet(ClassifierMixin, BaseEstimator):
    """LeNet or AlexNet, trained from scratch on grey images, on the CPU.

    Both have batch normalisation, and train by AdamW on a one-cycle schedule with
    no augmentation. Needs ``pip install 'bci2dml[deep]'``.

    Parameters
    ----------
    architecture : {"lenet", "alexnet"}, default="lenet"
        LeNet-5 on images resized to 32 × 32, or AlexNet's five convolutions on
        images resized to 96 × 128, under dense layers of 512 units.
    n_steps : int, default=1000
        Batches of 32 images to train on.
    random_state : int, RandomState or None, default=0
        Seeds the weights and the batches.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    network_ : torch.nn.Module
    """

    def __init__(
        self,
        *,
        architecture: Literal["lenet", "alexnet"] = "lenet",
        n_steps: int = 1000,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.architecture = architecture
        self.n_steps = n_steps
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train on ``X`` (n_images, height, width), in any unit, and labels ``y``."""
        torch = import_torch()
        n_steps = check_count("n_steps", self.n_steps)
        if self.architecture not in _INPUTS:
            raise ValueError(
                f"architecture must be in {list(_INPUTS)}, not {self.architecture!r}."
            )
        images, labels = validate_data(self, X, y, allow_nd=True, dtype=np.float32)
        check_labels(labels)
        self.classes_, classes = np.unique(labels, return_inverse=True)
        self._mean, self._spread = images.mean(), images.std() or 1
        inputs, targets = self._as_input(images), torch.as_tensor(classes)
        build = _lenet if self.architecture == "lenet" else _alexnet
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(check_random_state(self.random_state).randint(2**31 - 1))
            network = build(torch.nn, len(self.classes_))
            network.to(memory_format=torch.channels_last)  # Quicker on a CPU.
            optimizer = torch.optim.AdamW(
                network.parameters(), weight_decay=0.05, fused=True
            )
            schedule = torch.optim.lr_scheduler.OneCycleLR(
                optimizer, _LEARNING_RATE, total_steps=n_steps
            )
            for _ in range(n_steps):
                batch = torch.randperm(len(inputs))[:_BATCH]
                optimizer.zero_grad()
                torch.nn.functional.cross_entropy(
                    network(inputs[batch]), targets[batch], label_smoothing=0.1
                ).backward()
                optimizer.step()
                schedule.step()
        self.network_ = network.eval()
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the class of each image in ``X`` (n_images, height, width)."""
        check_is_fitted(self, "network_")
        torch = import_torch()
        inputs = self._as_input(
            validate_data(self, X, reset=False, allow_nd=True, dtype=np.float32)
        )
        with torch.no_grad():
            scores = [self.network_(inputs[b]) for b in gen_batches(len(inputs), 256)]
        return self.classes_[torch.cat(scores).argmax(dim=1).numpy()]

    def _as_input(self, images: np.ndarray) -> Any:
        if images.ndim != 3:
            raise ValueError(
                f"X must have shape (n_images, height, width), not {images.shape}."
            )
        torch = import_torch()
        scaled = torch.as_tensor((images - self._mean) / self._spread)[:, None]
        return torch.nn.functional.adaptive_avg_pool2d(
            scaled, _INPUTS[self.architecture]
        )


def _convolution(nn: Any, n_in: int, n_out: int, *geometry: int) -> list[Any]:
    return [nn.Conv2d(n_in, n_out, *geometry), nn.BatchNorm2d(n_out), nn.ReLU()]


def _dense(nn: Any, *widths: int) -> list[Any]:
    layers = [nn.Flatten()]
    for n_in, n_out in pairwise(widths[:-1]):
        layers += [nn.Linear(n_in, n_out), nn.BatchNorm1d(n_out), nn.ReLU()]
    return [*layers, nn.Dropout(0.3), nn.Linear(*widths[-2:])]


def _lenet(nn: Any, n_classes: int) -> Any:
    return nn.Sequential(
        *_convolution(nn, 1, 6, 5),
        nn.MaxPool2d(2),
        *_convolution(nn, 6, 16, 5),
        nn.MaxPool2d(2),
        *_dense(nn, 16 * 5 * 5, 120, 84, n_classes),
    )


def _alexnet(nn: Any, n_classes: int) -> Any:
    return nn.Sequential(
        *_convolution(nn, 1, 64, 11, 4, 2),
        nn.MaxPool2d(3, 2),
        *_convolution(nn, 64, 192, 5, 1, 2),
        nn.MaxPool2d(3, 2),
        *_convolution(nn, 192, 384, 3, 1, 1),
        *_convolution(nn, 384, 256, 3, 1, 1),
        *_convolution(nn, 256, 256, 3, 1, 1),
        nn.MaxPool2d(3, 2),
        *_dense(nn, 256 * 2 * 3, 512, 512, n_classes),
    )
