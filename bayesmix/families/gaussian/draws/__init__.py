"""Means and covariances in the results."""

from bayesmix.families.gaussian.draws.indirect import IndirectDraws
from bayesmix.families.gaussian.draws.moments import GaussianDraws
from bayesmix.families.gaussian.draws.projected import ProjectedDraws
from bayesmix.families.gaussian.spec import Gaussian


def _draws(family: Gaussian) -> GaussianDraws | ProjectedDraws:
    if family.n_axes:
        return ProjectedDraws(family)
    return IndirectDraws(family) if family.indirect else GaussianDraws(family)


DRAWS = _draws
