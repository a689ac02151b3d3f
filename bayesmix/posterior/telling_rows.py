"""A weighted sample of rows that says about as much of a small component as of a large one."""

import numpy as np

from bayesmix.posterior.mixtures import Mixtures
from bayesmix.posterior.predict.scoring import Scorer
from bayesmix.support.arrays import Floats

PILOT_DRAWS = 8
_FEWEST_PER_COMPONENT = 10


def telling_rows(
    filled: Mixtures, values: Floats, weights: Floats, wanted: int
) -> tuple[Floats, Floats]:
    """About so many rows and their weights. Components that have few keep them all."""
    values, weights = values[weights > 0], weights[weights > 0]
    if len(values) <= wanted:
        return values, weights
    scorer = Scorer.of_filled(filled.thinned(PILOT_DRAWS))
    counts = sum(np.tensordot(weights[at], shares, 1) for at, shares in scorer.shares(values))
    rarity = [
        (shares / (counts + 1e-9)).sum(axis=2).max(axis=1) for _, shares in scorer.shares(values)
    ]
    chances = weights * np.concatenate(rarity)
    chances = np.minimum(chances * max(wanted / chances.sum(), _FEWEST_PER_COMPONENT), 1)
    kept = np.random.default_rng(0).random(len(values)) < chances
    return values[kept], weights[kept] / chances[kept]
