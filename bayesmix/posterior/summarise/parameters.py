"""Identified cluster parameters, as tables."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from bayesmix.families.base.draws import FamilyDraws, Parameter
from bayesmix.families.base.spec import Dims
from bayesmix.posterior.mixtures import Mixtures
from bayesmix.support.arguments import between_zero_and_one
from bayesmix.support.arrays import Floats
from bayesmix.support.limits import require_memory, require_square

_SPREAD_DRAWS = 1000
_INDEX = ["cluster", "parameter", "variable"]


def cluster_parameters(clusters: Mixtures, further: bool = False) -> Iterator[Parameter]:
    """The weights and each family's means, as they were sampled.

    The further ones may cost an inversion for each draw. With them, all are about the columns, of
    which a parameter may cover only a run.
    """
    yield Parameter("weight", [""], clusters.weights[..., None])
    for part in clusters.draws.parts:
        if part.sampled is part or not further:
            yield Parameter(
                part.mean_name, part.sampled.features, feature_means(part.sampled, clusters)
            )
        if further:
            thin = clusters.for_variances if part.sampled is part else clusters.for_columns
            yield from part.further_parameters(thin(_SPREAD_DRAWS))


def feature_means(part: FamilyDraws, clusters: Mixtures) -> Floats:
    means = _in_turn([part.cluster_means(some) for some in clusters.in_stretches()])
    return part.across_draws(means)


def _in_turn(stretches: list[Floats]) -> Floats:
    """A single one is not copied, since it may be a broadcast view."""
    return stretches[0] if len(stretches) == 1 else np.concatenate(stretches)


def exported(clusters: Mixtures) -> dict[str, tuple[Dims, Floats]]:
    """The clusters' variables for ArviZ, each with its dimensions after the cluster."""
    found: dict[str, tuple[Dims, Floats]] = {"weights": ((), clusters.weights)}
    for part in clusters.draws.parts:
        stretches = [part.exported(some) for some in clusters.in_stretches()]
        for name, (dims, _) in stretches[0].items():
            values = _in_turn([each[name][1] for each in stretches])
            found[name] = dims, part.across_draws(values) if name == "means" else values
    return found


def describe(values: Floats, probability: float) -> dict[str, Floats]:
    """The mean, standard deviation and central interval of each column of (draws, columns)."""
    between_zero_and_one("probability", probability)
    # Sorting first is several times faster than letting `quantile` partition.
    ordered = np.sort(np.ascontiguousarray(values.T), axis=1)
    lower, upper = np.quantile(ordered, [(1 - probability) / 2, (1 + probability) / 2], axis=1)
    return {"mean": ordered.mean(axis=1), "sd": ordered.std(axis=1), "lower": lower, "upper": upper}


def summary(clusters: Mixtures, probability: float) -> pd.DataFrame:
    """A row for each parameter of each cluster."""
    by_name: dict[str, list[Any]] = {}
    for name, variables, values in cluster_parameters(clusters, further=True):
        described = describe(values.reshape(len(values), -1), probability)
        by_name.setdefault(name, []).append((name, variables, described))
    found, n_clusters = list(chain(*by_name.values())), clusters.n_clusters
    columns = {
        column: np.hstack([part[column].reshape(n_clusters, -1) for _, _, part in found]).ravel()
        for column in described
    }
    entries = [(name, variable) for name, variables, _ in found for variable in variables]
    return _table(columns, list(range(n_clusters)), entries)


def label_free_summary(quantities: dict[str, Floats], probability: float) -> pd.DataFrame:
    """A row for each scalar that belongs to no one cluster."""
    values = np.column_stack([draws.ravel() for draws in quantities.values()])
    return _table(describe(values, probability), ["all"], [(name, "") for name in quantities])


def _table(
    columns: dict[str, Floats], clusters: list[Any], entries: list[tuple[Any, str]]
) -> pd.DataFrame:
    # Levels in order of appearance keep `.loc[cluster, parameter]` free of sorting warnings.
    coded = [pd.factorize(pd.Series(level)) for level in zip(*entries, strict=True)]
    codes = [np.arange(len(clusters)).repeat(len(entries))]
    codes += [np.tile(each, len(clusters)) for each, _ in coded]
    levels = [clusters, *(level for _, level in coded)]
    return pd.DataFrame(columns, index=pd.MultiIndex(levels, codes, names=_INDEX))


def mean_weights(clusters: Mixtures) -> pd.Series:
    return pd.Series(clusters.weights.mean(axis=0), name="weight").rename_axis("cluster")


def mean_means(clusters: Mixtures) -> pd.DataFrame:
    means, names = np.empty((clusters.n_clusters, 0)), []
    if gaussian := clusters.draws.gaussian:
        means, names = feature_means(gaussian.sampled, clusters).mean(axis=0), gaussian.features
        if gaussian.sampled is not gaussian:
            means = gaussian.means({"means": means})
    return pd.DataFrame(means, columns=pd.Index(names, name="variable")).rename_axis("cluster")


def mean_covariances(clusters: Mixtures, columns: Any = slice(None)) -> Floats:
    """As matrices, of all the continuous columns or of those at some positions."""
    if not (gaussian := clusters.draws.gaussian):
        return np.empty((clusters.n_clusters, 0, 0))
    some = clusters.for_variances(_SPREAD_DRAWS)
    if gaussian.sampled is not gaussian:
        return gaussian.mean_covariances(some, columns)
    mean = gaussian.cluster_covariances(some).mean(axis=0)[:, columns]
    if mean.ndim == 3:
        return mean[..., columns]
    advice = "Their diagonals are the squares of `spread` in summary()."
    require_square(mean.shape[1], "The covariances", advice)
    require_memory(8.0 * mean.size * mean.shape[1], "Writing out the covariances", advice)
    return mean[..., None] * np.eye(mean.shape[1])
