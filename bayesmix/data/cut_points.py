"""Where to cut each ordinal item's latent scale, given the rest of the table.

Cuts that make an item one Gaussian suit an idle item and the items of one trait, but they close the
gap between groups. So they are placed to make it Gaussian among rows that are alike otherwise.

The rows are sorted into up to 12 classes by the other continuous columns, and the cuts give each
answer its share. An item of six or more points whose shares form smooth hills with a valley between
them is cut halfway between its numbers instead, unless the other columns follow it as one trait.
"""

from dataclasses import replace

import numpy as np
import scipy
from scipy.special import ndtr, ndtri

from bayesmix.data.recording import MOST_ANSWERS, Recording
from bayesmix.data.schema import CONTINUOUS
from bayesmix.data.table import Table
from bayesmix.support.arrays import Booleans, Floats, Integers
from bayesmix.support.kmeans import kmeans, nearest

_MOST_COLUMNS = 100  # Wider tables are fitted on axes, which take the answers as numbers.
_MOST_ROWS, _MOST_CLASSES, _ROWS_PER_CLASS = 10_000, 12, 40
_PRIOR_ROWS = 0.1  # in each class, which answer as the whole table does
_FURTHEST = 5.0
_LEAST_DEPTH = 2.0  # of a valley in the counts' square roots: about three standard errors
_ANSWERS_PER_HILL, _MOST_HILLS, _NARROWEST = 3, 4, 0.45
_ROUGHNESS = 0.003  # in squared Hellinger distance, as when one hill is twice as wide as another


def with_cut_points(table: Table) -> Table:
    """The table with the cuts of its items placed anew."""
    columns = table.schema.of(CONTINUOUS)
    items = {j: each for j, each in enumerate(columns.details) if len(each.cuts) > 1}
    if not items or len(columns) > _MOST_COLUMNS:
        return table
    rng = np.random.default_rng(0)
    cells = table.values[np.sort(table.sample_rows(_MOST_ROWS, rng)), columns.span]
    points = _standardised(cells, columns.details)
    labels = kmeans(points, int(np.clip(len(points) // _ROWS_PER_CLASS, 1, _MOST_CLASSES)), rng)
    centres = np.array([points[labels == k].mean(axis=0) for k in np.unique(labels)])
    details = list(columns.details)
    for j, item in items.items():
        if not (seen := ~np.isnan(cells[:, j])).any():
            continue
        others, answers = np.delete(points[seen], j, axis=1), item.positions(cells[seen, j])
        valley = _valley(item, answers)
        if valley is not None and not _is_one_trait(answers, cells[seen, j] > valley, others):
            details[j] = item._replace(cuts=tuple(item.midpoints.tolist()))
            continue
        # Without the item itself, whose own peaks would else pass for classes.
        classes = nearest(others, np.delete(centres, j, axis=1))
        mixture = _class_means(classes, answers, len(item.levels))
        details[j] = item.with_cuts(table.values[:, j], table.powers, *mixture)
    kinds = (replace(columns, details=tuple(details)), *table.schema.kinds[1:])
    return replace(table, schema=replace(table.schema, kinds=kinds))


def _standardised(cells: Floats, recordings: tuple[Recording, ...]) -> Floats:
    """With zero for a missing cell, and for an angle."""
    seen = ~np.isnan(cells) & [not each.period for each in recordings]
    counts, points = np.maximum(seen.sum(axis=0), 1), np.where(seen, cells, 0)
    for _ in range(2):  # Again once any gross outlier has been drawn in.
        points = np.where(seen, points - points.sum(axis=0) / counts, 0)
        spreads = np.sqrt(np.square(points).sum(axis=0) / counts)
        points = (points / np.where(spreads > 0, spreads, 1)).clip(-_FURTHEST, _FURTHEST)
    return points


def _class_means(classes: Integers, answers: Integers, n_answers: int) -> tuple[Floats, Floats]:
    """The classes' latent means and shares, by least squares on the probits (Berkson's method)."""
    counts = np.zeros((classes.max() + 1, n_answers))
    np.add.at(counts, (classes, answers), 1)
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    sizes = counts.sum(axis=1)
    counts += _PRIOR_ROWS * counts.sum(axis=0) / counts.sum()
    below = (counts.cumsum(axis=1) / counts.sum(axis=1, keepdims=True))[:, :-1]
    probits = ndtri(below)  # Each is a cut less a mean.
    weights = sizes[:, None] * np.exp(-(probits**2)) / (below * (1 - below))
    shares = weights / weights.sum(axis=0)
    system = np.diag(weights.sum(axis=1)) - weights @ shares.T
    pulls = (weights * ((shares * probits).sum(axis=0) - probits)).sum(axis=1)
    return np.linalg.solve(system + 0.01 * np.eye(len(sizes)), pulls), sizes / sizes.sum()


def _valley(item: Recording, answers: Integers) -> float | None:
    """The number at the floor of a valley between smooth hills of answers, if there is one.

    Uneven cuts, and heaps on round numbers, make the answers' shares jagged instead.
    """
    step = np.diff(item.numbers).min()
    places = (item.numbers - item.numbers[0]) / step
    if places[-1] > MOST_ANSWERS or not np.allclose(places, np.rint(places)):
        return None
    roots = np.sqrt(np.bincount(np.rint(places).astype(np.int64)[answers]))
    peaks = np.minimum(np.maximum.accumulate(roots), np.maximum.accumulate(roots[::-1])[::-1])
    if (peaks - roots).max() < _LEAST_DEPTH:
        return None
    for n_hills in range(2, min(len(roots) // _ANSWERS_PER_HILL, _MOST_HILLS) + 1):
        # For each answer to spare. A root has a variance of 1 / 4.
        allowed = (len(roots) - 2 * n_hills - 1) * (_ROUGHNESS * len(answers) + 0.6)
        if _misfit(roots, n_hills) < allowed:
            return float(item.numbers[0] + step * (peaks - roots).argmax())
    return None


def _misfit(roots: Floats, n_hills: int) -> float:
    """Of equally wide Gaussians under equal spacing, to the square roots of the counts."""
    cuts = np.arange(len(roots) - 1) + 0.5

    def residuals(x: Floats) -> Floats:
        below = ndtr((cuts[:, None] - x[1 : 1 + n_hills]) / (_NARROWEST + np.abs(x[0])))
        shares = np.diff(below, axis=0, prepend=0.0, append=1.0)
        return np.sqrt(shares @ np.square(x[1 + n_hills :])) - roots

    centres = (np.arange(n_hills) + 0.5) * len(roots) / n_hills - 0.5
    start = np.r_[0.5, centres, np.full(n_hills, np.sqrt(roots @ roots / n_hills))]
    return 2 * scipy.optimize.least_squares(residuals, start, method="lm", ftol=1e-3).cost


def _is_one_trait(answers: Integers, is_above: Booleans, others: Floats) -> bool:
    """Whether the other columns clearly follow the item's normal scores, not its two hills."""
    counts = np.bincount(answers)
    scores = ndtri(((counts.cumsum() - counts / 2) / len(answers))[answers])
    both = np.array([scores - scores.mean(), is_above - is_above.mean()])
    by_scores, by_hills = np.square(both @ others).sum(axis=1) / np.square(both).sum(axis=1)
    return bool(by_scores - by_hills > 10 + others.shape[1])
