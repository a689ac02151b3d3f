"""What the sweep needs to know of a model, with no PyMC in it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bayesmix.data.store import IN_MEMORY, Store
from bayesmix.families.gaussian.structures import Structure


@dataclass(frozen=True)
class Problem:
    """Rows, priors and the quantities to draw, all in the data's units.

    `rows` holds the continuous columns, then category codes, then counts; NaN is missing.
    Quantities go by the role names of docs/architecture.md. The sweep draws those in `free` and
    takes the others from `given`, where they broadcast to the role's shape. A role's own prior
    is needed only while the role is free.
    """

    rows: NDArray[np.float64]
    structure: Structure
    max_clusters: int
    given: Mapping[str, NDArray[np.float64]]
    free: frozenset[str]
    n_subcomponents: int | None = None
    dynamic: bool = False
    n_levels: tuple[int, ...] = ()
    n_counts: int = 0
    resolution: NDArray[np.float64] | None = None
    row_weights: NDArray[np.int64] | None = None
    store: Store = IN_MEMORY

    @property
    def n_continuous(self) -> int:
        return self.rows.shape[1] - len(self.n_levels) - self.n_counts

    @property
    def n_slots(self) -> int:
        """The number of flat components."""
        return self.max_clusters * (self.n_subcomponents or 1)
