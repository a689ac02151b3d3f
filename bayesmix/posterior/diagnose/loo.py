"""Leave-one-out cross-validation, with the allocations summed out."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from bayesmix.data.table import Table
from bayesmix.posterior.diagnose.convergence import mixing
from bayesmix.posterior.diagnose.psis import MIN_DRAWS, leave_one_out
from bayesmix.posterior.mixtures import Mixtures
from bayesmix.posterior.predict.scoring import Scorer
from bayesmix.support import arviz_api
from bayesmix.support.arguments import whole_number
from bayesmix.support.arrays import Floats, Integers
from bayesmix.support.limits import require_memory

_WORK_BUDGET = 4e10
_PARAMETER_BUDGET = 1e7
_FEWEST_DRAWS = 100
_ENTRIES_AT_ONCE = 100_000


@dataclass(frozen=True)
class LeftOut:
    """By row of a table. A row of weight w counts as w rows, each left out on its own."""

    weights: Integers
    log_densities: Floats
    in_sample: Floats
    pareto_k: Floats
    n_draws: int
    powers: Floats | float = 1.0  # of each copy, from survey weights

    @property
    def totals(self) -> dict[str, float]:
        elpd = self.sum(self.log_densities)
        p = self.sum(self.in_sample) - elpd
        return {"elpd": elpd, "se": self.error_of_sum(self.log_densities), "p": p}

    @property
    def good_k(self) -> float:
        return float(min(1 - 1 / np.log10(self.n_draws), 0.7))

    @property
    def n_unreliable(self) -> int:
        return int(self.weights @ (self.pareto_k > self.good_k))

    def sum(self, values: Floats) -> float:
        return float(self.weights @ (self.powers * values))

    def error_of_sum(self, values: Floats) -> float:
        offsets = self.powers * (values - np.average(values, weights=self.weights * self.powers))
        return float(np.sqrt(self.weights @ np.square(offsets)))

    def for_arviz(self) -> Any:
        """With an entry for each copy of a row, since `az.compare` knows nothing of weights."""
        n_rows = int(self.weights.sum())
        advice = "bm.compare scores weighted rows without repeating them."
        require_memory(24.0 * n_rows, f"Pointwise LOO of {n_rows:,} rows", advice)
        if self.n_unreliable:
            warnings.warn(
                f"Pareto k exceeds {self.good_k:.2f} for {self.n_unreliable} of {n_rows} rows, so "
                "LOO is too hopeful about them. Such rows are usually outliers or members of very "
                "small clusters.",
                stacklevel=3,
            )
        pointwise = self.powers * self.log_densities
        coords = {"row": np.arange(n_rows)}
        return arviz_api.loo_result(
            **self.totals,
            n_samples=self.n_draws,
            n_data_points=n_rows,
            warning=self.n_unreliable > 0,
            good_k=self.good_k,
            elpd_i=xr.DataArray(pointwise.repeat(self.weights), coords, name="elpd_i"),
            pareto_k=xr.DataArray(self.pareto_k.repeat(self.weights), coords, name="pareto_k"),
        )


def leave_rows_out(mixtures: Mixtures, table: Table, n_draws: int | None = None) -> LeftOut:
    """PSIS-LOO from `n_draws` evenly spaced draws, or as many as the table's size allows."""
    n_rows, total = len(table.values), len(mixtures)
    if n_draws is None:
        room = min(_WORK_BUDGET / n_rows, _PARAMETER_BUDGET) / mixtures.n_entries
        n_draws = max(_FEWEST_DRAWS, int(room))
    n_draws = min(whole_number("n_draws", n_draws, 1), total)
    if n_draws < MIN_DRAWS:
        raise ValueError(f"LOO needs at least {MIN_DRAWS} draws, and has {n_draws}.")
    # `fmin` passes over the NaN of chains that are too short to judge.
    efficiency = float(np.fmin(1, mixing(mixtures.draws.log_likelihood)[1] / n_draws))
    scorer = Scorer.of(mixtures.thinned(n_draws))
    results, powers = np.empty((3, n_rows)), table.copy_powers
    step = max(1, _ENTRIES_AT_ONCE // n_draws)
    for block, logs in scorer.log_densities(table.values):
        for start in range(0, logs.shape[1], step):
            part = slice(start, start + step)
            own = None if powers is None else powers[block][part]
            results[:, block][:, part] = leave_one_out(logs[:, part].T.copy(), efficiency, own)
    left_out, in_sample, pareto_k = results
    return LeftOut(
        table.row_weights, left_out, in_sample, pareto_k, n_draws, 1.0 if powers is None else powers
    )
