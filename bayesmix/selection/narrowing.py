"""Narrow a default prior that would blur a tight cluster.

The default is scaled to the typical cluster. Beside wide clusters or scattered outliers it would
inflate a tight one, and the evidence would then favour any model whose prior is narrower.
"""

from dataclasses import replace

import numpy as np

from bayesmix.selection.engine import Engine, Parameters
from bayesmix.selection.prior import Prior

# The most that the prior's scale or its mean may add to a cluster's scatter, in rows' worth.
_MOST_ROWS = 12.0
_TOLERATED = 1.2
# Fewer rows than this can be tight by chance.
_FEWEST_ROWS = 20
_FEWEST_ROWS_PER_VARIABLE = 3
_ROUNDS = 12
_STEPS = 3


def narrowed(engine: Engine, parameters: Parameters, given: Prior) -> Engine:
    """An engine like this one, with a smaller `scale` and `mean_strength` unless they were given."""
    rows, prior = engine.rows, engine.prior
    # A spike is tighter than any prior.
    if prior is None or rows.has_spike.any():
        return engine
    trial = engine
    trial.load(parameters)
    for _ in range(_ROUNDS):
        changes = {
            name: getattr(prior, name) / excess
            for name, excess in _excess(trial).items()
            if excess > _TOLERATED and getattr(given, name) is None
        }
        if not changes:
            break
        prior, parameters = replace(prior, **changes), trial.parameters()
        trial = Engine(rows, rows.sample.strips, engine.structure, engine.n_components, prior)
        trial.load(parameters)
        trial.converge(_STEPS, 0.0)
    if trial is engine:
        return engine
    return Engine(rows, engine.strips, engine.structure, engine.n_components, prior)


def _excess(engine: Engine) -> dict[str, float]:
    state, r, dense = engine.state, engine.rows.n_variables, engine.structure.dense
    sizes = engine.rows.sample.strips.n_rows * (1 if engine.structure.shared else state.weights)
    sizeable = sizes >= max(_FEWEST_ROWS, _FEWEST_ROWS_PER_VARIABLE * r * dense)
    precisions, offsets = state.family.precisions, state.family.means - state.prior_centre
    pulls = (precisions @ offsets[..., None])[..., 0] if dense else precisions[:, 0] * offsets
    added = {
        "scale": np.einsum("kij,ij->k", precisions, state.prior_scale),
        "mean_strength": state.prior_strength * (pulls * offsets).sum(axis=1),
    }
    # A stray row's distance says nothing about the clusters.
    sizeable = sizeable & (state.weights * engine.rows.sample.strips.n_rows > _MOST_ROWS)
    return {name: (each * sizeable).max() / (r * _MOST_ROWS) for name, each in added.items()}
