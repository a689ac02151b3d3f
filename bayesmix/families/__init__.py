"""The families of components, a folder each, and the one list that names them."""

import json
from dataclasses import fields
from typing import Any

from bayesmix.data.schema import Columns, Schema, as_tuples
from bayesmix.families.base.spec import Family, Layout
from bayesmix.families.categorical.spec import Categorical
from bayesmix.families.counts.spec import Counts
from bayesmix.families.gaussian.spec import Gaussian
from bayesmix.families.known_labels.spec import KnownLabels
from bayesmix.families.regression.spec import Regression

# In the order of a table's columns.
FAMILIES: list[type[Family]] = [Gaussian, Categorical, Counts, Regression, KnownLabels]


def family_of(kind: str) -> type[Family]:
    for family in FAMILIES:
        if family.kind == kind:
            return family
    raise ValueError(f"No family in bayesmix.families.FAMILIES models columns of kind {kind!r}.")


def families_of(schema: Schema, **options: Any) -> tuple[Family, ...]:
    """A table's families. Each option, such as `covariance`, goes to those that have it."""
    built, unused = {}, set(options)
    for family in FAMILIES:  # Those without columns too, so that a bad option never passes.
        own = {field.name for field in fields(family)[1:]} & options.keys()
        built[family] = family(schema.of(family.kind), **{name: options[name] for name in own})
        unused -= own
    if unused:
        raise TypeError(f"No family has the option {min(unused)!r}.")
    return tuple(built[family_of(columns.kind)] for columns in schema.kinds)


def layout_from_json(text: str) -> Layout:
    """The inverse of `Layout.to_json`."""
    stored, families = json.loads(text), []
    for options in stored.pop("families"):
        columns = Columns(**_hashable(options.pop("columns")))
        families.append(family_of(columns.kind)(columns, **_hashable(options)))
    return Layout(tuple(families), **stored)


def _hashable(stored: dict[str, Any]) -> dict[str, Any]:
    return {name: as_tuples(value) for name, value in stored.items()}
