"""Raw draws of any model as plain arrays of one layout, without copying them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import xarray as xr

from bayesmix.data.recodings import OwnValue
from bayesmix.data.schema import CONTINUOUS, Schema
from bayesmix.families.base.draws import FamilyDraws, by_member, draws_part
from bayesmix.families.base.spec import Layout
from bayesmix.support.arrays import Booleans, Floats, Integers

if TYPE_CHECKING:
    from bayesmix.posterior.blanks import Blanks

NO_GROUP = NO_CLASS = -1


@dataclass(frozen=True, eq=False)
class Draws:
    """Every model as K clusters of L members, each of which has every family's parameters.

    Arrays start with the axes (chain, draw). Whatever is fixed or shared is broadcast. A single
    number for a draw counts through the chains in turn.
    """

    layout: Layout
    sizes: Integers  # (K,)
    log_likelihood: Floats  # ()
    log_weights: Floats  # (K,)
    log_shares: Floats  # (K, L), within the cluster; -inf for a member that only pads it
    parameters: dict[str, Floats]  # (K, L, the role's own dimensions)
    # EM describes the cells as recorded, and the sampler the values before they were rounded.
    includes_rounding: bool = False
    classes: Integers | None = None  # (K,): with known labels, each group's, or NO_CLASS
    # For a column with values of their own probability, the categorical ones that mark those.
    indicators: dict[str, list[int]] = field(default_factory=dict)
    blanks: "Blanks | None" = None
    cores: int | None = None  # to which the run was held, as is the work on its draws

    @classmethod
    def of(
        cls, layout: Layout, roles: Mapping[str, Floats], sizes: Integers, log_likelihood: Floats
    ) -> Self:
        """From log weights, any log subweights and parameters, as (chain, draw, *their shape)."""
        log_shares = roles["log_subweights"] if layout.nested else np.zeros((*sizes.shape, 1))
        parameters = {role: by_member(layout, role, roles[role]) for role in layout.parameters}
        return cls(layout, sizes, log_likelihood, roles["log_weights"], log_shares, parameters)

    def described_by(self, schema: Schema) -> Self:
        """With the `indicators` of its table."""
        found: dict[str, list[int]] = {}
        positions = {name: j for j, name in enumerate(schema.categorical)}
        for each in schema.recodings:
            if isinstance(each, OwnValue) and each.indicator in positions:
                found.setdefault(each.name, []).append(positions[each.indicator])
        return replace(self, indicators=found)

    @property
    def lacking(self) -> Booleans | None:
        """(K, L, measurement): whether a member has next to no cell there. None if none has."""
        return self.blanks.lacking if self.blanks else None

    @property
    def components(self) -> "Draws":
        """The draws as they were sampled."""
        return self

    def of_first(self, n_families: int) -> Self:
        """Without the later families."""
        layout = replace(self.layout, families=self.layout.families[:n_families])
        parameters = {role: self.parameters[role] for role in layout.parameters}
        return replace(self, layout=layout, parameters=parameters)

    @cached_property
    def parts(self) -> tuple[FamilyDraws, ...]:
        """What each family makes of its parameters, in the order of the table's columns."""
        return tuple(map(draws_part, self.layout.families))

    @property
    def gaussian(self) -> Any:
        """The part behind means, covariances and ellipses; None without continuous columns."""
        return next((part for part in self.parts if part.family.kind == CONTINUOUS), None)

    @cached_property
    def measurements(self) -> dict[str, int]:
        """From each continuous column to its position."""
        names = self.gaussian.family.columns.names if self.gaussian else ()
        return {name: j for j, name in enumerate(names)}

    @cached_property
    def n_clusters(self) -> Integers:
        return np.count_nonzero(self.sizes, axis=2)

    @property
    def n_chains(self) -> int:
        return self.sizes.shape[0]

    @property
    def n_draws(self) -> int:
        """The length of one chain."""
        return self.sizes.shape[1]

    @property
    def max_clusters(self) -> int:
        return self.sizes.shape[2]

    @property
    def n_members(self) -> int:
        return self.log_shares.shape[3]


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupDraws(Draws):
    """Draws whose clusters are groups of components, with empty groups last.

    `sizes` and `log_weights` are the groups'. The other arrays are still the components'.
    """

    sampled: Draws
    labels: Integers  # (draw by its number, component); NO_GROUP if empty or a stray

    @classmethod
    def joining(cls, draws: Draws, labels: Integers, classes: Integers | None = None) -> Self:
        """From labels that name each group by one of its members, and the members' classes."""
        is_name = labels == np.arange(draws.max_clusters)
        ranks = np.take_along_axis(is_name.cumsum(axis=1) - 1, labels, axis=1)
        labels = np.where(labels == NO_GROUP, NO_GROUP, ranks)
        number, slot = np.nonzero(labels != NO_GROUP)
        chain, draw = np.divmod(number, draws.n_draws)
        shape = (draws.n_chains, draws.n_draws, labels.max() + 1)
        sizes, log_weights = np.zeros(shape, dtype=np.int64), np.full(shape, -np.inf)
        at = chain, draw, labels[number, slot]
        np.add.at(sizes, at, draws.sizes[chain, draw, slot])
        np.logaddexp.at(log_weights, at, draws.log_weights[chain, draw, slot])
        shared = {each.name: getattr(draws, each.name) for each in fields(Draws)}
        shared.update(sizes=sizes, log_weights=log_weights)
        if classes is not None:
            shared["classes"] = np.full(shape, NO_CLASS)
            np.maximum.at(shared["classes"], at, classes[number, slot])
        return cls(**shared, sampled=draws, labels=labels)

    @property
    def components(self) -> Draws:
        return self.sampled


def read_draws(
    layout: Layout, posterior: xr.Dataset, stats: xr.Dataset, constants: xr.Dataset
) -> Draws:
    """Gather the roles from the groups that `bm.sample` and `pm.sample` return."""
    sizes = stacked(stats["sizes"].values).astype(np.int64, copy=False)

    def role(name: str) -> Floats:
        values = (posterior if name in posterior else constants)[name].values
        return np.broadcast_to(np.asarray(values, float), sizes.shape[:2] + layout.shape(name))

    def log_role(name: str) -> Floats:
        # When `pm.do` fixes the weights, their logarithm goes on being drawn from its prior.
        if name in constants or (name in posterior and f"log_{name}" not in posterior):
            with np.errstate(divide="ignore"):
                return np.log(role(name))
        return role(f"log_{name}")

    roles = {name: role(name) for name in layout.parameters}
    roles |= {
        f"log_{name}": log_role(name) for name in ("weights", "subweights")[: 1 + layout.nested]
    }
    return Draws.of(layout, roles, sizes, stats["data_log_likelihood"].values.astype(float))


def stacked(values: np.ndarray) -> np.ndarray:
    """A vector statistic as a plain array; `pm.sample` keeps one as an array of arrays."""
    return np.array(values.tolist()) if values.dtype == object else values
