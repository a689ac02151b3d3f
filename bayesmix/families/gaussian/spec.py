"""Continuous columns, jointly Gaussian within a component."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesmix.data.cells import LARGEST
from bayesmix.data.schema import CONTINUOUS
from bayesmix.families.base.spec import Dims, Family
from bayesmix.families.gaussian.structures import Structure, structure_named
from bayesmix.support.arrays import Floats


@dataclass(frozen=True)
class Gaussian(Family):
    """A column's detail is its rounding step if that is coarse, else 0."""

    covariance: str = "full"

    kind = CONTINUOUS
    parameters = ("means", "precisions")

    def __post_init__(self) -> None:
        structure_named(self.covariance)

    @property
    def structure(self) -> Structure:
        return structure_named(self.covariance)

    @property
    def resolution(self) -> tuple[float, ...]:
        return self.columns.details

    def roles(self, nested: bool) -> dict[str, Dims]:
        vector = ("feature",)
        matrix = ("feature", "feature_bis")[: len(self.structure.matrix_shape(1))]
        cluster = ("component",) if nested else ()
        member = ("component", "subcomponent") if nested else ("component",)
        return {
            "resolution": vector,
            "means": member + vector,
            "mean_centre": cluster + vector,
            "mean_variance": vector,
            "centre_mean": vector,
            "centre_covariance": matrix if nested else vector,
            "shrinkage": cluster + vector,
            "shrinkage_shape": (),
            "shrinkage_rate": (),
            "precisions": matrix if self.structure.shared else member + matrix,
            "precision_shape": (),
            "precision_rate": cluster + matrix,
            "precision_floor": matrix[:1],
            "precision_hypershape": (),
            "precision_hyperrate": matrix,
        }

    def coords(self) -> dict[str, Sequence[Any]]:
        return {"feature": self.columns.names, "feature_bis": self.columns.names}

    @classmethod
    def check(cls, name: str, numbers: Floats, detail: float) -> None:
        if (np.abs(numbers) > LARGEST).any():  # Reading every column again is slow in wide tables.
            super().check(name, numbers, detail)
