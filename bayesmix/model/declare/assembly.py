"""Turns a hierarchy of roles into the variables of a PyMC model."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pymc.logprob.abstract import MeasurableOp

from bayesmix.data import constant_data
from bayesmix.data.schema import ROUNDED
from bayesmix.data.table import Table
from bayesmix.families.base.pymc import Hierarchy, Prior
from bayesmix.families.base.spec import Layout
from bayesmix.families.manifest import Manifest
from bayesmix.families.tables import with_label_column
from bayesmix.model.declare.hierarchy import likelihood_roles, resolve
from bayesmix.model.declare.likelihood import DESCRIPTION, GIVEN_ROWS, LOGARITHM_OF, Mixture
from bayesmix.model.declare.model_data import add_data, add_rows, add_texts, read_replacements
from bayesmix.model.declare.role_values import by_name


def assemble(
    table: Table, layout: Layout, weight_priors: Hierarchy, choices: Mapping[str, Any]
) -> pm.Model:
    """Add the mixture to the enclosing model, or to a new one, and return that model."""
    table = with_label_column(table)
    hierarchy = resolve(table, layout, weight_priors, choices)
    if "resolution" in choices:
        table = replace(table, schema=table.schema.without(ROUNDED))
    model = pm.Model.get_context(error_if_none=False) or pm.Model()
    _check_names(model, hierarchy, ["data", "y", *hierarchy, *likelihood_roles(layout)])
    for role, rule in hierarchy.items():
        if isinstance(rule, pt.TensorVariable):
            _check_users_variable(model, role, rule, layout)

    model.add_coords({dim: layout.coords[dim] for role in hierarchy for dim in layout.dims(role)})
    data = add_rows(model, table)
    # The samplers complete the manifest, from the graph as it then stands.
    texts = add_texts(model, constant_data.pack(table) | Manifest(layout, {}, {}).pack())
    variables: dict[str, Any] = {}
    for role, rule in hierarchy.items():
        variables[role] = _add_role(model, role, rule, layout, variables)
    inputs = {role: _row_input(model, role, layout, variables) for role in likelihood_roles(layout)}
    for role, values in table.by_row_role.items():
        inputs[role] = add_data(model, role, values, ("row",))
    if layout.is_conditional:
        inputs[GIVEN_ROWS] = data

    # As parents of the rows, the texts survive the pruning of a model.
    parents = (*zip(inputs, inputs, strict=True), *((text.name, DESCRIPTION) for text in texts))
    n_rows = model.dim_lengths["row"]
    rows = Mixture("y", parents, layout).variable([*inputs.values(), *texts], (n_rows,))
    read_replacements(rows, data.tag.read)
    model.register_rv(rows, "y", observed=data, dims=("row", "column"))
    return model


def _add_role(
    model: pm.Model, role: str, rule: Any, layout: Layout, variables: dict[str, Any]
) -> Any:
    dims, dtype = layout.dims(role), "int64" if role == "n_components" else "float64"
    read = partial(by_name, role, layout=layout)
    if isinstance(rule, Prior):
        distribution = rule.distribution(role, tuple(rule.parents.items()), layout, dtype)
        variable = distribution.variable([variables[parent] for parent in rule.parents.values()])
        read_replacements(variable, read)
        return model.register_rv(variable, role, dims=dims or None)
    if isinstance(rule, np.ndarray):
        return add_data(model, role, rule.astype(dtype), dims, read)
    return _add_users_variable(model, role, rule, layout)


def _row_input(model: pm.Model, role: str, layout: Layout, variables: dict[str, Any]) -> Any:
    dims = layout.dims(role)
    if role in LOGARITHM_OF:
        return pm.Deterministic(role, pt.exp(variables[LOGARITHM_OF[role]]), model, dims)
    if role == "means" and layout.nested:
        # In `fit.idata`, `means` are those of whole clusters, so new rows are drawn from these.
        # Without an op of its own, a copy of the model would bypass the variable.
        return pm.Deterministic("subcomponent_means", pt.identity(variables[role]), model, dims)
    return variables[role]


def _is_bare_distribution(model: pm.Model, variable: Any) -> bool:
    is_random = variable.owner is not None and isinstance(variable.owner.op, MeasurableOp)
    return is_random and model.root.named_vars.get(variable.name) is not variable


def _check_names(model: pm.Model, hierarchy: Hierarchy, names: list[str]) -> None:
    """Refuse before anything is added, so that a user's enclosing model stays as it was."""
    for name in names:
        taken = model.root.named_vars.get(model.name_for(name))
        if taken is not None and taken is not hierarchy.get(name):
            raise ValueError(
                f"The enclosing model already has a variable named {name!r}, which the mixture "
                f"needs. Rename it, or declare the mixture outside the `with` block."
            )


def _check_users_variable(model: pm.Model, role: str, variable: Any, layout: Layout) -> None:
    if _is_bare_distribution(model, variable):
        if variable.name:
            raise ValueError(
                f"{role} is the variable {variable.name!r} of another model. Declare the mixture "
                "inside that model's `with` block, or pass a `.dist()`."
            )
        if "float" not in variable.dtype:
            raise ValueError(f"{role} needs a continuous distribution.")
    shape, least_ndim = layout.shape(role), 2 if layout.is_matrix(role) else 0
    sizes = zip(reversed(variable.type.shape), reversed(shape), strict=False)
    if not least_ndim <= variable.ndim <= len(shape) or any(
        a not in (None, 1, b) for a, b in sizes
    ):
        raise ValueError(f"{role} must have shape {shape}, but has shape {variable.type.shape}.")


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
