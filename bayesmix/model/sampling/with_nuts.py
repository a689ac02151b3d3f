"""Runs `pm.sample` for a model with variables of the user's own, with NUTS beside the sweep."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from pymc.model.core import ValueGradFunction
from pytensor.gradient import NullTypeGradError

from bayesmix.gibbs.schedule import RunOptions
from bayesmix.model.sampling.graph import Roles, dependencies, random_parents
from bayesmix.model.sampling.step import MixtureGibbs
from bayesmix.support import arviz_api
from bayesmix.support.limits import require_memory


def sample_with_nuts(
    model: pm.Model, roles: Roles, options: RunOptions
) -> tuple[dict[str, xr.Dataset], dict[str, Any]]:
    """The result's groups and the settings used."""
    draws, thin, chains = options.draws or 1000, options.thin or 1, options.chains
    tune = 1000 if options.tune is None else options.tune
    per_draw = 8 * sum(math.prod(roles.layout.shape(rv.owner.op.role)) for rv in roles.claimed)
    require_memory(
        # PyMC keeps every sweep, and copies the kept ones into its result.
        per_draw * chains * (tune + 2 * draws * thin),
        "Keeping these draws",
        "Lower draws, tune, thin, chains or max_clusters.",
    )
    sweep = MixtureGibbs(
        model=model, initial_clusters=options.initial_clusters, split_merge=options.split_merge
    )
    with model, _interrupt_passed_on():
        idata = pm.sample(
            draws * thin,
            tune=tune,
            chains=chains,
            cores=options.cores,
            random_seed=options.random_seed,
            progressbar=options.progressbar,
            step=[sweep, *_nuts(model, roles)],
            # R-hat on draws whose labels switch would only raise false alarms.
            compute_convergence_checks=False,
        )

    groups = arviz_api.groups(idata)
    interrupted = groups["posterior"].sizes["draw"] < draws * thin
    interrupted |= groups["posterior"].sizes["chain"] < chains
    for name in ("posterior", "sample_stats"):
        kept = groups[name].isel(draw=slice(None, None, thin))
        groups[name] = kept.assign_coords(draw=np.arange(kept.sizes["draw"]))
    sizes = np.array(groups["sample_stats"]["sizes"].to_numpy().tolist())
    groups["sample_stats"]["sizes"] = ("chain", "draw", "component"), sizes
    settings = {"draws": groups["posterior"].sizes["draw"], "tune": tune, "thin": thin}
    return groups, settings | {"random_seed": options.random_seed, "interrupted": interrupted}


@contextmanager
def _interrupt_passed_on() -> Iterator[None]:
    """PyMC takes Ctrl-C, and then fails if that came before any draw."""
    try:
        yield
    except ValueError as error:
        if str(error).startswith("Not enough samples to build a trace"):
            raise KeyboardInterrupt from None
        raise


def _nuts(model: pm.Model, roles: Roles) -> list[Any]:
    """NUTS for the user's continuous variables, on only the logp terms that they enter.

    PyMC's own choice would pass over all the rows at every leapfrog step. Variables that are
    discrete or have no gradient are left to PyMC.
    """
    own = [rv for rv in model.free_RVs if rv not in roles.claimed and "float" in rv.dtype]
    if not own:
        return []
    terms = [
        term
        for term in dict.fromkeys([*model.basic_RVs, *model.potentials])
        if not {term, *random_parents(model, dependencies(model, term))}.isdisjoint(own)
    ]
    logp, start = model.logp(terms), model.initial_point()
    values = [model.rvs_to_values[rv] for rv in own]
    # Unused ones too, because NUTS with no other variable takes the whole point for its own.
    fixed = {value: start[value.name] for value in model.value_vars if value not in values}
    try:
        function = ValueGradFunction(
            [logp],
            values,
            fixed,
            model=model,
            initial_point=start,
            ravel_inputs=True,
            on_unused_input="ignore",
        )
    except (NotImplementedError, NullTypeGradError):
        return []
    return [pm.NUTS(own, model=model, logp_dlogp_func=function, initial_point=start)]
