"""EM for latent classes. MAP is the mode, in the log odds, under a flat Dirichlet per column."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import gammaln

from bayesmix.compiled.jit import entry
from bayesmix.compiled.records import Matrix
from bayesmix.compiled.rows import Block
from bayesmix.data.table import Table
from bayesmix.families.base.em import NEXT_TO_NONE, Estimates, Fitter, Update
from bayesmix.families.base.spec import Family
from bayesmix.families.categorical.rows import CategoricalDensity
from bayesmix.families.categorical.spec import Categorical
from bayesmix.support.arrays import Floats


class CategoricalUpdate(Update):
    density: CategoricalDensity
    probabilities: Matrix
    is_map: bool

    def estimates(self) -> Estimates:
        return {"probabilities": self.probabilities}


@entry
def maximise(update: CategoricalUpdate, is_start: int) -> None:
    density, starts = update.density, update.density.level_starts
    # EM never leaves a probability of zero, so no start may have one.
    extra = 1.0 if update.is_map or is_start else NEXT_TO_NONE
    for slot in range(len(update.probabilities)):
        seen = update.block.tally[slot, density.offset :]
        for j in range(density.n_columns):
            total = 0.0
            for level in range(starts[j], starts[j + 1]):
                total += seen[level] + extra
            for level in range(starts[j], starts[j + 1]):
                update.probabilities[slot, level] = (seen[level] + extra) / total


@entry
def adopt(update: CategoricalUpdate) -> float:
    logs, log_prior = update.density.log_probabilities, 0.0
    for slot in range(len(logs)):
        for level in range(logs.shape[1]):
            logs[slot, level] = math.log(update.probabilities[slot, level])
            log_prior += logs[slot, level]
    return log_prior if update.is_map else 0.0


@dataclass(frozen=True, eq=False, kw_only=True)
class CategoricalFitter(Fitter):
    """`mean` and `variance` are per level: of its indicator, and summed over its column's."""

    family: Categorical

    @classmethod
    def measure(cls, family: Family, table: Table) -> Self:
        assert isinstance(family, Categorical)
        weights, means, variances = table.in_memory().weights, [], []
        for codes, n in zip(table.values[:, family.columns.span].T, family.n_levels, strict=True):
            seen = np.bincount(np.nan_to_num(codes, nan=n).astype(int), weights, n + 1)[:n]
            means.append(seen / max(seen.sum(), 1))
            variances.append(np.full(n, means[-1] @ (1 - means[-1]) or 1.0))
        return cls(family=family, mean=np.concatenate(means), variance=np.concatenate(variances))

    @property
    def n_own(self) -> int:
        return len(self.mean) - len(self.family.columns)

    @property
    def origin(self) -> Floats:
        return np.zeros(len(self.family.columns))

    def new_update(self, density: Any, block: Block, has_missing: bool) -> Update:
        return CategoricalUpdate(
            block=block,
            maximise=maximise,
            adopt=adopt,
            density=density,
            probabilities=np.ones_like(density.log_probabilities),
            is_map=self.is_map,
        )

    def log_evidence(self, update: CategoricalUpdate, sizes: Floats) -> float:
        density = update.density
        after = 1 + update.block.tally[:, density.offset :][:, : density.n_statistics]
        totals = np.add.reduceat(after, density.level_starts[:-1], axis=1)
        integral = gammaln(after).sum() + (gammaln(self.family.n_levels) - gammaln(totals)).sum()
        return integral - (after * density.log_probabilities).sum()

    def scores(self, values: Floats) -> Floats:
        codes = values.repeat(self.family.n_levels, axis=1)
        levels = np.concatenate([np.arange(n) for n in self.family.n_levels])
        return super().scores(np.where(np.isnan(codes), np.nan, codes == levels))

    def read_start(self, given: Mapping[str, Any], weights: Floats) -> Estimates:
        start = super().read_start(given, weights)
        for levels in self.family.level_slices:
            if not np.allclose(start["probabilities"][:, levels].sum(axis=1), 1):
                raise ValueError("init's probabilities must sum to 1 over each column's levels.")
        return start


measure = CategoricalFitter.measure
