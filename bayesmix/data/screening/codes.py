"""Numbers that stand for a missing cell: codes such as -999, and a mean that was filled in."""

from math import log

import numpy as np

from bayesmix.data.screening.piles import FEWEST_ROWS, towers
from bayesmix.data.screening.tally import Tally

# 7 to 9, 97 to 99, 77, 88 and so on with more digits, of either sign; and those of instruments.
_RUNS = [10**digits - 1 for digits in range(1, 11)]
_POSITIVE = [code for run in _RUNS for code in (run, run - 1, run - 2, run * 8 // 9, run * 7 // 9)]
_POSITIVE += [run + 0.9 for run in _RUNS[1:4]] + [run + 0.99 for run in _RUNS[1:4]]
_POSITIVE += [32767, 65535, 2**31 - 1]
CODES = np.array([*_POSITIVE, *np.negative(_POSITIVE), -1, -2, -3, -999.25, -32768, -(2**31)])
CODES = np.union1d(CODES, CODES.astype(np.float32))

_MOST_CODES = 4  # at one end
# So many usual gaps away, one cell is a code. Each further cell takes a root of that.
_FAR = 30
_MOST_IN_ONE_DIGIT = 0.15  # of the rows; more are a category of their own
_SMALL_TABLE = 20  # rows


def find_codes(tally: Tally) -> list[float]:
    """The values at either end that are spelled as codes are, and stand apart from the rest."""
    if tally.total < _SMALL_TABLE:
        return []
    high = _at_top(tally, 1)
    low = _at_top(tally.without(high).mirrored(), -1)
    return sorted([*high, *low])


def _at_top(tally: Tally, sign: int) -> list[float]:
    """`sign` times the tally's values are the column's."""
    spelled = sign * tally.values[-_MOST_CODES:]
    n_spelled = int(np.isin(spelled, CODES)[::-1].cumprod().sum())
    for n_codes in range(min(n_spelled, len(tally) - 2), 0, -1):
        if _stands_apart(tally, n_codes, sign):
            return spelled[-n_codes:].tolist()
    return []


def _stands_apart(tally: Tally, n_codes: int, sign: int) -> bool:
    rest, first = tally.values[:-n_codes], tally.values[-n_codes]
    n_cells = tally.counts[-n_codes:].sum()
    if abs(first) < 10:
        # Small codes are those of answers and amounts, which are never negative.
        if (sign * rest[[0, -1]] < 0).any():
            return False
        if sign * first > 0 and (len(rest) < 3 or n_cells > _MOST_IN_ONE_DIGIT * tally.total):
            return False
        if sign * first < 0 and n_codes == 1 and towers(tally, len(rest)):
            return True
    elif np.median(np.abs(rest) % 10) >= 9:  # Prices all end so.
        return False
    tail = rest[-5:]
    gaps = (first - rest[-1]) / ((tail[-1] - tail[0]) / (len(tail) - 1))
    # Rows with the code must be many to outweigh a short gap, which coarse grids also leave.
    is_far = gaps >= 2 and n_cells / n_codes * log(gaps) >= log(_FAR)
    return bool(is_far and first > 0)


def find_filling(tally: Tally) -> tuple[float, str] | None:
    """A value that has replaced missing cells, and whether it is the others' mean or median."""
    if len(tally) < 3 or tally.total < _SMALL_TABLE or tally.counts.max() < FEWEST_ROWS:
        return None
    at = _with_more_digits(tally)
    if at is None and not towers(tally, at := int(tally.counts.argmax())):
        return None
    if not (0 < at < len(tally) - 1 and FEWEST_ROWS <= tally.counts[at] < tally.total / 2):
        return None
    value = float(tally.values[at])
    rest = tally.without([value])
    mean, variance = rest.moments()
    # It may have been rounded, or computed before some rows were dropped.
    slack = 3 * np.sqrt(variance / rest.total) + np.diff(tally.values[at - 1 : at + 2]).min() / 2
    if value == 0:  # Many changes and balances are truly zero; a centred column's mean is exactly.
        return (value, "mean") if mean**2 < 1e-6 * variance else None
    centres = {"mean": abs(value - mean), "median": abs(value - rest.median())}
    nearest = min(centres, key=centres.__getitem__)
    return (value, nearest) if centres[nearest] <= slack else None


def _with_more_digits(tally: Tally) -> int | None:
    """The position of the only value that needs more decimals than the others."""
    for digits in range(5):
        longer = np.flatnonzero(tally.values.round(digits) != tally.values)
        if len(longer) <= 1:
            if not len(longer):
                return None
            # A half may be an answer, or a step of the grid.
            value = tally.values[longer[0]] * 10**digits
            return None if value % 1 == 0.5 else int(longer[0])
    return None
