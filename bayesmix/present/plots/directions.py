"""The plane in which the clusters lie furthest apart, for a table of many measurements."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import eigh
from scipy.special import erf

from bayesmix.families.base.draws import FamilyDraws
from bayesmix.posterior.mixtures import FEWEST_ROWS
from bayesmix.present.any_result import Clustering
from bayesmix.present.plots.canvas import shortened
from bayesmix.present.plots.regions import DRAWS, Regions, members, moments
from bayesmix.present.plots.variables import Variable
from bayesmix.support.arrays import Floats, Integers

# Up to here, a pair of columns shows most of what there is, in units that the reader knows.
FEW_COLUMNS = 6
_MOST_COLUMNS = 100
_OF_SHAPES = 0.02
_NAMED = 2


@dataclass(frozen=True, eq=False)
class Direction(Variable):
    """A weighted sum of the measurements, in units of the clusters' spread."""

    scores: Floats
    levels, step, is_continuous, longest_name = (), 0.0, True, 60

    @property
    def values(self) -> Floats:
        return self.scores

    def coordinates(self, rows: Integers) -> Floats:
        return self.scores[rows]


@dataclass(frozen=True, eq=False)
class Plane:
    """It is found from the model's clusters, not from the labelled rows.

    On a wide table those could be parted along some direction whatever their labels. There the
    coordinates are the scores on the axes; elsewhere they are the columns.
    """

    fit: Clustering

    @staticmethod
    def obstacle(fit: Clustering) -> str | None:
        gaussian = fit._clusters.draws.gaussian
        if not gaussian or len(_straight(gaussian.sampled)) < 2:
            return "two or more measurements other than angles, or axes"
        return None if fit.identified and fit.n_clusters > 1 else "two or more identified clusters"

    def directions(self) -> list[Direction]:
        """A missing cell takes its expected value."""
        fit, gaussian = self.fit, self.fit._clusters.draws.gaussian
        cells = fit.table.values
        if np.isnan(cells).any():
            cells = fit._first_step.draws.impute(cells)
        cells = cells[:, gaussian.family.columns.span]
        origin, slopes = self._projection
        scores = (gaussian.family.to_sampled(cells)[0][:, self._kept] - origin) @ slopes
        return [
            Direction(fit, f"direction {j}{_likeness(along, cells, gaussian.features)}", along)
            for j, along in enumerate(scores.T, 1)
        ]

    def regions(self, names: list[str], kind: str | None) -> Regions | None:
        """None with limits, since the rows are drawn at them and the clusters reach beyond."""
        if any(
            each.is_limited
            for each in self.fit._clusters.draws.gaussian.sampled.family.columns.details
        ):
            return None
        (shares, means, covariances), (origin, slopes) = self._members, self._projection
        projected = shares, (means - origin) @ slopes, slopes.T @ covariances @ slopes
        return Regions.of_members(self.fit, names, kind, *projected)

    @cached_property
    def _kept(self) -> Integers:
        """The coordinates in use: all, or those that part the clusters most by themselves."""
        clusters = self.fit._clusters.thinned(DRAWS)
        part = clusters.draws.gaussian.sampled
        if len(kept := _straight(part)) <= _MOST_COLUMNS:
            return kept
        means, within = part.cluster_means(clusters).mean(0), part.cluster_variances(clusters)
        return kept[
            np.argsort(-(means.var(axis=0) / within.mean(axis=(0, 1)))[kept])[:_MOST_COLUMNS]
        ]

    @cached_property
    def _members(self) -> tuple[Floats, Floats, Floats]:
        clusters = self.fit._clusters
        return members(clusters, clusters.draws.gaussian.sampled, self._kept.tolist())

    @cached_property
    def _projection(self) -> tuple[Floats, Floats]:
        """The origin, and the slopes as (coordinate, direction).

        Each pair of clusters counts by the share of rows that parting it sorts rightly (Loog, Duin
        and Haeb-Umbach 2001), so one distant cluster does not claim a direction. What the means
        leave open, as they do for two clusters, goes to differences in spread.
        """
        (means, covariances), weights = moments(*self._members), self.fit.weights.to_numpy()
        is_solid = weights * self.fit.table.total_weight >= FEWEST_ROWS
        weights = np.where(is_solid, weights, 1e-9) / weights[is_solid].sum(initial=1e-9)
        within = np.tensordot(weights, covariances, 1)
        spreads = np.sqrt(np.diag(within))
        variances, axes = eigh(within / np.outer(spreads, spreads))
        whiten = axes / np.sqrt(np.maximum(variances, 1e-10)) / spreads[:, None]
        gaps = (means[:, None] - means) @ whiten
        lengths = np.maximum(np.linalg.norm(gaps, axis=2), 1e-9)
        worth = np.outer(weights, weights) * erf(lengths / 8**0.5) / lengths**2
        apart = np.einsum("ab,abi,abj->ij", worth, gaps, gaps, optimize=True)
        # log(spread ratio) along each cluster's own axes, bounded so that the means come first.
        ratios, own = np.linalg.eigh(whiten.T @ covariances @ whiten)
        unlike = weights[:, None] * np.tanh(np.log(np.maximum(ratios, 1e-10)) / 2) ** 2
        apart += _OF_SHAPES * ((own * unlike[:, None]) @ own.swapaxes(1, 2)).sum(axis=0)
        slopes = whiten @ eigh(apart)[1][:, :-3:-1]
        origin = weights @ means
        return origin, slopes * np.where((means[0] - origin) @ slopes > 0, -1, 1)


def _straight(part: FamilyDraws) -> Integers:
    """The coordinates that can be added up, as angles cannot."""
    return np.flatnonzero([not each.period for each in part.family.columns.details])


def _likeness(scores: Floats, cells: Floats, names: list[str]) -> str:
    """The columns that go with the scores most, each with the sign of its correlation."""
    rows = np.flatnonzero(~np.isnan(scores))[:: len(scores) // 5000 + 1]
    centred = cells[rows] - cells[rows].mean(axis=0)
    likeness = scores[rows] @ centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
    most = np.argsort(-np.abs(likeness))[:_NAMED]
    signed = (f"{'+' if likeness[j] > 0 else '-'}{shortened(names[j], 20)}" for j in most)
    return f" ({', '.join(signed)})"
