"""How ordinary a row is: the share of simulated rows whose density is no higher than its own.

Simulated rows lose the cells that the row lacks. Their ranks are uniform under any fixed score, so
the score can be the density under a few draws, as long as the simulation uses many.
"""

import math
import zlib
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesmix.data.schema import Schema
from bayesmix.data.table import Table
from bayesmix.families.tables import missing_cells, unmeasured
from bayesmix.posterior.mixtures import Mixtures
from bayesmix.posterior.predict.scoring import Scorer
from bayesmix.posterior.predict.simulation import simulate
from bayesmix.support.arrays import Booleans, Floats, Integers

_MOST_SIMULATED, _MOST_CELLS = 10_000, 2_000_000
# Scoring an incomplete row costs many times as much.
_DRAWS, _DRAWS_IF_INCOMPLETE = 16, 1
# Simulated rows for a pattern of missing cells, and for all the patterns of one call.
_PER_PATTERN, _FEWEST_PER_PATTERN, _FOR_ALL_PATTERNS = 400, 24, 200_000
_TAIL, _TIE = 0.02, 1e-9


@dataclass(frozen=True, eq=False)
class _Score:
    """The log density, with a stand-in for each cell that has no measurement, such as a zero.

    Without that, the column's unit would decide how such rows rank against the others.
    """

    scorer: Scorer
    schema: Schema
    stand_ins: Floats

    def __call__(self, values: Floats) -> Floats:
        logs = self.scorer.log_density(values)
        if self.schema.recodings:
            logs += unmeasured(values, self.schema) @ self.stand_ins
        return logs


@dataclass(frozen=True, eq=False)
class Reference:
    """Rows like the fitted ones, by rising density. It can be sent to wherever rows are."""

    complete: _Score
    incomplete: _Score
    values: Floats
    logs: Floats

    @classmethod
    def of(cls, clusters: Mixtures, table: Table) -> "Reference":
        """Empty components and strays have no part in it: under them, any row would be usual."""
        n = int(np.clip(_MOST_CELLS / table.values.shape[1], _PER_PATTERN, _MOST_SIMULATED))
        values, schema = simulate(clusters, table, n, random_seed=0), table.schema
        for part in clusters.draws.parts:
            own = slice(None), part.family.columns.span
            values[own] = part.as_fresh(values[own], table.values[own])
        blank, stand_ins = unmeasured(values, schema), np.zeros(values.shape[1])
        for column in np.flatnonzero(blank.any(axis=0)):
            # The mean log density of a Gaussian with these quartiles.
            width = np.ptp(np.quantile(values[:, column], [0.25, 0.75]))
            stand_ins[column] = -np.log(3 * width) if width else 0
        values[blank] = np.nan
        complete, incomplete = (
            _Score(Scorer.of(clusters.for_rows(table.n_rows, n_draws)), schema, stand_ins)
            for n_draws in (_DRAWS, _DRAWS_IF_INCOMPLETE)
        )
        logs = complete(values)
        order = logs.argsort()
        return cls(complete, incomplete, values[order], logs[order])

    def typicality(self, rows: Table) -> pd.Series:
        missing = missing_cells(rows.values, self.complete.schema)
        result, gappy = np.empty(len(missing)), missing.any(axis=1)
        if not gappy.all():
            logs = self.complete(rows.values[~gappy])
            result[~gappy] = _share_below(logs, self.logs, self._decay)
        if gappy.any():
            result[gappy] = self._of_incomplete(rows.values[gappy], missing[gappy])
        result[missing.all(axis=1)] = 1
        return pd.Series(result, rows.index, name="typicality")

    @property
    def _decay(self) -> float:
        """The fall in log density, far out, over which the share of rows falls by a factor e.

        It is at least 1, and less further out or with fewer columns, so it errs on the safe side.
        """
        lowest = self.logs[: int(_TAIL * len(self.logs)) + 1]
        return max(1, float((lowest[-1] - lowest[:-1]).mean()))

    def _of_incomplete(self, values: Floats, missing: Booleans) -> Floats:
        packed = np.packbits(missing, axis=1)
        keys = np.ascontiguousarray(packed).view(f"V{packed.shape[1]}").ravel()
        _, firsts, which, counts = np.unique(keys, True, True, True)
        patterns, members = missing[firsts], np.split(which.argsort(), counts.cumsum()[:-1])
        sizes = self._sizes(patterns, counts)
        logs, result, decay = (
            self.incomplete(values),
            np.empty(len(values)),
            self._decay,
        )
        batches = sizes.cumsum() * values.shape[1] // _MOST_CELLS
        for batch in np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(batches)) + 1):
            masked = self.values[np.concatenate([self._some(patterns[p], sizes[p]) for p in batch])]
            masked[patterns[batch].repeat(sizes[batch], axis=0)] = np.nan
            simulated = np.split(self.incomplete(masked), sizes[batch].cumsum()[:-1])
            for p, own in zip(batch, simulated, strict=True):
                result[members[p]] = _share_below(logs[members[p]], np.sort(own), decay)
        return result

    def _sizes(self, patterns: Booleans, counts: Integers) -> Integers:
        """How many simulated rows each pattern gets: more where there can be few like it.

        Only if that comes to too many does the result depend on the other rows of the call.
        """
        n, width = self.values.shape
        n_missing, which = np.unique(patterns.sum(axis=1), return_inverse=True)
        sizes = np.array([max(n // math.comb(width, m), _PER_PATTERN) for m in n_missing])[which]
        budget = min(_FOR_ALL_PATTERNS, _MOST_CELLS * 4 // width)
        if sizes.sum() <= budget:
            return sizes
        return np.minimum(sizes, _FEWEST_PER_PATTERN + budget * counts // counts.sum())

    def _some(self, pattern: Booleans, size: int) -> Integers:
        """Evenly spaced by density, from an offset that gives each pattern errors of its own."""
        offset = zlib.crc32(pattern.tobytes()) / 2**32
        return ((np.arange(size) + offset) * (len(self.values) / size)).astype(np.int64)


def _share_below(logs: Floats, simulated: Floats, decay: float) -> Floats:
    """Ties count in full. Below every simulated row, the share falls off exponentially."""
    n, logs = len(simulated), logs + _TIE
    shares = np.interp(logs, simulated, np.arange(1, n + 1) / (n + 1))
    shares[logs >= simulated[-1]] = 1
    return shares * np.exp(np.minimum(logs - simulated[0], 0) / decay)
