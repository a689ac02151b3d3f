"""Lays out the sweep's draws as `pm.sample` would."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from pytensor.scalar.basic import Exp

from bayesmix.gibbs.run import Trace
from bayesmix.model.declare.evaluation import applies, constant_value, unwrap
from bayesmix.model.sampling.graph import Roles
from bayesmix.model.sampling.prior_draws import PriorDraws
from bayesmix.model.sampling.reader import PointFunction, fixed_value

Arrays = dict[str, Any]
_SAMPLE_DIMS = ("chain", "draw")


def result_groups(model: pm.Model, roles: Roles, trace: Trace) -> dict[str, xr.Dataset]:
    """The groups `posterior`, `sample_stats`, `observed_data` and `constant_data`."""
    shape = trace.statistics["n_clusters"].shape
    posterior = {
        variable.name: trace.draws[role].astype(variable.dtype, copy=False)
        for role, variable in roles.drawn.items()
    }
    if roles.unused or roles.implied:
        prior, rng = PriorDraws(model, roles), np.random.default_rng(trace.settings["random_seed"])
        posterior |= _stacked([prior.redraw({}, rng) for _ in np.ndindex(shape)], shape)
    posterior |= _deterministics(model, posterior, shape)

    observed = {rv.name: fixed_value(model, rv) for rv in model.observed_RVs}
    constants = {variable.name: constant_value(variable) for variable in model.data_vars}
    distinct = {id(array): array for array in (observed | constants).values()}
    copies = {key: array.copy() for key, array in distinct.items()}
    dims = model.named_vars_to_dims
    return {
        "posterior": _dataset(model, posterior, dims, _SAMPLE_DIMS),
        "sample_stats": _dataset(model, trace.statistics, {"sizes": ("component",)}, _SAMPLE_DIMS),
        "observed_data": _dataset(model, {k: copies[id(v)] for k, v in observed.items()}, dims),
        "constant_data": _dataset(model, {k: copies[id(v)] for k, v in constants.items()}, dims),
    }


def _dataset(
    model: pm.Model, arrays: Mapping[str, Any], dims: Mapping[str, Any], leading: Any = ()
) -> xr.Dataset:
    variables = {}
    for name, array in arrays.items():
        own = dims.get(name) or (None,) * (array.ndim - len(leading))
        names = (*leading, *(dim or f"{name}_dim_{axis}" for axis, dim in enumerate(own)))
        variables[name] = xr.Variable(names, array)
    sizes = {dim: n for variable in variables.values() for dim, n in variable.sizes.items()}
    labels = {dim: model.coords.get(dim) or range(n) for dim, n in sizes.items()}
    return xr.Dataset(variables, {dim: _labels(values) for dim, values in labels.items()})


def _labels(values: Any) -> Any:
    return np.arange(len(values)) if isinstance(values, range) else list(values)


def _stacked(draws: list[Arrays], shape: tuple[int, ...]) -> Arrays:
    arrays = {name: np.array([draw[name] for draw in draws]) for name in draws[0]}
    return {name: array.reshape(*shape, *array.shape[1:]) for name, array in arrays.items()}


def _deterministics(model: pm.Model, posterior: Arrays, shape: tuple[int, ...]) -> Arrays:
    """The mixture's own come from NumPy at once; a user's own are evaluated draw by draw."""
    values, others = {}, {}
    for variable in model.deterministics:
        source = unwrap(variable)
        logarithm = unwrap(source.owner.inputs[0]) if applies(source, Exp) else None
        if source in model.free_RVs:
            values[variable.name] = posterior[source.name]
        elif logarithm is not None and logarithm in model.free_RVs:
            values[variable.name] = np.exp(posterior[logarithm.name])
        else:
            others[variable.name] = variable
    if not others:
        return values
    evaluate = PointFunction(model, list(others.values()))
    points = ({name: array[at] for name, array in posterior.items()} for at in np.ndindex(shape))
    draws = [dict(zip(others, evaluate(point), strict=True)) for point in points]
    return values | _stacked(draws, shape)
