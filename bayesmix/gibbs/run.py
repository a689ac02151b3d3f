"""Run several chains on threads, in turns, so that an interrupt finds them equally far along."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor, wait
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from bayesmix.arguments import available_cores, repeatable_seed, whole_number
from bayesmix.data.limits import require_memory
from bayesmix.gibbs.chain import Chain, summarise
from bayesmix.gibbs.layout import lay_out, memory_needed
from bayesmix.gibbs.problem import Problem
from bayesmix.gibbs.roles import Floats
from bayesmix.gibbs.schedule import Schedule, plan
from bayesmix.gibbs.warm_up import most_clusters, warm_up
from bayesmix.progress import progress_bar

_SECONDS_PER_TURN = 0.05


@dataclass(frozen=True)
class Trace:
    """Arrays with the leading axes (chain, draw), and the settings that made them."""

    draws: dict[str, Floats]
    statistics: dict[str, Any]
    settings: dict[str, Any]


class _Job:
    """One chain's way through warm-up, tuning and drawing, a turn at a time."""

    def __init__(self, chain: Chain, n_start: int, schedule: Schedule, threads: Any) -> None:
        self.n_tuned = self.n_draws = 0
        self.turns = self._take_turns(chain, n_start, schedule, threads)

    def _take_turns(
        self, chain: Chain, n_start: int, schedule: Schedule, threads: tuple[Executor, int]
    ) -> Iterator[bool]:
        warm_up(chain, n_start)
        yield True
        turn = 2
        while self.n_draws < schedule.draws:
            started = time.perf_counter()
            if self.n_tuned < schedule.tune:
                n_sweeps = min(turn, schedule.tune - self.n_tuned)
                chain.sweep(n_sweeps, *threads)
                self.n_tuned += n_sweeps
            else:
                stop = min(self.n_draws + max(turn // schedule.thin, 1), schedule.draws)
                chain.record(range(self.n_draws, stop), schedule.thin, *threads)
                n_sweeps, self.n_draws = (stop - self.n_draws) * schedule.thin, stop
            turn = int(n_sweeps * _SECONDS_PER_TURN / (time.perf_counter() - started + 1e-6)) + 1
            yield True


def run_chains(
    problem: Problem,
    *,
    draws: int | None = None,
    tune: int | None = None,
    thin: int | None = None,
    chains: int = 4,
    cores: int | None = None,
    random_seed: Any = None,
    initial_clusters: int | None = None,
    split_merge: bool = True,
    progressbar: bool = True,
) -> Trace:
    """Sample a problem. The result depends on the seed, and not on `cores`."""
    n_chains = whole_number("chains", chains, 1)
    cores = available_cores() if cores is None else whole_number("cores", cores, 1)
    seed = repeatable_seed(random_seed)
    advice = "Use fewer rows, chains or components, or covariance='diagonal'."
    require_memory(memory_needed(problem, n_chains), "This run", advice)
    layout = lay_out(problem)
    runners = [
        Chain(problem, child, split_merge, layout)
        for child in np.random.SeedSequence(seed).spawn(n_chains)
    ]
    starts = _starts(runners[0], n_chains, initial_clusters)
    roles = {n: runners[0].roles[n] for n in (*runners[0].free, "sizes", "data_log_likelihood")}
    bytes_per_draw = n_chains * sum(role.storage.nbytes for role in roles.values())
    schedule = plan(problem, layout.n_rows, bytes_per_draw, draws, tune, thin)
    advice = "Keep fewer draws (thin= keeps the run as long), or lower max_clusters."
    require_memory(bytes_per_draw * schedule.draws, "Keeping these draws", advice)
    kept = {
        name: np.empty((n_chains, schedule.draws, *role.storage.shape))
        for name, role in roles.items()
    }
    for index, chain in enumerate(runners):
        chain.record_into({name: trace[index] for name, trace in kept.items()})

    n_sweeps = n_chains * (schedule.tune + schedule.draws * schedule.thin)
    with (
        ThreadPoolExecutor(cores) as helpers,
        progress_bar("Sampling", n_sweeps, progressbar) as show,
    ):
        threads = helpers, max(cores // n_chains, 1)
        jobs = [_Job(c, n, schedule, threads) for c, n in zip(runners, starts, strict=True)]
        _work_through(jobs, min(cores, n_chains), lambda: show(_sweeps_done(jobs, schedule)))
    n_draws = min(job.n_draws for job in jobs)
    values = {name: roles[name].to_model(trace[:, :n_draws]) for name, trace in kept.items()}
    if "n_components" in values:
        values["n_components"] = values["n_components"].astype(np.int64)
    statistics = summarise(values.pop("sizes"), values.pop("data_log_likelihood"))
    settings = {"draws": n_draws, "random_seed": seed, "interrupted": n_draws < schedule.draws}
    return Trace(values, statistics, asdict(schedule) | settings)


def _starts(chain: Chain, n_chains: int, initial_clusters: int | None) -> list[int]:
    """From as many clusters as are allowed down to one, unless the user chose."""
    if initial_clusters is None:
        return list(np.geomspace(most_clusters(chain), 1, n_chains).round().astype(int))
    if whole_number("initial_clusters", initial_clusters, 1) > chain.problem.max_clusters:
        raise ValueError(
            f"initial_clusters={initial_clusters} is more than the model's "
            f"max_clusters={chain.problem.max_clusters}."
        )
    return [initial_clusters] * n_chains


def _sweeps_done(jobs: list[_Job], schedule: Schedule) -> int:
    return sum(job.n_tuned + job.n_draws * schedule.thin for job in jobs)


def _work_through(jobs: list[_Job], n_workers: int, report: Callable[[], object]) -> None:
    """Ctrl-C ends the run after the current turns, and is raised only if nothing was drawn."""
    waiting, stop = deque(jobs), threading.Event()

    def work() -> None:
        while not stop.is_set():
            try:
                job = waiting.popleft()
            except IndexError:
                return
            if next(job.turns, False):
                waiting.append(job)

    with ThreadPoolExecutor(n_workers) as pool:
        try:
            running = {pool.submit(work) for _ in range(n_workers)}
            while running:
                finished, running = wait(running, timeout=0.1)
                for worker in finished:
                    worker.result()
                report()
        except KeyboardInterrupt:
            if not all(job.n_draws for job in jobs):
                raise
        finally:
            stop.set()
