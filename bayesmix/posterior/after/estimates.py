"""Tables of estimates: their intervals, and what plots and reports need to know of them."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from bayesmix.support.arguments import between_zero_and_one
from bayesmix.support.arrays import Floats

PROBABILITY = 0.94


class Estimates(NamedTuple):
    mean: Floats
    sd: Floats
    lower: Floats
    upper: Floats

    def table(self, index: pd.Index, about: "About") -> pd.DataFrame:
        table = pd.DataFrame({name: np.ravel(x) for name, x in self._asdict().items()}, index)
        table.attrs = about._asdict()
        return table


class About(NamedTuple):
    """A table's `attrs`, which pandas keeps through a choice of rows."""

    title: str
    quantity: str
    cluster_names: tuple[str, ...]
    probability: float
    n_rows: int  # that the estimates rest on
    is_contrast: bool = False  # Then 0 means "like cluster 0".
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, table: Any) -> "About":
        is_table = isinstance(table, pd.DataFrame) and set(table.columns) >= set(Estimates._fields)
        if not (is_table and table.attrs.keys() >= set(cls._fields) and len(table)):
            raise TypeError(
                "Expected a table from fit.membership_effects, fit.outcome_means or "
                "fit.proportions, or some of its rows."
            )
        return cls(*(table.attrs[name] for name in cls._fields))


def cluster_index(n_clusters: int, first: int = 0) -> pd.Index:
    return pd.RangeIndex(first, n_clusters, name="cluster")


def symmetric(
    means: Floats, variances: Floats, probability: float, degrees: Any = 1e9
) -> Estimates:
    """Student's interval."""
    sd = np.sqrt(variances)
    reach = sd * stdtrit(degrees, _upper_level(probability))
    return Estimates(means, sd, means - reach, means + reach)


def of_shares(shares: Floats, variances: Floats, sizes: Any, probability: float) -> Estimates:
    """Wilson's interval for a share of `sizes` rows, with any further variance held constant.

    It holds the p with (share - p)^2 < z^2 (p (1 - p) / size + further), so it stays true near 0
    and 1, where the estimated variance vanishes.
    """
    z, shares = ndtri(_upper_level(probability)), shares.clip(0, 1)
    further, pull = np.maximum(variances - shares * (1 - shares) / sizes, 0), z**2 / sizes
    middle = (shares + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * shares * (1 - shares) + pull**2 / 4 + (1 + pull) * z**2 * further)
    lower, upper = (np.clip(middle + sign * reach / (1 + pull), 0, 1) for sign in (-1, 1))
    smoothed = (sizes * shares + 0.5) / (sizes + 1)
    sd = np.sqrt(smoothed * (1 - smoothed) / sizes + further)
    return Estimates(shares, sd, np.minimum(lower, shares), np.maximum(upper, shares))


def less_first(each: Estimates, correlations: Floats) -> Estimates:
    """Differences from the first estimate, by Newcombe's sum of the intervals' arms."""

    def combined(own: Floats, first: float) -> Floats:
        return np.sqrt(np.maximum(own**2 + first**2 - 2 * correlations * own * first, 0))

    below, above, means = (
        each.mean - each.lower,
        each.upper - each.mean,
        each.mean[1:] - each.mean[0],
    )
    lower, upper = means - combined(below[1:], above[0]), means + combined(above[1:], below[0])
    return Estimates(means, combined(each.sd[1:], each.sd[0]), lower, upper)


def _upper_level(probability: float) -> float:
    return (1 + between_zero_and_one("probability", probability)) / 2
