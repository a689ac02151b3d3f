"""How much each variable has to do with the clustering. It needs no labels."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from bayesmix.families.base.draws import FamilyDraws
from bayesmix.posterior.mixtures import FEWEST_ROWS, Mixtures
from bayesmix.posterior.summarise.parameters import describe
from bayesmix.support.arrays import Floats

_DRAWS = 400


def relevance(mixtures: Mixtures) -> pd.DataFrame:
    """The share of each variable's variance that lies between clusters, largest first.

    Categories are given the numbers that make it largest, and counts are taken on the scale where
    their spread does not grow with their mean. So columns of any kind can be compared.
    """
    mixtures = mixtures.for_columns(_DRAWS)
    # A cluster of a row or two has the prior's parameters, which could swamp every variance.
    sizes = mixtures.sizes
    counted = sizes >= np.minimum(FEWEST_ROWS, sizes.max(axis=1, keepdims=True))
    weights = np.where(counted, mixtures.weights, 0)
    weights /= weights.sum(axis=1, keepdims=True)

    names, shares = [], []
    for part in mixtures.draws.parts:
        names += part.family.columns.names
        found = (_of_categories if part.family.has_levels else _of_numbers)(part, mixtures, weights)
        shares += [pd.DataFrame(describe(each, 0.95)) for each in found]
    table = pd.concat(shares).set_axis(pd.Index(names, name="variable"))
    table = table[["mean", "lower", "upper"] if len(mixtures) > 1 else ["mean"]]
    return table.rename(columns={"mean": "score"}).sort_values(
        "score", ascending=False, kind="stable"
    )


def _of_numbers(part: FamilyDraws, mixtures: Mixtures, weights: Floats) -> Iterator[Floats]:
    """Over (draw, column), for one run of columns after another."""
    for columns, means, variances in part.even_moments(mixtures):
        shares = weights[..., None]
        if (measured := mixtures.measured(part.family.columns.names[columns])) is not None:
            shares = shares * mixtures.average(measured)
            shares /= shares.sum(axis=1, keepdims=True)
        average = partial(np.einsum, "dkj,dkj->dj", shares)
        between = average(np.square(np.abs(means - average(means)[:, None])))
        total = between + average(variances)
        yield between / np.where(total > 0, total, 1)


def _of_categories(part: FamilyDraws, mixtures: Mixtures, weights: Floats) -> Iterator[Floats]:
    """The largest squared canonical correlation between the clusters and a column's levels."""
    probabilities = part.cluster_means(mixtures)
    overall = weights[:, None] @ probabilities
    scales = np.sqrt(weights[..., None] / np.maximum(overall, 1e-300))
    residuals = (probabilities - overall) * scales
    largest = [np.linalg.matrix_norm(residuals[..., span], ord=2) for span in part.spans]
    yield np.square(np.column_stack(largest)).clip(max=1)
