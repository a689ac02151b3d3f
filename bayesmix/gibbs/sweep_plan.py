"""The steps that make a sweep for a chain's problem, and the parts of it that run alone."""

from typing import TYPE_CHECKING, cast

from bayesmix.compiled import parcels, row_pass
from bayesmix.compiled.rows import Block
from bayesmix.compiled.sweep import Step, Sweep, step
from bayesmix.families.base.gibbs import RowDraw
from bayesmix.gibbs.steps import allocation, mixing, slots, split_merge, telescoping
from bayesmix.gibbs.steps.exchange import exchange_steps
from bayesmix.gibbs.steps.guided import Guided, follow_guides
from bayesmix.gibbs.steps.nested import budding, regroup
from bayesmix.gibbs.steps.nested.deal import new_deal
from bayesmix.gibbs.steps.relocate import relocation_step
from bayesmix.gibbs.steps.split_merge import SplitMerge

if TYPE_CHECKING:
    from bayesmix.gibbs.chain import Chain


class SweepPlan:
    """`whole` is `before_rows`, the `row_steps` of each block, `after_rows` and `last_draw`."""

    def __init__(self, chain: "Chain") -> None:
        state = chain.allocation
        self.row_draws: list[RowDraw] = []
        self.row_steps = [self._on_block(chain, block) for block in state.blocks]
        self._by_thread: dict[int, list[Sweep]] = {}
        before = [step(allocation.arrange, state)]
        on_rows = [s for steps in self.row_steps for s in steps]
        collect = [step(allocation.collect, state), step(mixing.count_sizes, state.weights)]
        exchanges = exchange_steps(chain.problem, state, chain.parts, chain.roles)
        joint = [
            m for i, s in chain.packed.states for m in s.joint_steps(state.priors[i], state.rows)
        ]
        moves, parameters = [*joint, *self._moves(chain), *exchanges], parameter_steps(chain)
        self.whole = Sweep(steps=(*before, *on_rows, *collect, *moves, *parameters))
        self.before_rows = Sweep(steps=tuple(before))
        self.after_rows = Sweep(steps=(*collect, *moves))
        self.redraw = Sweep(steps=tuple(parameter_steps(chain, is_last=False)))
        self.last_draw = Sweep(steps=tuple(parameters))
        self.allocate = Sweep(steps=(*before, *on_rows, *collect))
        self.draw_parameters = Sweep(steps=(*exchanges, *parameters))

    def by_thread(self, n_threads: int) -> list[Sweep]:
        """The row steps, for at most so many threads."""
        if n_threads not in self._by_thread:
            self._by_thread[n_threads] = [
                Sweep(steps=tuple(s for steps in self.row_steps[thread::n_threads] for s in steps))
                for thread in range(min(n_threads, len(self.row_steps)))
            ]
        return self._by_thread[n_threads]

    def _on_block(self, chain: "Chain", block: Block) -> list[Step]:
        draws = [s.new_step(block.mixture.densities[i], block) for i, s in chain.packed.states]
        self.row_draws += [cast(RowDraw, draw.subject) for draw in draws]
        seed = step(row_pass.seed_block, block)
        if len(block.rows.copies):
            return [seed, step(parcels.allocate_copies, block), *draws]
        return [step(row_pass.allocate_rows, block), *[seed] * bool(draws), *draws]

    def _moves(self, chain: "Chain") -> list[Step]:
        if not chain.uses_split_merge:
            return []
        # Small tables leave the number of clusters in doubt and make attempts cheap. On large ones
        # an attempt costs much and is rarely accepted.
        launch, n_cells = chain.launch, chain.packed.n_rows * chain.problem.rows.shape[1]
        rate = min(max(600 / chain.packed.n_copies, 1.0), 3.0, 50_000 / n_cells)
        further = []
        if chain.moves_plain_rows:
            self.guided = Guided(launch=launch, most_per_sweep=min(rate, 1.0))
            further.append(step(follow_guides, self.guided))
            if any(part.clings_to_rows for part in chain.parts):
                further.append(relocation_step(launch))
                rate = min(rate, 0.75)
        move = SplitMerge(launch=launch, attempts_per_sweep=rate, attempt=split_merge.attempt)
        has_room = chain.problem.layout.n_subcomponents != 1
        steps = [step(split_merge.split_or_merge, move)] * has_room
        if chain.can_regroup:
            deal = new_deal(chain.allocation)
            buds = budding.Budding(launch=launch, deal=deal, attempts_per_sweep=rate / 2)
            steps += [step(budding.bud_or_absorb, buds), regroup.regroup_step(deal)]
        return steps + further


def parameter_steps(chain: "Chain", is_last: bool = True) -> list[Step]:
    """Each draw that integrates something out comes before the draw of that thing."""
    state, free = chain.allocation, chain.problem.free
    steps = [step(telescoping.draw_n_components, state)] if "n_components" in free else []
    for part in chain.parts:
        steps += part.opening_steps
        steps += [step(slots.draw_filled, part.prior), *part.shared_steps]
        steps += part.closing_steps if is_last else []
        steps.append(step(slots.draw_empty, part.prior))
    draws = {
        "concentration": mixing.draw_concentration,
        "log_weights": mixing.draw_weights,
        "log_subweights": mixing.draw_subweights,
    }
    return steps + [step(draw, state.weights) for role, draw in draws.items() if role in free]
