"""The data file, read as the flags say."""

from argparse import Namespace
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path

import pandas as pd

from bayesmix.cli.parser import KINDS
from bayesmix.data.frames import default_names, find_columns, listed
from bayesmix.data.schema import Schema
from bayesmix.data.table import Table
from bayesmix.families import family_of
from bayesmix.families.tables import as_table
from bayesmix.io.files import Cells, read_cells


def file_name(options: Namespace) -> str:
    """Without its folder, which a report that is passed on should not reveal."""
    return Path(options.data).name


def read_for_fitting(options: Namespace) -> tuple[Table, pd.DataFrame]:
    """The chosen columns, and every column as the file has it."""
    cells = _read(options)
    chosen, excluded = (_names(options, flag, cells.names) for flag in ("columns", "exclude"))
    declared = {kind: _names(options, kind, cells.names) for kind in KINDS}
    named = [*chain(*declared.values()), *find_columns(options.weights, cells.names, "weights")]
    if both := [name for name in named if name in excluded]:
        raise ValueError(f"{listed(both)} cannot be both used and in --exclude.")
    wanted = {*(chosen or cells.names), *named} - set(excluded)
    if not wanted:
        raise ValueError("--exclude leaves no column to cluster on.")
    used = [name for name in cells.names if name in wanted]
    frame, written = cells.convert(decimal=options.decimal, columns=used, text=_as_text(declared))
    return as_table(frame, weights=options.weights, **declared), written


def read_for_predicting(options: Namespace, schema: Schema) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The fitted columns, so that nothing in the others can stop the reading, and every column."""
    cells = _read(options)
    if set(schema.columns) <= set(cells.names):
        text = _as_text({columns.kind: columns.names for columns in schema.kinds})
        return cells.convert(decimal=options.decimal, columns=schema.columns, text=text)
    # The fit then matches the columns by position, or names those that are missing.
    frame, written = cells.convert(decimal=options.decimal)
    if cells.names == default_names(len(cells.names)):
        frame = frame.set_axis(range(frame.shape[1]), axis=1)
    return frame, written


def _read(options: Namespace) -> Cells:
    return read_cells(
        options.data,
        encoding=options.encoding,
        sheet=options.sheet,
        sep=options.sep,
        header=options.header,
    )


def _as_text(by_kind: Mapping[str, Sequence[str]]) -> list[str]:
    """Levels are read as they are written: 01 is not 1."""
    return [name for kind in by_kind if family_of(kind).has_levels for name in by_kind[kind]]


def _names(options: Namespace, flag: str, names: list[str]) -> list[str]:
    """A comma separates names, unless it is part of one."""
    given, known = getattr(options, flag), set(names)
    parts = [part for word in given for part in ([word] if word in known else word.split(","))]
    return find_columns([part.strip() for part in parts if part.strip()], names, flag)
