"""A way to deal filled subcomponents out to clusters, and its evidence.

Each subcomponent keeps its rows and its precision. The means, both levels of weights, the empty
subcomponents and the clusters' centres and rates are integrated out. A move draws the last two
again, and the sweep the rest before it ends.
"""

import math
from typing import cast

import numpy as np

from bayesmix.compiled.jit import kernel
from bayesmix.compiled.linalg import (
    cholesky,
    divide_right,
    gram,
    log_diagonal,
    solve_lower,
    solve_transposed,
)
from bayesmix.compiled.records import Cube, Indices, Matrix, Record, Vector
from bayesmix.compiled.variates import index_below, normal, uniform, wishart_root
from bayesmix.compiled.vectors import add_scaled, dot, fill, set_scaled
from bayesmix.families.gaussian.gibbs.prior import GaussianPrior, row_mean
from bayesmix.families.gaussian.gibbs.wishart import factorise_rate, log_normaliser
from bayesmix.families.gaussian.rows.record import mass
from bayesmix.gibbs.problem import Problem
from bayesmix.gibbs.steps.allocation import Allocation
from bayesmix.gibbs.steps.mixing import Weights

_OF_CLUSTERS = {"log_weights", "mean_centre", "shrinkage", "precision_rate"}
_OF_SUBCOMPONENTS = {"log_subweights", "means", "precisions"}


class Deal(Record):
    allocation: Allocation
    prior: GaussianPrior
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
        layout.nested
        and problem.free >= _OF_CLUSTERS | _OF_SUBCOMPONENTS
        and bool(given["subconcentration"] < 1)
        and np.ndim(given["centre_covariance"]) == 2
        and getattr(layout.families[0], "covariance", None) == "full"
    )


def new_deal(allocation: Allocation) -> Deal:
    prior = cast(GaussianPrior, allocation.priors[0])
    r = prior.density.n_columns
    return Deal(
        allocation=allocation,
        prior=prior,
        filled=np.zeros(prior.n_slots, dtype=np.int64),
        owners=np.zeros(prior.n_slots, dtype=np.int64),
        places=np.zeros((prior.n_slots, r)),
        rates=np.zeros((2, r, r)),
        origin=np.zeros(r),
        pull=np.zeros(r),
        factor=np.zeros((r, r)),
    )


@kernel
def add_member(deal: Deal, slot: int, cluster: int) -> None:
    deal.filled[deal.n_filled], deal.owners[deal.n_filled] = slot, cluster
    row_mean(deal.prior, slot, deal.places[deal.n_filled])
    deal.n_filled += 1


@kernel
def list_filled(deal: Deal, but: int, nor: int) -> None:
    """Deal every filled slot, less these two, to the cluster that it is in."""
    deal.n_filled = 0
    for slot in range(deal.prior.n_slots):
        if deal.prior.tally[slot, 0] > 0.0 and slot not in (but, nor):
            add_member(deal, slot, slot // deal.prior.group_size)


@kernel
def pick_empty(weights: Weights) -> int:
    """There must be an empty cluster."""
    cluster = index_below(weights.stream, len(weights.sizes))
    while weights.sizes[cluster] > 0.0:
        cluster = index_below(weights.stream, len(weights.sizes))
    return cluster


@kernel
def count_members(deal: Deal, cluster: int) -> int:
    count = 0
    for i in range(deal.n_filled):
        count += deal.owners[i] == cluster
    return count


@kernel
def _log_sizes(deal: Deal, cluster: int) -> float:
    """The cluster's factor in the prior of the two-level partition."""
    weights, n_places, size, result = deal.allocation.weights, deal.prior.group_size, 0.0, 0.0
    e0, total = weights.concentration[0], n_places * weights.subconcentration[0]
    for i in range(deal.n_filled):
        if deal.owners[i] == cluster:
            if n_places == 0:
                return -math.inf
            result += math.log(n_places)
            size, n_places = size + weights.tally[deal.filled[i], 0], n_places - 1
    return result + math.lgamma(size + e0) - math.lgamma(size + total)


@kernel
def _add_observation(deal: Deal, place: Vector, precision: Matrix) -> float:
    """Add a Gaussian factor to the centre's conditional; return its exponent at the origin."""
    gap, r, result = deal.prior.vectors[0], len(place), 0.0
    for j in range(r):
        gap[j] = place[j] - deal.origin[j]
    add_scaled(deal.factor, 1.0, precision, precision.size)
    for j in range(r):
        pull = dot(precision[j], gap, r)
        deal.pull[j] += pull
        result -= 0.5 * pull * gap[j]
    return result


@kernel
def _condition_centre(deal: Deal, cluster: int) -> float:
    """The log density of the members' row means, each N(b0, B + Q^-1 / n), with b0 integrated out.

    It leaves b0 ~ N(origin + L'^-1 pull, (L L')^-1), where L is `factor`. The origin is at a
    member, so that a far cluster loses no digits.
    """
    prior, r, result = deal.prior, len(deal.origin), 0.0
    inner, root, precision, inverses = prior.work[0], prior.work[1], prior.work[2], prior.vectors[1]
    fill(deal.factor, 0.0, r * r)
    for j in range(r):
        inverses[j] = 1.0 / (prior.shrinkage[cluster, j] * prior.mean_variance[j])
        deal.origin[j], deal.pull[j] = prior.centre_mean[j], 0.0
    for i in range(deal.n_filled):
        if deal.owners[i] == cluster:
            set_scaled(deal.origin, 1.0, deal.places[i], r)
    for i in range(deal.n_filled):
        if deal.owners[i] != cluster:
            continue
        # (B + Q^-1 / n)^-1 = B^-1 - B^-1 (B^-1 + n Q)^-1 B^-1
        slot = deal.filled[i]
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
        result += _add_observation(deal, deal.places[i], precision) - log_diagonal(inner, r)
    result += _add_observation(deal, prior.centre_mean, prior.centre_precision)
    cholesky(deal.factor, r)
    solve_lower(deal.factor, deal.pull, r)
    return result + 0.5 * dot(deal.pull, deal.pull, r) - log_diagonal(deal.factor, r)


@kernel
def _draw_centre(deal: Deal, cluster: int) -> None:
    r = len(deal.origin)
    _condition_centre(deal, cluster)
    for j in range(r):
        deal.pull[j] += normal(deal.prior.stream)
    solve_transposed(deal.factor, deal.pull, r)
    for j in range(r):
        deal.prior.mean_centre[cluster, j] = deal.origin[j] + deal.pull[j]


@kernel
def _condition_rate(deal: Deal, cluster: int) -> float:
    """Without the floor, C0 ~ W(g0 + m c0, G0 + sum Q): the shape, and the factor in work[0]."""
    prior = deal.prior
    total, shape = prior.work[0], prior.precision_hypershape[0]
    set_scaled(total, 1.0, prior.precision_hyperrate, total.size)
    for i in range(deal.n_filled):
        if deal.owners[i] == cluster:
            add_scaled(total, 1.0, prior.density.precisions[deal.filled[i]], total.size)
            shape += prior.precision_shape[0]
    cholesky(total, len(total))
    return shape


@kernel
def log_evidence(deal: Deal, cluster: int) -> float:
    """Less the floor's factor, and whatever is the same however the subcomponents are dealt."""
    result = _log_sizes(deal, cluster) + _condition_centre(deal, cluster)
    return result - log_normaliser(_condition_rate(deal, cluster), deal.prior.work[0])


@kernel
def _log_floor(prior: GaussianPrior, rate: Matrix, count: int) -> float:
    """(det(C0 + F) / det(C0))^(m c0)"""
    raised = factorise_rate(prior, rate, prior.work[0], 1.0)
    plain = factorise_rate(prior, rate, prior.work[0], 0.0)
    return 2.0 * count * prior.precision_shape[0] * (raised - plain)


@kernel
def redraw_clusters(deal: Deal, source: int, target: int) -> bool:
    """Give two clusters the rates and centres of this deal, unless the floor's factor refuses.

    That factor needs the new rates, so it has this acceptance step of its own.
    """
    prior, gain = deal.prior, 0.0
    for side, cluster in enumerate((source, target)):
        wishart_root(prior.stream, _condition_rate(deal, cluster), prior.work[0], prior.work[1])
        gram(prior.work[1], deal.rates[side])
        gain += _log_floor(prior, deal.rates[side], count_members(deal, cluster))
        gain -= _log_floor(prior, prior.precision_rate[cluster], count_held(prior, cluster))
    if not math.log(uniform(prior.stream)) < gain:
        return False
    for side, cluster in enumerate((source, target)):
        set_rate(prior, cluster, deal.rates[side])
        _draw_centre(deal, cluster)
    return True


@kernel
def count_held(prior: GaussianPrior, cluster: int) -> int:
    """The cluster's filled subcomponents as they are, whatever is proposed."""
    count = 0
    for slot in range(cluster * prior.group_size, (cluster + 1) * prior.group_size):
        count += prior.tally[slot, 0] > 0.0
    return count


@kernel
def set_rate(prior: GaussianPrior, cluster: int, rate: Matrix) -> None:
    set_scaled(prior.precision_rate[cluster], 1.0, rate, rate.size)
    factorise_rate(prior, rate, prior.rate_factors[cluster], 1.0)
