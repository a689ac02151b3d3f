"""A table as EM needs it: all rows for fitting, a sample for finding starts, and its families."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesmix.data.table import Table
from bayesmix.em.engine.strips import Strips, all_rows, lay_out, observed_weights
from bayesmix.families.base.em import Fitter, measure
from bayesmix.families.base.spec import Family
from bayesmix.support.arrays import Booleans, Floats
from bayesmix.support.limits import require_memory

Fitters = tuple[Fitter, ...]

_SAMPLE_ROWS = 2000
_SAMPLE_ROWS_PER_VARIABLE = 40
_MOST_STRAYS = 32
_FAR = 1.5  # times as far from the centre as any sampled row
_CHUNK_ROWS = 8192


@dataclass(frozen=True, eq=False)
class Sample:
    """Unweighted rows in an order that depends on their values alone.

    So weighted rows, repeated rows and shuffled rows all lead to the same starts.
    """

    strips: Strips
    scores: Floats  # the families' side by side; a missing cell is 0
    spans: tuple[slice, ...]  # each family's place among the scores
    observed: Booleans
    is_stray: Booleans  # the row holds a gross outlier, or is far from the others
    is_whole: bool

    def residuals(self, shares: Floats) -> Floats:
        """The ordinary rows' scores less the means of their cells, given as (cell, row) flags."""
        members, seen = shares[:, ~self.is_stray], self.observed[~self.is_stray]
        scores = self.scores[~self.is_stray]
        means = members @ scores / np.maximum(members @ seen, 1)
        return (scores - members.T @ means) * seen / np.sqrt(np.maximum(seen.mean(axis=0), 0.01))

    @cached_property
    def sphered(self) -> Floats:
        """The scores on uncorrelated axes of unit variance, the leading ones last."""
        ordinary = self.scores[~self.is_stray]
        if 0 < len(ordinary) < ordinary.shape[1]:
            # There are no more axes than rows, and the columns' products could be huge.
            lengths, axes = np.linalg.svd(ordinary, full_matrices=False)[1:]
            variances, axes = lengths[::-1] ** 2 / len(ordinary), axes[::-1].T
        else:
            variances, axes = np.linalg.eigh(ordinary.T @ ordinary / max(len(ordinary), 1))
        return self.scores @ (axes / np.sqrt(np.maximum(variances, 1e-8)))


@dataclass(frozen=True, eq=False)
class Prepared:
    """All that a fit needs of a table. It can be pickled.

    A *structure* is one setting of the families' options. `structures` has the simplest first.
    The `guides` among them are fitted first, and their fits are starts for the others.
    """

    strips: Strips
    sample: Sample
    structures: dict[str, Fitters]
    guides: tuple[str, ...]


def prepare(
    table: Table, families: tuple[Family, ...], structures: list[str], guides: tuple[str, ...]
) -> Prepared:
    """No structure that is richer than the families' own can then be fitted."""
    n_rows, r = table.values.shape
    require_memory(12 * n_rows * (r + 4), "EM", "Use a sample of the rows.")
    fitters = tuple(measure(family, table) for family in families)
    origin = np.concatenate([fitter.origin for fitter in fitters])
    variants = {name: tuple(fitter.under(name) for fitter in fitters) for name in structures}
    sample = _draw_sample(table, fitters, origin)
    return Prepared(all_rows(table, origin), sample, variants, guides)


def _scores(values: Floats, fitters: Fitters) -> list[Floats]:
    return [fitter.scores(values[:, fitter.family.columns.span]) for fitter in fitters]


def _draw_sample(table: Table, fitters: Fitters, origin: Floats) -> Sample:
    """Evenly spaced rows along one projection, and far rows that so few would not stand for."""
    values, weights = table.values, observed_weights(table.values, table.weights)
    edges = np.cumsum([0, *(part.shape[1] for part in _scores(values[:1], fitters))])
    (n_rows, r), direction = values.shape, np.random.default_rng(0).uniform(1, 2, edges[-1])
    keys, distances, is_stray = np.empty(n_rows), np.empty(n_rows), np.zeros(n_rows, dtype=bool)
    for start in range(0, n_rows, _CHUNK_ROWS):
        chunk = slice(start, start + _CHUNK_ROWS)
        scores = np.hstack(_scores(values[chunk], fitters))
        gaps = np.isnan(scores)
        keys[chunk] = np.einsum("ij,j->i", np.where(gaps, np.pi, scores), direction)
        scores[gaps] = 0
        distances[chunk] = np.einsum("ij,ij->i", scores, scores)
        for fitter in fitters:
            is_stray[chunk] |= fitter.is_stray(values[chunk, fitter.family.columns.span])
    order = keys.argsort()
    ends = np.arange(1, n_rows + 1) if weights is None else weights[order].cumsum()
    size = min(ends[-1], max(_SAMPLE_ROWS, _SAMPLE_ROWS_PER_VARIABLE * r))
    chosen = order[ends.searchsorted((np.arange(size) + 0.5) * (ends[-1] / size))]
    if size < ends[-1]:
        reach = _FAR**2 * distances[chosen].max(where=~is_stray[chosen], initial=0)
        is_stray |= distances > reach
        strays = np.flatnonzero(is_stray if weights is None else is_stray & (weights > 0))
        strays = strays[np.unique(keys[strays], return_index=True)[1]]
        farthest = np.argsort(-distances[strays], kind="stable")[:_MOST_STRAYS]
        chosen = np.append(chosen, strays[farthest])
    scores = np.hstack(_scores(values[chosen], fitters))
    return Sample(
        strips=lay_out(origin, values[chosen]),
        scores=np.where(np.isnan(scores), 0.0, scores),
        spans=tuple(map(slice, edges[:-1], edges[1:])),
        observed=~np.isnan(scores),
        is_stray=is_stray[chosen],
        is_whole=size == ends[-1] and table.survey_weights is None,
    )
