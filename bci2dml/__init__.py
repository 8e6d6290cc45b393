"""EEG decoding by two-dimensional metric learning."""

from importlib.metadata import version

import lazy_loader

__version__ = version("bci2dml")

# The stub lists the public names; each loads on first use, so that the learner
# does not pay for MNE, MOABB or Matplotlib.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
