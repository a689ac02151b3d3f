"""From a user's table to a `Table`: choose its columns, or find those of a fitted one."""

import inspect
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesmix.data import cells
from bayesmix.data.cut_points import with_cut_points
from bayesmix.data.declarations import Arguments
from bayesmix.data.frames import as_frame, find_columns, listed, named_columns
from bayesmix.data.kinds import Kind
from bayesmix.data.new_rows import match_columns
from bayesmix.data.recodings import Named
from bayesmix.data.recording import Recording
from bayesmix.data.schema import CONTINUOUS, Decision, Schema
from bayesmix.data.screening.choice import screen
from bayesmix.data.screening.findings import Findings, observed
from bayesmix.data.screening.unusable import CONSTANT, MAY_BE_CATEGORICAL, TOO_MANY_DIGITS
from bayesmix.data.table import DataWarning, Table
from bayesmix.data.weights import as_survey_weights, as_weights, kish_powers
from bayesmix.support.arrays import Floats, Integers
from bayesmix.support.limits import require_memory

_LEAST_EFFECTIVE_SHARE = 0.1


def warn_caller(message: str, category: type[Warning]) -> None:
    """Warn in the name of the first caller outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "bayesmix":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def choose_columns(
    data: Any, weights: Any, arguments: Arguments, survey_weights: Any = None
) -> Table:
    """Give each column its kind, and read it as that."""
    frame = as_frame(data)
    columns = named_columns(frame)
    _require_rows(frame, 2)
    source = tuple(columns)
    weighting = take_weights(columns, frame.index, weights, survey_weights)
    weights, survey_weights = weighting.repeats, weighting.survey

    found = screen(columns, weights, arguments.about(list(columns)), arguments.automatic)
    kinds, read = _read_by_kind(found, arguments.families)
    place = {name: position for position, name in enumerate(source)}
    decisions = sorted(
        found.standing_decisions(), key=lambda each: place.get(each.column, len(place))
    )
    schema = Schema.build(
        kinds,
        decisions=(*decisions, *weighting.decisions),
        recodings=found.standing_recodings(),
        notes=(*found.notes, *weighting.notes),
        source_columns=source,
    )
    findings = " ".join(_findings(schema))
    if not schema.columns:
        raise ValueError(f"The data have no usable numeric column. {findings}".strip())
    if findings:
        warn_caller(findings, DataWarning)
    values = _stack([read[name] for name in schema.columns])
    index = frame.index.copy(deep=True)
    table = Table(values, weights, index, schema, unheld=_unheld(found.columns, read, schema))
    return with_cut_points(replace(table, survey_weights=survey_weights))


class Weighting(NamedTuple):
    repeats: Integers | None
    survey: Floats | None = None
    decisions: tuple[Decision, ...] = ()
    notes: tuple[str, ...] = ()


def take_weights(
    columns: dict[str, pd.Series], index: pd.Index, weights: Any, survey: Any
) -> Weighting:
    """Both kinds of weights, checked. One that names a column takes it out of `columns`."""
    source, column = tuple(columns), ""
    if isinstance(survey, str):
        [column] = find_columns(survey, source, "survey_weights")
        if isinstance(weights, str) and weights == survey:
            raise ValueError(f"Column {weights!r} cannot be both weights and survey_weights.")
        survey = columns.pop(column)
    if isinstance(weights, str):
        weights = columns.pop(find_columns(weights, source, "weights")[0])
    repeats = None if weights is None else as_weights(weights, index)
    if survey is None:
        return Weighting(repeats)
    survey = as_survey_weights(survey, index)
    copies = np.ones(len(survey)) if repeats is None else repeats
    size = float(copies @ kish_powers(survey, repeats))
    note = (
        f"The survey weights are so unequal that {copies.sum():,.0f} rows are worth {size:,.0f}. "
        "Consider trimming the largest."
    )
    what = f"survey weights scaled to add up to {size:,.0f}"
    why = "that is Kish's effective size; the intervals are approximate"
    notes = (note,) if size < _LEAST_EFFECTIVE_SHARE * copies.sum() else ()
    return Weighting(repeats, survey, (Decision(what, column, why, "survey_weights"),), notes)


def _read_by_kind(
    found: Findings, families: Mapping[str, type[Kind]]
) -> tuple[dict[str, dict[str, Any]], dict[str, Floats]]:
    """The details by kind and column, and the numbers by column."""
    kinds: dict[str, dict[str, Any]] = {kind: {} for kind in families}
    kinds[CONTINUOUS] = found.recordings
    read = {
        name: found.numbers[name] if each.is_plain else each.read(name, found.columns[name])
        for name, each in found.recordings.items()
    }
    for name, kind in list(found.kinds.items()):
        detail = families[kind].describe(name, found.columns[name])
        read[name] = families[kind].read(name, found.columns[name], detail)
        if len(observed(name, read[name], found.weights)) == 1:
            found.set_aside(name, CONSTANT)
        else:
            kinds[kind][name] = detail
    return kinds, read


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
        named, read, unseen, notes = dict(frame.items()), {}, [], list[str]()
        for recoding in self.schema.recodings:
            recoding.apply(named, notes.append)
        for name, kind, detail in self:
            read[name] = kind.read(name, named[name], detail)
            if kind.has_levels:
                unseen += _unseen(name, named[name][np.isnan(read[name])].dropna(), detail)
        unheld = _unheld(named, read, self.schema)
        for name, recording in self.schema.recordings.items():
            if name in unheld:
                notes += _moved(name, unheld[name], read[name], recording)
        if unseen:
            notes.append(f"Unseen categories count as missing. {' '.join(unseen)}")
        if notes:
            warn(" ".join(notes), DataWarning)
        values = _stack(list(read.values()))
        return Table(values, None, frame.index.copy(deep=True), self.schema, unheld=unheld)


def _unheld(columns: Named, read: dict[str, Floats], schema: Schema) -> dict[str, Floats]:
    found = {}
    for name, recording in schema.recordings.items():
        if not (recording.is_plain or recording.is_coded):
            given = cells.as_numbers(name, columns[name])
            found[name] = np.where(given == read[name], np.nan, given)
    for recoding in schema.recodings:
        found |= recoding.unheld(columns, read)
    return {name: given for name, given in found.items() if not np.isnan(given).all()}


def _moved(name: str, given: Floats, read: Floats, recording: Recording) -> list[str]:
    if not (moved := np.abs(given - read) > 1e-6 * np.abs(read)).any():
        return []
    allowed = "answer that the fit knows" if recording.levels else "limit"
    found = f"{listed(np.unique(given[moved]).tolist(), 6)} in {moved.sum():,} of the rows"
    return [f"Column {name!r} has {found}, read as the nearest {allowed}."]


def _unseen(name: str, unread: pd.Series, levels: Sequence[Any]) -> list[str]:
    found = [cell for cell in unread.drop_duplicates().tolist() if str(cell).strip()]
    if not found:
        return []
    rows = f"{unread.isin(found).sum():,} of the rows"
    return [f"Column {name!r} has {listed(found, 30)} in {rows}; the fit knows {listed(levels)}."]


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
