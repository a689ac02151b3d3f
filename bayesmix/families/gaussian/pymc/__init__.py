"""Gaussian columns in a PyMC model."""

from bayesmix.families.gaussian.pymc.declaration import Declaration

__all__ = ["Declaration"]
