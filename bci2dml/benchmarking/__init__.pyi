from ._paradigms import PaperFourClass, PaperTwoClass
from ._pipelines import make_pipelines
from ._yaml import copy_yaml, dataset_decoder

__all__ = [
    "PaperFourClass",
    "PaperTwoClass",
    "copy_yaml",
    "dataset_decoder",
    "make_pipelines",
]
