"""EM for lines. MAP is the mode, in the log precision, under a normal and a Gamma prior."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayesmix.compiled.jit import entry
from bayesmix.compiled.rows import Block
from bayesmix.compiled.vectors import set_scaled
from bayesmix.data.table import Table
from bayesmix.families.base.em import NEXT_TO_NONE, Estimates, Fitter, Update, given_array
from bayesmix.families.base.spec import Family
from bayesmix.families.regression.least_squares import (
    LeastSquares,
    count_rows,
    fit_line,
    log_volume,
    new_least_squares,
    prior_distance,
    sum_of_squares,
)
from bayesmix.families.regression.spec import Regression
from bayesmix.support.arrays import Floats

_NOISE_SHAPE = 1.0
# Maximum likelihood keeps this much wider a prior, so that collinear terms still have a solution.
_NEXT_TO_FLAT = 1e5


class LineUpdate(Update):
    work: LeastSquares
    is_map: bool
    shape: float
    rate: float
    most_precision: float  # beyond it, a line has collapsed onto its rows

    def estimates(self) -> Estimates:
        density = self.work.density
        return {"coefficients": density.lines, "noise_precisions": density.precisions}


@entry
def maximise(update: LineUpdate, is_start: int) -> None:
    """The line given the noise, then the noise given the line."""
    work, density = update.work, update.work.density
    for slot in range(len(density.lines)):
        fit_line(work, slot, density.precisions[slot])
        set_scaled(density.lines[slot], 1.0, work.line, len(work.line))
        rate = update.rate + sum_of_squares(work, slot, work.line) / 2
        density.precisions[slot] = (update.shape + count_rows(work, slot) / 2) / rate


@entry
def adopt(update: LineUpdate) -> float:
    density, log_prior = update.work.density, 0.0
    for slot in range(len(density.lines)):
        precision = density.precisions[slot]
        if not precision < update.most_precision:
            return math.nan
        log_prior += update.shape * math.log(precision) - update.rate * precision
        log_prior -= prior_distance(update.work, density.lines[slot]) / 2
    return log_prior if update.is_map else 0.0


@entry
def _log_occam_factor(update: LineUpdate) -> float:
    """Laplace's, with the priors' constants that `adopt` leaves out."""
    work, result = update.work, 0.0
    for slot in range(len(work.density.lines)):
        fit_line(work, slot, work.density.precisions[slot])
        curvature = update.shape + count_rows(work, slot) / 2
        result += log_volume(work) + math.log(2 * math.pi / curvature) / 2
        result += update.shape * math.log(update.rate) - math.lgamma(update.shape)
    return result


@dataclass(frozen=True, eq=False, kw_only=True)
class LineFitter(Fitter):
    """`mean` is the one line of all rows, and `variance` that of its residuals."""

    family: Regression
    noise_variance: float  # what the prior expects within a component

    can_stick = False

    @classmethod
    def measure(cls, family: Family, table: Table) -> Self:
        assert isinstance(family, Regression)
        line = family.one_line(table.values, table.weights)
        residuals = np.ma.masked_invalid(family.crossed(table.values, line)[:, 0])
        variance = float(np.ma.average(residuals**2, weights=table.weights)) + family.blur**2
        return cls(family=family, mean=line, variance=np.array(variance), noise_variance=variance)

    @property
    def n_own(self) -> int:
        return len(self.mean) + 1

    @property
    def origin(self) -> Floats:
        return np.zeros(len(self.family.columns))

    def fewest_rows(self, n_components: int) -> int:
        return n_components * self.n_own

    @property
    def collapsing_rows(self) -> float:
        return 0.0 if self.is_map else self.n_own

    def new_update(self, density: Any, block: Block, has_missing: bool) -> Update:
        family, shape = self.family, _NOISE_SHAPE if self.is_map else NEXT_TO_NONE
        prior_sd = family.default_prior["coefficient_sd"] * (1 if self.is_map else _NEXT_TO_FLAT)
        density.blur[0] = family.blur if self.is_map else 0.0
        return LineUpdate(
            block=block,
            maximise=maximise,
            adopt=adopt,
            work=new_least_squares(density, block.tally, prior_sd),
            is_map=self.is_map,
            shape=shape,
            rate=shape * self.noise_variance,
            most_precision=math.inf if self.is_map else family.least_noise**-2,
        )

    def log_evidence(self, update: LineUpdate, sizes: Floats) -> float:
        return _log_occam_factor(update)

    def scores(self, values: Floats) -> Floats:
        return self.family.crossed(values, self.mean) / np.sqrt(self.variance)

    def neutral(self) -> Estimates:
        return {"noise_precisions": np.full(1, 1 / self.noise_variance)}

    def with_prior(self, given: Any, residuals: Floats, n_cells: int) -> Self:
        return replace(self, is_map=True, noise_variance=float(self.variance) / n_cells**2)

    def rescaled(self, given: Any, update: LineUpdate, weights: Floats) -> Self:
        return replace(
            self, noise_variance=math.exp(-weights @ np.log(update.work.density.precisions))
        )

    def is_near(self, other: Self) -> bool:
        return math.isclose(self.noise_variance, other.noise_variance, rel_tol=0.1)

    def read_start(self, given: Mapping[str, Any], weights: Floats) -> Estimates:
        shape = (len(weights), len(self.mean))
        lines = self.family.to_centred(given_array(given["coefficients"], "coefficients", shape))
        precisions = given_array(given["noise_precisions"], "noise_precisions", shape[:1])
        if precisions.min() <= 0:
            raise ValueError("init's noise_precisions must be positive.")
        return {"coefficients": lines, "noise_precisions": precisions}

    def roles(self, estimates: Estimates) -> dict[str, Floats]:
        return estimates | {"coefficients": self.family.from_centred(estimates["coefficients"])}


measure = LineFitter.measure
