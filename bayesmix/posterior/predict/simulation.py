"""New rows from the posterior predictive distribution."""

from typing import Any

import numpy as np
import xarray as xr
from scipy.special import softmax

from bayesmix.data.table import Table
from bayesmix.families.tables import confined, unmeasured
from bayesmix.posterior.mixtures import Mixtures
from bayesmix.support import arviz_api
from bayesmix.support.arguments import whole_number
from bayesmix.support.arrays import Floats, Integers
from bayesmix.support.limits import require_memory


def simulate(mixtures: Mixtures, table: Table, n: int, random_seed: Any) -> Floats:
    """Independent rows, in the layout of the table's values."""
    whole_number("n", n, 0)
    rng = np.random.default_rng(random_seed)
    mixtures = mixtures.subset(rng.permutation(len(mixtures)))
    mixtures = mixtures.for_rows(1)
    counts = rng.multinomial(n, np.full(len(mixtures), 1 / len(mixtures)))
    if mixtures.draws.layout.is_conditional:
        powers = 1 if table.powers is None else table.powers
        weights = np.where(np.isnan(table.values[:, 1:]).any(axis=1), 0, powers)
        given = table.values[rng.choice(len(weights), n, p=weights / weights.sum())]
        return rng.permutation(_rows_given(mixtures, given, counts, rng))
    return rng.permutation(_rows(mixtures, table, counts, rng))


def posterior_predictive(
    mixtures: Mixtures, table: Table, n_draws: int, max_rows: int, random_seed: Any
) -> Any:
    """Replicates of the table, one per draw, in ArviZ's container beside the observed rows."""
    whole_number("n_draws", n_draws, 1)
    whole_number("max_rows", max_rows, 1)
    rng = np.random.default_rng(random_seed)
    observed = table.values[np.sort(table.sample_rows(max_rows, rng))]
    mixtures = mixtures.thinned(n_draws)
    counts = np.full(len(mixtures), len(observed))
    replicates = np.arange(counts.sum()).reshape(len(mixtures), -1)
    if mixtures.draws.layout.is_conditional:
        rows = _rows_given(mixtures, np.tile(observed, (len(mixtures), 1)), counts, rng)
    else:
        rows = confined(_rows(mixtures, table, counts, rng), table.schema)
        rows[unmeasured(rows, table.schema)] = np.nan  # As the observed rows have them.
        replicates = rng.permuted(replicates, axis=1)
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


def _rows_given(
    mixtures: Mixtures, given: Floats, counts: Integers, rng: np.random.Generator
) -> Floats:
    """A new response for each of the given rows: `counts[d]` from each mixture d in turn."""
    (part,), width = mixtures.draws.parts, mixtures.n_clusters
    members = [
        d * width + rng.choice(width, n, p=weights)
        for d, (n, weights) in enumerate(zip(counts, mixtures.weights, strict=True))
    ]
    flat = {role: np.concatenate(mixtures[role][:, :, 0]) for role in part.family.parameters}
    return part.simulate_given(flat, np.concatenate(members), given, rng)


def _rows(mixtures: Mixtures, table: Table, counts: Integers, rng: np.random.Generator) -> Floats:
    """`counts[d]` rows from each mixture d in turn, grouped by component."""
    n_bytes = 24.0 * counts.sum() * table.values.shape[1]
    require_memory(n_bytes, f"Simulating {counts.sum():,} rows", "Ask for fewer.")
    log_weights = mixtures.log_weights[..., None] + mixtures.log_shares
    sizes = rng.multinomial(counts, softmax(log_weights.reshape(len(mixtures), -1), axis=1))
    used = np.nonzero(sizes.reshape(log_weights.shape))
    columns = []
    for part in mixtures.draws.parts:
        members = {role: mixtures[role][used] for role in part.family.parameters}
        rows = part.simulate(members, sizes[sizes > 0], rng)
        columns.append(part.as_recorded(rows, table.values[:, part.family.columns.span]))
    return np.hstack(columns, dtype=float)
