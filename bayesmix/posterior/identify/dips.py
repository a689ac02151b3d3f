"""How far the density dips between two groups, along the direction that parts them best."""

import math

import numpy as np

from bayesmix.compiled.jit import inline, kernel
from bayesmix.compiled.linalg import cholesky, solve_lower, solve_transposed
from bayesmix.compiled.records import Cube, Indices, Matrix, Record, Vector
from bayesmix.compiled.vectors import add_scaled, dot, set_scaled

REFINEMENTS = 2  # of Fisher's direction, toward Anderson and Bahadur's
# Components that tile one group leave a ripple in its density, which this much blurring irons out.
RIPPLE = 0.1
GRID_STEPS = 13  # on each side of the point where the groups meet
GRID_MARGIN = 0.5  # standard deviations beyond each mean
# Far out, f^-1/2 is straight for a Cauchy density f, and f^-1 for one too slow to integrate.
TAIL_POWER = 0.7


class Joining(Record):
    """One draw's Gaussians, in the leading `n` slots and `p` coordinates, and room to work."""

    n: int = 0
    p: int = 0
    is_nested: bool = False
    owners: Indices  # the first member of each one's component: itself, in a flat mixture
    sizes: Vector
    centres: Matrix
    scales: Cube
    roots: Cube  # the scales' Cholesky factors
    groups: Indices  # of each; none for a stray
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
    contrasts: Matrix  # the share of the categories' spread that lies between two of their rows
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
        owners=np.arange(n, dtype=np.int64),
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
        contrasts=np.zeros((n, n)),
        separations=np.zeros((n, n)),
        urgencies=np.zeros((n, n)),
        partners=np.zeros(n, dtype=np.int64),
        factor=np.zeros((p, p)),
        gap=np.zeros(p),
        direction=np.zeros(p),
        projected=np.zeros((3, n)),
        profile=np.zeros((2, 2 * GRID_STEPS + 1)),
    )


@kernel
def depth_between(work: Joining, a: int, b: int) -> float:
    """Minus the log of the deepest dip, as a share of the lower of the peaks on its two sides."""
    p, direction, spread_a, spread_b = work.p, work.direction, 1.0, 1.0
    for _ in range(1 + REFINEMENTS):
        whiten_gap(work, a, b, spread_b / (spread_a + spread_b), spread_a / (spread_a + spread_b))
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
    if work.is_nested:
        # Its clusters are whole already, so a shoulder shows that two differ, unless it is light.
        share = work.rows[b] / (work.rows[a] + work.rows[b])
        depth = max(depth, 4 * share * (1 - share) * _hollow(work, count))
    return depth


@kernel
def _hollow(work: Joining, count: int) -> float:
    """How far the log density sinks, between the two means, below the slope of a heavy tail.

    Along that slope f^-TAIL_POWER is straight. A density that sinks lower has fallen off the edge
    of one group onto the shoulder of another.
    """
    start = math.exp(-TAIL_POWER * _log_density(work.projected, count, 0.0))
    end, result = math.exp(-TAIL_POWER * _log_density(work.projected, count, 1.0)), 0.0
    for i in range(1, GRID_STEPS):
        x = i / GRID_STEPS
        slope = -math.log(start + x * (end - start)) / TAIL_POWER
        result = max(result, slope - _log_density(work.projected, count, x))
    return result


@kernel
def whiten_gap(work: Joining, a: int, b: int, share_a: float, share_b: float) -> None:
    """Factorise a blend of two groups' covariances as L L', and set `direction` to L^-1 gap."""
    set_scaled(work.factor, share_a, work.covariances[a], work.factor.size)
    add_scaled(work.factor, share_b, work.covariances[b], work.factor.size)
    cholesky(work.factor, work.p)
    subtract(work.direction, work.means[b], work.means[a], work.p)
    solve_lower(work.factor, work.direction, work.p)


@inline
def subtract(out: Vector, x: Vector, y: Vector, p: int) -> None:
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
            subtract(work.gap, work.centres[k], work.means[group], work.p)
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
