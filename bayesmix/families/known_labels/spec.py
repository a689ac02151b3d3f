"""A column of known labels. Each component belongs to a class, and takes no row of another.

Whether a row is labelled says nothing here, since users label as they please. Only models and the
sweep see the column: tables and results keep the labels apart, as `Table.known`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from bayesmix.families.base.spec import Dims, Family
from bayesmix.families.categorical.spec import Categorical, Levels
from bayesmix.support.arrays import Floats

# The log probability of a row in a component of another class. Unlike -inf it ranks the impossible
# states that a chain may start in, so that the chain can leave them.
MISMATCH = -1e12


@dataclass(frozen=True)
class KnownLabels(Family):
    """Its one column's detail is the classes, and a cell's number is its position among them."""

    kind = "known_labels"
    parameters = ("classes",)
    has_keyword = False

    @property
    def n_classes(self) -> int:
        return len(self.columns.details[0])

    def roles(self, nested: bool) -> dict[str, Dims]:
        return {"classes": ("component",)}

    def coords(self) -> dict[str, Sequence[Any]]:
        return {}

    @classmethod
    def read(cls, name: str, column: pd.Series, detail: Levels) -> Floats:
        return Categorical.read_strictly(name, column, detail)

    @classmethod
    def write(cls, numbers: Floats, detail: Levels) -> Any:
        return Categorical.write(numbers, detail)

    @classmethod
    def check(cls, name: str, numbers: Floats, detail: Levels) -> None:
        Categorical.check(name, numbers, detail)
