"""EM for Gaussian mixtures, and the criteria that compare its fits."""

from bayesmix.em.em import fit_em
from bayesmix.em.em_fit import EMFit
from bayesmix.em.prior import Prior
from bayesmix.em.selecting import select
from bayesmix.em.selection import Selection

__all__ = ["EMFit", "Prior", "Selection", "fit_em", "select"]
