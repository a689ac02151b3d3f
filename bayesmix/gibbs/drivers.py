"""Take chains through warm-up, tuning and drawing: on threads, or as an executor's tasks."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed, wait
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesmix.gibbs.chain import Chain
from bayesmix.gibbs.problem import Problem
from bayesmix.gibbs.schedule import Schedule
from bayesmix.gibbs.warm_up.stages import warm_up
from bayesmix.support.arrays import Floats
from bayesmix.support.threads import stop_if_asked, stoppable_pool

_SECONDS_PER_TURN = 0.05


@dataclass(frozen=True)
class Work:
    """A driver fills `kept`, shows the sweeps done, and returns how many draws every chain has."""

    chains: list[Chain]
    starts: list[int]
    earlier: tuple[Schedule, ...]  # the rounds that the chains have behind them
    schedule: Schedule
    kept: dict[str, Floats]
    cores: int
    show: Callable[[int], object]

    def traces(self, chain: int) -> dict[str, Floats]:
        return {name: trace[chain] for name, trace in self.kept.items()}


def on_threads(work: Work) -> int:
    """The chains take turns, so that an interrupt finds them equally far along."""
    schedule, n_chains = work.schedule, len(work.chains)
    for index, chain in enumerate(work.chains):
        chain.record_into(work.traces(index))
    with ThreadPoolExecutor(work.cores) as helpers:
        threads = helpers, max(work.cores // n_chains, 1)
        jobs = [
            _Job(chain, None if work.earlier else start, schedule, threads)
            for chain, start in zip(work.chains, work.starts, strict=True)
        ]
        _work_through(
            jobs, min(work.cores, n_chains), lambda: work.show(_sweeps_done(jobs, schedule))
        )
    return min(job.n_draws for job in jobs)


def on_executor(work: Work, executor: Executor) -> int:
    """A task per chain, which carries the rows. It has to go through the earlier rounds again."""
    schedule, rounds, roles = work.schedule, (*work.earlier, work.schedule), list(work.kept)
    futures = [
        executor.submit(_run_alone, c.problem, c.seed, c.uses_split_merge, start, rounds, roles)
        for c, start in zip(work.chains, work.starts, strict=True)
    ]
    try:
        for n_done, future in enumerate(as_completed(futures), 1):
            for name, trace in future.result().items():
                work.kept[name][futures.index(future)] = trace
            work.show(n_done * (schedule.tune + schedule.kept_sweeps))
    finally:
        for future in futures:
            future.cancel()
    return schedule.draws


def _run_alone(
    problem: Problem,
    seed: np.random.SeedSequence,
    split_merge: bool,
    n_start: int,
    rounds: tuple[Schedule, ...],
    roles: list[str],
) -> dict[str, Floats]:
    chain = Chain(problem, seed, split_merge)
    for number, schedule in enumerate(rounds):
        traces = {n: np.empty((schedule.draws, *chain.roles[n].storage.shape)) for n in roles}
        chain.record_into(traces)
        for _ in _Job(chain, None if number else n_start, schedule, (None, 1)).turns:
            pass
    return traces


class _Job:
    """One chain's way through warm-up, tuning and drawing, a turn at a time.

    A chain that is already warm has no `n_start`.
    """

    def __init__(self, chain: Chain, n_start: int | None, schedule: Schedule, threads: Any) -> None:
        self.n_tuned = self.n_draws = 0
        self.turns = self._take_turns(chain, n_start, schedule, threads)

    def _take_turns(
        self, chain: Chain, n_start: int | None, schedule: Schedule, threads: tuple[Executor, int]
    ) -> Iterator[bool]:
        if n_start:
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
