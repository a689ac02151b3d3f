"""Where the PyMC graph and the sweep meet.

The constructors are exported from here, so that declaring a model also registers its step method.
"""

from bayesmix.model.declare.constructors import (
    mixture_of_finite_mixtures,
    mixture_of_mixtures,
    mixture_of_regressions,
    sparse_mixture,
)
from bayesmix.model.sampling.sampler import sample
from bayesmix.model.sampling.step import MixtureGibbs

__all__ = [
    "MixtureGibbs",
    "mixture_of_finite_mixtures",
    "mixture_of_mixtures",
    "mixture_of_regressions",
    "sample",
    "sparse_mixture",
]
