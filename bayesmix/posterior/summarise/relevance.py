"""How much each variable has to do with the clustering. It needs no labels."""

import numpy as np
import pandas as pd

from bayesmix.posterior.mixtures import FEWEST_ROWS, Mixtures
from bayesmix.posterior.summarise.parameters import describe
from bayesmix.support.arrays import Floats

_DRAWS = 400


def relevance(mixtures: Mixtures) -> pd.DataFrame:
    """The share of each variable's variance that lies between clusters, largest first.

    A column's variance is the sum over its features, such as the indicators of its levels.
    """
    mixtures = mixtures.for_columns(_DRAWS)
    # A cluster of a row or two has the prior's parameters, which could swamp every variance.
    sizes = mixtures.sizes
    counted = sizes >= np.minimum(FEWEST_ROWS, sizes.max(axis=1, keepdims=True))
    weights = np.where(counted, mixtures.weights, 0)
    weights /= weights.sum(axis=1, keepdims=True)

    def average(values: Floats) -> Floats:
        return np.einsum("dk,dkj->dj", weights, values)

    names, shares = [], []
    for part in mixtures.draws.parts:
        names += part.family.columns.names
        for columns, means, variances in part.moments(mixtures):
            spans = part.spans[columns]
            starts = [span.start - spans[0].start for span in spans]
            squares = np.square(np.abs(means - average(means)[:, None]))
            between = np.add.reduceat(average(squares), starts, 1)
            total = between + np.add.reduceat(average(variances), starts, 1)
            shares.append(pd.DataFrame(describe(between / np.where(total > 0, total, 1), 0.95)))
    table = pd.concat(shares).set_axis(pd.Index(names, name="variable"))
    table = table[["mean", "lower", "upper"] if len(mixtures) > 1 else ["mean"]]
    return table.rename(columns={"mean": "score"}).sort_values(
        "score", ascending=False, kind="stable"
    )
