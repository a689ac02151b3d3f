"""Draws the variables that no longer reach the rows, whose posterior is their prior."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm

from bayesmix.model.declare.evaluation import constant_value
from bayesmix.model.sampling.graph import parameters, random_parents
from bayesmix.model.sampling.reader import Point, PointFunction


class PriorDraws:
    """Ancestral sampling of `Roles.detached`, given the rest of a point."""

    def __init__(self, model: pm.Model, variables: Sequence[Any]) -> None:
        self._variables = []
        for variable in variables:
            inputs = [expression for _, expression in parameters(variable)]
            if random_parents(model, inputs):
                source: Any = PointFunction(model, inputs)
            else:
                source = [constant_value(expression) for expression in inputs]
            self._variables.append((variable.name, variable.owner.op, source))

    def redraw(self, point: Point, rng: np.random.Generator) -> dict[str, Any]:
        """A copy of the point with new values of the detached variables."""
        point = dict(point)
        for name, op, source in self._variables:
            inputs = source(point) if callable(source) else source
            point[name] = np.asarray(op.rng_fn(rng, *inputs, None), dtype=op.dtype)
        return point
