"""New rows from the posterior predictive distribution."""

from typing import Any

import numpy as np
import xarray as xr
from scipy.special import softmax

from bayesmix.data.table import Table
from bayesmix.posterior.draws import Floats, Integers
from bayesmix.posterior.identify.label_free import row_weights
from bayesmix.posterior.mixtures import Mixtures
from bayesmix.posterior.moments import matrix_root
from bayesmix.posterior.predict.prediction import sized_to
from bayesmix.support import arviz_api
from bayesmix.support.arguments import whole_number
from bayesmix.support.limits import require_memory

_MOST_DRAWS = 250
# Above about 9e18 NumPy refuses to draw a Poisson count.
_LARGEST_RATE = 1e18


def simulate(mixtures: Mixtures, table: Table, n: int, random_seed: Any) -> Floats:
    """Independent rows, in the layout of the table's values."""
    whole_number("n", n, 0)
    rng = np.random.default_rng(random_seed)
    mixtures = mixtures.subset(rng.permutation(len(mixtures)))
    mixtures = sized_to(mixtures, 1, _MOST_DRAWS)
    counts = rng.multinomial(n, np.full(len(mixtures), 1 / len(mixtures)))
    return rng.permutation(_rows(mixtures, table, counts, rng))


def posterior_predictive(
    mixtures: Mixtures, table: Table, n_draws: int, max_rows: int, random_seed: Any
) -> Any:
    """Replicates of the table, one per draw, in ArviZ's container beside the observed rows."""
    whole_number("n_draws", n_draws, 1)
    whole_number("max_rows", max_rows, 1)
    rng = np.random.default_rng(random_seed)
    ends = np.cumsum(row_weights(table))
    copies = np.sort(rng.choice(ends[-1], min(max_rows, ends[-1]), replace=False))
    observed = table.values[np.searchsorted(ends, copies, side="right")]
    mixtures = mixtures.thinned(n_draws)
    rows = _rows(mixtures, table, np.full(len(mixtures), len(observed)), rng)
    replicates = rng.permuted(np.arange(len(rows)).reshape(len(mixtures), -1), axis=1)
    coords = {"row": np.arange(len(observed)), "column": list(table.schema.columns)}
    sampled = {"chain": [0], "draw": np.arange(len(mixtures))} | coords
    return arviz_api.container(
        {
            "posterior_predictive": xr.Dataset(
                {"y": (list(sampled), rows[replicates[None]])}, sampled
            ),
            "observed_data": xr.Dataset({"y": (list(coords), observed)}, coords),
        }
    )


def _rows(mixtures: Mixtures, table: Table, counts: Integers, rng: np.random.Generator) -> Floats:
    """`counts[d]` rows from each mixture d in turn, grouped by component."""
    n_bytes = 24.0 * counts.sum() * table.values.shape[1]
    require_memory(n_bytes, f"Simulating {counts.sum():,} rows", "Ask for fewer.")
    log_weights = mixtures.log_weights[..., None] + mixtures.log_subweights
    sizes = rng.multinomial(counts, softmax(log_weights.reshape(len(mixtures), -1), axis=1))
    used = np.nonzero(sizes.reshape(log_weights.shape))
    sizes = sizes[sizes > 0]
    parts: list[np.ndarray] = [_continuous(mixtures, used, sizes, table, rng)]
    start, probabilities = 0, mixtures.probabilities[used[:2]]
    for levels in table.schema.categorical.values():
        bounds = probabilities[:, start : start + len(levels) - 1].cumsum(axis=1)
        parts.append((rng.random((sizes.sum(), 1)) > bounds.repeat(sizes, axis=0)).sum(axis=1))
        start += len(levels)
    rates = np.minimum(mixtures.rates[used[:2]], _LARGEST_RATE)
    return np.column_stack([*parts, rng.poisson(rates.repeat(sizes, axis=0))])


def _continuous(
    mixtures: Mixtures,
    used: tuple[Integers, ...],
    sizes: Integers,
    table: Table,
    rng: np.random.Generator,
) -> Floats:
    precisions = mixtures.member_precisions[used]
    rows = rng.normal(size=(sizes.sum(), precisions.shape[-1]))
    if mixtures.draws.structure.dense:
        roots = matrix_root(precisions, inverse=True)
        for root, end, size in zip(roots, np.cumsum(sizes), sizes, strict=True):
            rows[end - size : end] = rows[end - size : end] @ root.T
    else:
        rows /= np.sqrt(precisions[:, 0]).repeat(sizes, axis=0)
    rows += mixtures.member_means[used].repeat(sizes, axis=0)
    for column in np.flatnonzero(table.schema.resolution):
        step, origin = table.schema.resolution[column], np.nanmin(table.values[:, column])
        rows[:, column] = origin + step * np.rint((rows[:, column] - origin) / step)
    return rows
