"""The compiled rule that joins one draw's components, pair by pair, into a single group.

Two groups are as separate as their density dips between them, along the direction that parts them
best. A group is named by the slot of one of its members.
"""

import math

import numpy as np

from bayesmix.compiled.jit import entry, inline, kernel
from bayesmix.compiled.linalg import cholesky, log_diagonal, solve_lower, solve_transposed
from bayesmix.compiled.records import Cube, Indices, Matrix, Record, Vector
from bayesmix.compiled.vectors import add_scaled, dot, fill, set_scaled

REFINEMENTS = 2  # of Fisher's direction, toward Anderson and Bahadur's
# Components that tile one group leave a ripple in its density, which this much blurring irons out.
RIPPLE = 0.1
GRID_STEPS = 13  # on each side of the point where the groups meet
GRID_MARGIN = 0.5  # standard deviations beyond each mean
# A dip beside few rows may be chance. It counts half at `HALF_ROWS` times the heavier group's share
# of the pair, since a small group could have turned up in many places, and not at all for a speck.
HALF_ROWS = 25.0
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

_UNKNOWN, _NO_GROUP = -1.0, -1
_FIRST = 2000.0  # more than the arcsinh of any two floats differ


class Joining(Record):
    """One draw's components, in the leading `n` slots and `p` coordinates, and room to work."""

    n: int = 0
    p: int = 0
    sizes: Vector
    centres: Matrix
    scales: Cube
    roots: Cube  # the scales' Cholesky factors
    groups: Indices  # of each component; none for a stray
    # By group. One that was absorbed has no rows.
    rows: Vector
    means: Matrix
    covariances: Cube
    log_roots: Vector  # half the log determinant
    classes: Indices  # from known labels; negative for none
    labelled: Vector
    speck_rows: float = 0.0
    # By pair of groups.
    log_overlaps: Matrix  # log of the sum over members of sqrt(n_i n_j) Bhattacharyya's coefficient
    separations: Matrix  # below the diagonal, as are the urgencies
    urgencies: Matrix  # which of two equally separate pairs is merged first
    partners: Indices  # for each group, the earlier one with which it would merge first
    # Scratch.
    factor: Matrix
    gap: Vector
    direction: Vector
    projected: Matrix  # each member's place, variance and log height
    profile: Matrix  # log densities on the grid, and the highest to the left


def new_joining(n: int, p: int) -> Joining:
    return Joining(
        sizes=np.zeros(n),
        centres=np.zeros((n, p)),
        scales=np.zeros((n, p, p)),
        roots=np.zeros((n, p, p)),
        groups=np.zeros(n, dtype=np.int64),
        rows=np.zeros(n),
        means=np.zeros((n, p)),
        covariances=np.zeros((n, p, p)),
        log_roots=np.zeros(n),
        classes=np.full(n, -1, dtype=np.int64),
        labelled=np.zeros(n),
        log_overlaps=np.zeros((n, n)),
        separations=np.zeros((n, n)),
        urgencies=np.zeros((n, n)),
        partners=np.zeros(n, dtype=np.int64),
        factor=np.zeros((p, p)),
        gap=np.zeros(p),
        direction=np.zeros(p),
        projected=np.zeros((3, n)),
        profile=np.zeros((2, 2 * GRID_STEPS + 1)),
    )


@entry
def join_all(work: Joining, bar: float, far: float, merges: Matrix) -> int:
    """Write each merge as (keeper, absorbed, separation, whether the absorbed is a stray).

    Return the number of groups that stand when the least separation first exceeds `bar`. Only
    what is absorbed before that can be a stray: the rest has shown itself to be a group.
    """
    _start(work)
    n_groups = 1
    for step in range(work.n - 1):
        for k in range(work.n):
            _find_partner(work, k)
        a, b = _least_separated(work)
        separation = work.separations[max(a, b), min(a, b)]
        if n_groups == 1 and separation > bar and not _share_class(work, a, b):
            n_groups = work.n - step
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
            _whiten_gap(work, a, b, 0.5, 0.5)
            shape = log_diagonal(work.factor, p) - (work.log_roots[a] + work.log_roots[b]) / 2
            distance = dot(work.direction, work.direction, p) / 8 + shape
            overlap = math.log(work.rows[a] * work.rows[b]) / 2 - distance
            work.log_overlaps[a, b] = work.log_overlaps[b, a] = overlap
            _enqueue(work, a, b)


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
        if work.separations[i, j] != _UNKNOWN:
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
    depth = _depth(work, a, b)
    log_ratio = abs(work.log_roots[a] - work.log_roots[b]) / work.p
    if log_ratio > math.log(SPREAD_RATIO) and n > LIGHT_SHARE * work.rows[a]:
        _whiten_gap(work, a, b, 0.5, 0.5)
        if dot(work.direction, work.direction, work.p) < CONCENTRIC + 2 * work.p / n:
            by_spread = math.log(MOST_CONFUSION) - _log_confusion(work, a, b)
            depth = max(depth, min(by_spread, SPREAD_DEPTH))
    surprise = work.labelled[a] * math.log1p(n / work.rows[a])
    surprise += work.labelled[b] * math.log1p(work.rows[a] / n)
    depth *= min(1 + surprise / SURPRISE_PER_DEPTH, MOST_DEEPENING)
    half = HALF_ROWS * work.rows[a] / (work.rows[a] + n)
    return depth * n**2 / (n**2 + half**2)


@kernel
def _depth(work: Joining, a: int, b: int) -> float:
    """Minus the log of the deepest dip, as a share of the lower of the peaks on its two sides."""
    p, direction, spread_a, spread_b = work.p, work.direction, 1.0, 1.0
    for _ in range(1 + REFINEMENTS):
        _whiten_gap(work, a, b, spread_b / (spread_a + spread_b), spread_a / (spread_a + spread_b))
        length = dot(direction, direction, p)
        if not length > 1e-12:
            return 0.0
        # Scaled so that a's mean lies at 0 and b's at 1.
        solve_transposed(work.factor, direction, p)
        set_scaled(direction, 1 / length, direction, p)
        spread_a = math.sqrt(_variance_along(work, work.covariances[a]))
        spread_b = math.sqrt(_variance_along(work, work.covariances[b]))
    count = _project(work, a, b)
    meeting = spread_a / (spread_a + spread_b)
    logs, left = work.profile[0], work.profile[1]
    for i in range(len(logs)):
        end = -GRID_MARGIN * spread_a if i < GRID_STEPS else 1 + GRID_MARGIN * spread_b
        x = meeting + (end - meeting) * abs(i - GRID_STEPS) / GRID_STEPS
        logs[i] = _log_density(work.projected, count, x)
        left[i] = max(logs[i], left[i - 1]) if i else logs[i]
    depth, right = 0.0, -np.inf
    for i in range(len(logs) - 1, -1, -1):
        right = max(right, logs[i])
        depth = max(depth, min(left[i], right) - logs[i])
    return depth


@kernel
def _whiten_gap(work: Joining, a: int, b: int, share_a: float, share_b: float) -> None:
    """Factorise a blend of two groups' covariances as L L', and set `direction` to L^-1 gap."""
    set_scaled(work.factor, share_a, work.covariances[a], work.factor.size)
    add_scaled(work.factor, share_b, work.covariances[b], work.factor.size)
    cholesky(work.factor, work.p)
    _subtract(work.direction, work.means[b], work.means[a], work.p)
    solve_lower(work.factor, work.direction, work.p)


@inline
def _subtract(out: Vector, x: Vector, y: Vector, p: int) -> None:
    set_scaled(out, 1.0, x, p)
    add_scaled(out, -1.0, y, p)


@kernel
def _variance_along(work: Joining, matrix: Matrix) -> float:
    total = 0.0
    for i in range(work.p):
        total += work.direction[i] * dot(matrix[i], work.direction, work.p)
    return max(total, 1e-300)


@kernel
def _project(work: Joining, a: int, b: int) -> int:
    """Fill `projected` with the members of both groups, and count them."""
    places, variances, heights = work.projected[0], work.projected[1], work.projected[2]
    count, scatter = 0, 0.0
    for k in range(work.n):
        group = work.groups[k]
        if group in (a, b):
            _subtract(work.gap, work.centres[k], work.means[group], work.p)
            offset = dot(work.gap, work.direction, work.p)
            scatter += work.sizes[k] * offset**2
            places[count], heights[count] = offset + (group == b), work.sizes[k]
            variances[count] = _variance_along(work, work.scales[k])
            count += 1
    for m in range(count):
        variances[m] += RIPPLE * scatter / (work.rows[a] + work.rows[b])
        heights[m] = math.log(heights[m] / math.sqrt(variances[m]))
    return count


@kernel
def _log_density(projected: Matrix, count: int, x: float) -> float:
    top, total = -np.inf, 0.0
    for m in range(count):
        term = projected[2, m] - (x - projected[0, m]) ** 2 / (2 * projected[1, m])
        if term > top:
            top, total = term, 1 + total * math.exp(top - term)
        else:
            total += math.exp(term - top)
    return top + math.log(total)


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
            _subtract(x, work.centres[j], work.centres[i], p)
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
    _subtract(work.gap, work.means[b], work.means[a], p)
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
            _enqueue(work, a, k)
