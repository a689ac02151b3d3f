"""The E step's hooks when components share one dense covariance, and no cell is missing.

A row then costs one product with a matrix, and not one for each component.
"""

from bayesmix.compiled.jit import entry, kernel
from bayesmix.compiled.lanes import LANES, load, splat, store, total, where
from bayesmix.compiled.records import Vector
from bayesmix.compiled.rows import Block, share_column
from bayesmix.compiled.vectors import add_scaled, fill
from bayesmix.families.gaussian.rows.dense import add_products
from bayesmix.families.gaussian.rows.record import GaussianDensity


@entry
def score(density: GaussianDensity, block: Block, strip: int, first: int, last: int) -> None:
    r, columns, white = density.n_columns, block.rows.values[strip], block.scratch
    for i in range(r):
        row, even, odd = density.roots[0, i], splat(0.0), splat(0.0)
        for j in range(0, i, 2):
            even += load(columns, j * LANES) * row[j]
            odd += load(columns, (j + 1) * LANES) * row[j + 1]
        if i % 2 == 0:
            even += load(columns, i * LANES) * row[i]
        store(white, i * LANES, even + odd)
    for position in range(first, last):
        slot, distance = block.mixture.order[position], splat(0.0)
        for i in range(r):
            offset = load(white, i * LANES) - density.shifts[slot, i]
            distance += offset * offset
        logs = density.log_peaks[slot] - 0.5 * distance
        store(block.scores, position * LANES, load(block.scores, position * LANES) + logs)


@entry
def add_batch(density: GaussianDensity, block: Block, strip: int, n_strips: int) -> None:
    """Only the sum of the slots' products matters, so the first slot gets all of them.

    For a row's shares w_k, their sum w, and its offsets d_k from the anchors a_k,

        sum w_k d_k d_k' = (sum w_k d_k)(sum w_k d_k)' / w + sum_{l<k} w_k w_l / w (a_k - a_l)(...)'
    """
    r, values, column = density.n_columns, block.rows.values, share_column(block, strip)
    plain, weighted, inverses = block.scratch, block.scratch[r:], block.scratch[2 * r]
    n_rows, n_active = n_strips * LANES, block.mixture.n_active
    for start in range(0, n_rows, LANES):
        mass = splat(0.0)
        for position in range(n_active):
            mass += load(block.shares[position], column + start)
        store(inverses, start, where(mass > 1e-300, 1.0 / mass, 0.0))
    for j in range(r):
        fill(weighted[j], 0.0, n_rows)
        for position in range(n_active):
            slot, running = block.mixture.order[position], splat(0.0)
            for step in range(n_strips):
                d = load(values[strip + step], j * LANES) - density.anchors[slot, j]
                share = d * load(block.shares[position], column + step * LANES)
                store(weighted[j], step * LANES, load(weighted[j], step * LANES) + share)
                running += share
            block.tally[slot, density.offset + j] += total(running)
        for start in range(0, n_rows, LANES):
            store(plain[j], start, load(weighted[j], start) * load(inverses, start))
    products = block.tally[0, density.offset + r :]
    add_products(weighted, plain, r, n_strips, products)
    _add_between(density, block, column, n_rows, products)


@kernel
def _add_between(
    density: GaussianDensity, block: Block, column: int, n_rows: int, products: Vector
) -> None:
    r, order, anchors = density.n_columns, block.mixture.order, density.anchors
    gap, inverses = block.scratch[0], block.scratch[2 * r]
    for position in range(block.mixture.n_active):
        for other in range(position):
            pairs = splat(0.0)
            for start in range(0, n_rows, LANES):
                own = load(block.shares[position], column + start) * load(inverses, start)
                pairs += own * load(block.shares[other], column + start)
            weight = total(pairs)
            if weight > 0.0:
                for j in range(r):
                    gap[j] = anchors[order[position], j] - anchors[order[other], j]
                    add_scaled(products[r * j :], weight * gap[j], gap, j + 1)
