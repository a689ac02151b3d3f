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
from bayesmix.gibbs.schedule import plan, require_room
from bayesmix.gibbs.warm_up.stages import most_clusters
from bayesmix.support.arguments import available_cores, repeatable_seed, whole_number
from bayesmix.support.arrays import Floats
from bayesmix.support.progress import progress_bar


@dataclass(frozen=True)
class Trace:
    """Arrays with the leading axes (chain, draw), and the settings that made them."""

    draws: dict[str, Floats]
    statistics: dict[str, Any]
    settings: dict[str, Any]


def run_chains(
    problem: Problem,
    *,
    draws: int | None = None,
    tune: int | None = None,
    thin: int | None = None,
    chains: int = 4,
    cores: int | None = None,
    executor: Executor | None = None,
    random_seed: Any = None,
    initial_clusters: int | None = None,
    split_merge: bool = True,
    progressbar: bool = True,
) -> Trace:
    """Sample a problem. The result depends on the seed, and not on where it runs."""
    drive = _driver(problem, executor)
    n_chains = whole_number("chains", chains, 1)
    cores = available_cores() if cores is None else whole_number("cores", cores, 1)
    seed = repeatable_seed(random_seed)
    require_working_memory(problem, n_chains)
    n_numbers = sum(math.prod(problem.layout.shape(role)) for role in problem.free)
    require_room(8 * n_chains * n_numbers, draws)  # So that this refusal waits for no work.
    packed = pack(problem)
    runners = [
        Chain(problem, child, split_merge, packed)
        for child in np.random.SeedSequence(seed).spawn(n_chains)
    ]
    starts = _starts(runners[0], n_chains, initial_clusters)
    roles = {n: runners[0].roles[n] for n in (*runners[0].free, "sizes", "data_log_likelihood")}
    bytes_per_draw = n_chains * sum(role.storage.nbytes for role in roles.values())
    n_rows = problem.store.count(packed.n_rows)
    schedule = plan(problem, n_rows, bytes_per_draw, draws, tune, thin)
    require_room(bytes_per_draw, schedule.draws)
    kept = {
        name: np.empty((n_chains, schedule.draws, *role.storage.shape))
        for name, role in roles.items()
    }

    n_sweeps = n_chains * (schedule.tune + schedule.draws * schedule.thin)
    with progress_bar("Sampling", n_sweeps, progressbar) as show:
        n_draws = drive(Work(runners, starts, schedule, kept, cores, show))
    values = {name: roles[name].to_model(trace[:, :n_draws]) for name, trace in kept.items()}
    if "n_components" in values:
        values["n_components"] = values["n_components"].astype(np.int64)
    statistics = summarise(values.pop("sizes"), values.pop("data_log_likelihood"))
    settings = {"draws": n_draws, "random_seed": seed, "interrupted": n_draws < schedule.draws}
    return Trace(values, statistics, asdict(schedule) | settings)


def _driver(problem: Problem, executor: Executor | None) -> Callable[[Work], int]:
    if executor is None:
        return problem.store.driver(on_threads)
    problem.store.check_executor(executor)
    return partial(on_executor, executor=executor)


def _starts(chain: Chain, n_chains: int, initial_clusters: int | None) -> list[int]:
    """From as many clusters as are allowed down to one, unless the user chose."""
    if initial_clusters is None:
        return list(np.geomspace(most_clusters(chain), 1, n_chains).round().astype(int))
    if whole_number("initial_clusters", initial_clusters, 1) > chain.problem.layout.max_clusters:
        raise ValueError(
            f"initial_clusters={initial_clusters} is more than the model's "
            f"max_clusters={chain.problem.layout.max_clusters}."
        )
    return [initial_clusters] * n_chains
