"""Sets of yes-or-no columns that spell out one category: no row has a 1 in two of them."""

import re
from collections.abc import Iterator
from math import log

import numpy as np

from bayesmix.support.arrays import Booleans
from bayesmix.support.limits import MAX_LEVELS

_SEPARATOR = re.compile(r"[_=.:\[ -]")
_COMPARED_AT_ONCE = 500  # neighbouring columns
_LEAST_COVER = 0.1  # of the rows; rarer ones miss each other by chance
_CHANCE = 0.001  # that independent columns of one table are joined


def find_dummies(flags: dict[str, Booleans]) -> list[list[str]]:
    """`flags` says of each column of 0 and 1 where it is 1."""
    by_stem: dict[str, list[str]] = {}
    for name in flags:
        for stem in stems(name):
            by_stem.setdefault(stem, []).append(name)
    # Names that begin alike vouch for levels that are too rare to show that they exclude others.
    found, taken = [], set[str]()
    for names in by_stem.values():
        if 1 < len(names) < MAX_LEVELS and taken.isdisjoint(names):
            n_ones = np.sum([flags[name] for name in names], axis=0)
            if n_ones.max() == 1 and n_ones.mean() >= _LEAST_COVER:
                found.append(names)
                taken.update(names)
    names = [name for name in flags if name not in taken]
    for start in range(0, len(names), _COMPARED_AT_ONCE):
        some = names[start : start + _COMPARED_AT_ONCE]
        ones = np.array([flags[name] for name in some])
        found += [[some[j] for j in sorted(each)] for each in _exclusive(ones, len(names))]
    return found


def stems(name: str) -> list[str]:
    """The beginnings that end before a separator, the shortest first."""
    return [name[: at.start()] for at in _SEPARATOR.finditer(name) if at.start()]


def _exclusive(ones: Booleans, n_columns: int) -> Iterator[list[int]]:
    """Sets that cover every row, or exclude each other beyond chance. The commonest go first."""
    (r, n), sizes = ones.shape, ones.sum(axis=1)
    floats = ones.astype(np.float32)
    is_apart, is_free = floats @ floats.T == 0, np.ones(r, bool)
    order = np.argsort(-sizes, kind="stable")
    bar = log(_CHANCE / n_columns**2)
    for first in order.tolist():
        members, sure, covered = [first], [first], sizes[first]
        allowed = is_free & is_apart[first] & is_free[first]
        while allowed.any():
            j = int(order[allowed[order].argmax()])
            if sizes[j] * log(1 - covered / n) < bar:
                sure = [*members, j]
            members.append(j)
            covered += sizes[j]
            allowed &= is_apart[j]
        if len(chosen := members if covered == n else sure) > 1:
            is_free[chosen] = False
            yield chosen
