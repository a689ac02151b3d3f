"""A family with state of its own for each row: y ~ Exponential(hazard * s), s ~ Gamma(3, 3).

Hazards are Gamma(2, 2), and the one statistic is the sum of s y.
"""

import math
import sys
from dataclasses import dataclass

import numpy as np

from bayesmix.compiled.jit import entry
from bayesmix.compiled.lanes import LANES
from bayesmix.compiled.records import Vector
from bayesmix.compiled.rows import Block, Density, Rows, cell, share_column, state_of
from bayesmix.compiled.sweep import step
from bayesmix.compiled.variates import gamma
from bayesmix.families.base.gibbs import Part, Prior, RowDraw, RowState, absorb_sums
from bayesmix.families.base.roles import Role
from bayesmix.families.base.spec import Family


@dataclass(frozen=True)
class Frailty(Family):
    kind = "durations"
    parameters = ("hazards",)

    def roles(self, nested):
        return {"hazards": ("component",)}

    def coords(self):
        return {}

    @classmethod
    def part(cls, name):
        return sys.modules[__name__]


class FrailtyDensity(Density):
    hazards: Vector

    def allow_adding(self):
        self.add_row, self.add_batch = add_row, add_batch


def new_density(family, n_slots):
    peaks, hazards = np.full(n_slots, 50.0), np.ones(n_slots)
    return FrailtyDensity(
        n_columns=1, n_statistics=1, log_peaks=peaks, hazards=hazards, score=score
    )


@entry
def exposure(density: FrailtyDensity, rows: Rows, row: int) -> float:
    return cell(rows, row, density.first_column) * state_of(rows, row, density.state_column)


@entry
def score(density: FrailtyDensity, block: Block, strip: int, first: int, last: int) -> None:
    for position in range(first, last):
        hazard = density.hazards[block.mixture.order[position]]
        for lane in range(LANES):
            exposed = exposure(density, block.rows, strip * LANES + lane)
            block.scores[position, lane] += math.log(hazard) - hazard * exposed


@entry
def add_row(density: FrailtyDensity, block: Block, row: int, slot: int, weight: float) -> None:
    block.tally[slot, density.offset] += weight * exposure(density, block.rows, row)


@entry
def add_batch(density: FrailtyDensity, block: Block, strip: int, n_strips: int) -> None:
    for position in range(block.mixture.n_active):
        for i in range(n_strips * LANES):
            share = block.shares[position, share_column(block, strip) + i]
            add_row(density, block, strip * LANES + i, block.mixture.order[position], share)


class FrailtyDraw(RowDraw):
    density: FrailtyDensity


@entry
def draw_frailties(subject: FrailtyDraw) -> None:
    block, density, rows = subject.block, subject.density, subject.block.rows
    for row in range(block.first_strip * LANES, min(block.last_strip * LANES, rows.n_rows)):
        slot = rows.labels[row] + 0
        rate = 3.0 + density.hazards[slot] * cell(rows, row, density.first_column)
        add_row(density, block, row, slot, -1.0)
        rows.state[row // LANES, density.state_column, row % LANES] = gamma(block.stream, 4) / rate
        add_row(density, block, row, slot, 1.0)


class Frailties(RowState):
    n_columns = 1

    def start(self, rows, density, rng):
        rows.state[:, density.state_column] = 1.0

    def new_step(self, density, block):
        return step(draw_frailties, FrailtyDraw(block=block, density=density))


class FrailtyPrior(Prior):
    density: FrailtyDensity


@entry
def draw(prior: FrailtyPrior, slot: int) -> None:
    rate = 2.0 + prior.tally[slot, prior.density.offset]
    prior.density.hazards[slot] = gamma(prior.stream, 2.0 + prior.tally[slot, 0]) / rate


@entry
def estimate(prior: FrailtyPrior, slot: int) -> None:
    rate = 2.0 + prior.tally[slot, prior.density.offset]
    prior.density.hazards[slot] = (2.0 + prior.tally[slot, 0]) / rate


@entry
def seed(prior: FrailtyPrior, slot: int, rows: Rows, row: int, choice: float) -> None:
    prior.density.hazards[slot] = 3.0 / (2.0 + exposure(prior.density, rows, row))


@entry
def evidence(prior: FrailtyPrior, slot: int, propose: int) -> float:
    shape, rate = 2.0 + prior.tally[slot, 0], 2.0 + prior.tally[slot, prior.density.offset]
    return math.log(4.0) + math.lgamma(shape) - shape * math.log(rate)


class FrailtyPart(Part):
    def __init__(self, setting):
        super().__init__(setting)
        hooks = {"draw": draw, "estimate": estimate, "seed": seed, "evidence": evidence}
        self.prior = FrailtyPrior(**setting.prior_fields(), **hooks, absorb=absorb_sums)
        self.roles = {"hazards": Role(setting.density.hazards[: setting.layout.n_slots])}

    @staticmethod
    def row_states(family, given, values, origin, spread):
        return [Frailties()]

    def coordinates(self, values, whiten):
        return np.log(values)


PART = FrailtyPart
