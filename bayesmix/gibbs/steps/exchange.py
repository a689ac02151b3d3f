"""The exact move that exchanges two components' rows and free quantities, but not the fixed ones.

Once a weight or a parameter is fixed, it matters which component a group of rows lies in, and the
other steps cannot carry a whole group across. The free quantities of empty components are
integrated out, so the parameters' draws must follow.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from bayesmix.compiled.jit import entry, kernel
from bayesmix.compiled.records import Indices, Matrix, Record
from bayesmix.compiled.sweep import Step, step
from bayesmix.compiled.variates import uniform
from bayesmix.families.base.gibbs import Part
from bayesmix.families.base.roles import Role
from bayesmix.gibbs.problem import Problem
from bayesmix.gibbs.steps.allocation import Allocation
from bayesmix.gibbs.steps.mixing import count_sizes


class Quantity(Record):
    values: Matrix  # a row per unit


class Exchange(Record):
    """It exchanges *units*: whole clusters, or the subcomponents within each cluster."""

    allocation: Allocation
    width: int  # slots to a unit
    n_peers: int  # units in a row that may take each other's place
    fixed: tuple[Quantity, ...]
    carried: tuple[Quantity, ...]
    has_fixed_weights: bool
    has_fixed_subweights: bool
    sources: Indices  # per unit, whose rows it is to get
    targets: Indices  # the inverse


def exchange_steps(
    problem: Problem, allocation: Allocation, parts: Sequence[Part], roles: Mapping[str, Role]
) -> list[Step]:
    """None if every quantity that belongs to a component is free."""
    layout, steps = problem.layout, []
    member = ("component", "subcomponent")
    for dims in (member[:1], member)[: 1 + layout.nested]:
        shape = layout.shape("log_subweights" if dims == member else "log_weights")
        n_units, n_peers = math.prod(shape), shape[-1]
        own = {role for role in roles if layout.dims(role)[: len(dims)] == dims}
        fixed = own - problem.free - {"component_log_prior"}
        held = [part for part in parts if not fixed.isdisjoint(part.roles)]
        for part in held:
            part.allow_exchange()
        if not fixed or any(part.prior.moved_fit is None for part in held):
            continue
        by_slot = [allocation.tally, *(anchors for part in parts for anchors in part.anchors)]
        carried = [roles[role].storage for role in own & problem.free]
        carried += [array[: layout.n_slots] for array in by_slot]
        move = Exchange(
            allocation=allocation,
            width=layout.n_slots // n_units,
            n_peers=n_peers,
            fixed=tuple(Quantity(values=roles[r].storage.reshape(n_units, -1)) for r in fixed),
            carried=tuple(Quantity(values=array.reshape(n_units, -1)) for array in carried),
            has_fixed_weights="log_weights" in fixed,
            has_fixed_subweights="log_subweights" in fixed,
            sources=np.arange(n_units, dtype=np.int64),
            targets=np.arange(n_units, dtype=np.int64),
        )
        steps.append(step(exchange, move))
    return steps


@kernel
def _is_worth_trying(move: Exchange, one: int, other: int) -> bool:
    """Not if it would only renumber two units that are both empty, or are fixed alike."""
    tally, size = move.allocation.tally, 0.0
    for member in range(move.width):
        size += tally[move.sources[one] * move.width + member, 0]
        size += tally[move.sources[other] * move.width + member, 0]
    if size > 0.0:
        for quantity in move.fixed:
            for j in range(quantity.values.shape[1]):
                if quantity.values[one, j] != quantity.values[other, j]:
                    return True
    return False


@kernel
def _log_fit(move: Exchange, source_unit: int, target_unit: int) -> float:
    allocation, weights, result = move.allocation, move.allocation.weights, 0.0
    n_members = weights.log_subweights.shape[1]
    for member in range(move.width):
        source, target = source_unit * move.width + member, target_unit * move.width + member
        size, cluster = allocation.tally[source, 0], target // n_members
        if size > 0.0 and move.has_fixed_weights:
            result += size * weights.log_weights[cluster]
        if size > 0.0 and move.has_fixed_subweights:
            result += size * weights.log_subweights[cluster, target % n_members]
        for prior in allocation.priors:
            if prior.moved_fit:
                result += prior.moved_fit(prior, source, target)
    return result


@kernel
def _carry_out(move: Exchange) -> None:
    allocation, sources, width = move.allocation, move.sources, move.width
    for unit in range(len(sources)):
        move.targets[sources[unit]] = unit
        place = sources[unit]
        while place < unit:  # An earlier swap has taken the source elsewhere.
            place = sources[place]
        for quantity in move.carried:
            here, there = quantity.values[unit], quantity.values[place]
            for j in range(len(here)):
                here[j], there[j] = there[j], here[j]
    labels = allocation.rows.labels
    for row in range(allocation.rows.n_rows):
        if labels[row] >= 0:
            labels[row] = move.targets[labels[row] // width] * width + labels[row] % width
    count_sizes(allocation.weights)
    for prior in allocation.priors:
        if prior.derive:
            prior.derive(prior)


@entry
def exchange(move: Exchange) -> None:
    """A Metropolis step for each pair in turn. Rows are touched once, and only if any moved."""
    weights, sources, has_moved = move.allocation.weights, move.sources, False
    n_in_use = int(weights.n_components[0]) * len(sources) // len(weights.sizes)
    for unit in range(len(sources)):
        sources[unit] = unit
    for one in range(n_in_use):
        for other in range(one - one % move.n_peers, one):
            if _is_worth_trying(move, one, other):
                a, b = sources[one], sources[other]
                gain = _log_fit(move, a, other) + _log_fit(move, b, one)
                gain -= _log_fit(move, a, one) + _log_fit(move, b, other)
                if math.log(uniform(weights.stream)) < gain:
                    sources[one], sources[other], has_moved = b, a, True
    if has_moved:
        _carry_out(move)
