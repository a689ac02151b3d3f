"""One Markov chain: its state, and the ways to run its sweep."""

from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from bayesmix.compiled.lanes import LANES
from bayesmix.compiled.rows import new_block, new_mixture
from bayesmix.compiled.sweep import Tap, run_and_record, run_sweeps
from bayesmix.compiled.variates import Stream
from bayesmix.families.base.gibbs import Part, Setting, part_of
from bayesmix.families.base.roles import Role, scalar_role
from bayesmix.families.base.rows import Components, new_densities
from bayesmix.gibbs.packing import PackedRows, pack
from bayesmix.gibbs.problem import Problem
from bayesmix.gibbs.steps import mixing, slots, weighted
from bayesmix.gibbs.steps.allocation import Allocation
from bayesmix.gibbs.steps.guided import Guides
from bayesmix.gibbs.steps.launch import Launch, new_launch
from bayesmix.gibbs.steps.nested.deal import can_regroup
from bayesmix.gibbs.sweep_plan import SweepPlan
from bayesmix.support.arrays import Floats, Integers
from bayesmix.support.threads import stop_if_asked

# Blocks depend on the number of rows alone, so that results do not depend on the threads.
_ROWS_PER_BLOCK, _MOST_BLOCKS = 8192, 16
# Compiled code does not see Ctrl-C, so it returns after about this much work.
_NUMBERS_PER_CALL = 10**9


class Chain:
    """Start it with `warm_up`, or by setting every free role."""

    def __init__(
        self,
        problem: Problem,
        seed: np.random.SeedSequence,
        split_merge: bool = True,
        packed: PackedRows | None = None,
    ) -> None:
        self.problem, self.packed = problem, packed or pack(problem)
        self.seed, self.rng = seed, np.random.default_rng(seed)
        self.parts, self.allocation, self.roles = self._build_state()
        self.free = [role for role in self.roles if role in problem.free]
        self.can_regroup = can_regroup(problem)
        self.uses_split_merge = split_merge and (self.is_exchangeable or self.can_regroup)
        self.plan = SweepPlan(self)
        self.update(problem.given)

    @cached_property
    def launch(self) -> Launch:
        """It has room for a copy of the rows, so a chain without moves never makes one."""
        launch = new_launch(self.allocation, max(512, 20 * self.problem.rows.shape[1]))
        if len(self.allocation.rows.weights):
            launch.divide_weighted = weighted.divide_weighted
        return launch

    @property
    def is_exchangeable(self) -> bool:
        """Whether the components are flat and all drawn, as splitting and merging need."""
        all_free = all(part.prior.is_free for part in self.parts)
        return all_free and self.allocation.weights.is_free and not self.problem.layout.nested

    @property
    def moves_plain_rows(self) -> bool:
        """Whether flat components are split and merged, and no row has a weight."""
        is_flat = self.uses_split_merge and self.is_exchangeable
        return is_flat and not len(self.allocation.rows.weights)

    def sibling(self, problem: Problem | None = None) -> "Chain":
        """An independent chain, on the same rows unless given another problem."""
        seed = np.random.SeedSequence(self.rng.integers(2**63))
        return Chain(problem, seed) if problem else Chain(self.problem, seed, packed=self.packed)

    def on_rows(self, rows: Integers, copies: Integers | None = None) -> "Chain":
        """A sibling on some of the stored rows. Without `copies`, they bring their state along."""
        packed = self.packed
        powers = None if packed.powers is None else packed.powers[rows]
        problem = replace(self.problem, rows=packed.recorded_rows(rows), row_powers=powers)
        sample = self.sibling(replace(problem, row_weights=copies))
        if copies is None:
            places, state = np.arange(len(rows)), self.state_columns[rows // LANES, :, rows % LANES]
            sample.state_columns[places // LANES, :, places % LANES] = state
        return sample

    @property
    def cells(self) -> Floats:
        """Of the stored rows, with the latent ones as last drawn, as (strip, column, lane)."""
        return self.allocation.rows.values[: len(self.packed.strips)]

    @property
    def state_columns(self) -> Floats:
        """The row state that lies outside the table's own cells, laid out as they are."""
        return self.allocation.rows.state[: len(self.packed.strips)]

    def current_rows(self) -> Floats:
        """The `cells` as a table, measured from the origin."""
        return self.cells.transpose(0, 2, 1).reshape(-1, self.cells.shape[1])[: self.packed.n_rows]

    def filled_components(self) -> Components:
        """As one draw. Call it after `allocate`, when weights and labels belong together."""
        state, layout = self.allocation, self.problem.layout
        filled = np.flatnonzero(state.tally[: layout.n_slots, 0])[None]
        parameters = {r: x for part in self.parts for r, x in part.parameters(filled).items()}
        return Components(layout.families, state.mixture.log_weights[filled], parameters)

    @contextmanager
    def jumping_always(self) -> Iterator[None]:
        """Let every row that can jump try another cluster on every sweep."""
        rates = [draw.jump_rate for draw in self.plan.row_draws]
        for draw in self.plan.row_draws:
            draw.jump_rate = float(draw.jump_rate > 0)
        yield
        for draw, rate in zip(self.plan.row_draws, rates, strict=True):
            draw.jump_rate = rate

    def place_all(self, is_stale: bool) -> None:
        """Say whether the row passes from now on should disregard the rows' missing state."""
        for draw in self.plan.row_draws:
            draw.places_all = is_stale and self.packed.has_missing

    def follow(self, guides: Guides) -> None:
        self.plan.guided.partitions, self.plan.guided.tasks = (each.ravel() for each in guides)

    def get(self, role: str) -> Floats:
        return self.roles[role].get()

    def set(self, role: str, value: Any) -> None:
        self.update({role: value})

    def update(self, values: Mapping[str, Any]) -> None:
        with np.errstate(divide="ignore"):
            for role, value in values.items():
                self.roles[role].set(value)
        for part in self.parts:
            slots.derive(part.prior)

    def statistics(self) -> dict[str, Any]:
        return summarise(self.get("sizes"), self.get("data_log_likelihood"))

    def sweep(self, n_sweeps: int = 1, pool: Executor | None = None, n_threads: int = 1) -> None:
        """With a pool, the row pass is shared among this thread and `n_threads - 1` of its own."""
        n_threads = min(n_threads, len(self.plan.row_steps))
        if pool is None or n_threads == 1:
            at_once = 1 + _NUMBERS_PER_CALL // (self.packed.n_rows * self.allocation.tally.size)
            for done in range(0, n_sweeps, at_once):
                stop_if_asked()
                run_sweeps(self.plan.whole, min(at_once, n_sweeps - done))
            return
        for _ in range(n_sweeps):
            self._pass_rows(pool, n_threads)
            self.finish_sweep()

    def _pass_rows(self, pool: Executor | None, n_threads: int) -> None:
        shares = self.plan.by_thread(n_threads)
        run_sweeps(self.plan.before_rows, 1)
        others = [pool.submit(run_sweeps, share, 1) for share in shares[1:]] if pool else []
        run_sweeps(shares[0], 1)
        for other in others:
            other.result()

    def finish_sweep(self, draws: range = range(0)) -> None:
        """All that follows the row pass. The parameters are drawn anew for each draw to record."""
        run_sweeps(self.plan.after_rows, 1)
        if len(draws) > 1:
            run_and_record(self.plan.redraw, 1, draws.start, draws.stop - 1)
        run_sweeps(self.plan.last_draw, 1)
        if draws:
            run_and_record(self.plan.whole, 0, draws.stop - 1, draws.stop)

    def allocate(self) -> None:
        """The first half of a sweep."""
        stop_if_asked()
        run_sweeps(self.plan.allocate, 1)

    def draw_parameters(self) -> None:
        """The second half of a sweep, without splits and merges."""
        run_sweeps(self.plan.draw_parameters, 1)

    def record_into(self, traces: Mapping[str, Floats]) -> None:
        """Have `record` write each role's storage to its trace, whose first axis counts draws."""
        self.plan.whole.taps = self.plan.redraw.taps = tuple(
            Tap(source=self.roles[role].storage.reshape(-1), out=trace.reshape(len(trace), -1))
            for role, trace in traces.items()
        )

    def record(
        self,
        draws: range,
        thin: int,
        per_sweep: int = 1,
        pool: Executor | None = None,
        n_threads: int = 1,
    ) -> None:
        if per_sweep == 1 and min(n_threads, len(self.plan.row_steps)) == 1:
            run_and_record(self.plan.whole, thin, draws.start, draws.stop)
            return
        for first in range(0, len(draws), per_sweep):
            self.sweep(thin - 1, pool, n_threads)
            self._pass_rows(pool, n_threads)
            self.finish_sweep(draws[first : first + per_sweep])

    def _build_state(self) -> tuple[list[Part], Allocation, dict[str, Role]]:
        problem, layout, packed = self.problem, self.problem.layout, self.packed
        stream, n_rows = Stream(state=int(self.rng.integers(2**63))), packed.n_rows
        n_slots = layout.n_slots + slots.N_SPARE_SLOTS
        densities = new_densities(layout.families, n_slots)
        tally = np.zeros((n_slots, 1 + sum(density.n_statistics for density in densities)))
        rows = packed.working_rows(densities, self.rng)
        parts = []
        for family, density in zip(layout.families, densities, strict=True):
            scales = packed.origin[family.columns.span], packed.spread[family.columns.span]
            model = family, layout, problem.given, problem.free
            parts.append(part_of(family)(Setting(*model, *scales, density, tally, stream, rows)))
        weights, roles = mixing.new_weights(problem, rows.weights.sum() or n_rows, tally, stream)
        mixture = new_mixture(densities, layout.n_slots)
        n_blocks = min(2 ** (n_rows // (2 * _ROWS_PER_BLOCK)).bit_length(), _MOST_BLOCKS)
        n_blocks = 1 if len(rows.copies) else n_blocks  # Parcels are appended in one place.
        edges = np.linspace(0, len(packed.strips), n_blocks + 1).astype(int)
        state = Allocation(
            stream=stream,
            rows=rows,
            mixture=mixture,
            blocks=tuple(
                new_block(rows, mixture, np.zeros(tally.shape), range(first, last))
                for first, last in pairwise(edges)
            ),
            priors=tuple(part.prior for part in parts),
            weights=weights,
            tally=tally,
            log_likelihood=np.zeros(1),
        )
        for part in parts:
            roles |= part.roles
        roles["sizes"] = Role(weights.sizes)
        roles["data_log_likelihood"] = scalar_role(state.log_likelihood)
        return parts, state, roles


def summarise(sizes: Floats, log_likelihood: Floats) -> dict[str, Any]:
    """The sample statistics of one draw, or of a trace."""
    return {
        "sizes": np.ceil(sizes).astype(np.int64),
        "n_clusters": np.count_nonzero(sizes, axis=-1),
        "data_log_likelihood": log_likelihood,
    }
