"""Whole numbers that name a row, a class or a day, and measure nothing."""

import re
from math import exp, lgamma, log

import numpy as np
from scipy.special import chdtr, lambertw

from bayesmix.data.screening.tally import Tally
from bayesmix.support.arrays import Floats

_THING = "row|obs|observation|case|record|sample|subject|patient|participant|serial|customer|user"
_IDENTIFIER = re.compile(r"(.* )?(id|uid|uuid|identifier)|unnamed 0( \d+)?")
_MAYBE_IDENTIFIER = re.compile(
    rf"|index|idx|level 0|nr|key|id .*|({_THING}) ?(id|no|nr|num|number|key|code|names?)?"
)
_SUBJECT = re.compile(rf"({_THING}|household|person|respondent) ?(no|nr|num|number|key|code)?")
_CODE = re.compile(
    r"(.* )?(code|type|category|site|centre|center|region|group|batch|arm|cohort|clinic|hospital|"
    r"school|store|country|state|district|zone|race|ethnicity)"
)
# After these words, a year or a date is what a measurement refers to: hours per year.
_RELATIVE = re.compile(r"\b(per|a|each|every|to|by|in|since|this|last|next|prior|previous) $")
_LABELS = ("label", "labels", "class", "cluster", "target")
_TIME = re.compile(r"\b((?P<year>year|yr)|date|datetime|timestamp)\b")
_YEARS = [(1500, 2100)]
# A spreadsheet's days, digits such as 202401 and 240131, and Unix times in each of their units.
_DATES = [(10_000, 991_231), (1_011_900, 31_122_100), (19e12, 21e12)]
_DATES += [(1e8 * unit, 4.2e9 * unit) for unit in (1, 1e3, 1e6, 1e9)]
_MOST_CATEGORIES, _MOST_AGES, _FEWEST_REPEATS, _CHANCE = 12, 120, 1.75, 1e-5


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return " ".join(re.findall(r"[^\W_]+", spaced))


def has_identifier_name(name: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(_words(name)))


def has_code_name(name: str) -> bool:
    words = _words(name)
    found = _CODE.fullmatch(words)
    return bool(found and not _RELATIVE.search(found[1] or ""))


def has_label_name(name: str) -> bool:
    """Whether it is named as known classes often are."""
    return _words(name) in _LABELS


def is_the_label(name: str) -> bool:
    return _words(name) == "label"


def is_whole(tally: Tally) -> bool:
    return tally.values[0].is_integer() and bool((tally.values == np.rint(tally.values)).all())


def is_identifier(name: str, tally: Tally, one_per_row: bool) -> bool:
    """Whether whole numbers are an identifier. `one_per_row`: no two different rows share one."""
    if has_identifier_name(name):
        return True
    if not one_per_row:
        return False
    return (len(tally) >= 5 and bool(_MAYBE_IDENTIFIER.fullmatch(_words(name)))) or _is_packed(
        tally
    )


def is_repeated_identifier(name: str, tally: Tally, column: Floats, n_distinct_rows: int) -> bool:
    """Whether whole numbers name subjects that have several rows each."""
    n, mean = len(tally), tally.total / len(tally)
    if n <= _MOST_CATEGORIES or n_distinct_rows < 1.5 * n or not is_whole(tally):
        return False
    if _SUBJECT.fullmatch(_words(name)):
        return True
    if mean < _FEWEST_REPEATS or not _is_packed(tally):
        return False
    # Even a flat measurement gives its values uneven numbers of rows, and leaves some out.
    rate = mean + lambertw(-mean * exp(-mean)).real  # of a Poisson whose zeros go unseen
    if chdtr(n - 1, np.square(tally.counts - mean).sum() / (mean * (1 + rate - mean))) < _CHANCE:
        return True
    if tally.span >= n:
        return False
    if (1 - exp(-mean)) ** n < _CHANCE:
        return True
    # A table may also be sorted by a count, whose rows thin out, or by ages, which start at 0.
    is_numbering = tally.values[0] % 100 == 1 or (tally.values[0] % 100 == 0 and n > _MOST_AGES)
    is_flat = min(tally.counts[: n // 4].mean(), tally.counts[-n // 4 :].mean()) > mean / 2
    return bool(is_numbering and is_flat and not (np.diff(column) < 0).any())


def _is_packed(tally: Tally) -> bool:
    n, gaps = len(tally), np.diff(tally.values)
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
    return has_label_name(name) and tally.span <= 50


def is_date(name: str, tally: Tally) -> bool:
    """Whether whole numbers are calendar years, Unix times or dates written as 20240131."""
    lowest, highest = tally.values[[0, -1]]
    words = _words(name)
    for found in _TIME.finditer(words):
        spans = _YEARS if found["year"] else _DATES
        is_in_span = any(first <= lowest <= highest <= last for first, last in spans)
        if is_in_span and not _RELATIVE.search(words[: found.start()]):
            return True
    if not 19000101 <= lowest <= highest <= 21001231 or len(tally) < 5:
        return False
    month, day = np.divmod(tally.values % 10_000, 100)
    return bool(((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all())
