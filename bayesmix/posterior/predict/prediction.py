"""Memberships and densities of rows, as pandas objects."""

import numpy as np
import pandas as pd

from bayesmix.data.schema import Schema
from bayesmix.data.table import Table
from bayesmix.posterior.draws import Floats
from bayesmix.posterior.mixtures import Mixtures
from bayesmix.posterior.predict import imputation
from bayesmix.posterior.predict.scoring import Scorer

_WORK_BUDGET = 6e9
_FEWEST_DRAWS, _MOST_DRAWS = 8, 250


def sized_to(mixtures: Mixtures, n_rows: int, most: int = _MOST_DRAWS) -> Mixtures:
    """Evenly spaced draws, fewer for a larger table, whose posterior is the tighter for it.

    `n_rows` counts the fitted rows, never those to predict, so that what is said of a row does
    not depend on the rows that come with it.
    """
    # Preparing a dense component costs as much as scoring a few rows per variable.
    work = mixtures.n_entries * max(n_rows, 10 * mixtures.draws.precisions.shape[-2])
    return mixtures.thinned(int(np.clip(_WORK_BUDGET / work, _FEWEST_DRAWS, most)))


def membership(scorer: Scorer, rows: Table) -> pd.DataFrame:
    return _by_cluster(scorer.membership(rows.values), rows.index)


def log_density(scorer: Scorer, rows: Table) -> pd.Series:
    return pd.Series(scorer.log_density(rows.values), index=rows.index, name="log_density")


def log_density_draws(scorer: Scorer, rows: Table) -> pd.DataFrame:
    logs = np.empty((len(rows.values), scorer.n_draws))
    for block, each in scorer.log_densities(rows.values):
        logs[block] = each.T
    return pd.DataFrame(logs, index=rows.index, copy=False).rename_axis(columns="draw")


def cluster_log_density(clusters: Mixtures, rows: Table) -> pd.DataFrame:
    """The log density of each row within each cluster, whose weight is left out."""
    columns = [
        Scorer.of(clusters.reordered(np.array([k])), rows.schema).log_density(rows.values)
        for k in range(clusters.n_clusters)
    ]
    return _by_cluster(np.column_stack(columns), rows.index)


def impute(scorer: Scorer, rows: Table) -> pd.DataFrame:
    return to_frame(imputation.impute(scorer, rows.values), rows.schema, rows.index)


def to_frame(values: Floats, schema: Schema, index: pd.Index) -> pd.DataFrame:
    """Rows as the user gave them: with their names and levels, in the input's column order."""
    frame = pd.DataFrame(values, index=index, columns=list(schema.columns), copy=True)
    for name, levels in schema.categorical.items():
        codes = frame[name].fillna(-1).to_numpy(dtype=np.int64)
        frame[name] = pd.Categorical.from_codes(codes, list(levels))
    for name in schema.counts:
        if frame[name].notna().all():
            frame[name] = frame[name].astype(np.int64)
    return frame[[name for name in schema.source_columns or schema.columns if name in frame]]


def _by_cluster(values: Floats, index: pd.Index) -> pd.DataFrame:
    columns = pd.RangeIndex(values.shape[1], name="cluster")
    return pd.DataFrame(values, index=index, columns=columns, copy=False)
