"""MAP is the mode, in the log hazard, under a Gamma(SHAPE, SHAPE * the column's mean)."""

import math

import numpy as np
from scipy.special import gammaln

from bayesmix.compiled.jit import entry
from bayesmix.compiled.records import Vector
from bayesmix.families.base.em import NEXT_TO_NONE, Fitter, Update
from tests.families.exponential.rows import ExponentialDensity

SHAPE = 0.01


class HazardUpdate(Update):
    density: ExponentialDensity
    exposure: Vector
    strength: float  # of the prior

    def estimates(self):
        return {"hazards": self.density.hazards}


@entry
def maximise(update: HazardUpdate, is_start: int) -> None:
    density, r = update.density, update.density.n_columns
    for slot in range(len(density.hazards)):
        sums = update.block.tally[slot, density.offset :]
        for j in range(r):
            time = sums[j] + update.strength * update.exposure[j]
            density.hazards[slot, j] = (sums[r + j] + update.strength * SHAPE) / time


@entry
def adopt(update: HazardUpdate) -> float:
    hazards, log_prior = update.density.hazards, 0.0
    for slot in range(len(hazards)):
        for j in range(hazards.shape[1]):
            log_prior += SHAPE * math.log(hazards[slot, j]) - update.exposure[j] * hazards[slot, j]
    return update.strength * log_prior


class HazardFitter(Fitter):
    can_stick = False

    @property
    def n_own(self):
        return len(self.mean)

    def new_update(self, density, block, has_missing):
        return HazardUpdate(
            block=block,
            maximise=maximise,
            adopt=adopt,
            density=density,
            exposure=SHAPE * self.mean,
            strength=1.0 if self.is_map else NEXT_TO_NONE,
        )

    def log_evidence(self, update, sizes):
        hazards, r = update.density.hazards, self.n_own
        sums = update.block.tally[:, update.density.offset :]
        shape, rate = SHAPE + sums[:, r : 2 * r], update.exposure + sums[:, :r]
        before = SHAPE * np.log(update.exposure) - gammaln(SHAPE)
        return (before + gammaln(shape) - shape * np.log(rate * hazards) + rate * hazards).sum()

    def scores(self, values):
        return np.log(values / self.mean + 1e-9)


measure = HazardFitter.measure
