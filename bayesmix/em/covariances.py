"""The M step's hooks for dense and for diagonal covariances: see `State`."""

import math

from bayesmix.compiled.jit import entry
from bayesmix.compiled.linalg import cholesky, divide_right, gram
from bayesmix.compiled.vectors import add_scaled, dot, fill, set_scaled
from bayesmix.em.state import COLLAPSED, State
from bayesmix.families.gaussian.rows.dense import centred_scatter

# Less of a variable's variance than this, given the others, is rounding error.
_SINGULAR = 1e-13


@entry
def dense_spread(state: State, slot: int, pull: float) -> None:
    out, offset = state.covariances[slot], state.offset
    centred_scatter(state.family, state.block.tally, slot, out)
    for i in range(len(offset)):
        add_scaled(out[i], pull * offset[i], offset, i + 1)
        for j in range(i):
            out[j, i] = out[i, j]


@entry
def diagonal_spread(state: State, slot: int, pull: float) -> None:
    out, offset, tally = state.covariances[slot, 0], state.offset, state.block.tally[slot]
    r, inverse = len(offset), 1.0 / tally[0] if tally[0] > 0.0 else 0.0
    for j in range(r):
        scatter = max(tally[1 + r + j] - tally[1 + j] * inverse * tally[1 + j], 0.0)
        out[j] = scatter + pull * offset[j] * offset[j]


@entry
def dense_invert(state: State, slot: int) -> float:
    family, factor, covariance = state.family, state.work, state.covariances[slot]
    root, precision, r = family.roots[slot], family.precisions[slot], family.n_columns
    if state.shared and slot > 0:
        set_scaled(root, 1.0, family.roots[0], r * r)
        set_scaled(precision, 1.0, family.precisions[0], r * r)
    else:
        set_scaled(factor, 1.0, covariance, r * r)
        cholesky(factor, r)
        fill(root, 0.0, r * r)
        for i in range(r):
            root[i, i] = 1.0
            smallest = max(state.smallest[i], _SINGULAR * covariance[i, i])
            if state.prior_rows == 0.0 and not factor[i, i] * factor[i, i] > smallest:
                state.status = COLLAPSED
        divide_right(root, factor)
        gram(root, precision)
    family.prepare(family, slot)
    distance = 0.0
    for i in range(r):
        z = dot(root[i], state.offset, i + 1)
        distance += z * z
    return 0.5 * distance


@entry
def diagonal_invert(state: State, slot: int) -> float:
    family, variances, distance = state.family, state.covariances[slot, 0], 0.0
    for j in range(family.n_columns):
        if state.prior_rows == 0.0 and not variances[j] > state.smallest[j]:
            state.status = COLLAPSED
        precision = 1.0 / variances[j]
        family.precisions[slot, 0, j], family.roots[slot, 0, j] = precision, math.sqrt(precision)
        distance += state.offset[j] * precision * state.offset[j]
    family.prepare(family, slot)
    return 0.5 * distance
