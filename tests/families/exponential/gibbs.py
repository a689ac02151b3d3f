"""Given n cells of total t, a hazard is Gamma(hazard_shape + n, exposure + t)."""

import math

import numpy as np

from bayesmix.compiled.jit import entry, inline
from bayesmix.compiled.records import Vector
from bayesmix.compiled.rows import Rows, cell
from bayesmix.compiled.variates import gamma
from bayesmix.families.base.gibbs import Part, Prior, absorb_sums
from bayesmix.families.base.roles import Role
from tests.families.exponential.rows import ExponentialDensity, set_peak


class HazardPrior(Prior):
    density: ExponentialDensity
    shape: Vector
    exposure: Vector


class ExponentialPart(Part):
    def __init__(self, setting):
        super().__init__(setting)
        shape, exposure = np.ones((2, setting.density.n_columns))
        self.prior = HazardPrior(
            **setting.prior_fields(),
            draw=draw,
            estimate=estimate,
            seed=seed,
            evidence=evidence,
            absorb=absorb_sums,
            derive=derive,
            shape=shape,
            exposure=exposure,
        )
        self.roles = {
            "hazards": Role(setting.density.hazards[: setting.layout.n_slots]),
            "hazard_shape": Role(shape),
            "exposure": Role(exposure),
        }

    def coordinates(self, values, whiten):
        return np.nan_to_num(np.log(values + 1e-9))


PART = ExponentialPart


@inline
def _posterior(prior: HazardPrior, slot: int, j: int) -> tuple[float, float]:
    sums, r = prior.tally[slot, prior.density.offset :], prior.density.n_columns
    return prior.shape[j] + sums[r + j], prior.exposure[j] + sums[j]


@entry
def draw(prior: HazardPrior, slot: int) -> None:
    if prior.is_free:
        for j in range(prior.density.n_columns):
            shape, rate = _posterior(prior, slot, j)
            prior.density.hazards[slot, j] = gamma(prior.stream, shape) / rate
        set_peak(prior.density, slot)


@entry
def derive(prior: HazardPrior) -> None:
    for slot in range(prior.n_slots):
        set_peak(prior.density, slot)


@entry
def estimate(prior: HazardPrior, slot: int) -> None:
    for j in range(prior.density.n_columns):
        shape, rate = _posterior(prior, slot, j)
        prior.density.hazards[slot, j] = shape / rate


@entry
def seed(prior: HazardPrior, slot: int, rows: Rows, row: int, choice: float) -> None:
    """The mean lies halfway between the union's and the row's own time."""
    estimate(prior, slot)
    hazards = prior.density.hazards[slot]
    for j in range(len(hazards)):
        time = cell(rows, row, prior.density.first_column + j)
        if not math.isnan(time):
            hazards[j] = 2 / (1 / hazards[j] + time)


@entry
def evidence(prior: HazardPrior, slot: int, propose: int) -> float:
    result = 0.0
    for j in range(prior.density.n_columns):
        shape, rate = _posterior(prior, slot, j)
        result += prior.shape[j] * math.log(prior.exposure[j]) - math.lgamma(prior.shape[j])
        result += math.lgamma(shape) - shape * math.log(rate)
    return result
