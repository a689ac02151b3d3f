"""Reads a `pm.Model`'s data and priors into the sweep's `Problem`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
from pytensor.graph.traversal import ancestors

from bayesmix.data.constant_data import store_of
from bayesmix.data.schema import Schema
from bayesmix.data.weights import as_survey_weights, as_weights, kish_powers
from bayesmix.families.base.pymc import declarations
from bayesmix.families.base.spec import Layout
from bayesmix.families.tables import check_values
from bayesmix.gibbs.problem import Problem
from bayesmix.model.declare.evaluation import INTERPRETED, constant_value
from bayesmix.model.declare.role_values import check_value
from bayesmix.model.sampling.graph import Roles, random_parents
from bayesmix.support.arrays import Floats

Point = Mapping[str, Any]


class PointFunction:
    """Evaluates expressions of the model's variables at a point, in the interpreter."""

    def __init__(self, model: pm.Model, expressions: Sequence[Any]) -> None:
        outputs = model.replace_rvs_by_values(expressions)
        used = set(ancestors(outputs))
        inputs = [value for value in model.value_vars if value in used]
        self._names = [value.name for value in inputs]
        self._function = pytensor.function(inputs, outputs, mode=INTERPRETED)

    def __call__(self, point: Point) -> list[Any]:
        with np.errstate(divide="ignore"):
            return self._function(*(point[name] for name in self._names))


def varying_inputs(model: pm.Model, roles: Roles) -> dict[str, Any]:
    """The sweep's inputs that depend on random variables outside it."""
    return {role: item for role, item in roles.inputs.items() if random_parents(model, [item])}


def read_problem(model: pm.Model, roles: Roles, varying: Point | None = None) -> Problem:
    """The problem as the model's data stand now, given the values of its `varying_inputs`."""
    layout, values = roles.layout, dict(varying or {})
    values |= {
        role: fixed_value(model, v) for role, v in roles.inputs.items() if role not in values
    }
    rows = _checked_rows(fixed_value(model, roles.likelihood), layout)
    if (row_weights := values.pop("row_weights", None)) is not None:
        row_weights = as_weights(row_weights, pd.RangeIndex(len(rows)), "row_weights")
    if (powers := values.pop("survey_weights", None)) is not None:
        powers = kish_powers(as_survey_weights(powers, pd.RangeIndex(len(rows))), row_weights)

    given = {role: np.array(value, dtype=np.float64) for role, value in values.items()}
    for role, value in given.items():
        check_value(role, value, layout)
    if "component_log_prior" in given:
        given["component_log_prior"] -= np.logaddexp.reduce(given["component_log_prior"])
    for each in declarations(layout):
        each.review(rows[:, each.family.columns.span], given)
    store = store_of(model.coords, rows)
    layout = layout.bound(given)
    rows, sampled = layout.to_sampled(rows)[0], layout.sampled
    given = {role: given[role] for role in given if role in sampled.roles}
    source = None if sampled is layout else layout
    return Problem(
        rows, sampled, given, frozenset(roles.drawn), row_weights, store, source, row_powers=powers
    )


def fixed_value(model: pm.Model, expression: Any) -> Any:
    """The value of an expression of constants, data and observed variables."""
    if expression in model.observed_RVs:
        return constant_value(model.rvs_to_values[expression])
    if random_parents(model, [expression]):
        return PointFunction(model, [expression])({})[0]
    return constant_value(expression)


def _checked_rows(observed: Any, layout: Layout) -> Floats:
    """An array from `pm.set_data` or `pm.do` has bypassed the reading of tables."""
    rows = np.ascontiguousarray(observed, dtype=np.float64)
    if rows.shape[1] != layout.n_columns or len(rows) == 0:
        raise ValueError(
            f"data must have {layout.n_columns} columns, as declared, and at least one row, but "
            f"has shape {rows.shape}."
        )
    check_values(rows, Schema(tuple(family.columns for family in layout.families)))
    return rows
