"""Join the pieces of a flat mixture into clusters, wherever no gap lies between them.

Lower a level from the top of the density. Each peak appears as an island, and two islands meet at
a pass. There the lower one joins the higher, unless the pass is a gap.
"""

import math

import numpy as np
from numpy.typing import NDArray

from bayesmix.gibbs.nested.gaps import Mask, log_shortfall, log_shortfall_between
from bayesmix.gibbs.nested.pieces import Pieces
from bayesmix.gibbs.roles import Floats

# Depths of a pass, as the ratio of its density to that of the lower peak.
_SHALLOW = 0.7  # above this it is no gap, however many the rows
_RIPPLE = 0.35  # Gaussians that tile an even or bent group leave dips down to about this
_DEEP = 0.1
_RIDGE = np.linspace(0, 1, 13)[:, None, None]


def join_pieces(pieces: Pieces, most: int) -> NDArray[np.int64]:
    """Each piece's cluster, from 0. Past `most` clusters, the least certain gaps are closed."""
    heights, levels = pieces.log_density(pieces.means), _pass_levels(pieces)
    peaks = np.arange(len(heights))
    gaps: dict[int, tuple[float, int]] = {}
    for one, other in sorted(
        zip(*np.triu_indices(len(peaks), 1), strict=True), key=lambda pair: -levels[pair]
    ):
        lower, higher = sorted((peaks[one], peaks[other]), key=heights.__getitem__)
        if lower == higher or lower in gaps:
            continue
        depth = math.exp(levels[one, other] - heights[lower])
        certainty = _certainty_of_gap(pieces, peaks == lower, peaks == higher, depth, heights)
        if certainty > 0:
            gaps[lower] = certainty, higher
        else:
            peaks[peaks == lower] = higher
    for lower in sorted(gaps, key=gaps.__getitem__, reverse=True)[most - 1 :]:
        peaks[peaks == peaks[lower]] = peaks[gaps[lower][1]]
    return np.unique(peaks, return_inverse=True)[1]


def _certainty_of_gap(
    pieces: Pieces, lower: Mask, higher: Mask, depth: float, heights: Floats
) -> float:
    """A log likelihood ratio for a gap between two islands, less what chance can produce.

    The fitted density shows a deep gap between large islands of any shape. For a shallow gap or a
    small island, the rows are counted along a line, which misleads where an island curls.
    """
    if depth > _SHALLOW:
        return -math.inf
    size = min(pieces.sizes[lower].sum(), pieces.sizes[higher].sum())
    ratio = float(log_shortfall(size / 2, depth * size / 2, _RIPPLE))
    # The pieces were fitted to these rows, with more freedom for each variable and in a tail.
    chance = 3 + 0.2 * pieces.rows.shape[1] + 6 / size
    if ratio < 2 * chance and (
        depth < _DEEP or all(_is_compact(pieces, island, heights) for island in (lower, higher))
    ):
        ratio = max(ratio, log_shortfall_between(pieces, lower, higher))
    return ratio - chance


def _is_compact(pieces: Pieces, island: Mask, heights: Floats) -> bool:
    """Whether the island's mean lies well up its slopes, and not in a bay."""
    typical = np.average(heights[island], weights=pieces.sizes[island])
    return bool(pieces.log_density(pieces.pooled(island)[0]) > typical + math.log(_RIPPLE))


def _pass_levels(pieces: Pieces) -> Floats:
    """Above the diagonal, the lowest log density on the ridge between each two pieces.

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
    return levels


def _squared(offsets: Floats, precisions: Floats) -> Floats:
    """Mahalanobis distances of (piece, point, variable) offsets."""
    return np.maximum((offsets @ precisions * offsets).sum(axis=-1), 0)
