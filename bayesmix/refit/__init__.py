"""Fits of a fitted model under other priors."""

from bayesmix.refit.refits import sensitivity

__all__ = ["sensitivity"]
