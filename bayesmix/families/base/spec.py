"""What every layer knows of a mixture: its families, their columns, and each role's dimensions."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from importlib import import_module
from typing import Any, ClassVar, Self

import numpy as np

from bayesmix.data.kinds import Kind
from bayesmix.data.schema import Columns
from bayesmix.support.arrays import Floats

Dims = tuple[str, ...]

# Beyond this, components are as good as equal, and sums of log gammas would lose their digits.
MOST_POOLING = 16.0


@dataclass(frozen=True)
class Family(Kind):
    """A kind of component, on a table's columns of its kind.

    A subclass's further fields are its options. They have defaults, and JSON can hold them,
    unless they are declared with `compare=False`: see `bound`.
    """

    columns: Columns

    # Whether its `kind` is an argument that names columns of a user's table.
    has_keyword: ClassVar[bool] = True
    # Whether it models some of its cells given the others. A table then has no other kind.
    is_conditional: ClassVar[bool] = False
    # Whether joining can tell its groups apart. If not, `bm.fit` reports its components.
    is_joined: ClassVar[bool] = False

    @property
    def parameters(self) -> tuple[str, ...]:
        """The roles on which a component's density depends."""
        raise NotImplementedError

    @property
    def slowness(self) -> int:
        """By how much to shorten a default run, if its options make a sweep dear."""
        return 2 if self.pulls_together else 1

    @property
    def pulls_together(self) -> bool:
        """Whether its prior can learn that all components are alike."""
        return False

    def roles(self, nested: bool) -> dict[str, Dims]:
        """The dimensions of each of its roles: parameters, and those of their priors."""
        raise NotImplementedError

    def coords(self) -> dict[str, Sequence[Any]]:
        """The labels of each dimension that is its own."""
        raise NotImplementedError

    # A family may model a few numbers derived from its cells, such as scores on axes.

    @property
    def sampled(self) -> "Family":
        """The family as the row pass sees it, with those numbers as its columns."""
        return self

    def to_sampled(self, cells: Floats) -> tuple[Floats, Any]:
        """Those numbers, and each row's log density given them."""
        return cells, 0.0

    def bound(self, constants: Mapping[Any, Any]) -> Self:
        """With the arrays that this takes, from a model's constants. Its other fields are kept."""
        return self

    @classmethod
    def part(cls, name: str) -> Any:
        """The module "rows", "gibbs", "em", "pymc" or "draws" beside the family's spec.

        It is imported only now, so that opening a saved fit does not load PyMC.
        """
        return import_module(f"{cls.__module__.rpartition('.')[0]}.{name}")


@dataclass(frozen=True)
class Layout:
    """Everything about a mixture that no array holds.

    `families` are those of which the table has columns, in the order of its values.
    """

    families: tuple[Family, ...]
    max_clusters: int
    n_subcomponents: int | None = None
    dynamic: bool = False

    @property
    def nested(self) -> bool:
        return self.n_subcomponents is not None

    @property
    def is_conditional(self) -> bool:
        return self.families[0].is_conditional

    @property
    def n_slots(self) -> int:
        """The number of flat components."""
        return self.max_clusters * (self.n_subcomponents or 1)

    @property
    def n_columns(self) -> int:
        return sum(len(family.columns) for family in self.families)

    @property
    def parameters(self) -> tuple[str, ...]:
        return tuple(role for family in self.families for role in family.parameters)

    def family(self, kind: str) -> Any:
        """The family of this kind, or None if the table has no such column."""
        return next((family for family in self.families if family.kind == kind), None)

    @cached_property
    def sampled(self) -> "Layout":
        """The layout of `to_sampled`'s values, with the same shape for each parameter."""
        families, start = [], 0
        for family in (each.sampled for each in self.families):
            families.append(replace(family, columns=replace(family.columns, start=start)))
            start += len(family.columns)
        return self if start == self.n_columns else replace(self, families=tuple(families))

    def to_sampled(self, values: Floats) -> tuple[Floats, Any]:
        """Rows as the row pass takes them, and what to add to the log densities that it gives."""
        if self.sampled is self:
            return values, 0.0
        found = [family.to_sampled(values[:, family.columns.span]) for family in self.families]
        return np.hstack([cells for cells, _ in found]), sum(logs for _, logs in found)

    def bound(self, constants: Mapping[Any, Any]) -> Self:
        return replace(self, families=tuple(each.bound(constants) for each in self.families))

    @cached_property
    def roles(self) -> dict[str, Dims]:
        """The dimensions of every role that the weights and these families may have."""
        roles: dict[str, Dims] = {
            "weights": ("component",),
            "log_weights": ("component",),
            "concentration": (),
            "concentration_prior": ("concentration_term",),
            "n_components": (),
            "component_log_prior": ("component",),
        }
        if self.nested:
            member = ("component", "subcomponent")
            roles |= {"subweights": member, "log_subweights": member, "subconcentration": ()}
        for family in self.families:
            if taken := roles.keys() & (own := family.roles(self.nested)):
                raise ValueError(f"The role {min(taken)!r} of {family.kind} columns is taken.")
            roles |= own
        return roles

    @cached_property
    def coords(self) -> dict[str, Sequence[Any]]:
        """The labels of every dimension."""
        coords: dict[str, Sequence[Any]] = {
            "component": range(self.max_clusters),
            "subcomponent": range(self.n_subcomponents or 1),
            "concentration_term": ("a", "b", "c", "d"),
        }
        for family in self.families:
            coords |= family.coords()
        return coords

    def dims(self, role: str) -> Dims:
        """The names of a role's axes; none for a name that is no role."""
        return self.roles.get(role, ())

    def shape(self, role: str) -> tuple[int, ...]:
        return tuple(len(self.coords[dim]) for dim in self.dims(role))

    def is_matrix(self, role: str) -> bool:
        """Whether the role's last two axes, `x` and `x_bis`, form a symmetric matrix."""
        return any(dim.endswith("_bis") for dim in self.dims(role))

    def to_json(self) -> str:
        """The stored form, which `families.layout_from_json` reads."""
        return json.dumps(self, default=_compared_fields)


def pooling_roles(name: str, dim: str) -> dict[str, Dims]:
    """Those of `families.base.pooling`, for a family whose columns lie along `dim`."""
    words = ("shape", "rate", "hypershape", "hyperrate")
    return {name: (dim,)} | {f"{name}_{word}": () for word in words}


def _compared_fields(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record) if field.compare}
