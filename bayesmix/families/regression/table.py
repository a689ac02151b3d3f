"""A user's response and predictors as a `Table`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bayesmix.data import cells
from bayesmix.data.frames import as_frame, find_columns, named_columns
from bayesmix.data.reading import take_weights, warn_caller
from bayesmix.data.schema import Schema
from bayesmix.data.screening.rounding import grid_step
from bayesmix.data.screening.tally import Tally
from bayesmix.data.table import DataWarning, Table
from bayesmix.families.categorical.spec import Categorical, Levels
from bayesmix.families.regression.spec import Detail, Regression
from bayesmix.support.arrays import Floats, Integers
from bayesmix.support.panels import counted

# The kernels keep a row's terms in one row of scratch.
MOST_TERMS = 200
_FEWEST_VALUES = 3


def regression_table(
    data: Any,
    response: Any,
    predictors: Any,
    weights: Any = None,
    survey_weights: Any = None,
    categorical: Any = (),
) -> Table:
    """Other columns are left alone. Predictors of text, or named in `categorical`, have levels."""
    frame = as_frame(data)
    columns = named_columns(frame)
    source = tuple(columns)
    weights, survey, decisions, notes = take_weights(
        dict(columns), frame.index, weights, survey_weights
    )
    names = _chosen(response, predictors, source)
    is_switch = isinstance(categorical, bool)  # Text has levels in any case.
    coded = [] if is_switch else find_columns(categorical, names[1:], "categorical")

    levels = {name: _levels(name, columns[name], name in coded) for name in names[1:]}
    _require_few_terms(levels)
    read = {n: Regression.read(n, columns[n], Detail(levels.get(n, ()), (), ())) for n in names}
    values = np.column_stack(list(read.values()))
    counts = np.ones(len(values), np.int64) if weights is None else weights
    usable = np.where(np.isnan(values).any(axis=1), 0, counts)
    if usable.sum() < _FEWEST_VALUES:
        raise ValueError(
            f"A line needs rows with the response and every predictor, and there are "
            f"{usable.sum()}. {' '.join(_gaps(read, counts))}".strip()
        )
    details = {name: _detail(name, read[name], levels[name], usable) for name in names[1:]}
    details = {names[0]: _response_detail(names[0], read[names[0]], usable)} | details
    if notes := (*_gaps(read, counts), *notes):
        warn_caller(" ".join(notes), DataWarning)
    plain = {name: tuple(detail) for name, detail in details.items()}
    schema = Schema.build(
        {Regression.kind: plain}, decisions=decisions, notes=notes, source_columns=source
    )
    return Table(values, weights, frame.index.copy(deep=True), schema, survey_weights=survey)


def _chosen(response: Any, predictors: Any, source: tuple[str, ...]) -> list[str]:
    names = find_columns(response, source, "response")
    if len(names) != 1:
        raise ValueError(f"response must name one column, not {response!r}.")
    names += find_columns(predictors, source, "predictors")
    if len(names) == 1:
        raise ValueError("predictors must name a column or more. With none, cluster the response.")
    if names[0] in names[1:]:
        raise ValueError(f"{names[0]!r} cannot be both the response and one of the predictors.")
    return names


def _levels(name: str, column: pd.Series, is_declared: bool) -> Levels:
    """None for dates, or for numbers with a few words among them: reading those names the cell."""
    if not (is_declared or isinstance(column.dtype, pd.CategoricalDtype)):
        numbers, words = cells.parse(name, column)
        if column.dtype.kind in "mM" or words.sum() <= np.count_nonzero(~np.isnan(numbers)):
            return ()
    return Categorical.describe(name, column)


def _require_few_terms(levels: dict[str, Levels]) -> None:
    widths = {name: max(len(own) - 1, 1) for name, own in levels.items()}
    if (n_terms := 1 + sum(widths.values())) > MOST_TERMS:
        widest = max(widths, key=widths.__getitem__)
        cause = f" {widest!r} has {len(levels[widest]):,} levels." * bool(levels[widest])
        raise ValueError(
            f"Each line would have {n_terms:,} coefficients, and the limit is {MOST_TERMS}.{cause}"
        )


def _detail(name: str, numbers: Floats, levels: Levels, weights: Integers) -> Detail:
    tally = Tally.of(numbers, weights)
    if tally.is_constant():
        raise ValueError(f"Column {name!r} is constant in the complete rows, so it has no slope.")
    if levels:
        # Half a row keeps a spread for a level that only incomplete rows have.
        counts = np.bincount(tally.values.astype(int), tally.counts, len(levels)) + 0.5
        shares = counts[1:] / counts.sum()
        return Detail(levels, tuple(shares.tolist()), tuple(np.sqrt(shares - shares**2).tolist()))
    inliers = tally.inliers()
    centre, variance = (tally if inliers.is_constant() else inliers).moments()
    if variance < cells.SMALLEST**2:
        raise ValueError(f"Column {name!r} is too small to square in float64. Rescale it.")
    return Detail((), (centre,), (variance**0.5,))


def _response_detail(name: str, numbers: Floats, weights: Integers) -> Detail:
    tally = Tally.of(numbers, weights)
    if len(tally) < _FEWEST_VALUES:
        raise ValueError(
            f"The response {name!r} has only {counted(len(tally), 'distinct value')}. The lines "
            "have normal noise, so it must be a measurement."
        )
    return _detail(name, numbers, (), weights)._replace(step=grid_step(tally))


def _gaps(read: dict[str, Floats], counts: Integers) -> Iterator[str]:
    lacking = {name: int(counts @ np.isnan(numbers)) for name, numbers in read.items()}
    if where := ", ".join(f"{name!r} in {counted(n, 'row')}" for name, n in lacking.items() if n):
        yield (
            f"Missing: {where}. Such a row says nothing about the lines, and its memberships are "
            "the clusters' weights."
        )
