"""Categorical columns, with a Dirichlet prior on each component's probabilities."""

import math

import numpy as np

from bayesmix.compiled.jit import entry, kernel
from bayesmix.compiled.records import Vector
from bayesmix.compiled.rows import Rows, cell
from bayesmix.compiled.variates import log_dirichlet
from bayesmix.families.base.gibbs import Part, Prior, Setting, absorb_sums
from bayesmix.families.base.roles import Role
from bayesmix.families.categorical.rows import CategoricalDensity
from bayesmix.support.arrays import Floats


class CategoricalPrior(Prior):
    density: CategoricalDensity
    concentration: Vector  # per level


class CategoricalPart(Part):
    prior: CategoricalPrior

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self.prior = prior = CategoricalPrior(
            **setting.prior_fields(),
            draw=draw,
            estimate=estimate,
            seed=seed,
            evidence=evidence,
            absorb=absorb_sums,
            concentration=np.ones(setting.density.n_statistics),
        )
        self.roles = {
            "probabilities": Role(prior.density.log_probabilities[: prior.n_slots], np.exp, np.log),
            "category_concentration": Role(prior.concentration),
        }

    def coordinates(self, values: Floats, whiten: bool) -> Floats:
        n_levels = self.setting.family.n_levels
        return np.hstack([values[:, [j]] == np.arange(n) for j, n in enumerate(n_levels)]) * 1.0

    def allow_exchange(self) -> None:
        self.prior.moved_fit = moved_fit


PART = CategoricalPart


@kernel
def _set_posterior_counts(prior: CategoricalPrior, slot: int) -> None:
    density = prior.density
    for level in range(density.n_statistics):
        count = max(prior.tally[slot, density.offset + level], 0.0)
        density.log_probabilities[slot, level] = prior.concentration[level] + count


@entry
def draw(prior: CategoricalPrior, slot: int) -> None:
    if prior.is_free:
        _set_posterior_counts(prior, slot)
        starts, values = prior.density.level_starts, prior.density.log_probabilities[slot]
        for j in range(len(starts) - 1):
            log_dirichlet(prior.stream, values[starts[j] : starts[j + 1]])


@entry
def estimate(prior: CategoricalPrior, slot: int) -> None:
    _set_posterior_counts(prior, slot)
    starts, values = prior.density.level_starts, prior.density.log_probabilities[slot]
    for j in range(len(starts) - 1):
        total = 0.0
        for level in range(starts[j], starts[j + 1]):
            total += values[level]
        for level in range(starts[j], starts[j + 1]):
            values[level] = math.log(values[level] / total)


@entry
def seed(prior: CategoricalPrior, slot: int, rows: Rows, row: int, choice: float) -> None:
    """Halfway between the union's probabilities and certainty of the row's own levels."""
    estimate(prior, slot)
    density = prior.density
    starts, values = density.level_starts, density.log_probabilities[slot]
    for j in range(density.n_columns):
        code = cell(rows, row, density.first_column + j)
        if not math.isnan(code):
            for level in range(starts[j], starts[j + 1]):
                own = level - starts[j] == code
                values[level] = math.log(0.5 * (math.exp(values[level]) + own))


@entry
def evidence(prior: CategoricalPrior, slot: int, propose: int) -> float:
    """The Dirichlet-multinomial: the probabilities are integrated out."""
    starts, counts = prior.density.level_starts, prior.tally[slot, prior.density.offset :]
    result = 0.0
    for j in range(len(starts) - 1):
        prior_total = total = 0.0
        for level in range(starts[j], starts[j + 1]):
            concentration = prior.concentration[level]
            result += math.lgamma(concentration + counts[level]) - math.lgamma(concentration)
            prior_total += concentration
            total += concentration + counts[level]
        result += math.lgamma(prior_total) - math.lgamma(total)
    return result


@entry
def moved_fit(prior: CategoricalPrior, source: int, target: int) -> float:
    counts, result = prior.tally[source, prior.density.offset :], 0.0
    for level in range(prior.density.n_statistics):
        if counts[level] > 0.0:
            result += counts[level] * prior.density.log_probabilities[target, level]
    return result
