"""Reversible steps between a user's columns and the modelled ones.

A schema keeps them, so that new rows take the same steps and results take them back.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesmix.data import cells
from bayesmix.data.frames import listed
from bayesmix.support.arrays import Booleans, Floats

# Both directions change such a mapping in place, and never the Series in it.
Named = dict[str, pd.Series]
Levels = dict[str, tuple[Any, ...]]
Warn = Callable[[str], None]
_EQUALS = " = "
_DAY = pd.Timedelta(days=1).as_unit("s")  # In nanoseconds, a quotient would be rounded twice.


@dataclass(frozen=True)
class Recoding:
    """JSON can hold the fields of every subclass."""

    @property
    def made(self) -> dict[str, tuple[str, ...]]:
        """From each column that it makes to the user's columns behind it."""
        return {}

    def apply(self, columns: Named, warn: Warn) -> None:
        raise NotImplementedError

    def undo(self, columns: Named) -> None:
        """Nothing, unless the modelled cells are spelled otherwise than the user's."""

    def confine(self, numbers: dict[str, Floats]) -> None:
        """Move drawn or expected numbers, in place, to where the column has values."""

    def unmeasured(self, numbers: dict[str, Floats]) -> dict[str, Booleans]:
        """By column, the cells that are blank because another cell says all there is to say."""
        return {}

    def unheld(self, columns: Named, numbers: dict[str, Floats]) -> dict[str, Floats]:
        """After `apply`, its part of `Table.unheld`."""
        return {}

    def possible(self, levels: Levels, unheld: dict[str, Floats]) -> dict[str, Booleans]:
        """By categorical column, over (row, level), what the unheld cells do not rule out."""
        return {}


@dataclass(frozen=True)
class MissingCodes(Recoding):
    """Cells that hold one of the codes are missing."""

    names: tuple[str, ...]
    codes: tuple[float | str, ...]

    def apply(self, columns: Named, warn: Warn) -> None:
        self.drop_from(columns)

    def drop_from(self, columns: Named) -> None:
        for name in (name for name in self.names if name in columns):
            if isinstance((column := columns[name]).dtype, pd.CategoricalDtype):
                # A code that stayed among ordered categories would be an answer on the scale.
                levels = column.cat.categories
                is_code = self._matches(name, levels.to_series())
                columns[name] = column.cat.remove_categories(levels[is_code])
            elif (is_code := self._matches(name, column)).any():
                # As floats, large whole numbers would lose digits.
                column = column.convert_dtypes() if column.dtype.kind in "iu" else column
                columns[name] = column.mask(is_code)

    def _matches(self, name: str, column: pd.Series) -> Booleans:
        if column.dtype.kind in "bmM":
            return np.zeros(len(column), bool)
        codes = np.array([code for code in self.codes if not isinstance(code, str)], float)
        if column.dtype.kind == "f" and column.dtype.itemsize == 4:
            codes = codes.astype(np.float32)
        found = np.isin(cells.parse(name, column)[0], codes)
        if column.dtype.kind not in "iuf":
            words = [code for code in self.codes if isinstance(code, str)]
            found |= column.astype(str).str.strip().isin(words).to_numpy()
        return found


@dataclass(frozen=True)
class OwnValue(Recoding):
    """A value with probability of its own: a yes-or-no column, and otherwise a measurement.

    `side` is 1 if the measurements all lie above the value, -1 if all below, and else 0.
    """

    name: str
    value: float
    side: int
    indicator: str

    @staticmethod
    def indicator_name(name: str, value: float) -> str:
        return f"{name}{_EQUALS}{value:.10g}"

    @property
    def made(self) -> dict[str, tuple[str, ...]]:
        return {self.indicator: (self.name,)}

    def apply(self, columns: Named, warn: Warn) -> None:
        index, numbers = columns[self.name].index, cells.as_numbers(self.name, columns[self.name])
        is_value = numbers == self.value
        answers = pd.arrays.BooleanArray(is_value, np.isnan(numbers))
        columns[self.indicator] = pd.Series(answers, index)
        columns[self.name] = pd.Series(np.where(is_value, np.nan, numbers), index)

    def undo(self, columns: Named) -> None:
        is_value = columns.pop(self.indicator).isin([True]).to_numpy()
        columns[self.name] = columns[self.name].mask(is_value, self.value)

    def confine(self, numbers: dict[str, Floats]) -> None:
        column = numbers[self.name]
        column[self.side * (column - self.value) < 0] = self.value

    def unmeasured(self, numbers: dict[str, Floats]) -> dict[str, Booleans]:
        return {self.name: numbers[self.indicator] == 1}


def level_name(name: str, level: Any) -> str:
    """How results call one level of a categorical column."""
    if _EQUALS in name and isinstance(level, bool):
        return name if level else " != ".join(name.rsplit(_EQUALS, 1))
    return f"{name}={level}"


@dataclass(frozen=True)
class Dummies(Recoding):
    """Columns of 0 and 1 as one, whose levels are their names, and `rest` if a row has no 1."""

    name: str
    names: tuple[str, ...]
    rest: str
    are_booleans: bool

    @property
    def made(self) -> dict[str, tuple[str, ...]]:
        return {self.name: self.names}

    @property
    def levels(self) -> dict[str, str]:
        """To each its column. Quotes keep the spaces that reading a category would strip."""
        return {name if name and name == name.strip() else repr(name): name for name in self.names}

    def apply(self, columns: Named, warn: Warn) -> None:
        index, found = columns[self.names[0]].index, []
        for name in self.names:
            found.append(numbers := cells.as_flags(name, column := columns[name]))
            if (bad := (numbers != 0) & (numbers != 1) & ~np.isnan(numbers)).any():
                cells.refuse_cell(name, column, bad, "it was fitted as a dummy, which is 0 or 1.")
        ones, blanks = np.equal(found, 1), np.isnan(found)
        if (clash := ones.sum(axis=0) > 1).any():
            warn(
                f"{listed(self.names)} were fitted as one category. It counts as missing where "
                f"several are 1: in {clash.sum():,} of the rows, first in {index[clash][0]!r}."
            )
        codes = np.where(ones.any(axis=0), ones.argmax(axis=0), len(self.names))
        codes[clash | (blanks.any(axis=0) & ~ones.any(axis=0))] = -1
        levels = pd.Categorical.from_codes(codes, [*self.levels, self.rest])
        columns[self.name] = pd.Series(levels, index)

    def undo(self, columns: Named) -> None:
        levels = columns.pop(self.name)
        for level, name in self.levels.items():
            flags = (levels == level).astype(float).mask(levels.isna())
            flags = columns[name].fillna(flags) if name in columns else flags
            columns[name] = (flags == 1).astype(bool if self.are_booleans else np.int64)
            columns[name] = columns[name].mask(flags.isna())

    def unheld(self, columns: Named, numbers: dict[str, Floats]) -> dict[str, Floats]:
        flags = np.array([cells.as_flags(name, columns[name]) for name in self.names])
        flags[np.isnan(flags) & (flags == 1).any(axis=0)] = 0
        flags[:, ~np.isnan(numbers[self.name])] = np.nan
        return dict(zip(self.names, flags, strict=True))

    def possible(self, levels: Levels, unheld: dict[str, Floats]) -> dict[str, Booleans]:
        zeros = {level: unheld[name] == 0 for level, name in self.levels.items() if name in unheld}
        if not zeros:
            return {}
        is_out = np.column_stack(
            np.broadcast_arrays(*(zeros.get(x, False) for x in levels[self.name]))
        )
        # A row of zeros where the fit knows no such level says nothing.
        return {self.name: ~is_out | is_out.all(axis=1, keepdims=True)}


@dataclass(frozen=True)
class Days(Recoding):
    """Durations as days, or dates as days since `origin`, which is in UTC if they have a zone."""

    name: str
    origin: str | None
    unit: str = "us"  # to which they are given back

    @classmethod
    def of(cls, name: str, column: pd.Series) -> Self:
        if column.dtype.kind == "m":
            return cls(name, None, "ns" if column.dt.nanoseconds.any() else "us")
        return cls(name, "1970-01-01" + "T00:00Z" * isinstance(column.dtype, pd.DatetimeTZDtype))

    @property
    def made(self) -> dict[str, tuple[str, ...]]:
        return {self.name: (self.name,)}

    def apply(self, columns: Named, warn: Warn) -> None:
        column = columns[self.name]
        if self.origin is None:
            elapsed = pd.to_timedelta(column, errors="coerce")
        else:
            dates = pd.to_datetime(column, errors="coerce", utc=True, format="ISO8601")
            elapsed = (dates - pd.to_datetime(self.origin, utc=True)).dt.as_unit("us")
        if (bad := (elapsed.isna() & column.notna()).to_numpy()).any():
            problem = "not a date such as 2024-01-31." if self.origin else "not a duration."
            cells.refuse_cell(self.name, column, bad, problem)
        columns[self.name] = elapsed / _DAY

    def undo(self, columns: Named) -> None:
        days, tick = columns[self.name], pd.Timedelta(f"1{self.unit}")
        whole = np.trunc(days)  # One product would lose the last digit.
        rest = ((days - whole) * (_DAY / tick)).round() * tick
        elapsed = rest + whole.to_numpy().astype("m8[D]")
        # Far from the origin, several ticks share a float, and the roundest is the likeliest.
        plain = elapsed.dt.round("ms")
        elapsed = elapsed.mask(plain.dt.as_unit("us") / _DAY == days, plain)
        columns[self.name] = elapsed + pd.Timestamp(self.origin) if self.origin else elapsed


RECODINGS = {each.__name__: each for each in (MissingCodes, OwnValue, Dummies, Days)}
