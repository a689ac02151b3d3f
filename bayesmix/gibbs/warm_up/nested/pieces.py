"""The Gaussians of a settled flat mixture, which are the pieces that clusters are made of."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from bayesmix.compiled.evaluate import Evaluator
from bayesmix.data.schema import Columns
from bayesmix.families.base.rows import Components
from bayesmix.families.base.spec import Layout
from bayesmix.families.gaussian.gibbs import GaussianPart
from bayesmix.families.gaussian.spec import Gaussian
from bayesmix.gibbs.chain import Chain
from bayesmix.gibbs.problem import Problem
from bayesmix.support.arrays import Floats, Integers

# A row this many spreads out is as far as any other, and leaves digits for the rest.
_FARTHEST = 1e6


def flat_problem(chain: Chain) -> Problem:
    """A sparse mixture of a nested chain's rows, whose components may lie anywhere among them."""
    problem, part = chain.problem, cast(GaussianPart, chain.parts[0])
    family = replace(part.setting.family, covariance="full")
    given, free = part.loose_prior(family.structure)
    return replace(
        problem,
        layout=Layout((family,), max(30, 3 * problem.layout.max_clusters)),
        given={**given, "concentration": np.array(0.01)},
        free=frozenset({"log_weights", *free}),
    )


@dataclass(frozen=True)
class Pieces:
    """Rows, each in one piece, and the pieces' moments; all in units of the columns' spread."""

    rows: Floats
    labels: Integers
    sizes: Integers
    means: Floats
    covariances: Floats
    drawn_cells: Floats | None = None  # the chain's own strips, if its rows have state

    @cached_property
    def precisions(self) -> Floats:
        return np.linalg.inv(self.covariances).astype(np.float64)

    @cached_property
    def _evaluator(self) -> Evaluator:
        r = self.means.shape[1]
        family = Gaussian(Columns(Gaussian.kind, tuple(map(str, range(r)))))
        parameters = {"means": self.means[None], "precisions": self.precisions[None]}
        return Components((family,), np.log(self.sizes)[None], parameters).evaluator()

    def log_density(self, points: Floats) -> Floats:
        """In rows per unit of volume. The points may have any leading axes."""
        chunks = self._evaluator.log_densities(points.reshape(-1, points.shape[-1]))
        return np.concatenate([chunk[0] for _, chunk in chunks]).reshape(points.shape[:-1])

    def pooled(self, chosen: Any) -> tuple[Floats, Floats]:
        """The mean and covariance of some pieces together."""
        shares = self.sizes[chosen] / self.sizes[chosen].sum()
        mean = shares @ self.means[chosen]
        offsets = self.means[chosen] - mean
        within = np.tensordot(shares, self.covariances[chosen], 1)
        return mean, _with_safe_inverse(within + (offsets.T * shares) @ offsets)


def current_pieces(flat: Chain) -> Pieces:
    """A flat chain's allocation. Its prior gives a covariance to pieces of too few rows."""
    spread, slots = flat.packed.spread, flat.allocation.rows.labels[: flat.packed.n_rows]
    _, labels, sizes = np.unique(slots, return_inverse=True, return_counts=True)
    rows = np.clip(flat.current_rows() / spread, -_FARTHEST, _FARTHEST)
    members = [rows[labels == piece] for piece in range(len(sizes))]
    means = np.array([own.mean(axis=0) for own in members])
    scatters = np.array([(own - m).T @ (own - m) for own, m in zip(members, means, strict=True)])
    rate = flat.get("precision_rate") + np.diag(flat.get("precision_floor"))
    scatters += 2 * rate / np.outer(spread, spread)
    degrees = 2 * flat.get("precision_shape") + sizes - 1
    covariances = _with_safe_inverse(scatters / degrees[:, None, None])
    cells = flat.allocation.rows.values.copy() if flat.packed.has_drawn_cells else None
    return Pieces(rows, labels, sizes, means, covariances, cells)


def _with_safe_inverse(covariances: Floats) -> Floats:
    """Beside a far outlier, rounding error can exceed the variance in the other directions."""
    return covariances * (1 + 1e-9 * np.eye(covariances.shape[-1]))
