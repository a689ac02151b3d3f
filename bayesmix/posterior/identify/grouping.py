"""Where the trees of components are cut."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import xarray as xr

from bayesmix.posterior.draws import Draws, GroupDraws
from bayesmix.posterior.identify.joining import Trees
from bayesmix.support.arrays import Integers
from bayesmix.support.panels import counted

FEWEST_WITH_ENOUGH = 0.5
_NEGLIGIBLE = 0.01


def require_room_for_classes(n_classes: int, n_clusters: int | None, most: int | None) -> None:
    for name, count in {"n_clusters": n_clusters, "max_clusters": most}.items():
        if count and count < n_classes:
            raise ValueError(
                f"{name} is {count}, but known_labels has {n_classes} classes, and two classes "
                "never share a cluster."
            )


@dataclass(frozen=True, eq=False)
class Grouping:
    """Each draw is cut at its own bar, into at most `max_clusters`, or else into `n_clusters`."""

    components: Draws
    trees: Trees
    n_clusters: int | None = None
    max_clusters: int | None = None

    def __post_init__(self) -> None:
        if self.trees.classes is not None:
            require_room_for_classes(
                self.trees.classes.max() + 1, self.n_clusters, self.max_clusters
            )
        if self.n_clusters is None:
            return
        wanted, counts = self.n_clusters, self._most_groups
        if not self.can_cut(wanted):
            most = int(np.quantile(counts, 1 - FEWEST_WITH_ENOUGH, method="higher"))
            whole = "" if self.trees.classes is None else " once each known class is whole"
            raise ValueError(
                f"These draws cannot be cut into {wanted} groups: most of them have only "
                f"{counted(most, 'component')}{whole}, or fewer. Ask for at most {most}, or "
                f"sample again with bm.fit(data, n_clusters={wanted})."
            )

    @property
    def is_idle(self) -> bool:
        """Whether hardly any draw has components to join."""
        return bool(np.mean(self.trees.n_groups < self.components.n_clusters.ravel()) < _NEGLIGIBLE)

    def can_cut(self, n_clusters: int) -> bool:
        return bool(np.mean(self._most_groups >= n_clusters) >= FEWEST_WITH_ENOUGH)

    @property
    def _most_groups(self) -> Integers:
        return self.trees.most_groups(self.components.n_clusters.ravel())

    @cached_property
    def draws(self) -> GroupDraws:
        counts = self.trees.n_groups
        if self.n_clusters:
            counts = np.minimum(self._most_groups, self.n_clusters)
        elif self.max_clusters:
            counts = np.minimum(counts, self.max_clusters)
        sizes = self.components.sizes.reshape(len(counts), -1)
        return GroupDraws.joining(
            self.components, self.trees.labels(sizes, counts), self.trees.classes
        )

    def to_dataset(self) -> xr.Dataset:
        cut = {"n_clusters": self.n_clusters or 0, "max_clusters": self.max_clusters or 0}
        return self.trees.to_dataset().assign(cut)

    @classmethod
    def from_dataset(cls, stored: xr.Dataset, components: Draws) -> Self:
        trees = Trees.from_dataset(stored)
        if len(trees.n_groups) != components.n_clusters.size:
            raise ValueError("the joined groups are not those of the draws")
        cut = (stored[name].item() or None for name in ("n_clusters", "max_clusters"))
        return cls(components, trees, *cut)
