"""Whether the rows thin out between two groups of pieces."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri, rel_entr

from bayesmix.gibbs.warm_up.nested.pieces import Pieces
from bayesmix.support.arrays import Booleans, Floats, Integers

# To count as a gap, a stretch must be surely less dense than this share of both its sides.
_LEVEL = 0.9
_LIKE_WIDTH = 2.5


def log_shortfall(beside: Any, within: Any, ratio: Any) -> Floats:
    """The log likelihood ratio against a count having at least `ratio` times another's mean."""
    expected = (beside + within) * ratio / (1 + ratio)
    against = rel_entr(within, expected) + rel_entr(beside, beside + within - expected)
    return np.where(within < expected, against, 0.0)


@dataclass(frozen=True)
class Profile:
    """The number of rows below each of some places on a path from one group to another."""

    edges: Floats
    below: Integers

    @classmethod
    def of(cls, places: Floats, edges: Floats) -> "Profile":
        return cls(edges, np.sort(places).searchsorted(edges))

    def log_dip(self) -> float:
        """The most by which a stretch falls short of one on each side of it."""
        starts, stops = np.triu_indices(len(self.edges), 1)
        counts = self.below[stops] - self.below[starts]
        widths = self.edges[stops] - self.edges[starts]
        ratios = log_shortfall(counts, counts[:, None], _LEVEL * widths[:, None] / widths)
        left = np.max(ratios, axis=1, where=stops <= starts[:, None], initial=0)
        right = np.max(ratios, axis=1, where=starts >= stops[:, None], initial=0)
        return float(np.minimum(left, right).max())

    def log_waist(self, span: int) -> float:
        """The most by which a stretch falls short of a log-linear fall from one side to the other.

        This sees a small peak on the flank of a large one, where the dip is too slight to show.
        A spike or a long tail also leaves a waist, so the two sides must be of like width.
        """
        edges, counts = self.edges, self.below[span:] - self.below[:-span] + 0.5
        widths, middles = edges[span:] - edges[:-span], edges[span:] + edges[:-span]
        if not 1 / _LIKE_WIDTH < widths[0] / widths[-1] < _LIKE_WIDTH:
            return 0.0
        i, j, k = np.indices((len(counts),) * 3)
        apart = (i + span <= j) & (j + span <= k)
        i, j, k = i[apart], j[apart], k[apart]
        along, densities = (middles[j] - middles[i]) / (middles[k] - middles[i]), counts / widths
        expected = densities[i] ** (1 - along) * densities[k] ** along * widths[j]
        # One count that would be as precise as that expectation.
        beside = 1 / ((1 - along) ** 2 / counts[i] + along**2 / counts[k])
        return float(log_shortfall(beside, counts[j], _LEVEL * expected / beside).max(initial=0))


def profiles_between(pieces: Pieces, one: Booleans, other: Booleans) -> list[Profile]:
    """Along the line that best parts two groups, and along a parabola; none if they coincide.

    A gap must show in both: the line foreshortens the arms of a bent group, so that the bend
    looks like a gap.
    """
    (start, near), (end, far) = pieces.pooled(one), pieces.pooled(other)
    whiten = np.linalg.inv(np.linalg.cholesky((near + far) / 2)).T
    rows, step = (pieces.rows - start) @ whiten, (end - start) @ whiten
    if step @ step < 1:
        return []
    direction, spreads = _discriminant(step, whiten.T @ np.array([near, far]) @ whiten)
    places, is_own = rows @ direction, (one | other)[pieces.labels]
    # Rows of other pieces can fill a gap, if they lie in the way.
    squared_offsets = ((rows - np.outer(places, step)) ** 2).sum(axis=1)
    counted = is_own | (squared_offsets < chdtri(max(len(step) - 1, 1), 0.1))
    edges = _edges(spreads)
    parabola = np.linalg.lstsq(np.vander(places[is_own], 3), rows[is_own])[0]
    return [Profile.of(places[counted], edges), _along_curve(rows[counted], edges, parabola)]


def _along_curve(rows: Floats, edges: Floats, parabola: NDArray[Any]) -> Profile:
    """By distance along a parabola, each row being at its nearest point."""
    outer = np.r_[2 * edges[0] - edges[1], edges, 2 * edges[-1] - edges[-2]]
    # Two points to a stretch, placed so that rows change points where they cross an edge.
    stations = np.interp(np.arange(0.25, len(outer) - 1, 0.5), np.arange(len(outer)), outer)
    points = np.vander(stations, 3) @ parabola
    lengths = np.append(0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum())
    nearest = ((points**2).sum(axis=1) - 2 * rows @ points.T).argmin(axis=1)
    return Profile.of(lengths[nearest], (lengths[1:-1:2] + lengths[2::2]) / 2)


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
