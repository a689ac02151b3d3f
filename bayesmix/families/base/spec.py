"""What every layer knows of a mixture: its families, their columns, and each role's dimensions."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from importlib import import_module
from typing import Any

from bayesmix.data.kinds import Kind
from bayesmix.data.schema import Columns

Dims = tuple[str, ...]


@dataclass(frozen=True)
class Family(Kind):
    """A kind of component, on a table's columns of its kind.

    A subclass's further fields are its options. They have defaults, and JSON can hold them.
    """

    columns: Columns

    @property
    def parameters(self) -> tuple[str, ...]:
        """The roles on which a component's density depends."""
        raise NotImplementedError

    def roles(self, nested: bool) -> dict[str, Dims]:
        """The dimensions of each of its roles: parameters, and those of their priors."""
        raise NotImplementedError

    def coords(self) -> dict[str, Sequence[Any]]:
        """The labels of each dimension that is its own."""
        raise NotImplementedError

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
            roles |= family.roles(self.nested)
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
        return json.dumps(asdict(self))
