"""What the sweep and its moves ask of a family, beyond the row pass."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from bayesmix.compiled.jit import entry, kernel
from bayesmix.compiled.records import Matrix, Record
from bayesmix.compiled.rows import Density, Rows
from bayesmix.compiled.sweep import Step
from bayesmix.compiled.variates import Stream
from bayesmix.compiled.vectors import add_scaled, fill, set_scaled
from bayesmix.gibbs.roles import Role

# Past the model's own slots lie the two halves and the union that a split or a merge works on.
N_SPARE_SLOTS = 3


class Prior(Record):
    """A family's prior, with its conditionals. The hooks take this record, then:

    draw(slot)                 draw the slot's parameters given its tally, which may be empty
    estimate(slot)             set them to a point estimate from its tally
    seed(slot, rows, row, u)   set them to favour one row, given the tally of those around it and a
                               uniform draw that both halves of a split share
    evidence(slot, propose)    the log of the slot's weight in a split or a merge
    copy(source, target)       copy whatever the other hooks read but do not derive from the tally
    absorb(source, target)     add one slot's statistics to another's, but for the count
    anchor(slot)               if any: called whenever a slot's tally starts again from zero
    derive()                   if any: bring all that is derived up to date after a change by hand
    """

    density: Density
    tally: Matrix
    stream: Stream
    n_slots: int
    is_free: bool  # whether the sweep draws all of a component's parameters
    draw: Callable[[Self, int], None]
    estimate: Callable[[Self, int], None]
    seed: Callable[[Self, int, Rows, int, float], None]
    evidence: Callable[[Self, int, int], float]
    absorb: Callable[[Self, int, int], None]
    copy: Callable[[Self, int, int], None] | None = None
    anchor: Callable[[Self, int], None] | None = None
    derive: Callable[[Self], None] | None = None


@dataclass(frozen=True)
class Part:
    """A family as a chain takes it: its prior, its roles and its hyperparameters' steps."""

    prior: Prior
    roles: dict[str, Role]
    shared_steps: list[Step]


@entry
def draw_filled(prior: Prior) -> None:
    for slot in range(prior.n_slots):
        if prior.tally[slot, 0] > 0.0:
            prior.draw(prior, slot)


@entry
def draw_empty(prior: Prior) -> None:
    """Hyperparameters are drawn from the filled slots alone, so this must follow them."""
    for slot in range(prior.n_slots):
        if prior.tally[slot, 0] == 0.0:
            prior.draw(prior, slot)
            if prior.anchor:
                prior.anchor(prior, slot)


@entry
def derive(prior: Prior) -> None:
    if prior.derive:
        prior.derive(prior)


@entry
def absorb_sums(prior: Prior, source: int, target: int) -> None:
    """The `absorb` hook of a family whose statistics are plain sums."""
    tally, start = prior.tally, prior.density.offset
    add_scaled(tally[target, start:], 1.0, tally[source, start:], prior.density.n_statistics)


@kernel
def copy_slot(priors: tuple[Prior, ...], source: int, target: int) -> None:
    tally = priors[0].tally
    set_scaled(tally[target], 1.0, tally[source], tally.shape[1])
    for prior in priors:
        if prior.copy:
            prior.copy(prior, source, target)


@kernel
def restart_tally(priors: tuple[Prior, ...], slot: int) -> None:
    tally = priors[0].tally
    fill(tally[slot], 0.0, tally.shape[1])
    for prior in priors:
        if prior.anchor:
            prior.anchor(prior, slot)
