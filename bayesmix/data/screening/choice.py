"""The one place that decides what each column holds. docs/decisions.md lists the rules.

Each step sees what the earlier ones have left: a code for missing cells must go before a scale can
be recognised. The steps for columns of numbers are in `measurements`. The other modules here only
answer questions about values.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from bayesmix.data import cells
from bayesmix.data.declarations import CATEGORICAL, CIRCULAR, ORDINAL, Codes, Declared
from bayesmix.data.frames import listed
from bayesmix.data.recodings import Days, Dummies, MissingCodes
from bayesmix.data.recording import Recording
from bayesmix.data.schema import CONTINUOUS, SET_ASIDE
from bayesmix.data.screening import dummies, identifiers, unusable
from bayesmix.data.screening.findings import Findings, naming
from bayesmix.data.screening.measurements import sort_numbers
from bayesmix.support.arrays import Booleans, Integers


def screen(
    columns: dict[str, pd.Series], weights: Integers | None, declared: Declared, automatic: bool
) -> Findings:
    """Without `automatic`, an undeclared column is a measurement or is set aside."""
    found = Findings(dict(columns), weights, declared, automatic)
    _drop_declared_codes(found)
    for name in columns:
        _sort_by_type(found, name)
    if found.numbers:
        sort_numbers(found)
    if declared.takes_text or (automatic and not (found.numbers or found.kinds)):
        _take_text(found)
    if automatic:
        _join_dummies(found, columns)
    return found


def _drop_declared_codes(found: Findings) -> None:
    by_codes: dict[Codes, list[str]] = {}
    for name, codes in found.declared.codes.items():
        by_codes.setdefault(codes, []).append(name)
    for codes, names in by_codes.items():
        if codes:
            found.recode(MissingCodes(tuple(names), codes))


def _sort_by_type(found: Findings, name: str) -> None:
    kind, column = found.declared.kinds.get(name), found.columns[name]
    if kind is None:
        numbers = unusable.numbers_or_reason(name, column)
        if isinstance(numbers, str):
            found.set_aside(name, numbers)
        else:
            found.numbers[name] = numbers
    elif kind == ORDINAL:
        found.numbers[name] = Recording.ordinal(name, column).read(name, column)
    elif kind in (CONTINUOUS, CIRCULAR):
        if unusable.is_calendar(column):
            found.recode(Days.of(name, column))
        found.numbers[name] = cells.as_numbers(name, found.columns[name])
    else:
        found.give(name, kind)


def _take_text(found: Findings) -> None:
    """Take back the columns of words that can be categories."""
    was_asked = found.declared.takes_text
    is_label = identifiers.is_the_label if was_asked else identifiers.has_label_name
    for what, name, reason, _ in list(found.decisions):
        if what != SET_ASIDE or reason not in (unusable.TEXT, unusable.CATEGORIES):
            continue
        column = found.columns[name]
        if column.dtype.kind in "iuf" or is_label(name) or unusable.is_free_text(name, column):
            continue
        found.give(name, CATEGORICAL)
        if not was_asked:
            why = "it is text, and the table has nothing else"
            found.decide("categorical", name, why, "categorical=[...], naming the columns to use")


def _join_dummies(found: Findings, inputs: Iterable[str]) -> None:
    categories = (name for name in inputs if found.kinds.get(name) == CATEGORICAL)
    ones = {name: _ones(name, found.columns[name]) for name in categories}
    flags = {name: each for name, each in ones.items() if each is not None}
    for names in dummies.find_dummies(flags):
        stems = [set(dummies.stems(name)) for name in names]
        stem = max(set.intersection(*stems), key=len, default="/".join(names))
        are_booleans = all(found.columns[each].dtype.kind not in "iuf" for each in names)
        name, rest = found.new_name(stem), found.new_name("none")
        found.recode(Dummies(name, tuple(names), rest, are_booleans))
        for each in names:
            del found.kinds[each]
        found.give(name, CATEGORICAL)
        why = f"no row has a 1 in two of {listed(names)}"
        found.decide("one category", name, why, naming(CONTINUOUS, *names))


def _ones(name: str, column: pd.Series) -> Booleans | None:
    """Where it is 1, if it holds both 0 and 1 and nothing else."""
    if column.dtype.kind not in "biuf" and not cells.are_flags(column.dropna()):
        return None
    numbers = cells.as_flags(name, column)
    ones, zeros = numbers == 1, numbers == 0
    return ones if ones.any() and zeros.any() and (ones | zeros | np.isnan(numbers)).all() else None
