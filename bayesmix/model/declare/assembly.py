"""Turns a hierarchy of roles into the variables of a PyMC model."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pymc.logprob.abstract import MeasurableOp

from bayesmix.data import constant_data
from bayesmix.data.table import Table
from bayesmix.model.declare.hierarchy import Exponential, Hierarchy, Prior
from bayesmix.model.declare.layout import Layout
from bayesmix.model.declare.likelihood import CARRIED, Mixture


def assemble(table: Table, layout: Layout, hierarchy: Hierarchy) -> pm.Model:
    """Add the mixture to the enclosing model, or to a new one, and return that model."""
    model = pm.Model.get_context(error_if_none=False) or pm.Model()
    _check_fit(model, hierarchy, layout)
    model.add_coords(_coordinates(table, layout, hierarchy))
    data = pytensor.shared(table.values, name=model.name_for("data"))
    model.add_coord("row", length=data.shape[0])
    model.register_data_var(data, dims=("row", "column"))
    carried = _add_carried(model, table, layout, hierarchy)

    variables: dict[str, Any] = {}
    for role, rule in hierarchy.items():
        dims = layout.dims(role) or None
        if role == "y":
            # As parents of the rows, the carried variables survive the pruning of a model.
            parents = (*rule.parents.items(), *((name, CARRIED) for name in carried))
            inputs = [*(variables[parent] for parent in rule.parents.values()), *carried.values()]
            rows = Mixture(role, parents, layout).variable(inputs, (model.dim_lengths["row"],))
            model.register_rv(rows, role, observed=data, dims=("row", "column"))
        elif isinstance(rule, Prior):
            dtype = "int64" if role == "n_components" else "float64"
            distribution = rule.distribution(role, tuple(rule.parents.items()), layout, dtype)
            inputs = [variables[parent] for parent in rule.parents.values()]
            variables[role] = model.register_rv(distribution.variable(inputs), role, dims=dims)
        elif isinstance(rule, Exponential):
            variables[role] = pm.Deterministic(role, pt.exp(variables[rule.logarithm]), model, dims)
        elif role == "row_weights":
            variables[role] = _add_data(model, role, rule, ("row",), shape=None)
        elif isinstance(rule, np.ndarray):
            value = rule.astype(np.int64) if role == "n_components" else rule
            variables[role] = _add_data(model, role, value, dims, rule.shape)
        else:
            variables[role] = _add_users_variable(model, role, rule, layout)
    return model


def _add_carried(
    model: pm.Model, table: Table, layout: Layout, hierarchy: Hierarchy
) -> dict[str, Any]:
    """What `identify` needs beside the draws, as data, since only data reach PyMC's results."""
    carried = {}
    for name, (placeholder, dims, coords) in constant_data.pack(table).items():
        model.add_coords(coords)
        carried[name] = _add_data(model, name, placeholder, dims, placeholder.shape)
    if "n_components" in hierarchy:
        # A constant, because the distributions are built for one answer.
        carried["dynamic"] = pt.constant(np.int64(layout.dynamic), model.name_for("dynamic"))
        model.register_data_var(carried["dynamic"])
    return carried


def _add_data(model: pm.Model, name: str, value: Any, dims: Any, shape: Any) -> Any:
    """As `pm.Data`, but in float64 whatever PyTensor's default."""
    variable = pytensor.shared(value, name=model.name_for(name), shape=shape)
    model.register_data_var(variable, dims=dims)
    return variable


def _coordinates(table: Table, layout: Layout, hierarchy: Hierarchy) -> dict[str, Any]:
    schema = table.schema
    labels = {
        "component": range(layout.max_clusters),
        "subcomponent": range(layout.n_subcomponents or 0),
        "feature": schema.continuous,
        "feature_bis": schema.continuous,
        "level": [f"{name}={v}" for name, levels in schema.categorical.items() for v in levels],
        "count_feature": schema.counts,
        "concentration_term": ("a", "b", "c", "d"),
    }
    used = {dim: labels[dim] for role in hierarchy for dim in layout.dims(role)}
    return used | {"column": schema.columns}


def _is_registered(model: pm.Model, variable: Any) -> bool:
    return model.root.named_vars.get(variable.name) is variable


def _is_bare_distribution(model: pm.Model, variable: Any) -> bool:
    is_random = variable.owner is not None and isinstance(variable.owner.op, MeasurableOp)
    return is_random and not _is_registered(model, variable)


def _check_fit(model: pm.Model, hierarchy: Hierarchy, layout: Layout) -> None:
    """Refuse before anything is added, so that a user's enclosing model stays as it was."""
    for role in ("data", *hierarchy):
        taken = model.root.named_vars.get(model.name_for(role))
        if taken is not None and taken is not hierarchy.get(role):
            raise ValueError(
                f"The enclosing model already has a variable named {role!r}, which the mixture "
                f"needs. Rename it, or declare the mixture outside the `with` block."
            )
    for role, rule in hierarchy.items():
        if not isinstance(rule, pt.TensorVariable):
            continue
        if rule.name and not _is_registered(model, rule) and _is_bare_distribution(model, rule):
            raise ValueError(
                f"{role} is the variable {rule.name!r} of another model. Declare the mixture "
                "inside that model's `with` block, or pass a `.dist()`."
            )
        if _is_bare_distribution(model, rule) and "float" not in rule.dtype:
            raise ValueError(f"{role} needs a continuous distribution.")
        shape = layout.shape(role)
        sizes = zip(reversed(rule.type.shape), reversed(shape), strict=False)
        least_ndim = 2 if layout.is_matrix(role) else 0
        if not least_ndim <= rule.ndim <= len(shape) or any(
            a not in (None, 1, b) for a, b in sizes
        ):
            raise ValueError(f"{role} must have shape {shape}, but has shape {rule.type.shape}.")


def _add_users_variable(model: pm.Model, role: str, variable: Any, layout: Layout) -> Any:
    """A `.dist()` becomes a variable with independent entries; anything else is broadcast."""
    shape, dims = layout.shape(role), layout.dims(role) or None
    if _is_bare_distribution(model, variable):
        batch = shape[: len(shape) - variable.owner.op.ndim_supp]
        return model.register_rv(change_dist_size(variable, batch), role, dims=dims)
    is_named_for_role = variable.name == model.name_for(role)
    if variable.type.shape != shape:
        variable = pt.broadcast_to(variable, shape)
    return variable if is_named_for_role else pm.Deterministic(role, variable, model, dims)
