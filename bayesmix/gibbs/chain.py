"""One Markov chain: its state, and the list of steps that makes a sweep for its problem."""

from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from bayesmix.compiled import row_pass
from bayesmix.compiled.lanes import LANES
from bayesmix.compiled.rows import new_block, new_mixture, new_rows
from bayesmix.compiled.sweep import Step, Sweep, Tap, run_and_record, run_sweeps, step
from bayesmix.compiled.variates import Stream
from bayesmix.families.gaussian.gibbs import latent
from bayesmix.gibbs import prior
from bayesmix.gibbs.packing import FAMILIES, Layout, lay_out
from bayesmix.gibbs.prior import N_SPARE_SLOTS, Part
from bayesmix.gibbs.problem import Problem
from bayesmix.gibbs.roles import Floats, Role, scalar_role
from bayesmix.gibbs.steps import allocation, split_merge, telescoping
from bayesmix.gibbs.steps import mixing as weights
from bayesmix.gibbs.steps.allocation import Allocation
from bayesmix.gibbs.steps.launch import Launch, new_launch
from bayesmix.gibbs.steps.split_merge import SplitMerge

# Blocks depend on the number of rows alone, so that results do not depend on the threads.
_ROWS_PER_BLOCK, _MOST_BLOCKS = 8192, 16


class Chain:
    """Start it with `gibbs.warm_up.warm_up`, or by setting every free role."""

    def __init__(
        self,
        problem: Problem,
        seed: np.random.SeedSequence,
        split_merge: bool = True,
        layout: Layout | None = None,
    ) -> None:
        self.problem, self.layout = problem, layout or lay_out(problem)
        self.seed, self.rng = seed, np.random.default_rng(seed)
        self.parts, self.allocation, self.roles = self._build_state()
        self.free = [role for role in self.roles if role in problem.free]
        self.latents = self._build_latents()
        self.uses_split_merge = split_merge and self.is_exchangeable
        self._plan_sweep()
        self.update(problem.given)

    @cached_property
    def launch(self) -> Launch:
        """It has room for a copy of the rows, so a chain without moves never makes one."""
        return new_launch(self.allocation, max(512, 20 * self.problem.rows.shape[1]))

    @property
    def is_exchangeable(self) -> bool:
        """Whether the components are flat and all drawn, as splitting and merging need."""
        all_free = all(part.prior.is_free for part in self.parts)
        flat = self.problem.n_subcomponents is None
        return flat and all_free and self.allocation.weights.is_free

    def sibling(self, problem: Problem | None = None) -> "Chain":
        """An independent chain, on the same rows unless given another problem."""
        seed = np.random.SeedSequence(self.rng.integers(2**63))
        return Chain(problem, seed) if problem else Chain(self.problem, seed, layout=self.layout)

    def current_rows(self) -> Floats:
        """Measured from the origin, and with the latent cells as last drawn."""
        strips = self.allocation.rows.values
        return strips.transpose(0, 2, 1).reshape(-1, strips.shape[1])[: self.layout.n_rows]

    @contextmanager
    def jumping_always(self) -> Iterator[None]:
        """Let every incomplete row try another cluster on every sweep."""
        rates = [cells.jump_rate for cells in self.latents]
        for cells in self.latents:
            cells.jump_rate = float(cells.jump_rate > 0)
        yield
        for cells, rate in zip(self.latents, rates, strict=True):
            cells.jump_rate = rate

    def get(self, role: str) -> Floats:
        return self.roles[role].get()

    def set(self, role: str, value: Any) -> None:
        self.update({role: value})

    def update(self, values: Mapping[str, Any]) -> None:
        with np.errstate(divide="ignore"):
            for role, value in values.items():
                self.roles[role].set(value)
        for part in self.parts:
            prior.derive(part.prior)

    def statistics(self) -> dict[str, Any]:
        return summarise(self.get("sizes"), self.get("data_log_likelihood"))

    def sweep(self, n_sweeps: int = 1, pool: Executor | None = None, n_threads: int = 1) -> None:
        """With a pool, the row pass is shared among this thread and `n_threads - 1` of its own."""
        n_threads = min(n_threads, len(self._row_steps))
        if pool is None or n_threads == 1:
            run_sweeps(self._sweep, n_sweeps)
            return
        shares = [
            Sweep(steps=tuple(s for steps in self._row_steps[thread::n_threads] for s in steps))
            for thread in range(n_threads)
        ]
        for _ in range(n_sweeps):
            run_sweeps(self._before_rows, 1)
            others = [pool.submit(run_sweeps, share, 1) for share in shares[1:]]
            run_sweeps(shares[0], 1)
            for other in others:
                other.result()
            run_sweeps(self._after_rows, 1)

    def allocate(self) -> None:
        """The first half of a sweep."""
        run_sweeps(self._allocate, 1)

    def draw_parameters(self) -> None:
        """The second half of a sweep, without the moves."""
        run_sweeps(self._draw_parameters, 1)

    def record_into(self, traces: Mapping[str, Floats]) -> None:
        """Have `record` write each role's storage to its trace, whose first axis counts draws."""
        self._sweep.taps = tuple(
            Tap(source=self.roles[role].storage.reshape(-1), out=trace.reshape(len(trace), -1))
            for role, trace in traces.items()
        )

    def record(
        self, draws: range, thin: int, pool: Executor | None = None, n_threads: int = 1
    ) -> None:
        if pool is None or min(n_threads, len(self._row_steps)) == 1:
            run_and_record(self._sweep, thin, draws.start, draws.stop)
            return
        for draw in draws:
            self.sweep(thin, pool, n_threads)
            run_and_record(self._sweep, 0, draw, draw + 1)

    def _build_state(self) -> tuple[list[Part], Allocation, dict[str, Role]]:
        problem, n_rows = self.problem, self.layout.n_rows
        stream = Stream(state=int(self.rng.integers(2**63)))
        offsets = np.cumsum([1, *(family.n_statistics(problem) for family in FAMILIES)])
        tally = np.zeros((problem.n_slots + N_SPARE_SLOTS, offsets[-1]))
        parts = [
            family.build(problem, tally, stream, start, self.layout.origin)
            for family, (start, stop) in zip(FAMILIES, pairwise(offsets), strict=True)
            if stop > start
        ]
        mixing, roles = weights.new_weights(problem, n_rows, tally, stream)
        mixture = new_mixture(tuple(part.prior.density for part in parts), problem.n_slots)
        rows = new_rows(self.layout.working_strips(self.rng), n_rows)
        n_blocks = min(2 ** (n_rows // (2 * _ROWS_PER_BLOCK)).bit_length(), _MOST_BLOCKS)
        edges = np.linspace(0, len(rows.labels) // LANES, n_blocks + 1).astype(int)
        state = Allocation(
            stream=stream,
            rows=rows,
            mixture=mixture,
            blocks=tuple(
                new_block(rows, mixture, np.zeros(tally.shape), range(first, last))
                for first, last in pairwise(edges)
            ),
            priors=tuple(part.prior for part in parts),
            weights=mixing,
            tally=tally,
            log_likelihood=np.zeros(1),
        )
        for part in parts:
            roles |= part.roles
        roles["sizes"] = Role(mixing.sizes)
        roles["data_log_likelihood"] = scalar_role(state.log_likelihood)
        return parts, state, roles

    def _build_latents(self) -> list[latent.Latent]:
        if (cells := self.layout.latent) is None:
            return []
        # A jump costs about ten draws of a cell, so a large table takes them in turns.
        rate = min(0.03 + 128 / cells.n_incomplete, 1.0) if cells.n_incomplete else 0.0
        gaussian: Any = self.parts[0].prior.density
        return [latent.new_latent(cells, block, gaussian, rate) for block in self.allocation.blocks]

    def _plan_sweep(self) -> None:
        state = self.allocation
        self._row_steps = [[step(row_pass.allocate_rows, block)] for block in state.blocks]
        for steps, cells in zip(self._row_steps, self.latents, strict=False):
            steps.append(step(latent.draw_cells, cells))
        before = [step(allocation.arrange, state)]
        on_rows = [s for steps in self._row_steps for s in steps]
        collect = [step(allocation.collect, state), step(weights.count_sizes, state.weights)]
        moves, parameters = self._moves(), self._parameter_steps()
        self._sweep = Sweep(steps=(*before, *on_rows, *collect, *moves, *parameters))
        self._before_rows = Sweep(steps=tuple(before))
        self._after_rows = Sweep(steps=(*collect, *moves, *parameters))
        self._allocate = Sweep(steps=(*before, *on_rows, *collect))
        self._draw_parameters = Sweep(steps=tuple(parameters))

    def _moves(self) -> list[Step]:
        if not self.uses_split_merge:
            return []
        # Small tables leave the number of clusters in doubt and make attempts cheap. On large ones
        # an attempt costs much and is rarely accepted.
        n_rows, n_cells = self.layout.n_rows, self.layout.n_rows * self.problem.rows.shape[1]
        rate = min(max(600 / n_rows, 1.0), 3.0, 50_000 / n_cells)
        move = SplitMerge(launch=self.launch, attempts_per_sweep=rate, attempt=split_merge.attempt)
        return [step(split_merge.split_or_merge, move)]

    def _parameter_steps(self) -> list[Step]:
        """Each draw that integrates something out comes before the draw of that thing."""
        state, free = self.allocation, self.problem.free
        steps = [step(telescoping.draw_n_components, state)] if "n_components" in free else []
        for part in self.parts:
            steps += [step(prior.draw_filled, part.prior), *part.shared_steps]
            steps.append(step(prior.draw_empty, part.prior))
        draws = {
            "concentration": weights.draw_concentration,
            "log_weights": weights.draw_weights,
            "log_subweights": weights.draw_subweights,
        }
        return steps + [step(draw, state.weights) for role, draw in draws.items() if role in free]


def summarise(sizes: Floats, log_likelihood: Floats) -> dict[str, Any]:
    """The sample statistics of one draw, or of a trace."""
    return {
        "sizes": sizes.astype(np.int64),
        "n_clusters": np.count_nonzero(sizes, axis=-1),
        "data_log_likelihood": log_likelihood,
    }
