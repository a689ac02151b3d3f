"""Means and covariances in the results."""

from bayesmix.families.gaussian.draws.moments import GaussianDraws
from bayesmix.families.gaussian.draws.projected import ProjectedDraws
from bayesmix.families.gaussian.spec import Gaussian


def _draws(family: Gaussian) -> GaussianDraws | ProjectedDraws:
    return ProjectedDraws(family) if family.n_axes else GaussianDraws(family)


DRAWS = _draws
