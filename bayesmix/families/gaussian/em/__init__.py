"""EM for Gaussian components, under fourteen covariance structures."""

from bayesmix.families.gaussian.em.fitter import GaussianFitter

measure = GaussianFitter.measure
