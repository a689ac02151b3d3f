"""Take chains through warm-up, tuning and drawing: on threads, or as an executor's tasks."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed, wait
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bayesmix.gibbs.chain import Chain
from bayesmix.gibbs.problem import Problem
from bayesmix.gibbs.schedule import Schedule
from bayesmix.gibbs.steps.guided import Guides
from bayesmix.gibbs.warm_up.guiding import partition_of
from bayesmix.gibbs.warm_up.stages import warm_up
from bayesmix.support.arrays import Floats, Integers
from bayesmix.support.threads import stop_if_asked, stoppable_pool

_SECONDS_PER_TURN = 0.05


@dataclass(frozen=True)
class Leg:
    """A stretch that the chains run independently."""

    schedule: Schedule
    guides: Guides | None = None


@dataclass(frozen=True)
class Work:
    """A driver fills `kept`, shows the sweeps done, and returns how many draws every chain has.

    If there is a list for them, it adds a function for each chain, which gives the partition at
    which that ended if it is called before the next leg.
    """

    chains: list[Chain]
    starts: list[int]
    legs: tuple[Leg, ...]  # the last is to be run, and the chains have the others behind them
    kept: dict[str, Floats]
    partitions: list[Callable[[], Integers]] | None
    cores: int
    show: Callable[[int], object]

    @property
    def schedule(self) -> Schedule:
        return self.legs[-1].schedule

    def traces(self, chain: int) -> dict[str, Floats]:
        return {name: trace[chain] for name, trace in self.kept.items()}


def on_threads(work: Work) -> int:
    """The chains take turns, so that an interrupt finds them equally far along."""
    schedule, n_chains = work.schedule, len(work.chains)
    with ThreadPoolExecutor(work.cores) as helpers:
        threads = helpers, max(work.cores // n_chains, 1)
        jobs = [
            _Job(chain, start * (len(work.legs) == 1), work.legs[-1], work.traces(index), threads)
            for index, (chain, start) in enumerate(zip(work.chains, work.starts, strict=True))
        ]
        _work_through(
            jobs, min(work.cores, n_chains), lambda: work.show(_sweeps_done(jobs, schedule))
        )
    if work.partitions is not None:
        work.partitions.extend(partial(partition_of, chain) for chain in work.chains)
    return min(job.n_draws for job in jobs)


def on_executor(work: Work, executor: Executor) -> int:
    """A task per chain, which carries the rows. It has to go through the earlier legs again."""
    schedule, plan = work.schedule, (work.legs, list(work.kept), work.partitions is not None)
    futures = [
        executor.submit(_run_alone, c.problem, c.seed, c.uses_split_merge, start, *plan)
        for c, start in zip(work.chains, work.starts, strict=True)
    ]
    try:
        for n_done, future in enumerate(as_completed(futures), 1):
            for name, trace in future.result()[0].items():
                work.kept[name][futures.index(future)] = trace
            work.show(n_done * (schedule.tune + schedule.kept_sweeps))
    finally:
        for future in futures:
            future.cancel()
    if work.partitions is not None:
        work.partitions.extend(future.result()[1].copy for future in futures)
    return schedule.draws


def _run_alone(
    problem: Problem,
    seed: np.random.SeedSequence,
    split_merge: bool,
    n_start: int,
    legs: tuple[Leg, ...],
    roles: list[str],
    is_compared: bool,
) -> tuple[dict[str, Floats], Any]:
    chain = Chain(problem, seed, split_merge)
    for number, leg in enumerate(legs):
        traces = {n: np.empty((leg.schedule.draws, *chain.roles[n].storage.shape)) for n in roles}
        for _ in _Job(chain, 0 if number else n_start, leg, traces, (None, 1)).turns:
            pass
        partition = partition_of(chain) if is_compared else None
    return traces, partition


class _Job:
    """One chain's way through warm-up, tuning and drawing, a turn at a time.

    A chain that is already warm has an `n_start` of 0.
    """

    def __init__(
        self, chain: Chain, n_start: int, leg: Leg, traces: dict[str, Floats], threads: Any
    ) -> None:
        if leg.schedule.draws:
            chain.record_into(traces)
        if leg.guides:
            chain.follow(leg.guides)
        self.n_tuned = self.n_draws = 0
        self.turns = self._take_turns(chain, n_start, leg.schedule, threads)

    def _take_turns(
        self, chain: Chain, n_start: int, schedule: Schedule, threads: tuple[Executor, int]
    ) -> Iterator[bool]:
        if n_start:
            warm_up(chain, n_start)
        yield True
        turn = 2
        while self.n_tuned < schedule.tune or self.n_draws < schedule.draws:
            started = time.perf_counter()
            if self.n_tuned < schedule.tune:
                n_sweeps = min(turn, schedule.tune - self.n_tuned)
                chain.sweep(n_sweeps, *threads)
                self.n_tuned += n_sweeps
            else:
                n_draws = max(turn // schedule.thin, 1) * schedule.draws_per_sweep
                draws = range(self.n_draws, min(self.n_draws + n_draws, schedule.draws))
                chain.record(draws, schedule.thin, schedule.draws_per_sweep, *threads)
                n_sweeps, self.n_draws = schedule.sweeps_for(len(draws)), draws.stop
            turn = int(n_sweeps * _SECONDS_PER_TURN / (time.perf_counter() - started + 1e-6)) + 1
            yield True


def _sweeps_done(jobs: list[_Job], schedule: Schedule) -> int:
    return sum(job.n_tuned + schedule.sweeps_for(job.n_draws) for job in jobs)


def _work_through(jobs: list[_Job], n_workers: int, report: Callable[[], object]) -> None:
    """Ctrl-C ends the run after the current turns, and is raised only if nothing was drawn."""
    waiting = deque(jobs)

    def work() -> None:
        while True:
            stop_if_asked()
            try:
                job = waiting.popleft()
            except IndexError:
                return
            if next(job.turns, False):
                waiting.append(job)

    with stoppable_pool(n_workers) as pool:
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
