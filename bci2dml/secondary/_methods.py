"""The methods of the image comparison, each set up for a training set's shape."""

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from .._learner.boostmetric import BoostMetric
from .._learner.estimators import RTDBML, TDBML
from .._learner.lmnn import LMNN
from ._deep import DeepNet
from ._lmnn2d import LMNN2D

METHODS = {
    "euclidean": "Euclidean",
    "boostmetric": "BoostMetric",
    "lmnn": "LMNN",
    "2dlmnn": "2DLMNN",
    "deep": "Deep net",
    "tdbml": "TDBML",
    "rtdbml": "rTDBML",
}

# The paper's Table 3 as published: mean error in %, in the order of METHODS.
PUBLISHED_ERRORS = {
    "COIL100": (4.61, 3.02, 4.12, 2.61, 1.88, 2.01, 1.85),
    "COIL20": (1.39, 1.09, 1.28, 0.74, 1.31, 0.15, 0.26),
    "MNIST": (9.79, 8.65, 11.69, 10.90, 4.01, 7.29, 7.55),
    "ORL": (8.94, 5.99, 6.03, 3.73, 6.59, 1.78, 2.10),
    "USPS": (3.32, 3.64, 4.16, 3.63, 4.77, 3.22, 3.13),
    "Yale B": (31.61, 15.72, 12.82, 9.92, 7.51, 8.01, 7.65),
    "IMM": (30.58, 15.60, 13.80, 8.29, 6.25, 5.10, 9.58),
}

_PCA_COMPONENTS = 100
_LENET_SIDE = 32
# Where every triplet can be met TDBML never stops, and on IMM a round takes seconds.
TDBML_ROUNDS = 10

# Each split chooses among these by cross-validation on its own training images.
_RTDBML_SETTINGS: tuple[dict[str, float], ...] = (
    {},
    {"n_remine": 2},
    {"n_remine": 1, "n_neighbors": 5, "regularization": 1e-3},
    {"n_remine": 1, "n_neighbors": 2, "n_impostors": 10, "regularization": 1e-2},
)
# With fewer images a class, a fold trains on too little to guide the choice.
_LEAST_TO_TUNE = 5


def flatten(X: np.ndarray) -> np.ndarray:
    """Return each matrix as one row."""
    return X.reshape(len(X), -1)


def nearest_neighbour(**steps: BaseEstimator) -> Pipeline:
    """Return 1-NN after the given steps."""
    return Pipeline([*steps.items(), ("classifier", KNeighborsClassifier(1))])


def make_method(method: str, shape: tuple[int, ...], n_classes: int) -> BaseEstimator:
    """Return an unfitted classifier for training images of ``shape`` (n, h, w)."""
    n_images, height, width = shape
    vectors = FunctionTransformer(flatten)
    if method == "euclidean":
        return nearest_neighbour(vectors=vectors)
    if method in ("boostmetric", "lmnn"):
        size = min(_PCA_COMPONENTS, n_images - 1, height * width)
        return nearest_neighbour(
            vectors=vectors,
            pca=PCA(size, random_state=0),
            metric=LMNN(max_iter=20) if method == "lmnn" else BoostMetric(),
        )
    if method == "deep":
        if max(height, width) <= _LENET_SIDE:
            return DeepNet()
        return DeepNet(architecture="alexnet", n_steps=200)
    if method == "2dlmnn":
        return nearest_neighbour(metric=LMNN2D())
    if method == "tdbml":
        return nearest_neighbour(metric=TDBML(max_iter=TDBML_ROUNDS))
    model = nearest_neighbour(metric=RTDBML(rank=15))
    if n_images < _LEAST_TO_TUNE * n_classes:
        return model
    grid = [
        {f"metric__{name}": [value] for name, value in settings.items()}
        for settings in _RTDBML_SETTINGS
    ]
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    return GridSearchCV(model, grid, cv=folds, error_score="raise")
