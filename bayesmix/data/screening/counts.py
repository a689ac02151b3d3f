"""Whole numbers that count events: they start at zero and thin out in a long tail."""

from collections.abc import Callable

from bayesmix.data.screening.identifiers import is_whole
from bayesmix.data.screening.piles import find_piles
from bayesmix.data.screening.tally import Tally

_FEWEST_ROWS, _LEAST_TOP = 50, 6  # A shorter range is more often a scale.
_LEAST_ZEROS, _MOST_AT_TOP = 0.005, 0.03  # of the rows
_ZEROS_PER_ONE = 10  # More are an amount's "none".
# Small counts are skewed only by their floor. Among larger numbers, so are ages.
_SMALL, _SKEW_IF_SMALL, _SKEW = 20, 0.4, 1.0


def are_counts(tally: Tally, belongs: Callable[[float], int]) -> bool:
    values, counts, total = tally.values, tally.counts, tally.total
    if total < _FEWEST_ROWS or values[:3].tolist() != [0, 1, 2] or values[-1] < _LEAST_TOP:
        return False
    if not _LEAST_ZEROS * total <= counts[0] <= _ZEROS_PER_ONE * counts[1] or not is_whole(tally):
        return False
    # A count's family has no place for a ceiling, a second pile or a gross outlier.
    if counts[-2:].sum() > max(_MOST_AT_TOP * total, 3) or len(tally.inliers()) < len(tally):
        return False
    if not all(pile.is_limit and pile.value == 0 for pile in find_piles(tally, belongs)):
        return False
    mean, variance = tally.moments()
    skew = counts @ ((values - mean) / variance**0.5) ** 3 / total
    return bool(skew >= (_SKEW_IF_SMALL if values[-1] <= _SMALL else _SKEW))
