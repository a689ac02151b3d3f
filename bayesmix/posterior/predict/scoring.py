"""Mixtures in the form that the row pass scores rows under."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from bayesmix.compiled.evaluate import Evaluator
from bayesmix.families.base.draws import draws_part
from bayesmix.families.base.rows import Components
from bayesmix.families.base.spec import Layout
from bayesmix.posterior.draws import NO_GROUP
from bayesmix.posterior.mixtures import Mixtures
from bayesmix.support.arrays import Booleans, Floats, Integers


@dataclass(frozen=True)
class Scorer:
    """Plain arrays, so it can be sent to wherever a block of rows is.

    Arrays start with the axes (draw, member). A member that only pads a draw has no weight.
    """

    layout: Layout
    log_weights: Floats
    parameters: dict[str, Floats]
    clusters: Integers  # of each member
    n_clusters: int
    classes: Integers | None = None  # (draw, cluster), to which `known` codes bind their rows

    @classmethod
    def of(cls, mixtures: Mixtures) -> "Scorer":
        (components, clusters), draws = mixtures.ungrouped(), mixtures.draws
        parameters: dict[str, Floats] = {}
        for part in draws.parts:
            parameters |= part.scorable(components.recorded(part))
        flat = {role: _joined(values, 1) for role, values in parameters.items()}
        logs = np.where(clusters == NO_GROUP, -np.inf, components.log_weights)
        logs -= np.logaddexp.reduce(logs, axis=1, keepdims=True)
        log_weights = _joined(logs[..., None] + components.log_shares, 1)
        clusters = np.maximum(clusters, 0).repeat(components.n_members, axis=1)
        return cls(draws.layout, log_weights, flat, clusters, mixtures.n_clusters, mixtures.classes)

    @classmethod
    def of_filled(cls, components: Mixtures) -> "Scorer":
        """The empty ones get no rows."""
        scorer = cls.of(components)
        scorer.log_weights[components.sizes.repeat(components.n_members, axis=1) == 0] = -np.inf
        return scorer

    @staticmethod
    def in_turn(scorers: list["Scorer"]) -> "Scorer":
        """The draws of several, which have equally many members."""
        first = scorers[0]
        return replace(
            first,
            log_weights=np.concatenate([each.log_weights for each in scorers]),
            parameters={
                role: np.concatenate([each.parameters[role] for each in scorers])
                for role in first.parameters
            },
            clusters=np.concatenate([each.clusters for each in scorers]),
        )

    def _evaluator(self) -> Evaluator:
        return Components(
            self.layout.sampled.families, self.log_weights, self.parameters
        ).evaluator()

    @property
    def n_draws(self) -> int:
        return len(self.log_weights)

    @property
    def cluster_weights(self) -> Floats:
        """Over (draw, cluster)."""
        belongs = self.clusters[..., None] == np.arange(self.n_clusters)
        return np.einsum("dm,dmk->dk", np.exp(self.log_weights), belongs)

    def membership(self, values: Floats, known: Integers | None = None) -> Floats:
        """Each row's probability of each cluster, averaged over the draws."""
        sampled = self.layout.to_sampled(values)[0]
        shares = _checked(self._evaluator().membership(sampled, self.clusters))
        if known is not None and self.classes is not None:
            by_class = (np.arange(known.max() + 1)[:, None, None] == self.classes).mean(axis=1)
            shares[known >= 0] = by_class[known[known >= 0]]
        return shares

    def log_densities(self, values: Floats) -> Iterator[tuple[slice, Floats]]:
        """Block by block, the rows' place and their log densities as (draw, row)."""
        sampled, rest = self.layout.to_sampled(values)
        for block, logs in self._evaluator().log_densities(sampled):
            yield block, logs + rest[block] if np.ndim(rest) else logs

    def log_density(self, values: Floats) -> Floats:
        """The log of each row's density, averaged over the draws."""
        result = np.empty(len(values))
        for block, logs in self.log_densities(values):
            top = logs.max(axis=0)
            result[block] = top + np.log(np.exp(logs - top).mean(axis=0))
        return _checked(result)

    def shares(
        self, values: Floats, by_member: bool = False, known: Integers | None = None
    ) -> Iterator[tuple[slice, Floats]]:
        """Block by block, the rows' place and their responsibilities as (row, draw, cluster)."""
        width = self.log_weights.shape[1] if by_member else self.n_clusters
        within = np.arange(width) if by_member else self.clusters
        groups = width * np.arange(self.n_draws)[:, None] + within
        sampled, n_groups = self.layout.to_sampled(values)[0], self.n_draws * width
        for block, sums in self._evaluator().summed_shares(sampled, groups, n_groups):
            shares = sums.reshape(self.n_draws, width, -1).transpose(2, 0, 1)
            if known is not None and self.classes is not None:
                codes = known[block]
                shares[codes >= 0] = codes[codes >= 0, None, None] == self.classes
            yield block, shares

    def shares_by_draw(self, values: Floats, known: Integers | None = None) -> np.ndarray:
        """All of them at once and in single precision, as (draw, cluster, row)."""
        result = np.empty((self.n_draws, self.n_clusters, len(values)), dtype=np.float32)
        for block, shares in self.shares(values, known=known):
            result[..., block] = shares.transpose(1, 2, 0)
        return result

    def impute(self, values: Floats, possible: Mapping[str, Booleans] = {}) -> Floats:
        """A copy in which each family has filled its missing cells.

        `possible` says for some categorical columns which levels each row may have.
        """
        filled = values.copy()
        incomplete = np.flatnonzero(np.isnan(values).any(axis=1))
        members = {role: _joined(each, 0) for role, each in self.parameters.items()}
        parts, narrowed = list(map(draws_part, self.layout.families)), []
        for part in parts:
            for j, name in enumerate(part.family.columns.names):
                if name in possible:
                    codes = np.arange(len(part.levels(j)), dtype=float)
                    chances = part.densities(members, j, codes)
                    narrowed.append((part.family.columns.start + j, possible[name], chances))
        for block, shares in self.shares(values[incomplete], by_member=True):
            rows = values[at := incomplete[block]]
            for _, mask, chances in narrowed:  # A level that is ruled out is evidence too.
                shares *= (mask[at] @ chances.T).reshape(shares.shape)
                shares /= shares.sum(axis=2, keepdims=True)
            shares = np.ascontiguousarray(shares.reshape(len(rows), -1)) / self.n_draws
            expected = np.hstack(
                [part.impute(members, rows[:, part.family.columns.span], shares) for part in parts]
            )
            for j, mask, chances in narrowed:
                unnarrowed = shares / (mask[at] @ chances.T)
                expected[:, j] = (unnarrowed @ chances * mask[at]).argmax(axis=1)
            filled[at] = np.where(np.isnan(rows), expected, rows)
        return filled


def _joined(values: Floats, axis: int) -> Floats:
    """With this axis and the next as one."""
    return values.reshape(*values.shape[:axis], -1, *values.shape[axis + 2 :])


def _checked(result: Floats) -> Floats:
    if np.isnan(result.sum()):
        row = np.argwhere(np.isnan(result))[0, 0]
        raise ValueError(f"The row at position {row} is too far from every cluster to be scored.")
    return result
