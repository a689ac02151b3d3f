"""The result of a Bayesian fit."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from os import PathLike
from typing import Any

import pandas as pd

from bayesmix.data.schema import Schema
from bayesmix.data.table import Table
from bayesmix.families.tables import by_rows
from bayesmix.posterior.diagnose.diagnostics import Diagnostics, diagnose
from bayesmix.posterior.draws import Floats
from bayesmix.posterior.export import identified_idata
from bayesmix.posterior.identify import count as counts
from bayesmix.posterior.identify import label_free as partitions
from bayesmix.posterior.identify.identification import Identification, identify_clusters
from bayesmix.posterior.mixtures import Mixtures, all_components, filled_components
from bayesmix.posterior.predict import loo, memberships, prediction, simulation
from bayesmix.posterior.predict.scoring import Scorer
from bayesmix.posterior.raw import Run, read_run
from bayesmix.posterior.summarise import parameters, relevance
from bayesmix.posterior.summarise import printed as display
from bayesmix.support import arviz_api
from bayesmix.support.fit_file import Groups, write_fit


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A mixture's posterior, with its clusters numbered from 0 by falling weight.

    `bm.fit`, `bm.identify` and `bm.load` return one. Results are computed on first use. New rows
    may come in any form that `bm.fit` takes, are matched by column name, and may be incomplete.
    For a Dask collection, whatever has a value per row is a lazy collection of the same kind.
    """

    run: Run
    identification: Identification

    @property
    def raw(self) -> Any:
        """All draws as they were sampled, in ArviZ's container."""
        return self.run.idata

    @cached_property
    def idata(self) -> Any:
        """The relabelled draws in ArviZ's container; only label-free ones if not `identified`."""
        return identified_idata(self.run, self.identification)

    @property
    def table(self) -> Table:
        """The rows that were fitted."""
        return self.run.table

    @property
    def in_memory(self) -> "Fit":
        """The fit itself; for a Dask collection, its posterior with the sample as the rows."""
        return self if self.table.in_memory() is self.table else self._on_sample

    @cached_property
    def _on_sample(self) -> "Fit":
        return Fit(replace(self.run, table=self.table.in_memory()), self.identification)

    @property
    def schema(self) -> Schema:
        """The columns that were modelled, and those that were set aside."""
        return self.table.schema

    @property
    def data(self) -> pd.DataFrame:
        """The modelled columns, on the input's index."""
        self.table.require_all_rows("data", "A sample of them is in `in_memory.data`.")
        return prediction.to_frame(self.table.values, self.schema, self.table.index)

    @property
    def covariance(self) -> str:
        """The name of the covariance structure."""
        return self.run.draws.structure.name

    @property
    def max_clusters(self) -> int:
        """The number of components in the model."""
        return self.run.draws.max_clusters

    @property
    def n_clusters(self) -> int:
        """The posterior mode of the number of clusters, unless another count was asked for."""
        return self.identification.clusters.n_clusters

    @property
    def n_clusters_probs(self) -> pd.Series:
        """The share of draws with each count: its probability, unless `diagnostics` doubt it."""
        return counts.frequencies(self.run.draws.n_clusters, "n_clusters")

    @cached_property
    def n_clusters_prior(self) -> pd.Series | None:
        """Its prior, by simulation; None if the concentration has a prior of the user's own."""
        return counts.simulate_prior(self.run.constants, self.max_clusters, self.table.total_weight)

    @property
    def n_components_probs(self) -> pd.Series | None:
        """The posterior of the number of components, empty ones included, if it has a prior."""
        drawn = self.run.posterior.get("n_components")
        return None if drawn is None else counts.frequencies(drawn.values, "n_components")

    @property
    def cap_binds(self) -> bool:
        """Whether the clusters come so near `max_clusters` that there may be more of them."""
        return counts.cap_binds(self.run.draws)

    @property
    def identified(self) -> bool:
        """Whether the draws could be relabelled, so that clusters have parameters."""
        return self.identification.identified

    @property
    def non_permutation_rate(self) -> float:
        """The share of draws with `n_clusters` clusters that could not be relabelled."""
        return self.identification.non_permutation_rate

    @cached_property
    def diagnostics(self) -> Diagnostics:
        """Whether the chains and the relabelling worked."""
        return diagnose(self.run, self.identification)

    @cached_property
    def membership(self) -> pd.DataFrame:
        """Each row's probability of each cluster."""
        return self.predict_proba(self.table)

    @cached_property
    def labels(self) -> pd.Series:
        """Each row's most probable cluster."""
        return memberships.most_probable(self.membership)

    @cached_property
    def uncertainty(self) -> pd.Series:
        """The probability that a row is not in the cluster of its label."""
        return memberships.uncertainty(self.membership)

    @cached_property
    def partition(self) -> pd.Series:
        """The partition of least expected variation of information, over every cluster count."""
        self.table.require_all_rows("partition", "Use labels instead.")
        return partitions.least_variation(filled_components(self.run.draws), self.table)

    def co_clustering(self, max_rows: int = 1000) -> pd.DataFrame:
        """The probability that two rows share a cluster, for a sample of at most `max_rows`."""
        return partitions.co_clustering(filled_components(self.run.draws), self.table, max_rows)

    def summary(self, probability: float = 0.95) -> pd.DataFrame:
        """Posterior means, standard deviations and central intervals of the cluster parameters.

        The index is (cluster, parameter, variable). A `spread` is a variable's standard deviation
        within the cluster. If not `identified`, it warns and describes label-free quantities.
        """
        return parameters.summary(self.run, self.identification, probability)

    @property
    def weights(self) -> pd.Series:
        """The posterior mean of each cluster's weight."""
        return parameters.mean_weights(self.identification.parameters)

    @property
    def means(self) -> pd.DataFrame:
        """The posterior mean of each cluster's mean, as clusters by continuous variables."""
        return parameters.mean_means(self.identification.parameters, self.schema)

    @cached_property
    def covariances(self) -> Floats:
        """The posterior mean of each cluster's covariance matrix, whatever its structure."""
        return parameters.mean_covariances(self.identification.parameters)

    @cached_property
    def relevance(self) -> pd.DataFrame:
        """Variables by falling `score`, the share of their variance that lies between clusters.

        `lower` and `upper` bound its 95% interval. Under shrinkage, `shrinkage` is the posterior
        median of lambda, which is near zero for an irrelevant variable.
        """
        shrinkage = self.run.posterior.get("shrinkage")
        return relevance.relevance(filled_components(self.run.draws), self.schema, shrinkage)

    def predict(self, data: Any) -> pd.Series:
        """The most probable cluster of each new row."""
        return memberships.most_probable(self.predict_proba(data))

    def predict_proba(self, data: Any) -> pd.DataFrame:
        """Each new row's probability of each cluster."""
        return by_rows(partial(prediction.membership, self.cluster_scorer), data, self.schema)

    def log_density(self, data: Any) -> pd.Series:
        """The log posterior predictive density of each new row, in the data's units."""
        return by_rows(partial(prediction.log_density, self.density_scorer), data, self.schema)

    def log_density_draws(self, data: Any) -> pd.DataFrame:
        """The log density of each new row under each of the draws that `log_density` averages."""
        return by_rows(
            partial(prediction.log_density_draws, self.density_scorer), data, self.schema
        )

    def cluster_log_density(self, data: Any) -> pd.DataFrame:
        """The log density of each new row within each cluster, whose weight is left out."""
        clusters = self._affordable(self.identification.parameters)
        return by_rows(partial(prediction.cluster_log_density, clusters), data, self.schema)

    def impute(self, data: Any = None) -> pd.DataFrame:
        """The modelled columns, or new rows, with missing cells filled from the posterior.

        A number gets its mean given the rest of the row, a count that mean rounded, and a category
        the most probable level.
        """
        rows = self.table if data is None else data
        return by_rows(partial(prediction.impute, self.density_scorer), rows, self.schema)

    def simulate(self, n: int, random_seed: Any = None) -> pd.DataFrame:
        """`n` independent rows from the posterior predictive distribution."""
        values = simulation.simulate(all_components(self.run.draws), self.table, n, random_seed)
        return prediction.to_frame(values, self.schema, pd.RangeIndex(n))

    def posterior_predictive(
        self, n_draws: int = 100, max_rows: int = 2000, random_seed: Any = None
    ) -> Any:
        """Replicates of the table beside its rows, at most `max_rows`, in ArviZ's container."""
        mixtures = all_components(self.run.draws)
        return simulation.posterior_predictive(mixtures, self.table, n_draws, max_rows, random_seed)

    def loo(self, n_draws: int | None = None) -> Any:
        """Pareto-smoothed leave-one-out cross-validation, as ArviZ's `ELPDData`.

        It uses `n_draws` evenly spaced draws: by default all, or fewer for a large table. A row of
        weight w counts as w rows, and has w pointwise values.
        """
        self.table.require_all_rows("loo", "Score held-out rows with log_density instead.")
        return loo.leave_rows_out(all_components(self.run.draws), self.table, n_draws).for_arviz()

    def save(self, path: str | PathLike[str]) -> None:
        """Write one netCDF file for `bm.load`. If that fails, an existing file stays as it was."""
        write_fit(path, type(self).__name__, self._to_groups())

    def _to_groups(self) -> Groups:
        groups = {name: arviz_api.group(self.raw, name) for name in arviz_api.group_names(self.raw)}
        sizes = ("chain", "draw", "component"), self.run.draws.sizes  # pm.sample's are objects.
        groups["sample_stats"] = groups["sample_stats"].assign(sizes=sizes)
        return groups | {"identification": self.identification.to_dataset()}

    @cached_property
    def cluster_scorer(self) -> Scorer:
        """What memberships are computed from, for a block of rows anywhere."""
        return Scorer.of(self._affordable(self.identification.clusters), self.schema)

    @cached_property
    def density_scorer(self) -> Scorer:
        """The same for densities, which use every cluster count and the empty components."""
        return Scorer.of(self._affordable(all_components(self.run.draws)), self.schema)

    def _affordable(self, mixtures: Mixtures) -> Mixtures:
        return prediction.sized_to(mixtures, self.table.n_rows)

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickling the views of the raw draws would copy them several times over.
        return restore, (self._to_groups(),)

    def __repr__(self) -> str:
        return display.panel(self).text()

    def _repr_html_(self) -> str:
        return display.panel(self).html()


def restore(groups: Groups) -> Fit:
    """The fit that was saved or pickled as these groups."""
    raw = dict(groups)
    decided = raw.pop("identification")
    run = read_run(arviz_api.container(raw))
    return Fit(run, Identification.from_dataset(decided, run.draws))


def identify(idata: Any, n_clusters: int | None = None, distance: str = "mahalanobis") -> Fit:
    """Count the clusters and undo label switching.

    Parameters
    ----------
    idata : InferenceData or DataTree
        What `bm.sample` or `pm.sample` returned for a bayesmix model.
    n_clusters : int, optional
        The number of clusters to describe. The default is the posterior mode.
    distance : {"mahalanobis", "euclidean"}
        How the draws of the cluster means are grouped. Only the first is free of the columns'
        units.

    Returns
    -------
    Fit
        If the draws cannot be relabelled, its `identified` is False and its labels come from a
        label-free partition.
    """
    run = read_run(idata)
    return Fit(run, identify_clusters(run.draws, run.table, n_clusters, distance))
