"""Gaussians on a wide table's axes: the same declaration, on the scores in place of the cells."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd
import pytensor.tensor as pt
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.op import Op

from bayesmix.data.axes.projection import Projection
from bayesmix.data.schema import Schema
from bayesmix.data.table import Table
from bayesmix.families.base import pymc as base
from bayesmix.families.gaussian.pymc import declaration
from bayesmix.families.gaussian.spec import Gaussian
from bayesmix.support.arrays import Floats

_ROLES = tuple(field.name for field in fields(Projection))


class _Scores(Op):
    """`Projection.scores`. Its inputs are all data, so it needs no gradient."""

    __props__ = ()

    def __str__(self) -> str:
        return "bayesmix.Scores"

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, inputs, [pt.dmatrix(), pt.dvector()])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        outputs[0][0], outputs[1][0] = Projection(*inputs[1:]).scores(inputs[0])


class ProjectedDeclaration(base.Declaration[Gaussian]):
    any_sign = (*declaration.Declaration.any_sign, "column_centres", "loadings")
    zero_allowed = declaration.Declaration.zero_allowed
    hints = declaration.Declaration.hints

    @property
    def _on_axes(self) -> declaration.Declaration:
        return declaration.Declaration(self.family.sampled, self.layout.sampled)

    @property
    def constants(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self._on_axes.constants, *_ROLES]))

    def priors(self, table: Table, choices: dict[str, Any]) -> base.Hierarchy:
        for role in _ROLES:
            if isinstance(choices.get(role), Variable):
                raise ValueError(f"{role} cannot be random: the axes are fixed before sampling.")
        projection = self.family.projection
        scores = self.family.to_sampled(table.values[:, self.family.columns.span])[0]
        # If cells are so sparse that hardly any row has a score, the axis still needs a scale.
        unknown = np.isfinite(scores[table.row_weights > 0]).sum(axis=0) < 3
        spread = np.linspace(-2, 2, len(scores))[:, None] * np.sqrt(projection.axis_variances)
        scores[:, unknown] = spread[:, unknown]
        schema = Schema((self.family.sampled.columns,))
        on_axes = Table(scores, table.weights, pd.RangeIndex(len(scores)), schema, table.store)
        return self._on_axes.priors(on_axes, choices) | vars(projection)

    def log_densities(self, cells: Any, seen: Any, given: Mapping[str, Any]) -> Any:
        scores, logs = _Scores()(pt.where(seen, cells, np.nan), *(given[role] for role in _ROLES))
        scores = pt.specify_shape(scores, (None, self.family.n_axes))
        known = ~pt.isnan(scores)
        return self._on_axes.log_densities(pt.where(known, scores, 0), known, given) + logs

    def with_constants(self, given: Mapping[str, Floats]) -> Gaussian:
        return self.family.bound(given)

    def requirement(self, role: str, value: Floats) -> str | None:
        if role == "loadings" and not np.allclose(value.T @ value, np.eye(value.shape[1]), 0, 1e-6):
            return "have orthonormal columns"
        return self._on_axes.requirement(role, value)
