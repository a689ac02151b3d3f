"""What a family gives EM. Its `em` module exports `measure(family, table)`, a `Fitter`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from bayesmix.compiled.records import Record
from bayesmix.compiled.rows import Block
from bayesmix.data.table import Table
from bayesmix.families.base.spec import Family
from bayesmix.support.arrays import Booleans, Floats

# By name, arrays whose first axis is the component.
Estimates = dict[str, Floats]

# In place of no rows at all, so that ratios and logs stay finite.
NEXT_TO_NONE = 1e-100


class Update(Record):
    """A family's M step, for every slot of a block. The E step is the row pass.

    maximise(is_start)  set the estimates from the tally, which at a start is of a guessed partition
    adopt()             make the density ready to score. Return the log prior up to a constant,
                        or NaN if a component has collapsed
    """

    block: Block
    maximise: Callable[[Self, int], None]
    adopt: Callable[[Self], float]

    def estimates(self) -> Estimates:
        """The arrays themselves, which the engine reads and writes."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False, kw_only=True)
class Fitter:
    """A family, scaled to one table. It is pickled, so it holds nothing compiled.

    A family must supply `n_own`, `new_update` and `log_evidence`; the rest have defaults.
    """

    family: Family
    mean: Floats  # per column
    variance: Floats
    is_map: bool = False  # otherwise maximum likelihood
    prior: Any = None  # the user's `prior=` with its defaults filled in, if it is for this family

    # The estimates that a start given as a dict holds, if not the family's parameters.
    start_names: ClassVar[tuple[str, ...]] = ()
    # Whether maximum likelihood can reach a value that it never leaves, such as a rate of zero.
    can_stick: ClassVar[bool] = True

    @classmethod
    def measure(cls, family: Family, table: Table) -> Self:
        values, weights = table.values[:, family.columns.span], table.in_memory().weights
        cells = np.ma.masked_invalid(values)
        mean = np.ma.filled(np.ma.average(cells, 0, weights), 0)
        variance = np.ma.filled(np.ma.average((cells - mean) ** 2, 0, weights), 0)
        return cls(family=family, mean=mean, variance=np.where(variance > 0, variance, 1.0))

    def under(self, structure: str) -> Self:
        """Under a name that `covariance=` takes."""
        return self

    @property
    def n_own(self) -> int:
        """The number of free parameters of one component."""
        raise NotImplementedError

    @property
    def n_shared(self) -> int:
        """The number of free parameters that all components share."""
        return 0

    @property
    def shared_names(self) -> tuple[str, ...]:
        """The estimates that tie the components together, so that none can change alone."""
        return ()

    @property
    def has_evidence(self) -> bool:
        """Whether `log_evidence` is known."""
        return True

    def new_update(self, density: Any, block: Block, has_missing: bool) -> Update:
        """`density` is the family's own, in the block's mixture."""
        raise NotImplementedError

    def log_evidence(self, update: Any, sizes: Floats) -> float:
        """What the objective gains when the parameters are integrated out, given the shares.

        It is asked at a posterior mode, while the block holds the tally of an E step there.
        """
        raise NotImplementedError

    def optimism(self, update: Any, sizes: Floats) -> float:
        """What to take off the log likelihood there, if overfitting could misrank two maxima."""
        return 0.0

    def fewest_rows(self, n_components: int) -> int:
        """The rows that maximum likelihood needs."""
        return n_components

    @property
    def collapsing_rows(self) -> float:
        """A component with fewer rows is on its way to an infinite likelihood."""
        return 0.0

    @property
    def origin(self) -> Floats:
        """What is taken off each cell before the row pass sees it."""
        return np.zeros(len(self.mean))

    def scores(self, values: Floats) -> Floats:
        """Cells as centred coordinates of unit spread, for finding starts. NaN is missing."""
        return (values - self.mean) / np.sqrt(self.variance)

    def whitened(self, scores: Floats, weights: Floats, estimates: Estimates) -> Floats:
        """The scores in units of the spread within components."""
        return scores

    def is_stray(self, values: Floats) -> Booleans:
        """Which rows hold a gross outlier."""
        return np.zeros(len(values), dtype=bool)

    def is_far(self, estimates: Estimates, small: Booleans, chance: float) -> Booleans | bool:
        """As (other, small): whether the other has less `chance` of a row as far off as it."""
        return False

    def neutral(self) -> Estimates:
        """The estimates from which to make the first M step, if that depends on any."""
        return {}

    def with_prior(self, given: Any, residuals: Floats, n_cells: int) -> Self:
        """For MAP. `residuals` are some rows' scores less the means of their k-means cells."""
        return replace(self, is_map=True)

    def rescaled(self, given: Any, update: Any, weights: Floats) -> Self:
        """With its prior scaled to the components in `update`; itself if there is no need."""
        return self

    def is_near(self, other: Self) -> bool:
        """Whether the two priors are alike enough to stop rescaling."""
        return True

    def read_start(self, given: Mapping[str, Any], weights: Floats) -> Estimates:
        """A user's estimates, checked. As it stands, they must be positive."""
        start, coords = {}, self.family.coords()
        for name in self.family.parameters:
            shape = [len(coords[dim]) for dim in self.family.roles(False)[name][1:]]
            start[name] = given_array(given[name], name, (len(weights), *shape))
            if start[name].min() <= 0:
                raise ValueError(f"init's {name} must be positive.")
        return start

    def roles(self, estimates: Estimates) -> dict[str, Floats]:
        """The family's parameters as a posterior holds them, in the data's units."""
        return {role: estimates[role] for role in self.family.parameters}


def measure(family: Family, table: Table) -> Fitter:
    return family.part("em").measure(family, table)


def given_array(value: Any, name: str, shape: tuple[int, ...]) -> Floats:
    array = np.array(value, dtype=np.float64)
    if array.shape != shape or not np.isfinite(array).all():
        raise ValueError(f"init's {name} must be finite and of shape {shape}, not {array.shape}.")
    return array
