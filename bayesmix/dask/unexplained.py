"""Find the rows that a fit to the sample cannot explain, so that the warm-up can see them.

A rare group may have no row in the sample, and the sweep alone hardly ever opens a cluster for it.
"""

from typing import Any

import numpy as np

from bayesmix.dask.segments import Segment
from bayesmix.dask.workers import Workers
from bayesmix.families.base.rows import Components
from bayesmix.gibbs.chain import Chain
from bayesmix.gibbs.packing import PackedRows
from bayesmix.support.arrays import Floats

_TAIL_ROWS = 50
# About this many rows are taken for unexplained where the fit is right.
_FALSE_ALARMS = 0.1
_MOST_PER_SEGMENT, _MOST_IN_ALL = 200, 5000
_ROWS_AT_ONCE = 65_536


def find_unexplained(pilot: Chain, workers: Workers, n_rows: int) -> Floats:
    """Rows of lower density than the sample's own tail leads one to expect among `n_rows`."""
    pilot.allocate()
    components = pilot.filled_components()
    logs = np.sort(_log_densities(components, pilot.packed))
    edge = logs[_TAIL_ROWS]
    # The tail of a log density is close to exponential. Its median ignores such rows in the sample.
    scale = max(edge - logs[_TAIL_ROWS // 2], np.log(2)) / np.log(2)
    limit = edge - scale * np.log(_TAIL_ROWS * n_rows / len(logs) / _FALSE_ALARMS)
    return _at_most(_MOST_IN_ALL, np.concatenate(workers.ask(_below, components, limit)))


def _log_densities(components: Components, packed: PackedRows) -> Floats:
    evaluator, logs = components.evaluator(), []
    for start in range(0, packed.n_rows, _ROWS_AT_ONCE):
        values = packed.recorded_rows(np.arange(start, min(start + _ROWS_AT_ONCE, packed.n_rows)))
        logs += [each[0] for _, each in evaluator.log_densities(values)]
    return np.concatenate(logs)


def _below(segment: Segment, components: Components, limit: float) -> Floats:
    rows = np.flatnonzero(~(_log_densities(components, segment.packed) >= limit))
    return segment.packed.recorded_rows(_at_most(_MOST_PER_SEGMENT, rows))


def _at_most(count: int, rows: Any) -> Any:
    return rows[:: len(rows) // (count + 1) + 1]
