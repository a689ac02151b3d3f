"""Mixtures in the form that the row pass scores rows under."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bayesmix.compiled.evaluate import Evaluator
from bayesmix.families.base.draws import FamilyDraws
from bayesmix.families.base.rows import Components
from bayesmix.posterior.mixtures import Mixtures
from bayesmix.support.arrays import Floats, Integers

_ENTRIES_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Scorer:
    """Plain arrays, so it can be sent to wherever a block of rows is.

    Component c of a draw belongs to cluster c // `n_members`.
    """

    parts: tuple[FamilyDraws, ...]
    log_weights: Floats
    parameters: dict[str, Floats]
    n_members: int

    @classmethod
    def of(cls, mixtures: Mixtures) -> "Scorer":
        draws = mixtures.draws
        parameters: dict[str, Floats] = {}
        for part in draws.parts:
            parameters |= part.scorable(mixtures.recorded(part))
        flat = {role: _joined(values, 1) for role, values in parameters.items()}
        log_weights = mixtures.log_weights[..., None] + mixtures.log_shares
        return cls(draws.parts, _joined(log_weights, 1), flat, draws.n_members)

    def _evaluator(self) -> Evaluator:
        families = tuple(part.family for part in self.parts)
        return Components(families, self.log_weights, self.parameters).evaluator()

    @property
    def n_draws(self) -> int:
        return len(self.log_weights)

    @property
    def n_clusters(self) -> int:
        return self.log_weights.shape[1] // self.n_members

    def membership(self, values: Floats) -> Floats:
        """Each row's probability of each cluster, averaged over the draws."""
        groups = np.arange(self.n_clusters).repeat(self.n_members)
        return _checked(self._evaluator().membership(values, groups))

    def log_densities(self, values: Floats) -> Iterator[tuple[slice, Floats]]:
        """Block by block, the rows' place and their log densities as (draw, row)."""
        return self._evaluator().log_densities(values)

    def log_density(self, values: Floats) -> Floats:
        """The log of each row's density, averaged over the draws."""
        result = np.empty(len(values))
        for block, logs in self.log_densities(values):
            top = logs.max(axis=0)
            result[block] = top + np.log(np.exp(logs - top).mean(axis=0))
        return _checked(result)

    def shares(self, values: Floats, by_member: bool = False) -> Iterator[tuple[slice, Floats]]:
        """Block by block, the rows' place and their responsibilities as (row, draw, cluster)."""
        shape = self.log_weights.shape
        groups: Integers = np.arange(shape[0] * shape[1]).reshape(shape)
        if not by_member:
            groups //= self.n_members
        evaluator = self._evaluator()
        step = max(256, _ENTRIES_AT_ONCE // groups.size)
        for start in range(0, len(values), step):
            block = slice(start, start + step)
            shares = evaluator.membership(values[block], groups) * self.n_draws
            yield block, shares.reshape(len(shares), self.n_draws, -1)

    def impute(self, values: Floats) -> Floats:
        """A copy in which each family has filled its missing cells."""
        filled = values.copy()
        incomplete = np.flatnonzero(np.isnan(values).any(axis=1))
        members = {role: _joined(each, 0) for role, each in self.parameters.items()}
        for block, shares in self.shares(values[incomplete], by_member=True):
            rows = values[incomplete[block]]
            shares = np.ascontiguousarray(shares.reshape(len(rows), -1)) / self.n_draws
            expected = [
                p.impute(members, rows[:, p.family.columns.span], shares) for p in self.parts
            ]
            filled[incomplete[block]] = np.where(np.isnan(rows), np.hstack(expected), rows)
        return filled


def _joined(values: Floats, axis: int) -> Floats:
    """With this axis and the next as one."""
    return values.reshape(*values.shape[:axis], -1, *values.shape[axis + 2 :])


def _checked(result: Floats) -> Floats:
    if np.isnan(result.sum()):
        row = np.argwhere(np.isnan(result))[0, 0]
        raise ValueError(f"The row at position {row} is too far from every cluster to be scored.")
    return result
