"""The proposals of split-and-merge EM (Ueda, Nakano, Ghahramani and Hinton 2000)."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayesmix.compiled.records import aligned_zeros
from bayesmix.em.engine.prepared import Sample
from bayesmix.em.engine.runs import Engine, Parameters, Run
from bayesmix.support.arrays import Floats

_PARTIAL_STEPS = 5
_POWER_STEPS = 6


class Proposals:
    """Merge two components and split a third, on an engine that keeps its shares."""

    def __init__(self, engine: Engine, sample: Sample, rng: np.random.Generator) -> None:
        self._engine, self._sample, self._rng = engine, sample, rng
        weighted = replace(engine.strips, weights=np.ones(engine.strips.n_rows))
        self._partial = Engine(engine.fitters, weighted, 3, keep=True)

    def __call__(self, run: Run, count: int) -> Iterator[Floats]:
        """The shares of the `count` most promising rearrangements of a fit."""
        shares, log_densities = self._look_at(run)
        points = whitened(self._engine, self._sample, run.parameters)
        for first, second, third in _triples(shares, log_densities, count):
            halves = split(points, shares[third], self._rng)
            three = np.vstack([shares[first] + shares[second], halves])
            proposal = shares.copy()
            proposal[[first, second, third]] = self._settled(three)
            yield proposal

    def _look_at(self, run: Run) -> tuple[Floats, Floats]:
        engine, block = self._engine, self._engine.block
        log_densities = block.log_densities = aligned_zeros(block.shares.shape[1])
        shares = engine.shares_under(run.parameters)
        block.log_densities = log_densities[:0]
        return shares, log_densities[: engine.strips.n_rows]

    def _settled(self, three: Floats) -> Floats:
        """Partial EM: the three components divide their own part of each row among themselves."""
        partial = self._partial
        partial.block.rows.weights[: three.shape[1]] = three.sum(axis=0)
        partial.load_shares(three)
        return partial.shares if partial.converge(_PARTIAL_STEPS, 0.0) else three


def whitened(engine: Engine, sample: Sample, parameters: Parameters) -> Floats:
    """The sample in units of the spread within components, so that a main axis is an odd one."""
    parts = [
        fitter.whitened(sample.scores[:, span], parameters.weights, parameters.estimates)
        for fitter, span in zip(engine.fitters, sample.spans, strict=True)
    ]
    return np.hstack(parts)


def split(points: Floats, shares: Floats, rng: np.random.Generator) -> Floats:
    """One component's shares as two, cut through its centre and across its main axis."""
    centred = points - shares @ points / max(shares.sum(), 1e-300)
    axis: Floats = rng.normal(size=points.shape[1:])
    for _ in range(_POWER_STEPS):
        axis = (centred @ axis * shares) @ centred
        axis /= max(np.abs(axis).max(), 1e-300)
    beyond = centred @ axis > 0
    return shares * np.array([beyond, ~beyond])


def _triples(shares: Floats, log_densities: Floats, count: int) -> list[tuple[int, int, int]]:
    """Pairs with like shares, each with a component that fits its rows badly; best ranks first."""
    overlaps, sizes = shares @ shares.T, shares.sum(axis=1)
    lengths = np.sqrt(np.maximum(np.diag(overlaps), 1e-300))
    cosines = overlaps / lengths / lengths[:, None]
    # An empty component overlaps with nothing, and yet is the first to give up.
    cosines += sizes[:, None] < 0.5
    cosines = np.tril(np.maximum(cosines, cosines.T) + 1, -1)
    n_pairs = min(count, len(sizes) * (len(sizes) - 1) // 2)
    pairs = [divmod(int(flat), len(sizes)) for flat in np.argsort(-cosines, axis=None)[:n_pairs]]
    # The local Kullback-Leibler divergence is a constant less the mean log density of the rows.
    divergences = np.where(sizes >= 2, -(shares @ log_densities) / np.maximum(sizes, 1), -np.inf)
    worst = np.argsort(-divergences).tolist()
    ranked = [
        (2 * merge_rank + split_rank, (first, second, third))
        for merge_rank, (first, second) in enumerate(pairs)
        for split_rank, third in enumerate(k for k in worst if k not in (first, second))
    ]
    return [triple for _, triple in sorted(ranked)[:count]]
