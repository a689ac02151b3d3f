"""Numbers that stand for a missing cell: codes such as -999, and a mean that was filled in."""

from math import log

import numpy as np

from bayesmix.data.screening.few_values import MOST_VALUES
from bayesmix.data.screening.piles import FEWEST_ROWS, towers
from bayesmix.data.screening.tally import Tally

# 7 to 9, 97 to 99, 77, 88 and so on with more digits, of either sign; and those of instruments.
_RUNS = [10**digits - 1 for digits in range(1, 11)]
_POSITIVE = [code for run in _RUNS for code in (run, run - 1, run - 2, run * 8 // 9, run * 7 // 9)]
_POSITIVE += [run + 0.9 for run in _RUNS[1:4]] + [run + 0.99 for run in _RUNS[1:4]]
_POSITIVE += [32767, 65535, 2**31 - 1]
CODES = np.array([*_POSITIVE, *np.negative(_POSITIVE), -1, -2, -3, -999.25, -32768, -(2**31)])
CODES = np.union1d(CODES, CODES.astype(np.float32))
_SPELLED = frozenset(CODES.tolist())

_MOST_CODES = 4  # at one end
# So many times the widest gap in the tail away, one cell is a code. Two need the root of that.
_FAR, _TAIL = 20, 8
_MOST_IN_ONE_DIGIT = 0.15  # of the rows; more are a category of their own
_MOST_FILLED = 0.3  # More rows hold a norm, such as a week of 40 hours.
_SMALL_TABLE = 20  # rows


def find_codes(tallies: dict[str, Tally]) -> dict[str, list[float]]:
    """By column, the values at either end that are spelled as codes and stand apart from the rest.

    A code that one column shows clearly needs no more than a gap in the others.
    """
    suspects = {
        name: tally
        for name, tally in tallies.items()
        if tally.total >= _SMALL_TABLE and not _SPELLED.isdisjoint(tally.values[[0, -1]].tolist())
    }
    known = {code for tally in suspects.values() for code in _at_ends(tally, set())}
    found = {name: _at_ends(tally, known) for name, tally in suspects.items() if known}
    return {name: codes for name, codes in found.items() if codes}


def _at_ends(tally: Tally, known: set[float]) -> list[float]:
    high = _at_top(tally, 1, known)
    return sorted([*high, *_at_top(tally.without(high).mirrored(), -1, known)])


def _at_top(tally: Tally, sign: int, known: set[float]) -> list[float]:
    """`sign` times the tally's values are the column's."""
    for n_codes in range(min(_MOST_CODES, len(tally) - 2), 0, -1):
        codes = (sign * tally.values[-n_codes:]).tolist()
        if _SPELLED.issuperset(codes) and _stands_apart(tally, n_codes, sign, codes[0] in known):
            return codes
    return []


def _stands_apart(tally: Tally, n_codes: int, sign: int, is_known: bool) -> bool:
    rest, first = tally.values[:-n_codes], tally.values[-n_codes]
    n_cells = tally.counts[-n_codes:].sum()
    if abs(first) < 10:
        # Small codes are those of answers and amounts, which are never negative.
        if (sign * rest[[0, -1]] < 0).any():
            return False
        is_level = n_cells > _MOST_IN_ONE_DIGIT * tally.total or (len(rest) < 3 and not is_known)
        if sign * first > 0 and is_level:
            return False
        if sign * first < 0 and n_codes == 1 and len(rest) > 2 and towers(tally, len(rest)):
            return True
        is_known |= bool(sign * first < 0 and n_cells > 1)
    elif np.median(np.abs(rest) % 10) >= 9:  # Prices all end so.
        return False
    gaps = (first - rest[-1]) / np.diff(rest[-_TAIL:]).max()
    if first < 0 or gaps < 2:
        return False
    # Rows with the code must be many to outweigh a short gap, which chance also leaves.
    return is_known or bool(n_cells / n_codes * log(gaps - 0.5) >= log(_FAR))


def find_filling(tally: Tally) -> tuple[float, str] | None:
    """A value that has replaced missing cells, and whether it is the others' mean or median."""
    if len(tally) < 3 or tally.total < _SMALL_TABLE:
        return None
    is_scale = len(tally) <= MOST_VALUES  # One such cell spoils it, and its middle may well tower.
    if (at := _with_more_digits(tally)) is None:
        at = int(tally.counts.argmax())
        if is_scale or tally.counts[at] > _MOST_FILLED * tally.total or not towers(tally, at):
            return None
    if not 0 < at < len(tally) - 1 or tally.counts[at] < (1 if is_scale else FEWEST_ROWS):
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
