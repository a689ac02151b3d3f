"""Sums of log Gamma(x + n) - log Gamma(x), gathered so that they are worked out in lanes."""

from bayesmix.compiled.jit import inline, kernel
from bayesmix.compiled.lanes import LANES, lane_numbers, load, log, total, where
from bayesmix.compiled.records import Matrix, Record, aligned_zeros
from bayesmix.families.base.pooling import stirling_remainder

_LEAST_START = 1e-200  # so that a ratio of products does not underflow


class Risings(Record):
    waiting: Matrix  # the x, the n and the sign of each term
    n_waiting: int = 0
    settled: float = 0.0


def new_risings() -> Risings:
    return Risings(waiting=aligned_zeros(3, LANES))


@inline
def add_rising(terms: Risings, x: float, n: float, sign: float) -> None:
    """With no branch on n, which is often zero and cannot be foreseen."""
    waiting, place = terms.waiting, terms.n_waiting
    waiting[0, place], waiting[1, place], waiting[2, place] = x, n, sign
    terms.n_waiting = place + (n > 0.0)
    if terms.n_waiting == LANES:
        _settle(terms)


@kernel
def take_sum(terms: Risings) -> float:
    """The sum so far, after which the next one starts."""
    if terms.n_waiting:
        _settle(terms)
    result, terms.settled = terms.settled, 0.0
    return result


@kernel
def _settle(terms: Risings) -> None:
    """Stirling's series from x + 6 on, and Gamma(x + 6) / Gamma(x) as a product."""
    x, n = load(terms.waiting[0], 0), load(terms.waiting[1], 0)
    x = where(x < _LEAST_START, _LEAST_START, x)
    low, high = x + 6.0, x + n + 6.0
    logs = (low - 0.5) * log(high / low) + n * (log(high) - 1.0)
    logs = logs + stirling_remainder(high) - stirling_remainder(low)
    s, t = x * (x + 5.0), (x + n) * (x + n + 5.0)
    logs = logs + log(s * (s + 4.0) * (s + 6.0) / (t * (t + 4.0) * (t + 6.0)))
    is_waiting = lane_numbers() < float(terms.n_waiting)
    terms.settled += total(where(is_waiting, logs * load(terms.waiting[2], 0), 0.0))
    terms.n_waiting = 0
