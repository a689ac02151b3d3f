"""A family from outside the package, by the recipe of docs/architecture.md.

Durations are exponential within a component, and each hazard has a Gamma prior.
"""

from dataclasses import dataclass

from bayesmix.data import cells
from bayesmix.families.base.spec import Family


@dataclass(frozen=True)
class Exponential(Family):
    kind = "durations"
    parameters = ("hazards",)

    def roles(self, nested):
        return {"hazards": ("component", "duration"), "hazard_shape": (), "exposure": ("duration",)}

    def coords(self):
        return {"duration": self.columns.names}

    @classmethod
    def read(cls, name, column, detail):
        numbers = cells.as_numbers(name, column)
        if (numbers < 0).any():
            cells.refuse_cell(name, column, numbers < 0, "a duration is never negative.")
        return numbers
