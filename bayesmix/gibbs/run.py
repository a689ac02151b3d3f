"""Run several chains: check the settings, make room for the draws, and choose where to run."""

import math
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bayesmix.gibbs.chain import Chain, summarise
from bayesmix.gibbs.drivers import Leg, Work, on_executor, on_threads
from bayesmix.gibbs.packing import pack, require_working_memory
from bayesmix.gibbs.problem import Problem
from bayesmix.gibbs.schedule import (
    RunOptions,
    Schedule,
    check_start,
    lengthen,
    plan,
    remainder,
    require_room,
    sweep_cost,
)
from bayesmix.gibbs.warm_up.guiding import Guiding
from bayesmix.gibbs.warm_up.stages import fewest_to_start, most_clusters
from bayesmix.support.arguments import available_cores
from bayesmix.support.arrays import Floats
from bayesmix.support.progress import progress_bar

_ROWS_TO_GUIDE = 25_000


@dataclass(frozen=True)
class Trace:
    """Arrays with the leading axes (chain, draw), and the settings that made them."""

    draws: dict[str, Floats]
    statistics: dict[str, Any]
    settings: dict[str, Any]


class Chains:
    """They run in rounds. What they draw depends on the seed, and not on where they run."""

    def __init__(
        self, problem: Problem, options: RunOptions, executor: Executor | None = None
    ) -> None:
        """Run the first round."""
        self._problem, self._options, self._drive = problem, options, _driver(problem, executor)
        check_start(options.initial_clusters, problem.layout.max_clusters)
        require_working_memory(problem, options.chains)
        n_numbers = sum(math.prod(problem.layout.shape(role)) for role in problem.free)
        # So that this refusal waits for no work.
        require_room(8 * options.chains * n_numbers, options.draws)
        packed = pack(problem)
        self._chains = [
            Chain(problem, child, options.split_merge, packed)
            for child in np.random.SeedSequence(options.random_seed).spawn(options.chains)
        ]
        first = self._chains[0]
        self._roles = {n: first.roles[n] for n in (*first.free, "sizes", "data_log_likelihood")}
        self._bytes_per_draw = options.chains * sum(r.storage.nbytes for r in self._roles.values())
        n_rows = problem.store.count(packed.n_rows)
        self._n_rounds = 0
        self._legs: tuple[Leg, ...] = ()
        is_guided = first.moves_plain_rows and problem.store.is_local and n_rows <= _ROWS_TO_GUIDE
        self._guiding = Guiding() if is_guided else None
        self._n_latent = sum(state.nbytes for _, state in packed.states) / 16  # roughly, in cells
        self._schedule = plan(problem, n_rows, self._n_latent, self._bytes_per_draw, options)
        self._kept = self._run(self._schedule)
        self._was_interrupted = _length(self._kept) < self._schedule.draws

    @property
    def may_go_on(self) -> bool:
        """Workers let go of their rows' state when a round ends."""
        is_open = self._options.is_open_ended and self._problem.store.is_local
        return is_open and not self._was_interrupted

    def lengthen(self, shortfall: float) -> bool:
        """Add a round, and thin the earlier draws to match, if that could mend the shortfall."""
        so_far, cost = self._schedule, len(self._chains) * self._sweep_cost()
        whole = lengthen(
            so_far, shortfall, cost, self._bytes_per_draw, is_first=self._n_rounds == 1
        )
        if whole is None:
            return False
        rest = remainder(whole, so_far)
        n_old = whole.draws - rest.draws
        old = np.arange(1, n_old + 1) * so_far.draws // max(n_old, 1) - 1
        self._was_interrupted = True
        with suppress(KeyboardInterrupt):
            new = self._run(rest)
            if _length(new) == rest.draws:
                self._kept = {n: np.hstack([x[:, old], new.pop(n)]) for n, x in self._kept.items()}
                self._schedule, self._was_interrupted = whole, False
        return True

    def trace(self) -> Trace:
        options, values = self._options, dict(self._kept)
        if "n_components" in values:
            values["n_components"] = values["n_components"].astype(np.int64)
        statistics = summarise(values.pop("sizes"), values.pop("data_log_likelihood"))
        settings = asdict(self._schedule) | {
            "draws": _length(self._kept),
            "rounds": self._n_rounds,
            "automatic": options.automatic,
            "random_seed": options.random_seed,
            "interrupted": self._was_interrupted,
        }
        if self._chains[0].can_regroup and options.split_merge and self._problem.store.is_local:
            settings["regrouped"] = True
        return Trace(values, statistics, settings)

    def _sweep_cost(self) -> float:
        packed, layout = self._chains[0].packed, self._problem.layout
        n_clusters = np.count_nonzero(self._kept["sizes"], axis=-1).mean()
        return sweep_cost(
            layout, packed.n_rows, n_clusters * (layout.n_subcomponents or 1), self._n_latent
        )

    def _run(self, schedule: Schedule) -> dict[str, Floats]:
        """A round. In the first, the chains compare their partitions halfway through tuning."""
        require_room(self._bytes_per_draw, schedule.draws)
        label = "Sampling for longer" if self._n_rounds else "Sampling"
        n_chains, n_scouting = len(self._chains), 0
        if self._guiding and not self._legs:
            n_scouting = schedule.tune // 2
        self._n_rounds += 1
        n_sweeps = n_chains * (schedule.tune + schedule.kept_sweeps)
        with progress_bar(label, n_sweeps, self._options.progressbar) as show:
            if n_scouting:
                self._run_leg(Schedule(0, n_scouting, 1), show)
            rest = replace(schedule, tune=schedule.tune - n_scouting)
            return self._run_leg(rest, lambda n_done: show(n_chains * n_scouting + n_done))

    def _run_leg(self, schedule: Schedule, show: Callable[[int], object]) -> dict[str, Floats]:
        options, chains, guiding = self._options, self._chains, self._guiding
        shape = len(chains), schedule.draws
        kept = {name: np.empty(shape + role.storage.shape) for name, role in self._roles.items()}
        self._legs += (Leg(schedule, guiding.guides() if guiding else None),)
        # From as many clusters as are allowed down to one, unless the user chose.
        spread = np.geomspace(most_clusters(chains[0]), fewest_to_start(chains[0]), len(chains))
        starts = [options.initial_clusters or round(count) for count in spread]
        cores = options.cores or available_cores()
        endings = guiding.endings if guiding else None
        n_draws = self._drive(Work(chains, starts, self._legs, kept, endings, cores, show))
        return {name: role.to_model(kept[name][:, :n_draws]) for name, role in self._roles.items()}


def _length(draws: dict[str, Floats]) -> int:
    return draws["sizes"].shape[1]


def _driver(problem: Problem, executor: Executor | None) -> Callable[[Work], int]:
    if executor is None:
        return problem.store.driver(on_threads)
    problem.store.check_executor(executor)
    return partial(on_executor, executor=executor)
