"""Look for the best maximum on the sample: short runs from many starts, then split and merge."""

from collections.abc import Iterable, Iterator

import numpy as np

from bayesmix.em.engine.prepared import Sample
from bayesmix.em.engine.runs import Engine, Parameters, Run
from bayesmix.em.search.rearranging import Proposals, split, whitened
from bayesmix.support.arrays import Floats

SHORT_STEPS = 12
LONG_STEPS = 40
TOLERANCE = 1e-4
N_TRIPLES = 3
_MOST_CHANGES = 6
# In nats. A smaller gain is the same maximum, a little further converged.
IMPROVEMENT = 1.0


def best_of(engine: Engine, starts: Iterable[Floats]) -> Run | None:
    """Run every start briefly, and carry on with the best that does not collapse."""
    runs = [run for shares in starts if (run := _short_run(engine, shares))]
    for run in sorted(runs, key=lambda run: run.merit, reverse=True):
        if longer := _long_run(engine, run):
            return longer
    return None


def around(
    engine: Engine, sample: Sample, neighbour: Parameters, rng: np.random.Generator
) -> Iterator[Floats]:
    """Starts from a fit of one component fewer, by splitting, or of one more, by deleting."""
    lightest_first = neighbour.weights.argsort()
    if len(neighbour.weights) > engine.n_components:
        for k in lightest_first[:_MOST_CHANGES]:
            yield engine.shares_under(neighbour.without(k))
        return
    shares = engine.resized(len(neighbour.weights), keep=True).shares_under(neighbour)
    points = whitened(engine, sample, neighbour)
    for k in lightest_first[-_MOST_CHANGES:]:
        yield np.vstack([np.delete(shares, k, axis=0), split(points, shares[k], rng)])


def split_and_merge(
    engine: Engine, sample: Sample, run: Run, rng: np.random.Generator, count: int
) -> Run:
    """Take the first of `count` rearrangements that improves the fit, for as long as one does."""
    if engine.n_components < 3:
        return run
    proposals = Proposals(engine, sample, rng)
    for _ in range(2 * engine.n_components):
        spurious, height = run.merit
        for shares in proposals(run, count):
            trial = _short_run(engine, shares)
            if trial and trial.merit > (spurious, height + IMPROVEMENT):
                run = _long_run(engine, trial) or run
                break
        if run.merit <= (spurious, height):
            break
    return run


def _short_run(engine: Engine, shares: Floats) -> Run | None:
    engine.load_shares(shares)
    return engine.run(SHORT_STEPS, TOLERANCE)


def _long_run(engine: Engine, run: Run) -> Run | None:
    if run.converged:
        return run
    engine.load(run.parameters)
    return engine.run(LONG_STEPS, TOLERANCE)
