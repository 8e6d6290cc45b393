"""Three BCI competitions as MOABB datasets.

Each has the competition's training trials as session ``"0train"`` and its test
trials, with their true labels, as session ``"1test"``.
"""

from ._bci3_iiia import BCI3IIIa
from ._bci3_iva import BCI3IVa
from ._bci4_iia import BCI4IIa

__all__ = ["BCI3IIIa", "BCI3IVa", "BCI4IIa"]
