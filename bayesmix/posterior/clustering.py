"""All that a Bayesian fit and an EM fit share: an EM fit is a posterior of one draw."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesmix.data.schema import Schema
from bayesmix.data.store import derive
from bayesmix.data.table import Table
from bayesmix.data.weights import apportion
from bayesmix.families.tables import by_rows, confined, to_frame
from bayesmix.posterior.draws import NO_CLASS
from bayesmix.posterior.identify.identification import NOT_IDENTIFIED
from bayesmix.posterior.mixtures import Mixtures, all_components, filled_components
from bayesmix.posterior.predict import prediction, simulation
from bayesmix.posterior.predict.scoring import Scorer
from bayesmix.posterior.predict.strays import find_strays
from bayesmix.posterior.summarise import parameters
from bayesmix.posterior.summarise.decisions import decisions
from bayesmix.posterior.summarise.relevance import relevance
from bayesmix.support.arrays import Floats, Integers
from bayesmix.support.fit_file import Groups, write_fit
from bayesmix.support.panels import Printable


@dataclass(frozen=True, eq=False, repr=False)
class Clustering(Printable):
    """Clusters, numbered from 0 by falling weight, and the rows that they were fitted to.

    Results are computed on first use. New rows may come in any form that `bm.fit` takes, are
    matched by column name, and may be incomplete. For a Dask collection, whatever has a value per
    row is a lazy collection of the same kind.
    """

    table: Table

    @property
    def _clusters(self) -> Mixtures:
        """The reported clusters, in the same order in every draw."""
        raise NotImplementedError

    def _to_groups(self) -> Groups:
        """What `save` writes."""
        raise NotImplementedError

    @property
    def identified(self) -> bool:
        """Whether the clusters have parameters of their own."""
        return True

    @property
    def in_memory(self) -> Self:
        """The fit itself; for a Dask collection, its parameters with the sample as the rows."""
        return self._on_sample or self

    @cached_property
    def _on_sample(self) -> Self | None:
        table = self.table.in_memory()
        return None if table is self.table else replace(self, table=table)

    @property
    def schema(self) -> Schema:
        """The columns that were modelled, and those that were set aside."""
        return self.table.schema

    @property
    def data(self) -> pd.DataFrame:
        """The modelled columns, on the input's index."""
        self.table.require_all_rows("data", "A sample of them is in `in_memory.data`.")
        return to_frame(self.table.values, self.schema, self.table.index)

    @property
    def covariance(self) -> str:
        """The name of the covariance structure."""
        gaussian = self._clusters.draws.gaussian
        return gaussian.family.covariance if gaussian else "diagonal"

    @property
    def n_clusters(self) -> int:
        """The number of clusters described: of a posterior its mode, unless you chose another."""
        return self._clusters.n_clusters

    @property
    def cluster_names(self) -> pd.Series:
        """By cluster, its class among the `known_labels`, or else "cluster" and its number."""
        known, classes = self.table.known, self._clusters.subset(slice(1)).classes
        names: list[Any] = [f"cluster {k}" for k in range(self.n_clusters)]
        if known and classes is not None:
            for k, code in enumerate(classes[0]):
                while names[k] in known.names:
                    names[k] = f"new {names[k]}"
                names[k] = names[k] if code == NO_CLASS else known.names[code]
        return pd.Series(names, name="name", dtype=object).rename_axis("cluster")

    @cached_property
    def membership(self) -> pd.DataFrame:
        """Each row's probability of each cluster."""
        return self.predict_proba(self.table)

    @cached_property
    def labels(self) -> pd.Series:
        """Each row's most probable cluster."""
        return derive(prediction.most_probable, self.membership)

    @cached_property
    def uncertainty(self) -> pd.Series:
        """The probability that a row is not in the cluster of its label."""
        return derive(prediction.uncertainty, self.membership)

    @cached_property
    def strays(self) -> pd.Index:
        """The index of the rows that are far from every cluster. They have the nearest label."""
        self.table.require_all_rows("strays", "Those in a sample of them are `in_memory.strays`.")
        return find_strays(self._clusters, self.table)

    @property
    def decisions(self) -> pd.DataFrame:
        """Each automatic choice: `what`, for which `column`, `why`, and its `override`, if any."""
        return decisions(self.schema)

    def summary(self) -> pd.DataFrame:
        """The `estimate` of each parameter, by (cluster, parameter, variable).

        A `spread` is a variable's standard deviation within the cluster.
        """
        return parameters.summary(self._identified_clusters, 0.5)["mean"].to_frame("estimate")

    @property
    def weights(self) -> pd.Series:
        """Each cluster's weight, averaged over the draws."""
        return parameters.mean_weights(self._identified_clusters)

    @property
    def means(self) -> pd.DataFrame:
        """Each cluster's mean, averaged over the draws, as clusters by continuous variables."""
        return parameters.mean_means(self._identified_clusters)

    @cached_property
    def covariances(self) -> Floats:
        """Each cluster's covariance matrix, whatever its structure, averaged over the draws."""
        return parameters.mean_covariances(self._identified_clusters)

    @cached_property
    def relevance(self) -> pd.DataFrame:
        """Variables by falling `score`, the share of their variance that lies between clusters."""
        return relevance(filled_components(self._clusters.draws))

    def predict(self, data: Any) -> pd.Series:
        """The most probable cluster of each new row."""
        return derive(prediction.most_probable, self.predict_proba(data))

    def predict_proba(self, data: Any) -> pd.DataFrame:
        """Each new row's probability of each cluster."""
        return by_rows(partial(prediction.membership, self._cluster_scorer), data, self.schema)

    def log_density(self, data: Any) -> pd.Series:
        """The log predictive density of each new row, in the data's units."""
        return by_rows(partial(prediction.log_density, self._density_scorer), data, self.schema)

    def cluster_log_density(self, data: Any) -> pd.DataFrame:
        """The log density of each new row within each cluster, whose weight is left out."""
        clusters = self._identified_clusters.for_rows(self.table.n_rows)
        scorers = [Scorer.of(clusters.reordered(np.array([k]))) for k in range(self.n_clusters)]
        return by_rows(partial(prediction.cluster_log_density, scorers), data, self.schema)

    def impute(self, data: Any = None) -> pd.DataFrame:
        """The modelled columns, or new rows, with missing cells filled from the fit.

        A number gets its mean given the rest of the row, rounded if it must be whole, and a
        category gets its most probable level.
        """
        rows = self.table if data is None else data
        return by_rows(partial(prediction.impute, self._density_scorer), rows, self.schema)

    def simulate(self, n: int, random_seed: Any = None) -> pd.DataFrame:
        """`n` independent rows from the predictive distribution."""
        rows = simulation.simulate(all_components(self._clusters.draws), self.table, n, random_seed)
        return to_frame(confined(rows, self.schema), self.schema, pd.RangeIndex(n))

    def save(self, path: str | PathLike[str]) -> None:
        """Write one netCDF file for `bm.load`. If that fails, an existing file stays as it was."""
        write_fit(path, type(self).__name__, self._to_groups())

    @property
    def _identified_clusters(self) -> Mixtures:
        if not self.identified:
            raise ValueError(NOT_IDENTIFIED)
        return self._clusters

    @cached_property
    def _cluster_scorer(self) -> Scorer:
        return Scorer.of(self._clusters.for_rows(self.table.n_rows))

    @cached_property
    def _density_scorer(self) -> Scorer:
        """Densities use every cluster count, and the empty components."""
        return Scorer.of(all_components(self._clusters.draws).for_rows(self.table.n_rows))


def cluster_sizes(fit: Clustering) -> Integers:
    """How many rows have each label, counting row weights.

    Labelling rows that are not in memory takes long, so for them it is the expected number.
    """
    if not fit.table.store.is_local and fit.identified:
        return apportion(fit.weights.to_numpy(), fit.table.total_weight)
    fit = fit.in_memory
    return np.bincount(fit.labels, fit.table.weights, fit.n_clusters).astype(np.int64)
