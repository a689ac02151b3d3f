"""The distribution of the rows, with allocations and missing cells summed out."""

from typing import Any

import numpy as np
import pytensor.tensor as pt

from bayesmix.model.declare import variates
from bayesmix.model.declare.component_priors import LOG_TWO_PI, half_log_determinant
from bayesmix.model.declare.distribution import RoleDistribution

# The role of a parent that describes the table and has no effect on the distribution.
CARRIED = "carried"
# Above about 9e18 NumPy refuses to draw a Poisson count.
_LARGEST_RATE = 1e18


class Mixture(RoleDistribution):
    """Rows from sum_k weights_k N(means_k, inverse(precisions_k)) Categorical_k Poisson_k.

    The logp has one term per row, times that row's weight. A column rounded to a step h adds
    h^2 / 12 to its variance in every component.
    """

    label = "Mixture"

    @property
    def support_shape(self) -> tuple[int, ...]:
        return (self.layout.n_columns,)

    def _flat_components(self, given: dict[str, Any]) -> dict[str, Any]:
        """One axis for the components, and a precision matrix or diagonal for each."""
        layout, flat = self.layout, dict(given)
        n, r = layout.max_clusters * (layout.n_subcomponents or 1), layout.n_continuous
        if layout.nested:
            flat["weights"] = (given["weights"][:, None] * given["subweights"]).reshape((n,))
            flat["means"] = given["means"].reshape((n, r))
            flat["precisions"] = given["precisions"].reshape((n, r, r))
        elif r and layout.structure.shared:
            flat["precisions"] = given["precisions"] * np.ones((n, 1, 1))
        elif r and layout.structure.isotropic:
            flat["precisions"] = given["precisions"][:, None] * np.ones(r)
        return flat

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...], **given: Any) -> Any:
        layout, flat = self.layout, self._flat_components(given)
        chosen = variates.categories(rng, flat["weights"], shape[:-1])
        parts = []
        if layout.n_continuous:
            parts.append(self._draw_continuous(rng, chosen, flat))
        for levels in layout.level_slices:
            codes = variates.categories(rng, flat["probabilities"][chosen, levels], chosen.shape)
            parts.append(codes[..., None])
        if layout.n_counts:
            parts.append(rng.poisson(np.minimum(flat["rates"][chosen], _LARGEST_RATE)))
        return np.concatenate(parts, axis=-1, dtype=np.float64)

    def _draw_continuous(self, rng: np.random.Generator, chosen: Any, flat: dict[str, Any]) -> Any:
        noise, rounding = rng.normal(size=(2, *chosen.shape, self.layout.n_continuous))
        if self.layout.structure.dense:
            for k in np.unique(chosen):
                members = chosen == k
                noise[members] = noise[members] @ variates.inverse_root(flat["precisions"][k]).T
        else:
            noise /= np.sqrt(flat["precisions"][chosen])
        return flat["means"][chosen] + noise + rounding * flat["resolution"] / np.sqrt(12)

    def log_density(self, value: Any, **given: Any) -> Any:
        layout, flat = self.layout, self._flat_components(given)
        value = pt.specify_shape(value, (*value.type.shape[:-1], layout.n_columns))
        rows = value.reshape((-1, layout.n_columns)) if value.ndim != 2 else value
        seen = ~pt.isnan(rows)
        rows = pt.where(seen, rows, 0)
        r, first_count = layout.n_continuous, layout.n_columns - layout.n_counts

        scores = pt.log(flat["weights"])[:, None]  # (components, rows)
        if r:
            gaussian = _dense_scores if layout.structure.dense else _diagonal_scores
            residuals = (rows[:, :r] - flat["means"][:, None]) * seen[:, :r]
            scores += gaussian(residuals, seen[:, :r], flat["precisions"], flat["resolution"])
        if layout.n_levels:
            starts = np.array([levels.start for levels in layout.level_slices])
            levels = rows[:, r:first_count].astype("int64") + starts
            terms = pt.log(flat["probabilities"])[:, levels]
            scores += pt.where(seen[:, r:first_count], terms, 0).sum(axis=-1)
        if layout.n_counts:
            counts, rates = rows[:, first_count:], flat["rates"][:, None]
            terms = counts * pt.log(rates) - rates - pt.gammaln(counts + 1)
            scores += pt.where(seen[:, first_count:], terms, 0).sum(axis=-1)

        peak = scores.max(axis=0)
        density = (peak + pt.log(pt.exp(scores - peak).sum(axis=0))) * flat.get("row_weights", 1)
        return density.reshape(value.shape[:-1], ndim=value.ndim - 1)

    def typical_value(self, **given: Any) -> Any:
        return 0.0


def _diagonal_scores(residuals: Any, seen: Any, precisions: Any, resolution: Any) -> Any:
    variances = (1 / precisions + resolution**2 / 12)[:, None]
    return -0.5 * (seen * (LOG_TWO_PI + pt.log(variances)) + residuals**2 / variances).sum(axis=-1)


def _dense_scores(residuals: Any, seen: Any, precisions: Any, resolution: Any) -> Any:
    # With Q = L L' and C C' = I + L' D L, the matrix C^-1 L' whitens N(0, Q^-1 + D).
    identity = pt.eye(precisions.shape[-1], dtype="float64")
    factor = pt.linalg.cholesky(precisions)
    widening = pt.linalg.cholesky(identity + (factor.mT * resolution**2 / 12) @ factor)
    whitener = pt.linalg.solve_triangular(widening, factor.mT, lower=True, b_ndim=2)
    whitened = residuals @ whitener.mT
    scores = (half_log_determinant(factor) - half_log_determinant(widening))[:, None]
    scores -= 0.5 * ((whitened**2).sum(axis=-1) + LOG_TWO_PI * seen.sum(axis=-1))

    # Integrating out a row's cells m adds (g' Q_mm^-1 g - log det Q_mm) / 2, where g = (Q d)_m.
    # The first row always takes part, at no effect, because PyTensor cannot loop over nothing.
    is_incomplete = ~seen.all(axis=-1) | pt.eq(pt.arange(seen.shape[0]), 0)
    (incomplete,) = is_incomplete.nonzero()
    missing = ~seen[incomplete]
    both_missing = missing[:, :, None] & missing[:, None, :]
    block = pt.linalg.cholesky(pt.where(both_missing, (whitener.mT @ whitener)[:, None], identity))
    pull = (whitened[:, incomplete] @ whitener) * missing
    pull = pt.linalg.solve_triangular(block, pull, lower=True, b_ndim=1)
    gain = 0.5 * (pull**2).sum(axis=-1) - half_log_determinant(block)
    return scores + is_incomplete * gain[:, is_incomplete.astype("int64").cumsum() - 1]
