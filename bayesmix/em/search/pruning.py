"""Figueiredo and Jain's (2002) component-wise EM, which minimises the message length."""

import math
from dataclasses import replace

import numpy as np

from bayesmix.em.criteria import message_length, own_parameters
from bayesmix.em.engine.runs import Engine, Parameters, Run


def prune(engine: Engine, start: Parameters, max_iter: int, tol: float) -> Run | None:
    """Converge, drop the lightest component, and so on down to one; return the shortest message."""
    best, shortest = None, math.inf
    while True:
        engine, run = _converge(engine, start, max_iter, tol)
        if run is None:
            return best
        length = message_length(engine, run.log_likelihood, run.parameters.weights)
        if best is None or length < shortest:
            best, shortest = run, length
        if engine.n_components == 1:
            return best
        start = run.parameters.without(int(run.parameters.weights.argmin()))
        engine = engine.resized(engine.n_components - 1)


def _converge(
    engine: Engine, current: Parameters, max_iter: int, tol: float
) -> tuple[Engine, Run | None]:
    """One component at a time, so that the rows of one that dies can save the next."""
    cost = own_parameters(engine.fitters) / 2
    shared = {name for fitter in engine.fitters for name in fitter.shared_names}
    before, n_iter, converged = math.inf, 0, False
    while n_iter < max_iter and not converged:
        k = 0
        while k < engine.n_components:
            sizes, updated = engine.step(current)
            support = np.maximum(sizes - cost, 0)
            if engine.n_components > 1 and not support[k] > 0:
                current, engine = current.without(k), engine.resized(engine.n_components - 1)
                continue
            share = support[k] / support.sum() if engine.n_components > 1 else 1.0
            current = _with(current, updated, k, share, shared)
            k += 1
        length = message_length(engine, engine.block.log_likelihood, current.weights)
        converged = abs(length - before) < 2 * tol * engine.strips.total_weight
        before, n_iter = length, n_iter + 1
    engine.load(current)
    run = engine.run(0, 0.0)
    return engine, run and replace(run, n_iter=n_iter, converged=converged)


def _with(old: Parameters, new: Parameters, k: int, weight: float, shared: set[str]) -> Parameters:
    """`old`, but for component k."""
    result = old.take(np.arange(len(old.weights)))
    result.weights[k] = weight
    for name, array in result.estimates.items():
        array[slice(None) if name in shared else k] = new.estimates[name][k]
    return replace(result, weights=result.weights / result.weights.sum())
