"""How well the chains have mixed in what a fit reports, which is all that convergence is about."""

from collections.abc import Iterator

import numpy as np

from bayesmix.data.table import Table
from bayesmix.posterior.diagnose.convergence import least_settled, mixing
from bayesmix.posterior.identify.identification import Identification
from bayesmix.posterior.identify.label_free import some_rows
from bayesmix.posterior.mixtures import Mixtures
from bayesmix.posterior.predict.scoring import Scorer
from bayesmix.posterior.summarise.parameters import cluster_parameters
from bayesmix.support.arrays import Floats

PARTITION = "partition"
_ROWS = 64
_ENTRIES_AT_ONCE = 1_000_000
# Memberships this near to 0 or 1 differ only in digits that nobody reads.
_DECIMALS = 3

# Its name, its values over (chain, draw), R-hat and the effective sample size.
Judged = tuple[str, Floats, float, float]


def reported_quantities(found: Identification, table: Table) -> Iterator[Judged]:
    """The least settled weight, the least settled mean of each family, and the partition."""
    if not found.identified:
        return
    n_chains = len(found.chains)
    n_main = found.clusters.n_clusters - found.n_strays
    for name, variables, values in cluster_parameters(found.by_chain):
        values = values[:, :n_main].reshape(n_chains, len(values) // n_chains, -1)
        worst, r_hat, ess = least_settled(values)
        cluster, position = divmod(worst, len(variables))
        of = "" if name == "weight" else f" of {variables[position]}"
        yield f"{name}{of} in cluster {cluster}", values[..., worst], r_hat, ess
    if n_main > 1:
        values = _agreement(found.by_chain, table, n_main).reshape(n_chains, -1)
        yield PARTITION, values, *mixing(values)


def _agreement(clusters: Mixtures, table: Table, n_main: int) -> Floats:
    """For each draw, the share of some rows that it expects in their usual cluster."""
    rows = table.values[some_rows(len(table.values), _ROWS)]
    step = max(_ENTRIES_AT_ONCE // clusters.thinned(8).ungrouped()[0].n_entries, 1)
    shares = np.concatenate(
        clusters.on_threads(lambda some: Scorer.of(some).shares_by_draw(rows), step)
    )
    usual = shares[:, :n_main].mean(axis=0).argmax(axis=0)
    return shares[:, usual, np.arange(len(rows))].mean(axis=1, dtype=float).round(_DECIMALS)
