"""How far a person's labels move them from a prior: one hierarchical model.

In each block b, which is a tile or a band, the person's difference between the classes
is (1 + g_b) D_b + e_b. D is the prior's. The gains g say in which bands this person has
their rhythm, and e is all else in which they differ. Both are normal about 0. The
variance of e is unknown, and is estimated from the labels too. Given the person's
measured difference d, the posterior mean is

    (1 − share) (1 + g) D + share · d.

Every kind but the filters takes its class means from it.
"""

import numpy as np
from scipy.special import softmax

from .._features.kind import Expected, Shrunk
from .model import Fitted
from .swap import contradicts

# The standard deviation of a gain: people's rhythms are about as often absent from a
# band as twice as strong in it.
_GAIN_SD = 0.8
# The gains' noise is correlated. Those correlations count half after this many trials.
_CORRELATION_TRIALS = 20
# Before any label is seen, own trials are expected to earn a share of one half after
# this many: if the prior has all the classes, and if it lacks one. The true number is
# log-normal about that, with a standard deviation of 1.
_HALF_SHARE_TRIALS, _HALF_SHARE_TRIALS_IF_NEW = 400, 60
# A person differs in a few directions, which U and V single out. So the share grows
# this many times faster than it would if they differed in all directions alike.
_CONCENTRATION = 8.0
MOST_TRIALS = 400  # from which the gains and the variance are estimated


def shrink(
    blocks: np.ndarray,
    codes: np.ndarray,
    start: Fitted,
    expected: Expected,
    n_trials: int,
) -> Shrunk:
    """Weigh a prior's ``start`` against some of ``n_trials`` labelled trials.

    ``blocks`` is (len(codes), n_blocks, n_entries), as ``expected`` is for each class.
    """
    blocks = (blocks - blocks.mean(axis=0)).swapaxes(0, 1)
    means = expected.means.swapaxes(0, 1).astype(blocks.dtype)
    products = (blocks @ means.swapaxes(1, 2)).astype(float)  # block, trial, class
    overlaps = (means @ means.swapaxes(1, 2)).astype(float)

    # The trials' inner products, without their parts along the prior's own directions.
    along = (
        products
        @ np.linalg.pinv(overlaps, 1e-5, hermitian=True)
        @ products.swapaxes(1, 2)
    )
    kernel = (blocks @ blocks.swapaxes(1, 2) - along).sum(axis=0)
    usual = _HALF_SHARE_TRIALS_IF_NEW if start.unseen_classes else _HALF_SHARE_TRIALS
    # A prior from few trials is itself that uncertain.
    rate = 1 / usual + 1 / max(start.n_trials, 1)
    share = _estimate_share(kernel, codes, rate, n_trials)
    return Shrunk(
        start.metric, expected, _estimate_gains(products, overlaps, codes), share
    )


def _estimate_gains(
    products: np.ndarray, overlaps: np.ndarray, codes: np.ndarray
) -> np.ndarray:
    """Return the posterior mean of each block's 1 + g."""
    n_blocks, n_trials, n_classes = products.shape
    norms = np.einsum("bcc->b", overlaps) / n_classes
    ratios = products / norms.clip(1e-9 * norms.max() + 1e-300)[:, None, None]
    weights = 1 / (n_classes * np.bincount(codes)[codes])  # classes count equally
    measured = ratios[:, np.arange(n_trials), codes] @ weights

    flat = ratios.reshape(n_blocks, -1)
    noise = flat @ flat.T / (n_classes * (n_trials - 1)) * np.square(weights).sum()
    trusted = n_trials / (n_trials + _CORRELATION_TRIALS)
    noise = trusted * noise + (1 - trusted) * np.diag(noise.diagonal())
    precision = np.linalg.inv(_GAIN_SD**2 * np.eye(n_blocks) + noise)
    # The gains lie about 1, unless two classes are clearly swapped.
    scores = (ratios * norms[:, None, None]).sum(axis=0)
    centre = -1 if n_classes == 2 and contradicts(scores, codes, 0, 1) else 1
    return centre + _GAIN_SD**2 * precision @ (measured - centre)


def _estimate_share(
    kernel: np.ndarray, codes: np.ndarray, usual_rate: float, n_trials: int
) -> float:
    """Return the posterior mean of the share, which is n / (n + 1 / rate).

    Two trials of one class have a larger inner product than two of different classes,
    by the squared size of e. Noise adds nothing to that gap, but blurs it.
    """
    pairs, freedom = ~np.eye(len(codes), dtype=bool), codes.max()
    same = (codes[:, None] == codes)[pairs].astype(float)
    same -= same.mean()
    products = kernel[pairs] / max(kernel.diagonal().mean(), 1e-300)
    products -= products.mean()
    unit = _CONCENTRATION / (freedom + 1) / max(same @ same, 1e-300)
    measured = unit * products @ same
    noise = 2 * unit**2 * (same @ same) * np.square(products).mean() + 1e-300

    deviations = np.linspace(-3, 4, 29)
    rates = usual_rate * np.exp(deviations)
    variances = noise * (1 + 2 * len(codes) * rates / _CONCENTRATION)
    logs = (
        -(deviations**2 + (measured - rates) ** 2 / variances + np.log(variances)) / 2
    )
    return float(softmax(logs) @ (n_trials / (n_trials + 1 / rates)))
