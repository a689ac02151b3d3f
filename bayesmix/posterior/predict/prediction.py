"""Memberships and densities of rows, as pandas objects."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayesmix.data.table import Table
from bayesmix.families.tables import confined, to_frame
from bayesmix.posterior.predict.scoring import Scorer
from bayesmix.support.arrays import Booleans, Floats


def membership(scorer: Scorer, rows: Table) -> pd.DataFrame:
    return _by_cluster(scorer.membership(rows.values, rows.known_classes()), rows.index)


def most_probable(membership: pd.DataFrame) -> pd.Series:
    return pd.Series(membership.to_numpy().argmax(axis=1), index=membership.index, name="cluster")


def uncertainty(membership: pd.DataFrame) -> pd.Series:
    return (1 - membership.max(axis=1)).clip(0).rename("uncertainty")


def log_density(scorer: Scorer, rows: Table) -> pd.Series:
    return pd.Series(scorer.log_density(rows.values), index=rows.index, name="log_density")


def log_density_draws(scorer: Scorer, rows: Table) -> pd.DataFrame:
    logs = np.empty((len(rows.values), scorer.n_draws))
    for block, each in scorer.log_densities(rows.values):
        logs[block] = each.T
    return pd.DataFrame(logs, index=rows.index, copy=False).rename_axis(columns="draw")


def cluster_log_density(scorers: list[Scorer], rows: Table) -> pd.DataFrame:
    columns = [scorer.log_density(rows.values) for scorer in scorers]
    return _by_cluster(np.column_stack(columns), rows.index)


def impute(scorer: Scorer, rows: Table) -> pd.DataFrame:
    possible: dict[str, Booleans] = {}
    for recoding in rows.schema.recodings:
        possible |= recoding.possible(rows.schema.categorical, rows.unheld)
    filled = confined(scorer.impute(rows.values, possible), rows.schema)
    return to_frame(replace(rows, values=np.where(np.isnan(rows.values), filled, rows.values)))


def _by_cluster(values: Floats, index: pd.Index) -> pd.DataFrame:
    columns = pd.RangeIndex(values.shape[1], name="cluster")
    return pd.DataFrame(values, index=index, columns=columns, copy=False)
