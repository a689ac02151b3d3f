"""Values that far more rows hold than a measurement would: limits, and values of their own."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from bayesmix.data.screening.likeness import ANYWHERE, UNCLEAR
from bayesmix.data.screening.rounding import grid_step
from bayesmix.data.screening.tally import Tally

FEWEST_ROWS = 3  # different ones
_FEWEST_IN_A_PILE = 6
_LEAST_SHARE, _LEAST_SHARE_INSIDE = 0.005, 0.02
# A smaller pile that touches the other values is too small to be taken for a group.
_LARGE_ROWS, _LARGE_SHARE = 25, 0.05
_MOST_CENSORED = 0.9  # The tail that is left would not locate a Gaussian.
_TIMES = 3  # the rows of any value that it is compared with
_NEIGHBOURS = 5
# The density beside an end is judged by this many rows, so to within about 30%.
_ROWS_BESIDE = 12
# A wide gap, in usual ones, and a thin density. Zero more often means "none" than "too little".
_APART, _APART_FROM_ZERO = (8, 2.2), (5, 1.5)


class Pile(NamedTuple):
    value: float
    share: float
    side: int  # 1 if the other values all lie above it, -1 if all below, else 0
    is_limit: bool


def towers(tally: Tally, at: int, among: slice = slice(None)) -> bool:
    """Whether a value has several times the rows of any other, or of any in a slice of them."""
    others = np.where(np.arange(len(tally)) == at, 0, tally.counts)[among]
    least = max(_FEWEST_IN_A_PILE, _LEAST_SHARE * tally.total, _TIMES * others.max() + 2)
    return bool(tally.counts[at] >= least)


def find_piles(tally: Tally, belongs: Callable[[float], int], least_share: float = 0) -> list[Pile]:
    """At the two ends, and the highest between them. `belongs` places an end's by its value."""
    least = max(least_share * tally.total + 1, _FEWEST_IN_A_PILE)
    if len(tally) < 2 * _NEIGHBOURS or tally.counts.max() < least:
        return []
    piles, beside = [], slice(_NEIGHBOURS + 1)
    for side, rising in ((1, tally), (-1, tally.mirrored())):
        share, value = rising.counts[0] / tally.total, side * rising.values[0] + 0.0
        is_high = towers(rising, 0, beside)
        is_large = rising.counts[0] >= _LARGE_ROWS or share >= _LARGE_SHARE
        # Among small counts, extra zeros need not tower. The rows that hold them give them away.
        may_be_extra = not value and rising.counts[beside].argmax() == 0
        place = belongs(value) if is_large and (is_high or may_be_extra) else UNCLEAR
        if (is_high or place == ANYWHERE) and _is_no_heap(rising):
            apart = _APART_FROM_ZERO if is_large and not value and place == UNCLEAR else _APART
            is_limit = place != ANYWHERE and _continues(rising, *apart)
            if is_large or not is_limit:
                piles.append(Pile(float(value), float(share), side, is_limit))
    # Digit preference heaps rows on many round values. A value of its own is alone.
    at = 1 + int(tally.counts[1:-1].argmax())
    share = tally.counts[at] / tally.total
    if share >= _LEAST_SHARE_INSIDE and towers(tally, at, slice(1, -1)):
        piles.append(Pile(float(tally.values[at]), float(share), 0, False))
    return [pile for pile in piles if pile.share >= least_share]


def _is_no_heap(rising: Tally) -> bool:
    """Whether no other value stands as high above its neighbours, as round numbers may."""
    counts = rising.counts[1:-1]
    peaks = counts[1:-1][counts[1:-1] > _TIMES * np.maximum(counts[:-2], counts[2:])]
    return bool((peaks > rising.counts[0] / 2).sum() < 2)


def _continues(rising: Tally, wide: float, thin: float) -> bool:
    """Whether the other values reach the lowest as densely as those of a censored Gaussian do."""
    if (share := rising.counts[0] / rising.total) > _MOST_CENSORED:
        return False
    distances, counts = rising.values[1:] - rising.values[0], rising.counts[1:]
    ends, step = counts.cumsum(), grid_step(rising)
    last = min(int(ends.searchsorted(_ROWS_BESIDE)), len(ends) - 1)
    spacing = (distances[last] - distances[0] + step) / ends[last]
    if distances[0] - 1.5 * step > wide * spacing:
        return False
    # The length that the pile would take up at that density, in units of the others' mean distance.
    length = rising.counts[0] * distances[last] / ends[last] / (counts @ distances / ends[-1])
    z = ndtri(share)
    density = np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
    return bool(length < thin * share / density / (density / (1 - share) - z))
