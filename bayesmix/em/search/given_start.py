"""Read a start that the user gave as `init=`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesmix.em.engine.prepared import Fitters, Prepared
from bayesmix.em.engine.runs import Engine, Parameters
from bayesmix.em.search.first_labels import as_shares
from bayesmix.families.base.em import Estimates, given_array
from bayesmix.support.kmeans import nearest


def start_names(fitters: Fitters) -> tuple[str, ...]:
    """The keys of a start that is a dict."""
    own = (fitter.start_names or fitter.family.parameters for fitter in fitters)
    return ("weights", *(name for names in own for name in names))


def starting_parameters(init: Any, engine: Engine, rows: Prepared) -> Parameters:
    """From parameters, labels, memberships or means. `engine` holds the sample."""
    if isinstance(init, Mapping):
        return _from_dict(init, engine)
    k, first, names = engine.n_components, engine.fitters[0], start_names(engine.fitters)
    n_rows, r, shape = rows.strips.n_rows, len(first.family.columns), np.shape(init)
    others = f"a fit, or a dict of {', '.join(names)}"
    if "means" in first.start_names:
        others = f"means of shape {(k, r)}, {others}"
        if shape == (k, r):
            centres = first.scores(given_array(init, "means", shape))
            engine.load_shares(as_shares(nearest(rows.sample.scores[:, :r], centres), k))
            return engine.parameters()
    if rows.strips.segments:
        raise ValueError(
            f"The rows are not in memory, so init takes no labels or memberships. Give {others}."
        )
    if shape == (n_rows,):
        labels, found = pd.factorize(np.asarray(init), sort=True)
        if len(found) != k:
            raise ValueError(f"init has {len(found)} different labels, but n_components is {k}.")
        shares = as_shares(labels, k)
    elif shape == (n_rows, k):
        shares = given_array(init, "memberships", shape).T
        if shares.min() < 0 or not np.allclose(shares.sum(axis=0), 1, atol=1e-3):
            raise ValueError("init's memberships must be probabilities that sum to 1 in each row.")
    else:
        raise ValueError(
            f"init has shape {shape}. Give {n_rows} labels, memberships of shape {(n_rows, k)}, "
            f"{others}."
        )
    engine = Engine(engine.fitters, rows.strips, k, keep=True)
    engine.load_shares(shares if rows.strips.weights is None else shares * rows.strips.weights)
    return engine.parameters()


def _from_dict(init: Mapping[str, Any], engine: Engine) -> Parameters:
    names = start_names(engine.fitters)
    if set(init) != set(names):
        raise ValueError(f"As a dict, init needs exactly the keys {names}, not {tuple(init)}.")
    weights = given_array(init["weights"], "weights", (engine.n_components,))
    if weights.min() <= 0:
        raise ValueError("init's weights must be positive.")
    weights /= weights.sum()
    estimates: Estimates = {}
    for fitter in engine.fitters:
        estimates |= fitter.read_start(init, weights)
    return Parameters(weights, estimates)
