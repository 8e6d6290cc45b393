"""The peers that Decoder is measured against."""

from typing import Any

import numpy as np
from scipy import stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from bci2dml import BandpassWindow
from bci2dml._evaluation.rivals import make_rival


def shrinkage_lda() -> LinearDiscriminantAnalysis:
    """Return LDA with the Ledoit-Wolf covariance."""
    return LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")


def make_bank(**window: Any) -> Any:
    """Return the tangent vectors of five bands into shrinkage LDA."""
    return make_rival("TS bank", BandpassWindow(**window))


def paired(differences: Any) -> str:
    """Format the mean of paired differences with its 95% t interval."""
    low, high = stats.ttest_1samp(differences, 0).confidence_interval()
    return f"{np.mean(differences):+.1f} [{low:+.1f}, {high:+.1f}]"
