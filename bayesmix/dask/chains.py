"""Run all chains in step, so that one round trip to the workers serves a sweep of each."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayesmix.dask import segments
from bayesmix.dask.half_sweeps import ParameterHalf, Request
from bayesmix.dask.unexplained import find_unexplained
from bayesmix.dask.workers import Workers
from bayesmix.data.store import IN_MEMORY
from bayesmix.gibbs.chain import Chain
from bayesmix.gibbs.drivers import Work
from bayesmix.gibbs.warm_up.stages import warm_up
from bayesmix.support.threads import stoppable_pool

_MOST_ATTEMPTS = 5


class _RowStateLost(Exception):
    """It depends on every sweep so far."""


def run_chains(work: Work, hold: Callable[..., Workers], n_rows: int) -> int:
    """Warm up on the sample, sweep over all rows, and return the number of draws."""
    first = work.chains[0]
    problem = replace(first.problem, rows=first.problem.rows[:0].copy(), store=IN_MEMORY)
    seeds = tuple(int(chain.rng.integers(2**63)) for chain in work.chains)
    plan = segments.Plan(problem, first.packed.blank(problem.layout.n_slots), seeds)
    workers = hold(plan.segment, first.packed.bytes_per_row(len(seeds)), work.cores)
    pilots = _warm_pilots(work, workers, n_rows)
    censuses = [segments.Segment(plan, plan.stand_ins, 0).census()]
    if any(censuses[0]):  # Most families need none, and a round trip is dear.
        censuses = workers.ask(segments.Segment.census)
    for _ in range(_MOST_ATTEMPTS):
        halves = [
            ParameterHalf(pilot, plan.stand_ins, seed, n_rows)
            for pilot, seed in zip(pilots, seeds, strict=True)
        ]
        for half in halves:
            for part, *pieces in zip(half.parts, *censuses, strict=True):
                part.take_census(pieces)
        try:
            return _sweep_all(halves, workers, work)
        except _RowStateLost:
            continue  # The same seeds lead to the same draws again.
    raise RuntimeError(
        f"Sampling started {_MOST_ATTEMPTS} times, and each time a worker lost what was drawn for "
        "its rows, such as missing or rounded cells, by dying or by running short of memory. Give "
        "the workers more memory, or use ones that are not taken away."
    )


def _warm_pilots(work: Work, workers: Workers, n_rows: int) -> list[Chain]:
    """Warm up on the sample, and again with any rows that the result does not explain."""
    pilots, problem = work.chains, work.chains[0].problem
    with stoppable_pool(work.cores) as pool:
        list(pool.map(warm_up, pilots, work.starts))
        if len(unexplained := find_unexplained(pilots[0], workers, n_rows)):
            first = pilots[0].sibling(replace(problem, rows=np.vstack([problem.rows, unexplained])))
            pilots = [first, *(first.sibling() for _ in pilots[1:])]
            list(pool.map(warm_up, pilots, work.starts))
    return pilots


def _sweep_all(chains: list[ParameterHalf], workers: Workers, work: Work) -> int:
    schedule, n_draws, requests = work.schedule, 0, None
    for index, chain in enumerate(chains):
        chain.record_into(work.traces(index))
    try:
        for sweep in range(schedule.tune + schedule.kept_sweeps):
            earlier, requests = requests, [chain.request() for chain in chains]
            n_kept = max(sweep + 1 - schedule.tune, 0) // schedule.thin * schedule.draws_per_sweep
            draws = range(n_draws, min(n_kept, schedule.draws))
            _finish(chains, _ask(workers, sweep, requests, earlier), draws)
            n_draws = draws.stop
            work.show((sweep + 1) * len(chains))
    except KeyboardInterrupt:
        if not n_draws:
            raise
    return n_draws


def _ask(
    workers: Workers, sweep: int, requests: list[Request], earlier: list[Request] | None
) -> list[segments.Answer]:
    for reminder in (None, earlier):
        answers = workers.ask_shares(segments.answer, sweep, requests, reminder)
        if all(answers):
            return answers
    raise _RowStateLost


def _finish(chains: list[ParameterHalf], answers: list[segments.Answer], draws: range) -> None:
    """Add the segments one by one, so that who holds them cannot affect the rounding."""
    changes = np.zeros((len(chains), *chains[0].allocation.tally.shape))
    log_likelihoods = np.zeros(len(chains))
    for answer in answers:
        for change, log_likelihood in zip(answer.changes, answer.log_likelihoods, strict=True):
            changes[:, answer.slots] += change
            log_likelihoods += log_likelihood
    for chain, change, log_likelihood in zip(chains, changes, log_likelihoods, strict=True):
        chain.finish(change, log_likelihood, draws)
