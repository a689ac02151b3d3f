"""Place a component in the columns that it lacks.

Its centre there comes from the prior or from a far row or two, and would open a dip that the rows
do not show. So it moves to where the nearest component that measures the column expects it.
"""

import numpy as np

from bayesmix.posterior.identify.discrete_gaps import Leftovers
from bayesmix.posterior.mixtures import Mixtures
from bayesmix.support.arrays import Booleans, Floats, Integers

_LACKING = 1e4  # nats against a donor that lacks the column too


def ungated_points(filled: Mixtures, leftovers: Leftovers) -> Floats:
    """The members' centres in the discrete columns that leave no other cell blank."""
    found = [np.zeros((*filled.log_shares.shape, 0))]
    for part, leftover in leftovers:
        is_gate = leftover.is_gate.repeat([span.stop - span.start for span in part.spans])
        found.append(part.centres(filled)[..., ~is_gate])
    return np.concatenate(found, axis=3)


def placed(
    centres: Floats, scales: Floats, sizes: Floats, lacks: Booleans, points: Floats
) -> Floats:
    """Centres over (draw, member, column), whose scales are matrices or variances.

    `points` holds the members' other coordinates, with unit spread.
    """
    draw, taker = np.nonzero(lacks.any(axis=2) & (sizes > 0))
    wanted = lacks[draw, taker]
    donor = np.empty_like(taker)
    for member in np.unique(taker):  # In turn, since all pairs at once may not fit in memory.
        some = draw[taker == member]
        arrays = (each[some] for each in (centres, scales, sizes, lacks, points))
        donor[taker == member] = _donors(member, *arrays)
    result = centres.copy()
    for _ in range(2):  # A donor may have borrowed another column.
        start = result[draw, donor]
        expected = start + _regressed(centres[draw, taker] - start, wanted, scales[draw, donor])
        result[draw, taker] = np.where(wanted, expected, centres[draw, taker])
    return result


def _donors(
    taker: int, centres: Floats, scales: Floats, sizes: Floats, lacks: Booleans, points: Floats
) -> Integers:
    """In each draw, the member that its rows would likeliest be in otherwise; itself if none."""
    variances = np.einsum("dkjj->dkj", scales) if scales.ndim == 4 else scales
    squares = np.square(centres - centres[:, [taker]]) / (variances + variances[:, [taker]])
    costs = np.where(lacks[:, [taker]], _LACKING * lacks, squares * ~lacks).sum(axis=2)
    costs += np.square(points - points[:, [taker]]).sum(axis=2) / 2
    is_other = (sizes > 0) & (np.arange(sizes.shape[1]) != taker)
    costs = np.where(is_other, costs - np.log(np.where(is_other, sizes, 1)), np.inf)
    return np.where(is_other.any(axis=1), costs.argmin(axis=1), taker)


def _regressed(offsets: Floats, wanted: Booleans, scales: Floats) -> Floats:
    """What a Gaussian expects of a row's `wanted` offsets from its centre, given the others."""
    if scales.ndim == 2:
        return np.zeros_like(offsets)
    spreads = np.sqrt(np.einsum("njj->nj", scales))
    correlations = scales / (spreads[..., None] * spreads[:, None])
    given = np.where(wanted[..., None] | wanted[:, None], np.eye(wanted.shape[1]), correlations)
    pulls = np.linalg.solve(given, np.where(wanted, 0, offsets / spreads)[..., None])
    return spreads * (correlations @ pulls)[..., 0]
