"""Which components have next to no cell in a column, and so the prior's parameters there.

Rows that are exactly zero or missing for a reason get such components of their own.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesmix.data.table import Table
from bayesmix.posterior.draws import Draws
from bayesmix.posterior.mixtures import Mixtures, filled_components
from bayesmix.posterior.predict.scoring import Scorer
from bayesmix.posterior.telling_rows import PILOT_DRAWS, telling_rows
from bayesmix.support.arrays import Booleans, Floats

# A component lacks a column if it has fewer cells there than this, and under this share of those
# that as many other rows have. One typical row is added, lest a few blanks by chance should count.
_FEW_CELLS, _SMALL_SHARE = 10, 1 / 3
_ROWS_SEARCHED, _ROWS = 4000, 300
_ENTRIES_AT_ONCE = 2_000_000


@dataclass(frozen=True, eq=False)
class Blanks:
    """They are looked for only when asked for, since prediction does without."""

    draws: Draws
    table: Table

    @cached_property
    def lacking(self) -> Booleans | None:
        """Over (chain, draw, component, member, measurement). None if a few draws show none."""
        part = self.draws.gaussian
        if part is None or part.sampled is not part:
            return None
        rows = self.table.values[self.table.sample_rows(_ROWS_SEARCHED, np.random.default_rng(0))]
        if not np.isnan(rows[:, part.family.columns.span]).any():
            return None
        filled = filled_components(self.draws)
        sample = telling_rows(filled, rows, np.full(len(rows), filled.n_rows / len(rows)), _ROWS)
        if not _lacking(filled.thinned(PILOT_DRAWS), *sample).any():
            return None
        found = np.zeros((*self.draws.log_shares.shape, len(part.features)), bool)
        step = int(np.clip(_ENTRIES_AT_ONCE // filled.n_entries, 1, 250))
        chain, draw = np.divmod(filled.numbers[:, None], self.draws.n_draws)
        lacks = filled.on_threads(lambda some: _lacking(some, *sample), step)
        found[chain, draw, filled.slots] = np.concatenate(lacks)
        return found


def _lacking(filled: Mixtures, rows: Floats, weights: Floats) -> Booleans:
    is_measured = ~np.isnan(rows[:, filled.draws.gaussian.family.columns.span])
    cells = np.column_stack([is_measured, np.ones(len(rows))]) * weights[:, None]
    blocks = Scorer.of_filled(filled).shares(rows, by_member=True)
    sums = np.sum([np.tensordot(shares, cells[at], (0, 0)) for at, shares in blocks], axis=0)
    seen, sizes = sums[..., :-1], sums[..., -1:]
    usual = np.average(is_measured, axis=0, weights=weights)
    lacks = (seen < _FEW_CELLS) & (seen + usual < _SMALL_SHARE * usual * (sizes + 1))
    return lacks.reshape(*filled.log_shares.shape, -1)
