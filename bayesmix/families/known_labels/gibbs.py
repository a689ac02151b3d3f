"""A component's class is uniform a priori, and that of its labelled rows if it has any."""

import math

import numpy as np

from bayesmix.compiled.jit import entry, inline, kernel
from bayesmix.compiled.records import Vector
from bayesmix.compiled.rows import Rows
from bayesmix.compiled.sweep import step
from bayesmix.compiled.variates import index_below
from bayesmix.compiled.vectors import fill
from bayesmix.families.base.gibbs import Part, Prior, Setting, absorb_sums
from bayesmix.families.base.roles import Role
from bayesmix.families.known_labels.rows import ANY_CLASS, ClassDensity
from bayesmix.families.known_labels.spec import MISMATCH
from bayesmix.support.arrays import Floats

# Weighted tallies that rows have left keep some rounding error.
_NO_ROWS = 1e-6


class ClassPrior(Prior):
    density: ClassDensity
    n_holders: Vector  # scratch: per class, the slots that have it and hold some of its rows
    is_given: Vector  # scratch: per slot, whether it went to a class that had none


class ClassPart(Part):
    prior: ClassPrior

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self.prior = ClassPrior(
            **setting.prior_fields(),
            draw=draw,
            estimate=estimate,
            seed=seed,
            evidence=evidence,
            absorb=absorb_sums,
            n_holders=np.zeros(setting.family.n_classes),
            is_given=np.zeros(setting.layout.n_slots),
        )
        self.roles = {"classes": Role(setting.density.classes[: setting.layout.n_slots])}
        if self.prior.is_free:
            self.shared_steps.append(step(draw_all, self.prior))

    def coordinates(self, values: Floats, whiten: bool) -> Floats:
        """None: k-means would part the labelled rows from the others."""
        return values[:, :0]


PART = ClassPart


@inline
def _count(prior: ClassPrior, slot: int, code: int) -> float:
    count = prior.tally[slot, prior.density.offset + code]
    return count if count > _NO_ROWS else 0.0


@kernel
def _commonest(prior: ClassPrior, slot: int) -> tuple[int, float]:
    """The class of most labelled rows, or -1 if there are none, and how many are of others."""
    best, most, total = -1, 0.0, 0.0
    for code in range(len(prior.n_holders)):
        count = _count(prior, slot, code)
        total += count
        if count > most:
            best, most = code, count
    return best, total - most


@entry
def draw(prior: ClassPrior, slot: int) -> None:
    """Left to `draw_all`, which must see every slot."""


@entry
def draw_all(prior: ClassPrior) -> None:
    n_classes = len(prior.n_holders)
    fill(prior.n_holders, 0.0, n_classes)
    is_mixed = False
    for slot in range(prior.n_slots):
        code, n_others = _commonest(prior, slot)
        is_mixed |= n_others > 0.0
        if code < 0:
            code = index_below(prior.stream, n_classes)
        else:
            prior.n_holders[code] += 1.0
        prior.density.classes[slot] = code
    if is_mixed:  # Only ever at a start.
        _house_every_class(prior)


@kernel
def _house_every_class(prior: ClassPrior) -> None:
    """Give a class that is outnumbered everywhere an empty slot, or one that another can spare."""
    classes, n_holders = prior.density.classes, prior.n_holders
    fill(prior.is_given, 0.0, prior.n_slots)
    for code in range(len(n_holders)):
        n_rows, chosen, most = 0.0, -1, -1.0
        for slot in range(prior.n_slots):
            count, own = _count(prior, slot, code), int(classes[slot])
            n_rows += count
            is_spare = n_holders[own] > 1.0 or not _count(prior, slot, own)
            claim = count if prior.tally[slot, 0] > 0.0 else math.inf
            if is_spare and not prior.is_given[slot] and claim > most:
                chosen, most = slot, claim
        if n_holders[code] == 0.0 and n_rows > 0.0 and chosen >= 0:
            own = int(classes[chosen])
            n_holders[own] -= _count(prior, chosen, own) > 0.0
            classes[chosen], prior.is_given[chosen] = code, 1.0


@entry
def estimate(prior: ClassPrior, slot: int) -> None:
    """The halves of a split are of one class, so labels do not help to divide them."""
    prior.density.classes[slot] = ANY_CLASS


@entry
def seed(prior: ClassPrior, slot: int, rows: Rows, row: int, choice: float) -> None:
    estimate(prior, slot)


@entry
def evidence(prior: ClassPrior, slot: int, propose: int) -> float:
    code, n_others = _commonest(prior, slot)
    return 0.0 if code < 0 else n_others * MISMATCH - math.log(len(prior.n_holders))
