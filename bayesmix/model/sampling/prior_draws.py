"""Values for the variables that the sweep claims and does not draw."""

from typing import Any

import numpy as np
import pymc as pm

from bayesmix.model.declare.evaluation import constant_value
from bayesmix.model.sampling.graph import Roles, parameters, random_parents
from bayesmix.model.sampling.reader import Point, PointFunction


class PriorDraws:
    """Ancestral sampling of `Roles.unused`, given the rest of a point and `Roles.implied`."""

    def __init__(self, model: pm.Model, roles: Roles) -> None:
        self._implied = {rv.name: constant_value(value) for rv, value in roles.implied.items()}
        self._variables = []
        for variable in roles.unused:
            inputs = [expression for _, expression in parameters(variable)]
            if random_parents(model, inputs):
                source: Any = PointFunction(model, inputs)
            else:
                source = [constant_value(expression) for expression in inputs]
            self._variables.append((variable.name, variable.owner.op, source))

    def redraw(self, point: Point, rng: np.random.Generator) -> dict[str, Any]:
        """A copy of the point with new values of these variables."""
        point = {**point, **self._implied}
        for name, op, source in self._variables:
            inputs = source(point) if callable(source) else source
            point[name] = np.asarray(op.rng_fn(rng, *inputs, None), dtype=op.dtype)
        return point
