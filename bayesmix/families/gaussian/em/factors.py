"""The covariances of a given form that best fit the components' spreads, compiled.

They minimise sum_k rows_k log det Sigma_k + tr(Sigma_k^-1 spread_k). Given the axes, volumes and
shapes follow from the spreads' diagonals. A component's own axes are its spread's eigenvectors,
and common ones are turned a pair at a time (Celeux and Govaert 1995).
"""

import math
from collections.abc import Callable
from typing import Self

import numpy as np

from bayesmix.compiled.jit import entry, kernel
from bayesmix.compiled.records import Cube, Matrix, Record, Vector
from bayesmix.compiled.vectors import add_scaled, dot, fill, set_scaled
from bayesmix.families.gaussian.em.forms import Form
from bayesmix.support.arrays import Floats

IDENTITY, EQUAL, VARIABLE = range(3)

# A correlation between two axes, or a relative change of a volume. The loss is of its square.
_NEGLIGIBLE = 1e-8
_MOST_SWEEPS = 30
_MOST_ALTERNATIONS = 200
# Common axes go on from the last M step's, so that every step gains and none need finish.
_SWEEPS_A_STEP = 3


class Factors(Record):
    """Each of `volume`, `shape` and `orientation` is IDENTITY, EQUAL or VARIABLE.

    constrain(is_start)  turn the spreads in `blocks` into covariances
    """

    constrain: Callable[[Self, int], None]
    volume: int
    shape: int
    orientation: int

    blocks: Cube  # the spreads, which become the covariances
    rows: Vector
    axes: Cube  # as rows; one set if they are common, and none if the form needs none
    spreads: Matrix  # by component and axis
    variances: Matrix  # likewise
    volumes: Vector
    work: Cube  # one block


def new_factors(form: Form, blocks: Floats) -> Factors:
    volume, shape, orientation = map("IEV".index, form.name)
    (k, order, r), is_plain = blocks.shape, form.is_conjugate and not form.isotropic
    n_sets = 0 if is_plain else (0, 1, k)[orientation]
    return Factors(
        constrain=divide if is_plain else decompose,
        volume=volume,
        shape=shape,
        orientation=orientation,
        blocks=blocks,
        rows=np.zeros(k),
        axes=np.tile(np.eye(order), (n_sets, 1, 1)),
        spreads=np.zeros((k, r)),
        variances=np.zeros((k, r)),
        volumes=np.zeros(k),
        work=np.zeros((1, order, r)),
    )


@entry
def divide(factors: Factors, is_start: int) -> None:
    """Factors that are all equal, or all variable, need not be told apart."""
    blocks, rows, n = factors.blocks, factors.rows, factors.work.size
    n_pooled = len(rows) if factors.volume == EQUAL else 1
    for first in range(0, len(rows), n_pooled):
        total = rows[first]
        for k in range(first + 1, first + n_pooled):
            add_scaled(blocks[first], 1.0, blocks[k], n)
            total += rows[k]
        for k in range(first + n_pooled - 1, first - 1, -1):
            set_scaled(blocks[k], 1.0 / total, blocks[first], n)


@entry
def decompose(factors: Factors, is_start: int) -> None:
    blocks, axes, rows, n = factors.blocks, factors.axes, factors.rows, factors.work.size
    if factors.orientation == EQUAL and is_start:
        find_common_axes(factors, is_start)
    for k in range(len(rows) if len(axes) else 0):
        own = axes[k % len(axes)]
        if factors.orientation == VARIABLE and is_start:
            _set_identity(own)
        _project(blocks[k], own, factors.work[0])
        if factors.orientation == VARIABLE:
            _diagonalise(blocks[k : k + 1], own)
    _fit_variances(factors)
    for _ in range(_SWEEPS_A_STEP if factors.orientation == EQUAL else 0):
        if not _sweep(blocks, axes[0], factors.variances):
            break
        _fit_variances(factors)
    for k in range(len(rows)):
        if len(axes):
            _compose(blocks[k], axes[k % len(axes)], factors.variances[k])
        else:
            set_scaled(blocks[k], 1.0, factors.variances[k], n)


@kernel
def find_common_axes(factors: Factors, is_start: int) -> None:
    """Of the pooled spread at a start. Later, of the last covariances, before they are replaced.

    Those share their eigenvectors with any sum of them. An uneven sum has no ties by symmetry.
    """
    blocks, total = factors.blocks, factors.work[0]
    fill(total, 0.0, total.size)
    for k in range(len(blocks)):
        weight = 1.0 if is_start else 1.0 / ((k + math.pi) * blocks[k, 0, 0])
        add_scaled(total, weight, blocks[k], total.size)
    _set_identity(factors.axes[0])
    _diagonalise(factors.work, factors.axes[0])


@kernel
def _fit_variances(factors: Factors) -> None:
    """Shapes given volumes, then volumes given shapes. Only V volumes with an E shape alternate."""
    spreads, shapes, volumes = factors.spreads, factors.variances, factors.volumes
    (n_components, r), is_dense = spreads.shape, len(factors.axes) > 0
    for k in range(n_components):
        volumes[k] = 1.0
        for j in range(r):
            spreads[k, j] = max(factors.blocks[k, j if is_dense else 0, j], 0.0)
    for _ in range(_MOST_ALTERNATIONS):
        _fit_shapes(factors)
        traces, rows, change = 0.0, 0.0, 0.0
        for k in range(n_components):
            trace = 0.0
            for j in range(r):
                trace += spreads[k, j] / shapes[k, j]
            traces, rows, volume = traces + trace, rows + factors.rows[k], trace / factors.rows[k]
            change, volumes[k] = max(change, abs(volume / r / volumes[k] - 1.0)), volume / r
        if factors.volume == EQUAL:
            fill(volumes, traces / rows / r, n_components)
        if not (factors.volume == VARIABLE and factors.shape == EQUAL and change > _NEGLIGIBLE):
            break
    for k in range(n_components):
        set_scaled(shapes[k], volumes[k], shapes[k], r)


@kernel
def _fit_shapes(factors: Factors) -> None:
    spreads, shapes = factors.spreads, factors.variances
    n_components, r = spreads.shape
    if factors.shape == IDENTITY:
        fill(shapes, 1.0, shapes.size)
    elif factors.shape == EQUAL:
        # A common shape needs no determinant of 1: the volumes make up for any factor.
        fill(shapes[0], 0.0, r)
        rows = 0.0
        for k in range(n_components):
            add_scaled(shapes[0], 1.0 / factors.volumes[k], spreads[k], r)
            rows += factors.rows[k]
        for k in range(n_components - 1, -1, -1):
            set_scaled(shapes[k], 1.0 / rows, shapes[0], r)
    else:
        for k in range(n_components):
            log_size = 0.0
            for j in range(r if factors.volume == EQUAL else 0):
                log_size += math.log(spreads[k, j])
            set_scaled(shapes[k], math.exp(-log_size / r), spreads[k], r)


@kernel
def _diagonalise(matrix: Cube, axes: Matrix) -> None:
    """Jacobi's method, which keeps small eigenvalues accurate in any units. Largest first."""
    for _ in range(_MOST_SWEEPS):
        if not _sweep(matrix, axes, axes[:0]):
            break


@kernel
def _sweep(matrices: Cube, axes: Matrix, variances: Matrix) -> bool:
    """Turn each pair of axes to minimise the sum of diagonal entries over `variances`.

    With no variances, maximise the pair's first entry. Return whether any pair turned.
    """
    turned = False
    for i in range(len(axes)):
        for j in range(i + 1, len(axes)):
            # The gain from an angle t is p cos 2t + q sin 2t - p.
            p = q = first = second = 0.0
            for k in range(len(matrices)):
                weight = 1.0 / variances[k, j] - 1.0 / variances[k, i] if len(variances) else 1.0
                p += weight * (matrices[k, i, i] - matrices[k, j, j]) / 2
                q += weight * matrices[k, i, j]
                first += abs(weight * matrices[k, i, i])
                second += abs(weight * matrices[k, j, j])
            if not max(abs(q), -p) > _NEGLIGIBLE * math.sqrt(first) * math.sqrt(second):
                continue
            unit = 1.0 / (abs(p) + abs(q))
            p, q, turned = p * unit, q * unit, True
            length = math.sqrt(p * p + q * q)
            larger = math.sqrt(0.5 + 0.5 * abs(p) / length)
            smaller = 0.5 * q / (length * larger)
            cosine, sine = (larger, smaller) if p >= 0.0 else (smaller, larger)
            _turn(axes[i], axes[j], cosine, sine)
            for k in range(len(matrices)):
                _turn_symmetric(matrices[k], i, j, cosine, sine)
    return turned


@kernel
def _turn(x: Vector, y: Vector, cosine: float, sine: float) -> None:
    for at in range(len(x)):
        x[at], y[at] = cosine * x[at] + sine * y[at], cosine * y[at] - sine * x[at]


@kernel
def _turn_symmetric(a: Matrix, i: int, j: int, cosine: float, sine: float) -> None:
    _turn(a[i], a[j], cosine, sine)
    a[i, i], a[i, j] = cosine * a[i, i] + sine * a[i, j], cosine * a[i, j] - sine * a[i, i]
    a[j, i], a[j, j] = a[i, j], cosine * a[j, j] - sine * a[j, i]
    for at in range(len(a)):
        a[at, i], a[at, j] = a[i, at], a[j, at]


@kernel
def _project(a: Matrix, axes: Matrix, work: Matrix) -> None:
    """a = axes a axes'"""
    r = len(a)
    fill(work, 0.0, r * r)
    for i in range(r):
        for j in range(r):
            add_scaled(work[i], axes[i, j], a[j], r)
    for i in range(r):
        for j in range(i + 1):
            a[i, j] = a[j, i] = dot(work[i], axes[j], r)


@kernel
def _compose(out: Matrix, axes: Matrix, variances: Vector) -> None:
    """out = axes' diag(variances) axes"""
    fill(out, 0.0, out.size)
    for i in range(len(out)):
        for axis in range(len(out)):
            add_scaled(out[i], variances[axis] * axes[axis, i], axes[axis], i + 1)
        for j in range(i):
            out[j, i] = out[i, j]


@kernel
def _set_identity(a: Matrix) -> None:
    fill(a, 0.0, a.size)
    for i in range(len(a)):
        a[i, i] = 1.0
