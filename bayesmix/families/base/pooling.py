"""How far a column's components lie from what they have in common, for families that learn it.

A component's prior in column j is worth a_j rows from the common distribution. The column's
*pooling* is t_j = log(1 + a_j), so that exp(-t_j) of its variance is expected between components:

    t_j ~ Gamma(shape, rate)        rate ~ Gamma(hypershape, hyperrate)

Idle columns have a large t_j and draw the shared rate down, so each further one costs less.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from bayesmix.compiled.jit import entry, inline, kernel
from bayesmix.compiled.records import Record, Vector
from bayesmix.compiled.sweep import Step, step
from bayesmix.compiled.variates import Stream, gamma, normal, uniform
from bayesmix.families.base.gibbs import Prior, Setting
from bayesmix.families.base.roles import Role, scalar_role
from bayesmix.families.base.spec import MOST_POOLING
from bayesmix.support.arrays import Floats

_STIRLING_FROM = 24.0
_POOLING_SPREAD = 0.6


class Walk(Record):
    """A role with an entry for each column, under a Gamma prior, as Metropolis steps see it.

    `log_marginal(prior, j)` is that of column j's cells, with the components integrated out.
    """

    stream: Stream
    prior: Record
    log_marginal: Callable[[Any, int], float]
    values: Vector
    shape: Vector
    rate: Vector


class Pooling(Walk):
    """Its prior's parameters have one entry each."""

    hypershape: Vector
    hyperrate: Vector


def wire_pooling(
    name: str, setting: Setting, prior: Prior, values: Vector, log_marginal: Any
) -> tuple[dict[str, Role], list[Step]]:
    """The roles that start with `name`, and the steps that draw the free ones."""
    scalars: dict[str, Any] = {
        word: np.ones(1) for word in ("shape", "rate", "hypershape", "hyperrate")
    }
    pooling = Pooling(
        stream=setting.stream, prior=prior, log_marginal=log_marginal, values=values, **scalars
    )
    roles = {f"{name}_{word}": scalar_role(value) for word, value in scalars.items()}
    draws = {name: draw_pooling, f"{name}_rate": draw_pooling_rate}
    steps = [step(draw, pooling) for role, draw in draws.items() if role in setting.free]
    return roles | {name: Role(values)}, steps


def effective_rows(pooling: Floats, sizes: Floats) -> Floats:
    """Per column, the independent rows that slots of these (slot, column) sizes are worth."""
    between = np.exp(-np.minimum(pooling, MOST_POOLING))
    return (sizes / (1 + np.maximum(sizes - 1, 0) * between)).sum(axis=0)


@inline
def prior_rows(pooling: float) -> float:
    return math.expm1(min(pooling, MOST_POOLING))


@kernel
def log_rising(x: float, n: float) -> float:
    """log Gamma(x + n) - log Gamma(x), which keeps its digits however large x is."""
    if n <= 0.0:
        return 0.0
    if x < _STIRLING_FROM:
        return math.lgamma(x + n) - math.lgamma(x)
    leading = (x - 0.5) * math.log1p(n / x) + n * (math.log(x + n) - 1.0)
    return leading + stirling_remainder(x + n) - stirling_remainder(x)


@inline
def stirling_remainder(x: Any) -> Any:
    """log Gamma(x) - (x - 1/2) log x + x - log(2 pi) / 2, to 1e-10 from x = 6 on."""
    u = 1.0 / x
    square = u * u
    return u * (1 / 12 - square * (1 / 360 - square * (1 / 1260 - square * (1 / 1680))))


@kernel
def _offer(role: Walk, j: int, proposal: float, log_odds: float, current: float) -> float:
    """Accept or refuse, given the column's log marginal. Return that as it then is."""
    before, role.values[j] = role.values[j], proposal
    proposed = role.log_marginal(role.prior, j)
    if math.log(uniform(role.stream)) < proposed - current + log_odds:
        return proposed
    role.values[j] = before
    return current


@kernel
def walk(role: Walk, j: int, spread: float, current: float) -> float:
    """Offer a random step in the log of column j's value."""
    shift, own = spread * normal(role.stream), min(j, len(role.shape) - 1)
    proposal = role.values[j] * math.exp(shift)
    log_odds = role.shape[own] * shift - role.rate[own] * (proposal - role.values[j])
    return _offer(role, j, proposal, log_odds, current)


@entry
def draw_pooling(pooling: Pooling) -> None:
    """Half the proposals come from the prior, whose long tail is an idle column's conditional."""
    for j in range(len(pooling.values)):
        current = pooling.log_marginal(pooling.prior, j)
        if uniform(pooling.stream) < 0.5:
            proposal = gamma(pooling.stream, pooling.shape[0]) / pooling.rate[0]
            _offer(pooling, j, proposal, 0.0, current)
        else:
            walk(pooling, j, _POOLING_SPREAD, current)


@entry
def draw_pooling_rate(pooling: Pooling) -> None:
    shape, rate = pooling.hypershape[0], pooling.hyperrate[0]
    for value in pooling.values:
        shape += pooling.shape[0]
        rate += value
    pooling.rate[0] = gamma(pooling.stream, shape) / rate
