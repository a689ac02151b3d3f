"""The result of a Bayesian fit."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesmix.families.tables import by_rows
from bayesmix.posterior import printed
from bayesmix.posterior.clustering import Clustering
from bayesmix.posterior.diagnose import loo
from bayesmix.posterior.diagnose.diagnostics import Diagnostics, diagnose
from bayesmix.posterior.export import identified_idata
from bayesmix.posterior.identify import count, label_free
from bayesmix.posterior.identify.classes import find_holdings
from bayesmix.posterior.identify.grouping import Grouping
from bayesmix.posterior.identify.identification import (
    NOT_IDENTIFIED,
    Identification,
    identify_clusters,
    identify_groups,
)
from bayesmix.posterior.identify.joining import CLASSES_ALONE, grow_trees
from bayesmix.posterior.identify.relabel import DISTANCES
from bayesmix.posterior.mixtures import Mixtures, all_components, filled_components
from bayesmix.posterior.predict import prediction, simulation
from bayesmix.posterior.predict.strays import stray_notes
from bayesmix.posterior.raw import Run, read_run
from bayesmix.posterior.summarise import parameters
from bayesmix.posterior.summarise.decisions import decisions
from bayesmix.posterior.summarise.tree import tree_table
from bayesmix.support import arviz_api
from bayesmix.support.arguments import whole_number
from bayesmix.support.fit_file import Groups
from bayesmix.support.panels import Panel
from bayesmix.support.threads import one_blas_thread


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Clustering):
    """A mixture's posterior, with its clusters numbered from 0 by falling weight.

    `bm.fit`, `bm.identify` and `bm.load` return one. Results are computed on first use. New rows
    may come in any form that `bm.fit` takes, are matched by column name, and may be incomplete.
    For a Dask collection, whatever has a value per row is a lazy collection of the same kind.
    """

    _run: Run
    _identification: Identification

    @cached_property
    def raw(self) -> Any:
        """All draws as they were sampled, in ArviZ's container."""
        return arviz_api.in_own_container(self._run.idata)

    @cached_property
    def idata(self) -> Any:
        """The relabelled draws in ArviZ's container; only label-free ones if not `identified`."""
        return identified_idata(self._run, self._identification)

    @property
    def max_clusters(self) -> int:
        """The most clusters allowed: a limit on groups, or else the number of components."""
        grouping = self._identification.grouping
        return (grouping and grouping.max_clusters) or self._run.draws.max_clusters

    @property
    def joined(self) -> bool:
        """Whether the clusters are groups of components, and not single ones."""
        return self._identification.grouping is not None

    @property
    def n_clusters_probs(self) -> pd.Series:
        """The share of draws with each count: its probability, unless `diagnostics` doubt it."""
        return count.frequencies(self._clusters.draws.n_clusters, "n_clusters")

    @cached_property
    def n_clusters_prior(self) -> pd.Series | None:
        """Its prior, by simulation; None for groups, or under a user's own concentration prior."""
        if self.joined:
            return None
        return count.simulate_prior(
            self._run.constants, self._run.layout, self.table.effective_size
        )

    @property
    def n_components_probs(self) -> pd.Series | None:
        """The posterior of the number of components, empty ones included, if it has a prior."""
        drawn = self._run.posterior.get("n_components")
        return None if drawn is None else count.frequencies(drawn.values, "n_components")

    @property
    def cap_binds(self) -> bool:
        """Whether the clusters come so near `max_clusters` that there may be more of them."""
        return bool(count.binding_cap(self._run, self._identification))

    @property
    def identified(self) -> bool:
        """Whether the draws could be relabelled, so that clusters have parameters."""
        return self._identification.identified

    @property
    def non_permutation_rate(self) -> float:
        """The share of draws with `n_clusters` clusters that could not be relabelled.

        For a consensus, the share of all draws that lack a component for one of its groups.
        """
        return self._identification.non_permutation_rate

    @cached_property
    def diagnostics(self) -> Diagnostics:
        """Whether the chains and the relabelling worked."""
        strays = self.strays if self.table.store.is_local else pd.Index([])
        return replace(self._verdict, notes=(*stray_notes(strays), *self._verdict.notes))

    @cached_property
    def _verdict(self) -> Diagnostics:
        """Without the strays, which take a pass over the rows."""
        return diagnose(self._run, self._identification)

    @property
    def decisions(self) -> pd.DataFrame:
        """Each automatic choice: `what`, for which `column`, `why`, and its `override`, if any."""
        return decisions(self.schema, self._run.decisions)

    @cached_property
    def partition(self) -> pd.Series:
        """The partition of least expected variation of information, over every cluster count."""
        self.table.require_all_rows("partition", "Use labels instead.")
        return label_free.least_variation(filled_components(self._clusters.draws), self.table)

    def co_clustering(self, max_rows: int = 1000) -> pd.DataFrame:
        """The probability that two rows share a cluster, for a sample of at most `max_rows`."""
        clusters = filled_components(self._clusters.draws)
        return label_free.co_clustering(clusters, self.table, max_rows)

    @cached_property
    def tree(self) -> pd.DataFrame:
        """How a central draw's components join into groups, and those into fewer.

        A row for each component, and then for each join of the nodes `left` and `right`, with its
        `separation` and the `n_groups` that it leaves. `cluster` is the one that holds all of a
        node, if any does, and `stray` marks what was left out of the clusters.
        """
        return tree_table(self._clusters, self._grouping.trees)

    def cut(self, n_clusters: int) -> "Fit":
        """The fit with every draw's components joined into this many groups, without sampling.

        Fewer groups than are reported joins further, and more undoes the last joins. A cut
        follows each draw's own tree, so it need not match a consensus of as many groups.
        """
        grouping = replace(self._grouping, n_clusters=whole_number("n_clusters", n_clusters, 1))
        found = identify_groups(grouping, self._run.table, "mahalanobis")
        return replace(self, _identification=found)

    @cached_property
    def _grouping(self) -> Grouping:
        return self._identification.grouping or join_components(self._run)

    def summary(self, probability: float = 0.95) -> pd.DataFrame:
        """Posterior means, standard deviations and central intervals of the cluster parameters.

        The index is (cluster, parameter, variable). A `spread` is a variable's standard deviation
        within the cluster. If not `identified`, it warns and describes label-free quantities.
        """
        if self.identified:
            return parameters.summary(self._clusters, probability)
        warnings.warn(NOT_IDENTIFIED, stacklevel=2)
        return parameters.label_free_summary(self._run.label_free, probability)

    @cached_property
    def relevance(self) -> pd.DataFrame:
        """Variables by falling `score`, the share of their variance that lies between clusters.

        `lower` and `upper` bound its 95% interval. Under shrinkage, `shrinkage` is the posterior
        median of lambda, which is near zero for an irrelevant variable.
        """
        table, shrinkage = super().relevance, self._run.posterior.get("shrinkage")
        if shrinkage is not None and shrinkage.dims[2:] == ("feature",):
            medians = np.median(shrinkage.values.reshape(-1, len(self.schema.continuous)), axis=0)
            table["shrinkage"] = pd.Series(medians, self.schema.continuous)
        return table

    def log_density_draws(self, data: Any) -> pd.DataFrame:
        """The log density of each new row under each of the draws that `log_density` averages."""
        each = partial(prediction.log_density_draws, self._density_scorer)
        return by_rows(each, data, self.schema)

    def posterior_predictive(
        self, n_draws: int = 100, max_rows: int = 2000, random_seed: Any = None
    ) -> Any:
        """Replicates of the table beside its rows, at most `max_rows`, in ArviZ's container."""
        mixtures = all_components(self._run.draws)
        return simulation.posterior_predictive(mixtures, self.table, n_draws, max_rows, random_seed)

    def loo(self, n_draws: int | None = None) -> Any:
        """Pareto-smoothed leave-one-out cross-validation, as ArviZ's `ELPDData`.

        It uses `n_draws` evenly spaced draws: by default all, or fewer for a large table. A row of
        weight w counts as w rows, and has w pointwise values.
        """
        self.table.require_all_rows("loo", "Score held-out rows with log_density instead.")
        return loo.leave_rows_out(all_components(self._run.draws), self.table, n_draws).for_arviz()

    @property
    def _clusters(self) -> Mixtures:
        return self._identification.clusters

    def _to_groups(self) -> Groups:
        groups = arviz_api.groups(self._run.idata)
        sizes = ("chain", "draw", "component"), self._run.draws.sizes  # pm.sample's are objects.
        groups["sample_stats"] = groups["sample_stats"].assign(sizes=sizes)
        return groups | {"identification": self._identification.to_dataset()}

    def _panel(self) -> Panel:
        return printed.panel(self, self.diagnostics)

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickling the views of the raw draws would copy them several times over.
        return restore, (self._to_groups(),)


def restore(groups: Groups) -> Fit:
    """The fit that was saved or pickled as these groups."""
    raw = dict(groups)
    decided = raw.pop("identification")
    run = read_run(xr.DataTree.from_dict(raw))  # Prediction does without importing ArviZ.
    return Fit(run.table, run, Identification.from_dataset(decided, run.draws))


@one_blas_thread()
def identify(
    idata: Any,
    n_clusters: int | None = None,
    distance: str = "mahalanobis",
    join: bool | None = None,
) -> Fit:
    """Count the clusters and undo label switching.

    Parameters
    ----------
    idata : InferenceData or DataTree
        What `bm.sample` or `pm.sample` returned for a bayesmix model.
    n_clusters : int, optional
        The number of clusters to describe. The default is the posterior mode, or where draws
        differ on their groups, that of their consensus. When joining, every draw is cut into this
        many groups; otherwise it picks the draws that have this many.
    distance : {"mahalanobis", "euclidean"}
        How the draws of the cluster means are grouped. Only the first is free of the columns'
        units.
    join : bool, optional
        Whether clusters are groups of components with no dip in density between them. The
        default is True for the draws of `bm.fit(table)`, and False for those of a model. The
        components of a class of `known_labels` are joined in any case.
        A mixture of mixtures with sparse subweights is joined, unless that would change nothing.

    Returns
    -------
    Fit
        If the draws cannot be relabelled, its `identified` is False and its labels come from a
        label-free partition.
    """
    if distance not in DISTANCES:
        raise ValueError(f"distance must be 'mahalanobis' or 'euclidean', not {distance!r}.")
    if join is not None and not isinstance(join, bool | np.bool_):
        raise TypeError(f"join must be True, False or None, not {join!r}.")
    if n_clusters is not None:
        n_clusters = whole_number("n_clusters", n_clusters, 1)
    run = read_run(idata)
    is_open = join is None and n_clusters is None and run.grouping is None
    join = run.joins if join is None else join
    if not (join or run.table.known):
        return Fit(run.table, run, identify_clusters(run.draws, run.table, n_clusters, distance))
    asked = run.grouping or {}
    cut = n_clusters or asked.get("n_clusters"), asked.get("max_clusters")
    grouping = join_components(run, *cut, bar=None if join else CLASSES_ALONE)
    if is_open and join and grouping.is_idle:
        # As components, the clusters stay variables of the model.
        found = identify_clusters(run.draws, run.table, None, distance)
        if found.identified:
            return Fit(run.table, run, found)
    return Fit(run.table, run, identify_groups(grouping, run.table, distance))


def join_components(
    run: Run,
    n_clusters: int | None = None,
    max_clusters: int | None = None,
    bar: float | None = None,
) -> Grouping:
    held = find_holdings(run.with_classes, run.table) if run.with_classes else None
    trees = grow_trees(run.draws, run.table, held, bar)
    return Grouping(run.draws, trees, n_clusters, max_clusters)
