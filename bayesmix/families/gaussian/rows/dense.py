"""Row kernels for Gaussians with a full precision matrix."""

from typing import Any

from bayesmix.compiled.jit import entry, inline, kernel
from bayesmix.compiled.lanes import LANES, bits, load, splat, store, total
from bayesmix.compiled.linalg import log_diagonal, lower_root
from bayesmix.compiled.records import Cube, Matrix, Vector
from bayesmix.compiled.rows import Block, share_column
from bayesmix.compiled.vectors import add_scaled, dot
from bayesmix.families.gaussian.rows.record import HALF_LOG_2PI, GaussianDensity, mass


@entry
def prepare(density: GaussianDensity, slot: int) -> None:
    root, r = density.roots[slot], density.n_columns
    for i in range(r):
        density.shifts[slot, i] = dot(root[i], density.means[slot], i + 1)
    density.log_peaks[slot] = log_diagonal(root, r) - r * HALF_LOG_2PI
    if density.is_blurred:
        distance = 0.0
        for i in range(r):
            for j in range(i + 1):
                distance += root[i, j] * root[i, j] * density.blur[j]
        density.blur_distances[slot] = distance
        density.log_peaks[slot] -= 0.5 * distance


@entry
def factorise(density: GaussianDensity, slot: int) -> None:
    lower_root(density.precisions[slot], density.roots[slot])
    density.prepare(density, slot)


@inline
def log_density(
    density: GaussianDensity, slot: int, columns: Matrix, floors: Any, may_stop: bool
) -> Any:
    """log peak - |root x - shift|^2 / 2, two rows of the root at a time to halve the loads.

    Each row of the root can only lower it, so it may stop once all lanes are below their floors.
    An empty component's mean is a prior draw, far from the data, and stops after a few.
    """
    root, shift, r = density.roots[slot], density.shifts[slot], density.n_columns
    distance = splat(0.0)
    if r % 2:
        first = load(columns, 0) * root[0, 0] - shift[0]
        distance = first * first
    for i in range(r % 2, r, 2):
        upper_row, lower_row = root[i], root[i + 1]
        upper = splat(-shift[i])
        lower = load(columns, (i + 1) * LANES) * lower_row[i + 1] - shift[i + 1]
        for j in range(i + 1):
            x = load(columns, j * LANES)
            upper += x * upper_row[j]
            lower += x * lower_row[j]
        distance = distance + upper * upper + lower * lower
        if may_stop and not bits(density.log_peaks[slot] - 0.5 * distance > floors):
            break
    return density.log_peaks[slot] - 0.5 * distance


@entry
def score(density: GaussianDensity, block: Block, strip: int, first: int, last: int) -> None:
    columns, scores, order = block.rows.values[strip], block.scores, block.mixture.order
    for position in range(first, last):
        so_far = load(scores, position * LANES)
        if block.has_floors:
            floors = load(block.floors, 0) - so_far
            logs = log_density(density, order[position], columns, floors, True)
        else:
            logs = log_density(density, order[position], columns, so_far, False)
        store(scores, position * LANES, so_far + logs)


@entry
def add_row(density: GaussianDensity, block: Block, row: int, slot: int, weight: float) -> None:
    r, out, d = density.n_columns, block.tally[slot, density.offset :], block.scratch[0]
    columns, lane, anchor = block.rows.values[row // LANES], row % LANES, density.anchors[slot]
    for j in range(r):
        d[j] = columns[j, lane] - anchor[j]
    for j in range(r):
        out[j] += weight * d[j]
        add_scaled(out[r * (j + 1) :], weight * d[j], d, j + 1)


@kernel
def add_products(left: Matrix, right: Matrix, r: int, n_strips: int, out: Vector) -> None:
    """Add the lower triangle of left[:r] right[:r]' to `out`, two by two entries at a time."""
    for i in range(0, r, 2):
        i_next = min(i + 1, r - 1)
        for j in range(0, i + 1, 2):
            j_next = min(j + 1, r - 1)
            top_left = top_right = bottom_left = bottom_right = splat(0.0)
            for start in range(0, n_strips * LANES, LANES):
                top, bottom = load(left[i], start), load(left[i_next], start)
                near, far = load(right[j], start), load(right[j_next], start)
                top_left += top * near
                bottom_left += bottom * near
                top_right += top * far
                bottom_right += bottom * far
            out[i * r + j] += total(top_left)
            if j < i:
                out[i * r + j_next] += total(top_right)
            if i_next > i:
                out[i_next * r + j] += total(bottom_left)
                out[i_next * r + j_next] += total(bottom_right)


@inline
def add_strips(
    density: GaussianDensity, block: Block, slot: int, strips: Cube, shares: Vector
) -> None:
    r, out = density.n_columns, block.tally[slot, density.offset :]
    plain, weighted = block.scratch, block.scratch[r:]
    for j in range(r):
        anchor, running = density.anchors[slot, j], splat(0.0)
        for step in range(len(strips)):
            d = load(strips[step], j * LANES) - anchor
            share = d * load(shares, step * LANES)
            store(plain[j], step * LANES, d)
            store(weighted[j], step * LANES, share)
            running += share
        out[j] += total(running)
    add_products(weighted, plain, r, len(strips), out[r:])


@entry
def add_batch(density: GaussianDensity, block: Block, strip: int, n_strips: int) -> None:
    strips, column = block.rows.values[strip : strip + n_strips], share_column(block, strip)
    for position in range(block.mixture.n_active):
        shares = block.shares[position, column:]
        add_strips(density, block, block.mixture.order[position], strips, shares)


@kernel
def centred_scatter(density: GaussianDensity, tally: Matrix, slot: int, out: Matrix) -> None:
    """The lower triangle of a slot's scatter about the mean of its rows, with the blur's."""
    r, statistics, size = (
        density.n_columns,
        tally[slot, density.offset :],
        mass(density, tally, slot),
    )
    products, inverse = statistics[r:], 1.0 / size if size > 0.0 else 0.0
    for i in range(r):
        row = out[i]
        for j in range(i):
            row[j] = products[i * r + j] + products[j * r + i]
        row[i] = products[i * r + i] + size * density.blur[i]
        add_scaled(row, -statistics[i] * inverse, statistics, i + 1)
