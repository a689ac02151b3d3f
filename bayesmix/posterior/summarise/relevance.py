"""How much each variable has to do with the clustering. It needs no labels."""

import numpy as np
import pandas as pd
import xarray as xr

from bayesmix.data.schema import Schema
from bayesmix.posterior.draws import Floats
from bayesmix.posterior.mixtures import FEWEST_ROWS, Mixtures
from bayesmix.posterior.moments import affordable, cluster_variances
from bayesmix.posterior.summarise.parameters import describe

_DRAWS = 400


def relevance(mixtures: Mixtures, schema: Schema, shrinkage: xr.DataArray | None) -> pd.DataFrame:
    """The share of each variable's variance that lies between clusters, largest first.

    A categorical column's variance is the sum over the indicators of its levels.
    """
    mixtures = affordable(mixtures, _DRAWS)
    # A cluster of a row or two has the prior's parameters, which could swamp every variance.
    sizes = mixtures.sizes
    counted = sizes >= np.minimum(FEWEST_ROWS, sizes.max(axis=1, keepdims=True))
    weights = np.where(counted, mixtures.weights, 0)
    weights /= weights.sum(axis=1, keepdims=True)

    def average(values: Floats) -> Floats:
        return np.einsum("dk,dkj->dj", weights, values)

    def between(values: Floats) -> Floats:
        return average(np.square(values - average(values)[:, None]))

    by_column = np.repeat(
        np.eye(len(schema.n_levels)), np.array(schema.n_levels, dtype=int), axis=0
    )
    probabilities, rates = mixtures.probabilities, mixtures.rates
    outer = [between(mixtures.means), between(probabilities) @ by_column, between(rates)]
    inner = [
        average(cluster_variances(mixtures)),
        average(probabilities * (1 - probabilities)) @ by_column,
        average(rates),
    ]
    total = np.hstack(outer) + np.hstack(inner)
    shares = describe(np.hstack(outer) / np.where(total > 0, total, 1), 0.95)
    table = pd.DataFrame(
        {"score": shares["mean"], "lower": shares["lower"], "upper": shares["upper"]},
        index=pd.Index(schema.columns, name="variable"),
    )
    if shrinkage is not None and "component" not in shrinkage.dims:
        medians = np.median(shrinkage.values.reshape(-1, len(schema.continuous)), axis=0)
        table["shrinkage"] = np.append(medians, [np.nan] * (len(table) - len(medians)))
    return table.sort_values("score", ascending=False, kind="stable")
