"""Whether the rows thin out between two groups of pieces."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri, rel_entr

from bayesmix.gibbs.nested.pieces import Pieces
from bayesmix.gibbs.roles import Floats

Mask = NDArray[np.bool_]

# To count as a gap, a stretch must be surely less dense than this share of both its sides.
_LEVEL = 0.9


def log_shortfall(beside: Any, within: Any, ratio: Any) -> Floats:
    """The log likelihood ratio against a count having at least `ratio` times another's mean."""
    expected = (beside + within) * ratio / (1 + ratio)
    against = rel_entr(within, expected) + rel_entr(beside, beside + within - expected)
    return np.where(within < expected, against, 0.0)


def log_shortfall_between(pieces: Pieces, one: Mask, other: Mask) -> float:
    """The lesser of the shortfalls along a straight line and along a parabola.

    The line is the one that best parts the two groups. It foreshortens the arms of a bent group,
    so that the bend looks like a gap.
    """
    (start, near), (end, far) = pieces.pooled(one), pieces.pooled(other)
    whiten = np.linalg.inv(np.linalg.cholesky((near + far) / 2)).T
    rows, step = (pieces.rows - start) @ whiten, (end - start) @ whiten
    if step @ step < 1:
        return 0.0
    direction, spreads = _discriminant(step, whiten.T @ np.array([near, far]) @ whiten)
    places, is_own = rows @ direction, (one | other)[pieces.labels]
    # Rows of other pieces can fill a gap, if they lie in the way.
    squared_offsets = ((rows - np.outer(places, step)) ** 2).sum(axis=1)
    counted = is_own | (squared_offsets < chdtri(max(len(step) - 1, 1), 0.1))
    edges = _edges(spreads)
    parabola = np.linalg.lstsq(np.vander(places[is_own], 3), rows[is_own])[0]
    return min(
        _deepest_stretch(places[counted], edges),
        _deepest_stretch(*_along_curve(rows[counted], edges, parabola)),
    )


def _along_curve(rows: Floats, edges: Floats, parabola: Floats) -> tuple[Floats, Floats]:
    """How far along a parabola the rows and the edges lie, a row being at its nearest point."""
    outer = np.r_[2 * edges[0] - edges[1], edges, 2 * edges[-1] - edges[-2]]
    # Two points to a stretch, placed so that rows change points where they cross an edge.
    stations = np.interp(np.arange(0.25, len(outer) - 1, 0.5), np.arange(len(outer)), outer)
    points = np.vander(stations, 3) @ parabola
    lengths = np.append(0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum())
    nearest = ((points**2).sum(axis=1) - 2 * rows @ points.T).argmin(axis=1)
    return lengths[nearest], (lengths[1:-1:2] + lengths[2::2]) / 2


def _discriminant(step: Floats, covariances: Floats) -> tuple[Floats, Floats]:
    """The Anderson-Bahadur direction, scaled to put the means at 0 and 1, and the two spreads."""
    spreads = np.ones(2)
    for _ in range(3):
        direction = np.linalg.solve((covariances / spreads[:, None, None]).sum(axis=0), step)
        direction /= direction @ step
        spreads = np.sqrt(covariances @ direction @ direction)
    return direction, spreads


def _edges(spreads: Floats) -> Floats:
    """Half a deviation apart around each mean, and one where the two groups meet."""
    reach = 1 / spreads.sum()
    deviations = np.arange(-1, min(reach - 0.25, 3.1), 0.5)
    return np.r_[spreads[0] * deviations, spreads[0] * reach, 1 - spreads[1] * deviations[::-1]]


def _deepest_stretch(places: Floats, edges: Floats) -> float:
    """The most by which a stretch between two edges falls short of one on each side of it."""
    starts, stops = np.triu_indices(len(edges), 1)
    below = np.sort(places).searchsorted(edges)
    counts, widths = below[stops] - below[starts], edges[stops] - edges[starts]
    ratios = log_shortfall(counts, counts[:, None], _LEVEL * widths[:, None] / widths)
    left = np.max(ratios, axis=1, where=stops <= starts[:, None], initial=0)
    right = np.max(ratios, axis=1, where=starts >= stops[:, None], initial=0)
    return float(np.minimum(left, right).max())
