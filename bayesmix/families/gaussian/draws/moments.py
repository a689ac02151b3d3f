"""The Gaussian's part of the results. Without correlations, nothing here is quadratic in r."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from scipy.special import chdtri, fdtri

from bayesmix.families.base.draws import Clusters, Coordinates, FamilyDraws, Parameters
from bayesmix.families.base.spec import Dims
from bayesmix.families.gaussian.draws.matrices import diagonals, invert, matrix_root, widened
from bayesmix.families.gaussian.draws.recorded import Latent, rounded
from bayesmix.families.gaussian.draws.regression import conditional_means
from bayesmix.families.gaussian.spec import Gaussian
from bayesmix.support.arrays import Booleans, Floats, Integers

_MAX_CORRELATED = 8
_LEAST_VARIANCE = 1e-10  # along any axis of a correlation matrix
_PLOTTING_JITTER = 1e-12
# Stray rows themselves make the fitted tails heavy, and under very heavy ones no row is far.
_FEWEST_DEGREES = 10


class GaussianDraws(FamilyDraws):
    priors: ClassVar = {
        "means": "Normal({mean_centre}, {mean_variance})",
        "mean_centre": "Normal({centre_mean}, {centre_covariance})",
        "shrinkage": "Gamma({shrinkage_shape}, {shrinkage_rate}); it multiplies mean_variance",
        "precisions": "Wishart({precision_shape}, {precision_rate})",
        "precision_rate": "Wishart({precision_hypershape}, {precision_hyperrate})",
        "precisions, pooled": "Wishart with mean inverse({volumes} x {pooled_covariance})",
        "volumes": "Gamma with mean 1, and the second of {variations} as its variance",
        "pooled_covariance": "matrix F around diag(1 / {pooled_precisions})",
        "pooled_precisions": "Gamma({pooled_precision_shape}, {pooled_precision_rate})",
        "variations": "Gamma({variation_shape}, {variation_rate})",
        "degrees_of_freedom": "2 + Gamma({degrees_shape}, {degrees_rate})",
    }

    def __init__(self, family: Gaussian) -> None:
        super().__init__(family)
        self.structure = family.structure

    @property
    def description(self) -> str:
        family = self.family
        shape = "Student t" if family.is_student else "Gaussian"
        return f"{shape}, with {family.covariance} covariances{' and blur' * family.blurred}"

    def means(self, parameters: Parameters) -> Floats:
        return parameters["means"]

    def variances(self, parameters: Parameters) -> Floats:
        covariances = self._covariances(parameters)
        return diagonals(covariances) if self.structure.dense else covariances

    def densities(self, parameters: Parameters, column: int, grid: Floats) -> Floats:
        variances = self.marginal_covariances(parameters, [column]) / self._inflation(parameters)
        degrees = parameters["degrees_of_freedom"] if self.family.is_student else None
        centres = parameters["means"][..., column]
        return Latent(centres, np.sqrt(variances[..., 0, 0]), degrees).densities(grid)

    def simulate(self, parameters: Parameters, sizes: Integers, rng: np.random.Generator) -> Floats:
        precisions = self._precisions(parameters)
        rows = rng.normal(size=(sizes.sum(), len(self.features)))
        if self.structure.dense:
            roots = matrix_root(precisions, inverse=True)
            for root, end, size in zip(roots, np.cumsum(sizes), sizes, strict=True):
                rows[end - size : end] = rows[end - size : end] @ root.T
        else:
            rows /= np.sqrt(precisions).repeat(sizes, axis=0)
        if self.family.is_student:
            nu = parameters["degrees_of_freedom"].repeat(sizes)
            rows *= np.sqrt(nu / rng.chisquare(nu))[:, None]
        return rows + parameters["means"].repeat(sizes, axis=0)

    def step(self, column: int) -> float:
        return self.family.resolution[column]

    @property
    def n_entries(self) -> int:
        return (self.order + 2) * len(self.features)

    @property
    def order(self) -> int:
        return len(self.features) if self.structure.dense else 1

    def cluster_covariances(self, clusters: Clusters) -> Floats:
        """sum_l w_l (Sigma_l + (mu_l - c)(mu_l - c)'), as (D, K, r, r) or its diagonal (D, K, r).

        The diagonal stands for the structures that have no correlations. Clusters that share their
        one member's matrix get a read-only view of it.
        """
        if not self.structure.dense:
            return self.cluster_variances(clusters)
        covariances, offsets = self._covariances(clusters), self.offsets(clusters)
        if offsets.shape[2] > 1:
            covariances = covariances + offsets[..., None] * offsets[..., None, :]
            if (measured := clusters.measured(self.features)) is not None:
                return _of_measured_pairs(clusters, covariances, measured)
        return clusters.average(covariances)

    def marginal_covariances(self, parameters: Parameters, columns: Sequence[int]) -> Floats:
        """Of a few columns under each member, as matrices."""
        precisions = self._precisions(parameters)
        if not self.structure.dense:
            return np.eye(len(columns)) / precisions[..., None, columns]
        scales = invert(precisions, _PLOTTING_JITTER)[..., columns, :][..., columns]
        return scales * self._inflation(parameters)

    def further_summaries(self, clusters: Clusters) -> dict[str, Floats]:
        return {"spread": np.sqrt(self.cluster_variances(clusters))}

    def exported(self, clusters: Clusters) -> dict[str, tuple[Dims, Floats]]:
        matrix = ("feature", "feature_bis") if self.structure.dense else ("feature",)
        return {
            "means": (("feature",), self.cluster_means(clusters)),
            "covariances": (matrix, self.cluster_covariances(clusters)),
        }

    def scaled_locations(self, pivot: Clusters) -> Coordinates:
        if not self.structure.dense:
            return super().scaled_locations(pivot)
        weights = pivot.weights[0]
        origin = self.cluster_means(pivot)[0, weights.argmax()]
        root = matrix_root(np.tensordot(weights, invert(self.cluster_covariances(pivot)[0]), 1))
        return lambda clusters: np.tensordot(self.cluster_means(clusters) - origin, root, 1)

    def shapes(self, clusters: Clusters) -> list[Floats]:
        """Log variances given the other columns, and a few partial correlations: no inverse."""
        if self.structure.shared:
            return []
        dense, r = self.structure.dense, len(self.features)
        diagonal = clusters.gather("precisions", diagonals) if dense else self._precisions(clusters)
        squares = 1 / diagonal + np.square(self.offsets(clusters))
        found = [np.log(clusters.average(squares, self.features))]
        if dense and r <= _MAX_CORRELATED:
            precisions, (i, j) = clusters.average(clusters["precisions"]), np.triu_indices(r, 1)
            roots = np.sqrt(diagonals(precisions))
            correlations = precisions[..., i, j] / (roots[..., i] * roots[..., j])
            found.append(np.arctanh(np.clip(correlations, -1 + 1e-12, 1 - 1e-12)))
        return found

    def ellipsoids(self, parameters: Parameters) -> tuple[Floats, Floats]:
        """The inverse precisions, however heavy the tails."""
        return parameters["means"], self._scales(parameters)

    def with_rounding(self, parameters: dict[str, Floats]) -> dict[str, Floats]:
        """A column rounded to a step h gets h^2 / 12 more variance, unless it has limits.

        A spherical member then has a precision for each column, as a diagonal one has.
        """
        steps = [each.step * (not each.is_limited) for each in self.family.columns.details]
        extra, precisions = np.square(steps) / 12, self._precisions(parameters)
        if not extra.any():
            return parameters
        if self.structure.dense:
            return parameters | {"precisions": widened(precisions, extra)}
        return parameters | {"precisions": precisions / (1 + precisions * extra)}

    def scorable(self, parameters: dict[str, Floats]) -> dict[str, Floats]:
        """With the precisions as blocks."""
        if self.structure.dense:
            return parameters
        return parameters | {"precisions": self._precisions(parameters)[..., None, :]}

    def as_recorded(self, rows: Floats, observed: Floats) -> Floats:
        for column in np.flatnonzero(self.family.resolution):
            recording = self.family.columns.details[column]
            rows[:, column] = rounded(rows[:, column], observed[:, column], recording)
        return rows

    def impute(self, parameters: Parameters, rows: Floats, shares: Floats) -> Floats:
        return self._regressed(parameters, rows, shares)

    def is_far(self, members: Parameters, rows: Floats, level: float) -> Booleans:
        """Whether a row's observed cells lie in the outer `level` of each one of these members."""
        n_seen = np.count_nonzero(~np.isnan(rows), axis=1)
        far = n_seen > 0
        for m, (mean, precision) in enumerate(
            zip(members["means"], self._precisions(members), strict=True)
        ):
            offsets = self._differences(rows[far], mean)
            if (missing := np.isnan(offsets)).any():
                # At their conditional means, missing cells add nothing to the distance.
                one = {"means": np.zeros((1, len(mean))), "precisions": precision[None]}
                filled = self._regressed(one, offsets, np.ones((len(offsets), 1)))
                offsets[missing] = filled[missing]
            pulled = offsets @ precision if self.structure.dense else offsets * precision
            seen, which = np.unique(n_seen[far], return_inverse=True)
            if self.family.is_student:
                nu = max(members["degrees_of_freedom"][m], _FEWEST_DEGREES)
                limits = seen / fdtri(nu, seen, level)
            else:
                limits = chdtri(seen, level)
            far[far] = np.einsum("nj,nj->n", pulled, offsets) > limits[which]
        return far

    def _regressed(self, parameters: Parameters, rows: Floats, shares: Floats) -> Floats:
        if self.order == 1:
            return shares @ parameters["means"]
        return conditional_means(rows, shares, parameters["means"], parameters["precisions"])

    def _differences(self, cells: Floats, means: Floats) -> Floats:
        return cells - means

    def _precisions(self, parameters: Parameters) -> Floats:
        """Matrices if dense, and otherwise one for each column."""
        precisions = parameters["precisions"]
        if self.structure.isotropic and precisions.ndim < (means := parameters["means"]).ndim:
            return np.broadcast_to(precisions[..., None], means.shape)
        return precisions

    def _covariances(self, parameters: Parameters) -> Floats:
        scales = self._scales(parameters)
        return scales * self._inflation(parameters) if self.family.is_student else scales

    def _scales(self, parameters: Parameters) -> Floats:
        precisions = self._precisions(parameters)
        if not self.structure.dense:
            return 1 / precisions
        # Members that share a matrix see it through a stride of zero: invert it once.
        distinct = tuple(slice(None if stride else 1) for stride in precisions.strides[:-2])
        return np.broadcast_to(invert(precisions[distinct]), precisions.shape)

    def _inflation(self, parameters: Parameters) -> Floats:
        """A member's covariance over its inverse precision, with two axes for the matrix."""
        if not self.family.is_student:
            return np.ones((1, 1))
        nu = parameters["degrees_of_freedom"][..., None, None]
        if (nu <= 2).any():
            raise ValueError(
                "degrees_of_freedom is 2 or less in some draws, where a component has no "
                "covariance. Keep its prior above 2, as pm.Truncated.dist(..., lower=2) does."
            )
        return nu / (nu - 2)


def _of_measured_pairs(clusters: Clusters, covariances: Floats, measured: Floats) -> Floats:
    """Each entry from the members that measure both of its columns."""
    both = measured[..., None] * np.where(np.eye(measured.shape[3]), 1, measured[..., None, :])
    found = clusters.average(covariances * both) / clusters.average(both)
    # Entries from different members need not make a positive matrix.
    spreads = np.sqrt(diagonals(found))
    variances, axes = np.linalg.eigh(found / (spreads[..., None] * spreads[..., None, :]))
    roots = axes * np.sqrt(variances.clip(_LEAST_VARIANCE))[..., None, :]
    roots *= (spreads / np.linalg.norm(roots, axis=-1))[..., None]
    return roots @ roots.mT
