"""Identified cluster parameters, as tables."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from bayesmix.data.schema import Schema
from bayesmix.posterior.draws import Floats
from bayesmix.posterior.identify.identification import NOT_IDENTIFIED, Identification
from bayesmix.posterior.mixtures import Mixtures
from bayesmix.posterior.moments import affordable, cluster_covariances, cluster_variances
from bayesmix.posterior.raw import Run

_SPREAD_DRAWS = 1000
_INDEX = ["cluster", "parameter", "variable"]


def level_names(schema: Schema) -> list[str]:
    return [f"{name}={level}" for name, levels in schema.categorical.items() for level in levels]


def cluster_parameters(clusters: Mixtures, schema: Schema) -> dict[str, tuple[list[Any], Floats]]:
    """The parameters that need no inversion: their variables, and draws over (D, K, variable)."""
    parameters = {
        "weight": ([""], clusters.weights[..., None]),
        "mean": (list(schema.continuous), clusters.means),
        "probability": (level_names(schema), clusters.probabilities),
        "rate": (list(schema.counts), clusters.rates),
    }
    return {name: found for name, found in parameters.items() if found[0]}


def describe(values: Floats, probability: float) -> dict[str, Floats]:
    """The mean, standard deviation and central interval of each column of (draws, columns)."""
    if not 0 < probability < 1:
        raise ValueError(f"probability must lie between 0 and 1, not {probability}.")
    # Sorting first is several times faster than letting `quantile` partition.
    ordered = np.sort(np.ascontiguousarray(values.T), axis=1)
    lower, upper = np.quantile(ordered, [(1 - probability) / 2, (1 + probability) / 2], axis=1)
    return {"mean": ordered.mean(axis=1), "sd": ordered.std(axis=1), "lower": lower, "upper": upper}


def summary(run: Run, found: Identification, probability: float) -> pd.DataFrame:
    """A row for each parameter of each cluster, or else for what belongs to no one cluster."""
    if found.identified:
        return _cluster_summary(found.clusters, run.table.schema, probability)
    warnings.warn(NOT_IDENTIFIED, stacklevel=3)
    values = np.column_stack([draws.ravel() for draws in run.label_free.values()])
    return _table(describe(values, probability), ["all"], [(name, "") for name in run.label_free])


def _cluster_summary(clusters: Mixtures, schema: Schema, probability: float) -> pd.DataFrame:
    parameters = cluster_parameters(clusters, schema)
    if schema.continuous:
        spreads = np.sqrt(cluster_variances(affordable(clusters, _SPREAD_DRAWS)))
        parameters["spread"] = (list(schema.continuous), spreads)
    order = [p for p in ("weight", "mean", "spread", "probability", "rate") if p in parameters]
    parts = [
        describe(parameters[p][1].reshape(len(parameters[p][1]), -1), probability) for p in order
    ]
    n_clusters = clusters.n_clusters
    columns = {
        column: np.hstack([part[column].reshape(n_clusters, -1) for part in parts]).ravel()
        for column in parts[0]
    }
    entries = [(p, variable) for p in order for variable in parameters[p][0]]
    return _table(columns, list(range(n_clusters)), entries)


def _table(
    columns: dict[str, Floats], clusters: list[Any], entries: list[tuple[Any, str]]
) -> pd.DataFrame:
    # Levels in order of appearance keep `.loc[cluster, parameter]` free of sorting warnings.
    rows = [(cluster, *entry) for cluster in clusters for entry in entries]
    coded = [pd.factorize(pd.Series(level)) for level in zip(*rows, strict=True)]
    codes, levels = zip(*coded, strict=True)
    return pd.DataFrame(columns, index=pd.MultiIndex(levels, codes, names=_INDEX))


def mean_weights(clusters: Mixtures) -> pd.Series:
    return pd.Series(clusters.weights.mean(axis=0), name="weight").rename_axis("cluster")


def mean_means(clusters: Mixtures, schema: Schema) -> pd.DataFrame:
    columns = pd.Index(schema.continuous, name="variable")
    return pd.DataFrame(clusters.means.mean(axis=0), columns=columns).rename_axis("cluster")


def mean_covariances(clusters: Mixtures) -> Floats:
    mean = cluster_covariances(affordable(clusters, _SPREAD_DRAWS)).mean(axis=0)
    return mean if mean.ndim == 3 else mean[..., None] * np.eye(mean.shape[-1])
