"""Categorical columns, with a Dirichlet prior on each component's probabilities."""

import math

import numpy as np

from bayesmix.compiled.jit import entry, kernel
from bayesmix.compiled.records import Matrix, Vector
from bayesmix.compiled.rows import Rows, cell
from bayesmix.compiled.variates import Stream, log_dirichlet
from bayesmix.families.categorical import rows as categorical
from bayesmix.families.categorical.rows import Categorical
from bayesmix.gibbs.prior import N_SPARE_SLOTS, Part, Prior, absorb_sums
from bayesmix.gibbs.problem import Problem
from bayesmix.gibbs.roles import Floats, Role


class CategoricalPrior(Prior):
    density: Categorical
    concentration: Vector  # per level


def n_statistics(problem: Problem) -> int:
    return sum(problem.n_levels)


def build(problem: Problem, tally: Matrix, stream: Stream, offset: int, origin: Floats) -> Part:
    density = categorical.new_categorical(
        problem.n_slots + N_SPARE_SLOTS,
        problem.n_levels,
        problem.n_continuous,
        offset,
        add_row=categorical.add_row,
        add_batch=categorical.add_batch,
    )
    prior = CategoricalPrior(
        density=density,
        tally=tally,
        stream=stream,
        n_slots=problem.n_slots,
        is_free="probabilities" in problem.free,
        draw=draw,
        estimate=estimate,
        seed=seed,
        evidence=evidence,
        absorb=absorb_sums,
        concentration=np.ones(density.n_statistics),
    )
    roles = {
        "probabilities": Role(density.log_probabilities[: problem.n_slots], np.exp, np.log),
        "category_concentration": Role(prior.concentration),
    }
    return Part(prior, roles, [])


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
