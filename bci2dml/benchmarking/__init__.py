"""The paper's protocol as MOABB paradigms, and pipelines for any MOABB evaluation."""

import lazy_loader

# Lazy, so that a worker process can score a pipeline without importing MOABB.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
