"""The kinds of features, by the names that ``Decoder(matrix=...)`` takes."""

from typing import Any

from .._learner.base import check_count
from .augmentation import Augmented, CovarianceAugmentation
from .filters import Signal
from .kind import Kind
from .power import Covariance, Power
from .waveform import Waveform

KINDS: dict[str, type[Kind]] = {
    kind.name: kind for kind in (Power, Signal, Waveform, Covariance)
}


def kind_of(matrix: object) -> Kind | None:
    """Return the kind that a pipeline's step makes, if it makes trial matrices."""
    if isinstance(matrix, CovarianceAugmentation):
        return Augmented()
    return next(
        (k() for k in KINDS.values() if isinstance(matrix, k.matrix_type)), None
    )


def choose_kind(matrix: str, picks: Any, rank: int = 8) -> Kind:
    """Check the settings that depend on the kind of trial matrix, and return that."""
    if matrix == "auto":  # only tiles have anything left without a learned metric
        matrix = "signal" if check_count("rank", rank, 0) else "power"
    if matrix not in list(KINDS):
        raise ValueError(f"matrix must be one of {['auto', *KINDS]}, got {matrix!r}.")
    kind = KINDS[matrix](check_count("rank", rank, 0))
    if not (kind.rank or kind.is_linear):
        raise ValueError(
            'With matrix="signal" the filters are the features, so rank=0 would leave '
            'none. For a decoder with no learned metric, use matrix="power".'
        )
    if not kind.takes_signal and picks is not None:
        raise ValueError(
            "picks does not apply to covariances. Choose their channels first, "
            "with C[:, picks][:, :, picks]."
        )
    return kind
