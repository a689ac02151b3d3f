"""`bm.sample`: the sweep on threads, or `pm.sample` where other steps are needed beside it."""

import json
import time
from collections.abc import Callable
from concurrent.futures import Executor
from datetime import UTC, datetime
from typing import Any

import pymc as pm
import xarray as xr

from bayesmix import __version__
from bayesmix.data.constant_data import keep_store
from bayesmix.gibbs.run import Chains, Trace
from bayesmix.gibbs.schedule import RunOptions
from bayesmix.model.sampling.describing import describe
from bayesmix.model.sampling.graph import find_roles
from bayesmix.model.sampling.reader import read_problem
from bayesmix.model.sampling.result_groups import result_groups
from bayesmix.model.sampling.with_nuts import sample_with_nuts
from bayesmix.posterior.fit import Fit, identify
from bayesmix.support import arviz_api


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
        Without `draws` and `thin`, the run goes on until its clusters have converged, within a
        bound on the work that does not depend on the clock.
    chains : int, default 4
    cores : int, optional
        How many threads to use. The draws do not depend on it.
    executor : concurrent.futures.Executor, optional
        Runs the chains instead of threads, with the same draws: a task for each, which carries the
        rows. Whenever the chains have compared their partitions, the next tasks repeat all that
        went before. Ctrl-C then keeps nothing.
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
    start = random_seed, initial_clusters
    options = RunOptions(draws, tune, thin, chains, cores, *start, split_merge, progressbar)
    sampling = Sampling(model, options, executor)
    return sampling.until_healthy(identify).raw if sampling.may_go_on else sampling.raw


class Sampling:
    """A run whose first round is done. `raw` holds its draws so far."""

    def __init__(
        self, model: pm.Model | None, options: RunOptions, executor: Executor | None
    ) -> None:
        if model is not None and not hasattr(model, "free_RVs"):
            raise TypeError(
                f"sample takes a PyMC model, not a {type(model).__name__}. Declare one with "
                "sparse_mixture(data), or call fit(data)."
            )
        self._model = model = pm.modelcontext(model).root
        self._roles = roles = find_roles(model)
        if not model.free_RVs:
            raise ValueError(
                "Every parameter of this mixture is fixed, so there is nothing to sample."
            )
        self._cores, self._started = options.cores, time.perf_counter()
        self._chains: Chains | None = None
        if len(roles.claimed) == len(model.free_RVs):
            self._chains = Chains(read_problem(model, roles), options, executor)
            describe(model, roles)
            self.raw = self._from_trace(self._chains.trace())
        elif executor is None:
            self.raw = self._container(*sample_with_nuts(model, roles, options))
        else:
            raise ValueError("executor= cannot run a model with variables of your own. Use cores=.")

    @property
    def may_go_on(self) -> bool:
        return self._chains is not None and self._chains.may_go_on

    @property
    def was_interrupted(self) -> bool:
        return self._settings["interrupted"]

    def until_healthy(self, summarise: Callable[[Any], Fit]) -> Fit:
        """Add rounds while what is reported has not converged, and a longer one may get there."""
        while True:
            fit, chains = summarise(self.raw), self._chains
            if not (chains and self.may_go_on) or fit.cap_binds:
                return fit
            if not chains.lengthen(fit._verdict.shortfall):
                return fit
            earlier, self.raw = self.raw["posterior"].attrs, self._from_trace(chains.trace())
            self.raw["posterior"].attrs.update(earlier | self.raw["posterior"].attrs)

    def _from_trace(self, trace: Trace) -> Any:
        return self._container(result_groups(self._model, self._roles, trace), trace.settings)

    def _container(self, groups: dict[str, xr.Dataset], settings: dict[str, Any]) -> Any:
        self._settings = settings
        groups["posterior"].attrs |= {
            "created_at": datetime.now(UTC).isoformat(),
            "inference_library": "bayesmix",
            "inference_library_version": __version__,
            "pymc_version": pm.__version__,
            "sampling_time": time.perf_counter() - self._started,
            "tuning_steps": settings["tune"],
            "settings": json.dumps(settings, default=str),
        }
        if self._cores is not None:  # For joining, which comes later.
            groups["posterior"].attrs["cores"] = self._cores
        keep_store(groups["constant_data"], self._model.coords)
        return arviz_api.container(groups)


def start_sampling(model: pm.Model, executor: Executor | None = None, **options: Any) -> Sampling:
    """From the arguments of `sample`."""
    return Sampling(model, RunOptions(**options), executor)
