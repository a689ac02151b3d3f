"""A choice of draws and of clusters within them, gathered only when it is read."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesmix.posterior.draws import Draws, Floats, Integers

# A cluster with fewer rows is an outlier or two, not a group.
FEWEST_ROWS = 3


def evenly_spaced(total: int, wanted: int) -> Integers:
    """At most `wanted` positions out of `total`, each the middle of an equal stretch."""
    count = min(total, wanted)
    return (2 * np.arange(count) + 1) * total // (2 * count)


@dataclass(frozen=True, eq=False)
class Mixtures:
    """D mixtures of K clusters: cluster k of the d-th is `slots[d, k]` in draw `numbers[d]`.

    Every property starts with the axes (D, K). Weights are renormalised over the chosen slots.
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
    def n_entries(self) -> int:
        """How many numbers describe one mixture, which measures the work of scoring a row."""
        draws = self.draws
        n_members, *block = draws.precisions.shape[3:]
        per_member = (block[0] + 2) * block[1] + 20
        others = draws.probabilities.shape[-1] + 3 * draws.rates.shape[-1]
        return self.n_clusters * n_members * (per_member + others)

    def subset(self, positions: Integers | slice) -> "Mixtures":
        return Mixtures(self.draws, self.numbers[positions], self.slots[positions])

    def thinned(self, wanted: int) -> "Mixtures":
        return self if wanted >= len(self) else self.subset(evenly_spaced(len(self), wanted))

    def reordered(self, order: Integers) -> "Mixtures":
        """The same draws with cluster k taken from position `order[..., k]`."""
        order = np.broadcast_to(order, (len(self), order.shape[-1]))
        return replace(self, slots=np.take_along_axis(self.slots, order, axis=1))

    def gather(self, values: np.ndarray) -> np.ndarray:
        """Pick these clusters from an array over (chain, draw, component, ...)."""
        chain, draw = np.divmod(self.numbers[:, None], self.draws.n_draws)
        return values[chain, draw, self.slots]

    @cached_property
    def sizes(self) -> Integers:
        return self.gather(self.draws.sizes)

    @cached_property
    def log_weights(self) -> Floats:
        logs = self.gather(self.draws.log_weights)
        logs -= logs.max(axis=1, keepdims=True)
        return logs - np.log(np.exp(logs).sum(axis=1, keepdims=True))

    @property
    def weights(self) -> Floats:
        return np.exp(self.log_weights)

    @property
    def log_subweights(self) -> Floats:
        return self.gather(self.draws.log_subweights)

    @property
    def member_means(self) -> Floats:
        return self.gather(self.draws.means)

    @property
    def member_precisions(self) -> Floats:
        return self.gather(self.draws.precisions)

    @property
    def probabilities(self) -> Floats:
        return self.gather(self.draws.probabilities)

    @property
    def rates(self) -> Floats:
        return self.gather(self.draws.rates)

    @cached_property
    def means(self) -> Floats:
        """The mean of each whole cluster, sum_l w_l mu_l."""
        return self.over_members(self.member_means)

    def over_members(self, values: Floats) -> Floats:
        """Average an array over (D, K, L, ...) within each cluster."""
        if not self.draws.nested:
            return values[:, :, 0]
        return np.einsum("dkl,dkl...->dk...", np.exp(self.log_subweights), values)


def all_components(draws: Draws) -> Mixtures:
    """Every draw with every component of positive weight, the empty ones included."""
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
    return Mixtures(draws, numbers, slots)
