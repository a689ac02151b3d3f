"""All that a Bayesian fit and an EM fit share: an EM fit is a posterior of one draw."""

from dataclasses import dataclass, field, replace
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
from bayesmix.posterior.after import effects, outcomes, proportions
from bayesmix.posterior.after.estimates import PROBABILITY
from bayesmix.posterior.after.evidence import Counts, FirstStep
from bayesmix.posterior.draws import NO_CLASS
from bayesmix.posterior.identify.identification import NOT_IDENTIFIED
from bayesmix.posterior.mixtures import Mixtures, all_components, filled_components
from bayesmix.posterior.predict import prediction, simulation
from bayesmix.posterior.predict.allocations import allocations
from bayesmix.posterior.predict.scoring import Scorer
from bayesmix.posterior.predict.strays import find_strays
from bayesmix.posterior.predict.typicality import Reference
from bayesmix.posterior.summarise import classification, parameters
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
    # Whether the table is a weighted sample of the rows that were fitted.
    _is_sample: bool = field(default=False, kw_only=True)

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
        return None if table is self.table else replace(self, table=table, _is_sample=True)

    @property
    def schema(self) -> Schema:
        """The columns that were modelled, and those that were set aside."""
        return self.table.schema

    @property
    def data(self) -> pd.DataFrame:
        """The modelled columns, on the input's index."""
        self.table.require_all_rows("data", "A sample of them is in `in_memory.data`.")
        return to_frame(self.table)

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

    @property
    def entropy(self) -> float:
        """From 0 to 1 as memberships grow certain; NaN for one cluster."""
        here = self.in_memory
        return classification.entropy(here.membership.to_numpy(), here._counts.weights)

    @property
    def mean_membership(self) -> pd.DataFrame:
        """For the rows with each label, their mean probability of each cluster."""
        here = self.in_memory
        return classification.mean_membership(here.membership.to_numpy(), here._counts.weights)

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
        clusters = self._clusters
        return relevance(clusters if clusters.is_consensus else filled_components(clusters.draws))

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

    def typicality(self, data: Any) -> pd.Series:
        """For each new row, the share of rows like the fitted ones that are no more probable.

        It is uniform on such rows, whichever cells they lack, and tiny on novel ones.
        """
        return by_rows(self._reference.typicality, data, self.schema)

    def impute(self, data: Any = None) -> pd.DataFrame:
        """The modelled columns, or new rows, with missing cells filled from the fit.

        A number gets its mean given the rest of the row, rounded if it must be whole, and a
        category gets its most probable level, as does an unseen one. Every other cell is returned
        as it was given, but for spaces around text.
        """
        rows = self.table if data is None else data
        return by_rows(partial(prediction.impute, self._density_scorer), rows, self.schema)

    def simulate(self, n: int, random_seed: Any = None) -> pd.DataFrame:
        """`n` independent rows from the predictive distribution."""
        rows = simulation.simulate(all_components(self._clusters.draws), self.table, n, random_seed)
        return to_frame(Table(confined(rows, self.schema), None, pd.RangeIndex(n), self.schema))

    def allocations(self, n_draws: int = 100, random_seed: Any = 0) -> pd.DataFrame:
        """Posterior draws of the labels, as draws by rows."""
        return allocations(self._clusters, self._all_rows("allocations"), n_draws, random_seed)

    def membership_effects(
        self, covariates: Any, *, probability: float = PROBABILITY
    ) -> pd.DataFrame:
        """How covariates change the log odds of each cluster against cluster 0.

        pandas objects are matched to the fitted rows by their index, and arrays by position. Text
        is compared with its first level. Rows that lack a value are left out, with a warning.
        """
        table = self._all_rows("membership_effects")
        return effects.membership_effects(
            self._first_step, table, self._counts, covariates, probability
        )

    def outcome_means(
        self, outcome: Any, differences: bool = False, *, probability: float = PROBABILITY
    ) -> pd.DataFrame:
        """Each cluster's mean of an outside variable; with `differences`, less cluster 0's.

        It is matched as in `membership_effects`. Of two levels, it gives the later one's share.
        """
        table = self._all_rows("outcome_means")
        return outcomes.outcome_means(
            self._first_step, table, self._counts, outcome, bool(differences), probability
        )

    def proportions(
        self,
        data: Any = None,
        by: Any = None,
        *,
        weights: Any = None,
        survey_weights: Any = None,
        probability: float = PROBABILITY,
    ) -> pd.DataFrame:
        """The clusters' shares in the fitted rows, or in new `data`, where they may differ.

        With `by`, they are given for each of its levels. It and the new rows' weights are
        matched as in `membership_effects`, or else name a column of `data`.
        """
        if data is not None:
            table, by = proportions.new_sample(data, self.schema, by, weights, survey_weights)
            counts = Counts.of(table)
        elif weights is not None or survey_weights is not None:
            raise ValueError("Weights are for new data. The fitted rows keep their own.")
        elif by is None:
            return proportions.as_fitted(self._first_step, self.in_memory.table, probability)
        else:
            table, counts = self._all_rows("proportions(by=)"), self._counts
        return proportions.proportions(self._first_step, table, counts, by, probability)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one netCDF file for `bm.load`. If that fails, an existing file stays as it was."""
        write_fit(path, type(self).__name__, self._to_groups())

    @property
    def _is_regression(self) -> bool:
        """Whether the first column is modelled given the others, so that a cluster is a line."""
        return self._clusters.draws.layout.is_conditional

    @property
    def _identified_clusters(self) -> Mixtures:
        if not self.identified:
            raise ValueError(NOT_IDENTIFIED)
        return self._clusters

    def _all_rows(self, what: str) -> Table:
        self.table.require_all_rows(what, "It works on a sample of them, in `in_memory`.")
        return self.table

    @property
    def _counts(self) -> Counts:
        return Counts.of(self.table, self._is_sample)

    @cached_property
    def _first_step(self) -> FirstStep:
        return FirstStep.of_posterior(
            self._identified_clusters, self.table.n_rows, self.cluster_names
        )

    @cached_property
    def _reference(self) -> Reference:
        return Reference.of(self._clusters, self.table)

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
