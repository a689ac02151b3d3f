"""Expected statistics of rows with missing cells: the density's `add_batch` hooks for exact EM.

Both rely on the anchors being the means.
"""

from bayesmix.compiled.jit import entry, kernel
from bayesmix.compiled.lanes import LANES, bits, load, lowest_bit, splat, store, total, where
from bayesmix.compiled.linalg import solve_lower, solve_transposed
from bayesmix.compiled.records import Matrix
from bayesmix.compiled.rows import Block, share_column
from bayesmix.compiled.vectors import fill
from bayesmix.families.gaussian.rows.dense import add_products
from bayesmix.families.gaussian.rows.incomplete import condition, find_missing
from bayesmix.families.gaussian.rows.record import GaussianDensity

# A smaller share of a row changes no statistic beyond the accuracy of the shares themselves.
_NEGLIGIBLE = 1e-14


def scratch_rows(n_variables: int) -> int:
    """What `add_dense` needs of a block's scratch: two batches, two vectors and a factor."""
    return 3 * n_variables + 2


@kernel
def _complete_row(
    density: GaussianDensity, block: Block, slot: int, columns: Matrix, place: int, share: float
) -> None:
    """Put a row's conditional mean in the batch, and add its conditional covariance."""
    r, scratch, missing = density.n_columns, block.scratch, block.indices
    d, pull, factor = scratch[2 * r], scratch[2 * r + 1], scratch[2 * r + 2 :]
    products = block.tally[slot, density.offset + r :]
    count = find_missing(columns, place % LANES, r, missing)
    for j in range(r):
        d[j] = scratch[j, place]
    condition(density.precisions[slot], d, missing, count, factor, pull)
    solve_transposed(factor, pull, count)
    for a in range(count):
        scratch[missing[a], place] = pull[a]
        fill(d, 0.0, count)
        d[a] = share
        solve_lower(factor, d, count)
        solve_transposed(factor, d, count)
        for b in range(a + 1):
            products[missing[a] * r + missing[b]] += d[b]


@entry
def add_dense(density: GaussianDensity, block: Block, strip: int, n_strips: int) -> None:
    r, column = density.n_columns, share_column(block, strip)
    plain, weighted = block.scratch, block.scratch[r:]
    for position in range(block.mixture.n_active):
        slot, shares = block.mixture.order[position], block.shares[position, column:]
        for step in range(n_strips):
            columns, start, complete = block.rows.values[strip + step], step * LANES, -1
            for j in range(r):
                d = load(columns, j * LANES) - density.anchors[slot, j]
                store(plain[j], start, where(d == d, d, 0.0))
                complete &= bits(d == d)
            remaining = ~complete & bits(load(shares, start) > _NEGLIGIBLE)
            while remaining:
                place = start + lowest_bit(remaining)
                _complete_row(density, block, slot, columns, place, shares[place])
                remaining &= remaining - 1
        out = block.tally[slot, density.offset :]
        for j in range(r):
            running = splat(0.0)
            for start in range(0, n_strips * LANES, LANES):
                share = load(plain[j], start) * load(shares, start)
                store(weighted[j], start, share)
                running += share
            out[j] += total(running)
        add_products(weighted, plain, r, n_strips, out[r:])


@entry
def add_diagonal(density: GaussianDensity, block: Block, strip: int, n_strips: int) -> None:
    r, values, column = density.n_columns, block.rows.values, share_column(block, strip)
    for position in range(block.mixture.n_active):
        slot, shares = block.mixture.order[position], block.shares[position, column:]
        out = block.tally[slot, density.offset :]
        for j in range(r):
            variance, linear, squares = 1.0 / density.precisions[slot, 0, j], splat(0.0), splat(0.0)
            for step in range(n_strips):
                d = load(values[strip + step], j * LANES) - density.anchors[slot, j]
                share = load(shares, step * LANES)
                linear += share * where(d == d, d, 0.0)
                squares += share * where(d == d, d * d, variance)
            out[j] += total(linear)
            out[r + j] += total(squares)
