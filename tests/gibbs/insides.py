"""All that the exactness tests know of a chain's insides: its steps, labels, cells and tallies."""

import numpy as np

from bayesmix.compiled.lanes import LANES
from bayesmix.compiled.row_pass import allocate_rows
from bayesmix.compiled.sweep import Sweep


def whole_sweep(chain):
    return chain._sweep


def without_row_pass(chain):
    """The moves and the parameters' draws, so that only a move can change the partition."""
    return Sweep(steps=tuple(s for s in chain._sweep.steps if s not in chain._allocate.steps))


def jumps_alone(chain):
    """No hard pass and no split-merge, so that only an incomplete row's jump can relabel it."""
    chain.allocation.sweeps_to_recount = 2**62
    kept = (*chain._allocate.steps, *chain._draw_parameters.steps)
    return Sweep(steps=tuple(s for s in kept if s.run is not allocate_rows))


def labels_of(chain):
    return chain.allocation.rows.labels[: chain.layout.n_rows]


def shifted_strips(chain, rows):
    """(replicate, row, column) values as the chain stores them."""
    n, n_rows, n_columns = rows.shape
    padded = np.zeros((n, len(chain.allocation.rows.labels), n_columns))
    padded[:, :n_rows] = rows - chain.layout.origin
    return np.ascontiguousarray(padded.reshape(n, -1, LANES, n_columns).mT)


def rows_from_strips(chain, strips):
    rows = strips.mT.reshape(len(strips), -1, strips.shape[2])
    return rows[:, : chain.layout.n_rows] + chain.layout.origin


def row_statistics(problem, rows, anchors):
    """Each row's contribution to a tally, with the Gaussian products in the lower triangle."""
    r, first_count = problem.n_continuous, problem.n_continuous + len(problem.n_levels)
    d, counts = rows[..., :r] - anchors, rows[..., first_count:]
    products = d * d
    if problem.structure.dense:
        products = np.tril(d[..., :, None] * d[..., None, :]).reshape(*d.shape[:-1], r * r)
    levels = [rows[..., [r + j]] == np.arange(n) for j, n in enumerate(problem.n_levels)]
    parts = [np.ones((*rows.shape[:-1], 1)), d, products, *levels]
    return np.concatenate([*parts, np.nan_to_num(counts), ~np.isnan(counts)], axis=-1)


def anchors_of(chain):
    if not chain.problem.n_continuous:
        return np.zeros((chain.problem.n_slots, 0))
    return chain.parts[0].prior.density.anchors[: chain.problem.n_slots]


def folded(problem, tally):
    """A tally with any product that is stored above the diagonal moved below it."""
    tally, r = tally[: problem.n_slots].copy(), problem.n_continuous
    if problem.structure.dense and r:
        products = tally[:, 1 + r : 1 + r + r * r].reshape(-1, r, r)
        lower = np.tril(products) + np.triu(products, 1).mT
        tally[:, 1 + r : 1 + r + r * r] = lower.reshape(-1, r * r)
    return tally


def row_state(chain, labels, rows, recorded):
    """Pairs of an array in the chain and, for each replicate, what to write to it."""
    problem, state, r = chain.problem, chain.allocation, chain.problem.n_continuous
    rows = np.concatenate([rows[..., :r], recorded[..., r:]], axis=-1)
    membership = (labels[:, None] == np.arange(problem.n_slots)[:, None]).astype(float)
    tallies = membership @ row_statistics(problem, rows - chain.layout.origin, 0.0)
    sizes = tallies[..., 0].reshape(len(rows), problem.max_clusters, -1).sum(axis=-1)
    pairs = [
        (labels_of(chain), labels),
        (state.rows.values, shifted_strips(chain, rows)),
        (state.tally[: problem.n_slots], tallies),
        (anchors_of(chain), np.zeros(len(rows))),
        (state.weights.sizes, sizes),
    ]
    if (cells := chain.layout.latent) is not None:
        cell_rows = np.repeat(cells.rows, np.diff(cells.starts))
        pairs.append(
            (cells.recorded, (recorded - chain.layout.origin)[:, cell_rows, cells.columns])
        )
    return pairs
