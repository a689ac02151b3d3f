"""Choose the number of clusters and give every kept draw the same labels."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import xarray as xr

from bayesmix.data.table import Table
from bayesmix.posterior.draws import Draws
from bayesmix.posterior.identify.consensus import consensus_groups, needs_consensus
from bayesmix.posterior.identify.grouping import Grouping
from bayesmix.posterior.identify.label_free import align_to_partition
from bayesmix.posterior.identify.matching import FEW_UNMATCHED, match_by_rows, unmatched_share
from bayesmix.posterior.identify.relabel import (
    equal_chains,
    relabel,
    relabel_main_clusters,
)
from bayesmix.posterior.mixtures import (
    GroupMixtures,
    Mixtures,
    filled_components,
    mixtures_of,
    regrouped,
)

NOT_IDENTIFIED = (
    "The clusters are not identified, so they have no parameters. Labels, the number of clusters, "
    "relevance and densities are still valid; see `fit.diagnostics`."
)


@dataclass(frozen=True, eq=False)
class Identification:
    """All that identification decided. A saved fit stores it, rather than deciding again."""

    clusters: Mixtures
    identified: bool
    non_permutation_rate: float
    n_strays: int  # The last clusters, which are tiny and not told apart from each other.
    grouping: Grouping | None = None  # None if the clusters are components
    # If groups had to be matched by their rows, the share of rows that a draw labels as reported.
    agreement: float | None = None

    @cached_property
    def by_chain(self) -> Mixtures:
        """The identified draws in chains of equal length, as ArviZ needs them."""
        return equal_chains(self.clusters)

    @cached_property
    def chains(self) -> list[int]:
        """The chains that have enough of the identified draws."""
        draws = self.clusters.draws
        if not self.identified:
            return list(range(draws.n_chains))
        return np.unique(self.by_chain.numbers // draws.n_draws).tolist()

    @property
    def dropped_chains(self) -> tuple[int, ...]:
        return tuple(c for c in range(self.clusters.draws.n_chains) if c not in self.chains)

    def to_dataset(self) -> xr.Dataset:
        stored = xr.Dataset(
            {
                "numbers": ("kept", self.clusters.numbers),
                "slots": (("kept", "cluster"), self.clusters.slots),
                "identified": int(self.identified),
                "non_permutation_rate": self.non_permutation_rate,
                "n_strays": self.n_strays,
            }
        )
        if self.agreement is not None:
            stored["agreement"] = self.agreement
        if isinstance(self.clusters, GroupMixtures) and self.clusters.is_consensus:
            stored["owners"] = ("kept", "component"), self.clusters.owners
        return stored.merge(self.grouping.to_dataset()) if self.grouping else stored

    @classmethod
    def from_dataset(cls, stored: xr.Dataset, draws: Draws) -> "Identification":
        grouping = Grouping.from_dataset(stored, draws) if "keepers" in stored else None
        draws = grouping.draws if grouping else draws
        clusters = mixtures_of(draws, stored["numbers"].values, stored["slots"].values)
        if grouping and "owners" in stored:
            clusters = regrouped(grouping.draws, clusters.numbers, stored["owners"].values)
        if not (clusters.sizes > 0).all():
            raise ValueError("the identified clusters are not those of the draws")
        rate, n_strays = (stored[name].item() for name in ("non_permutation_rate", "n_strays"))
        agreement = stored["agreement"].item() if "agreement" in stored else None
        return cls(clusters, bool(stored["identified"]), rate, n_strays, grouping, agreement)


def identify_clusters(
    draws: Draws, table: Table, n_clusters: int | None, distance: str
) -> Identification:
    """Relabel the draws with the chosen count, or failing that align them to one partition."""
    candidates = filled_components(draws, _chosen_count(draws, n_clusters))
    relabelled, identified = relabel(candidates, distance)
    n_strays = 0
    if not identified and (partial := relabel_main_clusters(candidates, distance)):
        (relabelled, n_strays), identified = partial, True
    rate = 1 - len(relabelled) / len(candidates)
    clusters = equal_chains(relabelled) if identified else align_to_partition(candidates, table)
    return Identification(_by_weight(clusters), identified, rate, n_strays)


def identify_groups(grouping: Grouping, table: Table, distance: str) -> Identification:
    """Relabel the draws with the usual number of groups: by parameters, or else by rows.

    If the chains differ and those groups are a minority's, they give way to the consensus.
    """
    draws, agreement = grouping.draws, None
    candidates = filled_components(draws, _chosen_count(draws, grouping.n_clusters))
    shared = None
    if not (table.known or grouping.n_clusters) and needs_consensus(candidates, table):
        shared = consensus_groups(draws, table, grouping.max_clusters)
    if table.known and candidates.n_clusters <= table.n_classes + 1:
        relabelled, rate = candidates, 0.0
    elif shared and shared[0].n_clusters > 1:  # One group would hide that most draws have several.
        relabelled, rate, agreement = shared
    else:
        relabelled, identified = relabel(candidates, distance)
        rate = 1 - len(relabelled) / len(candidates)
        # Draws can leave one point in each cloud, and still put quite different rows in the groups.
        if not identified or rate + unmatched_share(relabelled, table) > FEW_UNMATCHED:
            relabelled, rate, agreement = match_by_rows(candidates, table)
    if (classes := relabelled.classes) is not None:  # A group of a class goes by that alone.
        relabelled = relabelled.reordered(np.argsort(classes, axis=1, kind="stable"))
    found = Identification(_by_weight(relabelled), True, rate, 0, grouping, agreement)
    # Where chains differ too much to be evened out, every matching draw still has its say.
    return found if found.dropped_chains else replace(found, clusters=_by_weight(found.by_chain))


def _by_weight(clusters: Mixtures) -> Mixtures:
    return clusters.reordered(np.argsort(-clusters.weights.mean(axis=0), kind="stable"))


def _chosen_count(draws: Draws, n_clusters: int | None) -> int:
    visits = np.bincount(draws.n_clusters.ravel())
    if n_clusters is None:
        return int(visits.argmax())
    seen = np.flatnonzero(visits).tolist()
    if n_clusters not in seen:
        raise ValueError(
            f"No draw has {n_clusters} clusters. n_clusters can be {', '.join(map(str, seen))}: it "
            "picks among the counts that the sampler visited. To fit a given number, give it to "
            "the default fit of the table, or to fit_em."
        )
    return n_clusters
