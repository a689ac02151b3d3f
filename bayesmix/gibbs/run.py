"""Run several chains: check the settings, make room for the draws, and choose where to run."""

import math
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np

from bayesmix.gibbs.chain import Chain, summarise
from bayesmix.gibbs.drivers import Work, on_executor, on_threads
from bayesmix.gibbs.packing import pack, require_working_memory
from bayesmix.gibbs.problem import Problem
from bayesmix.gibbs.schedule import RunOptions, check_start, plan, require_room
from bayesmix.gibbs.warm_up.stages import most_clusters
from bayesmix.support.arguments import available_cores
from bayesmix.support.arrays import Floats
from bayesmix.support.progress import progress_bar


@dataclass(frozen=True)
class Trace:
    """Arrays with the leading axes (chain, draw), and the settings that made them."""

    draws: dict[str, Floats]
    statistics: dict[str, Any]
    settings: dict[str, Any]


def run_chains(problem: Problem, options: RunOptions, executor: Executor | None = None) -> Trace:
    """Sample a problem. The result depends on the seed, and not on where it runs."""
    drive = _driver(problem, executor)
    n_chains, seed = options.chains, options.random_seed
    check_start(options.initial_clusters, problem.layout.max_clusters)
    require_working_memory(problem, n_chains)
    n_numbers = sum(math.prod(problem.layout.shape(role)) for role in problem.free)
    require_room(8 * n_chains * n_numbers, options.draws)  # So that this refusal waits for no work.
    packed = pack(problem)
    runners = [
        Chain(problem, child, options.split_merge, packed)
        for child in np.random.SeedSequence(seed).spawn(n_chains)
    ]
    # From as many clusters as are allowed down to one, unless the user chose.
    spread = np.geomspace(most_clusters(runners[0]), 1, n_chains)
    starts = [options.initial_clusters or round(count) for count in spread]
    roles = {n: runners[0].roles[n] for n in (*runners[0].free, "sizes", "data_log_likelihood")}
    bytes_per_draw = n_chains * sum(role.storage.nbytes for role in roles.values())
    n_rows = problem.store.count(packed.n_rows)
    schedule = plan(problem, n_rows, bytes_per_draw, options)
    require_room(bytes_per_draw, schedule.draws)
    kept = {
        name: np.empty((n_chains, schedule.draws, *role.storage.shape))
        for name, role in roles.items()
    }

    n_sweeps = n_chains * (schedule.tune + schedule.draws * schedule.thin)
    with progress_bar("Sampling", n_sweeps, options.progressbar) as show:
        n_draws = drive(
            Work(runners, starts, schedule, kept, options.cores or available_cores(), show)
        )
    values = {name: roles[name].to_model(trace[:, :n_draws]) for name, trace in kept.items()}
    if "n_components" in values:
        values["n_components"] = values["n_components"].astype(np.int64)
    statistics = summarise(values.pop("sizes"), values.pop("data_log_likelihood"))
    settings = {"draws": n_draws, "random_seed": seed, "interrupted": n_draws < schedule.draws}
    if runners[0].can_regroup and options.split_merge and problem.store.is_local:
        settings["regrouped"] = True
    return Trace(values, statistics, asdict(schedule) | settings)


def _driver(problem: Problem, executor: Executor | None) -> Callable[[Work], int]:
    if executor is None:
        return problem.store.driver(on_threads)
    problem.store.check_executor(executor)
    return partial(on_executor, executor=executor)
