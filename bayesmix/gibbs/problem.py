"""What the sweep needs to know of a model, with no PyMC in it."""

from collections.abc import Mapping
from dataclasses import dataclass

from bayesmix.data.store import IN_MEMORY, Store
from bayesmix.families.base.spec import Layout
from bayesmix.support.arrays import Floats, Integers


@dataclass(frozen=True)
class Problem:
    """Rows, priors and the quantities to draw, all in the data's units.

    `rows` holds the columns of each family in turn; NaN is missing.
    Quantities go by the role names of docs/architecture.md. The sweep draws those in `free` and
    takes the others from `given`, where they broadcast to the role's shape. A role's own prior
    is needed only while the role is free.
    """

    rows: Floats
    layout: Layout
    given: Mapping[str, Floats]
    free: frozenset[str]
    row_weights: Integers | None = None  # how many equal rows each stands for
    store: Store = IN_MEMORY
    # If `rows` were derived from the store's, the layout whose `to_sampled` did that.
    source: Layout | None = None
    row_powers: Floats | None = None  # of each copy's likelihood, from survey weights
