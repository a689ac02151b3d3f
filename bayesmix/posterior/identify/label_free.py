"""Summaries that ask only which rows share a component, and so need no labels.

Above 10,000 distinct rows, the search for a partition only merges the groups of the best draw's.
"""

import numpy as np
import pandas as pd
import scipy

from bayesmix.data.table import Table
from bayesmix.families.tables import with_label_column
from bayesmix.posterior.identify.variation import Allocations
from bayesmix.posterior.mixtures import Mixtures, evenly_spaced
from bayesmix.posterior.predict.scoring import Scorer
from bayesmix.support.arguments import whole_number
from bayesmix.support.arrays import Floats, Integers

_ALLOCATIONS = 1_000_000
_FEWEST_DRAWS, _MOST_DRAWS = 4, 400
_DRAWS_TO_MOVE_ROWS = 100
_STARTS = 10
_ANCHOR_ROWS = 1000
_MAX_MATRIX_ROWS = 10_000


def some_rows(n_rows: int, most: int) -> Integers:
    """All positions, or a repeatable random sample; even spacing could echo the table's order."""
    if n_rows <= most:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, most, replace=False))


def co_clustering(mixtures: Mixtures, table: Table, max_rows: int) -> pd.DataFrame:
    """The probability that two rows share a cluster, for a sample of the rows if they are many."""
    if min(whole_number("max_rows", max_rows, 1), len(table.values)) > _MAX_MATRIX_ROWS:
        raise ValueError(f"max_rows can be at most {_MAX_MATRIX_ROWS:,}, not {max_rows:,}.")
    rows = some_rows(len(table.values), max_rows)
    mixtures = mixtures.for_rows(len(rows))
    blocks = Scorer.of(mixtures).shares(table.values[rows], known=table.known_classes(rows))
    shares = np.concatenate([shares.reshape(len(shares), -1) for _, shares in blocks])
    matrix = shares @ shares.T
    matrix /= len(mixtures)
    np.fill_diagonal(matrix, 1)
    index = table.index[rows]
    return pd.DataFrame(np.minimum(matrix, 1, out=matrix), index=index, columns=index, copy=False)


def least_variation(mixtures: Mixtures, table: Table) -> pd.Series:
    """A partition that minimises the expected variation of information, by falling size."""
    # Equal rows are taken together, so that they end in one group.
    cells = pd.DataFrame(with_label_column(table).values, copy=False)
    hashes = pd.util.hash_pandas_object(cells, index=False)
    _, first, kinds = np.unique(hashes.to_numpy(), return_index=True, return_inverse=True)
    order = np.argsort(first)
    first, kinds = first[order], np.argsort(order)[kinds]
    weights = np.bincount(kinds, table.row_weights).astype(np.int64)
    wanted = min(max(_ALLOCATIONS // len(first), _FEWEST_DRAWS), _MOST_DRAWS)
    scorer = Scorer.of(mixtures.for_rows(len(first), _MOST_DRAWS).thinned(wanted))
    allocations, starts = _allocate(
        scorer, table.values[first], weights, table.known_classes(first)
    )
    # With few draws, moving single rows would only fit the noise in their allocations.
    move_rows = scorer.n_draws >= _DRAWS_TO_MOVE_ROWS
    labels = allocations.improve(min(starts, key=allocations.loss), move_rows)
    ranks = np.argsort(np.argsort(-np.bincount(labels, weights), kind="stable"))
    return pd.Series(ranks[labels][kinds], index=table.index, name="cluster")


def align_to_partition(mixtures: Mixtures, table: Table) -> Mixtures:
    """Match each draw's components to the groups of the most central of the draws' partitions.

    This gives rows memberships where parameters cannot be identified.
    """
    mixtures = mixtures.for_rows(len(table.values))
    rows = some_rows(len(table.values), _ANCHOR_ROWS)
    values, weights = table.values[rows], table.row_weights[rows]
    scorer = Scorer.of(mixtures)
    allocations, starts = _allocate(scorer, values, weights)
    anchor = min(starts, key=allocations.loss)
    overlap = allocations.tables(anchor)[1][: mixtures.n_clusters]
    overlap = np.pad(overlap, [(0, mixtures.n_clusters - len(overlap)), (0, 0)])
    by_draw = overlap.reshape(mixtures.n_clusters, len(mixtures), -1).swapaxes(0, 1)
    return mixtures.reordered(
        np.array([scipy.optimize.linear_sum_assignment(-t)[1] for t in by_draw])
    )


def _allocate(
    scorer: Scorer, values: Floats, weights: Integers, known: Integers | None = None
) -> tuple[Allocations, Integers]:
    """Allocate the rows under every draw, and give a few draws' most probable partitions."""
    rng = np.random.default_rng(0)
    n_cells = scorer.n_draws * scorer.n_clusters
    chosen = evenly_spaced(scorer.n_draws, _STARTS)
    starts = np.empty((len(chosen), len(values)), dtype=np.int64)
    parts: list[tuple[np.ndarray, ...]] = []
    for block, shares in scorer.shares(values, known=known):
        starts[:, block] = shares[:, chosen].argmax(axis=2).T
        shares = shares / shares.sum(axis=2, keepdims=True)
        counts = rng.multinomial(weights[block, None], shares).reshape(-1, n_cells)
        rows, cells = np.nonzero(counts)
        parts.append((rows + block.start, cells, counts[rows, cells].astype(float)))
    rows, cells, copies = map(np.concatenate, zip(*parts, strict=True))
    return Allocations(rows, cells, copies, weights.astype(float), scorer.n_draws, n_cells), starts
