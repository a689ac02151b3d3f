"""Columns of a few different numbers: answers on a scale, or codes of categories."""

import numpy as np

from bayesmix.data.screening.identifiers import has_code_name, is_whole
from bayesmix.data.screening.tally import Tally

MOST_VALUES = 12
_MOST_NAMED_VALUES = 50
_FEWEST_ROWS, _ROWS_PER_CODE = 20, 5


def is_rating(tally: Tally) -> bool:
    """Whether these are the points of a scale, such as 1 to 5, 0 to 10 or -3 to 3."""
    if tally.total < _FEWEST_ROWS or len(tally) > MOST_VALUES or not is_whole(tally):
        return False
    lowest, highest = tally.values[[0, -1]]
    # Nobody may have chosen the first points, or one of the others.
    is_scale = (lowest >= 0 and highest <= (10 if lowest <= 1 else 7)) or (-5 <= lowest == -highest)
    return bool(is_scale and tally.span <= len(tally))


def why_codes(name: str, tally: Tally, n_distinct_rows: int) -> str | None:
    """What shows that the numbers only name categories, if anything does."""
    if len(tally) > _MOST_NAMED_VALUES or n_distinct_rows < 3 * len(tally):
        return None
    if np.median(tally.counts) < _ROWS_PER_CODE:
        return None
    if len(tally) <= MOST_VALUES and _has_lone_value(tally):
        return f"its {len(tally)} values repeat, and lie on no scale"
    if is_whole(tally) and has_code_name(name):
        return f"its {len(tally)} whole values repeat, and it is named as a code"
    return None


def _has_lone_value(tally: Tally) -> bool:
    gaps = np.diff(tally.values)
    if is_whole(tally) and tally.span < 2**53:
        is_hole = gaps > np.gcd.reduce(gaps.astype(np.int64))
    else:  # Rounded values that were then transformed have uneven gaps too.
        is_hole = gaps > 4 * max(gaps.min(), 1e-6 * tally.span)
    # A rounded measurement has runs of neighbours, and beyond them only a few scattered rows.
    runs = np.cumsum([0, *is_hole])
    is_alone = np.bincount(runs)[runs] <= 2
    is_alone &= tally.counts >= max(_ROWS_PER_CODE, 0.03 * tally.total)
    return bool(is_alone.any())
