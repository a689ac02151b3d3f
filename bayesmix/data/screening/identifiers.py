"""Whole numbers that name a row, a class or a day, and measure nothing."""

import re
from math import lgamma, log

import numpy as np

from bayesmix.data.screening.tally import Tally

_THING = "row|obs|observation|case|record|sample|subject|patient|participant|serial|customer|user"
_IDENTIFIER = re.compile(r"(.* )?(id|uid|uuid|identifier)|unnamed 0( \d+)?")
_MAYBE_IDENTIFIER = re.compile(
    rf"|index|idx|level 0|nr|key|id .*|({_THING}) ?(id|no|nr|num|number|key|code|names?)?"
)
_LABELS = ("label", "labels", "class", "cluster", "target")


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return " ".join(re.findall(r"[^\W_]+", spaced))


def has_identifier_name(name: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(_words(name)))


def is_whole(tally: Tally) -> bool:
    return tally.values[0].is_integer() and bool((tally.values == np.rint(tally.values)).all())


def is_identifier(name: str, tally: Tally, one_per_row: bool) -> bool:
    """Whether whole numbers are an identifier. `one_per_row`: no two different rows share one."""
    if has_identifier_name(name):
        return True
    if not one_per_row:
        return False
    n, gaps = len(tally), np.diff(tally.values)
    if n >= 5 and _MAYBE_IDENTIFIER.fullmatch(_words(name)):
        return True
    if gaps.max() > 2**53:
        return False
    # Measurements collide, as birthdays do. Even spread evenly over these slots, they would all
    # differ only with the chance below. Long gaps between blocks of numbers offer no slots.
    gaps = gaps / np.gcd.reduce(gaps.astype(np.int64))
    slots = 1 + float(np.minimum(gaps, 20 * np.median(gaps)).sum())
    if slots == n:
        return n >= 10
    return slots < n**2 and lgamma(slots + 1) - lgamma(slots - n + 1) - n * log(slots) < -12


def is_label(name: str, tally: Tally) -> bool:
    """Whether whole numbers are the codes of known classes."""
    return _words(name) in _LABELS and tally.span <= 50


def is_date(name: str, tally: Tally) -> bool:
    """Whether whole numbers are calendar years, Unix times or dates written as 20240131."""
    lowest, highest = tally.values[[0, -1]]
    words = set(_words(name).split())
    if words & {"year", "yr"} and 1500 <= lowest <= highest <= 2200:
        return True
    if words & {"date", "datetime", "timestamp"} and lowest >= 10_000:
        return True
    if not 19000101 <= lowest <= highest <= 21001231 or len(tally) < 5:
        return False
    month, day = np.divmod(tally.values % 10_000, 100)
    return bool(((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all())
