"""EM for Gaussian mixtures, and the criteria that compare its fits."""

from bayesmix.selection.em import fit_em
from bayesmix.selection.em_fit import EMFit
from bayesmix.selection.prior import Prior
from bayesmix.selection.selecting import select
from bayesmix.selection.selection import Selection

__all__ = ["EMFit", "Prior", "Selection", "fit_em", "select"]
