"""Choose the number of clusters and give every kept draw the same labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xarray as xr

from bayesmix.data.table import Table
from bayesmix.posterior.draws import Draws
from bayesmix.posterior.identify.label_free import align_to_partition
from bayesmix.posterior.identify.relabel import (
    DISTANCES,
    equal_chains,
    relabel,
    relabel_main_clusters,
)
from bayesmix.posterior.mixtures import Mixtures, filled_components
from bayesmix.support.arguments import whole_number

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

    @cached_property
    def chains(self) -> list[int]:
        """The chains that the results rest on."""
        draws = self.clusters.draws
        if not self.identified:
            return list(range(draws.n_chains))
        return np.unique(self.clusters.numbers // draws.n_draws).tolist()

    @property
    def dropped_chains(self) -> tuple[int, ...]:
        return tuple(c for c in range(self.clusters.draws.n_chains) if c not in self.chains)

    def to_dataset(self) -> xr.Dataset:
        return xr.Dataset(
            {
                "numbers": ("kept", self.clusters.numbers),
                "slots": (("kept", "cluster"), self.clusters.slots),
                "identified": int(self.identified),
                "non_permutation_rate": self.non_permutation_rate,
                "n_strays": self.n_strays,
            }
        )

    @classmethod
    def from_dataset(cls, stored: xr.Dataset, draws: Draws) -> "Identification":
        clusters = Mixtures(draws, stored["numbers"].values, stored["slots"].values)
        if not (clusters.sizes > 0).all():
            raise ValueError("the identified clusters are not those of the draws")
        verdict = (stored[name].item() for name in ("non_permutation_rate", "n_strays"))
        return cls(clusters, bool(stored["identified"]), *verdict)


def identify_clusters(
    draws: Draws, table: Table, n_clusters: int | None, distance: str
) -> Identification:
    """Relabel the draws with the chosen count, or failing that align them to one partition."""
    if distance not in DISTANCES:
        raise ValueError(f"distance must be 'mahalanobis' or 'euclidean', not {distance!r}.")
    candidates = filled_components(draws, _chosen_count(draws, n_clusters))
    relabelled, identified = relabel(candidates, distance)
    n_strays = 0
    if not identified and (partial := relabel_main_clusters(candidates, distance)):
        (relabelled, n_strays), identified = partial, True
    rate = 1 - len(relabelled) / len(candidates)
    clusters = equal_chains(relabelled) if identified else align_to_partition(candidates, table)
    by_weight = np.argsort(-clusters.weights.mean(axis=0), kind="stable")
    return Identification(clusters.reordered(by_weight), identified, rate, n_strays)


def _chosen_count(draws: Draws, n_clusters: int | None) -> int:
    visits = np.bincount(draws.n_clusters.ravel())
    if n_clusters is None:
        return int(visits.argmax())
    n_clusters = whole_number("n_clusters", n_clusters, 1)
    seen = np.flatnonzero(visits).tolist()
    if n_clusters not in seen:
        raise ValueError(
            f"No draw has {n_clusters} clusters. n_clusters can be {', '.join(map(str, seen))}: it "
            "picks among the counts that the sampler visited. To fit a given number, use fit_em."
        )
    return n_clusters
