"""Join the pieces of a flat mixture into clusters, wherever no gap lies between them.

Lower a level from the top of the density. Each peak appears as an island, and two islands meet at
a pass. There the lower one joins the higher, unless the pass is a gap.
"""

import math
from itertools import combinations

import numpy as np

from bayesmix.gibbs.warm_up.nested.gaps import log_shortfall, profiles_between
from bayesmix.gibbs.warm_up.nested.pieces import Pieces
from bayesmix.support.arrays import Booleans, Floats, Integers

# Depths of a pass, as the ratio of its density to that of the lower peak.
_SHALLOW = 0.7  # above this it is no gap, however many the rows
_RIPPLE = 0.35  # Gaussians that tile an even or bent group leave dips down to about this
_DEEP = 0.1
# Across such a void, and so many of the table's spreads away, even one row is no part of a tail.
_VOID, _FAR = 1e-10, 30
_TAIL_SHARE = 0.15
# How many times wider than each of these the background is.
_BACKGROUND_TO_TABLE, _BACKGROUND_TO_ISLAND = 3.0, 10.0
_RIDGE = np.linspace(0, 1, 13)[:, None, None]


def join_pieces(pieces: Pieces, most: int) -> Integers:
    """Each piece's cluster, from 0. Past `most` clusters, the smallest join their neighbours."""
    heights, levels = pieces.log_density(pieces.means), _pass_levels(pieces)
    peaks, stands_alone = np.arange(len(heights)), set[int]()
    for pair in sorted(combinations(range(len(peaks)), 2), key=lambda pair: -levels[pair]):
        lower, higher = sorted(peaks[list(pair)], key=heights.__getitem__)
        if lower == higher or lower in stands_alone:
            continue
        islands = peaks == lower, peaks == higher
        if _one_is_background(pieces, islands):
            continue
        if _is_gap(pieces, islands, math.exp(levels[pair] - heights[lower]), heights):
            stands_alone.add(lower)
        else:
            peaks[islands[0]] = higher
    while len(left := np.unique(peaks)) > most:
        smallest = peaks == left[np.bincount(peaks, pieces.sizes)[left].argmin()]
        peaks[smallest] = peaks[~smallest][levels[smallest][:, ~smallest].max(axis=0).argmax()]
    return np.unique(peaks, return_inverse=True)[1]


def _one_is_background(pieces: Pieces, islands: tuple[Booleans, Booleans]) -> bool:
    """Outliers strewn all around have no gap to any cluster, and belong to none."""
    log_volumes = [np.linalg.slogdet(pieces.pooled(island)[1])[1] for island in islands]
    narrow, wide = np.exp(np.sort(log_volumes) / (2 * pieces.rows.shape[1]))
    return bool(wide > max(_BACKGROUND_TO_TABLE, _BACKGROUND_TO_ISLAND * narrow))


def _is_gap(
    pieces: Pieces, islands: tuple[Booleans, Booleans], depth: float, heights: Floats
) -> bool:
    """Whether the log likelihood ratio for a gap is more than chance can produce.

    The fitted density shows a deep gap between large islands of any shape. For a shallow gap or a
    small island, the rows are counted along a line, which misleads where an island curls.
    """
    if depth > _SHALLOW:
        return False
    step = pieces.pooled(islands[0])[0] - pieces.pooled(islands[1])[0]
    if depth < _VOID and np.abs(step).max() > _FAR:
        return True
    size, larger = sorted(pieces.sizes[island].sum() for island in islands)
    # The pieces were fitted to these rows: each variable adds freedom, and a small island could
    # have turned up in many places.
    chance = 2.4 + 0.2 * pieces.rows.shape[1] + math.log(1 + larger / size)
    if log_shortfall(size / 2, depth * size / 2, _RIPPLE) > chance:
        return True
    if depth > _DEEP and not all(_is_compact(pieces, island, heights) for island in islands):
        return False
    if not (profiles := profiles_between(pieces, *islands)):
        return False
    if min(profile.log_dip() for profile in profiles) > chance:
        return True
    # Any heavy tail has a waist. So has a bend, but there the line and the parabola differ.
    less, more = sorted(max(map(profile.log_waist, (2, 3))) for profile in profiles)
    return bool(size > _TAIL_SHARE * larger and less - (more - less) / 3 > chance)


def _is_compact(pieces: Pieces, island: Booleans, heights: Floats) -> bool:
    """Whether the island's mean lies well up its slopes, and not in a bay."""
    typical = np.average(heights[island], weights=pieces.sizes[island])
    return bool(pieces.log_density(pieces.pooled(island)[0]) > typical + math.log(_RIPPLE))


def _pass_levels(pieces: Pieces) -> Floats:
    """The lowest log density on the ridge between each two pieces.

    The ridge (s Q1 + t Q2)^-1 (s Q1 m1 + t Q2 m2) holds every mode and saddle of two Gaussians
    (Ray & Lindsay 2005). The other pieces may raise it only so far: a ridge that runs across them
    is no pass between these two.
    """
    means, precisions = pieces.means, pieces.precisions
    log_peaks = np.log(pieces.sizes) + np.linalg.slogdet(precisions / (2 * np.pi))[1] / 2
    levels = np.full((len(means), len(means)), -np.inf)
    for one in range(len(means) - 1):
        others = slice(one + 1, None)
        steps = means[others, None] - means[one]
        near, far = precisions[[one]], precisions[others]
        # Scaled so that the middle of the ridge is about as many deviations from either end.
        towards = far[:, None] / np.sqrt(_squared(steps, far) + 1e-12)[..., None, None] * _RIDGE
        away = near / np.sqrt(_squared(steps, near) + 1e-12)[..., None, None] * _RIDGE[::-1]
        offsets = np.linalg.solve(towards + away, towards @ steps[..., None])[..., 0]
        of_pair = np.logaddexp(
            log_peaks[one] - _squared(offsets, near) / 2,
            log_peaks[others, None] - _squared(offsets - steps, far) / 2,
        )
        of_all = pieces.log_density(means[one] + offsets)
        levels[one, others] = np.minimum(of_all, of_pair + math.log(20)).min(axis=1)
    return np.maximum(levels, levels.T)


def _squared(offsets: Floats, precisions: Floats) -> Floats:
    """Mahalanobis distances of (piece, point, variable) offsets."""
    return np.maximum((offsets @ precisions * offsets).sum(axis=-1), 0)
