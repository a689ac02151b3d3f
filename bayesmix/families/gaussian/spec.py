"""Continuous columns, jointly Gaussian within a component."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesmix.data.axes.projection import Projection
from bayesmix.data.cells import LARGEST, as_numbers
from bayesmix.data.recording import Recording
from bayesmix.data.schema import CONTINUOUS, Columns
from bayesmix.families.base.spec import Dims, Family
from bayesmix.families.gaussian.structures import STRUCTURES, Structure
from bayesmix.support.arrays import Floats

_COVARIANCES = ("pooled", *STRUCTURES)
_OF_PROJECTION: dict[str, Dims] = {
    "column_centres": ("feature",),
    "column_scales": ("feature",),
    "loadings": ("feature", "axis"),
    "axis_variances": ("axis",),
}


@dataclass(frozen=True)
class Gaussian(Family):
    """A column's detail is its `Recording`, and the Gaussian is that of the values behind it."""

    covariance: str = "full"
    tails: str = "gaussian"
    blurred: bool = False
    n_axes: int = 0  # If there are any, the components live on them.
    projection: Any = field(default=None, compare=False, repr=False)

    kind = CONTINUOUS
    is_joined = True

    def __post_init__(self) -> None:
        if not isinstance(self.covariance, str) or self.covariance not in _COVARIANCES:
            choices = ", ".join(map(repr, _COVARIANCES))
            raise ValueError(f"covariance must be one of {choices}, not {self.covariance!r}.")
        if not isinstance(self.tails, str) or self.tails not in ("gaussian", "student"):
            raise ValueError(f"tails must be 'gaussian' or 'student', not {self.tails!r}.")
        if (self.is_student or self.blurred) and not self.structure.dense:
            raise ValueError(
                f"{'blur' if self.blurred else 'tails'} needs pooled, full or tied covariances, "
                f"not {self.covariance} ones."
            )
        if self.n_axes and (angles := [j for j, each in self.indirect.items() if each.period]):
            raise ValueError(
                f"axes cannot hold the circular column {self.columns.names[angles[0]]!r}. Use "
                "axes=False, or give its sine and cosine instead."
            )

    @property
    def parameters(self) -> tuple[str, ...]:
        return ("means", "precisions", *["degrees_of_freedom"] * self.is_student)

    @property
    def slowness(self) -> int:
        return 2 if self.is_pooled else 1

    @property
    def is_pooled(self) -> bool:
        return self.covariance == "pooled"

    @property
    def is_student(self) -> bool:
        return self.tails == "student"

    @property
    def structure(self) -> Structure:
        """Pooling is a prior on full matrices."""
        return STRUCTURES["full" if self.is_pooled else self.covariance]

    @property
    def resolution(self) -> tuple[float, ...]:
        return tuple(recording.step for recording in self.columns.details)

    @cached_property
    def indirect(self) -> dict[int, Recording]:
        """By position, the columns that are ordinal, limited or circular."""
        return {j: each for j, each in enumerate(self.columns.details) if not each.is_plain}

    def with_steps(self, steps: Any) -> Self:
        """With the rounding steps that a model holds, which a user may have changed."""
        details = tuple(
            recording._replace(step=0.0 if recording.levels else float(step))
            for recording, step in zip(
                self.columns.details, np.broadcast_to(steps, len(self.columns)), strict=True
            )
        )
        return replace(self, columns=replace(self.columns, details=details))

    @cached_property
    def sampled(self) -> "Gaussian":
        if not self.n_axes:
            return self
        steps = self.projection.resolution.tolist() if self.projection else [0.0] * self.n_axes
        names = tuple(f"axis {number}" for number in range(self.n_axes))
        columns = Columns(self.kind, names, tuple(steps))
        return replace(self, columns=columns, n_axes=0, projection=None)

    def to_sampled(self, cells: Floats) -> tuple[Floats, Any]:
        return self.projection.scores(cells) if self.n_axes else (cells, 0.0)

    def bound(self, constants: Mapping[Any, Any]) -> Self:
        if not self.n_axes:
            return self
        arrays = (np.asarray(constants[role.name], float) for role in fields(Projection))
        return replace(self, projection=Projection(*arrays))

    def roles(self, nested: bool) -> dict[str, Dims]:
        vector = ("axis" if self.n_axes else "feature",)
        matrix = (*vector, f"{vector[0]}_bis")[: len(self.structure.matrix_shape(1))]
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
            "volumes": ("component",),
            "pooled_covariance": matrix,
            "pooled_precisions": vector,
            "pooled_precision_shape": (),
            "pooled_precision_rate": vector,
            "variations": ("variation",),
            "variation_shape": ("variation",),
            "variation_rate": ("variation",),
            "degrees_of_freedom": (),
            "degrees_shape": (),
            "degrees_rate": (),
            "blur": vector,
        } | (_OF_PROJECTION if self.n_axes else {})

    def coords(self) -> dict[str, Sequence[Any]]:
        names, variations = self.columns.names, ("shape", "volume", "correlation")
        if self.n_axes:
            axes = range(self.n_axes)
            return {"feature": names, "axis": axes, "axis_bis": axes, "variation": variations}
        return {"feature": names, "feature_bis": names, "variation": variations}

    @classmethod
    def read(cls, name: str, column: pd.Series, detail: Recording) -> Floats:
        return detail.read(name, column)

    @classmethod
    def write(cls, numbers: Floats, detail: Recording) -> Any:
        return detail.write(numbers)

    @classmethod
    def check(cls, name: str, numbers: Floats, detail: Recording) -> None:
        if (np.abs(numbers) > LARGEST).any():  # Reading every column again is slow in wide tables.
            as_numbers(name, pd.Series(numbers))
        if not detail.is_plain:
            detail.check(name, numbers)
