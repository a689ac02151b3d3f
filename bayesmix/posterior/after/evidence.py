"""What the first step says of each row's cluster, apart from the clusters' shares."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesmix.data.table import Table
from bayesmix.posterior.mixtures import Mixtures
from bayesmix.posterior.predict.scoring import Scorer
from bayesmix.support.arrays import Floats, Integers

# So many rows tell how an estimate moves with the draws, however many more there are.
_MOST_FOLLOWED = 10_000
_ROW_DRAWS, _FEWEST_DRAWS, _MOST_DRAWS = 500_000, 24, 100
_TINY = 1e-300


@dataclass(frozen=True, eq=False)
class FirstStep:
    """The clusters as they are reported, and as each of some equally plausible draws has them."""

    clusters: Mixtures
    draws: Scorer
    weights: Floats  # (draw, cluster), of any number of draws
    names: tuple[str, ...]
    is_estimate: bool = False  # Then `clusters` is one mixture, around which the draws lie.

    @classmethod
    def of_posterior(cls, clusters: Mixtures, n_rows: int, names: Iterable[Any]) -> "FirstStep":
        most = int(np.clip(_ROW_DRAWS / n_rows, _FEWEST_DRAWS, _MOST_DRAWS))
        return cls(
            clusters,
            Scorer.of(clusters.for_rows(n_rows, most)),
            clusters.weights,
            tuple(map(str, names)),
        )


@dataclass(frozen=True, eq=False)
class Counts:
    """A row stands for `copies` rows that were observed, each with the sampling weight `scales`."""

    copies: Floats
    scales: Floats

    @classmethod
    def of(cls, table: Table, is_sample: bool = False) -> "Counts":
        """With `is_sample`, the table's weights say how many unseen rows each one stands for."""
        weights = table.row_weights.astype(float)
        if is_sample:
            return cls(np.ones(len(weights)), weights)
        scales = table.copy_powers
        return cls(weights, np.ones(len(weights)) if scales is None else scales)

    @property
    def weights(self) -> Floats:
        return self.copies * self.scales

    @property
    def size(self) -> float:
        """Kish's effective number of rows."""
        return float(self.weights.sum() ** 2 / (self.weights @ self.scales))

    def take(self, rows: Integers) -> "Counts":
        """Rescaled, so that their weights add up to their effective number."""
        taken = Counts(self.copies[rows], self.scales[rows])
        return Counts(taken.copies, taken.scales * (taken.size / taken.weights.sum()))


@dataclass(frozen=True, eq=False)
class Evidence:
    """Each cluster's density at each row, up to a factor for the row."""

    densities: Floats  # (cluster, row)
    counts: Counts
    # Some rows are followed through the draws, and each stands for `multiples` of its own weight.
    followed: Integers
    multiples: Floats
    drawn: Floats  # (draw, cluster, followed row)

    @classmethod
    def of(cls, first: FirstStep, table: Table, rows: Integers, counts: Counts) -> "Evidence":
        """Of some of the table's rows, with their own counts. A known label binds."""
        values, known = table.values[rows], table.known_classes(rows)
        followed, multiples = np.arange(len(values)), np.ones(len(values))
        if len(values) > _MOST_FOLLOWED:
            chances = counts.weights / counts.weights.sum()
            times = np.random.default_rng(0).multinomial(_MOST_FOLLOWED, chances)
            followed = np.flatnonzero(times)
            multiples = times[followed] / (_MOST_FOLLOWED * chances[followed])
        shape = (first.draws.n_draws, first.clusters.n_clusters)
        densities, drawn = np.empty((shape[1], len(values))), np.empty((*shape, len(followed)))
        for block, shares in first.draws.shares(values, known=known):
            inside = slice(*followed.searchsorted([block.start, block.stop]))
            drawn[..., inside] = shares[followed[inside] - block.start].transpose(1, 2, 0)
            densities[:, block] = _midmean(shares.swapaxes(1, 2)).T
        weights = first.draws.cluster_weights
        drawn /= weights[..., None]
        densities /= _midmean(weights.T)[:, None]
        if first.is_estimate:
            densities = Scorer.of(first.clusters).membership(values).T / first.clusters.weights.T
        return cls(densities + _TINY, counts, followed, multiples, drawn + _TINY)

    @property
    def followed_weights(self) -> Floats:
        return self.multiples * self.counts.weights[self.followed]

    def take(self, rows: Integers) -> "Evidence":
        """Of the rows at these rising positions."""
        at = np.searchsorted(self.followed, rows).clip(max=len(self.followed) - 1)
        kept = np.flatnonzero(self.followed[at] == rows)
        densities, drawn = self.densities.take(rows, axis=1), self.drawn.take(at[kept], axis=2)
        return Evidence(densities, self.counts.take(rows), kept, self.multiples[at[kept]], drawn)


def between_draws(shifts: Floats) -> Floats:
    """The covariance that the first step adds, from how each draw moves the estimates."""
    n_draws, offsets = len(shifts), shifts - shifts.mean(axis=0)
    return offsets.T @ offsets * (1 + 1 / n_draws) / max(n_draws - 1, 1)


def _midmean(values: Floats) -> Floats:
    """The mean of the middle half, along the last axis.

    Estimates under single draws are flattened by the draws' scatter. Those under their plain mean
    are inflated, by the few draws in which overlapping clusters nearly merge.
    """
    ordered, n = np.array(values, order="C"), values.shape[-1]
    ordered.sort()
    is_middle = np.abs(np.arange(n) - (n - 1) / 2) <= max(n / 4, 0.5)
    return ordered @ (is_middle / is_middle.sum())
