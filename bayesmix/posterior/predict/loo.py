"""Leave-one-out cross-validation, with the allocations summed out."""

import warnings
from typing import Any

import numpy as np
import xarray as xr

from bayesmix.data.table import Table
from bayesmix.posterior.diagnose.convergence import mixing
from bayesmix.posterior.identify.label_free import row_weights
from bayesmix.posterior.mixtures import Mixtures
from bayesmix.posterior.predict.psis import MIN_DRAWS, leave_one_out
from bayesmix.posterior.predict.scoring import Scorer
from bayesmix.support import arviz_api
from bayesmix.support.arguments import whole_number

_WORK_BUDGET = 4e10
_PARAMETER_BUDGET = 1e7
_FEWEST_DRAWS = 100
_ENTRIES_AT_ONCE = 100_000


def loo(mixtures: Mixtures, table: Table, n_draws: int | None) -> Any:
    """PSIS-LOO from `n_draws` evenly spaced draws, or as many as the table's size allows.

    A row of weight w counts as w rows, each left out on its own.
    """
    n_rows, total = len(table.values), len(mixtures)
    if n_draws is None:
        room = min(_WORK_BUDGET / n_rows, _PARAMETER_BUDGET) / mixtures.n_entries
        n_draws = max(_FEWEST_DRAWS, int(room))
    n_draws = min(whole_number("n_draws", n_draws, 1), total)
    if n_draws < MIN_DRAWS:
        raise ValueError(f"LOO needs at least {MIN_DRAWS} draws, and has {n_draws}.")
    # `fmin` passes over the NaN of chains that are too short to judge.
    efficiency = float(np.fmin(1, mixing(mixtures.draws.log_likelihood)[1] / n_draws))
    scorer = Scorer.of(mixtures.thinned(n_draws), table.schema)
    left_out, fitted, pareto_k = results = np.empty((3, n_rows))
    step = max(1, _ENTRIES_AT_ONCE // n_draws)
    for block, logs in scorer.log_densities(table.values):
        for start in range(0, logs.shape[1], step):
            part = slice(start, start + step)
            results[:, block][:, part] = leave_one_out(logs[:, part].T.copy(), efficiency)

    weights = row_weights(table)
    pareto_k[weights == 0] = 0
    elpd = float(weights @ left_out)
    good_k = float(min(1 - 1 / np.log10(n_draws), 0.7))
    if n_poor := int((pareto_k > good_k).sum()):
        warnings.warn(
            f"Pareto k exceeds {good_k:.2f} for {n_poor} of {n_rows} rows, so LOO is too hopeful "
            "about them. Such rows are usually outliers or members of very small clusters.",
            stacklevel=3,
        )
    coords = {"row": np.arange(n_rows)}
    return arviz_api.loo_result(
        elpd=elpd,
        se=float(np.sqrt(weights @ np.square(left_out - elpd / weights.sum()))),
        p=float(weights @ fitted) - elpd,
        n_samples=n_draws,
        n_data_points=int(weights.sum()),
        warning=n_poor > 0,
        good_k=good_k,
        elpd_i=xr.DataArray(weights * left_out, coords, name="elpd_i"),
        pareto_k=xr.DataArray(pareto_k, coords, name="pareto_k"),
    )
