"""Random variates from a SplitMix64 stream."""

import math
from typing import Any

import numpy as np

from bayesmix.compiled.jit import inline, kernel
from bayesmix.compiled.lanes import (
    GOLDEN_GAMMA,
    LANES,
    bits,
    in_lane,
    lane_numbers,
    log,
    lowest_bit,
    row_uniforms,
    scramble,
    splat,
    sqrt,
    where,
)
from bayesmix.compiled.linalg import divide_right
from bayesmix.compiled.records import Matrix, Record, Vector
from bayesmix.compiled.vectors import fill

_MOST_BY_INVERSION = 24.0


class Stream(Record):
    state: int = 0


@inline
def random_word(stream: Stream) -> int:
    stream.state += GOLDEN_GAMMA
    return scramble(stream.state)


@inline
def uniform(stream: Stream) -> float:
    """Uniform on (0, 1), both ends left out."""
    return ((random_word(stream) & (2**52 - 1)) + 0.5) * 2.0**-52


@inline
def index_below(stream: Stream, n: int) -> int:
    return int(uniform(stream) * n)


# The ziggurat of Marsaglia & Tsang (2000): 256 layers of equal area under exp(-x^2/2).
_TAIL_START, _LAYER_AREA = 3.6541528853610088, 0.004928673233974655


def _layer_widths() -> Vector:
    widths = [_LAYER_AREA / math.exp(-0.5 * _TAIL_START**2), _TAIL_START]
    while len(widths) < 256:
        height = _LAYER_AREA / widths[-1] + math.exp(-0.5 * widths[-1] ** 2)
        widths.append(math.sqrt(-2 * math.log(height)))
    return np.array([*widths, 0.0])


_WIDTHS = _layer_widths()
_HEIGHTS = np.exp(-0.5 * _WIDTHS**2)


@kernel
def normal(stream: Stream) -> float:
    while True:
        word = random_word(stream)
        layer = word & 255
        x = (word >> 11) * 2.0**-52 * _WIDTHS[layer]
        if abs(x) < _WIDTHS[layer + 1]:
            return x
        if layer == 0:
            while True:
                excess = -math.log(uniform(stream)) / _TAIL_START
                if -2.0 * math.log(uniform(stream)) > excess * excess:
                    return math.copysign(_TAIL_START + excess, x)
        height = _HEIGHTS[layer] + uniform(stream) * (_HEIGHTS[layer + 1] - _HEIGHTS[layer])
        if height < math.exp(-0.5 * x * x):
            return x


@kernel
def gamma(stream: Stream, shape: float) -> float:
    """Gamma(shape, 1), by Marsaglia & Tsang (2000). For a tiny shape use `log_gamma`."""
    boost = 1.0
    if shape < 1.0:
        boost = math.exp(math.log(uniform(stream)) / shape)
        shape += 1.0
    d = shape - 1.0 / 3.0
    c = 1.0 / math.sqrt(9.0 * d)
    while True:
        x = normal(stream)
        v = 1.0 + c * x
        if v <= 0.0:
            continue
        v, square, u = v * v * v, x * x, uniform(stream)
        # Written to accept on NaN, so that bad input cannot hang the loop.
        rejected = u >= 1.0 - 0.0331 * square * square and (
            math.log(u) >= 0.5 * square + d * (1.0 - v + math.log(v))
        )
        if not rejected:
            return boost * d * v


_STRIP_STEP = (LANES * GOLDEN_GAMMA + 2**63) % 2**64 - 2**63
_SINE = tuple((-1) ** k * math.pi ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(9))[
    ::-1
]


@inline
def uniforms(stream: Stream) -> Any:
    """Lanes, each uniform on (0, 1]."""
    result = 1.0 - row_uniforms(stream.state, 1)
    stream.state += _STRIP_STEP
    return result


@inline
def normals(stream: Stream) -> Any:
    """Lanes, by Box and Muller's transform."""
    angle = uniforms(stream) - 0.5
    series, square = splat(0.0), angle * angle
    for coefficient in _SINE:
        series = series * square + coefficient
    return series * angle * sqrt(-2.0 * log(uniforms(stream)))


@kernel
def _settle_gamma(stream: Stream, shape: float, t: float, u: float) -> float:
    """Marsaglia and Tsang's full test of the candidate d (1 + t)^3, and a new draw if it fails."""
    d, v = shape - 1.0 / 3.0, (1.0 + t) ** 3
    if shape >= 1.0 and v > 0.0 and math.log(u) < d * (4.5 * t * t + 1.0 - v + math.log(v)):
        return d * v
    return gamma(stream, shape)


@inline
def gammas(stream: Stream, shapes: Any) -> Any:
    """`gamma` for lanes.

    The log of the chance of acceptance is at least -3 d t^4 / (4 min(1, 1 + t)), which leaves about
    one lane in 36 d to be settled on its own.
    """
    d = shapes - 1.0 / 3.0
    t, u = normals(stream) / sqrt(9.0 * d), uniforms(stream)
    root, square = 1.0 + t, t * t
    is_sure = 0.75 * d * square * square < (1.0 - u) * where(t < 0.0, root, 1.0)
    result, unsure = d * root * root * root, (bits(is_sure) ^ (2**LANES - 1)) | bits(shapes < 1.0)
    while unsure:
        lane = lowest_bit(unsure)
        drawn = _settle_gamma(stream, in_lane(shapes, lane), in_lane(t, lane), in_lane(u, lane))
        result = where(lane_numbers() == lane, drawn, result)
        unsure &= unsure - 1
    return result


@kernel
def log_gamma(stream: Stream, shape: float) -> float:
    """The log of a Gamma(shape, 1) draw; at shape 0.001 half of the draws themselves underflow."""
    if shape >= 1.0:
        return math.log(gamma(stream, shape))
    return math.log(gamma(stream, shape + 1.0)) + math.log(uniform(stream)) / shape


@kernel
def binomial(stream: Stream, n: float, p: float, u: float) -> float:
    """The successes in n trials. There are none if the uniform draw `u` is at most 1 - n p.

    While many are expected, it draws the order statistic of the trials' uniforms that lies nearest
    to p, which settles those on one side (Devroye 1986, X.4.3). Then `u` is inverted.
    """
    if not u > 1.0 - n * p:
        return 0.0
    if n == 1.0:
        return 1.0
    result, sign = 0.0, 1.0
    while True:
        if p > 0.5:
            result, sign, p = result + sign * n, -sign, max(1.0 - p, 0.0)
        if n * p < _MOST_BY_INVERSION:
            break
        rank = float(int(n * p))
        below = gamma(stream, rank)
        place = below / (below + gamma(stream, n + 1.0 - rank))
        if place <= p:
            result, n, p = result + sign * rank, n - rank, (p - place) / (1.0 - place)
        else:
            n, p = rank - 1.0, p / place
    count, mass, odds = 0.0, math.exp(n * math.log1p(-p)), p / (1.0 - p)
    while u > mass and count < n and mass > 1e-30:
        u, mass = u - mass, mass * odds * (n - count) / (count + 1.0)
        count += 1.0
    return result + sign * count


@kernel
def log_dirichlet(stream: Stream, values: Vector) -> None:
    """Replace Dirichlet parameters by the logs of a draw."""
    largest = -math.inf
    for k in range(len(values)):
        values[k] = log_gamma(stream, values[k])
        largest = max(largest, values[k])
    mass = 0.0
    for k in range(len(values)):
        mass += math.exp(values[k] - largest)
    log_mass = largest + math.log(mass)
    for k in range(len(values)):
        values[k] -= log_mass


@kernel
def wishart_root(stream: Stream, shape: float, rate_factor: Matrix, root: Matrix) -> None:
    """Draw a lower triangular root with root' root ~ W(shape, L L'), given L (Bartlett)."""
    n = len(root)
    fill(root, 0.0, root.size)
    for i in range(n):
        for j in range(i):
            root[i, j] = math.sqrt(0.5) * normal(stream)
        root[i, i] = math.sqrt(gamma(stream, shape - 0.5 * (n - 1 - i)))
    divide_right(root, rate_factor)


@kernel
def _gig_exponent(x: float, alpha: float, order: float) -> tuple[float, float]:
    """The log density of a centred log-GIG variable, relative to its mode, and its slope."""
    up, down = math.exp(x), math.exp(-x)
    value = -alpha * (0.5 * (up + down) - 1.0) - order * (up - x - 1.0)
    return value, -0.5 * alpha * (up - down) - order * (up - 1.0)


@kernel
def generalised_inverse_gaussian(stream: Stream, p: float, a: float, b: float) -> float:
    """Density x^(p-1) exp(-(a x + b/x) / 2), by Devroye (2014), which holds as b nears zero."""
    order = abs(p)
    mode = order + math.sqrt(order * order + a * b)
    alpha = a * b / mode
    right = left = 1.0
    drop = -_gig_exponent(1.0, alpha, order)[0]
    if drop > 2.0:
        right = math.sqrt(2.0 / (alpha + order))
    elif drop < 0.5:
        right = math.log(4.0 / (alpha + 2.0 * order))
    drop = -_gig_exponent(-1.0, alpha, order)[0]
    if drop > 2.0:
        left = math.sqrt(4.0 / (alpha * math.cosh(1.0) + order))
    elif drop < 0.5:
        left = min(1.0 / order, math.log(1.0 + (1.0 + math.sqrt(1.0 + 2.0 * alpha)) / alpha))
    # The envelope is flat between the points where the tangents at -left and right reach zero.
    value, right_slope = _gig_exponent(right, alpha, order)
    high = right - value / right_slope
    value, left_slope = _gig_exponent(-left, alpha, order)
    low = -left - value / left_slope
    while True:
        piece = uniform(stream) * (high - low + 1.0 / left_slope - 1.0 / right_slope)
        x, log_envelope = low + piece, 0.0
        if piece > high - low:
            log_envelope = math.log(uniform(stream))
            if piece < high - low + 1.0 / left_slope:
                x = low + log_envelope / left_slope
            else:
                x = high + log_envelope / right_slope
        log_height = math.log(uniform(stream)) + log_envelope
        if log_height <= _gig_exponent(x, alpha, order)[0] or math.isnan(x):
            scaled = mode * math.exp(x)
            return scaled / a if p >= 0.0 else b / scaled
