"""EM for Poisson rates. MAP is the mode, in the log rate, under a Gamma about the column's mean."""

import math
from typing import Any

import numpy as np
from scipy.special import chdtri, gammaln, kl_div

from bayesmix.compiled.jit import entry
from bayesmix.compiled.records import Vector
from bayesmix.compiled.rows import Block
from bayesmix.families.base.em import NEXT_TO_NONE, Estimates, Fitter, Update
from bayesmix.families.counts.rows import PoissonDensity
from bayesmix.support.arrays import Booleans, Floats

_SHAPE = 0.1  # as in the sampled models


class PoissonUpdate(Update):
    density: PoissonDensity
    prior_rate: Vector
    is_map: bool

    def estimates(self) -> Estimates:
        return {"rates": self.density.rates}


@entry
def maximise(update: PoissonUpdate, is_start: int) -> None:
    density, r = update.density, update.density.n_columns
    # EM never leaves a rate of zero, so no start may have one.
    strength = 1.0 if update.is_map or is_start else NEXT_TO_NONE
    for slot in range(len(density.rates)):
        sums = update.block.tally[slot, density.offset :]
        for j in range(r):
            exposure = sums[r + j] + strength * update.prior_rate[j]
            density.rates[slot, j] = (sums[j] + strength * _SHAPE) / exposure


@entry
def adopt(update: PoissonUpdate) -> float:
    rates, logs, log_prior = update.density.rates, update.density.log_rates, 0.0
    for slot in range(len(rates)):
        for j in range(rates.shape[1]):
            logs[slot, j] = math.log(rates[slot, j])
            log_prior += _SHAPE * logs[slot, j] - update.prior_rate[j] * rates[slot, j]
    return log_prior if update.is_map else 0.0


class PoissonFitter(Fitter):
    @property
    def n_own(self) -> int:
        return len(self.mean)

    def new_update(self, density: Any, block: Block, has_missing: bool) -> Update:
        density.rates[:] = 1
        return PoissonUpdate(
            block=block,
            maximise=maximise,
            adopt=adopt,
            density=density,
            prior_rate=_SHAPE / np.where(self.mean > 0, self.mean, 1.0),
            is_map=self.is_map,
        )

    def log_evidence(self, update: PoissonUpdate, sizes: Floats) -> float:
        density, r = update.density, self.n_own
        sums = update.block.tally[:, density.offset :]
        shape, rate = _SHAPE + sums[:, :r], update.prior_rate + sums[:, r : 2 * r]
        before = _SHAPE * np.log(update.prior_rate) - gammaln(_SHAPE)
        integral = before + gammaln(shape) - shape * np.log(rate)
        return (integral - shape * density.log_rates + rate * density.rates).sum()

    def whitened(self, scores: Floats, weights: Floats, estimates: Estimates) -> Floats:
        return scores * np.sqrt(self.variance / (weights @ estimates["rates"]))

    def is_far(self, estimates: Estimates, small: Booleans, chance: float) -> Booleans:
        rates = estimates["rates"]
        deviances = 2 * kl_div(rates[small], rates[~small, None]).sum(axis=2)
        return deviances > chdtri(self.n_own, chance)


measure = PoissonFitter.measure
