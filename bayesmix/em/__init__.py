"""EM for mixtures, and the criteria that compare its fits."""

from bayesmix.em.fit_many import select
from bayesmix.em.fit_one import fit_em
from bayesmix.em.options import Prior
from bayesmix.em.results.em_fit import EMFit
from bayesmix.em.results.selection import Selection

__all__ = ["EMFit", "Prior", "Selection", "fit_em", "select"]
