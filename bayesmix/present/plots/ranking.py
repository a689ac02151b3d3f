"""Which variables to draw when the caller names none."""

from itertools import combinations

import numpy as np
import pandas as pd

from bayesmix.present.any_result import Clustering
from bayesmix.present.plots.variables import drawn_rows
from bayesmix.support.arrays import Floats

_CANDIDATES = 12
_ROWS = 2000


def telling_variables(fit: Clustering, count: int, chosen: tuple[str, ...] = ()) -> list[str]:
    """`chosen`, then the variables that together keep the clusters furthest apart.

    The most relevant two can be near copies of each other, and so make a poor picture.
    Measurements come before discrete columns.
    """
    ranked = [name for name in fit.relevance.index if name not in chosen]
    continuous = set(fit.schema.continuous)
    candidates = [name for name in ranked if name in continuous][:_CANDIDATES]
    found = list(chosen)
    if fit.n_clusters > 1 and count > 1:
        found += _greedy(fit, candidates, found, count - len(found))
    rest = sorted((n for n in ranked if n not in found), key=lambda n: n not in candidates)
    added = (found + rest)[len(chosen) : count]
    return [*chosen, *sorted(added, key=fit.schema.columns.index)]


def _greedy(fit: Clustering, candidates: list[str], chosen: list[str], count: int) -> list[str]:
    given = [name for name in chosen if name in fit.schema.continuous]
    names, rows = given + candidates, drawn_rows(fit, _ROWS)
    values = fit.table.values[rows][:, [fit.schema.columns.index(name) for name in names]]
    groups = pd.DataFrame(values).groupby(fit.labels.to_numpy()[rows])
    residuals = np.nan_to_num(values - groups.transform("mean").to_numpy())
    spread = np.sqrt(np.square(residuals).mean(axis=0))
    spread[spread == 0] = 1
    means, sizes = groups.mean().to_numpy() / spread, groups.size().to_numpy()
    within = (residuals / spread).T @ (residuals / spread) / len(rows) + 1e-6 * np.eye(len(names))
    gaps = np.nan_to_num(means[:, None] - means)

    def overlap(columns: list[int]) -> float:
        return _overlap(gaps[..., columns], within[np.ix_(columns, columns)], sizes)

    picked = list(range(len(given)))
    while (wanted := min(count + len(given), len(names)) - len(picked)) > 0:
        free = [j for j in range(len(names)) if j not in picked]
        steps = combinations(free, min(wanted, 1 if picked else 2))
        picked = min(([*picked, *step] for step in steps), key=overlap)
    return [names[j] for j in picked[len(given) :]]


def _overlap(gaps: Floats, within: Floats, sizes: np.ndarray) -> float:
    """Bhattacharyya's bound on the error rate, for Gaussians with one covariance."""
    distances = np.einsum("abi,ij,abj->ab", gaps, np.linalg.inv(within), gaps)
    return float(np.triu(np.sqrt(np.outer(sizes, sizes)) * np.exp(-distances / 8), 1).sum())
