"""A result per row, as a lazy collection of the input's kind and partitions."""

import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayesmix.dask.partitions import is_array, numbered_frame
from bayesmix.data.frames import as_frame
from bayesmix.data.reading import Reader
from bayesmix.data.schema import Schema
from bayesmix.data.table import Table
from bayesmix.families.tables import reader_of


def by_rows(function: Callable[[Table], Any], data: Any, schema: Schema) -> Any:
    """`function` turns a table into a Series or a DataFrame on the table's index."""
    # One blank row shows the result's form, and finds a missing column before any work is done.
    empty = as_frame(np.empty((0, data.shape[1])) if is_array(data) else data._meta)
    blank = pd.DataFrame(np.nan, index=[0], columns=empty.columns)
    reader = reader_of(schema)
    form = function(reader.read(blank)).iloc[:0].set_axis(empty.index)
    scorer = _Scorer(function, reader, form)
    if not is_array(data):
        return data.map_partitions(scorer.on_frame, meta=form)
    return data.map_blocks(
        scorer.on_block,
        starts=tuple(np.cumsum((0, *data.chunks[0])).tolist()),
        chunks=(data.chunks[0], *((n,) for n in form.shape[1:])),
        drop_axis=1 if form.ndim == 1 else None,
        meta=form.to_numpy(),
    )


def derive(function: Callable[[pd.DataFrame], pd.Series], result: Any) -> Any:
    """`function` of each part of a result that has several columns."""
    if not is_array(result):
        return result.map_partitions(function, meta=function(result._meta))
    on_block = partial(_as_array, function)
    return result.map_blocks(on_block, drop_axis=1, meta=on_block(np.empty((0, result.shape[1]))))


def _as_array(function: Callable[[pd.DataFrame], pd.Series], block: Any) -> Any:
    return function(pd.DataFrame(block)).to_numpy()


@dataclass(frozen=True, eq=False)
class _Scorer:
    function: Callable[[Table], Any]
    reader: Reader
    form: Any

    def on_frame(self, part: Any) -> Any:
        if not len(part):
            return self.form
        # On a worker, only Dask's own `warn` reaches the client.
        warn = getattr(sys.modules.get("distributed"), "warn", warnings.warn)
        return self.function(self.reader.read(as_frame(part), warn))

    def on_block(self, block: Any, starts: tuple[float, ...], block_id: Any = None) -> Any:
        start = starts[block_id[0]]
        return self.on_frame(numbered_frame(block, 0 if np.isnan(start) else int(start))).to_numpy()
