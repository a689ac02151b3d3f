"""Small dense linear algebra, in place, on lower triangles."""

import math
from typing import Any

from bayesmix.compiled.jit import inline, kernel
from bayesmix.compiled.lanes import LANES, load, log, splat, sqrt, store, where
from bayesmix.compiled.records import Matrix, Vector
from bayesmix.compiled.vectors import add_scaled, dot, fill, set_scaled

# A pivot below this share of its diagonal entry is rounding error. Raising it keeps the factor
# finite for the nearly singular matrices that a Wishart prior or a far outlier can produce. The
# rest of its column is rounding error too, and is dropped: divided, it would grow at every step.
_SMALLEST_PIVOT = 1e-14
_TINY = 1e-300


@inline
def _pivot(remainder: float, entry: float) -> tuple[float, float]:
    """A factor's diagonal entry, and what to multiply the rest of its column by."""
    least = max(_SMALLEST_PIVOT * entry, _TINY)
    pivot = math.sqrt(max(remainder, least))
    return pivot, 0.0 if remainder < least else 1.0 / pivot


@kernel
def cholesky(a: Matrix, n: int) -> None:
    """Overwrite the leading n x n lower triangle with L, where a = L L'."""
    for j in range(n):
        row = a[j]
        row[j], inverse = _pivot(row[j] - dot(row, row, j), row[j])
        for i in range(j + 1, n):
            below = a[i]
            below[j] = (below[j] - dot(below, row, j)) * inverse


@inline
def whiten_lanes(a: Matrix, x: Vector, n: int) -> tuple[Any, Any]:
    """x' a^-1 x and log det a, as `cholesky` gives them, where each entry is lanes.

    It overwrites both.
    """
    square, log_determinant = splat(0.0), splat(0.0)
    for i in range(n):
        row, entry = a[i], load(a[i], i * LANES)
        remainder, white = entry, load(x, i * LANES)
        for j in range(i):
            factor = load(row, j * LANES)
            for k in range(j):
                factor -= load(row, k * LANES) * load(a[j], k * LANES)
            factor *= load(a[j], j * LANES)
            store(row, j * LANES, factor)
            remainder -= factor * factor
            white -= factor * load(x, j * LANES)
        least = _SMALLEST_PIVOT * entry + _TINY
        kept = where(remainder < least, least, remainder)
        inverse = 1.0 / sqrt(kept)
        white *= inverse
        store(row, i * LANES, where(remainder < least, 0.0, inverse))
        store(x, i * LANES, white)
        square += white * white
        log_determinant += log(kept)
    return square, log_determinant


@kernel
def lower_root(a: Matrix, root: Matrix) -> None:
    """Find the lower triangular root with a = root' root."""
    n = len(a)
    set_scaled(root, 1.0, a, a.size)
    for i in range(n - 1, -1, -1):
        row = root[i]
        pivot, inverse = _pivot(row[i], a[i, i])
        set_scaled(row, inverse, row, i)
        row[i] = pivot
        fill(row[i + 1 :], 0.0, n - 1 - i)
        for j in range(i):
            add_scaled(root[j], -row[j], row, j + 1)


@kernel
def solve_lower(lower: Matrix, x: Vector, n: int) -> None:
    """x = L^-1 x"""
    for i in range(n):
        x[i] = (x[i] - dot(lower[i], x, i)) / lower[i, i]


@kernel
def solve_transposed(lower: Matrix, x: Vector, n: int) -> None:
    """x = L'^-1 x"""
    for i in range(n - 1, -1, -1):
        x[i] /= lower[i, i]
        add_scaled(x, -x[i], lower[i], i)


@kernel
def divide_right(a: Matrix, lower: Matrix) -> None:
    """a = a L^-1, for lower triangular a."""
    n = len(a)
    for j in range(n - 1, -1, -1):
        inverse = 1.0 / lower[j, j]
        for i in range(j, n):
            row = a[i]
            row[j] *= inverse
            add_scaled(row, -row[j], lower[j], j)


@kernel
def gram(root: Matrix, out: Matrix) -> None:
    """out = root' root, whole and symmetric, for lower triangular root."""
    n = len(root)
    for i in range(n):
        row = root[i]
        set_scaled(out[i], row[i], row, i + 1)
        for j in range(i):
            add_scaled(out[j], row[j], row, j + 1)
    for i in range(n):
        for j in range(i):
            out[j, i] = out[i, j]


@kernel
def log_diagonal(a: Matrix, n: int) -> float:
    """The sum of the logs of the first n diagonal entries."""
    logs, product = 0.0, 1.0
    for i in range(n):
        product *= a[i, i]
        if not 1e-100 < product < 1e100:
            logs, product = logs + math.log(product), 1.0
    return logs + math.log(product)
