"""Categorical columns, independent within a component."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pandas as pd

from bayesmix.data import cells
from bayesmix.data.frames import listed
from bayesmix.data.recodings import level_name
from bayesmix.data.schema import Level
from bayesmix.families.base.spec import Dims, Family, pooling_roles
from bayesmix.support.arrays import Floats
from bayesmix.support.limits import MAX_LEVELS

Levels = tuple[Level, ...]


@dataclass(frozen=True)
class Categorical(Family):
    """A column's detail is its levels, and a cell's number is its position among them."""

    pooled_categories: bool = False

    kind = "categorical"
    is_joined = True
    parameters = ("probabilities",)
    has_levels = True

    @property
    def pulls_together(self) -> bool:
        return self.pooled_categories

    @property
    def n_levels(self) -> tuple[int, ...]:
        return tuple(map(len, self.columns.details))

    @property
    def level_slices(self) -> list[slice]:
        """Where each column's levels lie along the `level` dimension."""
        return [slice(*ends) for ends in pairwise(accumulate(self.n_levels, initial=0))]

    def roles(self, nested: bool) -> dict[str, Dims]:
        return {
            "probabilities": ("component", "level"),
            "category_concentration": (),
            "common_probabilities": ("level",),
        } | pooling_roles("category_pooling", "category_feature")

    def coords(self) -> dict[str, Sequence[Any]]:
        columns = self.columns.by_name()
        levels = [level_name(name, level) for name in columns for level in columns[name]]
        return {"level": levels, "category_feature": self.columns.names}

    @classmethod
    def describe(cls, name: str, column: pd.Series) -> Levels:
        """The levels that occur: in a pandas Categorical's own order, otherwise sorted."""
        if isinstance(column.dtype, pd.CategoricalDtype):
            levels = list(map(_level, column.cat.remove_unused_categories().cat.categories))
        else:
            levels = list(map(_level, cells.factorize(name, column)[1]))
            levels.sort(key=lambda level: (isinstance(level, str), level))
        if len(levels) > MAX_LEVELS:
            raise ValueError(
                f"Column {name!r} has {len(levels):,} levels and the limit is {MAX_LEVELS:,}. "
                "Merge rare levels, or leave it out of categorical=."
            )
        return tuple(dict.fromkeys(level for level in levels if level != ""))

    @classmethod
    def read(cls, name: str, column: pd.Series, detail: Levels) -> Floats:
        # A file can bring the level 1 as "1", or the reverse, so the spelling is a second key.
        known: dict[Level, float] = {str(level): code for code, level in enumerate(detail)}
        known |= {level: code for code, level in enumerate(detail)} | {"": np.nan}
        positions, distinct = cells.factorize(name, column)
        found = [known.get(level, known.get(str(level), np.nan)) for level in map(_level, distinct)]
        return np.array([*found, np.nan])[positions]

    @classmethod
    def read_strictly(cls, name: str, column: pd.Series, detail: Levels) -> Floats:
        """As `read`, where a level that is not known must not pass for a missing cell."""
        codes = cls.read(name, column, detail)
        unseen = np.isnan(codes) & column.notna().to_numpy()
        unseen[unseen] = [_level(cell) != "" for cell in column[unseen]]
        if unseen.any():
            cells.refuse_cell(name, column, unseen, f"the fit knows only {listed(detail)}.")
        return codes

    @classmethod
    def write(cls, numbers: Floats, detail: Levels) -> Any:
        codes = np.nan_to_num(numbers, nan=-1).astype(np.int64)
        return pd.Categorical.from_codes(codes, list(detail))

    @classmethod
    def check(cls, name: str, numbers: Floats, detail: Levels) -> None:
        if (bad := ~(np.isnan(numbers) | np.isin(numbers, np.arange(len(detail))))).any():
            problem = f"it must hold category codes from 0 to {len(detail) - 1}."
            cells.refuse_cell(name, pd.Series(numbers), bad, problem)


def _level(cell: Any) -> Level:
    if isinstance(cell, bool | np.bool_):
        return bool(cell)
    if isinstance(cell, int | np.integer):
        return int(cell)
    if isinstance(cell, float | np.floating):
        # One missing cell turns a column of integers into floats.
        return int(cell) if float(cell).is_integer() else float(cell)
    return str(cell).strip()
