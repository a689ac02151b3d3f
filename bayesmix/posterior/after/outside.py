"""Variables from outside the model: matched to the rows, and read as numbers or levels."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesmix.data.alignment import aligned
from bayesmix.data.cells import check_numbers, factorize, parse
from bayesmix.data.frames import as_frame, is_unnamed, named_columns
from bayesmix.data.screening.codes import find_codes
from bayesmix.data.screening.tally import Tally
from bayesmix.data.table import DataWarning, Table
from bayesmix.families import family_of
from bayesmix.families.tables import to_frame
from bayesmix.posterior.after.evidence import Counts
from bayesmix.posterior.mixtures import evenly_spaced
from bayesmix.support.arrays import Floats, Integers
from bayesmix.support.panels import counted
from bayesmix.support.wording import joined

# A column with more distinct numbers than this is a measurement, and a word in it is a mistake.
_MOST_CODES = 10
_COMPARED_ROWS = 200


@dataclass(frozen=True, eq=False)
class Outside:
    """A value for each row: a number, or the position of its level. NaN is missing."""

    name: str
    values: Floats
    levels: pd.Index | None = None

    def take(self, rows: Integers) -> "Outside":
        """Without the levels that none of these rows has."""
        if self.levels is None:
            return Outside(self.name, self.values[rows])
        used, codes = np.unique(self.values[rows].astype(int), return_inverse=True)
        return Outside(self.name, codes.astype(float), self.levels[used])


class Matched(NamedTuple):
    """Variables on the rows that count and have all of them, and what the user should know."""

    variables: list[Outside]
    rows: Integers
    counts: Counts
    notes: list[str]


def match(
    given: Any,
    table: Table,
    counts: Counts,
    argument: str,
    reader: Callable[[str, pd.Series], Outside],
) -> Matched:
    """pandas objects go by their labels, and others by position. Only "covariates" may be many."""
    columns = _columns(given, table.index, argument)
    if not columns or (len(columns) > 1 and argument != "covariates"):
        wanted = "one variable" + " or more" * (argument == "covariates")
        raise ValueError(f"{argument} must be {wanted}, but it has {len(columns)} columns.")
    variables = [reader(name, column) for name, column in columns.items()]
    variables, of_codes = _without_codes(variables, counts)
    rows, notes = _complete_rows(variables, counts)
    notes = [*of_codes, *notes, *_clustered_on(columns, table)]
    return Matched([each.take(rows) for each in variables], rows, counts.take(rows), notes)


def _columns(given: Any, index: pd.Index, argument: str) -> dict[str, pd.Series]:
    if isinstance(given, str) or (isinstance(given, list) and _are_names(given, len(index))):
        raise TypeError(f"{argument} must hold the values, as df[{given!r}] does, not their name.")
    frame = as_frame(given)
    if frame.shape[1] == 1 and is_unnamed(frame):
        frame = frame.set_axis([argument.removesuffix("s")], axis=1)
    parts = given.values() if isinstance(given, Mapping) else [given]
    if any(isinstance(part, pd.Series | pd.DataFrame) for part in parts):
        return named_columns(aligned(frame, index, argument))
    if len(frame) != len(index):
        raise ValueError(f"{argument} has {len(frame):,} entries for {len(index):,} rows.")
    return named_columns(frame.set_axis(index))


def read(name: str, column: pd.Series) -> Outside:
    """Text and pandas categories are levels, and anything else must be numbers."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return as_levels(name, column)
    numbers, words = parse(name, column)
    if words.any() and column.dtype.kind not in "mM" and len(pd.unique(numbers)) <= _MOST_CODES:
        return as_levels(name, column)
    return Outside(name, check_numbers(name, column, numbers, words))


def as_levels(name: str, column: pd.Series) -> Outside:
    """In the order of a pandas category, or else sorted. Blank text is missing."""
    factorize(name, column)  # It refuses cells that are containers.
    cells = pd.Categorical(column)
    blank = [level for level in cells.categories if isinstance(level, str) and not level.strip()]
    cells = cells.remove_categories(blank) if blank else cells
    return Outside(name, np.where(cells.codes < 0, np.nan, cells.codes), cells.categories)


def _without_codes(variables: list[Outside], counts: Counts) -> tuple[list[Outside], list[str]]:
    """They come from the same files as the fitted columns, so the same rule finds their -999."""
    copies = counts.copies.astype(np.int64)
    numbers = (each for each in variables if each.levels is None)
    found = find_codes({each.name: Tally.of(each.values, copies) for each in numbers})
    cleaned = [
        replace(x, values=np.where(np.isin(x.values, found.get(x.name, ())), np.nan, x.values))
        for x in variables
    ]
    notes = [
        f"In {name!r}, {joined(f'{code:g}' for code in codes)} was read as missing: it is spelled "
        "as a code, and lies apart from the other values. If it is a value, change the unit."
        for name, codes in found.items()
    ]
    return cleaned, notes


def _complete_rows(variables: list[Outside], counts: Counts) -> tuple[Integers, list[str]]:
    """The rows of some weight that have every variable, and a note on any others."""
    counted_rows = counts.weights > 0
    gaps = {each.name: np.isnan(each.values) & counted_rows for each in variables}
    lacking = np.any(list(gaps.values()), axis=0)
    names = joined(repr(name) for name, gap in gaps.items() if gap.any())
    rows = np.flatnonzero(counted_rows & ~lacking)
    if not len(rows):
        raise ValueError(f"No row is left once those without a value are left out: {names}.")
    note = f"Left out: {counted(lacking.sum(), 'row')} with no value for {names}."
    return rows, [note] * bool(lacking.any())


def _clustered_on(columns: dict[str, pd.Series], table: Table) -> list[str]:
    """Such a variable would be counted twice. Its name alone could be a coincidence."""
    schema = table.schema
    # A regression takes its predictors as given, so only its response counts.
    is_regression = any(family_of(each.kind).is_conditional for each in schema.kinds)
    fitted = schema.columns[:1] if is_regression else schema.inputs
    if not (shared := [name for name in fitted if name in columns]):
        return []
    some = evenly_spaced(len(table.values), _COMPARED_ROWS)
    modelled = to_frame(Table(table.values[some], None, pd.RangeIndex(len(some)), schema))

    def is_same(name: str) -> bool:
        pairs = pd.DataFrame({0: modelled[name], 1: columns[name].iloc[some].array}).dropna()
        return len(pairs) > 0 and bool((pairs[0].astype(object) == pairs[1].astype(object)).all())

    names = joined(map(repr, filter(is_same, shared)))
    note = (
        f"The clusters were fitted to {names}, so its link to them comes out too strong. summary() "
        "describes the fitted columns; to test one, fit without it."
    )
    return [note] * bool(names)


def announced(notes: list[str]) -> tuple[str, ...]:
    """Warn the caller of the fit's method."""
    if notes:
        warnings.warn(" ".join(notes), DataWarning, stacklevel=4)
    return tuple(notes)


def _are_names(given: list[Any], n_rows: int) -> bool:
    return 0 < len(given) != n_rows and len(given) < 20 and all(isinstance(x, str) for x in given)
