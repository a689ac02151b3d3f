"""Lines with a normal prior, and noise precisions with a Gamma prior whose rate they share."""

import math
from typing import Any

import numpy as np

from bayesmix.compiled.jit import entry, kernel
from bayesmix.compiled.linalg import solve_lower, solve_transposed
from bayesmix.compiled.records import Vector
from bayesmix.compiled.rows import Rows
from bayesmix.compiled.sweep import step
from bayesmix.compiled.variates import gamma, normal
from bayesmix.compiled.vectors import add_scaled, dot, fill, set_scaled
from bayesmix.families.base.gibbs import Footprint, Given, Part, Prior, Setting, absorb_sums
from bayesmix.families.base.roles import Role, scalar_role, shifted_role
from bayesmix.families.regression.least_squares import (
    LeastSquares,
    count_rows,
    fit_line,
    log_volume,
    new_least_squares,
    prior_distance,
    sum_of_squares,
)
from bayesmix.families.regression.rows import LineDensity, log_height, read_terms
from bayesmix.support.arrays import Floats

_NOISE_ROLES = ("noise_shape", "noise_rate", "noise_hypershape", "noise_hyperrate")
# The halves of a split start this much more precise than their union.
_SEED_PRECISION = 4.0


class LinePrior(Prior):
    density: LineDensity
    work: LeastSquares
    draws_lines: bool
    draws_noise: bool
    noise_shape: Vector
    noise_rate: Vector
    noise_hypershape: Vector
    noise_hyperrate: Vector
    terms: Vector  # scratch, as is the next
    shift: Vector


class LinePart(Part):
    prior: LinePrior

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        family, density, n_slots = setting.family, setting.density, setting.layout.n_slots
        defaults = family.default_prior | {"noise_rate": family.spreads[0] ** 2}
        noise: dict[str, Any] = {name: np.full(1, defaults[name]) for name in _NOISE_ROLES}
        work = new_least_squares(density, setting.tally, defaults["coefficient_sd"])
        density.blur[0] = family.blur
        self.prior = LinePrior(
            **setting.prior_fields(),
            **noise,
            draw=draw,
            estimate=estimate,
            seed=seed,
            evidence=evidence,
            absorb=absorb_sums,
            copy=copy,
            derive=derive,
            work=work,
            draws_lines="coefficients" in setting.free,
            draws_noise="noise_precisions" in setting.free,
            terms=np.zeros(len(family.terms) + 1),
            shift=np.zeros(len(family.terms)),
        )
        self.roles = {name: scalar_role(values) for name, values in noise.items()} | {
            "coefficients": Role(density.lines[:n_slots], family.from_centred, family.to_centred),
            "coefficient_mean": shifted_role(work.prior_mean, defaults["coefficient_mean"]),
            "coefficient_sd": Role(work.prior_sd),
            "noise_precisions": Role(density.precisions[:n_slots]),
            "response_blur": scalar_role(density.blur),
        }
        if "noise_rate" in setting.free:
            self.shared_steps.append(step(draw_noise_rate, self.prior))

    @staticmethod
    def footprint(family: Any, given: Given) -> Footprint:
        return Footprint(2 * len(family.terms), len(family.columns), 2 * len(family.terms) ** 2)

    def coordinates(self, values: Floats, whiten: bool) -> Floats:
        """Residuals from one line part parallel lines; times the terms, they part crossing ones."""
        family = self.setting.family
        scores = family.crossed(values, family.one_line(values))
        return np.nan_to_num(scores if whiten else scores[:, :1])

    def loose_prior(self) -> tuple[Given, set[str]]:
        return {}, {"coefficients", "noise_precisions", "noise_rate"}

    def allow_exchange(self) -> None:
        self.prior.moved_fit = moved_fit


PART = LinePart


@entry
def draw(prior: LinePrior, slot: int) -> None:
    density, work, n = prior.density, prior.work, len(prior.shift)
    # An empty slot's noise was integrated out of the rate's draw, and its line does not read it.
    if prior.draws_lines:
        fit_line(work, slot, density.precisions[slot])
        for j in range(n):
            density.lines[slot, j] = normal(prior.stream)
        solve_transposed(work.factor, density.lines[slot], n)
        add_scaled(density.lines[slot], 1.0, work.line, n)
    if prior.draws_noise:
        shape = prior.noise_shape[0] + count_rows(work, slot) / 2
        rate = prior.noise_rate[0] + sum_of_squares(work, slot, density.lines[slot]) / 2
        density.precisions[slot] = gamma(prior.stream, shape) / rate
    density.log_peaks[slot] = max(log_height(density, slot), 0.0)


@entry
def draw_noise_rate(prior: LinePrior) -> None:
    shape, rate = prior.noise_hypershape[0], prior.noise_hyperrate[0]
    for slot in range(prior.n_slots):
        if prior.tally[slot, 0] > 0.0 or not prior.draws_noise:
            shape += prior.noise_shape[0]
            rate += prior.density.precisions[slot]
    prior.noise_rate[0] = gamma(prior.stream, shape) / rate


@entry
def derive(prior: LinePrior) -> None:
    for slot in range(prior.n_slots):
        prior.density.log_peaks[slot] = max(log_height(prior.density, slot), 0.0)


@entry
def copy(prior: LinePrior, source: int, target: int) -> None:
    density = prior.density
    density.precisions[target] = density.precisions[source]
    set_scaled(density.lines[target], 1.0, density.lines[source], len(prior.shift))


@kernel
def _noise_proposal(prior: LinePrior, slot: int) -> tuple[float, float]:
    """A Gamma near the precision's conditional with the line integrated out, from the tally."""
    work = prior.work
    shape = prior.noise_shape[0] + max(count_rows(work, slot) - len(work.line), 0.0) / 2
    precision, rate = prior.noise_shape[0] / prior.noise_rate[0], 0.0
    for _ in range(2):
        fit_line(work, slot, precision)
        rate = prior.noise_rate[0] + sum_of_squares(work, slot, work.line) / 2
        precision = shape / rate
    return shape, rate


@entry
def estimate(prior: LinePrior, slot: int) -> None:
    shape, rate = _noise_proposal(prior, slot)
    prior.density.precisions[slot] = shape / rate
    set_scaled(prior.density.lines[slot], 1.0, prior.work.line, len(prior.shift))


@entry
def seed(prior: LinePrior, slot: int, rows: Rows, row: int, choice: float) -> None:
    """The union's line, moved through the row: bodily, or by the tilt that its rows mind least."""
    estimate(prior, slot)
    line, terms, shift, n = prior.density.lines[slot], prior.terms, prior.shift, len(prior.shift)
    if not read_terms(prior.density, rows, row, terms):
        return
    fill(shift, 0.0, n)
    shift[0] = 1.0
    if choice < 0.5:
        set_scaled(shift, 1.0, terms, n)
        solve_lower(prior.work.factor, shift, n)
        solve_transposed(prior.work.factor, shift, n)
    add_scaled(line, (terms[n] - dot(line, terms, n)) / dot(shift, terms, n), shift, n)
    prior.density.precisions[slot] *= _SEED_PRECISION


@kernel
def _log_gamma_density(x: float, shape: float, rate: float) -> float:
    return shape * math.log(rate * x) - rate * x - math.lgamma(shape) - math.log(x)


@entry
def evidence(prior: LinePrior, slot: int, propose: int) -> float:
    """p(rows | precision) p(precision) / proposal: the line is integrated out."""
    density, work = prior.density, prior.work
    shape, rate = _noise_proposal(prior, slot)
    if propose:
        density.precisions[slot] = gamma(prior.stream, shape) / rate
    precision = density.precisions[slot]
    fit_line(work, slot, precision)
    distance = precision * sum_of_squares(work, slot, work.line) + prior_distance(work, work.line)
    result = count_rows(work, slot) * log_height(density, slot) - distance / 2 + log_volume(work)
    result += _log_gamma_density(precision, prior.noise_shape[0], prior.noise_rate[0])
    return result - _log_gamma_density(precision, shape, rate)


@entry
def moved_fit(prior: LinePrior, source: int, target: int) -> float:
    density = prior.density
    line = density.lines[source if prior.draws_lines else target]
    noisy = source if prior.draws_noise else target
    squares = sum_of_squares(prior.work, source, line)
    n_rows = count_rows(prior.work, source)
    return n_rows * log_height(density, noisy) - density.precisions[noisy] * squares / 2
