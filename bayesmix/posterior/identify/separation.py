"""The compiled rule that joins one draw's components, pair by pair, into a single group.

Two groups are as separate as their density dips between them, or as the share of the categories'
spread that lies between them, if that is more. A group is named by the slot of one of its members.
"""

import math

import numpy as np

from bayesmix.compiled.jit import inline, kernel
from bayesmix.compiled.linalg import cholesky, log_diagonal, solve_lower
from bayesmix.compiled.records import Matrix
from bayesmix.compiled.vectors import add_scaled, dot, fill, set_scaled
from bayesmix.posterior.identify.dips import Joining, depth_between, subtract, whiten_gap

# A dip beside few rows may be chance. It counts half at `HALF_ROWS` times the heavier group's share
# of the pair, since a small group could have turned up in many places, and not at all for a speck.
HALF_ROWS = 25.0
HALF_ROWS_PER_VARIABLE = 3.0  # at least, if each cluster has a scale matrix of its own to overfit
SPECK_ROWS, SPECK_SHARE = 5.0, 0.25
SPECK_CONFUSION = 0.01  # Two specks that overlap less than this are not parts of one thing.
# Groups with no dip between them still differ if one is much wider, and neither is much lighter.
SPREAD_RATIO, LIGHT_SHARE = 3.0, 0.25
# Their means' squared distance must be within this of chance: off centre, they are a skewed group.
CONCENTRIC = 0.5
MOST_CONFUSION, SPREAD_DEPTH = 0.22, 1.0
CONFUSION_PER_OVERLAP = 0.3
# The tail of a skewed group has many rows, and is not very far out. So the squared distance that
# makes a stray grows as the root of its rows, up to this many.
STRAY_ROWS = 16.0

# The more labelled rows a group should have had and has not, the less it seems part of a class.
# But users label unevenly, so this only deepens a dip: once more for so many nats, up to a limit.
SURPRISE_PER_DEPTH, MOST_DEEPENING = 5.0, 4.0

# Among very many components, a pair is measured only if one is among the other's few nearest.
_MANY, _NEIGHBOURS = 20, 6

_UNKNOWN, _DEFERRED, _NO_GROUP = -1.0, 1e300, -1
_FIRST = 2000.0  # more than the arcsinh of any two floats differ


@kernel
def join_all(work: Joining, bar: float, far: float, merges: Matrix) -> int:
    """Write each merge as (keeper, absorbed, separation, whether the absorbed is a stray).

    Return the number of groups that stand when the least separation first exceeds `bar`. Only
    what is absorbed before that can be a stray: the rest has shown itself to be a group.
    """
    _start(work)
    n_components, n_groups = _gather_members(work), 1
    if n_components > _MANY:
        _defer_far_pairs(work)
    for step in range(n_components - 1):
        for k in range(work.n):
            _find_partner(work, k)
        a, b = _least_separated(work)
        separation = work.separations[max(a, b), min(a, b)]
        if n_groups == 1 and separation > bar and not _share_class(work, a, b):
            n_groups = n_components - step
        is_stray = n_groups == 1 and work.classes[b] < 0 and _is_stray(work, a, b, far)
        merges[step, 0], merges[step, 1] = a, b
        merges[step, 2], merges[step, 3] = separation, is_stray
        for k in range(work.n):
            if work.groups[k] == b:
                work.groups[k] = _NO_GROUP if is_stray else a
        if not is_stray:
            _absorb(work, a, b)
        work.rows[b] = 0.0
    return n_groups


@kernel
def _start(work: Joining) -> None:
    p, total, size = work.p, 0.0, work.factor.size
    for a in range(work.n):
        total += work.sizes[a]
    work.speck_rows = min(SPECK_ROWS, SPECK_SHARE * total)
    for a in range(work.n):
        work.groups[a], work.rows[a] = a, work.sizes[a]
        set_scaled(work.means[a], 1.0, work.centres[a], p)
        set_scaled(work.covariances[a], 1.0, work.scales[a], size)
        set_scaled(work.roots[a], 1.0, work.scales[a], size)
        cholesky(work.roots[a], p)
        work.log_roots[a] = log_diagonal(work.roots[a], p)
        for b in range(a):
            whiten_gap(work, a, b, 0.5, 0.5)
            shape = log_diagonal(work.factor, p) - (work.log_roots[a] + work.log_roots[b]) / 2
            distance = dot(work.direction, work.direction, p) / 8 + shape
            overlap = math.log(work.rows[a] * work.rows[b]) / 2 - distance
            work.log_overlaps[a, b] = work.log_overlaps[b, a] = overlap
            _enqueue(work, a, b)


@kernel
def _gather_members(work: Joining) -> int:
    """Make each component a group of its members, and count the components."""
    count = 0
    for k in range(work.n):
        work.groups[k] = work.owners[k]
        if work.owners[k] == k:
            count += 1
        else:
            _absorb(work, work.owners[k], k)
            work.rows[k] = 0.0
    return count


@kernel
def _defer_far_pairs(work: Joining) -> None:
    reach = work.projected[0]  # for each group, its overlap with the furthest of its neighbours
    for i in range(work.n):
        reach[i] = np.inf
        for _ in range(_NEIGHBOURS):
            following = -np.inf
            for j in range(work.n):
                if j != i and work.rows[j] and work.log_overlaps[i, j] < reach[i]:
                    following = max(following, work.log_overlaps[i, j])
            reach[i] = following
        for j in range(i):
            if work.log_overlaps[i, j] < min(reach[i], reach[j]) and not _share_class(work, i, j):
                work.separations[i, j] = _DEFERRED


@kernel
def _least_separated(work: Joining) -> tuple[int, int]:
    """The heavier and the lighter of the pair. Ties go to specks, and then to the most confused.

    Nothing is less separate than zero, so the search ends at the first pair that is measured so.
    """
    while True:
        i = 0
        for k in range(1, work.n):
            if _precedes(work, k, work.partners[k], i, work.partners[i]):
                i = k
        j = work.partners[i]
        a, b = (i, j) if work.rows[i] > work.rows[j] else (j, i)
        if work.separations[i, j] != _UNKNOWN and not _is_deferred(work, i, j):
            return a, b
        work.separations[i, j] = _separation(work, a, b)
        _find_partner(work, i)


@inline
def _precedes(work: Joining, i: int, j: int, k: int, m: int) -> bool:
    """Whether pair (i, j) comes before (k, m). One that is not yet measured may be at zero."""
    if j == _NO_GROUP or m == _NO_GROUP:
        return j != _NO_GROUP
    first, second = max(work.separations[i, j], 0.0), max(work.separations[k, m], 0.0)
    return first < second if first != second else work.urgencies[i, j] > work.urgencies[k, m]


@kernel
def _find_partner(work: Joining, i: int) -> None:
    work.partners[i] = _NO_GROUP
    for j in range(i if work.rows[i] else 0):
        if work.rows[j] and _precedes(work, i, j, i, work.partners[i]):
            work.partners[i] = j


@kernel
def _enqueue(work: Joining, i: int, j: int) -> None:
    """Forget a pair's separation, and rank it for ties: classes, then specks, then by confusion."""
    a, b = (i, j) if work.rows[i] > work.rows[j] else (j, i)
    log_confusion = _log_confusion(work, a, b)
    is_speck = work.rows[b] < work.speck_rows and (
        work.rows[a] >= work.speck_rows or log_confusion > math.log(SPECK_CONFUSION)
    )
    rank = 2 if _share_class(work, a, b) else int(is_speck)
    work.separations[max(i, j), min(i, j)] = _UNKNOWN
    work.urgencies[max(i, j), min(i, j)] = math.asinh(log_confusion) + _FIRST * rank


@inline
def _is_deferred(work: Joining, i: int, j: int) -> bool:
    return work.separations[max(i, j), min(i, j)] == _DEFERRED


@inline
def _share_class(work: Joining, a: int, b: int) -> bool:
    return work.classes[a] >= 0 and work.classes[a] == work.classes[b]


@inline
def _log_confusion(work: Joining, a: int, b: int) -> float:
    """Roughly the share of the lighter group's rows that could be taken for the other's."""
    return work.log_overlaps[a, b] + math.log(CONFUSION_PER_OVERLAP / work.rows[b])


@kernel
def _separation(work: Joining, a: int, b: int) -> float:
    n = work.rows[b]
    if work.classes[a] >= 0 and work.classes[b] >= 0:
        return 0.0 if _share_class(work, a, b) else np.inf
    if n < work.speck_rows:
        return 0.0
    depth = depth_between(work, a, b)
    log_ratio = abs(work.log_roots[a] - work.log_roots[b]) / work.p
    if log_ratio > math.log(SPREAD_RATIO) and n > LIGHT_SHARE * work.rows[a]:
        whiten_gap(work, a, b, 0.5, 0.5)
        if dot(work.direction, work.direction, work.p) < CONCENTRIC + 2 * work.p / n:
            by_spread = math.log(MOST_CONFUSION) - _log_confusion(work, a, b)
            depth = max(depth, min(by_spread, SPREAD_DEPTH))
    depth = max(depth, work.contrasts[a, b] * work.rows[a] * n)
    surprise = work.labelled[a] * math.log1p(n / work.rows[a])
    surprise += work.labelled[b] * math.log1p(work.rows[a] / n)
    depth *= min(1 + surprise / SURPRISE_PER_DEPTH, MOST_DEEPENING)
    half = max(HALF_ROWS, HALF_ROWS_PER_VARIABLE * work.p * work.is_nested)
    half *= work.rows[a] / (work.rows[a] + n)
    return depth * n**2 / (n**2 + half**2)


@kernel
def _is_stray(work: Joining, a: int, b: int, far: float) -> bool:
    """Whether b is light, and its rows are expected `far` from the members of all that are not."""
    n, light = work.rows[b], LIGHT_SHARE * work.rows[a]
    if not (n <= light or n < work.speck_rows <= work.rows[a]):
        return False
    total = 0.0
    for j in range(work.n):
        if work.groups[j] == b:
            nearest = np.inf
            for i in range(work.n):
                if work.groups[i] != _NO_GROUP and work.rows[work.groups[i]] > max(n, light):
                    nearest = min(nearest, _expected_distance(work, i, j))
            total += work.sizes[j] * nearest
    return total / n > far * math.sqrt(min(n, STRAY_ROWS))


@kernel
def _expected_distance(work: Joining, i: int, j: int) -> float:
    """offset' Q_i offset + tr(Q_i Sigma_j)"""
    p, x, total = work.p, work.gap, 0.0
    for column in range(p + 1):
        if column == p:
            subtract(x, work.centres[j], work.centres[i], p)
        else:
            fill(x, 0.0, column)
            for row in range(column, p):
                x[row] = work.roots[j, row, column]
        solve_lower(work.roots[i], x, p)
        total += dot(x, x, p)
    return total


@kernel
def _absorb(work: Joining, a: int, b: int) -> None:
    """Give a the moments and the overlaps of both."""
    p, size, covariance = work.p, work.factor.size, work.covariances[a]
    share = work.rows[b] / (work.rows[a] + work.rows[b])
    subtract(work.gap, work.means[b], work.means[a], p)
    add_scaled(work.means[a], share, work.gap, p)
    set_scaled(covariance, 1 - share, covariance, size)
    add_scaled(covariance, share, work.covariances[b], size)
    for i in range(p):
        add_scaled(covariance[i], share * (1 - share) * work.gap[i], work.gap, p)
    set_scaled(work.factor, 1.0, covariance, size)
    cholesky(work.factor, p)
    work.log_roots[a] = log_diagonal(work.factor, p)
    work.rows[a] += work.rows[b]
    work.labelled[a] += work.labelled[b]
    work.classes[a] = max(work.classes[a], work.classes[b])
    for k in range(work.n):
        if work.rows[k] and k != a:
            overlap = np.logaddexp(work.log_overlaps[a, k], work.log_overlaps[b, k])
            work.log_overlaps[a, k] = work.log_overlaps[k, a] = overlap
            # As the squared distance of a weighted mean from a third point.
            contrast = (1 - share) * (work.contrasts[a, k] - share * work.contrasts[a, b])
            work.contrasts[a, k] = work.contrasts[k, a] = contrast + share * work.contrasts[b, k]
            is_far = _is_deferred(work, a, k) and _is_deferred(work, b, k)
            _enqueue(work, a, k)
            if is_far and not _share_class(work, a, k):
                work.separations[max(a, k), min(a, k)] = _DEFERRED
