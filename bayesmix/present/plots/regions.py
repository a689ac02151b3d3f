"""The outline of each cluster in the plane of two continuous variables."""

from dataclasses import dataclass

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
_DRAWS = 16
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
        if kind not in KINDS:
            raise ValueError(f"regions must be 'auto', 'ellipses', 'contours' or None: {kind!r}.")
        names = [name for name in names if name in fit.schema.continuous]
        if kind is None or len(names) < 2 or not fit.identified:
            return None
        at = [fit.schema.continuous.index(name) for name in names]
        clusters = fit._clusters
        if kind == "contours" or (kind == "auto" and clusters.n_members > 1):
            weights, means, covariances = _members(clusters.thinned(_DRAWS), at)
        else:
            weights, means = np.ones((fit.n_clusters, 1)), fit.means.to_numpy()[:, None, at]
            covariances = mean_covariances(clusters, at)[:, None]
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


def _members(clusters: Mixtures, at: list[int]) -> tuple[Floats, Floats, Floats]:
    """The Gaussians of a few draws, whose average is the cluster's predictive density."""
    covariances = clusters.draws.gaussian.marginal_covariances(clusters, at)
    weights = np.exp(clusters.log_shares) / len(clusters)

    def by_cluster(values: Floats) -> Floats:
        return values.swapaxes(0, 1).reshape(clusters.n_clusters, -1, *values.shape[3:])

    means = clusters.draws.gaussian.some_means(clusters, at)
    return by_cluster(weights), by_cluster(means), by_cluster(covariances)


def _ellipse(mean: Floats, covariance: Floats, mass: float) -> Floats:
    angles = np.linspace(0, 2 * np.pi, 73)
    circle = np.sqrt(-2 * np.log1p(-mass)) * np.column_stack([np.cos(angles), np.sin(angles)])
    return mean + circle @ np.linalg.cholesky(covariance).T


def _contours(
    weights: Floats, means: Floats, covariances: Floats, masses: tuple[float, ...]
) -> list[list[Floats]]:
    """On a grid along the cluster's own axes, so that a thin cluster is still resolved."""
    centre = weights @ means
    offsets = means - centre
    total = np.einsum("m,mij->ij", weights, covariances + offsets[:, None] * offsets[..., None])
    root = np.linalg.cholesky(total)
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
