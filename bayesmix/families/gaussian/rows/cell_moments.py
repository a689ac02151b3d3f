"""A standard normal that is seen only within an interval, or on a circle, as lanes."""

import math
from typing import Any

import numpy as np
from scipy.special import erfcx

from bayesmix.compiled.jit import inline
from bayesmix.compiled.lanes import clip, exp, log, rint, splat, where
from bayesmix.families.gaussian.rows.record import HALF_LOG_2PI

_FAR = 1e30
_TINY = 1e-300
_MOST_TURNS = 4  # on each side, which is all that counts while the spread is under a period


def _mills_series() -> tuple[float, ...]:
    """Mills's ratio at x is t times this polynomial in 2 t - 1, with t = 4 / (4 + x)."""

    def scaled(s: Any) -> Any:
        t = (s + 1) / 2
        return erfcx((4 / t - 4) / math.sqrt(2)) * math.sqrt(math.pi / 2) / t

    series = np.polynomial.chebyshev.chebinterpolate(scaled, 17)
    return tuple(np.polynomial.chebyshev.cheb2poly(series)[::-1].tolist())


_MILLS = _mills_series()


@inline
def _mills(x: Any) -> Any:
    """The normal tail beyond x >= 0, over the density at x."""
    t, series = 4.0 / (4.0 + x), splat(0.0)
    for coefficient in _MILLS:
        series = series * (2.0 * t - 1.0) + coefficient
    return series * t


@inline
def between(low: Any, high: Any) -> tuple[Any, Any, Any, Any]:
    """A standard normal's log probability between two ends; there, its mean, E z^2 and Var z^2."""
    low, high = clip(low, -_FAR, _FAR), clip(high, -_FAR, _FAR)
    is_mirrored = low + high < 0.0
    a, b = where(is_mirrored, 0.0 - high, low), where(is_mirrored, 0.0 - low, high)
    fall, log_height = exp(0.5 * (a - b) * (a + b)), -0.5 * a * a - HALF_LOG_2PI
    near, far = _mills(where(a < 0.0, 0.0 - a, a)), fall * _mills(b)
    # In a tail, the probability is kept as a multiple of the density at its near end.
    height = where(a < 0.0, exp(log_height), 1.0)
    mass = clip(where(a < 0.0, 1.0 - height * (near + far), near - far), _TINY, 2.0)
    at_a = height / mass
    at_b = at_a * fall
    mean = clip(at_a - at_b, a, b)
    square = clip(1.0 + a * at_a - b * at_b, mean * mean, mean * mean + 1.0)
    fourth = 3.0 * square + a * a * a * at_a - b * b * b * at_b
    log_mass = log(mass) + where(a < 0.0, 0.0, log_height)
    scatter = clip(fourth - square * square, 0.0, 4.0)
    return log_mass, where(is_mirrored, 0.0 - mean, mean), square, scatter


@inline
def wrapped(z: Any, period: Any) -> tuple[Any, Any, Any, Any]:
    """As `between`, for the log of the sum of the densities at z plus any number of periods."""
    z = z - period * rint(z / period)
    mass = first = second = fourth = splat(0.0)
    for turn in range(-_MOST_TURNS, _MOST_TURNS + 1):
        at = z + period * turn
        share = exp(0.5 * (z - at) * (z + at))
        mass, first = mass + share, first + share * at
        second, fourth = second + share * at * at, fourth + share * at * at * at * at
    is_even, square = period < 1.0, second / mass
    return (
        where(is_even, 0.0 - log(period), log(mass) - 0.5 * z * z - HALF_LOG_2PI),
        where(is_even, 0.0, first / mass),
        where(is_even, 1.0, square),
        where(is_even, 2.0, clip(fourth / mass - square * square, 0.0, 4.0)),
    )
