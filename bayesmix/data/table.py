"""Checked float64 rows, with their weights, index and schema."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesmix.data.schema import Level, Schema
from bayesmix.data.store import IN_MEMORY, MakeSegment, Segments, Store
from bayesmix.data.weights import ROW_ROLES, kish_powers
from bayesmix.support.arrays import Floats, Integers
from bayesmix.support.panels import counted


class DataWarning(UserWarning):
    """Columns were set aside, or the data hold something that the analyst should know of."""


_FEWEST_CELLS = 20


class Known(NamedTuple):
    """The classes that some of a table's rows are known to have."""

    column: str  # what a model calls them among its columns
    names: tuple[Level, ...]
    codes: Integers  # per row, a position among the names, or -1


@dataclass(frozen=True, eq=False)
class Table:
    """Rows that are ready to fit.

    Attributes
    ----------
    values : ndarray
        float64 (rows, columns), in the order of `schema.columns`. A category is its code from 0,
        and NaN is missing. It shares no memory with the input.
    weights : ndarray or None
        int64 row weights.
    index : pandas.Index
    schema : Schema
    store : Store
        Where the rows are. Unless `store.is_local`, `values` holds only some of them.
    known : Known or None
        From `known_labels`. They are no column, so new rows need none.
    survey_weights : ndarray or None
        float64, as they were given.
    unheld : dict of ndarray
        By column, NaN but for the given cells that `values` cannot hold: the zeros of partly blank
        dummies, and numbers that were read as the nearest allowed.
    """

    values: Floats
    weights: Integers | None
    index: pd.Index
    schema: Schema
    store: Store = IN_MEMORY
    known: Known | None = None
    survey_weights: Floats | None = None
    unheld: dict[str, Floats] = field(default_factory=dict)

    @property
    def n_rows(self) -> int:
        """The number of rows, wherever they are and whatever their weights."""
        return self.store.count(len(self.values))

    @property
    def total_weight(self) -> int:
        """The number of rows that the table stands for."""
        return self.n_rows if self.weights is None else int(self.weights.sum())

    @property
    def row_weights(self) -> Integers:
        """`weights`, or ones if there are none."""
        return np.ones(len(self.values), dtype=np.int64) if self.weights is None else self.weights

    @property
    def n_classes(self) -> int:
        """How many the known labels have."""
        return len(self.known.names) if self.known else 0

    def known_classes(self, rows: Integers | slice = slice(None)) -> Integers | None:
        """The codes of these rows' known labels, if the table has any."""
        return self.known.codes[rows] if self.known else None

    @property
    def copy_powers(self) -> Floats | None:
        """The power of each copy's likelihood, if there are survey weights."""
        given = self.survey_weights
        return None if given is None else kish_powers(given, self.weights)

    @property
    def powers(self) -> Floats | Integers | None:
        """The power of each row's likelihood: its repeats times its scaled survey weight."""
        return self.weights if self.copy_powers is None else self.row_weights * self.copy_powers

    @property
    def effective_size(self) -> int:
        """How many equally weighted rows the table is worth."""
        powers = self.powers
        return self.n_rows if powers is None else max(round(float(powers.sum())), 1)

    @property
    def by_row_role(self) -> dict[str, Floats | Integers]:
        """The weights that it has, under their names in a model."""
        both = zip(ROW_ROLES, (self.weights, self.survey_weights), strict=True)
        return {role: values for role, values in both if values is not None}

    def describe_rows(self) -> str:
        rows = counted(self.total_weight, "row")
        if self.survey_weights is None:
            return rows
        return f"{rows} (worth {self.effective_size:,} under their survey weights)"

    def sample_rows(self, most: int, rng: np.random.Generator) -> Integers:
        """Positions in random order, drawn without replacement from the rows' copies."""
        ends = np.cumsum(self.row_weights)
        copies = rng.choice(ends[-1], min(most, ends[-1]), replace=False)
        return np.searchsorted(ends, copies, side="right")

    def excerpt(self, n_rows: int) -> "Table":
        """About so many random rows of positive weight, with some cells of every column.

        It has no known labels.
        """
        powers = self.powers
        usable = np.arange(len(self.values)) if powers is None else np.flatnonzero(powers)
        rows = np.random.default_rng(0).choice(usable, min(n_rows, len(usable)), replace=False)
        n_seen = np.count_nonzero(~np.isnan(self.values[rows]), axis=0)
        for column in np.flatnonzero(n_seen < _FEWEST_CELLS):
            rows = np.union1d(rows, usable[~np.isnan(self.values[usable, column])][:_FEWEST_CELLS])
        rows.sort()
        weights = None if self.weights is None else self.weights[rows]
        survey = None if self.survey_weights is None else self.survey_weights[rows]
        values, index = self.values[rows], self.index[rows]
        return Table(values, weights, index, self.schema, survey_weights=survey)

    def require_all_rows(self, what: str, advice: str) -> None:
        """Refuse work that would see only some of the rows."""
        self.store.require_all_rows(what, advice)

    def in_memory(self) -> "Table":
        """The rows that are here, weighted so that they stand for all; often the table itself."""
        return self.store.in_memory(self)

    def hold(self, make: MakeSegment, bytes_per_row: float) -> Segments:
        """All the rows as segments, each made by `make(values, weights, first_row)`."""
        return self.store.hold(self, make, bytes_per_row)
