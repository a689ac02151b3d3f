"""A choice of draws and of clusters within them, gathered only when it is read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from bayesmix.data.declarations import CATEGORICAL
from bayesmix.families.base.draws import FamilyDraws
from bayesmix.families.base.spec import Layout
from bayesmix.posterior.draws import NO_GROUP, Draws, GroupDraws
from bayesmix.support.arguments import available_cores
from bayesmix.support.arrays import Booleans, Floats, Integers
from bayesmix.support.threads import stoppable_pool

Result = TypeVar("Result")

# A cluster with fewer rows is an outlier or two, not a group.
FEWEST_ROWS = 3
_SCORING_BUDGET, _INVERSION_BUDGET = 6e9, 2e8
_COLUMN_BUDGET = 2_000_000
_FEWEST_DRAWS, _MOST_DRAWS = 8, 250
_ENTRIES_AT_ONCE = 2_000_000
_LEAST_CHANCE = 1e-12


def evenly_spaced(total: int, wanted: int) -> Integers:
    """At most `wanted` positions out of `total`, each the middle of an equal stretch."""
    count = min(total, wanted)
    return (2 * np.arange(count) + 1) * total // (2 * count)


@dataclass(frozen=True, eq=False)
class Mixtures:
    """D mixtures of K clusters: cluster k of the d-th is `slots[d, k]` in draw `numbers[d]`.

    Every array starts with the axes (D, K), and `mixtures[role]` with (D, K, member). Weights are
    renormalised over the chosen slots. Families see this as `families.base.draws.Clusters`.
    """

    draws: Draws
    numbers: Integers
    slots: Integers

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def n_clusters(self) -> int:
        return self.slots.shape[1]

    @property
    def n_members(self) -> int:
        return self.draws.n_members

    @property
    def is_consensus(self) -> bool:
        """Whether the clusters are those on which the draws agree, and not the draws' own."""
        return self._slotted is not self.draws

    @property
    def n_rows(self) -> int:
        return int(self.draws.sizes[0, 0].sum())

    @property
    def n_entries(self) -> int:
        """How many numbers describe one mixture, which measures the work of scoring a row."""
        per_member = 20 + sum(part.n_entries for part in self.draws.parts)
        return self.n_clusters * self.n_members * per_member

    def subset(self, positions: Integers | slice) -> "Mixtures":
        return replace(self, numbers=self.numbers[positions], slots=self.slots[positions])

    def thinned(self, wanted: int) -> "Mixtures":
        return self if wanted >= len(self) else self.subset(evenly_spaced(len(self), wanted))

    def on_threads(self, work: Callable[["Mixtures"], Result], step: int) -> list[Result]:
        """For each stretch of so many draws, in order."""
        stretches = [self.subset(slice(at, at + step)) for at in range(0, len(self), step)]
        with stoppable_pool(min(self.draws.cores or available_cores(), available_cores())) as pool:
            return list(pool.map(work, stretches))

    def for_rows(self, n_rows: int, most: int = _MOST_DRAWS) -> "Mixtures":
        """Evenly spaced draws, fewer for a larger table, whose posterior is the tighter for it.

        `n_rows` counts the fitted rows, never those to predict, so that what is said of a row does
        not depend on the rows that come with it.
        """
        # Preparing a dense component costs as much as scoring a few rows per variable.
        work = self.ungrouped()[0].n_entries * max(n_rows, 10 * self._order)
        return self.thinned(int(np.clip(_SCORING_BUDGET / work, _FEWEST_DRAWS, most)))

    def for_variances(self, most: int) -> "Mixtures":
        """Evenly spaced draws, as many as can be inverted quickly."""
        work = self.n_entries * self._order
        return self.thinned(int(np.clip(_INVERSION_BUDGET / work, 100, most)))

    def for_columns(self, most: int) -> "Mixtures":
        """As `for_variances`, and fewer still if their axes stand for very many columns."""
        layout = self.draws.layout
        if layout.sampled is not layout:
            most = min(most, max(_COLUMN_BUDGET // layout.n_columns, 100))
        return self.for_variances(most)

    def reordered(self, order: Integers) -> "Mixtures":
        """The same draws with cluster k taken from position `order[..., k]`."""
        order = np.broadcast_to(order, (len(self), order.shape[-1]))
        return replace(self, slots=np.take_along_axis(self.slots, order, axis=1))

    def ungrouped(self) -> tuple["Mixtures", Integers]:
        """The clusters' components, and the cluster of each; NO_GROUP for one that only pads."""
        return self, np.broadcast_to(np.arange(self.n_clusters), self.slots.shape)

    def in_stretches(self) -> list["Mixtures"]:
        """The draws in turn, as many at a time as can be gathered with their padding."""
        return [self]

    @cached_property
    def sizes(self) -> Integers:
        return self._pick(self._slotted.sizes, self.slots)

    @property
    def classes(self) -> Integers | None:
        """With known labels, each cluster's class."""
        return None if self.draws.classes is None else self._pick(self.draws.classes, self.slots)

    @cached_property
    def log_weights(self) -> Floats:
        logs = self._pick(self._slotted.log_weights, self.slots)
        logs -= logs.max(axis=1, keepdims=True)
        return logs - np.log(np.exp(logs).sum(axis=1, keepdims=True))

    @property
    def weights(self) -> Floats:
        return np.exp(self.log_weights)

    @cached_property
    def log_shares(self) -> Floats:
        """Of each member in its cluster."""
        return self._pick(self.draws.log_shares, self.slots)

    def __getitem__(self, role: str) -> Floats:
        return self.gather(role, lambda values: values)

    def gather(self, role: str, view: Callable[[Floats], Floats]) -> Floats:
        values = view(self.draws.parameters[role])
        if values.strides[2]:
            return self._pick(values, self.slots)
        # What all components share is copied once for each draw.
        shared = self._pick(values, self.slots[:, :1])
        return np.broadcast_to(shared, self.slots.shape + shared.shape[2:])

    def recorded(self, part: FamilyDraws) -> dict[str, Floats]:
        """One family's parameters, for the cells as they were recorded."""
        parameters = {role: self[role] for role in part.family.parameters}
        return parameters if self.draws.includes_rounding else part.with_rounding(parameters)

    def pick(self, values: np.ndarray) -> np.ndarray:
        """From (chain, draw, component, member, ...) to (D, K, L, ...)."""
        return self._pick(values, self.slots)

    def measured(self, names: Sequence[str]) -> Floats | None:
        draws = self.draws
        if not names or names[0] not in draws.measurements:
            return None
        if draws.lacking is None and draws.indicators.keys().isdisjoint(names):
            return None
        chances = np.ones((*self.log_shares.shape, len(names)))
        if draws.lacking is not None:
            chances -= self.pick(draws.lacking)[..., [draws.measurements[name] for name in names]]
        for j, name in enumerate(names):
            for column in draws.indicators.get(name, ()):
                part, parameters = self._categories
                chances[..., j] *= part.densities(parameters, column, np.zeros(1))[..., 0]
        return chances.clip(_LEAST_CHANCE)

    @cached_property
    def _categories(self) -> tuple[FamilyDraws, dict[str, Floats]]:
        part = next(part for part in self.draws.parts if part.family.kind == CATEGORICAL)
        return part, self.recorded(part)

    def average(self, values: Floats, names: Sequence[str] = ()) -> Floats:
        if values.shape[2] == 1:
            return values[:, :, 0]
        if (measured := self.measured(names)) is not None:
            return self.average(values * measured) / self.average(measured)
        return np.einsum("dkl,dkl...->dk...", np.exp(self.log_shares), values)

    @property
    def _slotted(self) -> Draws:
        """The draws whose clusters `slots` counts."""
        return self.draws

    @property
    def _order(self) -> int:
        return max(part.order for part in self.draws.parts)

    def _pick(self, values: np.ndarray, slots: Integers) -> np.ndarray:
        chain, draw = np.divmod(self.numbers[:, None], self.draws.n_draws)
        return values[chain, draw, slots]


@dataclass(frozen=True, eq=False)
class GroupMixtures(Mixtures):
    """Mixtures whose clusters are groups. A group's members are those of its components."""

    draws: GroupDraws
    consensus: GroupDraws | None = None  # if the clusters are not the draws' own groups

    @property
    def owners(self) -> Integers:
        """Over (draw, component), the cluster or NO_GROUP."""
        return np.where(self._belongs.any(axis=1), self._belongs.argmax(axis=1), NO_GROUP)

    @property
    def _slotted(self) -> GroupDraws:
        return self.consensus or self.draws

    @cached_property
    def _belongs(self) -> Booleans:
        """Over (draw, cluster, component)."""
        return self._slotted.labels[self.numbers, None] == self.slots[..., None]

    @cached_property
    def _padded(self) -> tuple[Mixtures, Booleans]:
        """Equally many components for each cluster in turn, and which of them are its own."""
        slots, is_own = self._listed(self._belongs)
        return Mixtures(self.draws.sampled, self.numbers, slots.reshape(len(self), -1)), is_own

    def _listed(self, wanted: Booleans) -> tuple[Integers, Booleans]:
        """The wanted slots along the last axis, padded with a component that is in some group."""
        slots = np.argsort(~wanted, axis=-1, kind="stable")[..., : wanted.sum(axis=-1).max()]
        is_own = np.take_along_axis(wanted, slots, axis=-1)
        spare = self._slotted.labels[self.numbers].argmax(axis=1)
        return np.where(is_own, slots, spare.reshape(-1, *[1] * (slots.ndim - 1))), is_own

    @property
    def n_members(self) -> int:
        return int(self._belongs.sum(axis=2).max()) * self.draws.n_members

    def ungrouped(self) -> tuple[Mixtures, Integers]:
        slots, is_own = self._listed(self._belongs.max(axis=1))
        clusters = np.take_along_axis(self._belongs.argmax(axis=1), slots, axis=1)
        components = Mixtures(self.draws.sampled, self.numbers, slots)
        return components, np.where(is_own, clusters, NO_GROUP)

    def in_stretches(self) -> list[Mixtures]:
        step = max(1, _ENTRIES_AT_ONCE // self.n_entries)
        return [self.subset(slice(at, at + step)) for at in range(0, len(self), step)]

    @cached_property
    def log_shares(self) -> Floats:
        components, is_own = self._padded
        logs = np.where(is_own, components.log_weights.reshape(is_own.shape), -np.inf)
        logs[~is_own[..., 0], 0] = 0  # An empty group needs moments too.
        logs -= np.logaddexp.reduce(logs, axis=2, keepdims=True)
        return self._by_cluster(logs.reshape(len(self), -1, 1) + components.log_shares)

    def pick(self, values: np.ndarray) -> np.ndarray:
        return self._by_cluster(self._padded[0].pick(values))

    def gather(self, role: str, view: Callable[[Floats], Floats]) -> Floats:
        return self._by_cluster(self._padded[0].gather(role, view))

    def _by_cluster(self, values: Floats) -> Floats:
        return values.reshape(*self.slots.shape, -1, *values.shape[3:])


def mixtures_of(draws: Draws, numbers: Integers, slots: Integers) -> Mixtures:
    if isinstance(draws, GroupDraws):
        return GroupMixtures(draws, numbers, slots)
    return Mixtures(draws, numbers, slots)


def regrouped(draws: GroupDraws, numbers: Integers, owners: Integers) -> GroupMixtures:
    """These draws with their components in other clusters, as `GroupMixtures.owners` has them."""
    names = (owners[:, None] == np.arange(owners.max() + 1)[:, None]).argmax(axis=2)
    labels = np.full(draws.labels.shape, NO_GROUP)
    labels[numbers] = np.where(owners == NO_GROUP, NO_GROUP, np.take_along_axis(names, owners, 1))
    consensus = GroupDraws.joining(draws.sampled, labels)
    slots = np.take_along_axis(consensus.labels[numbers], names, axis=1)
    return GroupMixtures(draws, numbers, slots, consensus)


def one_mixture(layout: Layout, roles: Mapping[str, Floats], n_rows: int) -> Mixtures:
    """An estimate as a posterior of one draw, with its components in the order given.

    `roles` has the log weights and the parameters, which describe the cells as they were recorded.
    """
    drawn = {role: np.asarray(values)[None, None] for role, values in roles.items()}
    sizes = np.maximum(np.rint(n_rows * np.exp(drawn["log_weights"])), 1).astype(np.int64)
    draws = Draws.of(layout, drawn, sizes, np.zeros((1, 1)))
    return filled_components(replace(draws, includes_rounding=True))


def all_components(draws: Draws) -> Mixtures:
    """Every draw with every component of positive weight, the empty ones included."""
    draws = draws.components
    log_weights = draws.log_weights.reshape(-1, draws.max_clusters)
    width = np.isfinite(log_weights).sum(axis=1).max()
    slots = np.argsort(-log_weights, axis=1, kind="stable")[:, :width]
    return Mixtures(draws, np.arange(len(slots)), slots)


def filled_components(draws: Draws, n_clusters: int | None = None) -> Mixtures:
    """The draws with this many clusters, less their empty components.

    With no count, every draw, padded to the largest count with empty components.
    """
    counts = draws.n_clusters.ravel()
    numbers = np.arange(counts.size) if n_clusters is None else np.flatnonzero(counts == n_clusters)
    empty = draws.sizes.reshape(counts.size, -1)[numbers] == 0
    slots = np.argsort(empty, axis=1, kind="stable")[:, : n_clusters or counts.max()]
    return mixtures_of(draws, numbers, slots)
