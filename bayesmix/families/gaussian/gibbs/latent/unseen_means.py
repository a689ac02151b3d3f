"""Draw a mean together with its missing cells, in the slots that have few others.

Given those cells, it moves by 1 / sqrt(rows) a sweep. If they move with it, only the prior and the
observed cells resist, and the distance has a Gaussian conditional.
"""

import math

from bayesmix.compiled.jit import entry, kernel
from bayesmix.compiled.lanes import LANES
from bayesmix.compiled.records import Indices, Labels, Record, Vector
from bayesmix.compiled.rows import Rows, state_of, weight_of
from bayesmix.compiled.variates import normal
from bayesmix.compiled.vectors import fill
from bayesmix.families.gaussian.gibbs.latent.cells import tally_change
from bayesmix.families.gaussian.gibbs.prior import GaussianPrior, prior_variance

_MOSTLY = 0.75


class UnseenMeans(Record):
    """Column j is missing in the rows `lacking[starts[j] : starts[j + 1]]`, which ascend."""

    prior: GaussianPrior
    rows: Rows
    lacking: Labels
    starts: Indices
    # Per slot: of the log density of its distance, whose curvature is zero if it stays.
    curvatures: Vector
    slopes: Vector
    has_moved: Vector


@kernel
def _mass(move: UnseenMeans, row: int) -> float:
    """Its weight in its slot's sums."""
    density = move.prior.density
    scale = state_of(move.rows, row, density.state_column) if density.is_student else 1.0
    return scale * weight_of(move.rows, row)


@kernel
def _choose_slots(move: UnseenMeans, j: int) -> bool:
    """Give them the prior's terms. False if there is none."""
    prior, counts, found = move.prior, move.curvatures, False
    fill(counts, 0.0, prior.n_slots)
    for row in move.lacking[move.starts[j] : move.starts[j + 1]]:
        counts[move.rows.labels[row]] += weight_of(move.rows, row)
    for slot in range(prior.n_slots):
        is_chosen = counts[slot] > _MOSTLY * prior.tally[slot, 0]
        move.curvatures[slot] = is_chosen / prior_variance(prior, slot, j)
        offset = prior.density.means[slot, j] - prior.mean_centre[prior.groups[slot], j]
        move.slopes[slot] = -offset * move.curvatures[slot]
        found |= is_chosen
    return found


@kernel
def _add_observed(move: UnseenMeans, j: int) -> None:
    density, rows, following = move.prior.density, move.rows, move.starts[j]
    is_dense = density.precisions.shape[1] > 1
    for row in range(rows.n_rows):
        slot = rows.labels[row]
        if following < move.starts[j + 1] and move.lacking[following] == row:
            following += 1
        elif move.curvatures[slot]:
            weight = _mass(move, row)
            precision = density.precisions[slot, j * is_dense]
            move.curvatures[slot] += weight * precision[j]
            for m in range(0 if is_dense else j, density.n_columns if is_dense else j + 1):
                offset = rows.values[row // LANES, m, row % LANES] - density.means[slot, m]
                move.slopes[slot] += weight * precision[m] * offset


@kernel
def _draw_distances(move: UnseenMeans, j: int) -> None:
    prior, rows, density, distances = move.prior, move.rows, move.prior.density, move.slopes
    anchored, is_dense = prior.vectors[0], density.precisions.shape[1] > 1
    for slot in range(prior.n_slots):
        curvature = move.curvatures[slot]
        if curvature:
            distances[slot] = move.slopes[slot] / curvature
            distances[slot] += normal(prior.stream) / math.sqrt(curvature)
            density.means[slot, j] += distances[slot]
            move.has_moved[slot] = 1.0
    for row in move.lacking[move.starts[j] : move.starts[j + 1]]:
        slot, columns, lane = rows.labels[row], rows.values[row // LANES], row % LANES
        if move.curvatures[slot]:
            for m in range(0 if is_dense else j, density.n_columns if is_dense else j + 1):
                anchored[m] = columns[m, lane] - density.anchors[slot, m]
            out = prior.tally[slot, density.offset :]
            tally_change(density, out, anchored, j, distances[slot], _mass(move, row))
            columns[j, lane] += distances[slot]


@entry
def draw_unseen_means(move: UnseenMeans) -> None:
    density = move.prior.density
    for j in range(density.n_columns):
        if move.starts[j] < move.starts[j + 1] and _choose_slots(move, j):
            _add_observed(move, j)
            _draw_distances(move, j)
    for slot in range(move.prior.n_slots):
        if move.has_moved[slot]:
            density.prepare(density, slot)
            move.has_moved[slot] = 0.0
