"""Means and covariances in the results."""

from bayesmix.families.gaussian.draws.moments import GaussianDraws

DRAWS = GaussianDraws
