"""The outline of each cluster in the plane of two continuous variables."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from contourpy import contour_generator
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from bayesmix.posterior.mixtures import FEWEST_ROWS, Mixtures
from bayesmix.posterior.summarise.parameters import mean_covariances
from bayesmix.present.any_result import Clustering
from bayesmix.present.plots.canvas import cluster_colors
from bayesmix.support.arrays import Floats

KINDS = ("auto", "ellipses", "contours", None)
MASSES = (0.5, 0.95)
_WIDTHS = (1.6, 0.9)
DRAWS = 16
_GRID = 64


@dataclass(frozen=True)
class Regions:
    """Each cluster as a mixture of M Gaussians: arrays over (cluster, M, ...)."""

    names: list[str]
    weights: Floats
    means: Floats
    covariances: Floats
    shown: np.ndarray

    @classmethod
    def of(cls, fit: Clustering, names: list[str], kind: str | None) -> "Regions | None":
        """For the continuous variables among `names`; None if there is nothing to outline."""
        # No ellipse fits answers, or a cluster that wraps round.
        lines = (n for n, each in fit.schema.recordings.items() if not (each.levels or each.period))
        names = [name for name in lines if name in names]
        if _checked(kind) is None or len(names) < 2 or not fit.identified:
            return None
        at = [fit.schema.continuous.index(name) for name in names]
        clusters = fit._clusters
        if _has_contours(fit, kind):
            return cls._shown(fit, names, *members(clusters, clusters.draws.gaussian, at))
        return cls._ellipses(
            fit, names, fit.means.to_numpy()[:, at], mean_covariances(clusters, at)
        )

    @classmethod
    def of_members(
        cls, fit: Clustering, names: list[str], kind: str | None, *mixture: Floats
    ) -> "Regions | None":
        """From what `members` gives, in any two coordinates."""
        if _checked(kind) is None:
            return None
        if _has_contours(fit, kind):
            return cls._shown(fit, names, *mixture)
        return cls._ellipses(fit, names, *moments(*mixture))

    @classmethod
    def _ellipses(
        cls, fit: Clustering, names: list[str], means: Floats, covariances: Floats
    ) -> "Regions":
        return cls._shown(
            fit, names, np.ones((len(means), 1)), means[:, None], covariances[:, None]
        )

    @classmethod
    def _shown(cls, fit: Clustering, names: list[str], *mixture: Floats) -> "Regions":
        weights, means, covariances = mixture
        # The prior can make a cluster of a row or two far wider than the plot.
        shown = fit.weights.to_numpy() * fit.table.total_weight >= FEWEST_ROWS
        return cls(names, weights, means, covariances, shown)

    def draw(self, ax: Axes, x: str, y: str, masses: tuple[float, ...] = MASSES) -> bool:
        """Draw the smallest regions that hold these shares of each cluster, if there are any."""
        if x not in self.names or y not in self.names:
            return False
        at = [self.names.index(x), self.names.index(y)]
        lines, colors, widths = [], [], []
        for k, color in enumerate(cluster_colors(len(self.weights))):
            if not self.shown[k]:
                continue
            means, covariances = self.means[k][:, at], self.covariances[k][:, at][:, :, at]
            if len(means) == 1:
                outlines = [[_ellipse(means[0], covariances[0], mass)] for mass in masses]
            else:
                outlines = _contours(self.weights[k], means, covariances, masses)
            for pieces, width in zip(outlines, _WIDTHS[-len(masses) :], strict=True):
                lines += pieces
                colors += [color] * len(pieces)
                widths += [width] * len(pieces)
        ax.add_collection(LineCollection(lines, colors=colors, linewidths=widths), autolim=False)
        return True


def _checked(kind: str | None) -> str | None:
    if kind not in KINDS:
        raise ValueError(f"regions must be 'auto', 'ellipses', 'contours' or None: {kind!r}.")
    return kind


def _has_contours(fit: Clustering, kind: str | None) -> bool:
    return kind == "contours" or (kind == "auto" and fit._clusters.n_members > 1)


def moments(weights: Floats, means: Floats, covariances: Floats) -> tuple[Floats, Floats]:
    """The mean and covariance of mixtures, whose members run along the last axis of `weights`."""
    centres = (weights[..., None] * means).sum(axis=-2)
    offsets = means - centres[..., None, :]
    seconds = covariances + offsets[..., None] * offsets[..., None, :]
    return centres, np.einsum("...m,...mij->...ij", weights, seconds)


def members(clusters: Mixtures, part: Any, at: list[int]) -> tuple[Floats, Floats, Floats]:
    """The Gaussians of a few draws, whose average is the cluster's predictive density."""
    clusters = clusters.thinned(DRAWS)
    covariances = part.marginal_covariances(clusters, at)
    weights = np.exp(clusters.log_shares) / len(clusters)

    def by_cluster(values: Floats) -> Floats:
        return values.swapaxes(0, 1).reshape(clusters.n_clusters, -1, *values.shape[3:])

    means, names = part.some_means(clusters, at), [part.features[j] for j in at]
    if (measured := clusters.measured(names)) is not None:  # Blank rows go to the middle.
        middles = clusters.average(means, names)[:, :, None]
        means = middles + (means - middles) * (
            measured / clusters.average(measured)[:, :, None]
        ).clip(max=1)
    return by_cluster(weights), by_cluster(means), by_cluster(covariances)


def _ellipse(mean: Floats, covariance: Floats, mass: float) -> Floats:
    angles = np.linspace(0, 2 * np.pi, 73)
    circle = np.sqrt(-2 * np.log1p(-mass)) * np.column_stack([np.cos(angles), np.sin(angles)])
    return mean + circle @ np.linalg.cholesky(covariance).T


def _contours(
    weights: Floats, means: Floats, covariances: Floats, masses: tuple[float, ...]
) -> list[list[Floats]]:
    """On a grid along the cluster's own axes, so that a thin cluster is still resolved."""
    centre, total = moments(weights, means, covariances)
    offsets, root = means - centre, np.linalg.cholesky(total)
    whiten = np.linalg.inv(root)
    precisions = np.linalg.inv(whiten @ covariances @ whiten.T)
    side = np.linspace(-4.5, 4.5, _GRID)
    u, v = (side - shift[:, None] for shift in (offsets @ whiten.T).T)
    u, v = u[:, None, :], v[:, :, None]
    a, b, c = (precisions[:, i, j, None, None] for i, j in ((0, 0), (0, 1), (1, 1)))
    heights = weights * np.sqrt(np.linalg.det(precisions))
    density = np.tensordot(heights, np.exp(-0.5 * a * u**2 - 0.5 * c * v**2 - b * u * v), 1)
    falling = np.sort(density, axis=None)[::-1]
    levels = np.interp(masses, falling.cumsum() / falling.sum(), falling)
    tracer = contour_generator(side, side, density, line_type="Separate")
    return [[centre + np.asarray(line) @ root.T for line in tracer.lines(at)] for at in levels]
