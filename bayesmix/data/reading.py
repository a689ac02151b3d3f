"""From a user's table to a `Table`: choose its columns, or find those of a fitted one."""

import inspect
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesmix.data.frames import as_frame, find_columns, listed, named_columns
from bayesmix.data.kinds import Kind
from bayesmix.data.new_rows import match_columns
from bayesmix.data.schema import CONTINUOUS, Schema
from bayesmix.data.screening.measurements import (
    MAY_BE_CATEGORICAL,
    TOO_MANY_DIGITS,
    observed,
    screen,
)
from bayesmix.data.table import DataWarning, Table
from bayesmix.data.weights import as_weights
from bayesmix.support.arrays import Floats
from bayesmix.support.limits import require_memory

# Each kind, with the columns that its keyword names.
Declared = Sequence[tuple[type[Kind], Any]]


def warn_caller(message: str, category: type[Warning]) -> None:
    """Warn in the name of the first caller outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "bayesmix":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def choose_columns(data: Any, weights: Any, declared: Declared) -> Table:
    """Read the columns declared for each kind, and screen the others as measurements."""
    frame = as_frame(data)
    columns = named_columns(frame)
    _require_rows(frame, 2)
    source = tuple(columns)
    if isinstance(weights, str):
        weights = columns.pop(find_columns(weights, source, "weights")[0])
    weights = None if weights is None else as_weights(weights, frame.index)
    readers = kinds_by_column(declared, list(columns))

    details = {name: reader.describe(name, columns[name]) for name, reader in readers.items()}
    read = {name: readers[name].read(name, columns[name], details[name]) for name in readers}
    found = screen({name: columns[name] for name in columns if name not in readers}, weights)
    kinds = {CONTINUOUS: {name: found.resolution[name] for name in found.numbers}}
    for name, reader in readers.items():
        if len(observed(name, read[name], weights)) == 1:
            found.discard(name, "constant")
        else:
            kinds.setdefault(reader.kind, {})[name] = details[name]

    schema = Schema.build(
        kinds,
        set_aside={name: found.set_aside[name] for name in source if name in found.set_aside},
        notes=tuple(found.notes),
        source_columns=source,
    )
    findings = " ".join(_findings(schema))
    if not schema.columns:
        raise ValueError(f"The data have no usable numeric column. {findings}".strip())
    if findings:
        warn_caller(findings, DataWarning)
    read |= found.numbers
    values = _stack([read[name] for name in schema.columns])
    return Table(values, weights, frame.index.copy(deep=True), schema)


@dataclass(frozen=True)
class Reader:
    """Reads new rows as the rows behind a schema were read."""

    schema: Schema
    kinds: Mapping[str, type[Kind]]

    def __iter__(self) -> Iterator[tuple[str, type[Kind], Any]]:
        """Each column's name, kind and detail."""
        for columns in self.schema.kinds:
            for name, detail in columns.by_name().items():
                yield name, self.kinds[columns.kind], detail

    def read(self, data: Any, warn: Callable[..., None] = warn_caller) -> Table:
        """A category that the schema lacks counts as missing, and `warn` is told of it."""
        frame = match_columns(data, self.schema)
        _require_rows(frame, 1)
        columns, unseen = [], []
        for (name, kind, detail), (_, column) in zip(self, frame.items(), strict=True):
            columns.append(kind.read(name, column, detail))
            if kind.has_levels:
                unseen += _unseen(name, column[np.isnan(columns[-1])].dropna(), detail)
        if unseen:
            warn(f"Unseen categories count as missing. {' '.join(unseen)}", DataWarning)
        return Table(_stack(columns), None, frame.index.copy(deep=True), self.schema)


def _unseen(name: str, unread: pd.Series, levels: Sequence[Any]) -> list[str]:
    found = [cell for cell in unread.drop_duplicates().tolist() if str(cell).strip()]
    if not found:
        return []
    rows = f"{unread.isin(found).sum():,} of the rows"
    return [f"Column {name!r} has {listed(found, 30)} in {rows}; the fit knows {listed(levels)}."]


def kinds_by_column(declared: Declared, names: list[str]) -> dict[str, type[Kind]]:
    readers: dict[str, type[Kind]] = {}
    for reader, wanted in declared:
        for name in find_columns(wanted, names, reader.kind):
            if (first := readers.setdefault(name, reader)) is not reader:
                raise ValueError(f"{name!r} cannot be in both {first.kind}= and {reader.kind}=.")
    return readers


def _require_rows(frame: pd.DataFrame, fewest: int) -> None:
    if len(frame) == 0:
        raise ValueError("The data are empty: they have no rows.")
    if len(frame) < fewest:
        raise ValueError("The data have only one row (n_samples = 1). Clustering needs more.")
    what = f"Reading {len(frame):,} rows of {frame.shape[1]:,} columns"
    require_memory(16 * frame.size, what, "Use a sample of the rows, or fewer columns.")


def _stack(columns: Sequence[Floats]) -> Floats:
    values = np.empty((len(columns[0]), len(columns)))
    for start in range(0, len(values), 8192):  # By blocks, which stay in the cache.
        for j, column in enumerate(columns):
            values[start : start + 8192, j] = column[start : start + 8192]
    return values


def _findings(schema: Schema) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for name, reason in schema.set_aside.items():
        by_reason.setdefault(reason, []).append(name)
    sentences = []
    if by_reason:
        parts = [f"{listed(names, 30)} ({reason})" for reason, names in by_reason.items()]
        sentences.append(f"Set aside: {'; '.join(parts)}.")
    if by_reason.keys() & MAY_BE_CATEGORICAL:
        sentences.append("To cluster on a column of categories, name it in categorical=.")
    if TOO_MANY_DIGITS in by_reason:
        sentences.append("Whole numbers beyond 2**53 cannot be told apart: subtract an offset.")
    return [*sentences, *schema.notes]
