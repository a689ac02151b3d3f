"""Rounding grids, and the ties that they do not explain."""

import numpy as np

from bayesmix.data.screening.glance import Glance
from bayesmix.data.screening.tally import Tally
from bayesmix.support.arrays import Booleans, Floats

FEWEST_IN_A_SPIKE = 8
_ENOUGH_GAPS = 2000
_TOLERANCE = 0.04  # of a step: admits float32 storage, and thirds written with two decimals
_WINDOWS = np.array([2, 4, 6, 12, 20, 40]) + 0.5  # in steps; each second one doubles the first


def grid_step(tally: Tally) -> float:
    """The step of the regular grid that nearly all the values lie on, at any offset; else 0."""
    if len(tally) < 3:
        return tally.span if tally.total > len(tally) else 0.0
    start = max(len(tally) - _ENOUGH_GAPS, 0) // 2
    values = tally.values[start : start + _ENOUGH_GAPS]
    gaps = np.sort(values[1:] - values[:-1])
    # Arithmetic on rounded values leaves twins that differ in their last bits.
    gaps = gaps[gaps > 1e-8 * gaps[-1 - len(gaps) // 10]]
    # A value off the grid, such as an imputed mean, spoils two gaps.
    misfits = max(len(gaps) // 10, 2 if len(gaps) >= 5 else 0)
    for guess in dict.fromkeys(gaps[[len(gaps) // 2, misfits, 0]].tolist()):
        step = gaps[np.abs(gaps - guess) < 2 * _TOLERANCE * guess].mean()
        multiples = np.maximum(np.rint(gaps / step), 1)
        fits = (np.abs(gaps / step - multiples) < _TOLERANCE) & (multiples < 1e9)
        if len(gaps) - fits.sum() <= misfits:
            return _common_step(gaps[fits], multiples[fits])
    return 0.0


def _common_step(gaps: Floats, multiples: Floats) -> float:
    """Total length over total steps, without gaps that fit far worse than most."""
    errors = np.abs(gaps - multiples * np.sort(gaps / multiples)[len(gaps) // 2])
    typical = errors <= 5 * np.sort(errors)[3 * len(gaps) // 4]
    return float(f"{gaps[typical].sum() / multiples[typical].sum():.12g}")


def uneven_step(tally: Tally, n_distinct_rows: int) -> float:
    """The usual gap between values that were rounded and then transformed, say to logs; else 0."""
    # Such values are shared by rows that differ in other columns, and most of them are.
    if len(tally) < 3 or 3 * len(tally) > n_distinct_rows or np.median(tally.counts) < 3:
        return 0.0
    gaps = np.gradient(tally.values)
    order = gaps.argsort()
    return float(gaps[order[tally.counts[order].cumsum().searchsorted(0.75 * tally.total)]])


def is_coarse(tally: Tally, step: float, n_variables: int) -> bool:
    """Whether the step is not small beside the spread within a cluster, and makes many ties."""
    most_ties = tally.counts.max()
    if step == 0 or most_ties < 3:
        return False
    if step**2 > 0.36 * tally.moments()[1]:
        return True
    # The ties at which the default posterior with three clusters turns improper; capped, since
    # diagonal covariances gain nothing from more variables.
    if most_ties < min(3 * n_variables + 9, 25):
        return False
    # Count pairs of unequal values within a window. Doubling the window doubles them while it is
    # narrower than a cluster, however far apart the clusters are, and adds few once it is wider.
    # The bound puts the limit at a standard deviation of about 14 steps.
    counts = np.minimum(tally.counts, np.partition(tally.counts, -2)[-2])  # Mute a lone spike.
    ends = counts.cumsum(dtype=float)
    reached = tally.values.searchsorted(tally.values + step * _WINDOWS[:, None], "right") - 1
    near, far = ((ends[reached] - ends) @ counts).reshape(-1, 2).T
    return bool(((far < 1.38 * near) & (near >= 50)).any())


def is_surely_fine(found: Glance, n_distinct_rows: int) -> Booleans:
    """Where `is_coarse` would say no to either kind of step, in a table of many columns."""
    # A grid's step is about the median gap at most, and that is at most twice the mean gap.
    step = 2.3 * (found.highest - found.lowest) / np.clip(found.n_gaps, 1, _ENOUGH_GAPS - 1)
    is_fine = (step**2 <= 0.36 * found.variance) & (3 * found.n_gaps > n_distinct_rows)
    return (found.most_ties < 3) | (is_fine & (found.most_ties < 25))


def has_spike(tally: Tally, step: float, coarse: bool) -> bool:
    """Whether many more rows share one value than its neighbours on the grid would suggest."""
    counts = tally.counts
    if len(tally) < 2:
        return not coarse
    if counts.max() < FEWEST_IN_A_SPIKE:
        return False
    if step == 0:
        return bool(counts.max() >= 0.002 * tally.total)
    padded = np.pad(counts, 1)
    neighbours = np.maximum(padded[:-2], padded[2:])
    large = counts >= 0.002 * tally.total
    return bool((counts > (8 if coarse else 3) * neighbours + 8)[large].any())
