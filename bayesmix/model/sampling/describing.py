"""Completes a model's manifest: which variable has each role, and which depend on the labels."""

from itertools import combinations
from typing import Any

import numpy as np
import pymc as pm
import pytensor
from pytensor.graph.replace import clone_replace
from pytensor.graph.traversal import ancestors
from scipy.special import log_softmax

from bayesmix.families.base.pymc import declarations, layout_with_constants
from bayesmix.families.base.spec import Layout
from bayesmix.families.manifest import Manifest
from bayesmix.model.declare.evaluation import INTERPRETED, constant_value, unwrap
from bayesmix.model.declare.model_data import add_texts
from bayesmix.model.sampling.graph import Roles, is_role, random_parents
from bayesmix.model.sampling.reader import fixed_value

# The spread of the random values in each trial of a Deterministic, on the scale of logarithms.
_SPREADS = (0.5, 0.5, 1, 1, 2, 2, 4, 8)


def describe(model: pm.Model, roles: Roles) -> None:
    """Write the manifest into the model, from where either sampler's result takes it."""
    named = {unwrap(variable): name for name, variable in model.named_vars.items()}
    named |= {variable: name for name, variable in model.named_vars.items()}
    names = {role: named[node] for role, node in roles.nodes.items() if node in named}
    names["y"] = roles.likelihood.name
    constants = {
        role: constant_value(roles.inputs[role])
        for each in declarations(roles.layout)
        for role in each.constants
        if not random_parents(model, [roles.inputs[role]])
    }
    layout = layout_with_constants(roles.layout, constants)
    add_texts(model, Manifest(layout, names, _component_axes(model, roles)).pack())


def _component_axes(model: pm.Model, roles: Roles) -> dict[str, list[int]]:
    layout, random = roles.layout, set(model.basic_RVs)
    role_of = {rv: rv.owner.op.role for rv in model.free_RVs if is_role(rv)}
    role_of |= {node: role for role, node in roles.nodes.items()}
    axes = {}
    for variable in (*model.free_RVs, *model.deterministics, *role_of):
        dims = model.named_vars_to_dims.get(variable.name, ())
        dims = layout.dims(role_of[variable]) if variable in role_of else dims
        axes[variable] = [axis for axis, dim in enumerate(dims) if dim == "component"]
    labelled = {variable: found for variable, found in axes.items() if found}

    # A user's variable that feeds the components may have an entry for each, without saying so.
    given = [value for role, value in roles.inputs.items() if "component" in layout.dims(role)]
    unknown = {
        rv
        for rv in random_parents(model, given)
        if rv not in labelled and {None, layout.max_clusters} & set(rv.type.shape)
    }
    for variable in model.deterministics:
        if variable in labelled or variable in role_of:
            continue
        used = set(ancestors([variable], blockers=random | labelled.keys()))
        if used & unknown:
            unknown.add(variable)
        elif used & labelled.keys():
            inputs = [item for item in (*labelled, *model.basic_RVs) if item in used]
            shuffled = {item: labelled.get(item, []) for item in inputs}
            if (found := _axes_by_trial(model, variable, shuffled, role_of, layout)) is None:
                unknown.add(variable)
            axes[variable] = found or []
    kept = (*model.free_RVs, *model.deterministics)
    return {
        item.name: axes[item] for item in kept if item not in unknown or layout.max_clusters == 1
    }


def _axes_by_trial(
    model: pm.Model,
    variable: Any,
    inputs: dict[Any, list[int]],
    role_of: dict[Any, str],
    layout: Layout,
) -> list[int] | None:
    """The axes that move with the components when random values of them change places.

    None if the variable changes in another way, or never, so that the trials show nothing.
    """
    blanks = {item: item.type() for item in inputs}
    output = clone_replace(variable, blanks)
    function = pytensor.function([*blanks.values()], output, INTERPRETED, on_unused_input="ignore")
    rng, trials = np.random.default_rng(0), []
    for spread in _SPREADS:
        cycle = rng.permutation(layout.max_clusters)
        order = np.roll(cycle, 1)[np.argsort(cycle)]  # It moves every component.
        try:
            values = [_any_value(model, item, role_of, layout, rng, spread) for item in inputs]
            moved = [
                _reordered(v, order, at) for v, at in zip(values, inputs.values(), strict=True)
            ]
            with np.errstate(all="ignore"):
                trials.append((np.array(function(*values)), np.array(function(*moved)), order))
        except (ValueError, IndexError, NotImplementedError):
            continue
    if all(np.array_equal(before, trials[0][0], equal_nan=True) for before, _, _ in trials):
        return None
    fitting = [axis for axis, n in enumerate(trials[0][0].shape) if n == layout.max_clusters]
    for axes in (list(some) for n in range(3) for some in combinations(fitting, n)):
        pairs = ((_reordered(before, order, axes), after) for before, after, order in trials)
        if all(np.allclose(a, b, rtol=1e-7, atol=1e-12, equal_nan=True) for a, b in pairs):
            return axes
    return None


def _any_value(
    model: pm.Model,
    variable: Any,
    role_of: dict[Any, str],
    layout: Layout,
    rng: np.random.Generator,
    spread: float,
) -> Any:
    role = role_of.get(variable)
    if role is None and variable in model.observed_RVs:
        return fixed_value(model, variable)
    shape = variable.type.shape if role is None else layout.shape(role)
    shape = tuple(constant_value(variable.shape)) if None in shape else shape
    if "float" not in variable.dtype:
        return np.full(shape, layout.max_clusters if role else 1, variable.dtype)
    if role is None:
        return rng.uniform(size=shape).astype(variable.dtype)
    noise = rng.normal(size=shape)
    if role.endswith("weights"):
        logs = log_softmax(spread * noise, axis=-1)
        return logs if role.startswith("log_") else np.exp(logs)
    if layout.is_matrix(role):
        return noise @ noise.swapaxes(-1, -2) + np.eye(shape[-1])
    return np.exp(min(spread, 2) * noise)


def _reordered(values: Any, order: Any, axes: list[int]) -> Any:
    for axis in axes:
        values = values.take(order, axis=axis)
    return values
