"""`bm.sample`: the sweep on threads, or `pm.sample` where other steps are needed beside it."""

import json
import time
from concurrent.futures import Executor
from datetime import UTC, datetime
from typing import Any

import pymc as pm

from bayesmix import __version__
from bayesmix.data.constant_data import keep_store
from bayesmix.gibbs.run import run_chains
from bayesmix.gibbs.schedule import RunOptions
from bayesmix.model.sampling.describing import describe
from bayesmix.model.sampling.graph import find_roles
from bayesmix.model.sampling.reader import read_problem
from bayesmix.model.sampling.result_groups import result_groups
from bayesmix.model.sampling.with_nuts import sample_with_nuts
from bayesmix.support import arviz_api
from bayesmix.support.arguments import repeatable_seed


def sample(
    model: pm.Model | None = None,
    draws: int | None = None,
    *,
    tune: int | None = None,
    thin: int | None = None,
    chains: int = 4,
    cores: int | None = None,
    executor: Executor | None = None,
    random_seed: Any = None,
    initial_clusters: int | None = None,
    split_merge: bool = True,
    progressbar: bool = True,
) -> Any:
    """Draw from a mixture's posterior. Ctrl-C keeps the draws so far.

    A model with variables of your own goes to `pm.sample`, with NUTS beside the sweep.

    Parameters
    ----------
    model : pymc.Model, optional
        From `sparse_mixture`, `mixture_of_mixtures` or `mixture_of_finite_mixtures`; by default
        the enclosing model.
    draws, tune, thin : int, optional
        Per chain, the draws to keep, the sweeps to discard first, and the sweeps per kept draw.
        The defaults depend on the size of the data.
    chains : int, default 4
    cores : int, optional
        How many threads to use. The draws do not depend on it.
    executor : concurrent.futures.Executor, optional
        Runs the chains instead of threads, with the same draws: a task for each, which carries the
        rows. Ctrl-C then keeps nothing.
    random_seed : int, optional
    initial_clusters : int, optional
        The number of clusters that the warm-up starts from; by default it differs between chains.
    split_merge : bool, default True
        Whether each sweep also tries to split or merge clusters.
    progressbar : bool, default True

    Returns
    -------
    arviz.InferenceData or xarray.DataTree
        The raw draws, in the installed ArviZ's container. Their labels switch freely: pass them to
        `identify`.
    """
    if model is not None and not hasattr(model, "free_RVs"):
        raise TypeError(
            f"sample takes a PyMC model, not a {type(model).__name__}. Declare one with "
            "sparse_mixture(data), or call fit(data)."
        )
    model = pm.modelcontext(model).root
    roles = find_roles(model)
    if not model.free_RVs:
        raise ValueError("Every parameter of this mixture is fixed, so there is nothing to sample.")
    start = repeatable_seed(random_seed), initial_clusters
    options = RunOptions(draws, tune, thin, chains, cores, *start, split_merge, progressbar)
    started = time.perf_counter()
    if len(roles.claimed) == len(model.free_RVs):
        trace = run_chains(read_problem(model, roles), options, executor)
        describe(model, roles)
        groups, settings = result_groups(model, roles, trace), trace.settings
    elif executor is None:
        groups, settings = sample_with_nuts(model, roles, options)
    else:
        raise ValueError("executor= cannot run a model with variables of your own. Use cores=.")
    groups["posterior"].attrs |= {
        "created_at": datetime.now(UTC).isoformat(),
        "inference_library": "bayesmix",
        "inference_library_version": __version__,
        "pymc_version": pm.__version__,
        "sampling_time": time.perf_counter() - started,
        "tuning_steps": settings["tune"],
        "settings": json.dumps(settings, default=str),
    }
    if cores is not None:  # For joining, which comes later.
        groups["posterior"].attrs["cores"] = int(cores)
    keep_store(groups["constant_data"], model.coords)
    return arviz_api.container(groups)
