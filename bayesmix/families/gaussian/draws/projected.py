"""Gaussians on a wide table's axes, told in its columns. Nothing here has draws by all columns."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.special import ndtri

from bayesmix.families.base.draws import (
    Clusters,
    Coordinates,
    FamilyDraws,
    Moments,
    Parameter,
    Parameters,
)
from bayesmix.families.base.spec import Dims
from bayesmix.families.gaussian.draws.moments import GaussianDraws
from bayesmix.families.gaussian.draws.recorded import Latent, answer_names
from bayesmix.families.gaussian.spec import Gaussian
from bayesmix.support.arrays import Booleans, Floats, Integers
from bayesmix.support.limits import require_square

_ENTRIES_AT_ONCE = 500_000
_COMPARED_ROWS = 1000


class ProjectedDraws(FamilyDraws):
    """Relabelling, joining and scoring happen on the axes, which `sampled` describes.

    There, answers and cells at a limit count as plain numbers.
    """

    priors = GaussianDraws.priors
    step, as_recorded = GaussianDraws.step, GaussianDraws.as_recorded

    def __init__(self, family: Gaussian) -> None:
        super().__init__(family)
        self.projection, self._on_axes = family.projection, GaussianDraws(family.sampled)

    @property
    def sampled(self) -> GaussianDraws:
        return self._on_axes

    @property
    def description(self) -> str:
        return f"reduced to {self.family.n_axes} axes, which were {self.sampled.description}"

    # On the axes.

    @property
    def n_entries(self) -> int:
        return self.sampled.n_entries

    @property
    def order(self) -> int:
        return self.sampled.order

    def exported(self, clusters: Clusters) -> dict[str, tuple[Dims, Floats]]:
        return {
            name: (("axis", "axis_bis")[: len(dims)], values)
            for name, (dims, values) in self.sampled.exported(clusters).items()
        }

    def locations(self, clusters: Clusters) -> Floats:
        return self.sampled.locations(clusters)

    def scaled_locations(self, pivot: Clusters) -> Coordinates:
        return self.sampled.scaled_locations(pivot)

    def shapes(self, clusters: Clusters) -> list[Floats]:
        return self.sampled.shapes(clusters)

    def ellipsoids(self, parameters: Parameters) -> tuple[Floats, Floats]:
        return self.sampled.ellipsoids(parameters)

    def is_far(self, members: Parameters, rows: Floats, level: float) -> Booleans:
        return self.sampled.is_far(members, self.projection.scores(rows)[0], level)

    def with_rounding(self, parameters: dict[str, Floats]) -> dict[str, Floats]:
        return self.sampled.with_rounding(parameters)

    def scorable(self, parameters: dict[str, Floats]) -> dict[str, Floats]:
        return self.sampled.scorable(parameters)

    # In the columns.

    def means(self, parameters: Parameters) -> Floats:
        return self.some_means(parameters, slice(None))

    def some_means(self, parameters: Parameters, features: Any) -> Floats:
        return self.projection.cells(parameters["means"], features)

    def marginal_covariances(self, parameters: Parameters, columns: Sequence[int]) -> Floats:
        axes = list(range(self.family.n_axes))
        return self._in_columns(self.sampled.marginal_covariances(parameters, axes), columns)

    def _in_columns(self, covariances: Floats, columns: Any) -> Floats:
        scales = self.projection.column_scales[columns]
        advice = "Their diagonals are the squares of `spread` in summary()."
        require_square(len(scales), "The covariances", advice)
        slopes = self.projection.slopes(columns)
        return slopes @ covariances @ slopes.T + (np.diag(scales**2) - slopes @ slopes.T)

    def densities(self, parameters: Parameters, column: int, grid: Floats) -> Floats:
        """A column that mixes axes and noise is taken as Gaussian, whatever the axes' tails."""
        recording = self.family.columns.details[column]
        if not (self.projection.noise_variances([column])[0] or recording.levels):
            axis = int(np.abs(self.projection.loadings[column]).argmax())
            slope = self.projection.slopes([column])[0, axis]
            scores = (grid - self.projection.column_centres[column]) / slope
            return self.sampled.densities(parameters, axis, scores) / abs(slope)
        spreads = np.sqrt(self.marginal_covariances(parameters, [column])[..., 0, 0])
        latent = Latent(self.some_means(parameters, [column])[..., 0], spreads)
        if recording.levels:
            return latent.answers(recording)[..., grid.astype(int)]
        return latent.densities(grid)

    def further_parameters(self, clusters: Clusters) -> Iterator[Parameter]:
        names, recordings = self.family.columns.names, self.family.columns.details
        for block, means, variances in self.moments(clusters):
            spreads = np.sqrt(variances)
            yield Parameter(self.mean_name, self.features[block], means)
            yield Parameter("spread", self.features[block], spreads)
            for j, (name, item) in enumerate(zip(names[block], recordings[block], strict=True)):
                if item.levels:
                    shares = Latent(means[..., j], spreads[..., j]).answers(item)
                    yield Parameter("probability", answer_names(name, item), shares)

    def moments(self, clusters: Clusters) -> Iterator[Moments]:
        """With the error of each column's regression on the scores, which the model holds fixed.

        Without it, intervals would be too narrow. All columns share its draws, so only what is said
        of one column at a time is right.
        """
        means, spread = self.sampled.cluster_means(clusters), self._covariances(clusters)
        n_draws, n_clusters, n_axes = means.shape
        n_rows, rng = clusters.n_rows, np.random.default_rng(0)
        normal = ndtri((np.arange(n_draws) + 0.5) / n_draws)
        errors = rng.permuted(np.tile(normal, (n_axes + 2, 1)), axis=1).T
        scores = means / np.sqrt(self.projection.axis_variances)
        shifts = (errors[:, :1] + np.einsum("dka,da->dk", scores, errors[:, 2:])) / np.sqrt(n_rows)
        stretch = np.exp(errors[:, 1, None, None] * np.sqrt(2 / max(n_rows - n_axes - 1, 1)))
        i, j = np.triu_indices(n_axes)
        pairs = spread[..., i, j] * np.where(i == j, 1, 2)
        step = max(_ENTRIES_AT_ONCE // (n_draws * n_clusters + len(i)), 1)
        for start in range(0, len(self.family.columns), step):
            block = slice(start, start + step)
            slopes, noise = self.projection.slopes(block), self.projection.noise_variances(block)
            variances = np.tensordot(pairs, slopes[:, i] * slopes[:, j], (-1, 1)) + stretch * noise
            centres = self.projection.cells(means, block) + shifts[..., None] * np.sqrt(noise)
            yield Moments(block, centres, variances)

    def simulate(self, parameters: Parameters, sizes: Integers, rng: np.random.Generator) -> Floats:
        scores = self.sampled.simulate(parameters, sizes, rng)
        rows = self.projection.cells(scores) + self.projection.noise(len(scores), rng)
        for j, recording in self.family.indirect.items():
            rows[:, j] = recording.record(rows[:, j])
        return rows

    def as_fresh(self, rows: Floats, observed: Floats) -> Floats:
        """As far from the axes as the observed rows are, and further by the error of a regression.

        Over thousands of columns, a few percent in that distance would outweigh all else.
        """
        n, some = len(observed), observed[:: len(observed) // _COMPARED_ROWS + 1]
        (noise, sizes), seen = self._off_axes(rows), self._off_axes(some)[1]
        wanted = np.quantile(seen, (sizes.argsort().argsort() + 0.5) / len(rows))
        n_fitted = self.family.n_axes + 1
        wanted *= np.sqrt((n + n_fitted) / max(n - n_fitted - 2, 1))
        return rows + noise * (wanted / np.maximum(sizes, 1e-12) - 1)[:, None]

    def _off_axes(self, cells: Floats) -> tuple[Floats, Floats]:
        """What the axes leave of each row, and its root mean square in the columns' scales."""
        scores = np.nan_to_num(self.projection.scores(cells)[0])
        noise = np.nan_to_num(cells - self.projection.cells(scores))
        squares = np.square(noise / self.projection.column_scales).sum(axis=1)
        return noise, np.sqrt(squares / np.maximum((~np.isnan(cells)).sum(axis=1), 1))

    def impute(self, parameters: Parameters, rows: Floats, shares: Floats) -> Floats:
        scores = self.projection.scores(rows)[0]
        expected = self.sampled.impute(parameters, scores, shares)
        filled = self.projection.cells(np.where(np.isnan(scores), expected, scores))
        for j, recording in self.family.indirect.items():
            filled[:, j] = recording.nearest(filled[:, j])
        return filled

    def _covariances(self, clusters: Clusters) -> Floats:
        """On the axes, as matrices. A group's members have correlations between their means."""
        members = self.sampled.marginal_covariances(clusters, list(range(self.family.n_axes)))
        offsets = self.sampled.offsets(clusters)
        return clusters.average(members + offsets[..., None] * offsets[..., None, :])

    def mean_covariances(self, clusters: Clusters, columns: Any) -> Floats:
        """Of some columns in each cluster, averaged over the draws."""
        return self._in_columns(self._covariances(clusters).mean(axis=0), columns)
