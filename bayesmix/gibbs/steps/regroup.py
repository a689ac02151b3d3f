"""The exact moves that deal a nested model's filled subcomponents out to other clusters.

Two subcomponents are picked at random. One joins the other's cluster, or their clusters merge, or
their common cluster splits between them. Each keeps its rows and its precision, so no row is
scored. The means, both levels of weights, the empty subcomponents and the two clusters' centres and
rates are integrated out. The last two are drawn again here, and the rest before the sweep ends.
"""

import math
from typing import cast

import numpy as np

from bayesmix.compiled.jit import entry, kernel
from bayesmix.compiled.linalg import (
    cholesky,
    divide_right,
    gram,
    log_diagonal,
    solve_lower,
    solve_transposed,
)
from bayesmix.compiled.records import Cube, Indices, Matrix, Record, Vector
from bayesmix.compiled.sweep import Step, step
from bayesmix.compiled.variates import index_below, normal, uniform, wishart_root
from bayesmix.compiled.vectors import add_scaled, dot, fill, set_scaled
from bayesmix.families.gaussian.gibbs.prior import GaussianPrior, row_mean
from bayesmix.families.gaussian.gibbs.wishart import factorise_rate, log_normaliser
from bayesmix.families.gaussian.rows.record import mass
from bayesmix.gibbs.problem import Problem
from bayesmix.gibbs.steps.allocation import Allocation
from bayesmix.gibbs.steps.mixing import count_filled, count_sizes
from bayesmix.gibbs.steps.slots import copy_slot, restart_tally

_OF_CLUSTERS = {"log_weights", "mean_centre", "shrinkage", "precision_rate"}
_OF_SUBCOMPONENTS = {"log_subweights", "means", "precisions"}


class Regrouping(Record):
    allocation: Allocation
    prior: GaussianPrior
    n_attempts: int
    filled: Indices  # the filled slots
    n_filled: int = 0
    owners: Indices  # the cluster of each, as it is or as proposed
    places: Matrix  # the mean of its rows
    rates: Cube  # those proposed for the two clusters
    origin: Vector
    pull: Vector
    factor: Matrix


def can_regroup(problem: Problem) -> bool:
    """Only sparse subweights leave empty subcomponents to move into, at a price that can be met."""
    layout, given = problem.layout, problem.given
    return (
        (layout.n_subcomponents or 1) > 1
        and problem.free >= _OF_CLUSTERS | _OF_SUBCOMPONENTS
        and bool(given["subconcentration"] < 1)
        and np.ndim(given["centre_covariance"]) == 2
        and getattr(layout.families[0], "covariance", None) == "full"
    )


def regroup_step(allocation: Allocation) -> Step:
    prior = cast(GaussianPrior, allocation.priors[0])
    r = prior.density.n_columns
    move = Regrouping(
        allocation=allocation,
        prior=prior,
        n_attempts=max(16 // r, 1),
        filled=np.zeros(prior.n_slots, dtype=np.int64),
        owners=np.zeros(prior.n_slots, dtype=np.int64),
        places=np.zeros((prior.n_slots, r)),
        rates=np.zeros((2, r, r)),
        origin=np.zeros(r),
        pull=np.zeros(r),
        factor=np.zeros((r, r)),
    )
    return step(regroup, move)


@kernel
def _count_members(move: Regrouping, cluster: int) -> int:
    count = 0
    for i in range(move.n_filled):
        count += move.owners[i] == cluster
    return count


@kernel
def _log_sizes(move: Regrouping, cluster: int) -> float:
    """The cluster's factor in the prior of the two-level partition."""
    weights, n_places, size, result = move.allocation.weights, move.prior.group_size, 0.0, 0.0
    e0, total = weights.concentration[0], n_places * weights.subconcentration[0]
    for i in range(move.n_filled):
        if move.owners[i] == cluster:
            if n_places == 0:
                return -math.inf
            result += math.log(n_places)
            size, n_places = size + weights.tally[move.filled[i], 0], n_places - 1
    return result + math.lgamma(size + e0) - math.lgamma(size + total)


@kernel
def _add_observation(move: Regrouping, place: Vector, precision: Matrix) -> float:
    """Add a Gaussian factor to the centre's conditional; return its exponent at the origin."""
    gap, r, result = move.prior.vectors[0], len(place), 0.0
    for j in range(r):
        gap[j] = place[j] - move.origin[j]
    add_scaled(move.factor, 1.0, precision, precision.size)
    for j in range(r):
        pull = dot(precision[j], gap, r)
        move.pull[j] += pull
        result -= 0.5 * pull * gap[j]
    return result


@kernel
def _condition_centre(move: Regrouping, cluster: int) -> float:
    """The log density of the members' row means, each N(b0, B + Q^-1 / n), with b0 integrated out.

    It leaves b0 ~ N(origin + L'^-1 pull, (L L')^-1), where L is `factor`. The origin is at a
    member, so that a far cluster loses no digits.
    """
    prior, r, result = move.prior, len(move.origin), 0.0
    inner, root, precision, inverses = prior.work[0], prior.work[1], prior.work[2], prior.vectors[1]
    fill(move.factor, 0.0, r * r)
    for j in range(r):
        inverses[j] = 1.0 / (prior.shrinkage[cluster, j] * prior.mean_variance[j])
        move.origin[j], move.pull[j] = prior.centre_mean[j], 0.0
    for i in range(move.n_filled):
        if move.owners[i] == cluster:
            set_scaled(move.origin, 1.0, move.places[i], r)
    for i in range(move.n_filled):
        if move.owners[i] != cluster:
            continue
        # (B + Q^-1 / n)^-1 = B^-1 - B^-1 (B^-1 + n Q)^-1 B^-1
        slot = move.filled[i]
        weight = mass(prior.density, prior.tally, slot)
        set_scaled(inner, weight, prior.density.precisions[slot], r * r)
        fill(root, 0.0, r * r)
        for j in range(r):
            inner[j, j] += inverses[j]
            root[j, j] = 1.0
        cholesky(inner, r)
        divide_right(root, inner)
        gram(root, precision)
        for j in range(r):
            for k in range(r):
                precision[j, k] = inverses[j] * ((j == k) - precision[j, k] * inverses[k])
            result += 0.5 * math.log(inverses[j])
        result += _add_observation(move, move.places[i], precision) - log_diagonal(inner, r)
    result += _add_observation(move, prior.centre_mean, prior.centre_precision)
    cholesky(move.factor, r)
    solve_lower(move.factor, move.pull, r)
    return result + 0.5 * dot(move.pull, move.pull, r) - log_diagonal(move.factor, r)


@kernel
def _draw_centre(move: Regrouping, cluster: int) -> None:
    r = len(move.origin)
    _condition_centre(move, cluster)
    for j in range(r):
        move.pull[j] += normal(move.prior.stream)
    solve_transposed(move.factor, move.pull, r)
    for j in range(r):
        move.prior.mean_centre[cluster, j] = move.origin[j] + move.pull[j]


@kernel
def _condition_rate(move: Regrouping, cluster: int) -> float:
    """Without the floor, C0 ~ W(g0 + m c0, G0 + sum Q): the shape, and the factor in work[0]."""
    prior = move.prior
    total, shape = prior.work[0], prior.precision_hypershape[0]
    set_scaled(total, 1.0, prior.precision_hyperrate, total.size)
    for i in range(move.n_filled):
        if move.owners[i] == cluster:
            add_scaled(total, 1.0, prior.density.precisions[move.filled[i]], total.size)
            shape += prior.precision_shape[0]
    cholesky(total, len(total))
    return shape


@kernel
def _log_evidence(move: Regrouping, cluster: int) -> float:
    """Less the floor's factor, and whatever is the same however the subcomponents are dealt."""
    result = _log_sizes(move, cluster) + _condition_centre(move, cluster)
    return result - log_normaliser(_condition_rate(move, cluster), move.prior.work[0])


@kernel
def _log_floor(prior: GaussianPrior, rate: Matrix, count: int) -> float:
    """(det(C0 + F) / det(C0))^(m c0)"""
    raised = factorise_rate(prior, rate, prior.work[0], 1.0)
    plain = factorise_rate(prior, rate, prior.work[0], 0.0)
    return 2.0 * count * prior.precision_shape[0] * (raised - plain)


@kernel
def _divide(move: Regrouping, one: int, other: int, source: int, target: int) -> float:
    """The log probability of a split in which subcomponents tend to follow the nearer of the two.

    If the two share a cluster, it is drawn. Otherwise the present division is scored, and undone.
    """
    prior, owners, result = move.prior, move.owners, 0.0
    places, is_split = move.places, owners[one] == owners[other]
    for i in range(move.n_filled):
        if owners[i] not in (source, target) or i in (one, other):
            continue
        lean = 0.0
        for j in range(places.shape[1]):
            near, far = places[i, j] - places[one, j], places[i, j] - places[other, j]
            lean += (near * near - far * far) / (4.0 * prior.mean_variance[j])
        chance = 0.5 + 0.45 * math.tanh(0.5 * lean)
        follows = uniform(prior.stream) < chance if is_split else owners[i] == source
        owners[i] = source if is_split and not follows else target
        result += math.log(chance if follows else 1.0 - chance)
    return result


@kernel
def _carry_out(move: Regrouping, target: int) -> None:
    allocation, width = move.allocation, move.prior.group_size
    labels, vacant = allocation.rows.labels, target * width
    for i in range(move.n_filled):
        slot = move.filled[i]
        if move.owners[i] != slot // width:
            while allocation.tally[vacant, 0] > 0.0:
                vacant += 1
            copy_slot(allocation.priors, slot, vacant)
            restart_tally(allocation.priors, slot)
            move.filled[i] = vacant
            for row in range(len(labels)):
                labels[row] = vacant if labels[row] == slot else labels[row]
    count_sizes(allocation.weights)


@kernel
def _attempt(move: Regrouping, one: int, other: int) -> None:
    """Subcomponents go from the cluster of `other` to that of `one`, or to an empty one."""
    prior, weights, owners = move.prior, move.allocation.weights, move.owners
    source, target = owners[other], owners[one]
    n_empty, is_transfer = len(weights.sizes) - count_filled(weights), uniform(prior.stream) < 0.5
    is_split, n_leaving = source == target, _count_members(move, source)
    if (is_transfer or n_empty == 0) if is_split else (is_transfer and n_leaving == 1):
        return
    while is_split and weights.sizes[target] > 0.0:
        target = index_below(prior.stream, len(weights.sizes))
    n_joined = _count_members(move, target)
    gain = -_log_evidence(move, source) - _log_evidence(move, target)
    if is_transfer:
        gain += math.log((n_leaving - 1) / n_joined)
    elif is_split:
        gain += math.log(n_empty) - _divide(move, one, other, source, target)
    else:
        gain += _divide(move, one, other, source, target) - math.log(n_empty + 1)
    owners[other] = target
    gain += _log_evidence(move, source) + _log_evidence(move, target)
    if not math.log(uniform(prior.stream)) < gain:
        return
    # The floor's factor needs new rates, so it has an acceptance step of its own.
    gain = -_log_floor(prior, prior.precision_rate[source], n_leaving)
    gain -= _log_floor(prior, prior.precision_rate[target], n_joined)
    for side, cluster in enumerate((source, target)):
        wishart_root(prior.stream, _condition_rate(move, cluster), prior.work[0], prior.work[1])
        gram(prior.work[1], move.rates[side])
        gain += _log_floor(prior, move.rates[side], _count_members(move, cluster))
    if math.log(uniform(prior.stream)) < gain:
        for side, cluster in enumerate((source, target)):
            set_scaled(prior.precision_rate[cluster], 1.0, move.rates[side], move.rates[0].size)
            factorise_rate(prior, move.rates[side], prior.rate_factors[cluster], 1.0)
            _draw_centre(move, cluster)
        _carry_out(move, target)


@entry
def regroup(move: Regrouping) -> None:
    prior, count = move.prior, 0
    for slot in range(prior.n_slots):
        if prior.tally[slot, 0] > 0.0:
            move.filled[count] = slot
            row_mean(prior, slot, move.places[count])
            count += 1
    move.n_filled = count
    for _ in range(move.n_attempts * (count > 1)):
        for i in range(count):
            move.owners[i] = move.filled[i] // prior.group_size
        one = index_below(prior.stream, count)
        _attempt(move, one, (one + 1 + index_below(prior.stream, count - 1)) % count)
