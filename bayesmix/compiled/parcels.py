"""The hard pass for rows that stand for many copies, each of which has an allocation of its own.

A row is scored once, and its copies are dealt out by a multinomial draw. Those that share a slot
are a *parcel*, which every later step sees as a row with a label and a weight. A row's first parcel
is the stored row itself, and any others are appended to the stored rows until the next pass.
"""

from bayesmix.compiled.jit import entry, kernel
from bayesmix.compiled.lanes import (
    LANES,
    bits,
    exp,
    load,
    log,
    lowest_bit,
    splat,
    store,
    total,
    where,
)
from bayesmix.compiled.row_pass import add_row, exponentiate, score_further, score_strip
from bayesmix.compiled.rows import Block, Rows, copy_whole_row
from bayesmix.compiled.variates import binomial, uniform, uniforms


@kernel
def append_parcel(rows: Rows, row: int) -> int:
    """Another parcel of the same stored row as this one; return its place."""
    place = rows.n_rows
    rows.n_rows += 1
    copy_whole_row(rows, row, rows, place)
    rows.sources[place] = rows.sources[row]
    return place


@entry
def drop_parcels(rows: Rows) -> None:
    """Make every stored row whole again, with no regard to the tallies."""
    if len(rows.copies):
        for row in range(rows.n_rows):
            rows.labels[row] = -1
            rows.weights[row] = rows.copies[row] if row < rows.n_stored else 0.0
        rows.n_rows = rows.n_stored


@kernel
def _take_out(block: Block, row: int) -> None:
    rows = block.rows
    if rows.labels[row] >= 0:
        add_row(block, row, rows.labels[row], -1.0)
    rows.labels[row], rows.weights[row] = -1, 0.0


@kernel
def _put_in(block: Block, row: int, position: int, n_copies: float) -> None:
    if n_copies > 0.0:
        rows, slot = block.rows, block.mixture.order[position]
        place = row if rows.labels[row] < 0 else append_parcel(rows, row)
        rows.labels[place], rows.weights[place] = slot, n_copies
        add_row(block, place, slot, 1.0)


@kernel
def _accumulate(block: Block, lane: int, first: int, last: int) -> float:
    """Overwrite a lane's scores with the running sum of its shares, and return the sum."""
    mass = 0.0
    for position in range(first, last):
        mass += block.shares[position, lane]
        block.scores[position, lane] = mass
    return mass


@kernel
def _deal(block: Block, row: int, n_copies: float, last: int) -> None:
    """A multinomial draw over the accumulated positions that end before `last`."""
    lane, position = row % LANES, last
    while n_copies > 0.0:
        position -= 1
        share, mass, dealt = block.shares[position, lane], block.scores[position, lane], n_copies
        if share < mass:
            dealt = binomial(block.stream, n_copies, share / mass, uniform(block.stream))
        _put_in(block, row, position, dealt)
        n_copies -= dealt


@kernel
def _allocate_row(block: Block, row: int, count: int) -> None:
    """How many copies leave the eager positions, how many the likeliest one, and where they go."""
    lane, n_eager, copies = row % LANES, block.mixture.n_eager, block.rows.copies[row]
    likeliest = int(block.scratch[-1, lane])
    top, block.shares[likeliest, lane] = block.shares[likeliest, lane], 0.0
    others, rest = _accumulate(block, lane, 0, n_eager), _accumulate(block, lane, n_eager, count)
    u_rest, u_others = block.scratch[-1, LANES + lane], block.scratch[-1, 2 * LANES + lane]
    n_rest = binomial(block.stream, copies, rest / (top + others + rest), u_rest)
    n_others = binomial(block.stream, copies - n_rest, others / (top + others), u_others)
    _take_out(block, row)
    _put_in(block, row, likeliest, copies - n_rest - n_others)
    _deal(block, row, n_others, n_eager)
    _deal(block, row, n_rest, count)


@entry
def allocate_copies(block: Block) -> None:
    """`allocate_rows` for a block that holds all the stored rows.

    A binomial count of n trials is zero if its uniform is at most 1 - n p. That shows, for a whole
    strip at once, which rows stay in one parcel, and with the bound on the unscored positions in
    p, that those need no scores.
    """
    rows, mixture, shares = block.rows, block.mixture, block.shares
    for row in range(rows.n_stored, rows.n_rows):
        _take_out(block, row)
    rows.n_rows, log_likelihood = rows.n_stored, splat(0.0)
    for strip in range(-(-rows.n_stored // LANES)):
        copies, count = load(rows.copies, strip * LANES), mixture.n_eager
        is_real = copies > 0.0
        u_rest, u_others = uniforms(block.stream), uniforms(block.stream)
        score_strip(block, strip, 0, count)
        while True:
            peak, mass = exponentiate(block, count, 0)
            if count == mixture.n_eager:
                log_likelihood += where(is_real, copies * (peak + log(mass)), 0.0)
            rest = exp(mixture.log_rest[count] - peak)
            for position in range(mixture.n_eager, count):
                rest += load(shares[position], 0)
            unsettled = bits(u_rest > 1.0 - copies * rest / mass)
            if count == mixture.n_active or not unsettled:
                break
            count = score_further(block, strip, count, peak)
        top, others = load(shares, 0), splat(0.0)
        likeliest, slots = splat(0.0), splat(mixture.order[0])
        for position in range(1, mixture.n_eager):
            share = load(shares[position], 0)
            leads = share > top
            others += where(leads, top, share)
            top, likeliest = where(leads, share, top), where(leads, position, likeliest)
            slots = where(leads, mixture.order[position], slots)
        unsettled |= bits(u_others > 1.0 - copies * others / (top + others))
        unsettled |= bits(slots != load(rows.labels, strip * LANES))
        unsettled |= bits(copies != load(rows.weights, strip * LANES))
        unsettled &= bits(is_real)
        store(block.scratch[-1], 0, likeliest)
        store(block.scratch[-1], LANES, u_rest)
        store(block.scratch[-1], 2 * LANES, u_others)
        while unsettled:
            _allocate_row(block, strip * LANES + lowest_bit(unsettled), count)
            unsettled &= unsettled - 1
    block.last_strip, block.log_likelihood = -(-rows.n_rows // LANES), total(log_likelihood)
