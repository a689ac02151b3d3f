"""EM for Gaussian components, under four covariance structures."""

from bayesmix.families.gaussian.em.fitter import GaussianFitter

measure = GaussianFitter.measure
