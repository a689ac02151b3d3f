"""The expected variation of information (VI) from a partition, and a search for its minimum.

With f(n) = n log n, a partition with group sizes n_g that shares n_gk rows with component k of a
draw is at distance (sum f(n_g) - 2 sum f(n_gk) + sum f(n_k)) / N from that draw.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import xlogy

from bayesmix.support.arrays import Floats, Integers

_MAX_STEPS = 50
_TOLERANCE = 1e-9


def _f(counts: Floats) -> Floats:
    return xlogy(counts, counts)


@dataclass(frozen=True)
class Allocations:
    """Sampled partitions: `counts[i]` copies of row `rows[i]` are in `cells[i]`.

    A cell is one component of one draw. Row j has `weights[j]` copies, which move together.
    """

    rows: Integers
    cells: Integers
    counts: Floats
    weights: Floats
    n_draws: int
    n_cells: int

    def tables(self, labels: Integers) -> tuple[Floats, Floats]:
        """The size of each group, and its overlap with each cell; a spare group comes last."""
        n_groups = labels.max() + 2
        overlap = np.bincount(
            labels[self.rows] * self.n_cells + self.cells, self.counts, n_groups * self.n_cells
        )
        sizes = np.bincount(labels, self.weights, n_groups)
        return np.asarray(sizes, float), np.asarray(overlap, float).reshape(n_groups, -1)

    def loss(self, labels: Integers) -> float:
        """N times the expected VI, less a constant."""
        return self._loss(*self.tables(labels))

    def _loss(self, sizes: Floats, overlap: Floats) -> float:
        return float(_f(sizes).sum() - 2 * _f(overlap).sum() / self.n_draws)

    def improve(self, labels: Integers, move_rows: bool = True) -> Integers:
        """Merge groups and move rows for as long as the loss falls."""
        for _ in range(_MAX_STEPS):
            labels = np.unique(labels, return_inverse=True)[1]
            better = self._merged(labels)
            if better is None and move_rows:
                better = self._moved(labels)
            if better is None:
                break
            labels = better
        return labels

    def _merged(self, labels: Integers) -> Integers | None:
        sizes, overlap = self.tables(labels)
        alone = [self._loss(size, shared) for size, shared in zip(sizes, overlap, strict=True)]
        changes = [
            (self._loss(sizes[g] + sizes[h], overlap[g] + overlap[h]) - alone[g] - alone[h], g, h)
            for g, h in combinations(range(len(sizes) - 1), 2)
        ]
        change, g, h = min(changes, default=(0.0, 0, 0))
        return np.where(labels == h, g, labels) if change < -_TOLERANCE else None

    def _moved(self, labels: Integers) -> Integers | None:
        sizes, overlap = self.tables(labels)
        costs = np.empty((len(sizes), len(labels)))
        for group, cost in enumerate(costs):
            inside = labels == group
            size = sizes[group] - inside * self.weights
            shared = overlap[group, self.cells] - inside[self.rows] * self.counts
            gain = np.bincount(self.rows, _f(shared + self.counts) - _f(shared), len(labels))
            cost[:] = _f(size + self.weights) - _f(size) - 2 * gain / self.n_draws
        savings = costs[labels, np.arange(len(labels))] - costs.min(axis=0)
        movers = np.flatnonzero(savings > 1e3 * _TOLERANCE)
        movers = movers[np.argsort(-savings[movers], kind="stable")]
        current = self._loss(sizes, overlap)
        # Each saving holds if that row alone moves. Try all at once, then the better half.
        while len(movers):
            proposal = labels.copy()
            proposal[movers] = costs[:, movers].argmin(axis=0)
            if self.loss(proposal) < current - _TOLERANCE:
                return proposal
            movers = movers[: len(movers) // 2]
        return None
