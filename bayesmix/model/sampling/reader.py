"""Reads a `pm.Model`'s data and priors into the sweep's `Problem`."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor
from numpy.typing import NDArray
from pytensor.graph.traversal import ancestors

from bayesmix.data.constant_data import check_discrete, store_of
from bayesmix.data.schema import Schema
from bayesmix.families import families_of
from bayesmix.families.base import spec
from bayesmix.gibbs.problem import Problem
from bayesmix.model.declare.evaluation import INTERPRETED, constant_value
from bayesmix.model.declare.layout import Layout
from bayesmix.model.declare.values import check_value
from bayesmix.model.sampling.graph import Roles, random_parents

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
    layout = roles.likelihood.owner.op.layout
    values = dict(varying or {})
    values |= {role: constant_value(v) for role, v in roles.inputs.items() if role not in values}
    observed = constant_value(model.rvs_to_values[roles.likelihood])
    rows = _checked_rows(np.ascontiguousarray(observed, dtype=np.float64), layout)
    row_weights = _checked_row_weights(values.pop("row_weights", None), len(rows))

    given = {role: np.array(value, dtype=np.float64) for role, value in values.items()}
    for role, value in given.items():
        check_value(role, value, layout)
    if "component_log_prior" in given:
        given["component_log_prior"] -= np.logaddexp.reduce(given["component_log_prior"])
    resolution = given.get("resolution")
    if resolution is not None:
        _warn_if_off_grid(rows[:2000], resolution, model.coords["feature"])
    columns: dict[str, Any] = {
        "continuous": {f"x{j}": 0.0 for j in range(layout.n_continuous)},
        "categorical": {f"c{j}": tuple(range(n)) for j, n in enumerate(layout.n_levels)},
        "counts": {f"n{j}": None for j in range(layout.n_counts)},
    }
    families = families_of(Schema.build(columns), covariance=layout.structure.name)
    return Problem(
        rows=rows,
        layout=spec.Layout(families, layout.max_clusters, layout.n_subcomponents, layout.dynamic),
        given=given,
        free=frozenset(roles.drawn),
        row_weights=row_weights,
        store=store_of(model.coords, rows),
    )


def _checked_rows(rows: NDArray[np.float64], layout: Layout) -> NDArray[np.float64]:
    """`pm.set_data` bypasses the input layer, so its values are checked here."""
    if rows.shape[1] != layout.n_columns or len(rows) == 0:
        raise ValueError(
            f"data must have {layout.n_columns} columns, as declared, and at least one row, but "
            f"has shape {rows.shape}."
        )
    if np.isinf(rows).any():
        column = int(np.isinf(rows).any(axis=0).argmax())
        raise ValueError(f"data has an infinite value in column {column}.")
    check_discrete(rows, layout.n_levels, layout.n_counts)
    return rows


def _checked_row_weights(weights: Any, n_rows: int) -> NDArray[np.int64] | None:
    if weights is None:
        return None
    if weights.shape != (n_rows,):
        raise ValueError(f"row_weights has {len(weights)} entries, but data has {n_rows} rows.")
    if (weights < 0).any() or not weights.any() or (weights != np.round(weights)).any():
        raise ValueError("row_weights must be whole numbers, none negative and not all zero.")
    return weights.astype(np.int64)


def _warn_if_off_grid(rows: NDArray[np.float64], resolution: Any, names: Sequence[str]) -> None:
    for column in np.flatnonzero(resolution).tolist():
        cells = np.sort(rows[~np.isnan(rows[:, column]), column])
        steps = np.diff(cells) / resolution[column]
        if len(steps) and np.mean((steps > 0.01) & (steps < 0.9)) > 0.5:
            warnings.warn(
                f"The model takes {names[column]!r} as rounded to steps of {resolution[column]:g}, "
                "but its data are finer. After pm.set_data, set `resolution` too (0 for exact).",
                stacklevel=4,
            )
