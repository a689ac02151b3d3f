"""What the sweep asks of a family. Its module `gibbs` names a subclass of `Part` as `PART`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from bayesmix.compiled.jit import entry
from bayesmix.compiled.records import Cube, Matrix, Record, Vector
from bayesmix.compiled.rows import Block, Density, Rows
from bayesmix.compiled.sweep import Step
from bayesmix.compiled.variates import Stream
from bayesmix.compiled.vectors import add_scaled
from bayesmix.families.base.roles import Role
from bayesmix.families.base.spec import Family, Layout
from bayesmix.support.arrays import Booleans, Floats, Integers

Given = Mapping[str, Floats]


class Prior(Record):
    """A family's prior, with its conditionals. The hooks take this record, then:

    draw(slot)                 draw the slot's parameters given its tally, which may be empty
    estimate(slot)             set them to a point estimate from its tally
    seed(slot, rows, row, u)   set them to favour one row, given the tally of those around it and a
                               uniform draw that both halves of a split share
    evidence(slot, propose)    the log of the slot's weight in a split or a merge
    absorb(source, target)     add one slot's statistics to another's, but for the count
    copy(source, target)       copy whatever the other hooks read but do not derive from the tally
    anchor(slot)               called whenever a slot's tally starts again from zero
    derive()                   bring all that is derived up to date after a role was set
    moved_fit(source, target)  the log density of the source's rows and free parameters beside the
                               target's fixed ones, less any term in one of the two slots alone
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
    moved_fit: Callable[[Self, int, int], float] | None = None


@entry
def absorb_sums(prior: Prior, source: int, target: int) -> None:
    """The `absorb` hook of a family whose statistics are plain sums."""
    tally, start = prior.tally, prior.density.offset
    add_scaled(tally[target, start:], 1.0, tally[source, start:], prior.density.n_statistics)


class RowDraw(Record):
    """The subject of the step that draws the state of one block's rows.

    The step follows the hard pass, draws from `block.stream`, and must keep `block.tally` in line
    with each change, times the row's `weight_of`. Of the parameters it may read only its
    density's arrays, since nothing else reaches a Dask worker.
    """

    block: Block
    # The share of rows that also try another slot, with their state integrated out.
    jump_rate: float = 0.0
    # Set for one pass when the state is stale: choose every row's slot without regard to it.
    places_all: bool = False


class RowState(ABC):
    """Something that a family draws for each of some rows. Chains share this description of it.

    Each chain keeps the values in `n_columns` columns of `Rows.state`, from `density.state_column`
    on, or without any in its own copy of the family's cells. So they go wherever a row goes.
    """

    n_columns: int = 0
    nbytes: int = 0  # of this description
    # Whether any of it is wholly unobserved. The warm-up then puts NaN in its place and calls
    # `density.allow_missing`, to compare regions with it integrated out.
    has_missing: bool = False

    def apart(self, n_rows: int) -> Booleans:
        """The rows whose copies each need state of their own, and so are stored one by one."""
        return np.ones(n_rows, dtype=bool)

    @abstractmethod
    def start(self, rows: Rows, density: Any, rng: np.random.Generator) -> None:
        """Write starting values into a chain's rows."""

    @abstractmethod
    def new_step(self, density: Any, block: Block) -> Step:
        """Its subject is a `RowDraw`."""

    def joint_steps(self, prior: Any, rows: Rows) -> list[Step]:
        """Moves of the state together with the parameters, which run if one chain has all rows."""
        return []


class Footprint(NamedTuple):
    """How many numbers a run holds for a family, and how the user could make them fewer."""

    per_row: int
    per_row_and_chain: int
    per_slot_and_chain: int
    advice: str = ""


@dataclass(frozen=True)
class Setting:
    """A family's place in one chain. `origin` and `spread` are of its own columns."""

    family: Any
    layout: Layout
    given: Given
    free: frozenset[str]
    origin: Floats
    spread: Floats
    density: Any
    tally: Matrix
    stream: Stream
    rows: Rows

    def prior_fields(self) -> dict[str, Any]:
        """Those of `Prior` that are no hooks."""
        fields = {"density": self.density, "tally": self.tally, "stream": self.stream}
        is_free = self.free.issuperset(self.family.parameters)
        return fields | {"n_slots": self.layout.n_slots, "is_free": is_free}


class Part(ABC):
    """A family's share of one chain. `values` are always the family's own columns."""

    prior: Prior
    roles: dict[str, Role]  # every role of the family that may be given or free
    # Whether components of a row or two matter enough to pay for moves of single rows.
    clings_to_rows: bool = False

    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        self.opening_steps: list[Step] = []  # draw shared roles with the components integrated out
        self.shared_steps: list[Step] = []  # draw what the components share, given the filled ones
        # The same with row state integrated out, so that the row pass must come before other draws.
        self.closing_steps: list[Step] = []
        self.anchors: list[Matrix] = []  # per slot, whatever its tally is measured from

    @staticmethod
    def measure(values: Floats) -> tuple[Floats, Floats]:
        """From a sample, each column's origin, which the sweep subtracts, and its rough scale."""
        return np.zeros(values.shape[1]), np.ones(values.shape[1])

    @staticmethod
    def row_states(
        family: Any, given: Given, values: Floats, origin: Floats, spread: Floats
    ) -> list[RowState]:
        """In the order in which they are drawn."""
        return []

    @staticmethod
    def footprint(family: Any, given: Given) -> Footprint:
        n_columns = len(family.columns)
        return Footprint(2 * n_columns, n_columns, 12 * n_columns)

    @abstractmethod
    def coordinates(self, values: Floats, whiten: bool) -> Floats:
        """Rows, measured from the origin, as points for k-means: on one scale, without NaN."""

    def guesses(self, values: Floats, slots: Integers) -> dict[str, Floats]:
        """By role, what the first conditionals can lean on when the rows are put in these slots."""
        return {}

    def state_gain(self) -> float:
        """For the warm-up: what integrating out row state or shared roles adds to the evidence."""
        return 0.0

    @staticmethod
    def census(family: Any, cells: Cube, weights: Vector) -> Any:
        """What its steps must know of some strips of its columns, whichever slots they are in."""
        return None

    def take_census(self, pieces: list[Any]) -> None:  # noqa: B027
        """In place of the census of the chain's own rows, where those are not all of them."""

    def parameters(self, slots: Integers) -> dict[str, Floats]:
        """Of some slots, as `Density.load` takes them."""
        return {role: self.roles[role].get()[slots] for role in self.setting.family.parameters}

    def loose_prior(self) -> tuple[Given, set[str]]:
        """What is given and what is free in a search for groups that ignores the model's prior."""
        return {}, set(self.setting.family.parameters)

    def allow_exchange(self) -> None:  # noqa: B027
        """Set `prior.moved_fit`. Without it, groups may stay on the wrong fixed parameters."""


def part_of(family: Family) -> type[Part]:
    return family.part("gibbs").PART
