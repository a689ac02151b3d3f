"""All that the exactness tests know of a chain's insides: its steps, labels, cells and tallies."""

import numpy as np

from bayesmix.compiled.lanes import LANES
from bayesmix.compiled.parcels import allocate_copies
from bayesmix.compiled.row_pass import allocate_rows
from bayesmix.compiled.sweep import Sweep
from bayesmix.families.gaussian.gibbs import interweaving
from bayesmix.families.gaussian.gibbs.latent.intervals import IntervalCells
from bayesmix.families.gaussian.gibbs.latent.moves import Shift
from bayesmix.families.gaussian.gibbs.latent.unseen_means import UnseenMeans
from bayesmix.families.gaussian.gibbs.tails import Degrees
from bayesmix.gibbs.steps.slots import draw_empty


def is_student(problem):
    gaussian = problem.layout.family("continuous")
    return bool(gaussian) and gaussian.is_student


def _keeping_labels(chain, steps):
    chain.allocation.sweeps_to_recount = 2**62
    return Sweep(steps=tuple(s for s in steps if s.run not in (allocate_rows, allocate_copies)))


def whole_sweep(chain):
    return chain.plan.whole


def without_row_pass(chain):
    """The moves and the parameters' draws, so that only a move can change the partition."""
    if is_student(chain.problem):  # The draw of the degrees of freedom leaves the rows' u stale.
        return without_hard_pass(chain)
    return Sweep(
        steps=tuple(s for s in chain.plan.whole.steps if s not in chain.plan.allocate.steps)
    )


def jumps_alone(chain):
    """No hard pass and no split-merge, so that only an incomplete row's jump can relabel it."""
    return _keeping_labels(chain, (*chain.plan.allocate.steps, *chain.plan.draw_parameters.steps))


def shifts_alone(chain):
    """The rows' state, and the move of the means with their cells; no other parameter changes."""
    shifts = (s for s in chain.plan.whole.steps if isinstance(s.subject, Shift | UnseenMeans))
    return _keeping_labels(chain, (*chain.plan.allocate.steps, *shifts))


def common_shift_alone(chain):
    """And the empty slots, which it integrates out. The columns' own shifts would hide a fault."""
    runs = interweaving.shift_all_columns, draw_empty
    kept = (s for s in chain.plan.whole.steps if s.run in runs)
    return _keeping_labels(chain, (*chain.plan.allocate.steps, *kept))


def without_hard_pass(chain):
    """Row state is drawn, but only a move can change the partition."""
    return _keeping_labels(chain, chain.plan.whole.steps)


def degrees_from_tallies(chain):
    """The whole sweep, with the degrees of freedom drawn as when the rows are on Dask workers."""
    [degrees] = (s.subject for s in chain.plan.whole.steps if isinstance(s.subject, Degrees))
    degrees.distances = np.zeros(0)
    return chain.plan.whole


def shape_of(problem):
    """The number of continuous columns, whether their matrices are dense, and the levels."""
    gaussian, categorical = map(problem.layout.family, ("continuous", "categorical"))
    n_levels = categorical.n_levels if categorical else ()
    return (
        (len(gaussian.columns), gaussian.structure.dense, n_levels)
        if gaussian
        else (0, 0, n_levels)
    )


def retake_census(chain):
    """After its rows were replaced."""
    rows = chain.allocation.rows
    for part in chain.parts:
        family = part.setting.family
        part.take_census([part.census(family, rows.values[:, family.columns.span], rows.weights)])


def labels_of(chain):
    return chain.allocation.rows.labels[: chain.packed.n_rows]


def shifted_strips(chain, rows):
    """(replicate, row, column) values as the chain stores them."""
    n, n_rows, n_columns = rows.shape
    padded = np.zeros((n, len(chain.allocation.rows.labels), n_columns))
    padded[:, :n_rows] = rows - chain.packed.origin
    return np.ascontiguousarray(padded.reshape(n, -1, LANES, n_columns).mT)


def rows_from_strips(chain, strips):
    rows = strips.mT.reshape(len(strips), -1, strips.shape[2])
    return rows[:, : chain.packed.n_rows, : len(chain.packed.origin)] + chain.packed.origin


def scales_of(chain):
    """Each row's u, as a column."""
    return chain.state_columns.reshape(-1, 1)[: chain.packed.n_rows]


def row_statistics(problem, rows, anchors, scales=1.0):
    """Each row's contribution to a tally, with the Gaussian products in the lower triangle."""
    r, is_dense, n_levels = shape_of(problem)
    d, counts = rows[..., :r] - anchors, rows[..., r + len(n_levels) :]
    products = d * d
    if is_dense:
        products = np.tril(d[..., :, None] * d[..., None, :]).reshape(*d.shape[:-1], r * r)
    levels = [rows[..., [r + j]] == np.arange(n) for j, n in enumerate(n_levels)]
    ones = np.ones((*rows.shape[:-1], 1))
    parts = [ones, d, products]
    if is_student(problem):
        parts = [ones, scales * d, scales * products, ones * np.log(scales), ones * scales]
    return np.concatenate([*parts, *levels, np.nan_to_num(counts), ~np.isnan(counts)], axis=-1)


def anchors_of(chain):
    if not shape_of(chain.problem)[0]:
        return np.zeros((chain.problem.layout.n_slots, 0))
    return chain.parts[0].prior.density.anchors[: chain.problem.layout.n_slots]


def folded(problem, tally):
    """A tally with any product that is stored above the diagonal moved below it."""
    tally, (r, is_dense, _) = tally[: problem.layout.n_slots].copy(), shape_of(problem)
    if is_dense:
        products = tally[:, 1 + r : 1 + r + r * r].reshape(-1, r, r)
        lower = np.tril(products) + np.triu(products, 1).mT
        tally[:, 1 + r : 1 + r + r * r] = lower.reshape(-1, r * r)
    return tally


def row_state(chain, labels, rows, recorded, intervals):
    """Pairs of an array in the chain and, for each replicate, what to write to it."""
    problem, state, r = chain.problem, chain.allocation, shape_of(chain.problem)[0]
    rows = np.concatenate([rows[..., :r], recorded[..., r:]], axis=-1)
    membership = (labels[:, None] == np.arange(problem.layout.n_slots)[:, None]).astype(float)
    tallies = membership @ row_statistics(problem, rows - chain.packed.origin, 0.0)
    sizes = tallies[..., 0].reshape(len(rows), problem.layout.max_clusters, -1).sum(axis=-1)
    pairs = [
        (labels_of(chain), labels),
        (state.rows.values[:, : rows.shape[-1]], shifted_strips(chain, rows)),
        (state.tally[: problem.layout.n_slots], tallies),
        (anchors_of(chain), np.zeros(len(rows))),
        (state.weights.sizes, sizes),
    ]
    for cells in (s for _, s in chain.packed.states if isinstance(s, IntervalCells)):
        for target, ends in zip((cells.lows, cells.highs), intervals, strict=True):
            ends = np.concatenate([ends, recorded[..., r:]], axis=-1)
            pairs.append((target, shifted_strips(chain, ends)[:, :, cells.columns]))
    return pairs
