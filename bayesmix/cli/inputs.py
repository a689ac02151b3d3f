"""The data file, read as the flags say."""

from argparse import Namespace
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from bayesmix.cli.declarations import answer_orders, declared_kinds, missing_codes, named
from bayesmix.data.frames import default_names, find_columns, listed
from bayesmix.data.recodings import MissingCodes
from bayesmix.data.recording import Recording
from bayesmix.data.schema import Schema
from bayesmix.data.table import Table
from bayesmix.families import FAMILIES
from bayesmix.families.tables import as_table, reader_of
from bayesmix.io.files import Cells, read_cells

# From whether kinds are to be found automatically, the table.
Tables = Callable[[bool], Table]


def file_name(options: Namespace) -> str:
    """Without its folder, which a report that is passed on should not reveal."""
    return Path(options.data).name


def read_for_fitting(options: Namespace) -> tuple[Tables, Cells]:
    """The chosen columns, and every column as the file has it."""
    cells = _read(options)
    chosen, excluded = (named(options, flag, cells.names) for flag in ("columns", "exclude"))
    declared = declared_kinds(options, cells.names)
    weights = {kind: getattr(options, kind) for kind in ("weights", "survey_weights")}
    roles, needed = _roles(options, cells.names), [*chain(*declared.values())]
    for name, given in (weights | roles).items():
        needed += find_columns(given, cells.names, name)
    if both := [name for name in needed if name in excluded]:
        raise ValueError(f"{listed(both)} cannot be both used and in --exclude.")
    wanted = {*(chosen or cells.names * ("response" not in roles)), *needed} - set(excluded)
    if not wanted:
        raise ValueError("--exclude leaves no column to cluster on.")
    used = [name for name in cells.names if name in wanted]
    missing = missing_codes(options, [name for name in used if name not in weights.values()])
    # Levels are read as they are written: 01 is not 1.
    text = [name for each in FAMILIES if each.has_levels for name in declared.get(each.kind, ())]
    text += [*_with_words(cells, missing or {}), *filter(None, [options.known_labels])]
    orders = answer_orders(options, cells.names)
    text += [name for name in orders if not all(x.lstrip("-").isdecimal() for x in orders[name])]
    frame = cells.convert(decimal=options.decimal, columns=used, text=text)
    for name, answers in orders.items():
        frame[name] = _in_order(name, frame[name], answers, (missing or {}).get(name, []))
    declared["missing"] = missing

    @cache
    def tables(automatic: bool) -> Table:
        every = {"categorical": True} if options.categorical == [] else {}
        return as_table(frame, automatic, **weights, **declared | every | roles)

    return tables, cells


def _in_order(name: str, column: pd.Series, answers: list[str], codes: list[Any]) -> Any:
    columns, scale = {name: column}, Recording(levels=tuple(dict.fromkeys(answers)))
    MissingCodes((name,), tuple(codes)).drop_from(columns)
    return scale.write(scale.read(name, columns[name]))


def _roles(options: Namespace, names: list[str]) -> dict[str, Any]:
    given = {"known_labels": options.known_labels, "response": options.response}
    given["predictors"] = named(options, "predictors", names)
    return {name: value for name, value in given.items() if value}


def read_for_predicting(options: Namespace, schema: Schema) -> tuple[pd.DataFrame, Cells]:
    """The fitted columns, so that nothing in the others can stop the reading, and every column."""
    cells = _read(options)
    if (inputs := set(schema.inputs)) <= set(cells.names):
        text = [
            name
            for name, family, levels in reader_of(schema)
            if name in inputs and family.has_levels and any(isinstance(x, str) for x in levels)
        ]
        for recoding in schema.recodings:
            if isinstance(recoding, MissingCodes):
                text += _with_words(
                    cells, dict.fromkeys(inputs & {*recoding.names}, recoding.codes)
                )
        return cells.convert(decimal=options.decimal, columns=schema.inputs, text=text), cells
    # The fit then matches the columns by position, or names those that are missing.
    frame = cells.convert(decimal=options.decimal)
    if cells.names == default_names(len(cells.names)):
        frame = frame.set_axis(range(frame.shape[1]), axis=1)
    return frame, cells


def _read(options: Namespace) -> Cells:
    return read_cells(
        options.data,
        encoding=options.encoding,
        sheet=options.sheet,
        sep=options.sep,
        header=options.header,
    )


def _with_words(cells: Cells, codes: Mapping[str, Iterable[Any]]) -> list[str]:
    """The columns in which a word stands for missing. Among numbers it would stop the reading."""
    words = {name: [code for code in codes[name] if isinstance(code, str)] for name in codes}
    return [name for name in words if words[name] and cells.holds(name, words[name])]
