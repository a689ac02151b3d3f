"""Read a start that the user gave as `init=`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesmix.em.engine import Engine, Parameters
from bayesmix.em.prior import is_covariance
from bayesmix.em.rows import Floats
from bayesmix.em.starts import as_shares
from bayesmix.support.kmeans import nearest

_PARTS = ("weights", "means", "covariances")


def starting_parameters(init: Any, engine: Engine) -> Parameters:
    """From parameters, labels, memberships or means. `engine` holds the sample."""
    rows, k = engine.rows, engine.n_components
    if all(hasattr(type(init), name) for name in _PARTS):
        init = {name: getattr(init, name) for name in _PARTS}
    if isinstance(init, Mapping):
        return _from_parts(init, engine)
    n_rows, r, shape = rows.strips.n_rows, rows.n_variables, np.shape(init)
    if shape == (k, r):
        centres = (_finite(init, "means", shape) - rows.origin) / np.sqrt(rows.variance)
        engine.load_shares(as_shares(nearest(rows.sample.scores, centres), k))
        return engine.parameters()
    if rows.strips.elsewhere:
        raise ValueError(
            f"With a Dask collection, init takes means of shape {(k, r)}, a dict or a fit, but no "
            "labels or memberships."
        )
    if shape == (n_rows,):
        labels, names = pd.factorize(np.asarray(init), sort=True)
        if len(names) != k:
            raise ValueError(f"init has {len(names)} different labels, but n_components is {k}.")
        shares = as_shares(labels, k)
    elif shape == (n_rows, k):
        shares = _finite(init, "memberships", shape).T
        if shares.min() < 0 or not np.allclose(shares.sum(axis=0), 1, atol=1e-3):
            raise ValueError("init's memberships must be probabilities that sum to 1 in each row.")
    else:
        raise ValueError(
            f"init has shape {shape}. Give {n_rows} labels, memberships of shape {(n_rows, k)}, "
            f"means of shape {(k, r)}, or a dict of weights, means and covariances."
        )
    engine = Engine(rows, rows.strips, engine.structure, k, engine.prior, keep=True)
    engine.load_shares(shares if rows.strips.weights is None else shares * rows.strips.weights)
    return engine.parameters()


def _from_parts(init: Mapping[str, Any], engine: Engine) -> Parameters:
    structure, k, r = engine.structure, engine.n_components, engine.rows.n_variables
    if set(init) != set(_PARTS):
        raise ValueError(f"As a dict, init needs exactly the keys {_PARTS}, not {tuple(init)}.")
    weights = _finite(init["weights"], "weights", (k,))
    means = _finite(init["means"], "means", (k, r)) - engine.rows.origin
    if np.ndim(init["covariances"]) == 3:
        matrices = _finite(init["covariances"], "covariances", (k, r, r))
        blocks = matrices if structure.dense else np.einsum("kjj->kj", matrices)[:, None]
    else:
        shape = (() if structure.shared else (k,)) + structure.matrix_shape(r)
        blocks = structure.to_blocks(_finite(init["covariances"], "covariances", shape), r)
        blocks = np.broadcast_to(blocks, (k, *structure.block_shape(r)))
    if weights.min() <= 0:
        raise ValueError("init's weights must be positive.")
    if not all(is_covariance(block if structure.dense else block[0]) for block in blocks):
        raise ValueError("init's covariances must be symmetric and positive definite.")
    weights = weights / weights.sum()
    if structure.shared:
        blocks = np.broadcast_to(np.tensordot(weights, blocks, 1), blocks.shape)
    if structure.isotropic:
        blocks = np.broadcast_to(blocks.mean(axis=2, keepdims=True), blocks.shape)
    return Parameters(weights, means, blocks)


def _finite(value: Any, name: str, shape: tuple[int, ...]) -> Floats:
    array = np.array(value, dtype=np.float64)
    if array.shape != shape or not np.isfinite(array).all():
        raise ValueError(f"init's {name} must be finite and of shape {shape}, not {array.shape}.")
    return array
