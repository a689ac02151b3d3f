"""Gaussian columns in a PyMC model."""

from bayesmix.families.base import pymc as base
from bayesmix.families.base.spec import Layout
from bayesmix.families.gaussian.pymc import declaration, projected
from bayesmix.families.gaussian.spec import Gaussian


def _declare(family: Gaussian, layout: Layout) -> base.Declaration[Gaussian]:
    if family.n_axes:
        return projected.ProjectedDeclaration(family, layout)
    return declaration.Declaration(family, layout)


Declaration = _declare
