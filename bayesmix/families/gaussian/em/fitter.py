"""The Gaussian family as EM sees it. Means are about `origin`, and matrices are blocks."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import chdtri

from bayesmix.compiled.records import aligned_zeros
from bayesmix.compiled.rows import Block
from bayesmix.data import scales
from bayesmix.data.table import Table
from bayesmix.families.base.em import Estimates, Fitter, Update, given_array
from bayesmix.families.base.spec import Family
from bayesmix.families.gaussian.em import laplace, m_step, missing_cells, optimism, scaling, tied
from bayesmix.families.gaussian.em.conjugate import Prior, is_covariance, prior_rows
from bayesmix.families.gaussian.em.forms import FORMS, Form
from bayesmix.families.gaussian.em.m_step import GaussianUpdate
from bayesmix.families.gaussian.spec import Gaussian
from bayesmix.support.arrays import Booleans, Floats
from bayesmix.support.limits import require_square

_SMALLEST_VARIANCE = 1e-22
# In the log of the prior's scale.
_SETTLED = 0.1


@dataclass(frozen=True, eq=False, kw_only=True)
class GaussianFitter(Fitter):
    family: Gaussian
    structure: Form
    whole: scaling.Whole
    bounds: tuple[Floats, Floats]  # cells outside them are gross outliers

    start_names = ("means", "covariances")
    can_stick = False

    @classmethod
    def measure(cls, family: Family, table: Table) -> Self:
        """It then serves any simpler structure too."""
        assert isinstance(family, Gaussian)
        for j, recording in family.indirect.items():
            raise ValueError(
                f"EM does not take {recording.keyword}=, as for {family.columns.names[j]!r}. Use "
                "bm.fit, or leave the argument out to fit the column as plain numbers."
            )
        if family.structure.dense:
            require_square(len(family.columns), "The covariances", 'Use covariance="diagonal".')
        found = scales.measure(table)
        whole = scaling.Whole(
            n_rows=table.total_weight - _blank_rows(table, family),
            mean=found.mean,
            variance=found.variance,
            covariance=found.covariance if family.structure.dense else np.empty((0, 0)),
            rounding=np.square(family.resolution) / 12,
            has_spike=bool(found.has_spike.any()),
        )
        return cls(
            family=family,
            structure=FORMS[family.covariance],
            mean=whole.mean,
            variance=whole.variance,
            whole=whole,
            bounds=(found.lowest, found.highest),
        )

    def under(self, structure: str) -> Self:
        form = FORMS[structure]
        return replace(self, family=replace(self.family, covariance=form.stored_as), structure=form)

    @property
    def n_own(self) -> int:
        return len(self.mean) + self.structure.n_marked("V", len(self.mean))

    @property
    def n_shared(self) -> int:
        return self.structure.n_marked("E", len(self.mean))

    @property
    def shared_names(self) -> tuple[str, ...]:
        return ("covariances", "precisions") if self.n_shared else ()

    @property
    def has_evidence(self) -> bool:
        return self.structure.is_conjugate

    @property
    def origin(self) -> Floats:
        return self.mean

    def fewest_rows(self, n_components: int) -> int:
        n_matrices = (n_components if "V" in self.structure.name[1:] else 1) * self.structure.dense
        return n_components + n_matrices * len(self.mean)

    @property
    def collapsing_rows(self) -> float:
        """A common axis turns slowly into the null space of a scatter; others collapse at once."""
        return len(self.mean) + 0.5 if self.structure.name[1:] == "VE" and not self.is_map else 0.0

    def new_update(self, density: Any, block: Block, has_missing: bool) -> Update:
        structure, prior, r = self.structure, self.prior, len(self.mean)
        if has_missing:
            density.add_batch = (
                missing_cells.add_dense if structure.dense else missing_cells.add_diagonal
            )
            height, width = block.scratch.shape
            block.scratch = aligned_zeros(max(height, missing_cells.scratch_rows(r)), width)
        elif structure.shared and structure.dense and len(density.means) <= r:
            density.score, density.add_batch = tied.score, tied.add_batch
        update = m_step.new_update(density, block, structure, _SMALLEST_VARIANCE * self.variance)
        if prior is not None:
            update.prior_centre[:] = prior.mean - self.mean
            update.prior_strength = prior.mean_strength
            update.prior_rows = prior_rows(prior, structure, r)
            update.prior_scale[:] = prior.scale / (r if structure.isotropic else 1)
            update.rounding[:] = self._as_block(self.whole.rounding)
        return update

    def log_evidence(self, update: GaussianUpdate, sizes: Floats) -> float:
        return laplace.log_gain(self.prior, self.structure, sizes, update.log_determinants())

    def optimism(self, update: GaussianUpdate, sizes: Floats) -> float:
        if self.structure.name != "VVV" or len(sizes) == 1:
            return 0.0
        return optimism.optimism(update, sizes, self.prior, self.variance)

    def whitened(self, scores: Floats, weights: Floats, estimates: Estimates) -> Floats:
        pooled = np.einsum("k,kij->ij", weights, estimates["covariances"])
        if self.structure.dense:
            return scores @ optimism.whitening(pooled, self.variance)
        return scores / np.sqrt(pooled / self.variance)

    def is_stray(self, values: Floats) -> Booleans:
        return np.any((values < self.bounds[0]) | (values > self.bounds[1]), axis=1)

    def is_far(self, estimates: Estimates, small: Booleans, chance: float) -> Booleans:
        means, precisions = estimates["means"], estimates["precisions"][~small]
        gaps = means[small] - means[~small, None]
        pulls = gaps @ precisions if self.structure.dense else gaps * precisions
        return (gaps * pulls).sum(axis=2) > chdtri(len(self.mean), chance)

    def neutral(self) -> Estimates:
        return {"means": np.zeros(1), "covariances": self._as_block(self.variance)}

    def with_prior(self, given: Prior | None, residuals: Floats, n_cells: int) -> Self:
        defaults = scaling.from_cells(self.whole, self.structure, residuals, n_cells)
        return replace(self, is_map=True, prior=(given or Prior()).with_defaults(defaults))

    def rescaled(self, given: Prior | None, update: GaussianUpdate, weights: Floats) -> Self:
        defaults = scaling.from_components(self.whole, self.structure, update, weights)
        return replace(self, prior=(given or Prior()).with_defaults(defaults)) if defaults else self

    def is_near(self, other: Self) -> bool:
        ours, theirs = self.prior.scale, other.prior.scale
        ratios = np.diag(ours) / np.diag(theirs) if self.structure.dense else ours / theirs
        return np.abs(np.log(ratios)).max() < _SETTLED

    def read_start(self, given: Mapping[str, Any], weights: Floats) -> Estimates:
        structure, k, r = self.structure, len(weights), len(self.mean)
        means = given_array(given["means"], "means", (k, r)) - self.mean
        if np.ndim(given["covariances"]) == 3:
            matrices = given_array(given["covariances"], "covariances", (k, r, r))
            blocks = matrices if structure.dense else np.einsum("kjj->kj", matrices)[:, None]
        else:
            shape = (() if structure.shared else (k,)) + structure.matrix_shape(r)
            blocks = structure.to_blocks(given_array(given["covariances"], "covariances", shape), r)
            blocks = np.broadcast_to(blocks, (k, *structure.block_shape(r)))
        if not all(is_covariance(block if structure.dense else block[0]) for block in blocks):
            raise ValueError("init's covariances must be symmetric and positive definite.")
        if structure.shared:
            blocks = np.broadcast_to(np.tensordot(weights, blocks, 1), blocks.shape)
        if structure.isotropic:
            blocks = np.broadcast_to(blocks.mean(axis=2, keepdims=True), blocks.shape)
        return {"means": means, "covariances": blocks}

    def roles(self, estimates: Estimates) -> dict[str, Floats]:
        stored = self.family.structure
        precisions = stored.from_blocks(estimates["precisions"])
        return {
            "means": estimates["means"] + self.mean,
            "precisions": precisions[0] if stored.shared else precisions,
        }

    def _as_block(self, variances: Floats) -> Floats:
        return np.diag(variances) if self.structure.dense else variances[None]


def _blank_rows(table: Table, family: Gaussian) -> int:
    blank = np.isnan(table.values[:, family.columns.start])
    blank[blank] = np.isnan(table.values[blank, family.columns.span]).all(axis=1)
    return int(blank.sum() if table.weights is None else table.weights[blank].sum())
