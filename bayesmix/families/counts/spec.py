"""Columns of counts, each Poisson or negative binomial within a component."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesmix.data import cells
from bayesmix.data.frames import EXACT_INTEGERS
from bayesmix.families.base.spec import Dims, Family, pooling_roles
from bayesmix.support.arrays import Floats

# Added to every dispersion, so that a negative binomial's log gammas keep their digits.
LEAST_DISPERSION = 1e-8


def size_of(dispersion: Any) -> Any:
    """The negative binomial's usual parameter r, with variance mean + mean^2 / r."""
    return 1 / (dispersion + LEAST_DISPERSION)


@dataclass(frozen=True)
class Counts(Family):
    overdispersed: bool = False

    kind = "counts"
    is_joined = True

    @property
    def parameters(self) -> tuple[str, ...]:
        return ("rates", *["dispersions"] * self.overdispersed)

    @property
    def pulls_together(self) -> bool:
        return self.overdispersed

    def roles(self, nested: bool) -> dict[str, Dims]:
        return {
            "rates": ("component", "count_feature"),
            "count_shape": (),
            "count_rate": ("count_feature",),
            "count_hypershape": (),
            "count_hyperrate": ("count_feature",),
            "common_rates": ("count_feature",),
            "dispersions": ("count_feature",),
            "dispersion_shape": (),
            "dispersion_rate": (),
        } | pooling_roles("count_pooling", "count_feature")

    def coords(self) -> dict[str, Sequence[Any]]:
        return {"count_feature": self.columns.names}

    @classmethod
    def read(cls, name: str, column: pd.Series, detail: None) -> Floats:
        numbers = cells.as_numbers(name, column)
        for bad, what in (
            (numbers < 0, "negative"),
            (numbers % 1 > 0, "fractional"),
            (numbers >= EXACT_INTEGERS, "as large as 2**53, where float64 stops counting"),
        ):
            if bad.any():
                problem = f"counts are whole numbers from 0, never {what}."
                cells.refuse_cell(name, column, bad, problem)
        return numbers

    @classmethod
    def write(cls, numbers: Floats, detail: None) -> Any:
        return numbers.astype(np.int64) if (numbers < EXACT_INTEGERS).all() else numbers
