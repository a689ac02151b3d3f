"""Gaussians some of whose columns are angles, so that means a whole turn apart are the same."""

from functools import cached_property
from typing import cast

import numpy as np

from bayesmix.data.recording import Recording
from bayesmix.families.base.draws import Clusters, Parameters
from bayesmix.families.gaussian.draws.matrices import diagonals
from bayesmix.families.gaussian.draws.moments import GaussianDraws
from bayesmix.families.gaussian.draws.recorded import as_points, direction, wrapped
from bayesmix.support.arrays import Floats

_PLACES_TO_CUT = 48
_FAINT = 0.25  # The likelihood then changes by less than a nat or so with the direction.


class AngleDraws(GaussianDraws):
    """An angle's mean is a direction, and its variance at most that of an even spread."""

    @cached_property
    def angles(self) -> dict[int, Recording]:
        return {j: each for j, each in self.family.indirect.items() if each.period}

    def cluster_means(self, clusters: Clusters) -> Floats:
        return self._averaged(clusters, self.means(clusters))

    def offsets(self, clusters: Clusters) -> Floats:
        means = self.means(clusters)
        return self._differences(means, self._averaged(clusters, means)[:, :, None])

    def across_draws(self, means: Floats) -> Floats:
        means = means.copy()
        for j, angle in self.angles.items():
            usual = direction(as_points(means[..., j], 0, angle.period).mean(axis=0), angle)
            offsets = wrapped(means[..., j] - usual, angle.period)
            means[..., j] = angle.record(usual + offsets.mean(axis=0)) + offsets - offsets.mean(0)
        return means

    def ellipsoids(self, parameters: Parameters) -> tuple[Floats, Floats]:
        """Each mixture's circles are cut open where its density is least."""
        centres, scales = super().ellipsoids(parameters)
        centres, clusters = centres.copy(), cast(Clusters, parameters)
        for j, angle in self.angles.items():
            variances = self._of_columns(scales)[..., j]
            middle = _across_from_gap(clusters, centres[..., j], variances, angle.period)
            # The centre of an even spread means nothing.
            trust = np.minimum(3 * np.abs(as_points(0, variances, angle.period)), 1)
            centres[..., j] = trust * wrapped(centres[..., j] - middle, angle.period)
        return centres, self._within_a_turn(scales)

    def _points(self, parameters: Parameters, j: int) -> Floats:
        variances = self._of_columns(self._scales(parameters))[..., j]
        return as_points(parameters["means"][..., j], variances, self.angles[j].period)

    def _averaged(self, clusters: Clusters, means: Floats) -> Floats:
        result = np.array(clusters.average(means, self.features))
        for j, angle in self.angles.items():
            points = clusters.average(self._points(clusters, j))
            # The rows cannot tell a direction this faint from any other, so its posterior is even.
            # The sweep takes very long to go round.
            even = np.exp(2j * np.pi * np.random.default_rng(j).random(points.shape))
            is_faint = np.abs(points) ** 2 * clusters.n_rows < _FAINT
            result[..., j] = direction(np.where(is_faint, even, points), angle)
        return result

    def _differences(self, cells: Floats, means: Floats) -> Floats:
        result = cells - means
        for j, angle in self.angles.items():
            result[..., j] = wrapped(result[..., j], angle.period)
        return result

    def _covariances(self, parameters: Parameters) -> Floats:
        return self._within_a_turn(super()._covariances(parameters))

    def _of_columns(self, covariances: Floats) -> Floats:
        return diagonals(covariances) if self.structure.dense else covariances

    def _within_a_turn(self, covariances: Floats) -> Floats:
        variances = np.array(self._of_columns(covariances))
        slopes = np.ones_like(variances)
        for j, angle in self.angles.items():
            wide, even = variances[..., j].copy(), angle.period**2 / 12
            variances[..., j] = np.minimum(wide, even)
            length = np.abs(as_points(0, wide, angle.period))
            slopes[..., j] = np.minimum(2 * length, np.sqrt(variances[..., j] / wide))
        return self._transformed(covariances, slopes, variances)

    def _transformed(self, covariances: Floats, slopes: Floats, variances: Floats) -> Floats:
        """Of functions of one column each, with these mean slopes and variances (Stein's lemma)."""
        if not self.structure.dense:
            return variances
        result = covariances * (slopes[..., None] * slopes[..., None, :])
        diagonals(result)[:] = variances
        return result


def _across_from_gap(
    clusters: Clusters, angles: Floats, variances: Floats, period: float
) -> Floats:
    """Over (draw, 1, 1). Widening the members fills the ripples between those of one group."""
    grid = np.linspace(0, period, _PLACES_TO_CUT, endpoint=False)
    widths = variances[..., None] + (period / 16) ** 2
    heights = np.exp(-0.5 * wrapped(grid - angles[..., None], period) ** 2 / widths) / widths**0.5
    density = np.einsum("dk,dkg->dg", clusters.weights, clusters.average(heights))
    return grid[density.argmin(axis=1), None, None] + period / 2
