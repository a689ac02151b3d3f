"""Mixtures in the form that the row pass scores rows under."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bayesmix.compiled.evaluate import Components, Evaluator
from bayesmix.data.schema import Schema
from bayesmix.posterior.draws import Floats, Integers
from bayesmix.posterior.mixtures import Mixtures

_ENTRIES_AT_ONCE = 1_000_000
_TINY = np.finfo(float).tiny


@dataclass(frozen=True)
class Scorer:
    """Plain arrays, so it can be sent to wherever a block of rows is.

    Component c of a draw belongs to cluster c // `n_members`.
    """

    components: Components
    n_members: int

    @classmethod
    def of(cls, mixtures: Mixtures, schema: Schema) -> "Scorer":
        """A column rounded to a step h gets h^2 / 12 more variance."""
        log_weights = mixtures.log_weights[..., None] + mixtures.log_subweights
        n_members = log_weights.shape[2]
        means = precisions = probabilities = rates = None
        if schema.continuous:
            means, precisions = _flat(mixtures.member_means), _flat(mixtures.member_precisions)
            if np.any(schema.resolution):
                precisions = _widened(precisions, np.square(schema.resolution) / 12)
        if schema.categorical:
            probabilities = np.maximum(mixtures.probabilities, _TINY).repeat(n_members, axis=1)
        if schema.counts:
            rates = np.maximum(mixtures.rates, _TINY).repeat(n_members, axis=1)
        components = Components(
            _flat(log_weights), means, precisions, probabilities, schema.n_levels, rates
        )
        return cls(components, n_members)

    @property
    def n_draws(self) -> int:
        return len(self.components.log_weights)

    @property
    def n_clusters(self) -> int:
        return self.components.log_weights.shape[1] // self.n_members

    def membership(self, values: Floats) -> Floats:
        """Each row's probability of each cluster, averaged over the draws."""
        groups = np.arange(self.n_clusters).repeat(self.n_members)
        return _checked(Evaluator(self.components).membership(values, groups))

    def log_densities(self, values: Floats) -> Iterator[tuple[slice, Floats]]:
        """Block by block, the rows' place and their log densities as (draw, row)."""
        return Evaluator(self.components).log_densities(values)

    def log_density(self, values: Floats) -> Floats:
        """The log of each row's density, averaged over the draws."""
        result = np.empty(len(values))
        for block, logs in self.log_densities(values):
            top = logs.max(axis=0)
            result[block] = top + np.log(np.exp(logs - top).mean(axis=0))
        return _checked(result)

    def shares(self, values: Floats, by_member: bool = False) -> Iterator[tuple[slice, Floats]]:
        """Block by block, the rows' place and their responsibilities as (row, draw, cluster)."""
        shape = self.components.log_weights.shape
        groups: Integers = np.arange(shape[0] * shape[1]).reshape(shape)
        if not by_member:
            groups //= self.n_members
        evaluator = Evaluator(self.components)
        step = max(256, _ENTRIES_AT_ONCE // groups.size)
        for start in range(0, len(values), step):
            block = slice(start, start + step)
            shares = evaluator.membership(values[block], groups) * self.n_draws
            yield block, shares.reshape(len(shares), self.n_draws, -1)


def _flat(values: Floats) -> Floats:
    return values.reshape(len(values), -1, *values.shape[3:])


def _widened(blocks: Floats, extra: Floats) -> Floats:
    """(Q^-1 + diag(extra))^-1, without inverting Q."""
    if blocks.shape[-2] == 1:
        return blocks / (1 + blocks * extra)
    diagonal = np.einsum("...jj->...j", blocks)
    outer = np.sqrt(diagonal[..., None] * diagonal[..., None, :])
    unit = blocks / outer
    widened = np.linalg.solve(np.eye(len(extra)) + unit * (extra * diagonal)[..., None, :], unit)
    return (widened + widened.swapaxes(-1, -2)) * (0.5 * outer)


def _checked(result: Floats) -> Floats:
    if np.isnan(result.sum()):
        row = np.argwhere(np.isnan(result))[0, 0]
        raise ValueError(f"The row at position {row} is too far from every cluster to be scored.")
    return result
