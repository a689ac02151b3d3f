"""Figueiredo and Jain's (2002) component-wise EM, which minimises the message length."""

import math
from dataclasses import replace

import numpy as np

from bayesmix.em.criteria import message_length, own_parameters
from bayesmix.em.engine import Engine, Parameters, Run


def prune(engine: Engine, start: Parameters, max_iter: int, tol: float) -> Run | None:
    """Converge, drop the lightest component, and so on down to one; return the shortest message."""
    best, shortest = None, math.inf
    while True:
        engine, run = _converge(engine, start, max_iter, tol)
        if run is None:
            return best
        length = _length(engine, run.log_likelihood, run.parameters)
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
    cost = own_parameters(engine.structure, engine.rows.n_variables) / 2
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
            current = _with(current, updated, k, share, engine.structure.shared)
            k += 1
        length = _length(engine, engine.block.log_likelihood, current)
        converged = abs(length - before) < 2 * tol * engine.strips.total_weight
        before, n_iter = length, n_iter + 1
    engine.load(current)
    run = engine.run(0, 0.0)
    return engine, run and replace(run, n_iter=n_iter, converged=converged)


def _length(engine: Engine, log_likelihood: float, parameters: Parameters) -> float:
    sizes = parameters.weights * engine.strips.total_weight
    return message_length(log_likelihood, sizes, engine.structure, engine.rows.n_variables)


def _with(old: Parameters, new: Parameters, k: int, weight: float, shared: bool) -> Parameters:
    """`old`, but for component k."""
    result = old.take(np.arange(len(old.weights)))
    result.weights[k], result.means[k] = weight, new.means[k]
    result.covariances[slice(None) if shared else k] = new.covariances[k]
    return replace(result, weights=result.weights / result.weights.sum())
